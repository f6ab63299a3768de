/* The device interface. On top of it the library builds its caching allocator, guards and streams.
 */
#include "toy.h"

#include <stdlib.h>

enum { ALIGNMENT = 256 };

static dp_status count_devices(int *count) {
    *count = 1;
    return DP_OK;
}

static dp_status exchange_device(int index, int *previous) {
    *previous = index;
    return DP_OK;
}

static dp_status allocate(size_t bytes, void **memory) {
    *memory = aligned_alloc(ALIGNMENT, (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
    return *memory ? DP_OK
                   : DP_FAIL(DP_ERROR_MEMORY, "the toy device has no room for %zu bytes", bytes);
}

static dp_status copy(void *to, const void *from, size_t bytes, DP_UNUSED dp_direction direction,
                      DP_UNUSED void *stream) {
    memcpy(to, from, bytes);
    return DP_OK;
}

/* No work is ever pending, so streams and events have nothing to hold or to wait for. */

static dp_status create(void **handle) {
    *handle = NULL;
    return DP_OK;
}

static dp_status wait_for_device(void) {
    return DP_OK;
}

static dp_status wait_for(DP_UNUSED void *handle) {
    return DP_OK;
}

static dp_status order(DP_UNUSED void *handle, DP_UNUSED void *other) {
    return DP_OK;
}

static dp_status query_event(DP_UNUSED void *event, bool *done) {
    *done = true;
    return DP_OK;
}

const dp_backend toy_backend = {
    .abi_version = DP_ABI_VERSION,
    .type = DP_PRIVATE_USE_1,
    .count_devices = count_devices,
    .exchange_device = exchange_device,
    .allocate = allocate,
    .free = free,
    .copy = copy,
    .synchronize = wait_for_device,
    .create_stream = create,
    .synchronize_stream = wait_for,
    .wait_event = order,
    .create_event = create,
    .destroy_event = free,
    .record_event = order,
    .query_event = query_event,
    .synchronize_event = wait_for,
};
