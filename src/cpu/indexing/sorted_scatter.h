#ifndef DP_CPU_INDEXING_SORTED_SCATTER_H
#define DP_CPU_INDEXING_SORTED_SCATTER_H

#include "ops/indexing/gather_scatter.h"

/* Runs a job that combines values with elements of one or two bytes; see Note [Sorted scatter]. */
dp_status dp_cpu_sorted_scatter(const dp_index_job *job);

#endif
