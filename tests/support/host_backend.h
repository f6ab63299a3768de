/* A backend for DP_PRIVATE_USE_1 over host memory, for testing the core where there is no GPU.
 *
 * It has two devices and no kernels. Copies happen at once, but each counts as work on its stream,
 * and that work stays pending until something waits for it. */
#ifndef DP_TESTS_HOST_BACKEND_H
#define DP_TESTS_HOST_BACKEND_H

#include "support/harness.h"

typedef struct host_backend_state {
    int current_device;
    int64_t capacity, allocated; /* in bytes, over both devices */
    int live_events;
    int waits; /* of the host, for a device, a stream or an event */
} host_backend_state;

extern host_backend_state host_backend;
extern const dp_backend host_backend_functions;

/* Registers the backend, gives its devices empty caches and no pending work, and watches them for
 * leaks. Returns the first. */
dp_device use_host_backend(void);

/* A uint8 tensor. */
dp_tensor *new_bytes(dp_device where, int64_t count);

/* Leaves work pending on this thread's current stream. */
void enqueue_work(dp_device where);

#endif
