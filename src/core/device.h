/* What the core keeps for each device of a backend. */
#ifndef DP_CORE_DEVICE_H
#define DP_CORE_DEVICE_H

#include "core/allocator.h"
#include <libdispatch/kernel/backend.h>

typedef struct dp_device_state dp_device_state;

/* Never freed: blocks that were allocated on it may outlive the host's use of it. */
struct dp_stream {
    dp_device_state *state;
    void *native;
    dp_pool pool;
    dp_stream *next; /* among the device's */
    bool is_retired; /* given up, and waiting to be handed out again */
};

struct dp_device_state {
    dp_device device;
    const dp_backend *backend;
    dp_stream default_stream; /* the first of its streams */
    dp_heap heap;
};

/* NULL, with the error set, unless the device is there and has a backend, which the CPU has not. */
dp_device_state *dp_state_of(dp_device device);

dp_stream *dp_current_stream_on(dp_device_state *state);

/* Fails unless the backend has each function that it must. */
dp_status dp_check_backend(const dp_backend *backend);

/* The backend, with functions that do nothing in place of those that it may lack. */
dp_backend dp_complete_backend(const dp_backend *backend);

/* A device that keeps no data, so that calls work out only shapes and dtypes. */
extern const dp_backend dp_meta_backend;

#endif
