/* scatter, scatter_add, index_add, index_copy and index_fill. Their kernels work in place. */
#include "ops/indexing/indexing.h"

#include "ops/common/scale_factor.h"
#include "ops_kernels.h"

dp_status scatter_meta(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                       const dp_tensor *src) {
    int at;
    DP_TRY(dp_wrap_dim("dim", dim, self->impl->ndim, &at));
    DP_TRY(dp_check_same_dtype("src", src, "self", self));
    if (index->impl->numel == 0) return DP_OK;
    DP_TRY(dp_check_index_fits(index, "self", self, at));
    DP_TRY(dp_check_index_fits(index, "src", src, -1));
    return dp_check_indexable("index", self, at);
}

dp_status scatter_impl(dp_tensor *self, int64_t dim, const dp_tensor *index, const dp_tensor *src,
                       gather_scatter_stub *kernel) {
    if (index->impl->numel == 0) return DP_OK;
    const dp_indexing how = {kernel, "aten::scatter_.src", "index", dp_indexed_dim(dim, self)};
    return dp_run_scatter(&how, self, index, dp_leading_view(src, dp_indexed_shape(index)),
                          DP_ABSENT);
}

dp_status scatter_value_meta(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                             dp_scalar value) {
    int at;
    DP_TRY(dp_wrap_dim("dim", dim, self->impl->ndim, &at));
    if (index->impl->numel == 0) return DP_OK;
    DP_TRY(dp_check_range("value", value, self->impl->dtype));
    DP_TRY(dp_check_index_fits(index, "self", self, at));
    return dp_check_indexable("index", self, at);
}

dp_status scatter_value_impl(dp_tensor *self, int64_t dim, const dp_tensor *index, dp_scalar value,
                             gather_scatter_stub *kernel) {
    if (index->impl->numel == 0) return DP_OK;
    const dp_indexing how = {kernel, "aten::scatter_.value", "index", dp_indexed_dim(dim, self)};
    return dp_run_scatter(&how, self, index, dp_constant_like(self, dp_indexed_shape(index), value),
                          DP_ABSENT);
}

dp_status scatter_add_impl(dp_tensor *self, int64_t dim, const dp_tensor *index,
                           const dp_tensor *src, gather_scatter_stub *kernel) {
    if (index->impl->numel == 0) return DP_OK;
    const dp_indexing how = {kernel, "aten::scatter_add_", "index", dp_indexed_dim(dim, self)};
    return dp_run_scatter(&how, self, index, dp_leading_view(src, dp_indexed_shape(index)),
                          dp_int(1));
}

static dp_scalar alpha_for(dp_dtype dtype, dp_scalar alpha) {
    return dtype == DP_BOOL ? dp_bool(dp_as_double(alpha) != 0) : alpha;
}

static dp_status check_source(const dp_tensor *source, dp_ints shape, const dp_spec *slices) {
    const dp_ints sizes = dp_int_list(slices->sizes, slices->ndim);
    if (dp_same_ints(shape, sizes)) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE,
                   "source has shape %s; it must be %s, a slice of self for each index",
                   DP_SHAPE(source), dp_shape_text(sizes).text);
}

dp_status index_add_meta(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                         const dp_tensor *source, dp_scalar alpha) {
    int at;
    DP_TRY(dp_wrap_dim("dim", dim, self->impl->ndim, &at));
    DP_TRY(dp_check_same_dtype("source", source, "self", self));
    dp_spec slices;
    DP_TRY(index_select_meta(&slices, self, dim, index));
    DP_TRY(check_source(source, dp_shape_of(source->impl), &slices));
    DP_TRY(dp_check_scale_factor("alpha", alpha_for(slices.dtype, alpha), slices.dtype));
    return index->impl->numel ? dp_check_indexable("index", self, at) : DP_OK;
}

dp_status index_add_impl(dp_tensor *self, int64_t dim, const dp_tensor *index,
                         const dp_tensor *source, dp_scalar alpha, gather_scatter_stub *kernel) {
    if (index->impl->numel == 0) return DP_OK;
    const dp_indexing how = {kernel, "aten::index_add_", "index", dp_indexed_dim(dim, self)};
    return dp_run_scatter(&how, self, dp_view_along_dim(index, how.dim, self), source,
                          alpha_for(self->impl->dtype, alpha));
}

/* Checks the index of index_copy or index_fill, and describes the slices of self that it names. */
static dp_status describe_slices(dp_spec *slices, const dp_tensor *self, int64_t dim,
                                 const dp_tensor *index) {
    int at;
    DP_TRY(dp_wrap_dim("dim", dim, self->impl->ndim, &at));
    DP_TRY(dp_check_dtype("index", index->impl->dtype, DP_DTYPE_BIT(DP_I64)));
    DP_TRY(dp_check_index_vector(index));
    *slices = dp_spec_of(dp_indexed_shape(self), self->impl->dtype);
    slices->sizes[at] = index->impl->numel;
    return index->impl->numel ? dp_check_indexable("index", self, at) : DP_OK;
}

dp_status index_copy_meta(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                          const dp_tensor *source) {
    dp_spec slices;
    DP_TRY(describe_slices(&slices, self, dim, index));
    DP_TRY(dp_check_same_dtype("source", source, "self", self));
    return check_source(source, dp_indexed_shape(source), &slices);
}

dp_status index_copy_impl(dp_tensor *self, int64_t dim, const dp_tensor *index,
                          const dp_tensor *source, gather_scatter_stub *kernel) {
    if (index->impl->numel == 0) return DP_OK;
    const dp_indexing how = {kernel, "aten::index_copy_", "index", dp_indexed_dim(dim, self)};
    return dp_run_scatter(&how, self, dp_view_along_dim(index, how.dim, self), source, DP_ABSENT);
}

dp_status index_fill_meta(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                          dp_scalar value) {
    dp_spec slices;
    DP_TRY(describe_slices(&slices, self, dim, index));
    return dp_check_range("value", value, slices.dtype);
}

dp_status index_fill_impl(dp_tensor *self, int64_t dim, const dp_tensor *index, dp_scalar value,
                          gather_scatter_stub *kernel) {
    if (index->impl->numel == 0) return DP_OK;
    const dp_indexing how = {kernel, "aten::index_fill_.int_Scalar", "index",
                             dp_indexed_dim(dim, self)};
    dp_spec slices;
    DP_TRY(describe_slices(&slices, self, dim, index));
    dp_selection selection;
    DP_TRY(dp_select_along_dim(&selection, &how, self, dp_view_along_dim(index, how.dim, self)));
    selection.wraps = true;
    const dp_tensor *values = dp_constant_like(self, dp_int_list(slices.sizes, slices.ndim), value);
    return dp_run_selection(&selection, DP_INDEX_SCATTER, self, values, DP_ABSENT);
}

dp_tensor *dp_covered_part(const dp_tensor *src, const dp_tensor *index) {
    const dp_ints used = dp_indexed_shape(index);
    dp_tensor *part = dp_alias(src);
    for (int dim = 0; part && dim < used.count && dim < part->impl->ndim; dim++)
        if (used.ints[dim] != part->impl->sizes[dim])
            part = dp_narrow(part, dim, 0, used.ints[dim]);
    return part;
}

dp_tensor *dp_pad_to_src(const dp_tensor *covered, dp_ints sizes, const dp_tensor *index) {
    if (!covered || dp_same_ints(dp_shape_of(index->impl), sizes)) return dp_ref(covered);
    dp_tensor *whole = dp_zeros_ex(sizes, dp_options_of(covered));
    if (index->impl->numel == 0) return whole;
    dp_tensor *part = dp_covered_part(whole, index);
    return dp_copy_(part, dp_reshape(covered, dp_peek_sizes(part))) ? whole : NULL;
}

dp_tensor *scatter_backward(const dp_tensor *grad, dp_ints sizes, int64_t dim,
                            const dp_tensor *index) {
    return dp_pad_to_src(dp_gather(grad, dim, index), sizes, index);
}
