/* For CUDA kernels and their host code, in C or in a .cu file: the stream, and checked calls.
 *
 * All of it is inline, so it acts on the copy of the CUDA runtime that its caller links. */
#ifndef LIBDISPATCH_KERNEL_CUDA_H
#define LIBDISPATCH_KERNEL_CUDA_H

#include <cuda_runtime_api.h>
#include <libdispatch/kernel/backend.h>
#include <libdispatch/kernel/error.h>

DP_BEGIN_C

/* This thread's current stream on a CUDA device that is there. Never 0, whose meaning depends on
 * how the calling file was compiled. */
static inline cudaStream_t dp_cuda_stream(dp_device gpu) {
    cudaStream_t stream = (cudaStream_t)dp_native_stream(gpu);
    return stream ? stream : cudaStreamLegacy;
}

/* Sets the error, and clears the runtime's own so that no later call is blamed for it. */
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

/* The driver needs memory of its own, as to load a kernel, and the cache may be holding it all.
 * Says whether that was the error, and the cache is now empty, so that the call is worth repeating.
 */
static inline bool dp_cuda_made_room(dp_device gpu, cudaError_t error) {
    if (DP_LIKELY(error != cudaErrorMemoryAllocation)) return false;
    (void)cudaGetLastError();
    return dp_empty_cache(gpu) == DP_OK;
}

/* The dp_status of a call to the runtime: `DP_TRY(DP_CUDA_CHECK(cudaMemsetAsync(...)));` */
#define DP_CUDA_CHECK(...) dp_cuda_check((__VA_ARGS__), __FILE__, __LINE__)

/* Likewise for cuBLAS. The caller includes <cublas_v2.h>, which is too slow to compile for every
 * kernel to include it. */
#define DP_CUBLAS_CHECK(...)                                                                       \
    __extension__({                                                                                \
        const cublasStatus_t dp_cublas_status = (__VA_ARGS__);                                     \
        DP_LIKELY(dp_cublas_status == CUBLAS_STATUS_SUCCESS)                                       \
        ? DP_OK                                                                                    \
        : dp_cuda_fail(dp_cublas_status == CUBLAS_STATUS_ALLOC_FAILED,                             \
                       cublasGetStatusName(dp_cublas_status),                                      \
                       cublasGetStatusString(dp_cublas_status), __FILE__, __LINE__);               \
    })

/* Note [Deferred faults]
 * A kernel that meets an index out of range, or divides an integer by 0, cannot return an error,
 * and a trap would end CUDA for the whole process. So it skips the access or gives 0, and writes
 * what it met to a record in host memory that the device has mapped. The next synchronisation with
 * that device, on any of its streams, reports the record and clears it. A kernel that meets no
 * fault never touches it. */

/* The strings are the host's, and last as long as the process. The device only passes them on. */
typedef struct dp_cuda_fault {
    const char *op_name;
    const char *argument; /* that holds the index; NULL for a division */
    int64_t index, size;
} dp_cuda_fault;

enum { DP_FAULT_NONE, DP_FAULT_CLAIMED, DP_FAULT_WRITTEN };

typedef struct dp_cuda_fault_record {
    int state;
    dp_cuda_fault fault;
} dp_cuda_fault_record;

DP_END_C

#ifdef __CUDACC__

/* Does nothing if an earlier fault is still there. */
__device__ inline void dp_cuda_record_fault(dp_cuda_fault_record *record, dp_cuda_fault fault) {
    volatile int &state = record->state;
    if (state == DP_FAULT_NONE &&
        atomicCAS(&record->state, DP_FAULT_NONE, DP_FAULT_CLAIMED) == DP_FAULT_NONE) {
        record->fault = fault;
        __threadfence_system();
        state = DP_FAULT_WRITTEN;
    }
}

#endif

#endif
