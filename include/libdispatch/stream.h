/* Streams, and the events that order them. The CPU has neither. */
#ifndef LIBDISPATCH_STREAM_H
#define LIBDISPATCH_STREAM_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* A queue of work on one device. Operators enqueue their work on the calling thread's current
 * stream, and return before the work has run. Any thread may use any stream. */
typedef struct dp_stream dp_stream;

/* Flags of a stream. Without DP_BLOCKING_STREAM, a stream runs independently of all other
 * streams. */
enum {
    DP_BLOCKING_STREAM = 1, /* it and the default stream each wait for the other's earlier work */
    DP_HIGH_PRIORITY = 2,   /* its kernels go ahead of others that are waiting for room */
};

DP_API DP_MUST_USE dp_stream *dp_stream_create(dp_device device, unsigned flags);

/* Wraps a native stream that the host owns, such as a cudaStream_t of that device. The native
 * stream must last until dp_stream_destroy, and may be destroyed straight afterwards. While the
 * host captures a stream by itself, and not with dp_graph_begin, calls that would use the stream
 * fail with DP_ERROR_UNSUPPORTED. */
DP_API DP_MUST_USE dp_stream *dp_stream_wrap(dp_device device, void *native);

/* Destroys a stream from dp_stream_create or dp_stream_wrap. Work that is already on the stream
 * still runs. Any other stream, and NULL, is ignored. */
DP_API void dp_stream_destroy(dp_stream *stream);

/* The next five functions return streams that the library owns, and that need no
 * dp_stream_destroy. */

/* CUDA's legacy default stream. */
DP_API dp_stream *dp_default_stream(dp_device device);

/* The calling thread's cudaStreamPerThread, which is a blocking stream. If another thread uses this
 * stream, the default stream takes its place, and gives at least the same ordering. */
DP_API dp_stream *dp_per_thread_stream(dp_device device);

/* The next stream of a pool of 32, in round-robin order. `flags` is 0, or DP_HIGH_PRIORITY for a
 * separate pool. */
DP_API dp_stream *dp_pooled_stream(dp_device device, unsigned flags);

/* A stream for copies and a high-priority stream for collectives, so that these can overlap other
 * work. */
DP_API dp_stream *dp_copy_stream(dp_device device);
DP_API dp_stream *dp_communication_stream(dp_device device);

/* The backend's handle, such as a cudaStream_t, for the host's own work. On CUDA the handle is
 * never 0. */
DP_API void *dp_stream_native(const dp_stream *stream);
DP_API dp_device dp_stream_device(const dp_stream *stream);

/* This thread's current stream for the device, which is the device's default stream until another
 * stream is set. Setting the current stream does not synchronize anything. */
DP_API dp_stream *dp_current_stream(dp_device device);
DP_API dp_status dp_set_current_stream(dp_stream *stream);

/* Sets the current stream, and returns the previous current stream. Returns NULL on failure. */
DP_API dp_stream *dp_exchange_stream(dp_stream *stream);

static inline void dp_set_current_stream_at(dp_stream *const *stream) {
    if (*stream) dp_set_current_stream(*stream);
}

/* `DP_ON_STREAM(stream);` makes `stream` current on its device to the end of the block. */
#define DP_ON_STREAM(...)                                                                          \
    __attribute__((cleanup(dp_set_current_stream_at), unused)) dp_stream *const DP_PASTE(          \
        dp_guard_, __COUNTER__) = dp_exchange_stream(__VA_ARGS__)

/* As dp_synchronize and dp_device_query, for one stream. */
DP_API DP_MUST_USE dp_status dp_stream_synchronize(dp_stream *stream);
DP_API DP_MUST_USE dp_status dp_stream_query(const dp_stream *stream, bool *done);

/* Makes `stream` wait for the work now on `other`, which may be of another device of its type. Does
 * not block the host. */
DP_API dp_status dp_stream_wait_stream(dp_stream *stream, dp_stream *other);

/* A tensor's memory is reused in the order of the stream on which it was made. This call records
 * that `stream` uses the tensor too, so that reuse also waits for `stream`. Operators record their
 * own streams, so call it only for the host's own work on dp_data. */
DP_API dp_status dp_record_stream(const dp_tensor *tensor, dp_stream *stream);

/* A point in a stream's work. */
typedef struct dp_event dp_event;

/* The flag of an event that dp_event_elapsed can take. A timed event costs more to record and to
 * wait for. */
enum { DP_TIMED_EVENT = 1 };

DP_API DP_MUST_USE dp_event *dp_event_create(dp_device device, unsigned flags);
DP_API void dp_event_destroy(dp_event *event);

/* Sets the event to the work now on `stream`, which is on the event's device. */
DP_API dp_status dp_event_record(dp_event *event, dp_stream *stream);

/* Whether the event's work has run, without waiting. An event that was never recorded is done. */
DP_API DP_MUST_USE dp_status dp_event_query(const dp_event *event, bool *done);

/* Waits for the event's work, and reports a fault as dp_synchronize does. */
DP_API DP_MUST_USE dp_status dp_event_synchronize(const dp_event *event);

/* Waits for two timed events of one device, and gives the time from the first to the second. */
DP_API DP_MUST_USE dp_status dp_event_elapsed(const dp_event *start, const dp_event *end,
                                              double *milliseconds);

/* Makes `stream` wait for the work that `event` last recorded. Does not block the host.
 * An event that was never recorded orders nothing. */
DP_API dp_status dp_stream_wait_event(dp_stream *stream, const dp_event *event);

DP_END_C

#endif
