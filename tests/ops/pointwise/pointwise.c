/* Pointwise operators against plain C, over dtypes, lengths and arrangements in memory. */
#include "support/tensors.h"

#include <math.h>

static double negative(double x) {
    return -x;
}

static double inverse(double x) {
    return 1 / x;
}

static double logistic(double x) {
    return 1 / (1 + exp(-x));
}

static double ramp(double x) {
    return x < 0 ? 0 : x;
}

static double soft_ramp(double x) {
    return x > 20 ? x : log1p(exp(x));
}

static const struct unary {
    const char *name;
    dp_tensor *(*plain)(const dp_tensor *);
    dp_tensor *(*in_place)(dp_tensor *);
    dp_tensor *(*out)(dp_tensor *, const dp_tensor *);
    double (*reference)(double);
    double low, high;
} unaries[] = {
    {"neg", dp_neg, dp_neg_, dp_neg_out, negative, -9, 9},
    {"reciprocal", dp_reciprocal, dp_reciprocal_, dp_reciprocal_out, inverse, 0.1, 9},
    {"sqrt", dp_sqrt, dp_sqrt_, dp_sqrt_out, sqrt, 0, 9},
    {"exp", dp_exp, dp_exp_, dp_exp_out, exp, -9, 9},
    {"log", dp_log, dp_log_, dp_log_out, log, 0.01, 9},
    {"log1p", dp_log1p, dp_log1p_, dp_log1p_out, log1p, -0.9, 9},
    {"tanh", dp_tanh, dp_tanh_, dp_tanh_out, tanh, -5, 5},
    {"sigmoid", dp_sigmoid, dp_sigmoid_, dp_sigmoid_out, logistic, -9, 9},
    {"relu", dp_relu, dp_relu_, dp_relu_out, ramp, -9, 9},
    {"softplus", dp_softplus, NULL, dp_softplus_out, soft_ramp, -9, 30},
};

static void check_unary(const struct unary *op, const dp_tensor *x, arrangement how) {
    DP_SCOPE;
    const dp_dtype dtype = dp_dtype_of(x);
    checking("%s of %s %s", op->name, arrangement_name(how), dp_dtype_name(dtype));
    double *expected = values_of(x);
    for (int64_t i = 0; i < dp_numel(x); i++) expected[i] = op->reference(expected[i]);
    dp_tensor *result = op->plain(arranged(x, how));
    assert_values(result, expected, rounding_of(dtype));
    assert_int_equal(dp_dtype_of(result), dtype);
    assert_values(op->out(arranged(x, how), x), expected, rounding_of(dtype));
    if (op->in_place) assert_values(op->in_place(arranged(x, how)), expected, rounding_of(dtype));
}

TEST(functions_match_the_c_library_in_every_variant) {
    FOR_EACH(op, unaries) FOR_EACH(dtype, floating_dtypes) FOR_EACH(how, arrangements) {
        check_unary(op, sample(*dtype, DP_INTS(5, 131), op->low, op->high), *how);
    }
}

TEST(functions_keep_nan_and_infinity_in_vector_lanes_and_in_the_tail) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0, -0.0, -1, -2, 1000, -1000};
    enum { COUNT = 9 * 15 };
    double values[COUNT];
    for (int i = 0; i < COUNT; i++) values[i] = specials[i % DP_COUNT(specials)];
    FOR_EACH(op, unaries) FOR_EACH(dtype, floating_dtypes) {
        check_unary(op, from_values(values, *dtype, DP_INTS(COUNT)), ROW_MAJOR);
    }
}

TEST(saturating_functions_do_not_overflow_on_the_way) {
    assert_tensor(dp_tanh(T("[-100, 100]")), "[-1, 1]");
    assert_tensor(dp_sigmoid(T("[-200, 200]")), "[0, 1]");
    assert_tensor(dp_softplus(T("[-200, 200]")), "[0, 200]");
    assert_close(dp_log1p(T("[1e-20]")), "[1e-20]");
    assert_close(dp_softplus_ex(T("[0, 1, 3]"), dp_int(2), dp_int(5)), "[0.3465736, 1.063464, 3]");
}

TEST(relu_keeps_nan_and_the_sign_of_zero) {
    assert_tensor(dp_reciprocal(dp_relu(T("[nan, -1, -0.0]"))), "[nan, inf, -inf]");
    assert_tensor(dp_relu(T("i8 [-128, 0, 127]")), "i8 [0, 0, 127]");
}

typedef enum operation { ADD, SUB, MUL, DIV, EQ, OPERATION_COUNT } operation;

/* The operands are small whole numbers, so that only a quotient is rounded. */
static void check_binary(operation op, const dp_tensor *a, const dp_tensor *b) {
    static dp_tensor *(*const calls[])(const dp_tensor *,
                                       const dp_tensor *) = {dp_add, dp_sub, dp_mul, dp_div, dp_eq};
    DP_SCOPE;
    double *expected = values_of(a);
    const double *other = values_of(b);
    for (int64_t i = 0, count = dp_numel(a); i < count; i++) {
        const double x = expected[i], y = other[i];
        expected[i] = (double[]){x + y, x - y, x * y, x / y, x == y}[op];
    }
    dp_tensor *result = calls[op](a, b);
    check_shape(HERE, result, dp_sizes(a));
    assert_values(result, expected, op == DIV ? rounding_of(dp_dtype_of(result)) : EXACTLY);
}

TEST(arithmetic_is_right_for_every_dtype_and_pair_of_arrangements) {
    FOR_EACH(dtype, all_dtypes) FOR_EACH(left, arrangements) FOR_EACH(right, arrangements) {
        if (*dtype == DP_BOOL) continue;
        DP_SCOPE;
        dp_tensor *a = arranged(sample(*dtype, DP_INTS(3, 5, 7), 6, 11), *left);
        dp_tensor *b = arranged(sample(*dtype, DP_INTS(3, 5, 7), 1, 6), *right);
        assert_ok(dp_copy_(a, dp_to(a, as(DP_I32))));
        assert_ok(dp_copy_(b, dp_to(b, as(DP_I32))));
        for (operation op = ADD; op < OPERATION_COUNT; op++) {
            checking("operation %d of %s, %s with %s", op, dp_dtype_name(*dtype),
                     arrangement_name(*left), arrangement_name(*right));
            check_binary(op, a, b);
        }
    }
}

TEST(every_length_is_covered_to_its_last_element) {
    static const int64_t edges[] = {0, 30, 62, 510, 1022, 32766, 100001};
    FOR_EACH(edge, edges) FOR_EACH(how, arrangements) for (int64_t more = 0; more < 5; more++) {
        DP_SCOPE;
        checking("%d elements, %s", (int)(*edge + more), arrangement_name(*how));
        check_binary(ADD, arranged(iota(*edge + more), *how), iota(*edge + more));
    }
}

TEST(operands_beyond_the_cache_are_covered_to_their_last_element) {
    enum { COUNT = 2000003 };
    static const dp_dtype dtypes[] = {DP_F32, DP_F64, DP_I64};
    FOR_EACH(dtype, dtypes) {
        DP_SCOPE;
        checking("%s", dp_dtype_name(*dtype));
        dp_tensor *x = counting(*dtype, DP_INTS(COUNT));
        double *expected = new_values(COUNT);
        for (int i = 0; i < COUNT; i++) expected[i] = i == 0;
        assert_values(dp_eq(x, dp_neg(x)), expected, EXACTLY);
        for (int i = 0; i < COUNT; i++) expected[i] = 2 * i;
        assert_values(dp_add_(x, x), expected, EXACTLY);
    }
}

TEST(large_operands_that_disagree_on_the_order_are_covered) {
    FOR_EACH(how, arrangements) {
        checking("%s", arrangement_name(*how));
        check_binary(ADD, iota(130, 515), arranged(iota(130, 515), *how));
        check_binary(ADD, arranged(iota(67, 3, 259), *how), iota(67, 3, 259));
        check_binary(ADD, iota(2, 3, 2, 3, 2, 3, 2, 3),
                     arranged(iota(2, 3, 2, 3, 2, 3, 2, 3), *how));
    }
}

TEST(bools_add_as_or_and_multiply_as_and) {
    assert_tensor(dp_add(T("bool [0, 0, 1, 1]"), T("bool [0, 1, 0, 1]")), "bool [0, 1, 1, 1]");
    assert_tensor(dp_mul(T("bool [0, 0, 1, 1]"), T("bool [0, 1, 0, 1]")), "bool [0, 0, 0, 1]");
}

TEST(numbers_and_alpha_take_their_places) {
    dp_tensor *x = T("[2, 4]"), *y = T("[1, 3]");
    assert_tensor(dp_add_ex(x, y, dp_float(0.5)), "[2.5, 5.5]");
    assert_tensor(dp_sub_ex(x, y, dp_int(2)), "[0, -2]");
    assert_tensor(dp_sub_ex(x, y, DP_DEFAULT), "[1, 1]");
    assert_tensor(dp_add_scalar_ex(x, dp_int(3), dp_int(2)), "[8, 10]");
    assert_tensor(dp_sub_scalar_ex(x, dp_int(3), dp_int(2)), "[-4, -2]");
    assert_tensor(dp_mul_scalar(x, dp_bool(true)), "[2, 4]");
    assert_tensor(dp_div_scalar(x, dp_int(0)), "[inf, inf]");
    assert_tensor(dp_add_ex(T("i32 [1]"), T("i32 [2]"), dp_int(-3)), "i32 [-5]");
}

TEST(nan_is_unequal_to_everything) {
    dp_tensor *x = T("[nan, 1, 2]");
    assert_tensor(dp_eq(x, x), "bool [0, 1, 1]");
    assert_tensor(dp_ne_scalar(x, dp_int(1)), "bool [1, 0, 1]");
    assert_tensor(dp_gt_scalar(x, dp_int(1)), "bool [0, 0, 1]");
    assert_tensor(dp_gt_scalar_(x, dp_int(1)), "[0, 0, 1]");
}

TEST(where_chooses_without_arithmetic) {
    assert_tensor(dp_where(T("bool [[1], [0]]"), T("[nan, 2]"), T("i64 7")), "[[nan, 2], [7, 7]]");
    assert_tensor(dp_where(T("bool [0, 1]"), T("bool [1, 1]"), T("bool 0")), "bool [0, 1]");
    assert_tensor(dp_where(T("bool 1"), T("i64 [9007199254740993]"), T("u8 [0]")),
                  "i64 [9007199254740993]");
}

TEST(operands_broadcast) {
    assert_tensor(dp_add(iota(3, 1), iota(1, 4)), "[[0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5]]");
    assert_tensor(dp_sub(iota(2), iota(2, 1, 1)), "[[[0, 1]], [[-1, 0]]]");
    assert_tensor(dp_mul(T("2"), T("3")), "6");
    assert_tensor(dp_mul(ones(1), ones(1, 1)), "[[1]]");
    assert_shape(dp_add(ones(0, 2), ones(1, 2)), 0, 2);
    assert_fails(dp_add(ones(0), ones(2)), DP_ERROR_SHAPE, "sizes 0 and 2");
    assert_fails(dp_mul(ones(2, 3), ones(4, 1, 2)), DP_ERROR_SHAPE, "aten::mul", "2x3", "4x1x2");
    assert_fails(dp_where(T("bool [1]"), ones(2), ones(3)), DP_ERROR_SHAPE, "self has shape 2",
                 "other has shape 3");
}

TEST(an_operand_may_be_one_element_repeated) {
    dp_tensor *x = T("[[[1, 2]], [[3, 4]]]");
    const dp_tensor *ten = dp_expand(T("10"), dp_sizes(x));
    assert_tensor(dp_sub(x, ten), "[[[-9, -8]], [[-7, -6]]]");
    assert_tensor(dp_sub(ten, x), "[[[9, 8]], [[7, 6]]]");
    assert_tensor(dp_lt(T("f64 2.5"), dp_to_dtype(x, DP_F64)), "bool [[[0, 0]], [[1, 1]]]");
    assert_tensor(dp_sub(T("[1]"), dp_expand(T("10"), DP_INTS(3))), "[-9, -9, -9]");
    assert_tensor(dp_sub_(x, ten), "[[[-9, -8]], [[-7, -6]]]");
}

TEST(a_result_is_dense_in_the_order_of_its_operands) {
    assert_strides(dp_neg(dp_t(ones(2, 3))), 1, 3);
    assert_strides(dp_add(ones(2), dp_t(ones(2, 3))), 1, 3);
    assert_strides(dp_add(ones(3, 2), dp_t(ones(2, 3))), 2, 1);
    assert_strides(dp_neg(arranged(ones(2, 3), EVERY_OTHER)), 3, 1);
}

TEST(a_cpu_tensor_without_dimensions_joins_any_device) {
    assert_tensor(dp_sub(T("[3, 4]"), on_cpu("1")), "[2, 3]");
    assert_tensor(dp_sub(on_cpu("i64 1"), T("[3, 4]")), "[-2, -3]");
    assert_tensor(dp_mul_(T("[3, 4]"), on_cpu("f64 2")), "[6, 8]");
}

/* As under autocast. The lengths are whole vectors, and one more. */
TEST(floats_of_16_and_32_bits_meet_in_float32) {
    for (int64_t length = 40000; length <= 40001; length++) {
        const dp_tensor *a = sample(DP_F32, DP_INTS(length), -4, 4);
        const dp_tensor *b = sample(DP_BF16, DP_INTS(length), -4, 4);
        const dp_tensor *c = sample(DP_F16, DP_INTS(length), -4, 4);
        const dp_tensor *wide_b = dp_to(b, as(DP_F32)), *wide_c = dp_to(c, as(DP_F32));
        assert_same(dp_sub(a, b), dp_sub(a, wide_b));
        assert_same(dp_sub(c, b), dp_sub(wide_c, wide_b));
        assert_same(dp_lt(c, a), dp_lt(wide_c, a));
        assert_same(dp_addcmul(b, a, c), dp_addcmul(wide_b, a, wide_c));
        assert_same(dp_add_(dp_clone(b), a), dp_to(dp_add(wide_b, a), as(DP_BF16)));
    }
}
