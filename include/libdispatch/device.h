/* Devices: their threads, streams, events and memory. */
#ifndef LIBDISPATCH_DEVICE_H
#define LIBDISPATCH_DEVICE_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* How many devices of a type can be used. Loads their backend. Where the answer is 0, for want of
 * a backend, a driver or hardware, dp_error_message says which. */
DP_API int dp_device_count(dp_device_type type);

/* Waits for all work on the device, and reports a fault that its kernels found, such as an index
 * out of range. */
DP_API dp_status dp_synchronize(dp_device device);

/* The threads that one CPU operator may use, the caller's included. It starts as
 * DISPATCH_NUM_THREADS, or else as the number of processors that the process may run on. */
DP_API dp_status dp_set_num_threads(int count);
DP_API int dp_num_threads(void);

/* A queue of work on one device. Operators enqueue theirs on the calling thread's current stream,
 * and return before it has run. The CPU has no streams. */
typedef struct dp_stream dp_stream;

/* A stream that runs independently of all others. `flags` is 0. */
DP_API DP_MUST_USE dp_stream *dp_stream_create(dp_device device, unsigned flags);

/* Gives a stream up; work already on it still runs. NULL and default streams are ignored. */
DP_API void dp_stream_destroy(dp_stream *stream);

/* This thread's stream for the device: the device's default stream until another is set. */
DP_API dp_stream *dp_current_stream(dp_device device);
DP_API dp_status dp_set_current_stream(dp_stream *stream);

/* As dp_synchronize, for one stream. */
DP_API dp_status dp_stream_synchronize(dp_stream *stream);

/* A tensor's memory is reused in the order of the stream on which it was made. This says that
 * `stream` uses the tensor too, so that reuse also waits for it. */
DP_API dp_status dp_record_stream(const dp_tensor *tensor, dp_stream *stream);

/* A point in a stream's work. */
typedef struct dp_event dp_event;

/* `flags` is 0. */
DP_API DP_MUST_USE dp_event *dp_event_create(dp_device device, unsigned flags);
DP_API void dp_event_destroy(dp_event *event);

/* Sets the event to the work now on `stream`, which is on the event's device. */
DP_API dp_status dp_event_record(dp_event *event, dp_stream *stream);

/* Whether that work has run, without waiting. An event that was never recorded is done. */
DP_API dp_status dp_event_query(const dp_event *event, bool *done);
DP_API dp_status dp_event_synchronize(const dp_event *event);

/* Makes `stream` wait for the work that `event` last recorded. Does not block the host.
 * An event that was never recorded orders nothing. */
DP_API dp_status dp_stream_wait_event(dp_stream *stream, const dp_event *event);

typedef enum dp_statistic {
    DP_BYTES_IN_USE,       /* by tensors and graphs, rounded up to the allocator's sizes */
    DP_BYTES_RESERVED,     /* those, and the ones cached for reuse */
    DP_SYSTEM_ALLOCATIONS, /* how often the cache has had to ask the system or the driver */
} dp_statistic;

/* One figure about the device's memory; -1 on failure. */
DP_API int64_t dp_memory_statistic(dp_device device, dp_statistic statistic);

/* Returns cached memory to the system. On the CPU each thread has its own cache. */
DP_API dp_status dp_empty_cache(dp_device device);

DP_END_C

#endif
