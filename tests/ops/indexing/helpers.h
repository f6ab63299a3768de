/* What the tests of the indexing and search operators share. */
#ifndef DP_TESTS_OPS_INDEXING_HELPERS_H
#define DP_TESTS_OPS_INDEXING_HELPERS_H

#include "support/tensors.h"

/* On CUDA these errors come at the next wait. */
#define assert_bad_index(call, ...)                                                                \
    assert_fails((call) ? dp_synchronize(device) : dp_error_code(), DP_ERROR_INDEX, __VA_ARGS__)
#define assert_refused(call, ...)                                                                  \
    assert_fails((call) ? dp_synchronize(device) : dp_error_code(), DP_ERROR_ARGUMENT, __VA_ARGS__)

static inline dp_tensor *typed(const char *text, dp_dtype dtype) {
    return dp_to(T(text), as(dtype));
}

/* Whole numbers from 0 to below `limit`, whose sums are exact in any order. */
static inline dp_tensor *whole(dp_dtype dtype, dp_ints sizes, int64_t limit) {
    return dp_to(dp_to(sample(DP_F64, sizes, 0, (double)limit - 0.01), as(DP_I64)), as(dtype));
}

static inline dp_tensor *gradient(const dp_tensor *result, const char *weights,
                                  const dp_tensor *input) {
    assert_ok(dp_backward(dp_sum(dp_mul(result, T(weights)))));
    return dp_grad(input);
}

#endif
