/* For CUDA kernels and their host code, in C or in a .cu file: the current stream, and error
 * checking.
 *
 * Every function is inline, so it acts on the copy of the CUDA runtime that its caller links. */
#ifndef LIBDISPATCH_KERNEL_CUDA_H
#define LIBDISPATCH_KERNEL_CUDA_H

#include <cuda_runtime_api.h>
#include <libdispatch/kernel/backend.h>
#include <libdispatch/kernel/error.h>

DP_BEGIN_C

/* This thread's current stream on a CUDA device, which must exist. The result is never 0, because
 * the meaning of stream 0 depends on how the calling file was compiled. */
static inline cudaStream_t dp_cuda_stream(dp_device gpu) {
    cudaStream_t stream = (cudaStream_t)dp_native_stream(gpu);
    return stream ? stream : cudaStreamLegacy;
}

/* Sets the library's error, and clears the runtime's last error so that no later call is blamed for
 * it. */
static inline dp_status dp_cuda_fail(bool is_out_of_memory, const char *name, const char *meaning,
                                     const char *file, int line) {
    const dp_status code = is_out_of_memory ? DP_ERROR_MEMORY : DP_ERROR_BACKEND;
    (void)cudaGetLastError();
    return DP_FAIL(code, "%s (%s) at %s:%d", name, meaning, file, line);
}

static inline dp_status dp_cuda_check(cudaError_t error, const char *file, int line) {
    if (DP_LIKELY(error == cudaSuccess)) return DP_OK;
    return dp_cuda_fail(error == cudaErrorMemoryAllocation, cudaGetErrorName(error),
                        cudaGetErrorString(error), file, line);
}

/* The driver needs memory of its own, for example to load a kernel, and the caching allocator may
 * be holding all of it. If `error` is an out-of-memory error, this empties the cache. Returns
 * whether the failed call is worth repeating. */
static inline bool dp_cuda_recover_from_oom(dp_device gpu, cudaError_t error) {
    if (DP_LIKELY(error != cudaErrorMemoryAllocation)) return false;
    (void)cudaGetLastError();
    return dp_empty_cache(gpu) == DP_OK;
}

/* The dp_status of a call to the runtime: `DP_TRY(DP_CUDA_CHECK(cudaMemsetAsync(...)));` */
#define DP_CUDA_CHECK(...) dp_cuda_check((__VA_ARGS__), __FILE__, __LINE__)

/* The dp_status of a call to cuBLAS. The caller includes <cublas_v2.h>, which is too slow to
 * compile for every kernel to include it. */
#define DP_CUBLAS_CHECK(...)                                                                       \
    __extension__({                                                                                \
        const cublasStatus_t dp_cublas_status = (__VA_ARGS__);                                     \
        DP_LIKELY(dp_cublas_status == CUBLAS_STATUS_SUCCESS)                                       \
        ? DP_OK                                                                                    \
        : dp_cuda_fail(dp_cublas_status == CUBLAS_STATUS_ALLOC_FAILED,                             \
                       cublasGetStatusName(dp_cublas_status),                                      \
                       cublasGetStatusString(dp_cublas_status), __FILE__, __LINE__);               \
    })

DP_END_C

#endif
