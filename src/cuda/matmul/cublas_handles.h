#ifndef DP_CUDA_MATMUL_CUBLAS_HANDLES_H
#define DP_CUDA_MATMUL_CUBLAS_HANDLES_H

#include <cublas_v2.h>
#include <libdispatch/kernel/cuda.h>

/* The workspace that cuBLAS asks for on Hopper. It asks for less on earlier architectures. */
enum { DP_CUDA_BLAS_WORKSPACE_BYTES = 32 << 20 };

typedef struct dp_cuda_blas {
    cublasHandle_t handle;
    void *workspace; /* already set on the handle */
} dp_cuda_blas;

/* Gets this thread's handle for `device`, which is current, and sets it to the current stream. The
 * caller's scope owns the workspace, so the handle may be used until that scope ends. */
dp_status dp_cuda_get_blas(dp_device device, dp_cuda_blas *blas);

/* Creates this thread's handle for `device` ahead of its first use. */
dp_status dp_cuda_prepare_blas(dp_device device);

#endif
