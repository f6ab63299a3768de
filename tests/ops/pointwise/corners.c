/* Where C's arithmetic is not PyTorch's, or would end the process. */
#include "support/tensors.h"

#include <float.h>
#include <math.h>

static dp_tensor *gradient_at(dp_tensor *(*f)(const dp_tensor *), const char *text) {
    dp_tensor *x = leaf(text);
    return dp_gradient_of(dp_sum(f(x)), x, 0);
}

TEST(division_rounds_as_it_is_told) {
    const dp_dtype dtypes[] = {DP_I8, DP_I64, DP_BF16, DP_F64};
    FOR_EACH(dtype, dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        const dp_options its = as(*dtype);
        const dp_tensor *a = dp_to(T("[7, -7, 7, -7, 6]"), its),
                        *b = dp_to(T("[2, 2, -2, -2, -2]"), its);
        assert_same(dp_div_mode(a, b, "floor"), dp_to(T("[3, -4, -4, 3, -3]"), its));
        assert_same(dp_div_mode(a, b, "trunc"), dp_to(T("[3, -3, -3, 3, -3]"), its));
        assert_same(dp_remainder(a, b), dp_to(T("[1, 1, -1, -1, 0]"), its));
        assert_same(dp_fmod(a, b), dp_to(T("[1, -1, 1, -1, 0]"), its));
    }
    assert_tensor(dp_div_mode(T("i64 [7]"), T("i64 [2]"), NULL), "[3.5]");
    assert_tensor(dp_div_mode(T("f64 [1, 1, -1]"), T("f64 [0.1, 0, inf]"), "floor"),
                  "f64 [9, inf, -1]");
    assert_fails(dp_div_mode(ones(1), ones(1), "round"), DP_ERROR_ARGUMENT,
                 "rounding_mode is 'round'", "'floor' or 'trunc'");
}

TEST(the_least_integer_over_minus_one_wraps) {
    const dp_tensor *const least[] = {T("i32 [-2147483648]"),
                                      dp_full_ex(DP_INTS(1), dp_int(INT64_MIN), as(DP_I64))};
    FOR_EACH(a, least) {
        const dp_tensor *b = dp_full_like(*a, dp_int(-1));
        assert_same(dp_div_mode(*a, b, "trunc"), *a);
        assert_same(dp_div_mode(*a, b, "floor"), *a);
        assert_same(dp_abs(*a), *a);
        assert_same(dp_remainder(*a, b), dp_zeros_like(b));
        assert_same(dp_fmod(*a, b), dp_zeros_like(b));
    }
}

/* On the CPU the call fails, and on a device the next wait. */
static dp_status outcome_of(const dp_tensor *result) {
    return result ? dp_synchronize(device) : dp_error_code();
}

TEST(integer_division_by_zero_is_an_error) {
    const dp_tensor *const divisors[] = {T("u8 [1, 0]"), T("i64 256")};
    FOR_EACH(zero, divisors) {
        dp_tensor *x = T("u8 [5, 6]");
        assert_fails(outcome_of(dp_remainder(x, *zero)), DP_ERROR_ARGUMENT, "aten::remainder",
                     "divided by 0");
        assert_fails(outcome_of(dp_fmod(x, *zero)), DP_ERROR_ARGUMENT, "aten::fmod", "by 0");
        assert_fails(outcome_of(dp_div_mode(x, *zero, "trunc")), DP_ERROR_ARGUMENT, "by 0");
        assert_fails(outcome_of(dp_div_mode_(x, *zero, "floor")), DP_ERROR_ARGUMENT, "by 0");
        assert_tensor(dp_select(x, 0, 1), device.type == DP_CPU ? "u8 6" : "u8 0");
    }
    assert_tensor(dp_div(T("i64 [1, 0]"), T("i64 [0, 0]")), "[inf, nan]");
}

TEST(integers_stay_exact_through_powers_and_rounding) {
    assert_tensor(dp_pow(T("i64 [2, 1, -1, -1, 0, 3]"), T("i64 [-1, -2, -3, -2, 0, 4]")),
                  "i64 [0, 1, -1, 1, 1, 81]");
    const dp_tensor *large = dp_pow_scalar(T("i64 [3]"), dp_int(39));
    assert_tensor(dp_eq_scalar(dp_round(dp_floor(large)), dp_int(4052555153018976267)), "bool [1]");
    assert_tensor(dp_round(T("[0.5, 1.5, 2.5, -0.5]")), "[0, 2, 2, -0]");
    assert_fails(dp_pow_scalar(large, dp_int(-1)), DP_ERROR_ARGUMENT, "negative powers");
}

TEST(bits_are_those_of_the_dtype) {
    assert_tensor(dp_bitwise_not(T("bool [0, 1]")), "bool [1, 0]");
    assert_tensor(dp_bitwise_not_(T("u8 [0, 5]")), "u8 [255, 250]");
    assert_tensor(dp_bitwise_xor(T("i8 [-1, 6]"), T("u8 [255, 3]")), "i16 [-256, 5]");
    assert_fails(dp_bitwise_and(ones(1), T("i8 [1]")), DP_ERROR_DTYPE, "self is float32");
    assert_fails(dp_bitwise_not(ones(1)), DP_ERROR_DTYPE, "self is float32");
}

TEST(bounds_and_extremes_keep_nan) {
    assert_tensor(dp_maximum(T("[nan, 1, 2]"), T("[1, nan, 3]")), "[nan, nan, 3]");
    assert_tensor(dp_minimum(T("[nan, 1, 2]"), T("[1, nan, 3]")), "[nan, nan, 2]");
    assert_tensor(dp_clamp(T("[nan, -1, 2]"), dp_int(0), dp_int(1)), "[nan, 0, 1]");
    assert_tensor(dp_clamp(T("i8 [-1, 2]"), DP_ABSENT, dp_float(0.5)), "[-1, 0.5]");
    assert_tensor(dp_clamp(T("i8 [-1, 2]"), dp_int(0), DP_ABSENT), "i8 [0, 2]");
    assert_fails(dp_clamp(ones(1), DP_ABSENT, DP_ABSENT), DP_ERROR_ARGUMENT, "both absent");
    assert_fails(dp_clamp(T("i8 [1]"), DP_ABSENT, dp_int(300)), DP_ERROR_ARGUMENT, "max is 300");
}

TEST(activations_saturate) {
    assert_tensor(dp_gelu_ex(T("[-30, 12, 30, inf]"), "tanh"), "[-0, 12, 30, inf]");
    assert_tensor(dp_gelu(T("[-inf, inf]")), "[-0, inf]");
    assert_tensor(gradient_at(dp_silu, "[-200, 200]"), "[-0, 1]");
    assert_fails(dp_gelu_ex(ones(1), "erf"), DP_ERROR_ARGUMENT, "approximate is 'erf'",
                 "'none' or 'tanh'");
}

TEST(the_slope_of_softplus_stays_finite_below_a_high_threshold) {
    dp_tensor *x = leaf("[-200, 0, 50, 100]");
    const dp_tensor *curve = dp_sum(dp_softplus_ex(x, dp_int(1), dp_int(1000)));
    const dp_tensor *slope = dp_gradient_of(curve, x, DP_CREATE_GRAPH);
    assert_tensor(slope, "[0, 0.5, 1, 1]");
    assert_tensor(dp_gradient_of(dp_sum(slope), x, 0), "[0, 0.25, 0, 0]");
}

static dp_tensor *maximum_with_zero(const dp_tensor *x) {
    return dp_maximum(x, T("[0]"));
}

static dp_tensor *clamped_at_zero(const dp_tensor *x) {
    return dp_clamp(x, dp_int(0), DP_ABSENT);
}

static dp_tensor *zeroth_power(const dp_tensor *x) {
    return dp_pow_scalar(x, dp_int(0));
}

TEST(kinks_have_pytorchs_gradients) {
    assert_tensor(gradient_at(dp_abs, "[0]"), "[0]");
    assert_tensor(gradient_at(maximum_with_zero, "[0]"), "[0.5]");
    assert_tensor(gradient_at(clamped_at_zero, "[0]"), "[0]");
    assert_tensor(gradient_at(zeroth_power, "[0]"), "[0]");
}

TEST(a_number_that_an_integer_dtype_cannot_hold_wraps_only_as_bits) {
    dp_tensor *x = T("u8 [50, 255]");
    assert_tensor(dp_bitwise_and_scalar(x, dp_int(0xF0F)), "u8 [2, 15]");
    assert_fails(dp_remainder_scalar(x, dp_int(300)), DP_ERROR_ARGUMENT, "300", "uint8");
    assert_fails(dp_bitwise_left_shift_scalar_(x, dp_int(257)), DP_ERROR_ARGUMENT, "257", "uint8");
    assert_fails(dp_hardtanh_(x, dp_int(-1), dp_int(1)), DP_ERROR_ARGUMENT, "min_val is -1");
    assert_tensor(x, "u8 [50, 255]");
}

TEST(erfinv_inverts_erf_out_to_the_last_number_below_1) {
    for (int bits = 1; bits <= 53; bits++) {
        const double sides[] = {ldexp(1, -19 * bits), 1 - ldexp(1, -bits)};
        const double *x = values_of(dp_erfinv(from_values(sides, DP_F64, DP_INTS(2))));
        checking("%d bits", bits);
        assert_true(fabs(erf(x[0]) / sides[0] - 1) < 8 * DBL_EPSILON);
        /* erfc magnifies a relative error by about 2x^2. */
        assert_true(fabs(erfc(x[1]) / (1 - sides[1]) - 1) <
                    8 * DBL_EPSILON * (1 + 2 * x[1] * x[1]));
    }
    assert_tensor(dp_erfinv(T("[-1, 1, 0, 1.5, nan]")), "[-inf, inf, 0, nan, nan]");
}

TEST(logit_stays_finite_under_an_eps_that_1_absorbs) {
    assert_close(dp_logit_ex(T("[0, 1]"), dp_float(1e-12)), "[-27.631021, 27.631021]");
}

TEST(equal_infinities_share_the_gradient_of_logaddexp) {
    dp_tensor *x = leaf("[-inf, inf, -inf]");
    const dp_tensor *sum = dp_logaddexp(x, T("[-inf, inf, 0]"));
    assert_tensor(sum, "[-inf, inf, 0]");
    assert_tensor(dp_gradient_of(dp_sum(sum), x, 0), "[0.5, 0.5, 0]");
}

TEST(isclose_tells_large_integers_apart) {
    const dp_tensor *x = T("i64 [1099511627776]"), *y = dp_add_scalar(x, dp_int(1000));
    assert_tensor(dp_isclose_ex(x, y, 0, 999, false), "bool [0]");
    assert_tensor(dp_isclose_ex(x, y, 0, 1000, false), "bool [1]");
}

TEST(an_activation_names_its_bad_argument) {
    assert_fails(dp_celu_ex(ones(2), dp_int(0)), DP_ERROR_ARGUMENT, "alpha is 0");
    assert_fails(dp_softshrink_ex(ones(2), dp_int(-1)), DP_ERROR_ARGUMENT, "lambd is -1");
    assert_fails(dp_glu(ones(2, 3), -1), DP_ERROR_SHAPE, "dimension -1", "even");
    assert_fails(dp_prelu(ones(2, 3), ones(2)), DP_ERROR_SHAPE, "weight", "1 or 3 slopes");
}
