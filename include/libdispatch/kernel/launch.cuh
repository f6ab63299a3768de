/* Launching a kernel on the current stream. */
#ifndef LIBDISPATCH_KERNEL_LAUNCH_CUH
#define LIBDISPATCH_KERNEL_LAUNCH_CUH

#include <libdispatch/kernel/cuda.h>

namespace dp_gpu {

struct grid {
    dp_device device;
    int64_t blocks; /* along x, the only axis that goes past 65535 */
    int block_size;
    int layers = 1;            /* along y */
    bool starts_early = false; /* the kernel itself waits for the one before, by griddepcontrol */
};

/* The grid with a thread for each of `count` items, of which there is at least one. */
inline grid grid_for(dp_device device, int64_t count, int block_size) {
    return {device, dp_divide_up(count, block_size), block_size};
}

/* The running thread's place in such a grid. The last block may reach past `count`. */
__device__ inline int64_t thread_index() {
    return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

namespace detail {

/* For host code that many kernels share. Inlined into each launcher, it takes longer to compile
 * than the kernels do. Like all of cuda.h, it must act on the runtime that its own file links. */
#define DP_SHARED_BY_LAUNCHERS __attribute__((noinline, visibility("hidden"))) inline

DP_SHARED_BY_LAUNCHERS cudaError_t launch_with(const void *kernel, const grid &shape,
                                               void **parameters) {
    if (shape.blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(static_cast<unsigned>(shape.blocks), static_cast<unsigned>(shape.layers));
    config.blockDim = static_cast<unsigned>(shape.block_size);
    config.stream = dp_cuda_stream(shape.device);
    cudaLaunchAttribute early;
    if (shape.starts_early) {
        early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
        early.val.programmaticStreamSerializationAllowed = 1;
        config.attrs = &early;
        config.numAttrs = 1;
    }
    const cudaError_t error = cudaLaunchKernelExC(&config, kernel, parameters);
    if (!dp_cuda_made_room(shape.device, error)) return error;
    return cudaLaunchKernelExC(&config, kernel, parameters);
}

} // namespace detail

/* For DP_CUDA_CHECK. Gives the status of this launch, where cudaGetLastError after <<<>>> may give
 * that of any earlier call. */
template <typename... Parameters, typename... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), grid shape, const Arguments &...arguments) {
    return [&](const Parameters &...converted) {
        const void *parameters[] = {__builtin_addressof(converted)..., nullptr};
        return detail::launch_with(reinterpret_cast<const void *>(kernel), shape,
                                   const_cast<void **>(parameters));
    }(arguments...);
}

} // namespace dp_gpu

#endif
