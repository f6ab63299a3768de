/* gemm in the compute types: CBLAS for floats, and a plain loop for integers. Narrower dtypes are
 * widened a block at a time, and rounded or wrapped once. */
#include "cpu/matmul/gemm.h"

#include "cpu/common/thread_pool.h"
#include <cblas.h>
#include <fenv.h>
#include <inttypes.h>
#include <libdispatch/kernel/inspect.h>

/* A block is large enough that multiplying it takes far longer than converting it. */
enum { BLOCK_SIDE = 1024 };

/* OpenBLAS has its own threads. Their number follows the pool's only once the host has chosen a
 * number, since the host may be using the same OpenBLAS itself. */
static void set_blas_thread_count(void) {
#ifdef OPENBLAS_VERSION
    static int last_set;
    const int chosen = dp_chosen_thread_count();
    if (chosen && __atomic_load_n(&last_set, __ATOMIC_RELAXED) != chosen &&
        __atomic_exchange_n(&last_set, chosen, __ATOMIC_RELAXED) != chosen)
        openblas_set_num_threads(chosen);
#endif
}

const char *dp_blas_name(void) {
#ifdef OPENBLAS_VERSION
    return openblas_get_config();
#else
    return "unknown";
#endif
}

const char *dp_blas_core(void) {
#ifdef OPENBLAS_VERSION
    return openblas_get_corename();
#else
    return "unknown";
#endif
}

static void restore_mode(const femode_t *mode) {
    fesetmode(mode);
}

static dp_status blas_gemm(const dp_gemm *gemm) {
    if (dp_max_i64(dp_max_i64(gemm->m, gemm->n), gemm->k) > INT32_MAX)
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "a product of %" PRId64 "x%" PRId64 " and %" PRId64 "x%" PRId64
                       " is beyond the 32-bit sizes of BLAS",
                       gemm->m, gemm->k, gemm->k, gemm->n);
    /* A thread that the BLAS starts here would keep this caller's floating-point mode for ever. */
    __attribute__((cleanup(restore_mode))) femode_t mode;
    fegetmode(&mode);
    fesetmode(FE_DFL_MODE);
    set_blas_thread_count();
    dp_note_path("BLAS");
    const int m = (int)gemm->m, n = (int)gemm->n, k = (int)gemm->k;
    const int lda = (int)gemm->a.leading, ldb = (int)gemm->b.leading;
    const enum CBLAS_TRANSPOSE a = gemm->a.transposed ? CblasTrans : CblasNoTrans;
    const enum CBLAS_TRANSPOSE b = gemm->b.transposed ? CblasTrans : CblasNoTrans;
    const double alpha = dp_as_double(gemm->alpha), beta = dp_as_double(gemm->beta);
    if (gemm->dtype == DP_F32)
        cblas_sgemm(CblasRowMajor, a, b, m, n, k, (float)alpha, (float *)gemm->a.data, lda,
                    (float *)gemm->b.data, ldb, (float)beta, (float *)gemm->c.data, n);
    else
        cblas_dgemm(CblasRowMajor, a, b, m, n, k, alpha, (double *)gemm->a.data, lda,
                    (double *)gemm->b.data, ldb, beta, (double *)gemm->c.data, n);
    return DP_OK;
}

static uint64_t integer_at(const dp_gemm_operand *matrix, int64_t row, int64_t column) {
    const int64_t index =
        matrix->transposed ? row + column * matrix->leading : row * matrix->leading + column;
    return ((const uint64_t *)matrix->data)[index];
}

/* The arithmetic is unsigned, so that overflow wraps. */
static void integer_gemm_rows(int64_t begin, int64_t end, void *context) {
    const dp_gemm *gemm = context;
    const uint64_t alpha = (uint64_t)gemm->alpha.integer, beta = (uint64_t)gemm->beta.integer;
    for (int64_t row = begin; row < end; row++) {
        uint64_t *sums = (uint64_t *)gemm->c.data + row * gemm->n;
        for (int64_t column = 0; column < gemm->n; column++)
            sums[column] = beta ? beta * sums[column] : 0;
        for (int64_t inner = 0; inner < gemm->k; inner++) {
            const uint64_t scaled_a = alpha * integer_at(&gemm->a, row, inner);
            for (int64_t column = 0; column < gemm->n; column++)
                sums[column] += scaled_a * integer_at(&gemm->b, inner, column);
        }
    }
}

/* Multiplies one pair of matrices, and ignores `batch`. */
static dp_status gemm_one(const dp_gemm *gemm) {
    if (gemm->dtype != DP_I64) return blas_gemm(gemm);
    dp_parallel_for(gemm->m, DP_GRAIN / (gemm->n * gemm->k), integer_gemm_rows, (void *)gemm);
    return DP_OK;
}

typedef struct conversion {
    dp_submatrix to, from;
    int64_t columns;
} conversion;

static void convert_rows(int64_t begin, int64_t end, void *context) {
    const conversion *job = context;
    dp_convert_block(dp_block_at(job->to, 0, begin, 0), dp_block_at(job->from, 0, begin, 0),
                     end - begin, job->columns);
}

static void convert(dp_submatrix to, dp_submatrix from, int64_t rows, int64_t columns) {
    dp_parallel_for(rows, DP_GRAIN / columns, convert_rows, &(conversion){to, from, columns});
}

/* Converts a block into `wide`. The copy keeps the block's layout, so adjacent elements stay
 * adjacent. */
static void widen(dp_gemm_operand *wide, dp_submatrix from, int64_t rows, int64_t columns) {
    wide->leading = wide->transposed ? rows : columns;
    convert(dp_dense_block(wide->data, dp_compute_dtype(from.dtype), wide->leading),
            wide->transposed ? dp_transposed_block(from) : from, wide->transposed ? columns : rows,
            wide->leading);
}

/* Computes the block of c that starts at `row` and `column`, in the buffers of `wide`. */
static dp_status gemm_block(const dp_gemm *gemm, dp_gemm wide, int64_t index, int64_t row,
                            int64_t column) {
    const dp_submatrix a = dp_submatrix_of(gemm->a, gemm->dtype),
                       b = dp_submatrix_of(gemm->b, gemm->dtype);
    const dp_submatrix c = dp_block_at(dp_submatrix_of(gemm->c, gemm->c_dtype), index, row, column);
    wide.m = dp_min_i64(gemm->m - row, BLOCK_SIDE);
    wide.n = dp_min_i64(gemm->n - column, BLOCK_SIDE);
    if (dp_as_double(gemm->beta) != 0) widen(&wide.c, c, wide.m, wide.n);
    for (int64_t inner = 0; inner < gemm->k; inner += BLOCK_SIDE) {
        wide.k = dp_min_i64(gemm->k - inner, BLOCK_SIDE);
        widen(&wide.a, dp_block_at(a, index, row, inner), wide.m, wide.k);
        widen(&wide.b, dp_block_at(b, index, inner, column), wide.k, wide.n);
        DP_TRY(gemm_one(&wide));
        wide.beta = dp_int(1);
    }
    convert(c, dp_dense_block(wide.c.data, wide.dtype, wide.n), wide.m, wide.n);
    return DP_OK;
}

static dp_status gemm_widened(const dp_gemm *gemm) {
    const int64_t m = dp_min_i64(gemm->m, BLOCK_SIDE), n = dp_min_i64(gemm->n, BLOCK_SIDE);
    const int64_t k = dp_min_i64(gemm->k, BLOCK_SIDE);
    dp_gemm wide = *gemm;
    wide.dtype = wide.c_dtype = dp_compute_dtype(gemm->dtype);
    const dp_tensor *buffers =
        dp_new_tensor(DP_INTS(m * k + k * n + m * n), wide.dtype, gemm->device);
    DP_TRY(dp_status_of(buffers));
    wide.a.data = buffers->impl->data;
    wide.b.data = wide.a.data + m * k * dp_element_size(wide.dtype);
    wide.c.data = wide.b.data + k * n * dp_element_size(wide.dtype);
    for (int64_t index = 0; index < gemm->batch; index++)
        for (int64_t row = 0; row < gemm->m; row += BLOCK_SIDE)
            for (int64_t column = 0; column < gemm->n; column += BLOCK_SIDE)
                DP_TRY(gemm_block(gemm, wide, index, row, column));
    return DP_OK;
}

dp_status dp_gemm_with_blas(const dp_gemm *gemm) {
    if (gemm->dtype != dp_compute_dtype(gemm->dtype)) return gemm_widened(gemm);
    const int64_t size = dp_element_size(gemm->dtype);
    dp_gemm one = *gemm;
    for (int64_t index = 0; index < gemm->batch; index++) {
        one.a.data = gemm->a.data + index * gemm->a.batch_stride * size;
        one.b.data = gemm->b.data + index * gemm->b.batch_stride * size;
        one.c.data = gemm->c.data + index * gemm->c.batch_stride * size;
        DP_TRY(gemm_one(&one));
    }
    return DP_OK;
}
