#include "tensor/record_stream.h"

#include "device/deferred_free.h"
#include "device/device.h"
#include "tensor/coo.h"
#include "tensor/handle.h"

dp_status dp_record_on(const dp_impl *tensor, dp_stream *stream) {
    const dp_storage *storage = tensor->storage;
    if (storage->kind == DP_STORAGE_DEVICE || storage->kind == DP_STORAGE_PINNED)
        return dp_record_use(storage->context, stream);
    if (!dp_is_sparse(tensor)) return dp_record_external_use(storage, stream);
    const dp_coo *coo = storage->context;
    DP_TRY(dp_record_on(coo->indices->impl, stream));
    return dp_record_on(coo->values->impl, stream);
}

dp_status dp_record_operands(dp_device device, const dp_tensor *const *tensors, int count) {
    if (device.type == DP_CPU || device.type == DP_META) return DP_OK;
    dp_stream *stream = dp_current_stream_on(dp_state_of(device));
    for (int i = 0; i < count; i++)
        if (dp_is_tensor(tensors[i]) && dp_same_device(tensors[i]->impl->device, device))
            DP_TRY(dp_record_on(tensors[i]->impl, stream));
    return DP_OK;
}

dp_status dp_record_stream(const dp_tensor *tensor, dp_stream *stream) {
    if (!dp_expect_tensor(__func__, tensor)) return dp_error_code();
    if (!stream) return dp_fail_on_null(__func__, "stream");
    const dp_storage *storage = tensor->impl->storage;
    if (storage->kind != DP_STORAGE_PINNED &&
        !dp_same_device(tensor->impl->device, stream->state->device))
        return dp_status_from(__func__,
                              dp_fail_beside_stream("tensor", tensor->impl->device, stream));
    return dp_status_from(__func__, dp_record_on(tensor->impl, stream));
}
