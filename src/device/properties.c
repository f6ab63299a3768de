/* What a device is. */
#include "base/error.h"
#include "base/lock.h"
#include "device/device.h"
#include <unistd.h>

static const char *name_of(dp_device device) {
    if (device.type == DP_CPU) return dp_check_device(device) == DP_OK ? "cpu" : NULL;
    DP_DEVICE_GUARD(guard);
    if (dp_switch_device(&guard, device) != DP_OK) return NULL;
    dp_device_state *state = dp_state_of(device);
    DP_LOCKED(DP_LOCK_DEVICES);
    if (*state->name) return state->name;
    if (!state->backend->get_name)
        dp_append(state->name, sizeof state->name, "%s", dp_device_text(device).text);
    else if (state->backend->get_name(state->name, sizeof state->name - 1) != DP_OK) return NULL;
    return state->name;
}

const char *dp_device_name(dp_device device) {
    const char *name = name_of(device);
    if (!name) dp_annotate_error(__func__);
    return name;
}

static int64_t property_of_cpu(dp_property property) {
    switch (property) {
    case DP_TOTAL_MEMORY: return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    case DP_FREE_MEMORY: return sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
    case DP_PROCESSOR_COUNT: return sysconf(_SC_NPROCESSORS_ONLN);
    default: return -1;
    }
}

static dp_status find_property(dp_device device, dp_property property, int64_t *value) {
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_check_device(device));
    DP_TRY(dp_switch_device(&guard, device));
    const dp_backend *backend = device.type == DP_CPU ? NULL : dp_state_of(device)->backend;
    if (!backend) *value = property_of_cpu(property);
    else if (backend->get_property) DP_TRY(backend->get_property(property, value));
    if (*value >= 0) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "%s has no property %d", dp_device_text(device).text,
                   (int)property);
}

int64_t dp_device_property(dp_device device, dp_property property) {
    int64_t value = -1;
    return dp_status_from(__func__, find_property(device, property, &value)) == DP_OK ? value : -1;
}
