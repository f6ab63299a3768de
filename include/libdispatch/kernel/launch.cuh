/* Launching a kernel on the current stream. */
#ifndef LIBDISPATCH_KERNEL_LAUNCH_CUH
#define LIBDISPATCH_KERNEL_LAUNCH_CUH

#include <libdispatch/kernel/cuda.h>

namespace dp_gpu {

struct grid {
    dp_device device;
    int64_t blocks; /* along x, the only axis that goes past 65535 */
    int block_size;
    int layers = 1; /* along y */
};

/* The grid with a thread for each of `count` items, of which there is at least one. */
inline grid grid_for(dp_device device, int64_t count, int block_size) {
    return {device, dp_divide_up(count, block_size), block_size};
}

/* The running thread's place in such a grid. The last block may reach past `count`. */
__device__ inline int64_t thread_index() {
    return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

/* For DP_CUDA_CHECK. Gives the status of this launch, where cudaGetLastError after <<<>>> may give
 * that of any earlier call. */
template <typename... Parameters, typename... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), grid shape, const Arguments &...arguments) {
    if (shape.blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(static_cast<unsigned>(shape.blocks), static_cast<unsigned>(shape.layers));
    config.blockDim = static_cast<unsigned>(shape.block_size);
    config.stream = dp_cuda_stream(shape.device);
    const cudaError_t error = cudaLaunchKernelEx(&config, kernel, arguments...);
    if (!dp_cuda_made_room(shape.device, error)) return error;
    return cudaLaunchKernelEx(&config, kernel, arguments...);
}

} // namespace dp_gpu

#endif
