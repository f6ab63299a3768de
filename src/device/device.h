/* What the core keeps for each device of a backend. */
#ifndef DP_DEVICE_DEVICE_H
#define DP_DEVICE_DEVICE_H

#include "device/capture_lock.h"
#include "device/deferred_free.h"
#include "device/stream.h"
#include <libdispatch/kernel/backend.h>

struct dp_device_state {
    dp_device device;
    const dp_backend *backend;
    char name[256]; /* once it has been asked for */
    dp_heap heap;
    dp_deferred_frees deferred_frees;

    dp_stream default_stream; /* the first of its streams */
    dp_stream unknown_stream; /* stands for any of the host's that it has not wrapped */
    dp_stream *shared[DP_SHARED_STREAM_COUNT]; /* each made on first use */
    int stream_count;                          /* that have been made; under DP_LOCK_DEVICES */
    atomic_uint next_pooled[2];                /* the next index in each stream pool */

    _Atomic dp_status failure; /* that the next wait is to report; set under DP_LOCK_DEVICES */
    char failure_message[256];

    dp_capture_lock capture_lock;
    atomic_uint_least64_t syncs_begun, syncs_ended; /* see Note [Streams out of reach] */
    /* Held while a stream joins or leaves a capture, and from a test of whether a stream is
     * capturing until the end of the work that relies on the answer. It may be taken under a heap's
     * mutex. */
    pthread_mutex_t capture_state_mutex;
};

/* NULL, with the error set, unless the device is there and has a backend, which the CPU has not. */
dp_device_state *dp_state_of(dp_device device);

/* dp_enter_device, for a caller that enqueues nothing on the current stream. */
dp_status dp_switch_device(dp_device_guard *guard, dp_device device);

/* dp_enter_device for a stream's device. Fails if the host is capturing the stream. */
dp_status dp_enter_stream(dp_device_guard *guard, const dp_stream *stream);

/* Ends the host's wait for a device, a stream or an event. If `status` is DP_OK, it runs the
 * deferred frees that are due, and reports a failure from dp_fail_next_wait. */
dp_status dp_finish_wait(dp_device_state *state, dp_status status);

/* Waits for all work on the current device, the host's too, unless that would invalidate a capture.
 * A failure is left for the host's next wait. */
void dp_sync_device_quietly(dp_device_state *state);

/* NULL, with no error, unless a device of that type has been used. */
const dp_backend *dp_loaded_backend(dp_device_type type);

/* Whether making the device current would create nothing there. */
static inline bool dp_has_context(const dp_backend *backend, int index) {
    return !backend->has_context || backend->has_context(index);
}

/* The device on which to ask for a heap's memory. Any device can allocate pinned memory, so a
 * pinned heap uses a device that has a context, or else the thread's current device. */
dp_device dp_device_of_heap(const dp_heap *heap);

/* Where pinned memory comes from: a backend of the host's own if that has any, or else CUDA. */
dp_pool *dp_pinned_pool(void);

/* The pinned pool of one type of device. NULL, with no error, if the backend is not loaded or has
 * no pinned memory. */
dp_pool *dp_loaded_pinned_pool(dp_device_type type);

/* Fails because the backend lacks `members`, which are optional. */
dp_status dp_fail_without(const dp_device_state *state, const char *members);

/* Fails unless the backend has each function that it must. */
dp_status dp_check_backend(const dp_backend *backend);

/* The backend, with functions that do nothing in place of those that it may lack. */
dp_backend dp_complete_backend(const dp_backend *backend);

/* A device that keeps no data, so that calls work out only shapes and dtypes. */
extern const dp_backend dp_meta_backend;

#endif
