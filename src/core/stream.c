/* Streams and events, and the copies that they order. */
#include "core/device.h"
#include "core/error.h"
#include "core/lock.h"
#include "core/memory.h"
#include "core/thread.h"
#include <stdlib.h>

struct dp_current_streams {
    dp_stream *of[DP_DEVICE_TYPE_COUNT][DP_MAX_DEVICES]; /* NULL for the default */
};

struct dp_event {
    dp_device_state *state;
    void *native;
};

/* Fails the calling function unless `object` is there, and then enters its device. */
#define ENTER_DEVICE_OF(object)                                                                    \
    if (!(object)) return dp_fail_on_null(__func__, #object);                                      \
    DP_DEVICE_GUARD(guard);                                                                        \
    DP_TRY(dp_status_from(__func__, dp_enter_device(&guard, (object)->state->device)))

/* The state of a device that is about to get a stream or an event, entered. */
static dp_device_state *enter_to_create(dp_device_guard *guard, dp_device device, unsigned flags) {
    if (flags) return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "flags is %u; it must be 0", flags);
    dp_device_state *state = dp_state_of(device);
    return state && dp_enter_device(guard, device) == DP_OK ? state : NULL;
}

static dp_stream *create_stream(dp_device_state *state) {
    DP_LOCKED(DP_LOCK_DEVICES);
    dp_stream *last = &state->default_stream;
    for (; last->next; last = last->next) {
        if (!last->next->is_retired) continue;
        last->next->is_retired = false;
        return last->next;
    }
    dp_stream *stream = dp_alloc_record(sizeof *stream);
    if (!stream || state->backend->create_stream(&stream->native) != DP_OK) {
        free(stream);
        return NULL;
    }
    stream->state = state;
    __atomic_store_n(&last->next, stream, __ATOMIC_RELEASE);
    return stream;
}

dp_stream *dp_stream_create(dp_device device, unsigned flags) {
    DP_DEVICE_GUARD(guard);
    dp_device_state *state = enter_to_create(&guard, device, flags);
    return dp_result_from(__func__, state ? create_stream(state) : NULL);
}

void dp_stream_destroy(dp_stream *stream) {
    if (!stream || stream == &stream->state->default_stream) return;
    if (dp_current_stream_on(stream->state) == stream)
        dp_set_current_stream(&stream->state->default_stream);
    DP_LOCKED(DP_LOCK_DEVICES);
    stream->is_retired = true;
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
    return dp_this_thread.streams ? dp_current_stream_on(dp_state_of(device))->native : NULL;
}

dp_status dp_set_current_stream(dp_stream *stream) {
    if (!stream) return dp_fail_on_null(__func__, "stream");
    if (!dp_this_thread.streams) {
        dp_clean_up_at_thread_exit();
        dp_this_thread.streams = dp_alloc_record(sizeof *dp_this_thread.streams);
        if (!dp_this_thread.streams) return dp_blame(__func__);
    }
    const dp_device device = stream->state->device;
    dp_this_thread.streams->of[device.type][device.index] = stream;
    return DP_OK;
}

dp_status dp_stream_synchronize(dp_stream *stream) {
    ENTER_DEVICE_OF(stream);
    return dp_status_from(__func__, stream->state->backend->synchronize_stream(stream->native));
}

static dp_status fail_on_devices(const char *caller, const char *what, dp_device device,
                                 const dp_stream *stream) {
    return DP_FAIL(DP_ERROR_DEVICE, "%s: the %s is on %s, but the stream is on %s", caller, what,
                   dp_device_text(device).text, dp_device_text(stream->state->device).text);
}

dp_status dp_record_stream(const dp_tensor *tensor, dp_stream *stream) {
    if (!dp_expect_tensor(__func__, tensor)) return dp_error_code();
    if (!stream) return dp_fail_on_null(__func__, "stream");
    if (!dp_same_device(tensor->impl->device, stream->state->device))
        return fail_on_devices(__func__, "tensor", tensor->impl->device, stream);
    const dp_storage *storage = tensor->impl->storage;
    if (storage->kind != DP_STORAGE_DEVICE) return DP_OK;
    return dp_status_from(__func__, dp_device_record_use(storage->context, stream));
}

dp_event *dp_event_create(dp_device device, unsigned flags) {
    DP_DEVICE_GUARD(guard);
    dp_device_state *state = enter_to_create(&guard, device, flags);
    dp_event *event = state ? dp_alloc(sizeof *event) : NULL;
    if (event && state->backend->create_event(&event->native) == DP_OK) {
        event->state = state;
        return event;
    }
    dp_free(event, sizeof *event);
    return dp_result_from(__func__, NULL);
}

void dp_event_destroy(dp_event *event) {
    if (!event) return;
    DP_DEVICE_GUARD(guard);
    if (dp_enter_device(&guard, event->state->device) == DP_OK)
        event->state->backend->destroy_event(event->native);
    dp_free(event, sizeof *event);
}

dp_status dp_event_record(dp_event *event, dp_stream *stream) {
    if (!stream) return dp_fail_on_null(__func__, "stream");
    ENTER_DEVICE_OF(event);
    if (event->state != stream->state)
        return fail_on_devices(__func__, "event", event->state->device, stream);
    return dp_status_from(__func__,
                          event->state->backend->record_event(event->native, stream->native));
}

dp_status dp_event_query(const dp_event *event, bool *done) {
    if (!done) return DP_FAIL(DP_ERROR_ARGUMENT, "%s: done is NULL", __func__);
    ENTER_DEVICE_OF(event);
    return dp_status_from(__func__, event->state->backend->query_event(event->native, done));
}

dp_status dp_event_synchronize(const dp_event *event) {
    ENTER_DEVICE_OF(event);
    return dp_status_from(__func__, event->state->backend->synchronize_event(event->native));
}

dp_status dp_stream_wait_event(dp_stream *stream, const dp_event *event) {
    if (!event) return dp_fail_on_null(__func__, "event");
    ENTER_DEVICE_OF(stream);
    if (event->state->backend != stream->state->backend)
        return fail_on_devices(__func__, "event", event->state->device, stream);
    return dp_status_from(__func__,
                          stream->state->backend->wait_event(stream->native, event->native));
}

/* Orders the current stream of `waiter` after the work now on that of `worker`. */
static dp_status wait_for(dp_device waiter, dp_device worker) {
    dp_event *event = dp_event_create(worker, 0);
    dp_status status = dp_event_record(event, dp_current_stream(worker));
    if (status == DP_OK) status = dp_stream_wait_event(dp_current_stream(waiter), event);
    dp_event_destroy(event);
    return status;
}

dp_status dp_copy_bytes(void *to, dp_device to_device, const void *from, dp_device from_device,
                        size_t bytes) {
    if (bytes == 0) return DP_OK;
    const bool to_host = to_device.type == DP_CPU, from_host = from_device.type == DP_CPU;
    if (to_host && from_host) {
        memmove(to, from, bytes);
        return DP_OK;
    }
    if (from_device.type == DP_META && to_device.type != DP_META)
        return DP_FAIL(DP_ERROR_DEVICE, "a tensor on the meta device has no data to read");
    if (!to_host && !from_host && to_device.type != from_device.type)
        return DP_FAIL(DP_ERROR_DEVICE, "cannot copy from %s to %s; go through the CPU",
                       dp_device_text(from_device).text, dp_device_text(to_device).text);

    const dp_device device = from_host ? to_device : from_device;
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_device(&guard, device));
    const dp_backend *backend = dp_state_of(device)->backend;
    void *stream = dp_native_stream(device);
    if (from_host) return backend->copy(to, from, bytes, DP_HOST_TO_DEVICE, stream);
    if (to_host) {
        DP_TRY(backend->copy(to, from, bytes, DP_DEVICE_TO_HOST, stream));
        return backend->synchronize_stream(stream);
    }
    const bool crosses = to_device.index != from_device.index;
    if (crosses) DP_TRY(wait_for(from_device, to_device));
    DP_TRY(backend->copy(to, from, bytes, DP_DEVICE_TO_DEVICE, stream));
    return crosses ? wait_for(to_device, from_device) : DP_OK;
}
