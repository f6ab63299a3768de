/* Dropout: a Bernoulli mask is sampled, and then applied by a pointwise operator, which saves only
 * the mask. */
#include "ops/random/probabilities.h"
#include "ops_kernels.h"

dp_native_dropout_result native_dropout(const dp_tensor *input, double p, dp_scalar train) {
    const dp_options bools = {.dtype = DP_BOOL, .device = dp_device_of(input)};
    dp_tensor *output = NULL, *mask = NULL;
    if (!dp_is_absent(train) && !train.integer) {
        mask = dp_ones_ex(dp_peek_sizes(input), bools);
        output = dp_clone(input);
    } else if (dp_check_probability(p) == DP_OK &&
               dp_check_dtype("input", input->impl->dtype, DP_FLOATING_DTYPES) == DP_OK) {
        mask = dp_empty_ex(dp_peek_sizes(input), bools, DP_ANY_FORMAT);
        mask = dp_bernoulli_p_(mask, 1 - p);
        output = dp_apply_dropout_mask(input, mask, p == 1 ? 0 : 1 / (1 - p));
    }
    return (dp_native_dropout_result){output, mask};
}

static bool needs_mask(const dp_tensor *input, double p, bool train) {
    return train && p > 0 && p < 1 && input->impl->numel > 0;
}

dp_tensor *dropout(const dp_tensor *input, double p, bool train) {
    if (needs_mask(input, p, train)) return dp_native_dropout(input, p, dp_bool(true)).result0;
    if (dp_check_probability(p) != DP_OK) return NULL;
    const bool drops_all = train && p == 1 && input->impl->numel > 0;
    return drops_all ? dp_mul_scalar(input, dp_bool(false)) : dp_ref(input);
}

dp_tensor *feature_dropout(const dp_tensor *input, double p, bool train) {
    if (!needs_mask(input, p, train)) return dropout(input, p, train);
    const dp_impl *impl = input->impl;
    if (impl->ndim < 2)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "input has shape %s; it must be (N, C, ...)",
                            DP_SHAPE(input));
    if (dp_check_dtype("input", impl->dtype, DP_FLOATING_DTYPES) != DP_OK) return NULL;
    int64_t sizes[DP_MAX_DIMS];
    for (int dim = 0; dim < impl->ndim; dim++) sizes[dim] = dim < 2 ? impl->sizes[dim] : 1;
    dp_tensor *mask = dp_new_tensor(dp_int_list(sizes, impl->ndim), DP_BOOL, impl->device);
    return dp_apply_dropout_mask(input, dp_bernoulli_p_(mask, 1 - p), 1 / (1 - p));
}

static dp_tensor *write_back(dp_tensor *self, const dp_tensor *output) {
    return output && output->impl == self->impl ? self : dp_copy_(self, output);
}

dp_tensor *dropout_inplace(dp_tensor *self, double p, bool train) {
    return write_back(self, dropout(self, p, train));
}

dp_tensor *feature_dropout_inplace(dp_tensor *self, double p, bool train) {
    return write_back(self, feature_dropout(self, p, train));
}
