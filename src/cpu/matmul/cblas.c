#include "cpu/matmul/cblas.h"

#include "ops/matmul/blas.h"
#include "ops_kernels.h"
#include <fenv.h>
#include DP_CBLAS_HEADER

/* A BLAS packs both operands, which a product with a shorter side does not repay. */
enum { SHORT_SIDE = 128 };

bool dp_suits_cblas(const dp_gemm *gemm) {
    const dp_dtype dtype = gemm->a->impl->dtype;
    return dp_min_i64(dp_min_i64(gemm->m, gemm->n), gemm->k) > SHORT_SIDE &&
           dp_max_i64(dp_max_i64(gemm->m, gemm->n), gemm->k) <= INT32_MAX &&
           (dtype == DP_F32 || dtype == DP_F64);
}

/* The headers agree on the constants, but not on the names of their types. */
#define TRANSPOSITION(matrix) ((matrix).transposed ? CblasTrans : CblasNoTrans)

static void multiply(const dp_blas_gemm *gemm, int64_t index) {
    const int64_t size = dp_element_size(gemm->dtype);
    const void *a = gemm->a.data + index * gemm->a.batch_stride * size;
    const void *b = gemm->b.data + index * gemm->b.batch_stride * size;
    void *c = gemm->c.data + index * gemm->c.batch_stride * size;
    const int m = (int)gemm->m, n = (int)gemm->n, k = (int)gemm->k;
    const int lda = (int)gemm->a.leading, ldb = (int)gemm->b.leading;
    const double alpha = dp_as_double(gemm->alpha), beta = dp_as_double(gemm->beta);
    if (gemm->dtype == DP_F32)
        cblas_sgemm(CblasRowMajor, TRANSPOSITION(gemm->a), TRANSPOSITION(gemm->b), m, n, k,
                    (float)alpha, a, lda, b, ldb, (float)beta, c, n);
    else
        cblas_dgemm(CblasRowMajor, TRANSPOSITION(gemm->a), TRANSPOSITION(gemm->b), m, n, k, alpha,
                    a, lda, b, ldb, beta, c, n);
}

dp_status dp_cblas_gemm(const dp_gemm *gemm) {
    dp_blas_gemm described;
    DP_TRY(dp_blas_describe(&described, gemm));
    DP_TRY(dp_blas_load_addend(&described, copy_cpu));
    dp_note_path("BLAS");
    /* A thread that the BLAS starts here would keep this caller's floating-point mode for ever. */
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    for (int64_t index = 0; index < gemm->batch; index++) multiply(&described, index);
    fesetenv(&callers);
    return DP_OK;
}
