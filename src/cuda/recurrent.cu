/* The gates of an LSTM or a GRU, with a thread for each unit. A step is small, so its time is
 * mostly that of the launch. */
#include "ops/recurrent/gates.h"
#include "ops_kernels.h"
#include <libdispatch/internal/element.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int block_size = 128;

#define FUNCTION template <typename Element> __device__
#define NAME(name) name
#define PARAMETERS
#define ELEMENT Element
#define REAL dp_gpu::compute_t<Element>
#define EXP(x) exp(x)
#define TANH(x) tanh(x)
#include "ops/recurrent/gates.inc"

template <typename Element>
__global__ void __launch_bounds__(block_size)
    gates_kernel(const __grid_constant__ dp_gates_job job) {
    dp_gpu::pdl_wait();
    const int64_t unit = dp_gpu::thread_index();
    if (unit >= job.rows * job.width) return;
    const int64_t row_start = unit - unit % job.width;
    if (job.pass == DP_LSTM_FORWARD || job.pass == DP_LSTM_BACKWARD)
        lstm_unit<Element>(&job, unit, unit + 3 * row_start, job.pass == DP_LSTM_BACKWARD);
    else gru_unit<Element>(&job, unit, unit + 2 * row_start, job.pass == DP_GRU_BACKWARD);
}

} // namespace

dp_status gates_cuda(const dp_gates_job *job) {
    const dp_gpu::grid shape = dp_gpu::grid_for(job->device, job->rows * job->width, block_size);
    return dp_gpu::visit_floating(job->dtype, [&](auto element) {
        return DP_CUDA_CHECK(
            dp_gpu::launch(gates_kernel<decltype(element)>, shape.with_pdl(), *job));
    });
}
