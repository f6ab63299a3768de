#include "autograd/streams.h"

#include "device/device.h"
#include <libdispatch/internal/glue.h>

dp_stream *dp_stream_to_remember(dp_device device) {
    dp_stream *stream = dp_current_stream_on(dp_state_of(device));
    return stream->kind == DP_STREAM_CAPTURE ? NULL : stream;
}

dp_stream *dp_stream_on_device_for(const dp_visit *visit, const dp_result_form *form) {
    dp_device_state *state = dp_state_of(form->device);
    dp_stream *callers = visit->callers && visit->callers->state == state
                             ? visit->callers
                             : dp_current_stream_on(state);
    /* Backward is captured wholly or not at all, wherever forward ran. */
    const bool is_usable =
        form->stream && dp_stream_is_capturing(form->stream) == dp_stream_is_capturing(callers);
    return is_usable ? form->stream : callers;
}

dp_status dp_begin_visit(dp_visit *visit, dp_stream *stream) {
    if (!stream || stream == dp_current_stream_on(stream->state)) return DP_OK;
    visit->callers = dp_exchange_stream(stream);
    return dp_status_of(visit->callers);
}

void dp_end_visit(dp_visit *visit) {
    if (visit->callers) dp_set_current_stream(visit->callers);
    *visit = (dp_visit){0};
}

dp_status dp_record_saved(const dp_node *node, dp_stream *stream) {
    for (int slot = 0; slot < node->type->saved_count; slot++) {
        const dp_tensors saved = dp_tensors_in(&node->saved[slot].value);
        for (int i = 0; i < saved.count; i++)
            if (saved.tensors[i] != DP_NONE &&
                dp_same_device(saved.tensors[i]->impl->device, stream->state->device))
                DP_TRY(dp_record_stream(saved.tensors[i], stream));
    }
    return DP_OK;
}

dp_status dp_hand_over(const dp_tensor *tensor, dp_stream *producer, dp_stream *consumer) {
    DP_TRY(dp_order(consumer, producer));
    return dp_record_stream(tensor, consumer);
}
