/* A backend for DP_PRIVATE_USE_1 over host memory, for testing the core where there is no GPU.
 *
 * It has two devices, and keeps CUDA's rules. Each stream is a queue that a thread of its own runs.
 * What CUDA forbids, or what would ruin a capture, fails the case.
 *
 * Note [Gates]
 * A gate holds up its stream. It opens only once the host is waiting for work behind it and nothing
 * else can run. So all that is not ordered after the gate overtakes it, every time, and a test of
 * ordering depends on no clock. A gate that is captured shuts again in each replay. */
#ifndef DP_TESTS_HOST_BACKEND_H
#define DP_TESTS_HOST_BACKEND_H

#include "support/harness.h"

#define MIB ((int64_t)1 << 20)

typedef struct host_backend_state {
    _Atomic int64_t capacity, allocated; /* in bytes, over both devices */
    _Atomic int64_t pinned;
    _Atomic int streams, events; /* that have ever been made */
    _Atomic int live_events, live_graphs;
    _Atomic int waits; /* of the host, for a device, a stream or an event */
    _Atomic bool refuses_to_begin, refuses_to_end; /* a capture */
    _Atomic bool has_fault;                        /* until a wait has reported it */
    _Atomic bool has_context[2]; /* since a device was made current, or gave memory */

    /* If it is observable, a profile leaves its observer here, for the case to tell. */
    bool is_observable;
    const dp_observer *observer;
} host_backend_state;

extern host_backend_state host_backend;
extern const dp_backend host_backend_functions;
extern const dp_device second_device;

/* The calling thread's. */
extern __thread int current_host_device;

/* Registers the backend, gives its devices empty caches and no pending work, and watches them for
 * leaks. Returns the first. */
dp_device use_host_backend(void);

/* Calls use_host_backend, and makes the first device the device under test. From then on it has
 * kernels: copy_, fill_, uniform_, sums, and add and mul in their usual variants. */
void use_host_kernels(void);

/* A uint8 tensor. */
dp_tensor *new_bytes(dp_device where, int64_t count);

/* Puts a gate on a stream. To a timed event, passing a gate takes a millisecond, and other work
 * takes no time. */
void hold(const dp_stream *stream);

/* Calls `hold` on this thread's current stream. */
void enqueue_work(dp_device where);

/* Waits until all has run that no gate holds up. */
void settle(void);

/* Whether, after that, the stream has no work left. */
bool is_idle(const dp_stream *stream);

/* A stream that is the host's own, as from cudaStreamCreate, and its end. */
void *new_native_stream(dp_device where);
void destroy_native_stream(void *native);

/* Those that the stream was created with. */
unsigned flags_of(const dp_stream *stream);

#endif
