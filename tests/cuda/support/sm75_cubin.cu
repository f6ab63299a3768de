#include "cuda/support/sm75_cubin.h"

#include <libdispatch/kernel/launch.cuh>

namespace {

__global__ void do_nothing() {}

} // namespace

cudaError_t launch_sm75_cubin(dp_device gpu) {
    return dp_gpu::launch(do_nothing, dp_gpu::grid{gpu, 1, 1}.with_pdl());
}
