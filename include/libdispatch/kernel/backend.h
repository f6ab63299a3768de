/* The device interface, through which the library reaches every device but the CPU. */
#ifndef LIBDISPATCH_KERNEL_BACKEND_H
#define LIBDISPATCH_KERNEL_BACKEND_H

#include <libdispatch/device.h>
#include <libdispatch/kernel/base.h>

DP_BEGIN_C

#define DP_DEVICE_TYPE_COUNT 8
#define DP_MAX_DEVICES 16 /* of one type */

typedef enum dp_direction {
    DP_HOST_TO_DEVICE,
    DP_DEVICE_TO_HOST,
    DP_DEVICE_TO_DEVICE
} dp_direction;

/* A kernel or a copy that has run. */
typedef struct dp_activity {
    const char *name;
    bool is_copy;
    dp_device device;
    uint32_t stream, launch; /* the backend's own numbers */
    int64_t start, end;      /* in nanoseconds of CLOCK_MONOTONIC */
} dp_activity;

/* The profiler, as a backend sees it. */
typedef struct dp_observer {
    void (*launching)(uint32_t launch); /* on the thread that is enqueuing that work */
    void (*ran)(const dp_activity *activity);
    void (*lost)(int64_t count); /* activities that the backend could not record */
} dp_observer;

/* Each function that returns a status sets the error when it fails, and all but count_devices and
 * exchange_device run with their device current. Streams and events are the backend's own handles;
 * the NULL stream is a device's default stream. */
typedef struct dp_backend {
    int abi_version;
    dp_device_type type;

    dp_status (*count_devices)(int *count);
    /* Makes a device current for the calling thread, and sets `previous` to the device that was
     * current. May be NULL if no function depends on the current device. */
    dp_status (*exchange_device)(int index, int *previous);

    /* Memory aligned to 256 bytes; DP_ERROR_MEMORY if there is too little. */
    dp_status (*allocate)(size_t bytes, void **memory);
    /* Waits for any work that still uses the memory. */
    void (*free)(void *memory);
    /* Enqueues a copy. A source on the host may be changed as soon as this returns. */
    dp_status (*copy)(void *to, const void *from, size_t bytes, dp_direction direction,
                      void *stream);

    /* A backend whose work is done as soon as it is enqueued leaves all of these NULL. */
    dp_status (*synchronize)(void);
    dp_status (*create_stream)(unsigned flags, void **stream); /* flags as for dp_stream_create */
    dp_status (*synchronize_stream)(void *stream);
    dp_status (*wait_event)(void *stream, void *event);

    dp_status (*create_event)(void **event);
    void (*destroy_event)(void *event);
    dp_status (*record_event)(void *event, void *stream);
    dp_status (*query_event)(void *event, bool *done);
    dp_status (*synchronize_event)(void *event);

    /* Each group of members from here on is optional. A call that needs a missing member fails with
     * an error that names it. */

    /* If this function is NULL, the library remembers each thread's current device itself. */
    dp_status (*current_device)(int *index);
    dp_status (*get_name)(char *name, size_t size);
    /* Gives -1 for a property that the device lacks. */
    dp_status (*get_property)(dp_property property, int64_t *value);

    dp_status (*query_stream)(void *stream, bool *done);
    /* The handle that hosts are given in place of the NULL stream, such as cudaStreamLegacy. */
    void *default_stream;
    /* A handle that names a different blocking stream on each thread, such as cudaStreamPerThread.
     * If it is NULL, the library creates a stream for each thread. */
    void *per_thread_stream;

    dp_status (*create_timed_event)(void **event);
    dp_status (*time_between)(void *start, void *end, double *milliseconds); /* both have run */

    /* Host memory, aligned to 64 bytes, that each device of the backend reaches. */
    dp_status (*allocate_pinned)(size_t bytes, void **memory);
    void (*free_pinned)(void *memory);
    /* As `copy`, where the host's side is pinned memory, which is read or written only when the
     * copy runs. */
    dp_status (*copy_pinned)(void *to, const void *from, size_t bytes, dp_direction direction,
                             void *stream);

    /* CUDA graphs. Between begin_capture and end_capture, work on the stream is recorded and not
     * run. So is the work of any stream that waits for an event recorded in the capture. Any thread
     * may allocate meanwhile. During a capture the library frees no memory, and waits neither for
     * the device nor for the captured streams and events. Before end_capture it makes the first
     * stream wait for the others. end_capture ends the capture even if it fails. */
    dp_status (*begin_capture)(void *stream);
    dp_status (*end_capture)(void *stream, void **graph);
    dp_status (*launch_graph)(void *graph, void *stream);
    void (*destroy_graph)(void *graph);

    /* Between start_observing and stop_observing, the backend tells the observer of each kernel and
     * copy on all its devices. When stop_observing returns, the observer has been told of all work
     * that has run. No device is current. If these functions are NULL, the profiler uses timed
     * events. */
    dp_status (*start_observing)(const dp_observer *observer);
    void (*stop_observing)(void);

    /* Finds the memory in which kernels on the device record a fault, for the next wait to report.
     * A pointwise kernel is given the record if it may divide an integer by 0. If this function is
     * NULL, the kernel is given NULL. */
    dp_status (*find_fault_record)(int index, void **record);

    /* For a backend on which making a device current creates a context there, which takes memory.
     * unset_device returns the thread to its state before it chose a device, and creates no
     * context. */
    bool (*has_context)(int index);
    void (*unset_device)(void);

    /* For a backend whose streams a host can capture by itself. Whether work on the stream would be
     * captured, or would invalidate a capture. */
    bool (*is_capturing)(void *stream);
    /* Reports a fault that a kernel has recorded, once, and without waiting. The library calls it
     * after the host has waited for the device or for an event, so `synchronize` must not report
     * such a fault itself. `synchronize_stream` must. */
    dp_status (*report_fault)(void);

    /* Whether pinned memory lies in shared mappings that hold nothing else. The library then gives
     * a forked child a copy. */
    bool is_pinned_shared;
} dp_backend;

/* `backend` lasts as long as the process. A device type has one backend, and registering a second
 * backend is an error. */
DP_API dp_status dp_register_backend(const dp_backend *backend);

/* Fails unless the device is there. Loads its backend on first use. */
DP_API dp_status dp_check_device(dp_device device);

/* The backend's handle for this thread's current stream on a device that is there. */
DP_API void *dp_native_stream(dp_device device);

/* Copies bytes to, from or between devices, in the order of their current streams. Waits only if
 * the destination is the CPU. */
DP_API dp_status dp_copy_bytes(void *to, dp_device to_device, const void *from,
                               dp_device from_device, size_t bytes);

/* Reports that work which was enqueued on a device has since failed. Any thread may call this. The
 * next wait for the device, or for one of its streams or events, fails with this thread's current
 * error. */
DP_API void dp_fail_next_wait(dp_device device);

/* A device guard makes a device current to the end of the block, for work on its current stream.
 * Fails if the host is capturing that stream by itself.
 *
 *     DP_DEVICE_GUARD(guard);
 *     DP_TRY(dp_enter_device(&guard, device)); */
typedef struct dp_device_guard {
    const dp_backend *backend; /* NULL if there is nothing to undo */
    int previous;
} dp_device_guard;

DP_API dp_status dp_enter_device(dp_device_guard *guard, dp_device device);

/* Restores the device that was current on this thread. If that device has no context, the thread
 * never chose it, and no context is created. */
DP_API dp_status dp_restore_device(const dp_backend *backend, int index);

static inline void dp_leave_device(const dp_device_guard *guard) {
    if (DP_UNLIKELY(guard->backend)) dp_restore_device(guard->backend, guard->previous);
}

#define DP_DEVICE_GUARD(name)                                                                      \
    __attribute__((cleanup(dp_leave_device))) dp_device_guard name = {NULL, 0}

DP_END_C

#endif
