/* searchsorted. Each thread looks up one value. */
#include "ops/search/search.h"

#include "ops_kernels.h"
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

using namespace dp_gpu;

constexpr int block_size = 256;

__global__ void __launch_bounds__(block_size)
    search_kernel(const __grid_constant__ dp_search_job job, const fast_divider count_in_line) {
    pdl_wait();
    const int64_t value = thread_index();
    if (value < job.count) dp_search(&job, job.element_size, count_in_line.divide(value), value, 1);
}

} // namespace

dp_status search_cuda(const dp_search_job *job) {
    return DP_CUDA_CHECK(launch(search_kernel,
                                grid_for(job->device, job->count, block_size).with_pdl(), *job,
                                fast_divider::of(job->count_in_line)));
}
