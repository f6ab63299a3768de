#include "cuda/support/foreign_code.h"

#include <libdispatch/kernel/launch.cuh>

namespace {

__global__ void do_nothing() {}

} // namespace

cudaError_t launch_foreign_kernel(dp_device gpu) {
    return dp_gpu::launch(do_nothing, {gpu, 1, 1, 1, dp_gpu::kernel_start::early});
}
