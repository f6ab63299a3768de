/* gather, index_select and embedding, and their gradients. */
#include "ops/indexing/indexing.h"

#include "ops_kernels.h"
#include <inttypes.h>

dp_status gather_meta(dp_spec *out, const dp_tensor *self, int64_t dim, const dp_tensor *index,
                      DP_UNUSED bool sparse_grad) {
    int at;
    DP_TRY(dp_wrap_dim("dim", dim, self->impl->ndim, &at));
    *out = dp_spec_of(dp_shape_of(index->impl), self->impl->dtype);
    return index->impl->numel ? dp_check_index_fits(index, "self", self, at) : DP_OK;
}

dp_status gather_impl(dp_tensor *out, const dp_tensor *self, int64_t dim, const dp_tensor *index,
                      DP_UNUSED bool sparse_grad, gather_scatter_stub *kernel) {
    if (index->impl->numel == 0) return DP_OK;
    const dp_indexing how = {kernel, "aten::gather", "index", dp_indexed_dim(dim, self)};
    return dp_run_gather(&how, self, index, out);
}

dp_status index_select_meta(dp_spec *out, const dp_tensor *self, int64_t dim,
                            const dp_tensor *index) {
    int at;
    DP_TRY(dp_wrap_dim("dim", dim, self->impl->ndim, &at));
    DP_TRY(dp_check_index_vector(index));
    if (self->impl->ndim == 0 && index->impl->numel != 1)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "index has shape %s; self has no dimensions, so it takes one index",
                       DP_SHAPE(index));
    *out = dp_spec_of(dp_shape_of(self->impl), self->impl->dtype);
    out->sizes[at] = index->impl->numel;
    return DP_OK;
}

dp_status index_select_impl(dp_tensor *out, const dp_tensor *self, int64_t dim,
                            const dp_tensor *index, gather_scatter_stub *kernel) {
    if (index->impl->numel == 0) return DP_OK;
    const dp_indexing how = {kernel, "aten::index_select", "index", dp_indexed_dim(dim, self)};
    return dp_run_gather(&how, self, dp_view_along_dim(index, how.dim, self), out);
}

dp_status embedding_meta(dp_spec *out, const dp_tensor *weight, const dp_tensor *indices,
                         DP_UNUSED int64_t padding_idx, DP_UNUSED bool scale_grad_by_freq,
                         DP_UNUSED bool sparse) {
    if (weight->impl->ndim != 2)
        return DP_FAIL(DP_ERROR_SHAPE, "weight has shape %s; it must be a matrix",
                       DP_SHAPE(weight));
    *out = dp_spec_of(dp_shape_of(indices->impl), weight->impl->dtype);
    if (out->ndim < DP_MAX_DIMS) out->sizes[out->ndim] = weight->impl->sizes[1];
    out->ndim++;
    return dp_check_dtype("indices", indices->impl->dtype, DP_INDEX_DTYPES);
}

dp_status embedding_impl(dp_tensor *out, const dp_tensor *weight, const dp_tensor *indices,
                         DP_UNUSED int64_t padding_idx, DP_UNUSED bool scale_grad_by_freq,
                         DP_UNUSED bool sparse, gather_scatter_stub *kernel) {
    const int64_t count = indices->impl->numel;
    if (count == 0) return DP_OK;
    const dp_indexing how = {kernel, "aten::embedding", "indices", 0};
    return dp_run_gather(&how, weight, dp_reshape(indices, DP_INTS(count, 1)),
                         dp_view(out, DP_INTS(count, weight->impl->sizes[1])));
}

static dp_tensor *refuse_sparse(const char *argument) {
    return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED, "%s is true, but gradients cannot be sparse",
                        argument);
}

dp_tensor *gather_backward(const dp_tensor *grad, dp_ints sizes, int64_t dim,
                           const dp_tensor *index, bool sparse_grad) {
    if (sparse_grad) return refuse_sparse("sparse_grad");
    return dp_scatter_add_(dp_zeros_ex(sizes, dp_options_of(grad)), dim, index, grad);
}

dp_tensor *embedding_backward(const dp_tensor *grad, const dp_tensor *indices, int64_t num_weights,
                              int64_t padding_idx, bool scale_grad_by_freq, bool sparse) {
    if (sparse) return refuse_sparse("sparse");
    return dp_embedding_dense_backward(grad, indices, num_weights, padding_idx, scale_grad_by_freq);
}

/* Divides each row by the number of times that its index occurs. */
static dp_tensor *scale_by_frequency(const dp_tensor *rows, const dp_tensor *index,
                                     int64_t num_weights) {
    const dp_options options = {.dtype = DP_I64, .device = dp_device_of(index)};
    dp_tensor *counts = dp_zeros_ex(DP_INTS(num_weights), options);
    counts = dp_index_add_(counts, 0, index, dp_ones_ex(dp_peek_sizes(index), options));
    counts = dp_unsqueeze(dp_index_select(counts, 0, index), 1);
    /* A count can be too large for a half. */
    return dp_div(rows, dp_to(counts, (dp_options){.dtype = dp_compute_dtype(rows->impl->dtype)}));
}

/* A GPU's index_add sums in any order, and two runs of training would then drift apart. index_put
 * keeps the order, but would wrap a negative index, which a gather of one column refuses first. */
static dp_tensor *sum_rows_in_order(const dp_tensor *rows, dp_ints sizes, const dp_tensor *index) {
    if (!rows || rows->impl->device.type != DP_CUDA || rows->impl->numel == 0)
        return dp_index_select_backward(rows, sizes, 0, index);
    dp_tensor *sums = dp_zeros_ex(sizes, dp_options_of(rows));
    if (!dp_index_select(dp_select(sums, 1, 0), 0, index)) return NULL;
    return dp_index_put_ex_(sums, DP_TENSORS(index), rows, true);
}

dp_tensor *embedding_dense_backward(const dp_tensor *grad_output, const dp_tensor *indices,
                                    int64_t num_weights, int64_t padding_idx,
                                    bool scale_grad_by_freq) {
    const dp_impl *grad = grad_output->impl;
    const int64_t count = indices->impl->numel,
                  width = grad->ndim ? grad->sizes[grad->ndim - 1] : 0;
    const dp_dtypes dtypes = scale_grad_by_freq ? DP_FLOATING_DTYPES : DP_ALL_DTYPES;
    if (dp_check_dtype("indices", indices->impl->dtype, DP_INDEX_DTYPES) != DP_OK ||
        dp_check_dtype("grad_output", grad->dtype, dtypes) != DP_OK)
        return NULL;
    if (grad->ndim == 0 || (width && grad->numel / width != count))
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "grad_output has shape %s; it must have a row for each of %" PRId64
                            " indices",
                            DP_SHAPE(grad_output), count);

    const dp_tensor *index = dp_reshape(indices, DP_INTS(count));
    const dp_tensor *rows = dp_reshape(grad_output, DP_INTS(count, width));
    if (rows && scale_grad_by_freq) rows = scale_by_frequency(rows, index, num_weights);
    dp_tensor *sums = sum_rows_in_order(rows, DP_INTS(num_weights, width), index);
    const bool has_padding = padding_idx >= 0 && padding_idx < num_weights;
    if (has_padding && !dp_zero_(dp_select(sums, 0, padding_idx))) return NULL;
    return dp_to(sums, dp_options_of(grad_output));
}
