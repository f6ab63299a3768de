/* arange and linspace. */
#include "ops/factory/arange.h"

#include "ops_kernels.h"
#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int block_size = 256;

__global__ void arange_kernel(char *out, dp_dtype dtype, int64_t count, const dp_arange_job job) {
    const int64_t index = dp_gpu::thread_index();
    if (index >= count) return;
    char *element = out + index * dp_element_size(dtype);
    if (job.dtype == DP_F64) dp_store_real(element, dtype, dp_arange_element_f64(&job, index));
    else dp_store_integer(element, dtype, dp_arange_element_i64(&job, index));
}

dp_status write_sequence(const dp_impl *out, const dp_arange_job &job) {
    if (out->numel == 0) return DP_OK;
    const dp_gpu::grid shape = dp_gpu::grid_for(out->device, out->numel, block_size);
    return DP_CUDA_CHECK(
        dp_gpu::launch(arange_kernel, shape, out->data, out->dtype, out->numel, job));
}

} // namespace

dp_status arange_cuda(dp_tensor *out, dp_scalar start, dp_scalar /* end */, dp_scalar step,
                      dp_options /* options */) {
    return write_sequence(out->impl, dp_arange_job_of(start, step, out->impl->dtype));
}

dp_status linspace_cuda(dp_tensor *out, dp_scalar start, dp_scalar end, int64_t steps,
                        dp_options /* options */) {
    return write_sequence(out->impl, dp_linspace_job_of(start, end, steps, out->impl->dtype));
}
