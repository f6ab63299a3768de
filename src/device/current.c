/* The devices and streams that a thread has made current. */
#include "base/error.h"
#include "base/host_memory.h"
#include "base/thread.h"
#include "device/capture.h"
#include "device/device.h"
#include <stdlib.h>

struct dp_current_streams *dp_own_streams(void) {
    if (!dp_this_thread.streams) {
        dp_clean_up_at_thread_exit();
        dp_this_thread.streams = dp_alloc_record(sizeof *dp_this_thread.streams);
    }
    return dp_this_thread.streams;
}

void dp_drop_own_streams(void) {
    struct dp_current_streams *own = dp_this_thread.streams;
    if (!own) return;
    /* Its other threads could free no memory for as long as a capture lasted. */
    if (own->capture && dp_graph_end(own->capture) != DP_OK) dp_error_clear();
    for (int type = 0; type < DP_DEVICE_TYPE_COUNT; type++)
        for (int index = 0; index < DP_MAX_DEVICES; index++)
            if (own->per_thread[type][index]) dp_retire_stream(own->per_thread[type][index]);
    dp_this_thread.streams = NULL;
    free(own);
}

static dp_status find_current_device(dp_device *device) {
    if (device->type == DP_CPU) return DP_OK;
    const dp_device_state *state = dp_state_of(*device);
    DP_TRY(dp_status_of(state));
    if (state->backend->current_device) return state->backend->current_device(&device->index);
    if (dp_this_thread.streams) device->index = dp_this_thread.streams->device[device->type];
    return DP_OK;
}

dp_device dp_current_device(dp_device_type type) {
    dp_device device = {type, 0};
    if (dp_status_from(__func__, find_current_device(&device)) == DP_OK) return device;
    return (dp_device){DP_INVALID_DEVICE, 0};
}

static dp_status set_current_device(dp_device device) {
    DP_TRY(dp_check_device(device));
    if (device.type == DP_CPU) return DP_OK;
    DP_TRY(dp_status_of(dp_own_streams()));
    const dp_backend *backend = dp_state_of(device)->backend;
    bool *had_none = &dp_this_thread.streams->had_none[device.type];
    int previous;
    if (*had_none) { /* so this may be the end of DP_ON_DEVICE */
        DP_TRY(dp_restore_device(backend, device.index));
    } else {
        DP_TRY(backend->exchange_device(device.index, &previous));
        *had_none = previous != device.index && !dp_has_context(backend, previous);
    }
    dp_this_thread.streams->device[device.type] = device.index;
    return DP_OK;
}

dp_status dp_set_current_device(dp_device device) {
    return dp_status_from(__func__, set_current_device(device));
}

dp_device dp_exchange_device(dp_device device) {
    dp_device previous = {device.type, 0};
    if (find_current_device(&previous) == DP_OK && set_current_device(device) == DP_OK)
        return previous;
    dp_annotate_error(__func__);
    return (dp_device){DP_INVALID_DEVICE, 0};
}

dp_stream *dp_current_stream_on(dp_device_state *state) {
    const struct dp_current_streams *current = dp_this_thread.streams;
    dp_stream *stream = current ? current->of[state->device.type][state->device.index] : NULL;
    return stream ? stream : &state->default_stream;
}

dp_stream *dp_current_stream(dp_device device) {
    dp_device_state *state = dp_state_of(device);
    return dp_result_from(__func__, state ? dp_current_stream_on(state) : NULL);
}

void *dp_native_stream(dp_device device) {
    return dp_this_thread.streams ? dp_handle_of(dp_current_stream_on(dp_state_of(device))) : NULL;
}

static dp_stream *exchange_stream(const char *caller, dp_stream *stream) {
    if (!stream) {
        dp_fail_on_null(caller, "stream");
        return NULL;
    }
    /* As by a guard that outlasts the capture. The next capture there would swallow its work. */
    if (stream->kind == DP_STREAM_CAPTURE && !dp_is_own_capture_stream(stream))
        return DP_FAIL_NULL_IN(caller, DP_ERROR_ARGUMENT,
                               "the stream is that of a capture which has ended, or is another "
                               "thread's");
    if (!dp_own_streams()) return dp_result_from(caller, NULL);
    dp_stream *previous = dp_current_stream_on(stream->state);
    const dp_device device = stream->state->device;
    dp_this_thread.streams->of[device.type][device.index] = stream;
    return previous;
}

dp_stream *dp_exchange_stream(dp_stream *stream) {
    return exchange_stream(__func__, stream);
}

dp_status dp_set_current_stream(dp_stream *stream) {
    return dp_status_of(exchange_stream(__func__, stream));
}
