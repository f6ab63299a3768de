/* embedding_bag, and its gradients. */
#include "ops/indexing/embedding_bag.h"

#include "ops/indexing/gather_scatter.h"
#include "ops_kernels.h"
#include <inttypes.h>

static dp_status check_scales(const dp_tensor *scales, const dp_tensor *weight,
                              const dp_tensor *indices, int64_t mode) {
    if (scales == DP_NONE) return DP_OK;
    if (mode != DP_BAG_SUM)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "mode is %" PRId64 ", but per_sample_weights needs mode 0, the sum", mode);
    if (!dp_same_ints(dp_shape_of(scales->impl), DP_INTS(indices->impl->numel)))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "per_sample_weights has shape %s; it must be a vector with an element for "
                       "each of %" PRId64 " indices",
                       DP_SHAPE(scales), indices->impl->numel);
    return dp_check_same_dtype("per_sample_weights", scales, "weight", weight);
}

static dp_status check_ranks(const dp_tensor *weight, const dp_tensor *indices,
                             const dp_tensor *offsets) {
    if (weight->impl->ndim != 2)
        return DP_FAIL(DP_ERROR_SHAPE, "weight has shape %s; it must be a matrix",
                       DP_SHAPE(weight));
    if (indices->impl->ndim < 1 || indices->impl->ndim > 2)
        return DP_FAIL(DP_ERROR_SHAPE, "indices has shape %s; it must be a vector or a matrix",
                       DP_SHAPE(indices));
    if (offsets->impl->ndim == 1) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "offsets has shape %s; it must be a vector", DP_SHAPE(offsets));
}

dp_status embedding_bag_meta(dp_spec *output, dp_spec *offset2bag, dp_spec *bag_size,
                             dp_spec *max_indices, const dp_tensor *weight,
                             const dp_tensor *indices, const dp_tensor *offsets,
                             DP_UNUSED bool scale_grad_by_freq, int64_t mode, DP_UNUSED bool sparse,
                             const dp_tensor *per_sample_weights, bool include_last_offset,
                             DP_UNUSED int64_t padding_idx) {
    DP_TRY(check_ranks(weight, indices, offsets));
    DP_TRY(dp_check_dtype("weight", weight->impl->dtype, DP_FLOATING_DTYPES));
    DP_TRY(dp_check_dtype("indices", indices->impl->dtype, DP_INDEX_DTYPES));
    DP_TRY(dp_check_dtype("offsets", offsets->impl->dtype, DP_INDEX_DTYPES));
    if (mode < DP_BAG_SUM || mode > DP_BAG_MAX)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "mode is %" PRId64 "; it must be 0 (sum), 1 (mean) or 2 (max)", mode);
    DP_TRY(check_scales(per_sample_weights, weight, indices, mode));
    const int64_t bags = offsets->impl->numel - include_last_offset, width = weight->impl->sizes[1];
    if (bags < 0)
        return DP_FAIL(DP_ERROR_SHAPE, "offsets is empty, but include_last_offset is true");
    const dp_dtype index_dtype = dp_promote(indices->impl->dtype, offsets->impl->dtype);
    *output = dp_spec_of(DP_INTS(bags, width), weight->impl->dtype);
    *offset2bag = dp_spec_of(DP_INTS(indices->impl->numel), index_dtype);
    *bag_size = dp_spec_of(DP_INTS(bags), index_dtype);
    *max_indices = dp_spec_of(mode == DP_BAG_MAX ? DP_INTS(bags, width) : DP_INTS(0), index_dtype);
    return DP_OK;
}

/* Where the kernel writes a result of indices, which it can only write as int64. */
static dp_tensor *int64_buffer(dp_tensor *result) {
    return result->impl->dtype == DP_I64 ? result : dp_new_like_contiguous(result->impl, DP_I64);
}

dp_status embedding_bag_impl(dp_tensor *output, dp_tensor *offset2bag, dp_tensor *bag_size,
                             dp_tensor *max_indices, const dp_tensor *weight,
                             const dp_tensor *indices, const dp_tensor *offsets,
                             DP_UNUSED bool scale_grad_by_freq, int64_t mode, DP_UNUSED bool sparse,
                             const dp_tensor *per_sample_weights,
                             DP_UNUSED bool include_last_offset, int64_t padding_idx,
                             embedding_bag_stub *kernel) {
    if (bag_size->impl->numel == 0) return dp_status_of(dp_zero_(offset2bag));
    const dp_impl *table = weight->impl;
    const dp_tensor *scales = dp_dense(per_sample_weights, table->dtype);
    DP_TRY(dp_status_of(scales));
    DP_TRY(dp_status_of(indices = dp_dense(indices, DP_I64)));
    DP_TRY(dp_status_of(offsets = dp_dense(offsets, DP_I64)));
    dp_tensor *const results[] = {offset2bag, bag_size, max_indices}, *buffers[DP_COUNT(results)];
    for (int i = 0; i < DP_COUNT(results); i++)
        DP_TRY(dp_status_of(buffers[i] = int64_buffer(results[i])));

    const int64_t size = dp_element_size(table->dtype);
    const bool is_empty = table->numel == 0;
    const dp_bag_job job = {
        .device = table->device,
        .dtype = table->dtype,
        .mode = (dp_bag_mode)mode,
        .weight = table->data,
        .row_count = table->sizes[0],
        .width = table->sizes[1],
        .row_stride = is_empty || table->sizes[0] == 1 ? 0 : table->strides[0] * size,
        .column_stride = is_empty || table->sizes[1] == 1 ? size : table->strides[1] * size,
        .indices = (const int64_t *)indices->impl->data,
        .offsets = (const int64_t *)offsets->impl->data,
        .index_count = indices->impl->numel,
        .offset_count = offsets->impl->numel,
        .bag_count = bag_size->impl->numel,
        .padding_idx = padding_idx,
        .scales = scales == DP_NONE ? NULL : scales->impl->data,
        .output = output->impl->data,
        .offset2bag = (int64_t *)buffers[0]->impl->data,
        .bag_size = (int64_t *)buffers[1]->impl->data,
        .max_indices = (int64_t *)buffers[2]->impl->data};
    DP_TRY(kernel(&job));
    for (int i = 0; i < DP_COUNT(results); i++)
        if (buffers[i] != results[i]) DP_TRY(dp_status_of(dp_copy_(results[i], buffers[i])));
    return DP_OK;
}

/* Whether each index is padding, or is in none of the bags. */
static dp_tensor *is_left_out(const dp_tensor *indices, const dp_tensor *offset2bag,
                              const dp_tensor *grad, int64_t padding_idx) {
    return dp_logical_or(dp_eq_scalar(indices, dp_int(padding_idx)),
                         dp_ge_scalar(offset2bag, dp_int(dp_size(grad, 0))));
}

static dp_tensor *over_counts(const dp_tensor *rows, const dp_tensor *counts) {
    return dp_div(rows, dp_unsqueeze(dp_clamp(counts, dp_int(1), DP_ABSENT), 1));
}

static dp_tensor *max_backward(const dp_tensor *grad, const dp_tensor *max_indices,
                               int64_t num_weights) {
    dp_tensor *sums = dp_zeros_ex(DP_INTS(num_weights, dp_size(grad, 1)), dp_options_of(grad));
    if (num_weights == 0) return sums;
    const dp_tensor *terms = dp_masked_fill(grad, dp_lt_scalar(max_indices, dp_int(0)), dp_int(0));
    return dp_scatter_reduce_(sums, 0, dp_clamp(max_indices, dp_int(0), DP_ABSENT), terms, "sum");
}

/* The gradient is itself an embedding_bag, over the rows of `grad`. Sorting the indices gives each
 * row of the weight a bag, of the bags that it is in. What is left out sorts after all of those. */
dp_tensor *embedding_bag_backward(const dp_tensor *grad, const dp_tensor *indices,
                                  DP_UNUSED const dp_tensor *offsets, const dp_tensor *offset2bag,
                                  const dp_tensor *bag_size, const dp_tensor *maximum_indices,
                                  int64_t num_weights, bool scale_grad_by_freq, int64_t mode,
                                  bool sparse, const dp_tensor *per_sample_weights,
                                  int64_t padding_idx) {
    if (sparse)
        return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED, "sparse is true, but gradients cannot be sparse");
    if (mode == DP_BAG_MAX) return max_backward(grad, maximum_indices, num_weights);
    int64_t unused;
    if (dp_check_sizes(DP_INTS(num_weights), &unused) != DP_OK) return NULL;
    indices = dp_to_dtype(dp_flatten(indices), DP_I64);
    const dp_sort_result sorted = dp_sort(dp_masked_fill(
        indices, is_left_out(indices, offset2bag, grad, padding_idx), dp_int(num_weights)));
    const dp_tensor *starts = dp_searchsorted(
        sorted.values, dp_arange_ex(dp_int(num_weights + 1), dp_options_of(indices)));

    const bool divides = mode == DP_BAG_MEAN || scale_grad_by_freq;
    const dp_dtype dtype = divides ? dp_compute_dtype(grad->impl->dtype) : grad->impl->dtype;
    const dp_tensor *rows = dp_to_dtype(grad, dtype), *scales = per_sample_weights;
    if (mode == DP_BAG_MEAN) rows = over_counts(rows, bag_size);
    if (scales != DP_NONE) scales = dp_to_dtype(dp_index_select(scales, 0, sorted.indices), dtype);
    const dp_embedding_bag_raw_result sums =
        dp_embedding_bag_raw_ex(rows, dp_index_select(offset2bag, 0, sorted.indices), starts, false,
                                DP_BAG_SUM, false, scales, true, -1);
    return scale_grad_by_freq ? over_counts(sums.result0, sums.result2) : sums.result0;
}

/* The dot product of a row of `a` and a row of `b`, for each pair of indices. */
static dp_tensor *row_products(const dp_tensor *a, const dp_tensor *a_rows, const dp_tensor *b,
                               const dp_tensor *b_rows) {
    enum { MOST_GATHERED = 1 << 22 }; /* elements at a time */
    if (!a_rows || !b_rows) return NULL;
    DP_SCOPE;
    const int64_t count = dp_numel(a_rows), half = count / 2;
    if (count > 1 && dp_size(a, 1) > MOST_GATHERED / count) {
        const dp_tensor *first =
            row_products(a, dp_narrow(a_rows, 0, 0, half), b, dp_narrow(b_rows, 0, 0, half));
        const dp_tensor *second = first ? row_products(a, dp_narrow(a_rows, 0, half, count - half),
                                                       b, dp_narrow(b_rows, 0, half, count - half))
                                        : NULL;
        return dp_escape(dp_cat(DP_TENSORS(first, second), 0));
    }
    const dp_tensor *wide =
        dp_to_dtype(dp_index_select(a, 0, a_rows), dp_compute_dtype(a->impl->dtype));
    const dp_tensor *products = dp_mul(wide, dp_index_select(b, 0, b_rows));
    return dp_escape(dp_sum_dim_ex(products, DP_INTS(1), false, DP_ANY_DTYPE));
}

dp_tensor *embedding_bag_scales_backward(const dp_tensor *grad, const dp_tensor *weight,
                                         const dp_tensor *indices,
                                         DP_UNUSED const dp_tensor *offsets,
                                         const dp_tensor *offset2bag, DP_UNUSED int64_t mode,
                                         int64_t padding_idx) {
    if (grad->impl->numel == 0 || weight->impl->numel == 0)
        return dp_zeros_ex(DP_INTS(indices->impl->numel), dp_options_of(grad));
    indices = dp_flatten(indices);
    const dp_tensor *skips = is_left_out(indices, offset2bag, grad, padding_idx);
    const dp_tensor *products = row_products(grad, dp_masked_fill(offset2bag, skips, dp_int(0)),
                                             weight, dp_masked_fill(indices, skips, dp_int(0)));
    return dp_masked_fill(products, skips, dp_int(0));
}
