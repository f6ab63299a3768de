/* layer_norm and rms_norm, against plain loops in double. */
#include "support/tensors.h"

#include <math.h>

typedef struct expectation {
    double *out, *grad_input, *grad_weight, *grad_bias;
} expectation;

static const double eps = 0.125;

static expectation plain_norm(const dp_tensor *input, const dp_tensor *weight,
                              const dp_tensor *bias, const dp_tensor *grad, bool centers) {
    const int64_t length = dp_numel(weight), numel = dp_numel(input);
    const double *x = values_of(input), *w = values_of(weight), *b = values_of(bias),
                 *g = values_of(grad);
    const expectation e = {new_values(numel), new_values(numel), new_values(length),
                           new_values(length)};
    const double inverse_length = 1 / (double)length;
    for (int64_t at = 0; at < numel; at += length) {
        double mean = 0, variance = 0, mean_dy_gamma = 0, mean_dot_product = 0;
        for (int64_t i = 0; centers && i < length; i++) mean += x[at + i] * inverse_length;
        for (int64_t i = 0; i < length; i++) variance += pow(x[at + i] - mean, 2) * inverse_length;
        const double rstd = 1 / sqrt(variance + eps);
        for (int64_t i = 0; i < length; i++) {
            const double x_hat = (x[at + i] - mean) * rstd;
            e.out[at + i] = x_hat * w[i] + (centers ? b[i] : 0);
            e.grad_weight[i] += g[at + i] * x_hat;
            e.grad_bias[i] += g[at + i];
            mean_dy_gamma += centers ? g[at + i] * w[i] * inverse_length : 0;
            mean_dot_product += g[at + i] * w[i] * x_hat * inverse_length;
        }
        for (int64_t i = 0; i < length; i++)
            e.grad_input[at + i] =
                (g[at + i] * w[i] - mean_dy_gamma - (x[at + i] - mean) * rstd * mean_dot_product) *
                rstd;
    }
    return e;
}

/* For a sum of `count` terms near 1 in size, which may cancel. */
static tolerance summing(dp_dtype dtype, int64_t count) {
    tolerance allowed = rounding_of(dtype);
    allowed.absolute += rounding_of(dp_compute_dtype(dtype)).relative * sqrt((double)count);
    return allowed;
}

static void check_norms(dp_dtype dtype, dp_dtype parameters, int64_t rows, int64_t length,
                        arrangement how) {
    for (int centers = 0; centers < 2; centers++) {
        DP_SCOPE;
        checking("%s %s with %s, %dx%d, centers %d", arrangement_name(how), dp_dtype_name(dtype),
                 dp_dtype_name(parameters), (int)rows, (int)length, centers);
        dp_tensor *x = dp_require_grad(arranged(sample(dtype, DP_INTS(rows, length), -1, 2), how));
        dp_tensor *weight =
            dp_require_grad(arranged(sample(parameters, DP_INTS(length), -1, 1), how));
        dp_tensor *bias =
            dp_require_grad(arranged(sample(parameters, DP_INTS(length), -1, 1), how));
        dp_tensor *grad = arranged(sample(dtype, DP_INTS(rows, length), -1, 1), how);
        const expectation expected = plain_norm(x, weight, bias, grad, centers);

        dp_tensor *out = centers ? dp_layer_norm_ex(x, DP_INTS(length), weight, bias, eps, true)
                                 : dp_rms_norm_ex(x, DP_INTS(length), weight, dp_float(eps));
        assert_values(out, expected.out, summing(dtype, length));
        assert_ok(dp_backward_ex(out, grad, 0));
        assert_values(dp_grad(x), expected.grad_input, summing(dtype, length));
        assert_values(dp_grad(weight), expected.grad_weight, summing(parameters, rows * length));
        if (centers)
            assert_values(dp_grad(bias), expected.grad_bias, summing(parameters, rows * length));
    }
}

TEST(norms_and_their_gradients_are_right_in_every_dtype_and_arrangement) {
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(how, arrangements) {
        check_norms(*dtype, *dtype, 5, 37, *how);
        check_norms(*dtype, dp_compute_dtype(*dtype), 3, 16, *how);
    }
}

/* These shapes reach each of the GPU's warp and block reductions, and several layers or groups of
 * partial sums. */
TEST(norms_take_any_number_of_rows_of_any_length) {
    static const int64_t shapes[][2] = {{1, 1},   {700, 3},  {300, 129},
                                        {9, 768}, {3, 4100}, {2, 20001}};
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(shape, shapes) {
        check_norms(*dtype, *dtype, (*shape)[0], (*shape)[1], ROW_MAJOR);
    }
    check_norms(DP_F32, DP_F32, 140000, 2, ROW_MAJOR);
}

/* The CPU sums a partial vector of 16 elements, then up to three whole vectors, and then steps of
 * 64 elements. */
TEST(norms_count_each_element_of_a_row_once) {
    static const int64_t lengths[] = {15, 17, 48, 64, 65, 80, 81};
    FOR_EACH(length, lengths) {
        check_norms(DP_F32, DP_F32, 3, *length, MISALIGNED);
        check_norms(DP_F64, DP_F64, 3, *length, MISALIGNED);
    }
}

TEST(a_bias_needs_no_weight_and_a_huge_mean_does_not_overflow) {
    if (device.type != DP_CPU) skip_because("it tests how the CPU sums a row");
    const dp_tensor *x = filled(DP_F32, DP_INTS(128), 0x1p127);
    assert_same(dp_layer_norm_ex(x, DP_INTS(128), DP_NONE, iota(128), 1e-5, false), iota(128));
}

/* The CPU takes its shifted mean from a row's first 16 elements, and must notice when that estimate
 * is bad. */
TEST(a_row_may_begin_far_from_its_mean) {
    if (device.type != DP_CPU) skip_because("it tests how the CPU sums a row");
    enum { LENGTH = 1 << 16 };
    double *values = new_values(LENGTH);
    for (int i = 0; i < LENGTH; i++) values[i] = i < 16 ? 1000.1 : 0.3;
    const dp_tensor *x = from_values(values, DP_F32, DP_INTS(LENGTH));
    const dp_tensor *ones = filled(DP_F32, DP_INTS(LENGTH), 1);
    assert_values(dp_layer_norm_ex(x, DP_INTS(LENGTH), ones, ones, eps, false),
                  plain_norm(x, ones, ones, ones, true).out, rounding_of(DP_F32));
}

TEST(a_large_mean_does_not_swamp_the_variance) {
    dp_tensor *x = leaf("[16000000, 16000001, 16000000, 16000001]");
    const dp_native_layer_norm_result norm =
        dp_native_layer_norm(x, DP_INTS(4), DP_NONE, DP_NONE, 0);
    assert_tensor(norm.result0, "[-1, 1, -1, 1]");
    assert_tensor(norm.result2, "[2]");
    assert_ok(dp_backward_ex(norm.result0, T("[4, 0, 0, 0]"), 0));
    assert_tensor(dp_grad(x), "[4, 0, -4, 0]");

    /* The mean, 128.5, is no bfloat16. */
    x = leaf("bf16 [128, 129, 128, 129]");
    assert_ok(dp_backward_ex(dp_layer_norm_ex(x, DP_INTS(4), DP_NONE, DP_NONE, 0, true),
                             T("bf16 [4, 0, 0, 0]"), 0));
    assert_tensor(dp_grad(x), "bf16 [4, 0, -4, 0]");
}

TEST(squares_of_halves_are_taken_in_float) {
    dp_tensor *x = T("f16 [60000, -60000]");
    assert_tensor(dp_layer_norm(x, DP_INTS(2), DP_NONE, DP_NONE), "f16 [1, -1]");
    assert_tensor(dp_rms_norm(x, DP_INTS(2), DP_NONE), "f16 [1, -1]");
}

TEST(the_statistics_keep_the_dimensions_and_need_no_gradients) {
    dp_tensor *x = leaf("[[[0, 4], [0, 4]], [[3, 3], [3, 3]]]");
    const dp_native_layer_norm_result norm =
        dp_native_layer_norm(x, DP_INTS(2, 2), DP_NONE, DP_NONE, 0);
    assert_tensor(norm.result0, "[[[-1, 1], [-1, 1]], [[nan, nan], [nan, nan]]]");
    assert_tensor(norm.result1, "[[[2]], [[3]]]");
    assert_tensor(norm.result2, "[[[0.5]], [[inf]]]");
    assert_false(dp_requires_grad(norm.result1) || dp_requires_grad(norm.result2));
    assert_tensor(dp_native_layer_norm(T("f16 [1, 3]"), DP_INTS(2), DP_NONE, DP_NONE, 0).result1,
                  device.type == DP_CPU ? "f16 [2]" : "[2]");
}

TEST(only_the_gradients_that_are_wanted_are_computed) {
    dp_tensor *x = T("[[0, 4], [4, 2]]"), *weight = leaf("[1, 1]"), *bias = leaf("[0, 0]");
    assert_ok(
        dp_backward_ex(dp_layer_norm_ex(x, DP_INTS(2), weight, DP_NONE, 0, true), iota(2, 2), 0));
    assert_tensor(dp_grad(weight), "[2, -2]");
    assert_ok(dp_backward_ex(dp_layer_norm(x, DP_INTS(2), DP_NONE, bias), iota(2, 2), 0));
    assert_tensor(dp_grad(bias), "[2, 4]");
}

TEST(norms_take_no_rows_and_empty_rows) {
    dp_tensor *weight = leaf("[1, 2]");
    assert_ok(dp_backward(dp_sum(dp_layer_norm(ones(0, 2), DP_INTS(2), weight, DP_NONE))));
    assert_tensor(dp_grad(weight), "[0, 0]");
    const dp_native_layer_norm_result norm =
        dp_native_layer_norm(ones(1, 0), DP_INTS(0), DP_NONE, DP_NONE, 1);
    assert_tensor(norm.result1, "[[0]]");
    assert_tensor(norm.result2, "[[nan]]");
    assert_shape(dp_rms_norm(ones(3, 0), DP_INTS(0), ones(0)), 3, 0);
}

TEST(rms_norm_adds_the_epsilon_of_the_compute_type) {
    assert_close(dp_rms_norm(T("[1e-4]"), DP_INTS(1), DP_NONE), "[0.27819744]");
    assert_close(dp_rms_norm(T("f64 [1e-8]"), DP_INTS(1), T("i64 [1]")),
                 "f64 [0.5572396182109504]");
}

TEST(norms_refuse_operands_that_do_not_fit) {
    dp_tensor *x = ones(2, 3);
    assert_fails(dp_layer_norm(x, DP_INTS(2), DP_NONE, DP_NONE), DP_ERROR_SHAPE, "aten::layer_norm",
                 "2x3", "[2]");
    assert_fails(dp_rms_norm(x, DP_INTS(), DP_NONE), DP_ERROR_SHAPE, "aten::rms_norm", "[]");
    assert_fails(dp_rms_norm(x, DP_INTS(1, 2, 3), DP_NONE), DP_ERROR_SHAPE, "[1, 2, 3]");
    assert_fails(dp_layer_norm(x, DP_INTS(3), DP_NONE, ones(1, 3)), DP_ERROR_SHAPE,
                 "bias has shape 1x3");
    assert_fails(dp_layer_norm(x, DP_INTS(3), T("f64 [1, 1, 1]"), DP_NONE), DP_ERROR_DTYPE,
                 "weight is float64");
    assert_fails(dp_layer_norm(T("f16 [1]"), DP_INTS(1), T("f16 [1]"), ones(1)), DP_ERROR_DTYPE,
                 "bias is float32");
    assert_fails(dp_rms_norm(T("i64 [1]"), DP_INTS(1), DP_NONE), DP_ERROR_DTYPE, "input is int64");
}
