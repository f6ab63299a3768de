/* spmm: a sparse matrix, in CSR, times a dense matrix.
 *
 * Each entry reads an arbitrary row of the dense matrix, so the kernel waits for memory and not for
 * arithmetic. The kernel prefetches those rows some entries ahead, and writes each sum once. */
#include "ops/sparse/sparse.h"

#include "ops_kernels.h"

enum { LINE_BYTES = 64, WIDE_BYTES = 4 * LINE_BYTES, PREFETCH_DISTANCE = 16 };

typedef struct spmm_job {
    const int64_t *starts, *columns;
    const void *values, *dense;
    void *out;
    int64_t m, n, count;
    dp_dtype dtype;
    dp_number alpha, beta;
} spmm_job;

#define NUMBER float
#define NAME(stem) stem##_f32
#include "cpu/sparse/rows.inc"

#define NUMBER double
#define NAME(stem) stem##_f64
#include "cpu/sparse/rows.inc"

#define NUMBER uint64_t /* unsigned, so that overflow wraps */
#define NAME(stem) stem##_i64
#include "cpu/sparse/rows.inc"

DP_INLINE void spmm_rows(const spmm_job *job, int64_t begin, int64_t end) {
    if (job->dtype == DP_F32) spmm_rows_f32(job, begin, end);
    else if (job->dtype == DP_F64) spmm_rows_f64(job, begin, end);
    else spmm_rows_i64(job, begin, end);
}
DP_CPU_VARIANTS(spmm_rows, (const spmm_job *job, int64_t begin, int64_t end), (job, begin, end));

/* Threads partition the work and not the rows: each row and each entry counts as one unit of work.
 * Returns the first row that has at least `work` before it. */
static int64_t row_after(const spmm_job *job, int64_t work) {
    int64_t low = 0, high = job->m;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (job->starts[middle] + middle < work) low = middle + 1;
        else high = middle;
    }
    return low;
}

static void spmm_chunk(int64_t begin, int64_t end, void *context) {
    const spmm_job *job = context;
    spmm_rows_variants[dp_cpu_isa()](job, row_after(job, begin), row_after(job, end));
}

static dp_dtype accumulate_dtype(dp_dtype dtype) {
    return dp_is_floating(dtype) ? dp_compute_dtype(dtype) : DP_I64;
}

/* A counting sort by row. Duplicates stay, since spmm sums them anyway. */
static dp_status coo_to_csr(dp_csr *csr, const dp_tensor *matrix) {
    const dp_coo *coo = dp_coo_of(matrix);
    const int64_t count = dp_coo_nnz(matrix), m = matrix->impl->sizes[0];
    csr->starts = dp_zeros_ex(DP_INTS(m + 2), (dp_options){.dtype = DP_I64});
    csr->columns = dp_new_tensor(DP_INTS(count), DP_I64, dp_cpu());
    const dp_tensor *sources = dp_new_tensor(DP_INTS(count), DP_I64, dp_cpu());
    if (!csr->starts || !csr->columns || !sources) return dp_error_code();

    const int64_t *indices = dp_data(coo->indices);
    const int64_t *row_of = indices + matrix->impl->strides[0] * count;
    const int64_t *column_of = indices + matrix->impl->strides[1] * count;
    int64_t *starts = dp_data(csr->starts), *columns = dp_data(csr->columns);
    int64_t *source_of = dp_data(sources);
    /* Each row's start is first stored one slot later. Filling the row advances that slot to the
     * start of the next row. */
    for (int64_t i = 0; i < count; i++) starts[row_of[i] + 2]++;
    for (int64_t row = 2; row <= m; row++) starts[row] += starts[row - 1];
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = starts[row_of[i] + 1]++;
        columns[place] = column_of[i];
        source_of[place] = i;
    }
    const dp_options options = {.dtype = accumulate_dtype(matrix->impl->dtype)};
    csr->values = dp_to(dp_index_select(coo->values, 0, sources), options);
    return dp_status_of(csr->values);
}

dp_status spmm_cpu(dp_tensor *out, const dp_tensor *sparse, const dp_tensor *dense, dp_scalar beta,
                   dp_scalar alpha) {
    const dp_dtype dtype = accumulate_dtype(out->impl->dtype);
    const dp_csr *csr = dp_csr_of(sparse, coo_to_csr);
    const dp_tensor *sums = dp_as_double(beta) != 0 || dtype == out->impl->dtype
                                ? dp_dense(out, dtype)
                                : dp_new_like_contiguous(out->impl, dtype);
    dense = dp_dense(dense, dtype);
    if (!csr || !sums || !dense) return dp_error_code();
    spmm_job job = {.starts = dp_data(csr->starts),
                    .columns = dp_data(csr->columns),
                    .values = dp_data(csr->values),
                    .dense = dp_data(dense),
                    .out = dp_data(sums),
                    .m = out->impl->sizes[0],
                    .n = out->impl->sizes[1],
                    .count = dp_coo_nnz(sparse),
                    .dtype = dtype};
    dp_store_scalar(&job.alpha, dtype, alpha);
    dp_store_scalar(&job.beta, dtype, beta);
    dp_parallel_for(job.count + job.m, dp_divide_up(DP_GRAIN, job.n), spmm_chunk, &job);
    return sums == out ? DP_OK : dp_status_of(dp_copy_(out, sums));
}
