#ifndef DP_CPU_INDEXING_BOUNDS_H
#define DP_CPU_INDEXING_BOUNDS_H

#include "ops/indexing/gather_scatter.h"

/* Runs a DP_INDEX_CHECK job. */
dp_status dp_cpu_check_indices(const dp_index_job *job);

#endif
