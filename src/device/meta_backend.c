/* The Meta device's backend, which has no memory and no work. */
#include "device/device.h"

static dp_status count_devices(int *count) {
    *count = 1;
    return DP_OK;
}

/* Views need an address to count from. Nothing reads or writes there. */
static dp_status allocate(DP_UNUSED size_t bytes, void **memory) {
    static char nowhere;
    *memory = &nowhere;
    return DP_OK;
}

static void deallocate(DP_UNUSED void *memory) {}

static dp_status copy(DP_UNUSED void *to, DP_UNUSED const void *from, DP_UNUSED size_t bytes,
                      DP_UNUSED dp_direction direction, DP_UNUSED void *stream) {
    return DP_OK;
}

const dp_backend dp_meta_backend = {
    .abi_version = DP_ABI_VERSION,
    .type = DP_META,
    .count_devices = count_devices,
    .allocate = allocate,
    .free = deallocate,
    .copy = copy,
};
