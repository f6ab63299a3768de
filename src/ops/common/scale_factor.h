/* The numbers that scale an operand, such as `alpha` and `beta`. */
#ifndef DP_OPS_COMMON_SCALE_FACTOR_H
#define DP_OPS_COMMON_SCALE_FACTOR_H

#include <libdispatch/kernel/tensor.h>

/* Fails unless operands of `dtype` can be scaled by `factor`. A floating dtype takes any factor,
 * since 16-bit floats are scaled in float32. An integer dtype takes only the integers that it
 * holds. */
static inline dp_status dp_check_scale_factor(const char *name, dp_scalar factor, dp_dtype dtype) {
    if (dp_is_floating(dtype)) return DP_OK;
    DP_TRY(dp_check_coefficient(name, factor, dtype));
    return dp_check_range(name, factor, dtype);
}

#endif
