/* The gradients of reductions. They are composites, and so have higher derivatives. */
#include "ops/reduce/reduce.h"
#include "ops_kernels.h"

/* The result of a reduction over a tensor with `sizes`, as keepdim would have shaped it. */
static dp_tensor *with_dims_kept(const dp_tensor *result, dp_ints sizes, dp_ints dim) {
    uint32_t dims;
    int64_t numel, kept[DP_MAX_DIMS];
    if (dp_check_sizes(sizes, &numel) != DP_OK || dp_reduced_dims(dim, sizes.count, &dims) != DP_OK)
        return NULL;
    for (int each = 0; each < sizes.count; each++)
        kept[each] = dims >> each & 1 ? 1 : sizes.ints[each];
    return dp_reshape(result, dp_int_list(kept, sizes.count));
}

dp_tensor *expand_reduced(const dp_tensor *self, dp_ints sizes, dp_ints dim, bool keepdim) {
    return dp_expand(keepdim ? self : with_dims_kept(self, sizes, dim), sizes);
}

dp_tensor *evenly_distribute_backward(const dp_tensor *self, const dp_tensor *mask, dp_ints dim,
                                      bool keepdim) {
    /* A count may be too large for 16 bits. */
    const dp_dtype dtype = self->impl->dtype;
    const dp_tensor *counts = dp_sum_dim_ex(mask, dim, keepdim, DP_ANY_DTYPE);
    const dp_tensor *quotients = dp_div(dp_to_dtype(self, dp_compute_dtype(dtype)), counts);
    return dp_mul(
        dp_expand_reduced(dp_to_dtype(quotients, dtype), dp_peek_sizes(mask), dim, keepdim), mask);
}

/* For each of the `length` factors along `dim`, `scale` times the product of the others. The others
 * are the factor's partner in the other half, and all the other pairs. The product of the other
 * pairs is the same problem at half the size. Nothing is divided, so zeros are no special case, in
 * this derivative or in any higher one. */
static dp_tensor *product_of_others(const dp_tensor *scale, const dp_tensor *factors, int64_t dim,
                                    int64_t length) {
    if (length == 1) return dp_ref(scale);
    DP_SCOPE;
    const int64_t half = dp_divide_up(length, 2);
    const dp_tensor *first = dp_narrow(factors, dim, 0, half);
    const dp_tensor *second = dp_narrow(factors, dim, half, length - half);
    if (length % 2) second = dp_cat(DP_TENSORS(second, dp_ones_like(scale)), dim);
    const dp_tensor *pairs = product_of_others(scale, dp_mul(first, second), dim, half);
    const dp_tensor *others = dp_cat(DP_TENSORS(dp_mul(pairs, second), dp_mul(pairs, first)), dim);
    return dp_escape(dp_narrow(others, dim, 0, length));
}

dp_tensor *prod_backward(const dp_tensor *grad, const dp_tensor *self, int64_t dim) {
    const dp_impl *input = self->impl;
    int index;
    if (dp_wrap_dim("dim", dim, input->ndim, &index) != DP_OK) return NULL;
    const dp_tensor *scale = with_dims_kept(grad, dp_shape_of(input), DP_INTS(dim));
    if (input->ndim == 0 || input->numel == 0) return dp_expand(scale, dp_shape_of(input));

    const dp_dtype wide = dp_compute_dtype(dp_promote(input->dtype, grad->impl->dtype));
    return product_of_others(dp_to_dtype(scale, wide), dp_to_dtype(self, wide), dim,
                             input->sizes[index]);
}

dp_tensor *var_backward(const dp_tensor *grad, const dp_tensor *self, dp_ints dim,
                        dp_scalar correction, bool keepdim) {
    const int64_t count = self->impl->numel / dp_max_i64(grad->impl->numel, 1);
    /* In 16 bits the slope may underflow, and the mean's rounding error may exceed the
     * deviations. */
    const dp_dtype wide = dp_compute_dtype(self->impl->dtype);
    self = dp_to_dtype(self, wide);
    grad = dp_to_dtype(grad, wide);
    const dp_tensor *mean = dp_mean_dim_ex(self, dim, true, DP_ANY_DTYPE);
    const dp_tensor *slope =
        dp_mul_scalar(grad, dp_float(2 / dp_degrees_of_freedom(count, correction)));
    return dp_mul(dp_expand_reduced(slope, dp_peek_sizes(self), dim, keepdim), dp_sub(self, mean));
}
