/* The device interface. On top of it the library builds its caching allocator, guards and streams.
 */
#include "toy.h"

#include <stdlib.h>

enum { ALIGNMENT = 256 };

static dp_status count_devices(int *count) {
    *count = 1;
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

/* With one device and no pending work, it needs no functions for a current device, streams or
 * events. */
const dp_backend toy_backend = {
    .abi_version = DP_ABI_VERSION,
    .type = DP_PRIVATE_USE_1,
    .count_devices = count_devices,
    .allocate = allocate,
    .free = free,
    .copy = copy,
};
