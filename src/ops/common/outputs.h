#ifndef DP_OPS_COMMON_OUTPUTS_H
#define DP_OPS_COMMON_OUTPUTS_H

#include "dispatch/device_check.h"

/* Fails unless the target can take a result of this shape, dtype and device. */
dp_status dp_check_target(dp_target target, dp_ints sizes, dp_dtype dtype, dp_device device);

dp_status dp_check_no_self_overlap(const char *name, const dp_impl *tensor);

/* Finds the device that the tensors share. They may be DP_NONE, and those without dimensions may
 * stay on the CPU. Unless `first` is NULL, it names an argument that is on `*device` already. */
static inline dp_status dp_find_operands_device(const dp_tensor *const *tensors,
                                                const char *const *names, int count,
                                                const char *first, dp_device *device) {
    for (int i = 0; i < count; i++) {
        if (tensors[i] == DP_NONE) continue;
        const dp_impl *tensor = tensors[i]->impl;
        if (tensor->ndim == 0 && tensor->device.type == DP_CPU) continue;
        if (first && !dp_same_device(*device, tensor->device))
            return dp_fail_on_devices(first, *device, names[i], tensor->device);
        if (!first) first = names[i];
        *device = tensor->device;
    }
    return DP_OK;
}

static inline const char *dp_target_name(dp_target target) {
    return target.is_out ? "out" : "self";
}

#endif
