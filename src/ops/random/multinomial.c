/* multinomial. It computes in float64, so that rare categories keep their probability. */
#include "ops_kernels.h"

#include <inttypes.h>
#include <math.h>

static dp_status check_arguments(const dp_tensor *self, int64_t num_samples, bool replacement) {
    const dp_impl *impl = self->impl;
    DP_TRY(dp_check_dtype("self", impl->dtype, DP_FLOATING_DTYPES));
    if (impl->ndim < 1 || impl->ndim > 2 || impl->sizes[impl->ndim - 1] == 0)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "self has shape %s; it must be a vector or a matrix, with a category in "
                       "each row",
                       DP_SHAPE(self));
    if (num_samples < 1)
        return DP_FAIL(DP_ERROR_ARGUMENT, "num_samples is %" PRId64 "; it must be positive",
                       num_samples);
    if (replacement || num_samples <= impl->sizes[impl->ndim - 1]) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT,
                   "num_samples is %" PRId64 ", but self has shape %s and there is no replacement",
                   num_samples, DP_SHAPE(self));
}

/* The weights over the greatest of their row, so that no sum or quotient overflows. */
static dp_tensor *scaled_weights(const dp_tensor *self) {
    const dp_tensor *least = dp_amin_ex(self, DP_INTS(-1), true);
    const dp_tensor *greatest = dp_to_dtype(dp_amax_ex(self, DP_INTS(-1), true), DP_F64);
    dp_tensor *is_valid = dp_ge_scalar(least, dp_int(0));
    is_valid = dp_logical_and_(is_valid, dp_gt_scalar(greatest, dp_int(0)));
    is_valid = dp_logical_and_(is_valid, dp_lt_scalar(greatest, dp_float(INFINITY)));
    if (dp_assert_async_msg(dp_all(is_valid), "a row of self holds NaN, infinity or a negative "
                                              "number, or holds only zeros") != DP_OK)
        return NULL;
    return dp_div(self, greatest);
}

/* Inverts the cumulative distribution. A uniform sample is below 1, so its multiple of the total is
 * below the total. */
static dp_tensor *with_replacement(const dp_tensor *weights, int64_t num_samples,
                                   dp_generator *generator) {
    dp_spec shape = dp_spec_of(dp_shape_of(weights->impl), DP_F64);
    shape.sizes[shape.ndim - 1] = num_samples;
    const dp_tensor *sums = dp_cumsum(weights, -1);
    dp_tensor *points = dp_rand_generator_ex(dp_int_list(shape.sizes, shape.ndim), generator,
                                             dp_options_of(weights));
    points = dp_mul_(points, dp_narrow(sums, -1, -1, 1));
    return dp_searchsorted_ex(sums, points, false, true, NULL, DP_NONE);
}

/* An exponential race: each category arrives after a time whose rate is its weight. */
static dp_tensor *without_replacement(dp_tensor *weights, int64_t num_samples,
                                      dp_generator *generator) {
    const dp_tensor *times = dp_exponential_ex_(
        dp_empty_like_ex(weights, (dp_options){0}, DP_CONTIGUOUS_FORMAT), 1, generator);
    return dp_topk(dp_div_(weights, times), num_samples).indices;
}

dp_tensor *multinomial(const dp_tensor *self, int64_t num_samples, bool replacement,
                       dp_generator *generator) {
    if (check_arguments(self, num_samples, replacement) != DP_OK) return NULL;
    dp_tensor *weights = scaled_weights(self);
    if (!weights) return NULL;
    if (replacement || num_samples == 1) return with_replacement(weights, num_samples, generator);
    return without_replacement(weights, num_samples, generator);
}
