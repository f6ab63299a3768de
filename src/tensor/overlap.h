#ifndef DP_TENSOR_OVERLAP_H
#define DP_TENSOR_OVERLAP_H

#include <libdispatch/kernel/tensor.h>

/* The exact answer to dp_may_overlap, for tensors that do not overlap themselves. If their elements
 * alternate in memory, it takes a step for each. */
bool dp_overlaps(const dp_impl *a, const dp_impl *b);

#endif
