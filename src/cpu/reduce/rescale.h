#ifndef DP_CPU_REDUCE_RESCALE_H
#define DP_CPU_REDUCE_RESCALE_H

#include "ops/reduce/reduce.h"

/* Called after a float64 reduction has stored `count` outputs from `first` on. Any sum, mean or
 * variance among them that is not finite is computed again, from elements that are scaled down. */
void dp_redo_overflowed(const dp_reduction *job, int64_t first, int64_t count);

#endif
