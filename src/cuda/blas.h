#ifndef DP_CUDA_BLAS_H
#define DP_CUDA_BLAS_H

#include <cublas_v2.h>
#include <libdispatch/kernel/cuda.h>

/* This thread's handle for `device`, which is current, set to the current stream. It is good until
 * the caller's scope ends, which owns its workspace. */
dp_status dp_cuda_blas_handle(dp_device device, cublasHandle_t *handle);

#endif
