#include "autograd/streams.h"

#include "device/device.h"
#include <libdispatch/internal/glue.h>

dp_stream *dp_stream_to_remember(dp_device device) {
    dp_stream *stream = dp_current_stream_on(dp_state_of(device));
    return stream->kind == DP_STREAM_CAPTURE ? NULL : stream;
}

dp_stream *dp_stream_on_device_for(const dp_stream_guard *guard,
                                   const dp_result_metadata *metadata) {
    dp_device_state *state = dp_state_of(metadata->device);
    dp_stream *callers_stream = guard->callers_stream && guard->callers_stream->state == state
                                    ? guard->callers_stream
                                    : dp_current_stream_on(state);
    /* Backward is captured wholly or not at all, wherever forward ran. */
    const bool is_usable = metadata->stream && dp_stream_is_capturing(metadata->stream) ==
                                                   dp_stream_is_capturing(callers_stream);
    return is_usable ? metadata->stream : callers_stream;
}

dp_status dp_set_stream_guard(dp_stream_guard *guard, dp_stream *stream) {
    if (!stream || stream == dp_current_stream_on(stream->state)) return DP_OK;
    guard->callers_stream = dp_exchange_stream(stream);
    return dp_status_of(guard->callers_stream);
}

void dp_reset_stream_guard(dp_stream_guard *guard) {
    if (guard->callers_stream) dp_set_current_stream(guard->callers_stream);
    *guard = (dp_stream_guard){0};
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

dp_status dp_wait_and_record_stream(const dp_tensor *tensor, dp_stream *producer,
                                    dp_stream *consumer) {
    DP_TRY(dp_order_streams(consumer, producer));
    return dp_record_stream(tensor, consumer);
}
