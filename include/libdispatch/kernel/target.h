/* Writing a result to the target of an in-place or out variant. */
#ifndef LIBDISPATCH_KERNEL_TARGET_H
#define LIBDISPATCH_KERNEL_TARGET_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

/* Where a result goes: into `self` for an in-place variant, into `out` for an out variant, and into
 * a new tensor if `tensor` is NULL. */
typedef struct dp_target {
    dp_tensor *tensor;
    bool is_out;
} dp_target;

static inline dp_target dp_target_of(dp_tensor *tensor, bool is_out) {
    const dp_target target = {tensor, is_out};
    return target;
}

/* Moves `output`, which a call has computed, into the target, and returns the operator's result.
 * Releases `output` unless `output` is that result. A NULL `output` gives NULL. An `out` with no
 * elements is resized to the shape of `output`. */
DP_API dp_tensor *dp_deliver(dp_target target, dp_tensor *output);

DP_END_C

#endif
