/* Note [Backward's streams]
 * A node runs on the stream that its forward call ran on, so that what overlapped forward overlaps
 * backward too. Its gradients are added up there, after a wait for each that another stream made.
 * Leaves accumulate on the caller's stream, which at the end waits for all the others. A backward
 * on one stream thus makes no event.
 *
 * Once a gradient has passed between streams, none is written in place: that nothing else holds one
 * no longer means that no kernel has yet to read it. */
#ifndef DP_AUTOGRAD_STREAMS_H
#define DP_AUTOGRAD_STREAMS_H

#include "autograd/node.h"
#include <libdispatch/stream.h>

/* The current stream of a device other than the CPU; NULL if a later backward cannot use it. */
dp_stream *dp_stream_to_remember(dp_device device);

/* While another stream is current in place of the caller's. */
typedef struct dp_visit {
    dp_stream *callers; /* NULL if none is */
} dp_visit;

/* `stream` may be NULL, or current already. */
dp_status dp_begin_visit(dp_visit *visit, dp_stream *stream);
void dp_end_visit(dp_visit *visit);

/* What a node saved is freed as soon as its work is enqueued, perhaps into another stream's cache.
 */
dp_status dp_record_saved(const dp_node *node, dp_stream *stream);

dp_stream *dp_stream_on_device_for(const dp_visit *visit, const dp_result_form *form);

/* Where the gradient of a result is added up, during a visit or not; NULL on the CPU. */
static inline dp_stream *dp_stream_for(const dp_visit *visit, const dp_result_form *form) {
    return form->device.type == DP_CPU ? NULL : dp_stream_on_device_for(visit, form);
}

/* Where a node runs, asked outside any visit; NULL on the CPU. */
static inline dp_stream *dp_stream_of(const dp_node *node) {
    for (const dp_result_form *form = node->results;
         form < node->results + node->type->result_count; form++)
        if (form->dtype && form->device.type != DP_CPU) return dp_stream_for(&(dp_visit){0}, form);
    return NULL;
}

/* Lets `consumer` use a tensor that has been computed on `producer`. */
dp_status dp_hand_over(const dp_tensor *tensor, dp_stream *producer, dp_stream *consumer);

#endif
