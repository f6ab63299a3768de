/* Our own kernels for matrix products. A call to cuBLAS costs the host as much as three launches,
 * and it often splits a thin product over two kernels. These take one launch, and so win wherever
 * arithmetic is not the limit. They add in float32, in an order that the shape decides. */
#ifndef DP_CUDA_MATMUL_GEMM_KERNELS_H
#define DP_CUDA_MATMUL_GEMM_KERNELS_H

#include "ops/matmul/gemm.h"

DP_BEGIN_C

/* Each is a `gemm_with_bias`, which may decline. With a NULL bias it is a `gemm` that may. */

/* For a result that is one row or one column. */
dp_status dp_cuda_multiply_vector(const dp_gemm *gemm, const void *bias, bool *is_done);

/* For a product that takes a few microseconds. */
dp_status dp_cuda_multiply_small(const dp_gemm *gemm, const void *bias, bool *is_done);

DP_END_C

#endif
