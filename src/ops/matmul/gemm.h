/* The job that each backend's gemm kernel takes, in the terms of BLAS. */
#ifndef DP_OPS_MATMUL_GEMM_H
#define DP_OPS_MATMUL_GEMM_H

#include <libdispatch/kernel/copy.h>

DP_BEGIN_C

/* `leading` is the leading dimension, BLAS's lda. Element (i, j) is at `i * leading + j`, or if
 * transposed at `i + j * leading`. As BLAS requires, `leading` is at least the length of the row or
 * column that it steps over. */
typedef struct dp_gemm_operand {
    char *data;
    int64_t leading;
    int64_t batch_stride; /* to the next matrix; may be 0 */
    bool transposed;
} dp_gemm_operand;

/* c = alpha * a @ b + beta * addend, `batch` times, where a is m x k, b is k x n, and c is
 * contiguous. No size is 0, and nor is alpha. Without an addend, beta is 0 and c is not to be read.
 */
typedef struct dp_gemm {
    dp_device device;
    dp_dtype dtype;   /* of a and b */
    dp_dtype c_dtype; /* `dtype`, or its compute type */
    int64_t batch, m, n, k;
    dp_gemm_operand a, b, c;
    dp_scalar alpha, beta;
    const dp_tensor *out;    /* which holds c */
    const dp_tensor *addend; /* which broadcasts to `out`, or NULL */
    /* The addend's elements, if they are one contiguous row, beta is 1 and `batch` is 1. A kernel
     * may then add them in its epilogue. Otherwise NULL. */
    const void *bias;
} dp_gemm;

/* Copies the addend into c, for a kernel that does not add it by itself. */
static inline dp_status dp_gemm_load_addend(const dp_gemm *gemm, dp_copy_kernel *copy) {
    if (!gemm->addend) return DP_OK;
    dp_iter iter;
    dp_iter_init(&iter, gemm->out, &gemm->addend, 1);
    return copy(&iter);
}

DP_END_C

#endif
