/* Note [Backward's streams]
 * A node runs on the stream that its forward call ran on, so that what overlapped forward overlaps
 * backward too. Its gradients are added up there, after a wait for each gradient that another
 * stream made. Leaves accumulate on the caller's stream, which at the end waits for all the others.
 * A backward on one stream thus makes no event.
 *
 * Once a gradient has passed between streams, no gradient is written in place: a refcount of 1 no
 * longer proves that no kernel has yet to read it. */
#ifndef DP_AUTOGRAD_STREAMS_H
#define DP_AUTOGRAD_STREAMS_H

#include "autograd/node.h"
#include <libdispatch/stream.h>

/* The current stream of a device other than the CPU; NULL if a later backward cannot use it. */
dp_stream *dp_stream_to_remember(dp_device device);

/* A stream guard makes a node's stream current in place of the caller's stream. */
typedef struct dp_stream_guard {
    dp_stream *callers_stream; /* NULL while the guard has changed nothing */
} dp_stream_guard;

/* `stream` may be NULL, or current already. */
dp_status dp_set_stream_guard(dp_stream_guard *guard, dp_stream *stream);
void dp_reset_stream_guard(dp_stream_guard *guard);

/* Calls dp_record_stream on the node's saved tensors. They are freed as soon as the node's work is
 * enqueued, perhaps into another stream's cache. */
dp_status dp_record_saved(const dp_node *node, dp_stream *stream);

dp_stream *dp_stream_on_device_for(const dp_stream_guard *guard,
                                   const dp_result_metadata *metadata);

/* The stream on which the gradient of a result is summed, whether or not `guard` is set. NULL on
 * the CPU. */
static inline dp_stream *dp_stream_for(const dp_stream_guard *guard,
                                       const dp_result_metadata *metadata) {
    return metadata->device.type == DP_CPU ? NULL : dp_stream_on_device_for(guard, metadata);
}

/* The stream on which a node runs, or NULL on the CPU. Call it while no stream guard is set. */
static inline dp_stream *dp_stream_of(const dp_node *node) {
    for (const dp_result_metadata *metadata = node->results;
         metadata < node->results + node->type->result_count; metadata++)
        if (metadata->dtype && metadata->device.type != DP_CPU)
            return dp_stream_for(&(dp_stream_guard){0}, metadata);
    return NULL;
}

/* Makes `consumer` wait for `producer`, which has computed the tensor, and calls dp_record_stream
 * for `consumer`. */
dp_status dp_wait_and_record_stream(const dp_tensor *tensor, dp_stream *producer,
                                    dp_stream *consumer);

#endif
