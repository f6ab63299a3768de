#include "cuda/support/spin.h"

namespace {

__device__ uint64_t nanoseconds() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void spin(int milliseconds) {
    const uint64_t end = nanoseconds() + milliseconds * uint64_t{1000000};
    while (nanoseconds() < end) __nanosleep(10000);
}

} // namespace

cudaError_t launch_spin(cudaStream_t stream, int milliseconds) {
    cudaLaunchConfig_t config = {};
    config.gridDim = config.blockDim = 1;
    config.stream = stream;
    return cudaLaunchKernelEx(&config, spin, milliseconds);
}
