/* Matrix products: CBLAS for floats, and a plain loop for integers. */
#include "ops/matrix.h"

#include "core/parallel.h"
#include "cpu/copy.h"
#include "ops_kernels.h"
#include <cblas.h>
#include <inttypes.h>

/* OpenBLAS has threads of its own. They follow ours, but only once the host has chosen a number:
 * it may be using the same OpenBLAS itself. */
static void share_thread_count(void) {
#ifdef OPENBLAS_VERSION
    static int shared;
    const int chosen = dp_chosen_thread_count();
    if (chosen && __atomic_load_n(&shared, __ATOMIC_RELAXED) != chosen &&
        __atomic_exchange_n(&shared, chosen, __ATOMIC_RELAXED) != chosen)
        openblas_set_num_threads(chosen);
#endif
}

static dp_status blas_gemm(const dp_gemm *gemm) {
    if (dp_greater(dp_greater(gemm->m, gemm->n), gemm->k) > INT32_MAX)
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "a product of %" PRId64 "x%" PRId64 " and %" PRId64 "x%" PRId64
                       " is beyond the 32-bit sizes of BLAS",
                       gemm->m, gemm->k, gemm->k, gemm->n);
    share_thread_count();
    const int m = (int)gemm->m, n = (int)gemm->n, k = (int)gemm->k;
    const int lda = (int)gemm->a.leading, ldb = (int)gemm->b.leading;
    const enum CBLAS_TRANSPOSE a = gemm->a.transposed ? CblasTrans : CblasNoTrans;
    const enum CBLAS_TRANSPOSE b = gemm->b.transposed ? CblasTrans : CblasNoTrans;
    const double alpha = dp_as_double(gemm->alpha), beta = dp_as_double(gemm->beta);
    if (gemm->dtype == DP_F32)
        cblas_sgemm(CblasRowMajor, a, b, m, n, k, (float)alpha, gemm->a.data, lda, gemm->b.data,
                    ldb, (float)beta, gemm->c, n);
    else
        cblas_dgemm(CblasRowMajor, a, b, m, n, k, alpha, gemm->a.data, lda, gemm->b.data, ldb, beta,
                    gemm->c, n);
    return DP_OK;
}

static uint64_t integer_at(const dp_matrix *matrix, int64_t row, int64_t column) {
    const int64_t index =
        matrix->transposed ? row + column * matrix->leading : row * matrix->leading + column;
    return ((const uint64_t *)matrix->data)[index];
}

/* Unsigned, so that it wraps. */
static void multiply_integer_rows(int64_t begin, int64_t end, void *context) {
    const dp_gemm *gemm = context;
    const uint64_t alpha = (uint64_t)gemm->alpha.integer, beta = (uint64_t)gemm->beta.integer;
    for (int64_t row = begin; row < end; row++) {
        uint64_t *sums = (uint64_t *)gemm->c + row * gemm->n;
        for (int64_t column = 0; column < gemm->n; column++)
            sums[column] = beta ? beta * sums[column] : 0;
        for (int64_t inner = 0; inner < gemm->k; inner++) {
            const uint64_t factor = alpha * integer_at(&gemm->a, row, inner);
            for (int64_t column = 0; column < gemm->n; column++)
                sums[column] += factor * integer_at(&gemm->b, inner, column);
        }
    }
}

static dp_status gemm_in_compute_type(const dp_gemm *gemm) {
    if (gemm->dtype != DP_I64) return blas_gemm(gemm);
    dp_parallel_for(gemm->m, DP_GRAIN / (gemm->n * gemm->k), multiply_integer_rows, (void *)gemm);
    return DP_OK;
}

dp_status addmm_cpu(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat1,
                    const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha) {
    static const dp_gemm_kernels kernels = {gemm_in_compute_type, dp_cpu_copy};
    const dp_dtype compute = dp_compute_dtype(out->impl->dtype);
    if (compute == out->impl->dtype)
        return dp_run_gemm(out, self, mat1, mat2, beta, alpha, &kernels);

    /* Narrow dtypes are multiplied in their compute type, and rounded or wrapped once. */
    dp_tensor *product = dp_new_like_contiguous(out->impl, compute);
    mat1 = dp_dense(mat1, compute);
    mat2 = dp_dense(mat2, compute);
    if (!product || !mat1 || !mat2) return dp_error_code();
    DP_TRY(dp_run_gemm(product, self, mat1, mat2, beta, alpha, &kernels));
    return dp_status_of(dp_copy_(out, product));
}

dp_status mm_cpu(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2) {
    return addmm_cpu(out, DP_NONE, self, mat2, dp_int(0), dp_int(1));
}
