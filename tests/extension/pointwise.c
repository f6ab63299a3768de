/* One expression gives an operator its kernels, its dtypes and its gradients. */
#include "extension/differences.h"
#include "my_ops_kernels.h"

#include <math.h>

dp_tensor *written_cpu(const dp_tensor *self) {
    return dp_add_scalar(self, dp_int(100));
}

dp_tensor *written_autograd(const dp_tensor *self) {
    return dp_mul_scalar(self, dp_int(5));
}

enum { FUNCTION_COUNT = 8 };

static double function(double x, double y, int which) {
    const double values[FUNCTION_COUNT] = {
        fabs(x) * sqrt(y),
        exp(x) - expm1(y),
        log(y) * log1p(y) / log2(y + x + 4),
        sin(x) * cos(y) + tan(x / 2),
        tanh(x) + erf(x) * erfc(y),
        pow(y, x) + pow(y, -1.5) + x * x - x * x * x,
        atan2(x, y) * M_PI + M_E,
        floor(x) + 2 * ceil(x) + 4 * trunc(x) + 8 * nearbyint(x) * y,
    };
    return values[which];
}

TEST(each_function_is_the_c_librarys) {
    enum { COUNT = 67 }; /* whole vectors, and a tail */
    for (int which = 0; which < FUNCTION_COUNT; which++) {
        const dp_tensor *x = sample(DP_F32, DP_INTS(COUNT), -2, 2);
        const dp_tensor *y = sample(DP_F32, DP_INTS(COUNT), 0.5, 2);
        const double *xs = values_of(x), *ys = values_of(y);
        double expected[COUNT];
        for (int i = 0; i < COUNT; i++) expected[i] = function(xs[i], ys[i], which);
        checking("function %d", which);
        assert_values(my_function(x, y, which), expected, ((tolerance){1e-5, 1e-5}));
        assert_values(my_function(dp_to(x, as(DP_F64)), y, which), expected,
                      ((tolerance){1e-13, 1e-13}));
    }
    assert_tensor(my_function(T("[0.5, 1.5]"), T("1"), 7), "[2, 25]"); /* halves round to even */
}

TEST(each_function_has_a_derivative) {
    assert_ok(my_register());
    for (int which = 0; which < FUNCTION_COUNT; which++)
        assert_gradients("my::function", ANY(2, 3), POSITIVE(3), dp_int(which));
}

TEST(inlined_operators_are_differentiated) {
    assert_ok(my_register());
    assert_gradients("my::mish", ANY(2, 3));
    assert_gradients("my::mish_", ANY(2, 3));
    assert_gradients("my::mish", GIVEN("f64 [-30, 0, 25]"));
    assert_gradients("my::masked", GIVEN("bool [[1], [0]]"), ANY(3));
    assert_gradients("my::scale", ANY(3), dp_float(0.3), dp_int(1), dp_bool(true));
}

TEST(an_inlined_operator_brings_its_stable_derivative) {
    dp_tensor *x = leaf("[-200, 200]"); /* exp overflows, in the alternative that is not chosen */
    assert_ok(dp_backward(dp_sum(my_mish(x))));
    assert_tensor(dp_grad(x), "[0, 1]");
}

TEST(nan_in_the_other_alternative_stays_out_of_the_gradient) {
    dp_tensor *x = leaf("[-1, 0, 4]"), *root = my_safe_root(x);
    assert_ok(dp_backward(dp_sum(root)));
    assert_tensor(root, "[0, 0, 2]");
    assert_tensor(dp_grad(x), "[0, 0, 0.25]");
}

TEST(a_written_derivative_wins_also_where_it_is_inlined) {
    dp_tensor *x = leaf("[-1, 2]"), *gate = leaf("[3, 4]"), *fixed = leaf("[5, 6]");
    dp_tensor *result = my_gated(x, gate, fixed);
    assert_ok(dp_backward(dp_sum(result)));
    assert_tensor(result, "[5, 14]");
    assert_string_equal(dp_grad_fn_name(result), "GatedBackward0");
    assert_tensor(dp_grad(x), "[30, 40]");
    assert_tensor(dp_grad(gate), "[0, 2]");
    assert_false(dp_has_grad(fixed));
    assert_false(dp_requires_grad(my_gated(ones(2), ones(2), fixed)));
}

TEST(precedence_is_pythons) {
    assert_tensor(my_precedence(T("i32 [1, 5, 5]"), T("i32 [2, 3, 3]"), T("i32 [7, -1, 4]")),
                  "i32 [-12, 32, -5]");
    assert_false(dp_requires_grad(my_precedence(leaf("1"), T("2"), T("7"))));
}

TEST(integers_are_exact_unless_the_expression_needs_floats) {
    assert_tensor(my_relu(T("i64 [9007199254740993, -1]")), "i64 [9007199254740993, 0]");
    assert_tensor(my_safe_root(T("i64 [4, -1]")), "[2, 0]");
}

TEST(a_comparison_gives_bools) {
    assert_tensor(my_is_nan(T("f16 [nan, inf, 0]")), "bool [1, 0, 0]");
    assert_tensor(my_is_nan(T("i8 [1, 0]")), "bool [0, 0]");
    assert_false(dp_requires_grad(my_is_nan(leaf("[1]"))));
}

TEST(a_scalar_promotes_unless_it_is_a_coefficient) {
    const dp_tensor *x = T("i32 [1, 2]");
    assert_tensor(my_scale(x), "i32 [2, 4]");
    assert_tensor(my_scale_ex(x, dp_float(0.5), dp_int(1), true), "[0.5, 0]");
    assert_fails(my_scale_ex(x, dp_int(1), dp_float(0.5), false), DP_ERROR_DTYPE, "shift is 0.5");
}

TEST(dtypes_says_what_is_accepted) {
    assert_tensor(my_scale(T("bf16 [1]")), "bf16 [2]");
    assert_fails(my_scale(T("i64 [1]")), DP_ERROR_DTYPE, "my::scale: self", "int64");
}

TEST(a_condition_stays_one_when_it_is_inlined) {
    assert_tensor(my_masked(T("bool [1, 0]"), T("i16 [5, 7]")), "i16 [11, 21]");
    assert_fails(my_masked(T("[1, 0]"), T("[5, 7]")), DP_ERROR_DTYPE, "my::masked: mask", "bool");
}

TEST(operands_may_be_laid_out_in_any_way) {
    const dp_tensor *x = sample(DP_F64, DP_INTS(5, 7), -2, 2);
    const double *expected = values_of(dp_mul(x, dp_tanh(dp_softplus(x))));
    FOR_EACH(how, arrangements) {
        checking("%s", arrangement_name(*how));
        assert_values(my_mish(arranged(x, *how)), expected, rounding_of(DP_F64));
        assert_values(my_mish_(arranged(x, *how)), expected, rounding_of(DP_F64));
        assert_values(my_mish_out(arranged(x, *how), x), expected, rounding_of(DP_F64));
    }
}

TEST(the_meta_device_gets_shape_and_dtype) {
    const dp_options shape_only = {.dtype = DP_I32, .device = dp_meta()};
    const dp_tensor *result =
        my_function(dp_ones_ex(DP_INTS(2, 1), shape_only), dp_ones_ex(DP_INTS(3), shape_only), 0);
    assert_shape(result, 2, 3);
    assert_int_equal(dp_dtype_of(result), DP_F32);
}

TEST(a_written_kernel_serves_every_form_on_its_key) {
    const char *expected = device.type == DP_CPU ? "[101]" : "[2]";
    assert_tensor(my_written(T("[1]")), expected);
    assert_tensor(my_written_(T("[1]")), expected);
}

TEST(a_written_autograd_kernel_serves_every_form) {
    dp_tensor *x = leaf("[1]");
    assert_ok(dp_backward(dp_add(my_written(x), my_written_(dp_clone(x)))));
    assert_tensor(dp_grad(x), "[10]");
}

TEST(each_setting_of_a_str_or_an_optional_argument_is_a_case_of_its_own) {
    assert_same(my_activate(T("[-1, 2]")), dp_gelu_ex(T("[-1, 2]"), "tanh"));
    assert_tensor(my_activate_ex(T("i8 [-1, 2]"), "relu", DP_ABSENT), "i8 [0, 2]");
    assert_tensor(my_activate_ex(T("i8 [-1, 2]"), "relu", dp_float(2)), "[0, 4]");
    assert_fails(my_activate_ex(ones(1), "tanh", DP_ABSENT), DP_ERROR_ARGUMENT, "my::activate",
                 "'gelu' or 'relu'");
    assert_ok(my_register());
    assert_gradients("my::activate", ANY(5));
    assert_gradients("my::activate_", ANY(5), dp_string_value("relu"), dp_float(3));
}

dp_status halve_check(dp_dtype dtype, DP_UNUSED const dp_tensor *self, dp_scalar times) {
    if (dp_as_double(times) >= 0) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "times is negative for %s", dp_dtype_name(dtype));
}

TEST(integers_may_have_their_own_expression_and_a_check_guards_both) {
    assert_tensor(my_halve(T("[-5, 6]")), "[-2.5, 3]");
    assert_tensor(my_halve_ex(T("i16 [-5, 6]"), dp_float(2.5)), "i16 [-2, 1]");
    assert_fails(my_halve_ex(T("u8 [1]"), dp_int(-1)), DP_ERROR_ARGUMENT, "my::halve",
                 "negative for uint8");
}

TEST(a_derived_gradient_has_a_derivative_too) {
    dp_tensor *x = leaf("f64 [0]");
    assert_close(dp_gradient_of(dp_gradient_of(my_mish(x), x, DP_CREATE_GRAPH), x, 0),
                 "f64 [0.64]");
}

static double chain(double x, double y, int mode) {
    const double values[] = {x * y, sin(x * 1e7) + y, exp(x * 50) * y};
    if (mode < 3) return values[mode];
    const bool adds = !(mode > 3 && x > 1) && (mode > 4 || y > 1);
    return tanh(erf(log1p(exp(tanh(x))) - y)) + (adds ? x : 0);
}

TEST(branches_and_passes_over_blocks_give_the_expression_in_place) {
    enum { COUNT = 1500 }; /* several blocks, and a part of one */
    const dp_tensor *y = sample(DP_F64, DP_INTS(COUNT), 0.5, 2);
    const double *ys = values_of(y);
    double *xs = new_values(COUNT), *expected = new_values(COUNT);
    for (int mode = 0; mode < 6; mode++) {
        for (int i = 0; i < COUNT; i++) {
            xs[i] = pow(i / 625.0, 3); /* the later angles are large */
            expected[i] = chain(xs[i], ys[i], mode);
        }
        checking("mode %d", mode);
        assert_values(my_chain_(from_values(xs, DP_F64, DP_INTS(COUNT)), y, dp_int(mode)), expected,
                      ((tolerance){1e-13, 1e-13}));
    }
}
