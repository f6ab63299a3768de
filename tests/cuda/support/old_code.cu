#include "cuda/support/old_code.h"

#include <libdispatch/kernel/launch.cuh>

namespace {

__global__ void negate(float *value) {
    dp_gpu::await_earlier_kernel();
    *value = -*value;
}

} // namespace

cudaError_t launch_old_negation(dp_tensor *tensor, bool only_in_graphs) {
    using dp_gpu::kernel_start;
    const auto when = only_in_graphs ? kernel_start::early_in_graphs : kernel_start::early;
    return dp_gpu::launch(negate, {dp_device_of(tensor), 1, 1, 1, when},
                          static_cast<float *>(dp_data(tensor)));
}
