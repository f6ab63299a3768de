#include "cuda/support/sm75_ptx.h"

#include <libdispatch/kernel/launch.cuh>

namespace {

__global__ void negate(float *value) {
    dp_gpu::pdl_wait();
    *value = -*value;
}

} // namespace

cudaError_t launch_sm75_ptx_negation(dp_tensor *tensor) {
    const dp_gpu::grid shape = {dp_device_of(tensor), 1, 1};
    return dp_gpu::launch(negate, shape.with_pdl(), static_cast<float *>(dp_data(tensor)));
}
