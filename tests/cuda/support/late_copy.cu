#include "cuda/support/late_copy.h"

namespace {

__global__ void copy_late(const __grid_constant__ late_copies copies) {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    constexpr int64_t delay_cycles = 2000000;
    for (const int64_t start = clock64(); clock64() - start < delay_cycles;) __nanosleep(10000);

    const int64_t first = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    const int64_t step = int64_t{gridDim.x} * blockDim.x;
    for (int i = 0; i < copies.count; i++) {
        const late_copy &copy = copies.items[i];
        for (int64_t byte = first; byte < copy.bytes; byte += step)
            static_cast<char *>(copy.to)[byte] = static_cast<const char *>(copy.from)[byte];
    }
}

} // namespace

cudaError_t launch_late_copies(cudaStream_t stream, const late_copies *copies) {
    cudaLaunchConfig_t config = {};
    config.gridDim = 16; /* which leaves room for the next kernel */
    config.blockDim = 256;
    config.stream = stream;
    return cudaLaunchKernelEx(&config, copy_late, *copies);
}
