/* _assert_async; see Note [Deferred faults]. */
#include "cuda/runtime/device_errors.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/launch.cuh>
#include <stdio.h>

namespace {

/* The message is a parameter, so that it outlives the caller's string, even in a CUDA graph. */
__global__ void assert_kernel(const uint8_t *condition, dp_cuda_fault_record *record,
                              const char *op_name,
                              const __grid_constant__ dp_cuda_message message) {
    if (*condition || !dp_cuda_claim_record(record)) return;
    record->fault = {op_name, nullptr, 0, 0};
    record->message = message;
    dp_cuda_publish_record(record, DP_FAULT_ASSERTED);
}

} // namespace

dp_status assert_nonzero_cuda(const dp_tensor *condition, const char *message) {
    const dp_device device = condition->impl->device;
    void *record = nullptr;
    DP_TRY(dp_cuda_find_fault_record(device.index, &record));
    dp_cuda_message copy = {};
    snprintf(copy.text, sizeof copy.text, "%s", message);
    const char *op_name = "aten::_assert_async.msg";
    return DP_CUDA_CHECK(dp_gpu::launch(assert_kernel, dp_gpu::grid_for(device, 1, 1),
                                        reinterpret_cast<const uint8_t *>(condition->impl->data),
                                        static_cast<dp_cuda_fault_record *>(record), op_name,
                                        copy));
}
