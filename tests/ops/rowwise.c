/* The CPU takes short rows several at a time. Each must give exactly what it gives alone. */
#include "support/tensors.h"

#include <math.h>

enum { ROWS = 70 };

typedef dp_tensor *row_function(const dp_tensor *x);

/* Every seventh row has values that a kernel handles specially. */
static dp_tensor *mixed_rows(dp_dtype dtype, int64_t length) {
    static const double oddities[][2] = {
        /* the first 16, and the rest */
        {NAN, 1}, {-INFINITY, -INFINITY}, {1000.1, 0.3}, {3e38, -3e38}, {1, INFINITY}, {0, 0},
    };
    double *values = values_of(sample(dtype, DP_INTS(ROWS, length), -3, 3));
    for (int64_t row = 3; row < ROWS; row += 7)
        for (int64_t i = 0; i < length; i++)
            values[row * length + i] = oddities[row / 7 % DP_COUNT(oddities)][i >= 16];
    return from_values(values, dtype, DP_INTS(ROWS, length));
}

static void check_rows(row_function *function, dp_dtype dtype) {
    static const int64_t lengths[] = {1, 2, 7, 8, 16, 17, 40, 64, 100, 511, 512};
    FOR_EACH(length, lengths) {
        DP_SCOPE;
        const dp_tensor *x = mixed_rows(dtype, *length), *together = function(x);
        for (int row = 0; row < ROWS; row++) {
            checking("%s, row %d of length %d", dp_dtype_name(dtype), row, (int)*length);
            assert_same(dp_narrow(together, 0, row, 1), function(dp_narrow(x, 0, row, 1)));
        }
    }
}

static dp_tensor *reductions(const dp_tensor *x) {
    const dp_ints last = DP_INTS(1);
    return dp_stack(DP_TENSORS(dp_sum_dim(x, last), dp_amax(x, last), dp_amin(x, last)), 1);
}

TEST(reductions_of_floats) {
    check_rows(reductions, DP_F32);
}

static dp_tensor *with_gradient(const dp_tensor *result, const dp_tensor *input) {
    dp_tensor *gradient = dp_gradient_of(dp_sum(dp_mul(result, dp_detach(input))), input, 0);
    return dp_cat(DP_TENSORS(result, gradient), 1);
}

static dp_tensor *softmaxes(const dp_tensor *x) {
    x = dp_require_grad(dp_clone(x));
    const dp_tensor *probabilities = with_gradient(dp_softmax(x, 1), x);
    return dp_cat(DP_TENSORS(probabilities, with_gradient(dp_log_softmax(x, 1), x)), 1);
}

TEST(softmaxes_and_their_gradients) {
    FOR_EACH(dtype, floating_dtypes) check_rows(softmaxes, *dtype);
}

static dp_tensor *norms(const dp_tensor *x) {
    x = dp_require_grad(dp_clone(x));
    const dp_ints shape = DP_INTS(dp_size(x, 1));
    const dp_tensor *ramp = counting(dp_dtype_of(x), shape);
    const dp_native_layer_norm_result norm = dp_native_layer_norm(x, shape, ramp, ramp, 1e-5);
    return dp_cat(DP_TENSORS(with_gradient(norm.result0, x), norm.result1, norm.result2,
                             with_gradient(dp_rms_norm(x, shape, ramp), x)),
                  1);
}

TEST(norms_with_their_statistics_and_gradients) {
    FOR_EACH(dtype, floating_dtypes) check_rows(norms, *dtype);
}
