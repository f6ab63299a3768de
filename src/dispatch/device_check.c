/* Where a call runs. */
#include "dispatch/device_check.h"

#include "tensor/record_stream.h"

dp_status dp_fail_on_devices(const char *name, dp_device device, const char *other_name,
                             dp_device other) {
    return DP_FAIL(DP_ERROR_DEVICE, "%s is on %s but %s is on %s; move one with dp_to", name,
                   dp_device_text(device).text, other_name, dp_device_text(other).text);
}

dp_status dp_enter_shared_device(dp_device_guard *guard, const dp_device_argument *arguments,
                                 int count, dp_device *device) {
    const char *first = NULL;
    *device = dp_cpu();
    for (const dp_device_argument *each = arguments; each < arguments + count; each++) {
        const dp_tensors tensors = dp_tensors_in(&each->value);
        const bool is_device = each->value.tag == DP_TAG_DEVICE;
        for (int i = 0; i < (is_device ? 1 : tensors.count); i++) {
            if (!is_device && tensors.tensors[i] == DP_NONE) continue;
            const dp_device its = is_device ? each->value.device : tensors.tensors[i]->impl->device;
            if (first && !dp_same_device(*device, its))
                return dp_fail_on_devices(first, *device, each->name, its);
            if (!first) first = each->name;
            *device = its;
        }
    }
    DP_TRY(dp_enter_device(guard, *device));
    for (const dp_device_argument *each = arguments; each < arguments + count; each++) {
        const dp_tensors tensors = dp_tensors_in(&each->value);
        if (tensors.count) DP_TRY(dp_record_operands(*device, tensors.tensors, tensors.count));
    }
    return DP_OK;
}
