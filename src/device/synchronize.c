/* The host's waiting for streams and devices, and asking whether it would have to. */
#include "base/error.h"
#include "base/lock.h"
#include "device/capture.h"
#include "device/device.h"
#include "device/host_capture.h"
#include <stdio.h>

dp_capture_lock dp_process_capture_lock;

dp_status dp_refuse_capture(const dp_stream *stream, const char *what) {
    if (DP_LIKELY(!dp_stream_is_capturing(stream))) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "%s cannot be captured in a graph", what);
}

void dp_fail_next_wait(dp_device device) {
    dp_device_state *state = dp_state_of(device);
    DP_LOCKED(DP_LOCK_DEVICES);
    if (!state || state->failure != DP_OK) return;
    snprintf(state->failure_message, sizeof state->failure_message, "%s", dp_error_message());
    state->failure = dp_error_code();
}

static dp_status report_failure(dp_device_state *state) {
    if (DP_LIKELY(state->failure == DP_OK)) return DP_OK;
    DP_LOCKED(DP_LOCK_DEVICES);
    const dp_status code = state->failure;
    if (code == DP_OK) return DP_OK;
    state->failure = DP_OK;
    return DP_FAIL(code, "%s (in earlier work on %s)", state->failure_message,
                   dp_device_text(state->device).text);
}

dp_status dp_finish_wait(dp_device_state *state, dp_status status) {
    DP_TRY(status);
    dp_run_deferred_frees(state, false);
    return report_failure(state);
}

dp_status dp_wait_for_stream(dp_stream *stream) {
    DP_TRY(dp_refuse_capture(stream, "waiting for a stream"));
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_stream(&guard, stream));
    dp_device_state *state = stream->state;
    return dp_finish_wait(state, state->backend->synchronize_stream(dp_handle_of(stream)));
}

dp_status dp_stream_synchronize(dp_stream *stream) {
    return stream ? dp_status_from(__func__, dp_wait_for_stream(stream))
                  : dp_fail_on_null(__func__, "stream");
}

/* By way of an event, since a stream may join a capture at any moment. */
dp_status dp_wait_for_streams(dp_device_state *state) {
    void *event = NULL;
    dp_status status = state->backend->create_event(&event);
    DP_TRY(status);
    for (dp_stream *each = &state->default_stream; each && status == DP_OK; each = each->next) {
        bool is_recorded = false;
        status = dp_record_unless_capturing(each, event, &is_recorded);
        if (is_recorded) status = state->backend->synchronize_event(event);
    }
    state->backend->destroy_event(event);
    return status;
}

/* The caller holds the device's capture lock, which this function releases. */
static dp_status wait_for_all(dp_device_state *state) {
    const uint64_t number = ++state->syncs_begun;
    const dp_status status = state->backend->synchronize();
    dp_end_device_sync(&state->heap);
    uint64_t ended = state->syncs_ended;
    while (status == DP_OK && ended < number &&
           !atomic_compare_exchange_weak(&state->syncs_ended, &ended, number)) {
    }
    return status;
}

void dp_sync_device_quietly(dp_device_state *state) {
    if (!dp_try_begin_device_sync(&state->heap)) return;
    if (wait_for_all(state) != DP_OK) dp_fail_next_wait(state->device);
}

static dp_status synchronize(dp_device device) {
    DP_TRY(dp_check_device(device));
    if (device.type == DP_CPU) return DP_OK;
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_device(&guard, device));
    dp_device_state *state = dp_state_of(device);
    if (dp_is_capturing_on(state))
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "waiting for the device cannot be captured in a graph");
    if (dp_try_begin_device_sync(&state->heap)) {
        DP_TRY(wait_for_all(state));
        const dp_backend *backend = state->backend;
        return dp_finish_wait(state, backend->report_fault ? backend->report_fault() : DP_OK);
    }
    DP_TRY(dp_wait_for_streams(state));                /* see Note [Capture lock] */
    return dp_wait_for_stream(&state->default_stream); /* which reports the faults */
}

dp_status dp_synchronize(dp_device device) {
    return dp_status_from(__func__, synchronize(device));
}

/* Asks of `first` alone, or of all the streams from it on that are not capturing. */
static dp_status query(const dp_stream *first, bool is_alone, bool *done) {
    dp_device_state *state = first->state;
    if (!state->backend->query_stream) return dp_fail_without(state, "query_stream");
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_switch_device(&guard, state->device));
    DP_LOCK_CAPTURE_STATE(state);
    if (is_alone) DP_TRY(dp_refuse_capture(first, "asking about a stream"));
    DP_TRY(dp_refuse_host_capture(first));
    *done = true;
    for (const dp_stream *each = first; each && *done; each = is_alone ? NULL : each->next)
        if (!dp_stream_is_capturing(each) && !dp_host_is_capturing(each))
            DP_TRY(state->backend->query_stream(dp_handle_of(each), done));
    return DP_OK;
}

dp_status dp_stream_query(const dp_stream *stream, bool *done) {
    if (!done) return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "done is NULL");
    return stream ? dp_status_from(__func__, query(stream, true, done))
                  : dp_fail_on_null(__func__, "stream");
}

dp_status dp_device_query(dp_device device, bool *done) {
    if (!done) return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "done is NULL");
    DP_TRY(dp_status_from(__func__, dp_check_device(device)));
    *done = true;
    if (device.type == DP_CPU) return DP_OK;
    return dp_status_from(__func__, query(&dp_state_of(device)->default_stream, false, done));
}
