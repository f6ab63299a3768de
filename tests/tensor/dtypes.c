/* Dtypes: conversion between them, and which one a result has. */
#include "support/tensors.h"

#include <math.h>

TEST(dtypes_have_pytorchs_names_and_sizes) {
    static const char *const names[] = {"bool",  "uint8",   "int8",     "int16",   "int32",
                                        "int64", "float16", "bfloat16", "float32", "float64"};
    static const int sizes[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
    for (int i = 0; i < DP_COUNT(all_dtypes); i++) {
        assert_string_equal(dp_dtype_name(all_dtypes[i]), names[i]);
        assert_int_equal(dp_dtype_size(all_dtypes[i]), sizes[i]);
    }
    assert_null(dp_dtype_name(DP_ANY_DTYPE));
    assert_int_equal(dp_dtype_size((dp_dtype)99), -1);
}

TEST(every_pair_of_dtypes_converts_in_every_layout) {
    enum { ROWS = 3, COLUMNS = 211, COUNT = ROWS * COLUMNS };
    FOR_EACH(from, all_dtypes) FOR_EACH(to, all_dtypes) FOR_EACH(how, arrangements) {
        DP_SCOPE;
        checking("%s to %s, %s", dp_dtype_name(*from), dp_dtype_name(*to), arrangement_name(*how));
        double *values = new_values(COUNT);
        for (int i = 0; i < COUNT; i++) values[i] = i * 7 % 101;
        dp_tensor *source = from_values(values, *from, DP_INTS(ROWS, COLUMNS));
        for (int i = 0; i < COUNT && (*from == DP_BOOL || *to == DP_BOOL); i++)
            values[i] = values[i] != 0;
        dp_tensor *target = arranged(filled(*to, dp_sizes(source), 1), *how);
        assert_values(dp_copy_(target, source), values, EXACTLY);
        assert_values(dp_to(arranged(source, *how), as(*to)), values, EXACTLY);
    }
}

TEST(conversion_rounds_truncates_and_wraps_as_pytorch_does) {
    static const char *const cases[][2] = {
        {"[1.9, -1.9, 0.5, -0.5]", "i32 [1, -1, 0, 0]"},
        {"[0, -0.0, 0.1, nan, -inf]", "bool [0, 0, 1, 1, 1]"},
        {"f64 [1e-300]", "bool [1]"},
        {"i64 [256, 4294967296, 0]", "bool [1, 1, 0]"},
        {"i32 [256, 257, -1, 128]", "u8 [0, 1, 255, 128]"},
        {"u8 [127, 128, 255]", "i8 [127, -128, -1]"},
        {"i8 [-1, -128]", "i64 [-1, -128]"},
        {"i64 [16777217, 16777219]", "[16777216, 16777220]"},
        {"i32 [16777217]", "f64 [16777217]"},
        {"f64 [9007199254740992]", "i64 [9007199254740992]"},
        {"f64 [1e300, -1e300, 1e-300]", "[inf, -inf, 0]"},
    };
    FOR_EACH(each, cases) {
        checking("%s", (*each)[0]);
        assert_tensor(dp_to(T((*each)[0]), dp_options_of(T((*each)[1]))), (*each)[1]);
    }
}

TEST(narrowing_rounds_to_even_and_keeps_nan) {
    assert_values(dp_to(T("[2049, 2051, 2049.01, 65519, 65520, -1e9, nan]"), as(DP_F16)),
                  ((double[]){2048, 2052, 2050, 65504, INFINITY, -INFINITY, NAN}), EXACTLY);
    assert_values(dp_to(T("[0x1p-25, 0x1.01p-25, 0x3p-25, 0x1.ffep-15]"), as(DP_F16)),
                  ((double[]){0, 0x1p-24, 0x1p-23, 0x1p-14}), EXACTLY);
    assert_values(dp_to(T("[257, 259, 257.01, 3.4e38, nan]"), as(DP_BF16)),
                  ((double[]){256, 260, 258, INFINITY, NAN}), EXACTLY);

    /* All of the first one's payload is cut off, and the second one's would carry. */
    dp_tensor *nans = dp_from_data((uint32_t[]){0x7f800001, 0x7fffffff}, DP_F32, DP_INTS(2));
    assert_tensor(dp_to(dp_to(nans, as(DP_F32)), as(DP_F16)), "f16 [nan, nan]");
    assert_tensor(dp_to(dp_to(nans, as(DP_F32)), as(DP_BF16)), "bf16 [nan, nan]");
}

static double decode(int bits, int fraction_bits) {
    const int top = (1 << (15 - fraction_bits)) - 1, exponent = (bits & 0x7fff) >> fraction_bits;
    const double fraction = ldexp(bits & ((1 << fraction_bits) - 1), -fraction_bits);
    double size = exponent ? ldexp(1 + fraction, exponent - top / 2) : ldexp(fraction, 1 - top / 2);
    if (exponent == top) size = fraction != 0 ? NAN : INFINITY;
    return bits & 0x8000 ? -size : size;
}

TEST(every_half_widens_exactly_and_narrows_back) {
    enum { COUNT = 1 << 16 };
    static uint16_t patterns[COUNT];
    for (dp_dtype dtype = DP_F16; dtype <= DP_BF16; dtype++) {
        double *values = new_values(COUNT);
        for (int bits = 0; bits < COUNT; bits++) {
            patterns[bits] = (uint16_t)bits;
            values[bits] = decode(bits, dtype == DP_F16 ? 10 : 7);
        }
        dp_tensor *halves = dp_to(dp_from_data(patterns, dtype, DP_INTS(COUNT)), as(dtype));
        assert_values(dp_to(halves, as(DP_F32)), values, EXACTLY);
        assert_values(dp_to(dp_to(halves, as(DP_F32)), as(dtype)), values, EXACTLY);
    }
}

TEST(two_tensors_promote_by_pytorchs_table) {
    /* Indices into all_dtypes. */
    static const char *const table[] = {"0123456789", "1133456789", "2323456789", "3333456789",
                                        "4444456789", "5555556789", "6666666889", "7777778789",
                                        "8888888889", "9999999999"};
    for (int row = 0; row < DP_COUNT(table); row++) {
        for (int column = 0; column < DP_COUNT(table); column++) {
            const dp_dtype a = all_dtypes[row], b = all_dtypes[column];
            checking("%s with %s", dp_dtype_name(a), dp_dtype_name(b));
            assert_same(dp_mul(filled(a, DP_INTS(2), 1), filled(b, DP_INTS(2), 1)),
                        filled(all_dtypes[table[row][column] - '0'], DP_INTS(2), 1));
        }
    }
}

TEST(a_tensor_without_dimensions_counts_only_if_it_is_of_a_higher_kind) {
    static const char *const sums[][3] = {
        {"i32 [1]", "i64 5", "i32 [6]"},         {"f16 [1]", "f64 1", "f16 [2]"},
        {"i32 [1]", "f64 2.5", "f64 [3.5]"},     {"bool [1]", "i8 2", "i8 [3]"},
        {"u8 [200]", "i64 300", "u8 [244]"},     {"i32 1", "i64 5", "i64 6"},
        {"u8 [200]", "i8 [-1]", "i16 [199]"},    {"f16 [1]", "bf16 [1]", "[2]"},
        {"i64 [2049]", "f16 [1]", "f16 [2048]"}, {"bool [1, 0]", "bool [1, 0]", "bool [1, 0]"},
    };
    FOR_EACH(sum, sums) {
        checking("%s + %s", (*sum)[0], (*sum)[1]);
        assert_tensor(dp_add(T((*sum)[0]), T((*sum)[1])), (*sum)[2]);
        assert_tensor(dp_add(T((*sum)[1]), T((*sum)[0])), (*sum)[2]);
    }
}

TEST(a_plain_number_counts_only_if_it_is_of_a_higher_kind) {
    assert_tensor(dp_add_scalar(T("i32 [1]"), dp_float(2.5)), "[3.5]");
    assert_tensor(dp_add_scalar(T("u8 [200]"), dp_int(300)), "u8 [244]");
    assert_tensor(dp_add_scalar(T("bool [1]"), dp_int(1)), "i64 [2]");
    assert_tensor(dp_add_scalar(T("bool [0]"), dp_bool(true)), "bool [1]");
    assert_tensor(dp_add_scalar(T("f16 1"), dp_float(2)), "f16 3");
    assert_tensor(dp_add_scalar(T("f64 [0]"), dp_float(0.1)), "f64 [0.1]");
    assert_tensor(dp_add_scalar(T("i64 [0]"), dp_int(INT64_MAX)), "i64 [9223372036854775807]");
}

TEST(division_and_real_functions_turn_integers_into_float32) {
    assert_tensor(dp_div(T("i64 [7, 1, 0]"), T("i64 [2, 0, 0]")), "[3.5, inf, nan]");
    assert_tensor(dp_div(T("i32 [-2147483648]"), T("i32 [-1]")), "[2147483648]");
    assert_tensor(dp_div_scalar(T("u8 [7]"), dp_int(2)), "[3.5]");
    assert_tensor(dp_sqrt(T("i16 [9]")), "[3]");
    assert_tensor(dp_exp(T("bool [0]")), "[1]");
}

TEST(a_number_with_halves_is_computed_in_float_and_rounded_once) {
    assert_tensor(dp_mul_scalar(T("f16 [0.25]"), dp_float(131072)), "f16 [32768]");
    assert_tensor(dp_div_scalar(T("f16 [1024]"), dp_float(131072)), "f16 [0.0078125]");
    assert_tensor(dp_add_scalar(T("f16 [-60000]"), dp_float(70000)), "f16 [10000]");
    assert_tensor(dp_mul(T("131072"), T("f16 [0.25]")), "f16 [32768]");
    assert_tensor(dp_mul(T("f16 [0.25]"), on_cpu("131072")), "f16 [32768]");
}

TEST(a_comparison_is_with_the_number_as_the_tensor_would_hold_it) {
    assert_tensor(dp_ne_scalar(T("f16 [0.1]"), dp_float(0.1)), "bool [0]");
    assert_tensor(dp_ne_scalar(T("[0.1]"), dp_float(0.1)), "bool [0]");
    assert_tensor(dp_gt_scalar(T("i32 [1, 2]"), dp_float(1.5)), "bool [0, 1]");
    assert_tensor(dp_eq(T("i64 [9007199254740993]"), T("i64 [9007199254740992]")), "bool [0]");
}

TEST(integers_wrap) {
    assert_tensor(dp_add(T("i8 [127]"), T("i8 [1]")), "i8 [-128]");
    assert_tensor(dp_sub(T("u8 [0]"), T("u8 [1]")), "u8 [255]");
    assert_tensor(dp_neg(T("i32 [-2147483648]")), "i32 [-2147483648]");
    assert_tensor(dp_neg(T("i64 [-9223372036854775808]")), "i64 [-9223372036854775808]");
    assert_tensor(dp_mul_scalar(T("i64 [4611686018427387905]"), dp_int(4)), "i64 [4]");
}

TEST(a_coefficient_that_integer_operands_cannot_hold_is_refused) {
    dp_tensor *x = T("i8 [[1]]");
    assert_fails(dp_add_ex(x, x, dp_int(300)), DP_ERROR_ARGUMENT, "alpha is 300", "int8");
    assert_fails(dp_sub_scalar_ex(x, dp_int(1), dp_int(-200)), DP_ERROR_ARGUMENT, "alpha is -200");
    assert_fails(dp_addmm_ex(x, x, x, dp_int(128), dp_int(1)), DP_ERROR_ARGUMENT, "beta is 128");
    assert_fails(dp_addmm_ex(x, x, x, dp_int(1), dp_int(128)), DP_ERROR_ARGUMENT, "alpha is 128");
    assert_tensor(dp_add_ex(T("u8 [5]"), T("u8 [2]"), dp_int(-1)), "u8 [3]");
}

TEST(dtypes_that_an_operator_cannot_take_are_refused) {
    dp_tensor *truth = T("bool [1]"), *integer = T("i64 [1]");
    assert_fails(dp_sub(truth, truth), DP_ERROR_DTYPE, "aten::sub", "self is bool");
    assert_fails(dp_sub(integer, truth), DP_ERROR_DTYPE, "aten::sub", "other is bool");
    assert_fails(dp_neg(truth), DP_ERROR_DTYPE, "aten::neg", "bool");
    assert_fails(dp_softplus(integer), DP_ERROR_DTYPE, "aten::softplus", "int64", "float32");
    assert_fails(dp_add_ex(integer, integer, dp_float(0.5)), DP_ERROR_DTYPE, "alpha is 0.5");
    assert_fails(dp_where(integer, truth, truth), DP_ERROR_DTYPE, "condition is int64", "bool");
}
