#ifndef DP_OPS_COMMON_OUTPUTS_H
#define DP_OPS_COMMON_OUTPUTS_H

#include "dispatch/device_check.h"

/* Fails unless the target can take a result of this shape, dtype and device. */
dp_status dp_check_target(dp_target target, dp_ints sizes, dp_dtype dtype, dp_device device);

dp_status dp_check_no_self_overlap(const char *name, const dp_impl *tensor);

static inline const char *dp_target_name(dp_target target) {
    return target.is_out ? "out" : "self";
}

#endif
