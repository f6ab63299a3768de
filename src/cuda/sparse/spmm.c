/* SpMM: a sparse matrix times a dense matrix. COO is converted to CSR with dense operators. A
 * transposed matrix gets its own CSR, since cuSPARSE is slower with a transposed operand, and is
 * then not deterministic. */
#include "ops/sparse/sparse.h"

#include "cuda/sparse/cusparse.h"
#include "ops_kernels.h"
#include <libdispatch/libdispatch.h>

/* cuSPARSE does not take duplicate entries. Coalescing makes the host wait, which is not allowed
 * during a capture. */
static const dp_tensor *without_duplicates(const dp_tensor *matrix, dp_options as_compute_dtype) {
    if (dp_coo_of(matrix)->are_sorted) return matrix;
    if (!dp_is_capturing()) return dp_coalesce(dp_to(matrix, as_compute_dtype));
    return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED,
                        "the first product by a matrix that is not coalesced cannot be captured in "
                        "a graph; coalesce it before the capture");
}

static dp_status coo_to_csr(dp_csr *csr, const dp_tensor *matrix) {
    const int64_t *sizes = matrix->impl->sizes;
    const dp_options as_compute_dtype = {.dtype = dp_compute_dtype(matrix->impl->dtype)};
    DP_TRY(dp_status_of(matrix = without_duplicates(matrix, as_compute_dtype)));

    const dp_coo *coo = dp_coo_of(matrix);
    const dp_tensor *row_of = dp_select(coo->indices, 0, matrix->impl->strides[0]);
    const dp_tensor *columns = dp_select(coo->indices, 0, matrix->impl->strides[1]);
    const dp_tensor *values = dp_to(coo->values, as_compute_dtype);
    if (dp_coo_is_transposed(matrix)) {
        const dp_tensor *order =
            dp_sort(dp_coo_flat_indices(dp_coo_indices(matrix), sizes)).indices;
        columns = dp_index_select(columns, 0, order);
        values = dp_index_select(values, 0, order);
    }
    dp_tensor *counts = dp_zeros_ex(DP_INTS(sizes[0] + 1), dp_options_of(coo->indices));
    DP_TRY(dp_status_of(
        dp_index_add_(dp_narrow(counts, 0, 1, sizes[0]), 0, row_of, dp_ones_like(row_of))));

    /* 32-bit indices halve the bytes to read. */
    const int64_t greatest = dp_max_i64(dp_max_i64(sizes[0], sizes[1]), dp_coo_nnz(matrix));
    const dp_options as_index = {.dtype = greatest < INT32_MAX / 2 ? DP_I32 : DP_I64};
    csr->starts = dp_to(dp_cumsum(counts, 0), as_index);
    csr->columns = dp_to_copy_ex(columns, as_index, false, DP_CONTIGUOUS_FORMAT);
    csr->values = dp_contiguous(values);
    return csr->starts && csr->columns && csr->values ? DP_OK : dp_error_code();
}

/* A cached CSR is later used on streams that are not ordered after the stream that made it. */
static dp_status coo_to_csr_and_wait(dp_csr *csr, const dp_tensor *matrix) {
    DP_TRY(coo_to_csr(csr, matrix));
    return dp_stream_synchronize(dp_current_stream(matrix->impl->device));
}

/* What a capture computes does not exist before a replay, and changes with each replay. So a matrix
 * does not cache a CSR that a capture has made, or a CSR of entries that replays write. */
static dp_status get_csr(dp_csr *csr, const dp_tensor *matrix) {
    if (dp_coo_of(matrix)->are_replayed || (dp_is_capturing() && !dp_cached_csr(matrix)))
        return coo_to_csr(csr, matrix);
    const dp_csr *cached = dp_csr_of(matrix, coo_to_csr_and_wait);
    DP_TRY(dp_status_of(cached));
    *csr = *cached;
    dp_stream *stream = dp_current_stream(matrix->impl->device);
    DP_TRY(dp_record_stream(csr->starts, stream));
    DP_TRY(dp_record_stream(csr->columns, stream));
    return dp_record_stream(csr->values, stream);
}

dp_status spmm_cuda(dp_tensor *out, const dp_tensor *sparse, const dp_tensor *dense, dp_scalar beta,
                    dp_scalar alpha) {
    if (!dp_is_floating(out->impl->dtype))
        return DP_FAIL(DP_ERROR_DTYPE, "the matrices are %s; on CUDA they must be floating",
                       dp_dtype_name(out->impl->dtype));
    const bool adds = dp_as_double(beta) != 0;
    if (dp_coo_nnz(sparse) == 0)
        return dp_status_of(adds ? dp_mul_scalar_(out, beta) : dp_zero_(out));

    dp_csr csr;
    DP_TRY(get_csr(&csr, sparse));
    const dp_dtype dtype = csr.values->impl->dtype;
    const dp_tensor *sums = adds || dtype == out->impl->dtype
                                ? dp_dense(out, dtype)
                                : dp_new_like_contiguous(out->impl, dtype);
    if (!sums || !(dense = dp_dense(dense, dtype))) return dp_error_code();
    DP_TRY(dp_cusparse_spmm(DP_UNCONST(dp_tensor *, sums), &csr, dense, beta, alpha));
    return sums == out ? DP_OK : dp_status_of(dp_copy_(out, sums));
}
