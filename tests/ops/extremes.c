/* Results that a dtype holds, though a plain formula would overflow or underflow on the way. */
#include "support/tensors.h"

#include <float.h>
#include <math.h>

static const dp_dtype wide_ranged[] = {DP_BF16, DP_F32, DP_F64};
static const int graph_flags[] = {0, DP_CREATE_GRAPH};

/* The exponent of the greatest power of two in the dtype. */
static int top_of(dp_dtype dtype) {
    return dtype == DP_F64 ? DBL_MAX_EXP - 1 : dtype == DP_F16 ? 15 : FLT_MAX_EXP - 1;
}

static dp_tensor *in(dp_dtype dtype, const char *text) {
    return dp_to(T(text), as(dtype));
}

static dp_tensor *times_two_to(const dp_tensor *x, int exponent) {
    return dp_mul_scalar(x, dp_float(ldexp(1, exponent)));
}

static dp_tensor *norm_of(const dp_tensor *x, const dp_tensor *weight, bool centers, double eps) {
    const dp_ints shape = DP_INTS(dp_size(x, -1));
    return centers ? dp_layer_norm_ex(x, shape, weight, DP_NONE, eps, true)
                   : dp_rms_norm_ex(x, shape, weight, dp_float(eps));
}

TEST(a_norm_takes_elements_whose_squares_overflow) {
    assert_close(dp_rms_norm(T("[3e19, -4e19]"), DP_INTS(2), DP_NONE), "[0.84852814, -1.13137085]");
    const dp_native_layer_norm_result norm =
        dp_native_layer_norm(T("[3e38, -1e38]"), DP_INTS(2), T("[2, 3]"), T("[10, 20]"), 1e-5);
    assert_close(norm.result0, "[12, 17]");
    assert_close(norm.result1, "[1e38]");
    assert_close(times_two_to(norm.result2, 127), "[0.85070592]");
}

/* Without eps, a norm does not see the scale of its row, and its gradient varies inversely. */
static void check_scaled_row(dp_dtype dtype, int64_t length, int exponent, bool centers,
                             int flags) {
    DP_SCOPE;
    checking("%s, %d long, 2^%d, centers %d, flags %d", dp_dtype_name(dtype), (int)length, exponent,
             centers, flags);
    const dp_ints sizes = DP_INTS(3, length);
    dp_tensor *plain = dp_require_grad(sample(dtype, sizes, -1.9, 1.9));
    dp_tensor *weight = dp_require_grad(sample(dtype, DP_INTS(length), 0.5, 1));
    const dp_tensor *grad = sample(dtype, sizes, -1, 1);
    const double factors[] = {1, ldexp(1, exponent), 1};
    const dp_tensor *scales = from_values(factors, dtype, DP_INTS(3, 1));
    dp_tensor *scaled = dp_require_grad(dp_mul(dp_detach(plain), scales));

    const double error = 4 * rounding_of(dtype).relative;
    const tolerance allowed = {error, 4 * error};
    const dp_tensor *found[3], *expected[3];
    for (int side = 0; side < 2; side++) {
        const dp_tensor *x = side ? scaled : plain, **results = side ? found : expected;
        results[0] = norm_of(x, weight, centers, 0);
        const dp_tensor *loss = dp_sum(dp_mul(results[0], grad));
        results[1] = dp_gradient_of(loss, x, flags | DP_RETAIN_GRAPH);
        results[2] = dp_gradient_of(loss, weight, flags);
    }
    found[1] = dp_mul(found[1], scales);
    for (int i = 0; i < 3; i++) assert_values(found[i], values_of(expected[i]), allowed);
}

TEST(norms_and_their_gradients_take_rows_of_any_scale) {
    const int64_t lengths[] = {7, 64, 1001, 4096, 20000};
    FOR_EACH(dtype, wide_ranged) FOR_EACH(length, lengths) FOR_EACH(flags, graph_flags) {
        const int top = top_of(*dtype), exponents[] = {top, top / 2 + 2, -top * 3 / 4};
        FOR_EACH(exponent, exponents)
        for (int centers = 0; centers < 2; centers++)
            check_scaled_row(*dtype, *length, *exponent, centers, *flags);
    }
}

TEST(a_huge_row_of_one_value_has_only_eps_for_a_variance) {
    const int64_t lengths[] = {3, 100, 1001};
    FOR_EACH(dtype, wide_ranged) FOR_EACH(length, lengths) FOR_EACH(flags, graph_flags) {
        checking("%s, %d long, flags %d", dp_dtype_name(*dtype), (int)*length, *flags);
        dp_tensor *x =
            dp_require_grad(filled(*dtype, DP_INTS(*length), ldexp(1.5, top_of(*dtype))));
        const dp_tensor *x_hat = norm_of(x, DP_NONE, true, 0.25);
        assert_values(x_hat, new_values(*length), EXACTLY);
        double *slopes = new_values(*length);
        slopes[0] = 2, slopes[1] = -2;
        const dp_tensor *gap = dp_sub(dp_select(x_hat, 0, 0), dp_select(x_hat, 0, 1));
        assert_values(dp_gradient_of(gap, x, *flags), slopes, rounding_of(*dtype));
    }
}

TEST(a_row_that_is_not_finite_still_gives_nan) {
    assert_tensor(norm_of(T("[[inf, 1], [nan, 1], [0, 0]]"), DP_NONE, false, 0),
                  "[[nan, 0], [nan, nan], [nan, nan]]");
    assert_tensor(norm_of(T("[[inf, inf], [nan, 1], [1, 1]]"), DP_NONE, true, 0),
                  "[[nan, nan], [nan, nan], [nan, nan]]");
}

TEST(a_mean_or_a_sum_may_overflow_on_the_way) {
    const int64_t counts[] = {2, 16, 1000, 70000};
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(count, counts) for (int dim = 0; dim < 2; dim++) {
        DP_SCOPE;
        checking("%s, %d along %d", dp_dtype_name(*dtype), (int)*count, dim);
        const double most = ldexp(1.5, top_of(*dtype));
        dp_tensor *x = filled(*dtype, dim ? DP_INTS(16, *count) : DP_INTS(*count, 16), most);
        const dp_tensor *each = filled(*dtype, DP_INTS(16), most);
        assert_same(dp_mean_dim(x, DP_INTS(dim)), each);
        assert_same(dp_var_ex(x, DP_INTS(dim), DP_ABSENT, false), dp_zeros_like(each));
        assert_ok(dp_neg_(dp_narrow(x, dim, *count / 2, *count / 2)));
        assert_same(dp_sum_dim(x, DP_INTS(dim)), dp_zeros_like(each));
    }
    assert_tensor(dp_mean(T("f64 [1e308, inf]")), "f64 inf");
    assert_tensor(dp_sum(T("f64 [1e308, 1e308]")), "f64 inf");
}

TEST(a_variance_may_overflow_on_the_way) {
    FOR_EACH(dtype, floating_dtypes) for (int dim = 0; dim < 2; dim++) {
        checking("%s along %d", dp_dtype_name(*dtype), dim);
        const int root = top_of(*dtype) / 2;
        const dp_tensor *signs = dp_repeat(in(*dtype, "[[1], [-1]]"), DP_INTS(500, 16));
        const dp_tensor *x = times_two_to(dim ? dp_contiguous(dp_t(signs)) : signs, root);
        assert_values(dp_var_ex(x, DP_INTS(dim), dp_int(0), false),
                      values_of(filled(*dtype, DP_INTS(16), ldexp(1, 2 * root))),
                      rounding_of(*dtype));
    }
}

TEST(an_integer_exponent_keeps_its_parity) {
    const int64_t odd[] = {(1 << 24) + 1, -(1 << 24) - 1, (INT64_C(1) << 53) + 1, INT64_MAX};
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(exponent, odd) {
        checking("%s to %g", dp_dtype_name(*dtype), (double)*exponent);
        const dp_tensor *x = in(*dtype, "[-1, 1]");
        assert_same(dp_pow_scalar(x, dp_int(*exponent)), x);
        assert_same(dp_pow_scalar(x, dp_int(*exponent - 1)), dp_abs(x));
        assert_same(dp_pow(x, dp_full_ex(DP_INTS(2), dp_int(*exponent), as(DP_I64))), x);
    }
    assert_tensor(dp_pow_scalar(T("[-1, -2, -0.5]"), dp_float(16777217)), "[-1, -inf, -0]");
    assert_tensor(dp_pow(T("bf16 [-1]"), T("i16 [257]")), "bf16 [-1]");
    FOR_EACH(flags, graph_flags) {
        dp_tensor *x = leaf("[-1]");
        assert_tensor(dp_gradient_of(dp_pow_scalar(x, dp_int((1 << 25) + 2)), x, *flags),
                      "[-33554432]");
        assert_tensor(dp_gradient_of(dp_pow_scalar(x, dp_int((1 << 25) + 1)), x, *flags),
                      "[33554432]");
    }
}

static dp_tensor *tanh_gelu(const dp_tensor *x) {
    return dp_gelu_ex(x, "tanh");
}

static dp_tensor *unbounded_softplus(const dp_tensor *x) {
    return dp_softplus_ex(x, dp_int(1), dp_float(INFINITY));
}

/* Far from 0, each of these is relu. */
static dp_tensor *(*const rectifiers[])(const dp_tensor *) = {
    tanh_gelu, dp_gelu, dp_silu, dp_mish, dp_softplus, unbounded_softplus, dp_relu};

/* Far from 0, each of these is constant. */
static dp_tensor *(*const saturating[])(const dp_tensor *) = {dp_sigmoid, dp_tanh, dp_erf, dp_erfc};

/* Each power of two from 1024 up, and infinity, with either sign. */
static dp_tensor *far_from_zero(dp_dtype dtype) {
    const int64_t count = top_of(dtype) - 8;
    double *values = new_values(2 * count);
    for (int i = 0; i < count; i++) {
        values[i] = i == count - 1 ? INFINITY : ldexp(1, 10 + i);
        values[count + i] = -values[i];
    }
    return dp_require_grad(from_values(values, dtype, DP_INTS(2 * count)));
}

TEST(activations_and_their_gradients_reach_their_limits) {
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(flags, graph_flags) {
        const dp_tensor *x = far_from_zero(*dtype);
        const double *steps = values_of(dp_mul_scalar(dp_gt_scalar(x, dp_int(0)), dp_int(8)));
        FOR_EACH(f, rectifiers) {
            checking("rectifier %d in %s", (int)(f - rectifiers), dp_dtype_name(*dtype));
            assert_values((*f)(x), values_of(dp_relu(x)), EXACTLY);
            const dp_tensor *total = dp_sum(dp_mul_scalar((*f)(x), dp_int(8)));
            assert_values(dp_gradient_of(total, x, *flags), steps, EXACTLY);
        }
        FOR_EACH(f, saturating) {
            checking("saturating %d in %s", (int)(f - saturating), dp_dtype_name(*dtype));
            assert_values(dp_gradient_of(dp_sum((*f)(x)), x, *flags), new_values(dp_numel(x)),
                          EXACTLY);
        }
    }
    dp_tensor *x = leaf("[1e19, nan]");
    assert_tensor(dp_gradient_of(dp_sum(tanh_gelu(x)), x, 0), "[1, nan]");
}

TEST(the_gradients_of_atan2_square_nothing_large_or_small) {
    FOR_EACH(flags, graph_flags) {
        dp_tensor *y = leaf("[3e20, 3e-25, inf, 1, 0, nan, inf]");
        dp_tensor *x = leaf("[4e20, 4e-25, 1, -inf, 0, inf, nan]");
        const dp_tensor *angles = dp_sum(dp_atan2(y, x));
        assert_close(dp_gradient_of(angles, y, *flags | DP_RETAIN_GRAPH),
                     "[1.6e-21, 1.6e24, 0, 0, 0, nan, nan]");
        assert_close(dp_gradient_of(angles, x, *flags), "[-1.2e-21, -1.2e24, 0, 0, 0, nan, nan]");
    }
}

TEST(a_power_that_has_vanished_has_no_slope) {
    dp_tensor *x = leaf("[0.5, 2, inf]"), *y = leaf("[inf, -inf, -1]");
    assert_tensor(dp_gradient_of(dp_sum(dp_pow(x, y)), x, 0), "[0, 0, 0]");
    assert_tensor(dp_gradient_of(dp_sum(dp_pow(x, y)), y, 0), "[0, 0, 0]");
    assert_tensor(dp_gradient_of(dp_sum(dp_pow_scalar(x, dp_float(INFINITY))), x, 0),
                  "[0, inf, inf]");
}

/* As if the loss were one of many more in a mean. */
static dp_tensor *faint_gradient(const dp_tensor *loss, const dp_tensor *x) {
    return dp_gradient_of(times_two_to(loss, -14), x, 0);
}

TEST(mse_loss_rounds_only_its_results_to_16_bits) {
    enum { COUNT = 8192 };
    dp_tensor *x = dp_require_grad(filled(DP_F16, DP_INTS(COUNT), 1024));
    assert_same(faint_gradient(dp_mse_loss(x, dp_zeros_like(x)), x),
                filled(DP_F16, DP_INTS(COUNT), 0x1p-16));
    assert_tensor(dp_mse_loss(T("f16 [300, 0, 0, 0]"), T("f16 0")), "f16 22500");
}

TEST(the_gradient_of_var_rounds_only_its_result_to_16_bits) {
    dp_tensor *x = dp_require_grad(dp_repeat(T("f16 [1024, -1024]"), DP_INTS(4096)));
    assert_same(faint_gradient(dp_var_ex(x, DP_ABSENT, dp_int(0), false), x),
                times_two_to(dp_detach(x), -26));
    dp_tensor *close = leaf("bf16 [256, 258]");
    assert_tensor(dp_gradient_of(dp_var(close), close, 0), "bf16 [-2, 2]");
}

TEST(cross_entropy_with_a_soft_target_rounds_only_its_results_to_16_bits) {
    enum { ROWS = 256, CLASSES = 2048 };
    dp_tensor *logits = filled(DP_F16, DP_INTS(ROWS, CLASSES), 0);
    assert_ok(dp_fill_(dp_select(logits, 1, 0), dp_int(30)));
    dp_require_grad(logits);
    const dp_tensor *const targets[] = {filled(DP_I64, DP_INTS(ROWS), 1),
                                        filled(DP_F16, DP_INTS(ROWS, CLASSES), 1.0 / CLASSES)};
    FOR_EACH(target, targets) {
        const dp_tensor *loss =
            dp_cross_entropy_loss_ex(logits, *target, DP_NONE, DP_REDUCTION_MEAN, -100, 0.25);
        assert_int_equal(dp_dtype_of(loss), DP_F16);
        const dp_tensor *slopes = dp_gradient_of(times_two_to(loss, -6), logits, 0);
        /* The first class has all the probability, and next to none of the target. */
        assert_values(dp_select(dp_select(slopes, 0, 0), 0, 0), (double[]){0x1p-14},
                      ((tolerance){2 * epsilon_of(DP_F16), 0}));
    }
}
