#include "device/stream_uses.h"

#include "base/host_memory.h"
#include "device/device.h"
#include "device/host_capture.h"
#include <stdlib.h>

struct dp_use {
    dp_stream *stream;
    void *event;
    bool is_recorded; /* when the memory is released or, if the stream is capturing then, later */
    uint64_t drain;   /* that it waits for in place of the event; 0 for none */
    dp_use *next;
};

dp_status dp_add_use(dp_use **uses, dp_stream *stream) {
    for (const dp_use *each = *uses; each; each = each->next)
        if (each->stream == stream) return DP_OK;

    /* The event is made now, because releasing has no way to fail. */
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_switch_device(&guard, stream->state->device));
    dp_use *added = dp_alloc_record(sizeof *added);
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
    DP_HOLD_CAPTURES(stream->state);
    return backend->query_stream && !dp_is_out_of_reach(stream) &&
           !dp_stream_is_capturing(stream) && !dp_host_is_capturing(stream) &&
           backend->query_stream(dp_handle_of(stream), &done) == DP_OK && done;
}

void dp_forget_idle_uses(dp_use **uses) {
    for (dp_use *first; (first = *uses); free(first)) {
        const dp_device_state *state = first->stream->state;
        DP_DEVICE_GUARD(guard);
        if (dp_switch_device(&guard, state->device) != DP_OK || !is_idle(first->stream)) return;
        state->backend->destroy_event(first->event);
        *uses = first->next;
    }
}

/* Says whether the use has an end that can be asked about. */
static bool end(dp_use *use) {
    if (use->is_recorded || use->drain) return true;
    if (!dp_is_out_of_reach(use->stream))
        dp_record_unless_capturing(use->stream, use->event, &use->is_recorded);
    /* Again, since another thread may just have given the stream up. */
    if (dp_is_out_of_reach(use->stream)) use->drain = use->stream->state->drains_begun + 1;
    return use->is_recorded || use->drain;
}

void dp_end_uses(dp_use *uses) {
    for (dp_use *each = uses; each; each = each->next) end(each);
}

static bool is_over(const dp_use *use, bool wait) {
    dp_device_state *state = use->stream->state;
    if (use->drain) {
        if (wait && use->drain > state->drains_ended) dp_drain(state);
        return use->drain <= state->drains_ended;
    }
    if (wait) return state->backend->synchronize_event(use->event) == DP_OK;
    bool done = false;
    return state->backend->query_event(use->event, &done) == DP_OK && done;
}

bool dp_are_over(dp_use **uses, bool wait) {
    for (dp_use *first; (first = *uses); free(first)) {
        const dp_device_state *state = first->stream->state;
        DP_DEVICE_GUARD(guard);
        if (!end(first) || dp_switch_device(&guard, state->device) != DP_OK ||
            !is_over(first, wait))
            return false;
        state->backend->destroy_event(first->event);
        *uses = first->next;
    }
    return true;
}
