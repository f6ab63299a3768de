/* Dropout: a Bernoulli mask is sampled, and then applied by a pointwise operator, which saves only
 * the mask. */
#include "ops_kernels.h"

static dp_status check_probability(double p) {
    if (p >= 0 && p <= 1) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "p is %g; it must be from 0 to 1", p);
}

dp_native_dropout_result native_dropout(const dp_tensor *input, double p, dp_scalar train) {
    const dp_options bools = {.dtype = DP_BOOL, .device = dp_device_of(input)};
    dp_tensor *output = NULL, *mask = NULL;
    if (!dp_is_absent(train) && !train.integer) {
        mask = dp_ones_ex(dp_peek_sizes(input), bools);
        output = dp_clone(input);
    } else if (check_probability(p) == DP_OK &&
               dp_check_dtype("input", input->impl->dtype, DP_FLOATING_DTYPES) == DP_OK) {
        mask = dp_empty_ex(dp_peek_sizes(input), bools, DP_ANY_FORMAT);
        mask = dp_bernoulli_mask_(mask, 1 - p, DP_DEFAULT_GENERATOR);
        output = dp_apply_dropout_mask(input, mask, p == 1 ? 0 : 1 / (1 - p));
    }
    return (dp_native_dropout_result){output, mask};
}

dp_tensor *dropout(const dp_tensor *input, double p, bool train) {
    if (check_probability(p) != DP_OK) return NULL;
    if (!train || p == 0 || input->impl->numel == 0) return dp_ref(input);
    if (p == 1) return dp_mul_scalar(input, dp_bool(false));
    return dp_native_dropout(input, p, dp_bool(true)).result0;
}

dp_tensor *dropout_inplace(dp_tensor *self, double p, bool train) {
    const dp_tensor *output = dropout(self, p, train);
    return output && output->impl == self->impl ? self : dp_copy_(self, output);
}
