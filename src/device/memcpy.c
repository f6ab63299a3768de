/* Copies to, from and between devices. */
#include "device/memcpy.h"

#include "device/device.h"

static const char WAITING_COPY[] =
    "a copy to or from the CPU, unless it is pinned and non_blocking,";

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
    dp_stream *stream = dp_current_stream(device);
    const dp_backend *backend = stream->state->backend;
    void *handle = dp_handle_of(stream);
    if (to_host || from_host) DP_TRY(dp_refuse_capture(stream, WAITING_COPY));
    if (from_host) return backend->copy(to, from, bytes, DP_HOST_TO_DEVICE, handle);
    if (to_host) {
        DP_TRY(backend->copy(to, from, bytes, DP_DEVICE_TO_HOST, handle));
        return dp_finish_wait(stream->state, backend->synchronize_stream(handle));
    }
    /* Between devices it runs at the source, fenced on both sides by the destination's stream. */
    dp_stream *destination = dp_current_stream(to_device);
    DP_TRY(dp_status_of(destination));
    DP_TRY(dp_order_streams(stream, destination));
    DP_TRY(backend->copy(to, from, bytes, DP_DEVICE_TO_DEVICE, handle));
    return dp_order_streams(destination, stream);
}

/* The block behind `host`, if the backend of `other` has pinned it. */
static dp_block *pinned_for(const dp_impl *host, const dp_impl *other) {
    dp_block *block = host->storage->kind == DP_STORAGE_PINNED ? host->storage->context : NULL;
    return block && block->pool->heap->state->device.type == other->device.type ? block : NULL;
}

dp_status dp_transfer(const dp_impl *to, const dp_impl *from, bool non_blocking) {
    const size_t bytes = (size_t)(from->numel * dp_element_size(from->dtype));
    const bool to_host = to->device.type == DP_CPU;
    dp_block *pinned = to_host ? pinned_for(to, from) : pinned_for(from, to);
    if (!non_blocking || !pinned)
        return dp_copy_bytes(to->data, to->device, from->data, from->device, bytes);

    const dp_device device = to_host ? from->device : to->device;
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_device(&guard, device));
    dp_stream *stream = dp_current_stream(device);
    DP_TRY(dp_record_use(pinned, stream));
    return stream->state->backend->copy_pinned(to->data, from->data, bytes,
                                               to_host ? DP_DEVICE_TO_HOST : DP_HOST_TO_DEVICE,
                                               dp_handle_of(stream));
}
