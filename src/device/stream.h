/* Streams, and what each thread has made current. */
#ifndef DP_DEVICE_STREAM_H
#define DP_DEVICE_STREAM_H

#include "device/caching_allocator.h"
#include <libdispatch/graph.h>
#include <libdispatch/kernel/backend.h>
#include <libdispatch/kernel/tensor.h>
#include <stdatomic.h>

enum { DP_POOLED_STREAM_COUNT = 32, DP_SHARED_STREAM_COUNT = 2 * DP_POOLED_STREAM_COUNT + 2 };

typedef enum dp_stream_kind {
    DP_STREAM_SHARED, /* the library's, for any thread */
    DP_STREAM_CREATED,
    DP_STREAM_PER_THREAD,
    DP_STREAM_CAPTURE, /* on which captures begin, and which has no other work */
    DP_STREAM_CLOCK,   /* has no other work either; the profiler reads the device's time on it */
} dp_stream_kind;

/* Never freed: blocks, nodes and events may outlive the host's use of it. A stream that the host
 * destroys waits to be handed out again as the same kind, with its cache. */
struct dp_stream {
    dp_device_state *state;
    dp_stream_kind kind;
    unsigned flags;
    int number;                     /* for people: 0 is the default stream */
    void *own;                      /* its backend's handle */
    void *_Atomic native;           /* `own`, or the host's handle that it wraps */
    const dp_thread *_Atomic owner; /* of a per-thread stream */
    dp_pool own_pool;
    dp_pool *_Atomic graph_pool;        /* replaces `own_pool` during a capture */
    atomic_uint_least64_t awaited_sync; /* for work that it left on the host's stream */
    dp_stream *_Atomic next;            /* among the device's */
    bool is_retired;
};

struct dp_current_streams {
    dp_stream *of[DP_DEVICE_TYPE_COUNT][DP_MAX_DEVICES]; /* NULL for the default */
    dp_stream *per_thread[DP_DEVICE_TYPE_COUNT][DP_MAX_DEVICES];
    int device[DP_DEVICE_TYPE_COUNT];    /* where the backend does not know */
    bool had_none[DP_DEVICE_TYPE_COUNT]; /* it chose a device when its own had no context */
    dp_graph *capture;
};

/* This thread's current streams, allocated on first use. NULL if there is no memory for them. */
struct dp_current_streams *dp_own_streams(void);

/* At the end of a thread. */
void dp_drop_own_streams(void);

dp_stream *dp_current_stream_on(dp_device_state *state);

/* A stream that nothing else has, until dp_retire_stream. NULL on failure. */
dp_stream *dp_claim_stream(dp_device_state *state, dp_stream_kind kind, unsigned flags);
void dp_retire_stream(dp_stream *stream);

/* The stream that has a backend's handle now, or else the device's unknown stream. */
dp_stream *dp_stream_behind(dp_device_state *state, void *native);

/* Whether the stream has work that no event can follow; see Note [Streams out of reach]. */
bool dp_is_out_of_reach(const dp_stream *stream);

/* The handle by which the calling thread reaches the stream. */
void *dp_handle_of(const dp_stream *stream);

static inline dp_pool *dp_pool_of(dp_stream *stream) {
    dp_pool *pool = stream->graph_pool;
    return pool ? pool : &stream->own_pool;
}

static inline bool dp_stream_is_capturing(const dp_stream *stream) {
    return stream->graph_pool != NULL;
}

/* Holds a device's `capture_state_mutex` to the end of the block. */
#define DP_LOCK_CAPTURE_STATE(state)                                                               \
    __attribute__((cleanup(dp_unlock_mutex))) pthread_mutex_t *const held =                        \
        &(state)->capture_state_mutex;                                                             \
    pthread_mutex_lock(held)

static inline void dp_unlock_mutex(pthread_mutex_t *const *mutex) {
    pthread_mutex_unlock(*mutex);
}

/* Records a backend's event on the stream, unless the stream is being captured. */
dp_status dp_record_unless_capturing(dp_stream *stream, void *event, bool *is_recorded);

/* dp_stream_synchronize, without its name on a failure. */
dp_status dp_wait_for_stream(dp_stream *stream);

/* dp_event_synchronize, but it reports no fault. */
dp_status dp_wait_for_event(const dp_event *event);

/* Waits for each stream of the current device that is not capturing, and reports no fault. */
dp_status dp_wait_for_streams(dp_device_state *state);

/* Makes a backend's stream of the current device wait for the work now on another. */
dp_status dp_order_handles(const dp_backend *backend, void *waiter, void *worker);

/* dp_stream_wait_stream, for the library's own needs. It orders nothing across the bounds of a
 * capture: the work from before a capture has run, and a replay is the host's to order. */
dp_status dp_order_streams(dp_stream *waiter, dp_stream *worker);

/* Fails if the stream is capturing, where `what` cannot be done. */
dp_status dp_refuse_capture(const dp_stream *stream, const char *what);

dp_status dp_fail_beside_stream(const char *what, dp_device device, const dp_stream *stream);

#endif
