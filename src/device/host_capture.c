#include "device/host_capture.h"

#include "device/device.h"

bool dp_host_is_capturing(const dp_stream *stream) {
    const dp_backend *backend = stream->state->backend;
    return backend->is_capturing && !dp_stream_is_capturing(stream) &&
           backend->is_capturing(dp_handle_of(stream));
}

dp_status dp_refuse_host_capture(const dp_stream *stream) {
    if (DP_LIKELY(!dp_host_is_capturing(stream))) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED,
                   "the host is capturing %s by itself, and its replays would overwrite other "
                   "tensors; capture with dp_graph_begin instead",
                   dp_handle_of(stream) ? "the stream" : "a blocking stream");
}

static bool is_capturing_any(dp_device_state *state) {
    const dp_backend *backend = state->backend;
    DP_DEVICE_GUARD(guard);
    if (!backend->is_capturing || !dp_has_context(backend, state->device.index) ||
        dp_switch_device(&guard, state->device) != DP_OK)
        return false;
    DP_LOCK_CAPTURE_STATE(state); /* so that no wrapped stream is destroyed meanwhile */
    for (const dp_stream *each = &state->default_stream; each; each = each->next)
        if (dp_host_is_capturing(each)) return true;
    return false;
}

static dp_capture_lock *capture_lock_of(const dp_heap *heap) {
    return heap->is_pinned ? &dp_process_capture_lock : &heap->state->capture_lock;
}

bool dp_try_begin_device_sync(const dp_heap *heap) {
    /* Pinned memory belongs to every device, and their states follow the first's. */
    const int count = heap->is_pinned ? dp_device_count(heap->state->device.type) : 1;
    for (int i = 0; i < count; i++)
        if (is_capturing_any(heap->state + i)) return false;
    return dp_try_lock_for_sync(capture_lock_of(heap));
}

void dp_end_device_sync(const dp_heap *heap) {
    dp_unlock_for_sync(capture_lock_of(heap));
}
