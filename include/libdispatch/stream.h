/* Streams, and the events that order them. The CPU has neither. */
#ifndef LIBDISPATCH_STREAM_H
#define LIBDISPATCH_STREAM_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* A queue of work on one device. Operators enqueue theirs on the calling thread's current stream,
 * and return before it has run. Any thread may use any stream. */
typedef struct dp_stream dp_stream;

/* Flags of a stream. Without the first it runs independently of all others. */
enum {
    DP_BLOCKING_STREAM = 1, /* it and the default stream each wait for the other's earlier work */
    DP_HIGH_PRIORITY = 2,   /* its kernels go ahead of others that are waiting for room */
};

DP_API DP_MUST_USE dp_stream *dp_stream_create(dp_device device, unsigned flags);

/* A stream over the host's own, such as a cudaStream_t of that device. The host's must last until
 * dp_stream_destroy, and no longer than that. While the host captures a stream by itself, and not
 * with dp_graph_begin, calls that would use it fail with DP_ERROR_UNSUPPORTED. */
DP_API DP_MUST_USE dp_stream *dp_stream_wrap(dp_device device, void *native);

/* Gives up a stream from those two; work already on it still runs. Any other, and NULL, is ignored.
 */
DP_API void dp_stream_destroy(dp_stream *stream);

/* The next five give streams that are the library's, and last. */

/* CUDA's legacy default stream. */
DP_API dp_stream *dp_default_stream(dp_device device);

/* The calling thread's cudaStreamPerThread, which is a blocking stream. On any other thread it
 * stands for the default stream, which orders all that it would. */
DP_API dp_stream *dp_per_thread_stream(dp_device device);

/* Each of 32 streams in turn. `flags` is 0 or DP_HIGH_PRIORITY, which has 32 of its own. */
DP_API dp_stream *dp_pooled_stream(dp_device device, unsigned flags);

/* For copies, and with high priority for collectives, that are to overlap other work. */
DP_API dp_stream *dp_copy_stream(dp_device device);
DP_API dp_stream *dp_communication_stream(dp_device device);

/* The backend's handle, such as a cudaStream_t, for the host's own work. CUDA's is never 0. */
DP_API void *dp_stream_native(const dp_stream *stream);
DP_API dp_device dp_stream_device(const dp_stream *stream);

/* This thread's stream for the device: the device's default stream until another is set. Setting
 * one orders nothing. */
DP_API dp_stream *dp_current_stream(dp_device device);
DP_API dp_status dp_set_current_stream(dp_stream *stream);

/* Sets it, and returns the one that it replaces; NULL on failure. */
DP_API dp_stream *dp_exchange_stream(dp_stream *stream);

static inline void dp_set_current_stream_at(dp_stream *const *stream) {
    if (*stream) dp_set_current_stream(*stream);
}

/* `DP_ON_STREAM(stream);` makes it current on its device to the end of the block. */
#define DP_ON_STREAM(...)                                                                          \
    __attribute__((cleanup(dp_set_current_stream_at), unused)) dp_stream *const DP_PASTE(          \
        dp_guard_, __COUNTER__) = dp_exchange_stream(__VA_ARGS__)

/* As dp_synchronize and dp_device_query, for one stream. */
DP_API DP_MUST_USE dp_status dp_stream_synchronize(dp_stream *stream);
DP_API DP_MUST_USE dp_status dp_stream_query(const dp_stream *stream, bool *done);

/* Makes `stream` wait for the work now on `other`, which may be of another device of its type. Does
 * not block the host. */
DP_API dp_status dp_stream_wait_stream(dp_stream *stream, dp_stream *other);

/* A tensor's memory is reused in the order of the stream on which it was made. This says that
 * `stream` uses the tensor too, so that reuse also waits for it. Operators say so themselves; it is
 * for the host's own work on dp_data. */
DP_API dp_status dp_record_stream(const dp_tensor *tensor, dp_stream *stream);

/* A point in a stream's work. */
typedef struct dp_event dp_event;

/* The flag of an event that dp_event_elapsed can take. It costs more to record and to wait for. */
enum { DP_TIMED_EVENT = 1 };

DP_API DP_MUST_USE dp_event *dp_event_create(dp_device device, unsigned flags);
DP_API void dp_event_destroy(dp_event *event);

/* Sets the event to the work now on `stream`, which is on the event's device. */
DP_API dp_status dp_event_record(dp_event *event, dp_stream *stream);

/* Whether that work has run, without waiting. An event that was never recorded is done. */
DP_API DP_MUST_USE dp_status dp_event_query(const dp_event *event, bool *done);

/* Waits for it, and reports a fault as dp_synchronize does. */
DP_API DP_MUST_USE dp_status dp_event_synchronize(const dp_event *event);

/* Waits for two timed events of one device, and gives the time from the first to the second. */
DP_API DP_MUST_USE dp_status dp_event_elapsed(const dp_event *start, const dp_event *end,
                                              double *milliseconds);

/* Makes `stream` wait for the work that `event` last recorded. Does not block the host.
 * An event that was never recorded orders nothing. */
DP_API dp_status dp_stream_wait_event(dp_stream *stream, const dp_event *event);

DP_END_C

#endif
