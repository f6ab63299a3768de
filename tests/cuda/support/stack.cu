#include "cuda/support/stack.h"

#include <libdispatch/kernel/launch.cuh>

namespace {

__global__ void sum_on_the_stack(float *total, int count) {
    volatile float numbers[2048];
    for (int i = 0; i < count; i++) numbers[i] = static_cast<float>(i);
    *total = 0;
    for (int i = 0; i < count; i++) *total += numbers[i];
}

} // namespace

cudaError_t launch_sum_on_the_stack(dp_tensor *total, int count) {
    return dp_gpu::launch(sum_on_the_stack, {dp_device_of(total), 1, 1},
                          static_cast<float *>(dp_data(total)), count);
}
