/* What generated Autograd kernels and their formulas call. */
#ifndef LIBDISPATCH_INTERNAL_AUTOGRAD_H
#define LIBDISPATCH_INTERNAL_AUTOGRAD_H

#include <libdispatch/kernel/node.h>

DP_BEGIN_C

static inline bool dp_any_needs_grad(const dp_tensor *const *inputs, int count) {
    for (int i = 0; i < count; i++)
        if (dp_is_tensor(inputs[i]) && dp_keys_of(inputs[i]) & DP_AUTOGRAD_KEYS) return true;
    return false;
}

/* Fails if `buffer` requires gradients. A buffer is an argument that the operator writes and has no
 * derivative for. It may be DP_NONE. */
DP_API dp_status dp_check_buffer(const char *name, const dp_tensor *buffer);

/* `tensor * factor` in a derivative: the tensor itself, borrowed, where the factor is 1. */
DP_API const dp_tensor *dp_scaled(const dp_tensor *tensor, dp_scalar factor);

/* `list[index]` in a derivative. The sizes of a tensor without dimensions serve as [1], and an
 * index out of range gives what no operator takes as a size. */
static inline int64_t dp_int_at(dp_ints list, int64_t index) {
    if (list.count == 0 && (index == 0 || index == -1)) return 1;
    if (index < 0) index += list.count;
    return index >= 0 && index < list.count ? list.ints[index] : INT64_MIN;
}

/* Converts a tensor or a number to a tensor of the dtype that `grad` is computed in. */
DP_API dp_tensor *dp_widened(dp_value value, const dp_tensor *grad);

/* As dp_widened, but integers and bools become int64. */
DP_API dp_tensor *dp_widened_in_kind(dp_value value, const dp_tensor *grad);

/* Whether a tensor or a number is of integers or bools. */
static inline bool dp_is_integral(dp_value value) {
    if (value.tag == DP_TAG_TENSOR) return !dp_is_floating(value.tensor->impl->dtype);
    return value.tag != DP_TAG_FLOAT;
}

/* A differentiable copy of the tensor that an in-place variant is about to overwrite, for the
 * functional variant to save. */
DP_API dp_tensor *dp_before_write(const dp_tensor *target);

static inline dp_keys dp_keys_below_autograd(dp_context context) {
    return context.keys & DP_BACKEND_KEYS;
}

/* The Autograd kernels of operators that have no derivative to run. */
DP_API dp_boxed_kernel dp_autograd_none;    /* `derivative: none`: results need no gradients */
DP_API dp_boxed_kernel dp_autograd_missing; /* backward through a result is an error */
DP_API dp_boxed_kernel dp_autograd_out;     /* an out variant cannot be recorded */

DP_END_C

#endif
