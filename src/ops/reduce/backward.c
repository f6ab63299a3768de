/* The gradients of reductions. They are composites, and so have higher derivatives. */
#include "ops/reduce/reduce.h"
#include "ops_kernels.h"
#include <math.h>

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

/* In 16 bits a slope may underflow, and a mean's rounding error may exceed the deviations. */
static dp_tensor *widened(const dp_tensor *tensor) {
    return dp_to_dtype(tensor, dp_compute_dtype(tensor->impl->dtype));
}

/* A root as a divisor. Where the root is 0 it has no derivative, and the quotient is 0. */
static dp_tensor *as_divisor(const dp_tensor *root) {
    return dp_masked_fill(widened(root), dp_eq_scalar(root, dp_int(0)), dp_float(INFINITY));
}

static dp_tensor *deviations_of(const dp_tensor *self, dp_ints dim) {
    self = widened(self);
    return dp_sub(self, dp_mean_dim_ex(self, dim, true, DP_ANY_DTYPE));
}

/* `factor * grad` for each degree of freedom, with the shape of `self`. */
static dp_tensor *per_degree_of_freedom(double factor, const dp_tensor *grad, const dp_tensor *self,
                                        dp_ints dim, dp_scalar correction, bool keepdim) {
    const int64_t count = self->impl->numel / dp_max_i64(grad->impl->numel, 1);
    const dp_tensor *share =
        dp_mul_scalar(widened(grad), dp_float(factor / dp_degrees_of_freedom(count, correction)));
    return dp_expand_reduced(share, dp_peek_sizes(self), dim, keepdim);
}

dp_tensor *var_backward(const dp_tensor *grad, const dp_tensor *self, dp_ints dim,
                        dp_scalar correction, bool keepdim) {
    return dp_mul(per_degree_of_freedom(2, grad, self, dim, correction, keepdim),
                  deviations_of(self, dim));
}

dp_tensor *std_backward(const dp_tensor *grad, const dp_tensor *self, const dp_tensor *spread,
                        dp_ints dim, dp_scalar correction, bool keepdim) {
    const dp_tensor *unit =
        dp_expand_reduced(as_divisor(spread), dp_peek_sizes(self), dim, keepdim);
    return dp_mul(per_degree_of_freedom(1, grad, self, dim, correction, keepdim),
                  dp_div(deviations_of(self, dim), unit));
}

/* The derivative of a norm of finite order, `sign(self) * abs(self / norm) ** (p - 1)`, or 0
 * where either is 0. The elements are divided first, so that no power overflows. */
static dp_tensor *norm_slopes(const dp_tensor *self, const dp_tensor *norm, double p, dp_ints dim,
                              bool keepdim) {
    if (p == 1) return dp_sign(self);
    const dp_ints sizes = dp_peek_sizes(self);
    dp_tensor *ratios = dp_div(self, dp_expand_reduced(as_divisor(norm), sizes, dim, keepdim));
    if (p == 2) return ratios;
    const dp_tensor *is_flat =
        dp_logical_or(dp_eq_scalar(self, dp_int(0)),
                      dp_expand_reduced(dp_eq_scalar(norm, dp_int(0)), sizes, dim, keepdim));
    const dp_tensor *bases = dp_masked_fill(dp_abs(ratios), is_flat, dp_int(1));
    return dp_mul(dp_masked_fill(dp_sign(self), is_flat, dp_int(0)),
                  dp_pow_scalar(bases, dp_float(p - 1)));
}

dp_tensor *vector_norm_backward(const dp_tensor *grad, const dp_tensor *self, const dp_tensor *norm,
                                dp_scalar ord, dp_ints dim, bool keepdim) {
    const double p = dp_as_double(ord);
    const dp_ints sizes = dp_peek_sizes(self);
    if (p == 0) return dp_zeros_like(self);
    if (!isinf(p))
        return dp_mul(dp_expand_reduced(grad, sizes, dim, keepdim),
                      norm_slopes(self, norm, p, dim, keepdim));
    const dp_tensor *ties = dp_eq(dp_abs(self), dp_expand_reduced(norm, sizes, dim, keepdim));
    return dp_mul(
        dp_evenly_distribute_backward(grad, dp_logical_or(ties, dp_isnan(self)), dim, keepdim),
        dp_sign(self));
}
