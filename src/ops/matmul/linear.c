#include "ops/matmul/matmul.h"
#include "ops_kernels.h"

/* Whether the bias goes into the addmm of the stacked rows, instead of being added to the result.
 * PyTorch also fuses a bias that is a matrix of one row or one column, even if that bias does not
 * broadcast to the result. */
static bool fuses_bias(const dp_impl *bias, dp_ints result) {
    if (bias->ndim != 2) return bias->ndim == 1;
    return (bias->sizes[0] == 1) != (bias->sizes[1] == 1) &&
           !dp_broadcasts_to(dp_shape_of(bias), result);
}

dp_tensor *linear(const dp_tensor *input, const dp_tensor *weight, const dp_tensor *bias) {
    const dp_impl *x = input->impl, *w = weight->impl;
    if (x->ndim == 0 || w->ndim == 0 || w->ndim > 2 ||
        x->sizes[x->ndim - 1] != w->sizes[w->ndim - 1])
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "input has shape %s and weight has shape %s; weight must be out x in, "
                            "and input end with in",
                            DP_SHAPE(input), DP_SHAPE(weight));
    if (dp_check_same_dtype("input", input, "weight", weight) != DP_OK) return NULL;
    if (x->ndim == 2 && w->ndim == 2)
        return bias == DP_NONE ? dp_mm(input, dp_t(weight)) : dp_addmm(bias, input, dp_t(weight));

    const int last = x->ndim - 1;
    dp_spec result = dp_spec_of(dp_shape_of(x), x->dtype);
    result.sizes[last] = w->sizes[0];
    if (bias == DP_NONE || w->ndim == 1 || !fuses_bias(bias->impl, dp_sizes_in(&result))) {
        dp_tensor *product = dp_matmul(input, dp_t(weight));
        return bias == DP_NONE ? product : dp_add_(product, bias);
    }
    int64_t row_count = 1;
    for (int dim = 0; dim < last; dim++) row_count *= x->sizes[dim];
    const dp_tensor *rows = dp_reshape(input, DP_INTS(row_count, x->sizes[last]));
    return dp_view(dp_addmm(bias, rows, dp_t(weight)), dp_sizes_in(&result));
}
