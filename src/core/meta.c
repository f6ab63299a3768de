/* The Meta device's backend. It has no memory and no work, so nearly everything succeeds at once.
 */
#include "core/device.h"

static dp_status count_devices(int *count) {
    *count = 1;
    return DP_OK;
}

static dp_status exchange_device(int index, int *previous) {
    *previous = index;
    return DP_OK;
}

/* Views need an address to count from. Nothing reads or writes there. */
static dp_status allocate(DP_UNUSED size_t bytes, void **memory) {
    static char nowhere;
    *memory = &nowhere;
    return DP_OK;
}

static dp_status copy(DP_UNUSED void *to, DP_UNUSED const void *from, DP_UNUSED size_t bytes,
                      DP_UNUSED dp_direction direction, DP_UNUSED void *stream) {
    return DP_OK;
}

static dp_status create(void **handle) {
    *handle = NULL;
    return DP_OK;
}

static void destroy(DP_UNUSED void *handle) {}

static dp_status synchronize(void) {
    return DP_OK;
}

static dp_status wait_for(DP_UNUSED void *handle) {
    return DP_OK;
}

static dp_status order(DP_UNUSED void *handle, DP_UNUSED void *other) {
    return DP_OK;
}

static dp_status query(DP_UNUSED void *event, bool *done) {
    *done = true;
    return DP_OK;
}

const dp_backend dp_meta_backend = {
    .abi_version = DP_ABI_VERSION,
    .type = DP_META,
    .count_devices = count_devices,
    .exchange_device = exchange_device,
    .allocate = allocate,
    .free = destroy,
    .copy = copy,
    .synchronize = synchronize,
    .create_stream = create,
    .synchronize_stream = wait_for,
    .wait_event = order,
    .create_event = create,
    .destroy_event = destroy,
    .record_event = order,
    .query_event = query,
    .synchronize_event = wait_for,
};
