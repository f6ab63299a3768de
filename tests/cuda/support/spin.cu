#include "cuda/support/spin.h"

#include <libdispatch/kernel/launch.cuh>

namespace {

__device__ uint64_t nanoseconds() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__device__ void wait_for(int milliseconds) {
    const uint64_t end = nanoseconds() + milliseconds * uint64_t{1000000};
    while (nanoseconds() < end) __nanosleep(10000);
}

__global__ void spin(int milliseconds) {
    wait_for(milliseconds);
}

__global__ void fill_late(float *values, int64_t count, float value, int milliseconds) {
    dp_gpu::pdl_launch_dependents();
    wait_for(milliseconds);
    for (int64_t i = threadIdx.x; i < count; i += blockDim.x) values[i] = value;
}

} // namespace

cudaError_t launch_spin(cudaStream_t stream, int milliseconds) {
    cudaLaunchConfig_t config = {};
    config.gridDim = config.blockDim = 1;
    config.stream = stream;
    return cudaLaunchKernelEx(&config, spin, milliseconds);
}

cudaError_t launch_late_fill(dp_tensor *tensor, float value, int milliseconds) {
    return dp_gpu::launch(fill_late, {dp_device_of(tensor), 1, 256},
                          static_cast<float *>(dp_data(tensor)), dp_numel(tensor), value,
                          milliseconds);
}
