/* The library's own gemm kernels. A call to cuBLAS costs the host as much as three launches, and
 * cuBLAS often splits a skinny gemm over two kernels. These kernels take one launch, and so win
 * wherever arithmetic is not the limit. They accumulate in float32, in an order that depends only
 * on the shape.
 *
 * Each kernel takes only a job that its predicate accepts. It adds the job's bias by itself; the
 * caller must have copied any other addend into c. */
#ifndef DP_CUDA_MATMUL_GEMM_KERNELS_H
#define DP_CUDA_MATMUL_GEMM_KERNELS_H

#include "ops/matmul/blas.h"

DP_BEGIN_C

/* For a result that is one row or one column. */
bool dp_cuda_suits_gemv(const dp_blas_gemm *gemm);
dp_status dp_cuda_gemv(const dp_blas_gemm *gemm);

/* For a gemm that takes a few microseconds. */
bool dp_cuda_suits_small_gemm(const dp_blas_gemm *gemm);
dp_status dp_cuda_small_gemm(const dp_blas_gemm *gemm);

DP_END_C

#endif
