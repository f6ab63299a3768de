/* The kinds of stream, and where each comes from. */
#include "base/error.h"
#include "base/host_memory.h"
#include "base/lock.h"
#include "device/device.h"
#include <stdlib.h>

static dp_status create_handle(const dp_device_state *state, dp_stream *stream) {
    const dp_backend *backend = state->backend;
    if (stream->kind == DP_STREAM_PER_THREAD && backend->per_thread_stream) {
        stream->own = backend->per_thread_stream;
        return DP_OK;
    }
    return backend->create_stream(stream->flags, &stream->own);
}

bool dp_is_out_of_reach(const dp_stream *stream) {
    return stream->awaited_sync > stream->state->syncs_ended;
}

static dp_stream *find_retired(dp_device_state *state, dp_stream_kind kind, unsigned flags) {
    DP_LOCKED(DP_LOCK_DEVICES);
    for (dp_stream *each = &state->default_stream; each; each = each->next) {
        if (!each->is_retired || each->kind != kind || each->flags != flags ||
            dp_stream_is_capturing(each) || dp_is_out_of_reach(each))
            continue;
        each->is_retired = false;
        return each;
    }
    return NULL;
}

/* The device is current. */
static dp_stream *new_stream(dp_device_state *state, dp_stream_kind kind, unsigned flags) {
    dp_stream *stream = dp_alloc_record(sizeof *stream);
    if (!stream) return NULL;
    stream->state = state;
    stream->kind = kind;
    stream->flags = flags;
    if (create_handle(state, stream) != DP_OK) {
        free(stream);
        return NULL;
    }
    stream->native = stream->own;
    dp_add_pool(&state->heap, &stream->own_pool);
    DP_LOCKED(DP_LOCK_DEVICES);
    stream->number = ++state->stream_count;
    stream->next = state->default_stream.next;
    state->default_stream.next = stream;
    return stream;
}

dp_stream *dp_claim_stream(dp_device_state *state, dp_stream_kind kind, unsigned flags) {
    DP_DEVICE_GUARD(guard);
    if (dp_switch_device(&guard, state->device) != DP_OK) return NULL;
    dp_stream *stream = find_retired(state, kind, flags);
    return stream ? stream : new_stream(state, kind, flags);
}

void dp_retire_stream(dp_stream *stream) {
    stream->owner = NULL;
    DP_LOCKED(DP_LOCK_DEVICES);
    stream->is_retired = true;
}

/* Note [Per-thread streams]
 * The per-thread handle names a different stream on each thread, so a thread cannot reach another
 * thread's per-thread stream. But each per-thread stream is a blocking stream, so the default
 * stream is ordered with it both ways, and can take its place. */
void *dp_handle_of(const dp_stream *stream) {
    return stream->kind == DP_STREAM_PER_THREAD && stream->owner != &dp_this_thread
               ? NULL
               : stream->native;
}

static dp_device_state *state_for(dp_device device, unsigned flags, unsigned known) {
    if (flags & ~known)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "flags is %u, which has a bit that it does not take",
                            flags);
    return dp_state_of(device);
}

dp_stream *dp_stream_create(dp_device device, unsigned flags) {
    dp_device_state *state = state_for(device, flags, DP_BLOCKING_STREAM | DP_HIGH_PRIORITY);
    return dp_result_from(__func__,
                          state ? dp_claim_stream(state, DP_STREAM_CREATED, flags) : NULL);
}

dp_stream *dp_default_stream(dp_device device) {
    dp_device_state *state = dp_state_of(device);
    return dp_result_from(__func__, state ? &state->default_stream : NULL);
}

/* The stream's cached blocks may still be in use on `previous`, so its new handle waits for that.
 * The device is current. */
static dp_status move_to(dp_stream *stream, void *handle, void *previous) {
    DP_LOCK_CAPTURE_STATE(stream->state); /* under which other threads record events on it */
    DP_TRY(dp_order_handles(stream->state->backend, handle, previous));
    stream->native = handle;
    return DP_OK;
}

/* A stream over the host's `native`, or with NULL this thread's own, which another thread may have
 * had. No wait can be enqueued in a capture of the host's, and a new stream needs none. */
static dp_stream *claim_over(dp_device_state *state, void *native) {
    const dp_stream_kind kind = native ? DP_STREAM_CREATED : DP_STREAM_PER_THREAD;
    const unsigned flags = native ? 0 : DP_BLOCKING_STREAM;
    DP_DEVICE_GUARD(guard);
    if (dp_switch_device(&guard, state->device) != DP_OK) return NULL;
    const bool is_captured = state->backend->is_capturing && state->backend->is_capturing(native);
    dp_stream *stream = (is_captured ? new_stream : dp_claim_stream)(state, kind, flags);
    if (!stream) return NULL;
    void *handle = native ? native : stream->own, *previous = native ? stream->own : NULL;
    if (move_to(stream, handle, is_captured ? handle : previous) == DP_OK) return stream;
    dp_retire_stream(stream);
    return NULL;
}

static dp_stream *per_thread_stream(dp_device_state *state) {
    if (!state || !dp_own_streams()) return NULL;
    dp_stream **slot = &dp_this_thread.streams->per_thread[state->device.type][state->device.index];
    if (!*slot && (*slot = claim_over(state, NULL))) (*slot)->owner = &dp_this_thread;
    return *slot;
}

dp_stream *dp_per_thread_stream(dp_device device) {
    return dp_result_from(__func__, per_thread_stream(dp_state_of(device)));
}

/* A wrapped stream has a handle of its own too, on which its cache lives on after the host's. */
static dp_stream *wrap(dp_device_state *state, void *native) {
    if (!state) return NULL;
    if (!native || native == state->backend->default_stream) return &state->default_stream;
    if (native == state->backend->per_thread_stream) return per_thread_stream(state);
    return claim_over(state, native);
}

/* The default stream stands in for a per-thread one; see Note [Per-thread streams]. */
dp_stream *dp_stream_behind(dp_device_state *state, void *native) {
    const dp_backend *backend = state->backend;
    if (!native || native == backend->default_stream || native == backend->per_thread_stream)
        return &state->default_stream;
    for (dp_stream *each = &state->default_stream; each; each = each->next)
        if (each->native == native) return each;
    return &state->unknown_stream;
}

dp_stream *dp_stream_wrap(dp_device device, void *native) {
    return dp_result_from(__func__, wrap(dp_state_of(device), native));
}

static void unwrap(dp_stream *stream) {
    DP_DEVICE_GUARD(guard);
    if (dp_enter_stream(&guard, stream) == DP_OK &&
        move_to(stream, stream->own, stream->native) == DP_OK)
        return;
    DP_LOCK_CAPTURE_STATE(stream->state);
    stream->awaited_sync = stream->state->syncs_begun + 1;
    stream->native = stream->own;
}

void dp_stream_destroy(dp_stream *stream) {
    if (!stream || stream->kind != DP_STREAM_CREATED) return;
    if (dp_current_stream_on(stream->state) == stream)
        dp_set_current_stream(&stream->state->default_stream);
    if (stream->native != stream->own) unwrap(stream);
    dp_retire_stream(stream);
}

enum { COPY_STREAM = 2 * DP_POOLED_STREAM_COUNT, COMMUNICATION_STREAM };

static dp_stream *shared_stream(dp_device_state *state, unsigned slot, unsigned flags) {
    if (!state) return NULL;
    dp_stream *present = __atomic_load_n(&state->shared[slot], __ATOMIC_ACQUIRE);
    if (present) return present;
    dp_stream *made = dp_claim_stream(state, DP_STREAM_SHARED, flags);
    if (!made || __atomic_compare_exchange_n(&state->shared[slot], &present, made, false,
                                             __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return made;
    dp_retire_stream(made);
    return present;
}

dp_stream *dp_pooled_stream(dp_device device, unsigned flags) {
    dp_device_state *state = state_for(device, flags, DP_HIGH_PRIORITY);
    const unsigned pool = flags != 0,
                   index = state ? state->next_pooled[pool]++ % DP_POOLED_STREAM_COUNT : 0;
    return dp_result_from(__func__,
                          shared_stream(state, pool * DP_POOLED_STREAM_COUNT + index, flags));
}

dp_stream *dp_copy_stream(dp_device device) {
    return dp_result_from(__func__, shared_stream(dp_state_of(device), COPY_STREAM, 0));
}

dp_stream *dp_communication_stream(dp_device device) {
    return dp_result_from(
        __func__, shared_stream(dp_state_of(device), COMMUNICATION_STREAM, DP_HIGH_PRIORITY));
}

void *dp_stream_native(const dp_stream *stream) {
    if (!stream) {
        dp_fail_on_null(__func__, "stream");
        return NULL;
    }
    void *handle = dp_handle_of(stream);
    return handle ? handle : stream->state->backend->default_stream;
}

dp_device dp_stream_device(const dp_stream *stream) {
    if (stream) return stream->state->device;
    dp_fail_on_null(__func__, "stream");
    return (dp_device){DP_INVALID_DEVICE, 0};
}

dp_status dp_fail_beside_stream(const char *what, dp_device device, const dp_stream *stream) {
    return DP_FAIL(DP_ERROR_DEVICE, "the %s is on %s, but the stream is on %s", what,
                   dp_device_text(device).text, dp_device_text(stream->state->device).text);
}
