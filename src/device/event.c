/* Events, and one stream's waiting for another. */
#include "base/error.h"
#include "base/host_memory.h"
#include "device/capture.h"
#include "device/device.h"
#include "device/host_capture.h"
#include <stdlib.h>

struct dp_event {
    dp_device_state *state;
    void *native;
    bool is_timed;
    dp_stream *stream; /* where it was last recorded */
    uint64_t capture;  /* and in which capture, if any */
};

static dp_event *create_event(dp_device device, unsigned flags) {
    if (flags & ~(unsigned)DP_TIMED_EVENT)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "flags is %u, which has an unknown bit", flags);
    DP_DEVICE_GUARD(guard);
    dp_device_state *state = dp_state_of(device);
    if (!state || dp_switch_device(&guard, device) != DP_OK) return NULL;
    dp_status (*create)(void **) =
        flags ? state->backend->create_timed_event : state->backend->create_event;
    if (!create) dp_fail_without(state, "create_timed_event");
    dp_event *event = create ? dp_alloc_record(sizeof *event) : NULL;
    if (!event) return NULL;
    *event = (dp_event){.state = state, .is_timed = flags};
    if (create(&event->native) == DP_OK) return event;
    free(event);
    return NULL;
}

dp_event *dp_event_create(dp_device device, unsigned flags) {
    return dp_result_from(__func__, create_event(device, flags));
}

void dp_event_destroy(dp_event *event) {
    if (!event) return;
    DP_DEVICE_GUARD(guard);
    if (dp_switch_device(&guard, event->state->device) == DP_OK)
        event->state->backend->destroy_event(event->native);
    free(event);
}

static dp_status record(dp_event *event, dp_stream *stream) {
    if (event->state != stream->state)
        return dp_fail_beside_stream("event", event->state->device, stream);
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_stream(&guard, stream));
    DP_LOCK_CAPTURE_STATE(event->state);
    DP_TRY(event->state->backend->record_event(event->native, dp_handle_of(stream)));
    event->stream = stream;
    event->capture = dp_capture_of(stream);
    return DP_OK;
}

dp_status dp_event_record(dp_event *event, dp_stream *stream) {
    if (!event || !stream) return dp_fail_on_null(__func__, stream ? "event" : "stream");
    return dp_status_from(__func__, record(event, stream));
}

dp_status dp_record_unless_capturing(dp_stream *stream, void *event, bool *is_recorded) {
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_switch_device(&guard, stream->state->device));
    DP_LOCK_CAPTURE_STATE(stream->state);
    if (dp_stream_is_capturing(stream) || dp_host_is_capturing(stream)) return DP_OK;
    DP_TRY(stream->state->backend->record_event(event, dp_handle_of(stream)));
    *is_recorded = !dp_host_is_capturing(stream); /* another thread of the host's takes no lock */
    return DP_OK;
}

/* For the host to ask about an event. */
static dp_status enter_device_of(dp_device_guard *guard, const dp_event *event) {
    if (event->capture)
        return DP_FAIL(
            DP_ERROR_UNSUPPORTED,
            "the event was recorded in a capture, so it only orders that capture's streams");
    return dp_switch_device(guard, event->state->device);
}

dp_status dp_event_query(const dp_event *event, bool *done) {
    if (!done) return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "done is NULL");
    if (!event) return dp_fail_on_null(__func__, "event");
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_status_from(__func__, enter_device_of(&guard, event)));
    return dp_status_from(__func__, event->state->backend->query_event(event->native, done));
}

dp_status dp_wait_for_event(const dp_event *event) {
    DP_DEVICE_GUARD(guard);
    DP_TRY(enter_device_of(&guard, event));
    return event->state->backend->synchronize_event(event->native);
}

/* The host goes on to read results, so it must learn that they are bad. */
static dp_status wait_and_report(const dp_event *event) {
    DP_DEVICE_GUARD(guard);
    DP_TRY(enter_device_of(&guard, event));
    const dp_backend *backend = event->state->backend;
    DP_TRY(backend->synchronize_event(event->native));
    return dp_finish_wait(event->state, backend->report_fault ? backend->report_fault() : DP_OK);
}

dp_status dp_event_synchronize(const dp_event *event) {
    return event ? dp_status_from(__func__, wait_and_report(event))
                 : dp_fail_on_null(__func__, "event");
}

static dp_status wait_for_time(const char *name, const dp_event *event) {
    if (!event->is_timed)
        return DP_FAIL(DP_ERROR_ARGUMENT, "%s was not made with DP_TIMED_EVENT", name);
    if (!event->stream) return DP_FAIL(DP_ERROR_ARGUMENT, "%s has never been recorded", name);
    return dp_wait_for_event(event);
}

static dp_status time_between(const dp_event *start, const dp_event *end, double *milliseconds) {
    if (!milliseconds) return DP_FAIL(DP_ERROR_ARGUMENT, "milliseconds is NULL");
    if (start->state != end->state)
        return DP_FAIL(DP_ERROR_DEVICE, "start is on %s, but end is on %s",
                       dp_device_text(start->state->device).text,
                       dp_device_text(end->state->device).text);
    DP_TRY(wait_for_time("start", start));
    DP_TRY(wait_for_time("end", end));
    DP_DEVICE_GUARD(guard);
    DP_TRY(enter_device_of(&guard, start));
    return start->state->backend->time_between(start->native, end->native, milliseconds);
}

dp_status dp_event_elapsed(const dp_event *start, const dp_event *end, double *milliseconds) {
    if (!start || !end) return dp_fail_on_null(__func__, start ? "end" : "start");
    return dp_status_from(__func__, time_between(start, end, milliseconds));
}

static dp_status wait_in_capture(dp_stream *stream, const dp_event *event) {
    if (event->state != stream->state)
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "a stream of %s cannot join a capture on %s",
                       dp_device_text(stream->state->device).text,
                       dp_device_text(event->state->device).text);
    DP_LOCK_CAPTURE_STATE(stream->state);
    if (dp_capture_of(event->stream) != event->capture)
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "the event was recorded in a capture that has ended; record it again");
    DP_TRY(dp_join_capture(stream, event->stream));
    return stream->state->backend->wait_event(dp_handle_of(stream), event->native);
}

static dp_status wait_for(dp_stream *stream, const dp_event *event) {
    if (event->state->backend != stream->state->backend)
        return dp_fail_beside_stream("event", event->state->device, stream);
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_stream(&guard, stream));
    if (event->capture) return wait_in_capture(stream, event);
    /* A CUDA graph cannot wait for work outside it. The host waits instead, once, and so before any
     * replay. */
    if (dp_stream_is_capturing(stream)) return dp_wait_for_event(event);
    return stream->state->backend->wait_event(dp_handle_of(stream), event->native);
}

dp_status dp_stream_wait_event(dp_stream *stream, const dp_event *event) {
    if (!event || !stream) return dp_fail_on_null(__func__, event ? "stream" : "event");
    return dp_status_from(__func__, wait_for(stream, event));
}

static dp_status wait_for_stream(dp_stream *waiter, dp_stream *worker, bool may_join) {
    if (waiter == worker) return DP_OK;
    dp_event *event = create_event(worker->state->device, 0);
    dp_status status = event ? record(event, worker) : dp_error_code();
    if (status == DP_OK && (may_join || (event->capture != 0) == dp_stream_is_capturing(waiter)))
        status = wait_for(waiter, event);
    dp_event_destroy(event);
    return status;
}

dp_status dp_stream_wait_stream(dp_stream *stream, dp_stream *other) {
    if (!stream || !other) return dp_fail_on_null(__func__, stream ? "other" : "stream");
    if (stream->state->backend != other->state->backend)
        return dp_status_from(__func__,
                              dp_fail_beside_stream("other stream", other->state->device, stream));
    return dp_status_from(__func__, wait_for_stream(stream, other, true));
}

dp_status dp_order_streams(dp_stream *waiter, dp_stream *worker) {
    return wait_for_stream(waiter, worker, false);
}

dp_status dp_order_handles(const dp_backend *backend, void *waiter, void *worker) {
    if (waiter == worker) return DP_OK;
    void *event = NULL;
    DP_TRY(backend->create_event(&event));
    dp_status status = backend->record_event(event, worker);
    if (status == DP_OK) status = backend->wait_event(waiter, event);
    backend->destroy_event(event);
    return status;
}
