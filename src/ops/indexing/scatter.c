/* scatter, scatter_add and index_add. Their kernels work in place. */
#include "ops/indexing/indexing.h"

#include "ops/common/factor.h"
#include "ops/common/outputs.h"
#include "ops_kernels.h"

static dp_status check_target(dp_indexing *how, const dp_tensor *self, int64_t dim,
                              const char *name, const dp_tensor *source) {
    DP_TRY(dp_wrap_dim("dim", dim, self->impl->ndim, &how->dim));
    DP_TRY(dp_check_same_dtype(name, source, "self", self));
    return dp_check_no_self_overlap("self", self->impl);
}

static dp_status scatter_elements(dp_indexing how, dp_tensor *self, int64_t dim,
                                  const dp_tensor *index, const dp_tensor *src, dp_scalar alpha) {
    DP_TRY(check_target(&how, self, dim, "src", src));
    if (index->impl->numel == 0) return DP_OK;
    DP_TRY(dp_check_index_fits(index, "self", self, how.dim));
    DP_TRY(dp_check_index_fits(index, "src", src, -1));
    return dp_write_table(&how, self, index, dp_corner(src, dp_indexed_shape(index)), alpha);
}

dp_tensor *dp_run_scatter(dp_tensor *self, int64_t dim, const dp_tensor *index,
                          const dp_tensor *src, const dp_index_kernels *kernels) {
    const dp_indexing how = {kernels, "aten::scatter_.src", "index", 0};
    return scatter_elements(how, self, dim, index, src, DP_ABSENT) == DP_OK ? self : NULL;
}

dp_tensor *dp_run_scatter_add(dp_tensor *self, int64_t dim, const dp_tensor *index,
                              const dp_tensor *src, const dp_index_kernels *kernels) {
    const dp_indexing how = {kernels, "aten::scatter_add_", "index", 0};
    return scatter_elements(how, self, dim, index, src, dp_int(1)) == DP_OK ? self : NULL;
}

static dp_status add_slices(dp_indexing how, dp_tensor *self, int64_t dim, const dp_tensor *index,
                            const dp_tensor *source, dp_scalar alpha) {
    DP_TRY(check_target(&how, self, dim, "source", source));
    dp_spec slices;
    DP_TRY(index_select_meta(&slices, self, dim, index));
    const dp_ints sizes = dp_int_list(slices.sizes, slices.ndim);
    if (!dp_same_ints(dp_shape_of(source->impl), sizes))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "source has shape %s; it must be %s, a slice of self for each index",
                       DP_SHAPE(source), dp_shape_text(sizes).text);
    if (slices.dtype == DP_BOOL) alpha = dp_bool(dp_as_double(alpha) != 0);
    DP_TRY(dp_check_factor("alpha", alpha, slices.dtype));
    if (index->impl->numel == 0) return DP_OK;
    return dp_write_table(&how, self, dp_lay_along(index, how.dim, self), source, alpha);
}

dp_tensor *dp_run_index_add(dp_tensor *self, int64_t dim, const dp_tensor *index,
                            const dp_tensor *source, dp_scalar alpha,
                            const dp_index_kernels *kernels) {
    const dp_indexing how = {kernels, "aten::index_add_", "index", 0};
    return add_slices(how, self, dim, index, source, alpha) == DP_OK ? self : NULL;
}

dp_tensor *scatter_meta(dp_tensor *self, int64_t dim, const dp_tensor *index,
                        const dp_tensor *src) {
    return dp_run_scatter(self, dim, index, src, NULL);
}

dp_tensor *scatter_add_meta(dp_tensor *self, int64_t dim, const dp_tensor *index,
                            const dp_tensor *src) {
    return dp_run_scatter_add(self, dim, index, src, NULL);
}

dp_tensor *index_add_meta(dp_tensor *self, int64_t dim, const dp_tensor *index,
                          const dp_tensor *source, dp_scalar alpha) {
    return dp_run_index_add(self, dim, index, source, alpha, NULL);
}

dp_tensor *scatter(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                   const dp_tensor *src) {
    return dp_scatter_(dp_clone_ex(self, DP_CONTIGUOUS_FORMAT), dim, index, src);
}

dp_tensor *scatter_add(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                       const dp_tensor *src) {
    return dp_scatter_add_(dp_clone_ex(self, DP_CONTIGUOUS_FORMAT), dim, index, src);
}

dp_tensor *index_add(const dp_tensor *self, int64_t dim, const dp_tensor *index,
                     const dp_tensor *source, dp_scalar alpha) {
    return dp_index_add_ex_(dp_clone_ex(self, DP_CONTIGUOUS_FORMAT), dim, index, source, alpha);
}

/* What the index does not cover of src gets zeros. */
dp_tensor *scatter_backward(const dp_tensor *grad, dp_ints sizes, int64_t dim,
                            const dp_tensor *index) {
    dp_tensor *covered = dp_gather(grad, dim, index);
    if (!covered || dp_same_ints(dp_shape_of(index->impl), sizes)) return covered;
    dp_tensor *whole = dp_zeros_ex(sizes, dp_options_of(grad)), *corner = whole;
    if (index->impl->numel == 0) return whole;
    const dp_ints used = dp_indexed_shape(index);
    for (int each = 0; each < used.count && each < sizes.count; each++)
        corner = dp_narrow(corner, each, 0, used.ints[each]);
    return dp_copy_(corner, dp_reshape(covered, dp_peek_sizes(corner))) ? whole : NULL;
}
