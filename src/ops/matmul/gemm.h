/* The job that each backend's gemm kernel takes. */
#ifndef DP_OPS_MATMUL_GEMM_H
#define DP_OPS_MATMUL_GEMM_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

/* out = alpha * a @ b + beta * addend, `batch` times, where a is m x k and b is k x n. No size is
 * 0, and nor is alpha. The inputs have any strides. */
typedef struct dp_gemm {
    const dp_tensor *out; /* contiguous, in the dtype of a and b or in its compute type */
    const dp_tensor *a, *b;
    const dp_tensor *addend; /* which broadcasts to `out`; NULL if beta is 0 */
    int64_t batch, m, n, k;
    dp_scalar alpha, beta;
} dp_gemm;

DP_END_C

#endif
