/* Matrix products, laid out for any BLAS. */
#ifndef DP_OPS_MATMUL_GEMM_H
#define DP_OPS_MATMUL_GEMM_H

#include <libdispatch/kernel/copy.h>

DP_BEGIN_C

/* Element (i, j) is at `i * leading + j`, or if transposed at `i + j * leading`. `leading` is at
 * least the length of what it steps over, as BLAS demands. */
typedef struct dp_matrix {
    char *data;
    int64_t leading;
    int64_t batch_stride; /* to the next matrix; may be 0 */
    bool transposed;
} dp_matrix;

/* c = alpha * a @ b + beta * c, `batch` times, where a is m x k, b is k x n, and c is contiguous.
 * No size is 0, and nor is alpha. With beta 0, c is not to be read. */
typedef struct dp_gemm {
    dp_device device;
    dp_dtype dtype;   /* of a and b */
    dp_dtype c_dtype; /* the same, or its compute type */
    int64_t batch, m, n, k;
    dp_matrix a, b, c;
    dp_scalar alpha, beta;
} dp_gemm;

typedef struct dp_gemm_kernels {
    dp_status (*gemm)(const dp_gemm *gemm);
    dp_copy_kernel *copy;
    /* Optional. Adds n adjacent elements to each row of one product, in place of beta * c. It may
     * decline, by leaving `is_done` false. */
    dp_status (*gemm_with_bias)(const dp_gemm *gemm, const void *bias, bool *is_done);
} dp_gemm_kernels;

/* All of addmm or baddbmm after its meta function, or of mm or bmm with `addend` DP_NONE. Operands
 * are copied only if their strides suit no BLAS. */
DP_API dp_status dp_run_gemm(dp_tensor *out, const dp_tensor *addend, const dp_tensor *mat1,
                             const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha,
                             const dp_gemm_kernels *kernels);

DP_END_C

#endif
