/* A gemm in the terms of BLAS, for the kernels that call one. */
#ifndef DP_OPS_MATMUL_BLAS_H
#define DP_OPS_MATMUL_BLAS_H

#include "ops/matmul/gemm.h"
#include <libdispatch/kernel/copy.h>

DP_BEGIN_C

/* `leading` is the leading dimension, BLAS's lda. Element (i, j) is at `i * leading + j`, or if
 * transposed at `i + j * leading`. As BLAS requires, `leading` is at least the length of the row or
 * column that it steps over. */
typedef struct dp_blas_matrix {
    char *data;
    int64_t leading;
    int64_t batch_stride; /* to the next matrix; may be 0 */
    bool transposed;
} dp_blas_matrix;

/* c = alpha * a @ b + beta * c, once dp_blas_load_addend has filled c. Without an addend, beta is 0
 * and c is not to be read. */
typedef struct dp_blas_gemm {
    dp_device device;
    dp_dtype dtype;   /* of a and b */
    dp_dtype c_dtype; /* `dtype`, or its compute type */
    int64_t batch, m, n, k;
    dp_blas_matrix a, b, c;
    dp_scalar alpha, beta;
    const dp_tensor *out, *addend;
    /* The addend's elements, if they are one contiguous row, beta is 1 and `batch` is 1. A kernel
     * may then add them in its epilogue. Otherwise NULL. */
    const void *bias;
} dp_blas_gemm;

/* Copies an operand only if its strides suit no BLAS. */
DP_API dp_status dp_blas_describe(dp_blas_gemm *blas, const dp_gemm *gemm);

static inline dp_status dp_blas_load_addend(const dp_blas_gemm *gemm, dp_copy_kernel *copy) {
    if (!gemm->addend) return DP_OK;
    dp_iter iter;
    dp_iter_init(&iter, gemm->out, &gemm->addend, 1);
    return copy(&iter);
}

DP_END_C

#endif
