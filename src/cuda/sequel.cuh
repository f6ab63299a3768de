/* A short kernel that finishes what a long one began. Starting a kernel takes about two
 * microseconds, which since Hopper a sequel can spend while the one before it still runs. */
#ifndef DP_CUDA_SEQUEL_CUH
#define DP_CUDA_SEQUEL_CUH

#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

/* In the first kernel. The sequel may start once each block has called this, or has ended. */
__device__ inline void admit_sequel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* In the sequel, before it touches memory. Returns when the first kernel's writes can be seen. */
__device__ inline void await_prequel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* As `launch`, for a kernel that calls await_prequel. Code that was compiled for an older chip does
 * not wait, whichever it runs on, and a runtime before 12.3 cannot capture an early start. */
template <typename... Parameters, typename... Arguments>
cudaError_t launch_sequel(void (*kernel)(Parameters...), grid shape,
                          const Arguments &...arguments) {
    cudaFuncAttributes code;
    if (cudaFuncGetAttributes(&code, kernel) == cudaSuccess)
        shape.starts_early = CUDART_VERSION >= 12030 && code.ptxVersion >= 90;
    else (void)cudaGetLastError(); /* the launch meets it again, and can act on it */
    return launch(kernel, shape, arguments...);
}

} // namespace dp_gpu

#endif
