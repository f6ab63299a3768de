/* scatter, scatter_add and index_add. Their kernels work in place. */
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

dp_status index_add_meta(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                         const dp_tensor *source, dp_scalar alpha) {
    int at;
    DP_TRY(dp_wrap_dim("dim", dim, self->impl->ndim, &at));
    DP_TRY(dp_check_same_dtype("source", source, "self", self));
    dp_spec slices;
    DP_TRY(index_select_meta(&slices, self, dim, index));
    const dp_ints sizes = dp_int_list(slices.sizes, slices.ndim);
    if (!dp_same_ints(dp_shape_of(source->impl), sizes))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "source has shape %s; it must be %s, a slice of self for each index",
                       DP_SHAPE(source), dp_shape_text(sizes).text);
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

/* The elements of src that the index does not cover get a gradient of zero. */
dp_tensor *scatter_backward(const dp_tensor *grad, dp_ints sizes, int64_t dim,
                            const dp_tensor *index) {
    dp_tensor *covered = dp_gather(grad, dim, index);
    if (!covered || dp_same_ints(dp_shape_of(index->impl), sizes)) return covered;
    dp_tensor *whole = dp_zeros_ex(sizes, dp_options_of(grad)), *slice = whole;
    if (index->impl->numel == 0) return whole;
    const dp_ints used = dp_indexed_shape(index);
    for (int each = 0; each < used.count && each < sizes.count; each++)
        slice = dp_narrow(slice, each, 0, used.ints[each]);
    return dp_copy_(slice, dp_reshape(covered, dp_peek_sizes(slice))) ? whole : NULL;
}
