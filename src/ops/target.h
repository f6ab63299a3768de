#ifndef DP_OPS_TARGET_H
#define DP_OPS_TARGET_H

#include <libdispatch/kernel/glue.h>

/* Fails unless the target can take a result of this shape, dtype and device. */
dp_status dp_check_target(dp_target target, dp_ints sizes, dp_dtype dtype, dp_device device);

dp_status dp_check_no_self_overlap(const char *name, const dp_impl *tensor);

DP_COLD dp_status dp_fail_on_devices(const char *name, dp_device device, const char *other_name,
                                     dp_device other);

static inline const char *dp_target_name(dp_target target) {
    return target.is_out ? "out" : "self";
}

#endif
