#ifndef DP_CUDA_MATMUL_CUBLAS_HANDLES_H
#define DP_CUDA_MATMUL_CUBLAS_HANDLES_H

#include <cublas_v2.h>
#include <libdispatch/kernel/cuda.h>

/* What cuBLAS asks for on Hopper, and more than it does on earlier chips. */
enum { DP_CUDA_BLAS_WORKSPACE_BYTES = 32 << 20 };

typedef struct dp_cuda_blas {
    cublasHandle_t handle;
    void *workspace; /* which the handle has been given */
} dp_cuda_blas;

/* This thread's handle for `device`, which is current, set to the current stream. It is good until
 * the caller's scope ends, which owns its workspace. */
dp_status dp_cuda_get_blas(dp_device device, dp_cuda_blas *blas);

/* Makes that handle ahead of its first use. */
dp_status dp_cuda_prepare_blas(dp_device device);

#endif
