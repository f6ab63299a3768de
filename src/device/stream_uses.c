#include "device/stream_uses.h"

#include "base/host_memory.h"
#include "device/device.h"
#include "device/host_capture.h"
#include <stdlib.h>

struct dp_stream_use {
    dp_stream *stream;
    void *event;
    bool is_recorded; /* when the memory is released or, if the stream is capturing then, later */
    uint64_t awaited_sync; /* the device synchronization that replaces the event, or 0 */
    dp_stream_use *next;
};

dp_status dp_add_use(dp_stream_use **uses, dp_stream *stream) {
    for (const dp_stream_use *each = *uses; each; each = each->next)
        if (each->stream == stream) return DP_OK;

    /* The event is made now, because releasing has no way to fail. */
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_switch_device(&guard, stream->state->device));
    dp_stream_use *added = dp_alloc_record(sizeof *added);
    if (!added || stream->state->backend->create_event(&added->event) != DP_OK) {
        free(added);
        return dp_error_code();
    }
    added->stream = stream;
    added->next = *uses;
    *uses = added;
    return DP_OK;
}

/* Its device is current. */
static bool is_idle(const dp_stream *stream) {
    const dp_backend *backend = stream->state->backend;
    bool done = false;
    DP_LOCK_CAPTURE_STATE(stream->state);
    return backend->query_stream && !dp_is_out_of_reach(stream) &&
           !dp_stream_is_capturing(stream) && !dp_host_is_capturing(stream) &&
           backend->query_stream(dp_handle_of(stream), &done) == DP_OK && done;
}

void dp_forget_idle_uses(dp_stream_use **uses) {
    for (dp_stream_use *first; (first = *uses); free(first)) {
        const dp_device_state *state = first->stream->state;
        DP_DEVICE_GUARD(guard);
        if (dp_switch_device(&guard, state->device) != DP_OK || !is_idle(first->stream)) return;
        state->backend->destroy_event(first->event);
        *uses = first->next;
    }
}

/* Marks the end of the use. Returns whether there is now an event or a synchronization to query. */
static bool end(dp_stream_use *use) {
    if (use->is_recorded || use->awaited_sync) return true;
    if (!dp_is_out_of_reach(use->stream))
        dp_record_unless_capturing(use->stream, use->event, &use->is_recorded);
    /* Again, since another thread may just have given the stream up. */
    if (dp_is_out_of_reach(use->stream)) use->awaited_sync = use->stream->state->syncs_begun + 1;
    return use->is_recorded || use->awaited_sync;
}

void dp_record_use_events(dp_stream_use *uses) {
    for (dp_stream_use *each = uses; each; each = each->next) end(each);
}

static bool is_complete(const dp_stream_use *use, bool wait) {
    dp_device_state *state = use->stream->state;
    if (use->awaited_sync) {
        if (wait && use->awaited_sync > state->syncs_ended) dp_sync_device_quietly(state);
        return use->awaited_sync <= state->syncs_ended;
    }
    if (wait) return state->backend->synchronize_event(use->event) == DP_OK;
    bool done = false;
    return state->backend->query_event(use->event, &done) == DP_OK && done;
}

bool dp_are_uses_complete(dp_stream_use **uses, bool wait) {
    for (dp_stream_use *first; (first = *uses); free(first)) {
        const dp_device_state *state = first->stream->state;
        DP_DEVICE_GUARD(guard);
        if (!end(first) || dp_switch_device(&guard, state->device) != DP_OK ||
            !is_complete(first, wait))
            return false;
        state->backend->destroy_event(first->event);
        *uses = first->next;
    }
    return true;
}
