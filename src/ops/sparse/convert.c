/* Conversions to and from the sparse COO layout, written in dense operators. */
#include "ops/sparse/sparse.h"
#include "ops_kernels.h"
#include "tensor/tensor.h"
#include <inttypes.h>

const dp_tensor *dp_coo_flat_indices(const dp_tensor *indices, const int64_t *sizes) {
    if (!indices) return NULL;
    const dp_tensor *flat_indices =
        dp_zeros_ex(DP_INTS(indices->impl->sizes[1]), dp_options_of(indices));
    for (int dim = 0; dim < indices->impl->sizes[0]; dim++)
        if (sizes[dim] != 1)
            flat_indices = dp_add_ex(dp_select(indices, 0, dim), flat_indices, dp_int(sizes[dim]));
    return flat_indices;
}

dp_tensor *dp_flatten_leading_dims(const dp_tensor *dense, int count) {
    if (!dense) return NULL;
    const dp_impl *impl = dense->impl;
    int64_t sizes[DP_MAX_DIMS + 1] = {1};
    for (int dim = 0; dim < impl->ndim; dim++) {
        if (dim < count) sizes[0] *= impl->sizes[dim];
        else sizes[1 + dim - count] = impl->sizes[dim];
    }
    return dp_reshape(dense, dp_int_list(sizes, 1 + impl->ndim - count));
}

dp_tensor *dp_add_entries(dp_tensor *dense, const dp_tensor *sparse, const dp_tensor *values) {
    const dp_tensor *flat_indices =
        dp_coo_flat_indices(dp_coo_indices(sparse), sparse->impl->sizes);
    return dp_index_add_(dp_flatten_leading_dims(dense, dp_sparse_dims(sparse)), 0, flat_indices,
                         values)
               ? dense
               : NULL;
}

static dp_status check_options(dp_options options) {
    if (options.layout == DP_STRIDED)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "layout is strided, but the result is sparse; dp_to_dense "
                       "gives a strided tensor");
    return options.pin_memory ? DP_FAIL(DP_ERROR_UNSUPPORTED, "a sparse tensor cannot be pinned")
                              : DP_OK;
}

static dp_status check_shapes(const dp_tensor *indices, const dp_tensor *values, dp_ints size) {
    int64_t numel;
    DP_TRY(dp_check_sizes(size, &numel));
    DP_TRY(dp_check_strided("indices", indices->impl));
    DP_TRY(dp_check_strided("values", values->impl));
    DP_TRY(dp_check_dtype("indices", indices->impl->dtype, DP_DTYPE_BIT(DP_I64)));
    const int64_t *given = indices->impl->sizes;
    if (indices->impl->ndim != 2 || given[0] > size.count)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "indices has shape %s; it must be a matrix, with a row for each sparse "
                       "dimension of %s",
                       DP_SHAPE(indices), dp_shape_text(size).text);
    int64_t sizes[DP_MAX_DIMS + 1] = {given[1]};
    const dp_ints wanted = dp_int_list(sizes, 1 + size.count - (int)given[0]);
    for (int dim = 1; dim < wanted.count; dim++) sizes[dim] = size.ints[given[0] + dim - 1];
    if (dp_same_ints(dp_shape_of(values->impl), wanted)) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "values has shape %s, but indices of shape %s into %s need %s",
                   DP_SHAPE(values), DP_SHAPE(indices), dp_shape_text(size).text,
                   dp_shape_text(wanted).text);
}

static dp_status check_bounds(const dp_tensor *indices, dp_ints size) {
    const int64_t dims = indices->impl->sizes[0];
    if (indices->impl->numel == 0) return DP_OK;
    int64_t least[DP_MAX_DIMS], most[DP_MAX_DIMS];
    DP_TRY(dp_to_data(dp_amin(indices, DP_INTS(1)), least, DP_I64, dims));
    DP_TRY(dp_to_data(dp_amax(indices, DP_INTS(1)), most, DP_I64, dims));
    for (int dim = 0; dim < dims; dim++)
        if (least[dim] < 0 || most[dim] >= size.ints[dim])
            return DP_FAIL(DP_ERROR_INDEX,
                           "indices has %" PRId64 " for dimension %d, whose size is %" PRId64,
                           least[dim] < 0 ? least[dim] : most[dim], dim, size.ints[dim]);
    return DP_OK;
}

/* Compares each flat index but the first with the flat index before it. */
static dp_tensor *against_previous(dp_tensor *compare(const dp_tensor *, const dp_tensor *),
                                   const dp_tensor *flat_indices) {
    return compare(dp_slice(flat_indices, 0, dp_int(1), DP_ABSENT),
                   dp_slice(flat_indices, 0, DP_ABSENT, dp_int(-1)));
}

static dp_status check_order(const dp_tensor *indices, dp_ints size) {
    double rises;
    DP_TRY(
        dp_item(dp_all(against_previous(dp_gt, dp_coo_flat_indices(indices, size.ints))), &rises));
    if (rises != 0) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT,
                   "is_coalesced is true, but the indices repeat or are not in row-major order");
}

dp_tensor *sparse_coo_tensor(const dp_tensor *indices, const dp_tensor *values, dp_ints size,
                             dp_options options, dp_scalar is_coalesced) {
    if (check_options(options) != DP_OK || check_shapes(indices, values, size) != DP_OK)
        return NULL;
    if (!options.device.type) options.device = values->impl->device;
    options.layout = DP_STRIDED;
    values = dp_to_copy_ex(values, options, false, DP_CONTIGUOUS_FORMAT);
    options.dtype = DP_I64;
    indices = values ? dp_to_copy_ex(indices, options, false, DP_CONTIGUOUS_FORMAT) : NULL;
    if (!indices) return NULL;
    const bool are_sorted = !dp_is_absent(is_coalesced) && is_coalesced.integer;
    dp_tensor *sparse = dp_new_sparse(size, indices, values, are_sorted);
    if (!sparse || check_bounds(indices, size) != DP_OK) return NULL;
    return !are_sorted || check_order(indices, size) == DP_OK ? sparse : NULL;
}

dp_tensor *to_sparse(const dp_tensor *self, dp_layout layout, dp_ints blocksize,
                     dp_scalar dense_dim) {
    const dp_impl *impl = self->impl;
    if (check_options((dp_options){.layout = layout}) != DP_OK) return NULL;
    if (!dp_is_absent(blocksize))
        return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED, "blocksize is given, but COO has no blocks");
    if (dp_is_sparse(impl)) {
        if (dp_is_absent(dense_dim)) return dp_new_detached(self);
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "dense_dim is given, but self is sparse already");
    }
    const int64_t dense_dims = dp_is_absent(dense_dim) ? 0 : dense_dim.integer;
    if (dense_dims < 0 || dense_dims >= dp_max_i64(impl->ndim, 1))
        return DP_FAIL_NULL(DP_ERROR_INDEX,
                            "dense_dim is %" PRId64 ", but self has shape %s, and one dimension "
                            "must be sparse",
                            dense_dims, DP_SHAPE(self));
    const int sparse_dims = impl->ndim - (int)dense_dims;
    const dp_tensor *mask =
        dense_dims ? dp_any_dim(dp_flatten_ex(self, sparse_dims, -1), -1) : self;
    const dp_tensor *indices = dp_t(dp_nonzero(mask));
    const dp_tensor *values = dp_index_select(dp_flatten_leading_dims(self, sparse_dims), 0,
                                              dp_coo_flat_indices(indices, impl->sizes));
    return dp_new_sparse(dp_shape_of(impl), indices, values, true);
}

dp_tensor *to_dense(const dp_tensor *self, dp_dtype dtype, DP_UNUSED dp_scalar masked_grad) {
    return dp_to(self, (dp_options){.dtype = dtype});
}

dp_tensor *to_dense_sparse(const dp_tensor *self, dp_dtype dtype, dp_scalar masked_grad) {
    if (!dp_is_absent(masked_grad) && masked_grad.integer)
        return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED, "masked_grad is true, but gradients are dense");
    const dp_tensor *values = dp_coo_values(self);
    dp_tensor *zeros = dp_zeros_ex(dp_shape_of(self->impl), dp_options_of(values));
    return dp_to(dp_add_entries(zeros, self, values), (dp_options){.dtype = dtype});
}

dp_tensor *coalesce_sparse(const dp_tensor *self) {
    if (dp_coo_is_coalesced(self)) return dp_new_detached(self);
    const dp_tensor *points = dp_coo_indices(self), *values = dp_coo_values(self);
    if (dp_coo_nnz(self) < 2) return dp_new_sparse(dp_shape_of(self->impl), points, values, true);

    const dp_sort_result sorted = dp_sort(dp_coo_flat_indices(points, self->impl->sizes));
    const dp_tensor *is_first =
        dp_constant_pad_nd_ex(against_previous(dp_ne, sorted.values), DP_INTS(1, 0), dp_bool(true));
    const dp_tensor *firsts = dp_index_select(sorted.indices, 0, dp_flatten(dp_nonzero(is_first)));
    const dp_tensor *groups = dp_sub_scalar_(dp_cumsum(is_first, 0), dp_int(1));
    const dp_tensor *sums = dp_index_add_(dp_zero_(dp_index_select(values, 0, firsts)), 0, groups,
                                          dp_index_select(values, 0, sorted.indices));
    return dp_new_sparse(dp_shape_of(self->impl), dp_index_select(points, 1, firsts), sums, true);
}

/* It always blocks, since nothing may see entries that have yet to arrive. */
dp_tensor *to_copy_sparse(const dp_tensor *self, dp_options options, DP_UNUSED bool non_blocking,
                          dp_memory_format memory_format) {
    if (check_options(options) != DP_OK) return NULL;
    if (memory_format != DP_ANY_FORMAT && memory_format != DP_PRESERVE_FORMAT)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT,
                            "a sparse tensor cannot be contiguous; see dp_to_dense");
    options.layout = DP_STRIDED;
    return dp_coo_with_values(self,
                              dp_to_copy_ex(dp_coo_values(self), options, false, DP_ANY_FORMAT));
}

dp_tensor *clone_sparse(const dp_tensor *self, dp_memory_format memory_format) {
    return to_copy_sparse(self, (dp_options){0}, false, memory_format);
}
