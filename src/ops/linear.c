#include "ops_kernels.h"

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

    /* Any other rank is one product too, over all the leading dimensions as rows. */
    dp_spec result = dp_spec_of(dp_shape_of(x), x->dtype);
    const int last = x->ndim - 1;
    int64_t row_count = 1;
    for (int dim = 0; dim < last; dim++) row_count *= x->sizes[dim];
    if (w->ndim == 2) result.sizes[last] = w->sizes[0];
    else result.ndim--;

    const bool fuses_bias = bias != DP_NONE && bias->impl->ndim <= 1 && w->ndim == 2;
    const dp_tensor *rows = dp_reshape(input, DP_INTS(row_count, x->sizes[last]));
    const dp_tensor *columns = w->ndim == 2 ? dp_t(weight) : dp_unsqueeze(weight, 1);
    dp_tensor *product = fuses_bias ? dp_addmm(bias, rows, columns) : dp_mm(rows, columns);
    product = dp_view(product, dp_int_list(result.sizes, result.ndim));
    return fuses_bias || bias == DP_NONE ? product : dp_add_(product, bias);
}
