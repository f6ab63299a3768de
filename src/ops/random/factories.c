/* New tensors of random numbers, from the operators that sample in place. */
#include "ops/random/probabilities.h"
#include "ops_kernels.h"

#include <inttypes.h>

static dp_tensor *empty_floats(dp_ints size, dp_options options) {
    if (options.dtype && dp_check_dtype("dtype", options.dtype, DP_FLOATING_DTYPES) != DP_OK)
        return NULL;
    return dp_empty_ex(size, options, DP_ANY_FORMAT);
}

dp_tensor *rand_generator(dp_ints size, dp_generator *generator, dp_options options) {
    return dp_uniform_ex_(empty_floats(size, options), 0, 1, generator);
}

dp_tensor *rand_default(dp_ints size, dp_options options) {
    return rand_generator(size, DP_DEFAULT_GENERATOR, options);
}

dp_tensor *randn_generator(dp_ints size, dp_generator *generator, dp_options options) {
    return dp_normal_ex_(empty_floats(size, options), 0, 1, generator);
}

dp_tensor *randn_default(dp_ints size, dp_options options) {
    return randn_generator(size, DP_DEFAULT_GENERATOR, options);
}

dp_tensor *randint_generator(int64_t low, int64_t high, dp_ints size, dp_generator *generator,
                             dp_options options) {
    if (!options.dtype) options.dtype = DP_I64;
    return dp_integers_(dp_empty_ex(size, options, DP_ANY_FORMAT), low, high, generator);
}

dp_tensor *randint_default(int64_t low, int64_t high, dp_ints size, dp_options options) {
    return randint_generator(low, high, size, DP_DEFAULT_GENERATOR, options);
}

dp_tensor *randint_below(int64_t high, dp_ints size, dp_options options) {
    return randint_default(0, high, size, options);
}

dp_tensor *rand_like(const dp_tensor *self, dp_options options, dp_memory_format memory_format) {
    return dp_uniform_(dp_empty_like_ex(self, options, memory_format), 0, 1);
}

dp_tensor *randn_like(const dp_tensor *self, dp_options options, dp_memory_format memory_format) {
    return dp_normal_(dp_empty_like_ex(self, options, memory_format), 0, 1);
}

/* Sorts random keys, which every device can do in parallel. The probability that two of n keys are
 * equal, and so keep their order, is n^2 / 2^65. */
dp_tensor *randperm_generator(int64_t n, dp_generator *generator, dp_options options) {
    /* A dtype holds every integer from 0 up to this. */
    static const int64_t reach[] = {
        [DP_U8] = UINT8_MAX,  [DP_I8] = INT8_MAX,   [DP_I16] = INT16_MAX,
        [DP_I32] = INT32_MAX, [DP_I64] = INT64_MAX, [DP_F16] = 1 << 11,
        [DP_BF16] = 1 << 8,   [DP_F32] = 1 << 24,   [DP_F64] = 1LL << 53};
    const dp_dtype dtype = options.dtype ? options.dtype : DP_I64;
    if (dp_check_dtype("dtype", dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES) != DP_OK)
        return NULL;
    if (n < 0) return DP_FAIL_NULL(DP_ERROR_SHAPE, "n is %" PRId64 "; it cannot be negative", n);
    if (n - 1 > reach[dtype])
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "n is %" PRId64 ", but %s counts only to %" PRId64,
                            n, dp_dtype_name(dtype), reach[dtype]);
    const dp_options wanted = {.dtype = dtype, .pin_memory = options.pin_memory};
    options.dtype = DP_I64;
    const dp_tensor *keys = randint_generator(INT64_MIN, INT64_MAX, DP_INTS(n), generator, options);
    return dp_to(dp_sort(keys).indices, wanted);
}

dp_tensor *randperm_default(int64_t n, dp_options options) {
    return randperm_generator(n, DP_DEFAULT_GENERATOR, options);
}

dp_tensor *uniform(const dp_tensor *self, double from, double to, dp_generator *generator) {
    return dp_uniform_ex_(dp_empty_like(self), from, to, generator);
}

dp_tensor *normal_functional(const dp_tensor *self, double mean, double std,
                             dp_generator *generator) {
    return dp_normal_ex_(dp_empty_like(self), mean, std, generator);
}

dp_tensor *normal_out(dp_tensor *out, const dp_tensor *self, double mean, double std,
                      dp_generator *generator) {
    return dp_deliver(dp_target_of(out, true), normal_functional(self, mean, std, generator));
}

dp_tensor *bernoulli(const dp_tensor *self, dp_generator *generator) {
    const dp_dtype dtype = self->impl->dtype;
    if (dp_check_dtype("self", dtype, DP_FLOATING_DTYPES) != DP_OK ||
        dp_assert_probabilities(self, "bernoulli needs self to be from 0 to 1") != DP_OK)
        return NULL;
    const dp_options wide = {.dtype = dp_compute_dtype(dtype)};
    const dp_tensor *fractions =
        dp_uniform_ex_(dp_empty_like_ex(self, wide, DP_ANY_FORMAT), 0, 1, generator);
    return dp_gt_out(dp_empty_like(self), self, fractions);
}
