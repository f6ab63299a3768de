/* Type promotion among tensors and numbers. */
#ifndef DP_OPS_COMMON_PROMOTION_H
#define DP_OPS_COMMON_PROMOTION_H

#include <libdispatch/kernel/tensor.h>

/* As in ATen's result_type, operands fall into three categories, from the highest priority down:
 * tensors with dimensions, tensors without, and plain numbers. A lower category counts only if its
 * dtype is of a higher kind: bool, then integer, then floating. */
typedef struct dp_promotion {
    dp_dtype shaped, zero_dim, plain;
} dp_promotion;

static inline void dp_promote_tensor(dp_promotion *so_far, const dp_impl *tensor) {
    dp_dtype *category = tensor->ndim ? &so_far->shaped : &so_far->zero_dim;
    *category = dp_promote(*category, tensor->dtype);
}

static inline void dp_promote_scalar(dp_promotion *so_far, dp_scalar scalar) {
    so_far->plain = dp_promote(so_far->plain, dp_scalar_dtype(scalar));
}

static inline dp_dtype dp_combine_categories(dp_dtype higher, dp_dtype lower) {
    if (dp_is_floating(higher)) return higher;
    if (higher == DP_BOOL || dp_is_floating(lower)) return dp_promote(higher, lower);
    return higher ? higher : lower;
}

/* With no operands it is bool. */
static inline dp_dtype dp_promoted(dp_promotion all, bool needs_floats) {
    const dp_dtype dtype = dp_promote(
        dp_combine_categories(all.shaped, dp_combine_categories(all.zero_dim, all.plain)), DP_BOOL);
    return needs_floats && !dp_is_floating(dtype) ? DP_F32 : dtype;
}

#endif
