#ifndef DP_CPU_REDUCE_RESCALE_H
#define DP_CPU_REDUCE_RESCALE_H

#include "ops/reduce/reduce.h"

/* Called after a float64 reduction has stored `count` outputs from `first` on. Any of them whose
 * terms may have overflowed or underflowed is computed again, from scaled elements. */
void dp_redo_out_of_range(const dp_reduction *job, int64_t first, int64_t count);

#endif
