/* What autograd needs of a fused entry's forward call. */
#ifndef DP_OPS_FUSED_FORWARD_H
#define DP_OPS_FUSED_FORWARD_H

#include "ops/fused/job.h"

/* The type that a call computes in, given its tensors and its results. */
dp_dtype dp_fused_compute_dtype(const dp_fused *op, const dp_tensor *const *tensors, int count,
                                const dp_dtype *results, int result_count);

/* Fails unless the written arguments can take their results. */
dp_status dp_check_fused_writes(const dp_fused *op, const dp_tensor *const *tensors,
                                dp_tensor *const *results);

#endif
