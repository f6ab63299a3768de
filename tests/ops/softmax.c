/* softmax and log_softmax. */
#include "support/tensors.h"

#include <math.h>

static double *plain_log_softmax(const dp_tensor *x, int dim) {
    int64_t inner = 1;
    for (int later = dim + 1; later < dp_dim(x); later++) inner *= dp_size(x, later);
    const int64_t length = dp_size(x, dim);
    double *values = values_of(x);
    for (int64_t row = 0; row < dp_numel(x) / length; row++) {
        double *first = values + row / inner * length * inner + row % inner, total = 0;
        for (int64_t i = 0; i < length; i++) total += exp(first[i * inner]);
        for (int64_t i = 0; i < length; i++) first[i * inner] -= log(total);
    }
    return values;
}

static void check_softmaxes(dp_dtype dtype, dp_ints sizes, arrangement how) {
    DP_SCOPE;
    dp_tensor *x = arranged(sample(dtype, sizes, -3, 3), how);
    /* A result near 0 is the logarithm of a total near 1, and has that total's rounding. */
    tolerance allowed = rounding_of(dtype);
    allowed.absolute += rounding_of(dtype == DP_F64 ? DP_F64 : DP_F32).relative;
    for (int dim = 0; dim < sizes.count; dim++) {
        checking("%s %s along %d", arrangement_name(how), dp_dtype_name(dtype), dim);
        double *expected = plain_log_softmax(x, dim);
        assert_values(dp_log_softmax(x, dim), expected, allowed);
        for (int64_t i = 0; i < dp_numel(x); i++) expected[i] = exp(expected[i]);
        assert_values(dp_softmax(x, dim), expected, allowed);
        assert_same(dp_log_softmax(x, dim - sizes.count), dp_log_softmax(x, dim));
    }
}

TEST(softmaxes_are_right_along_every_dimension) {
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(how, arrangements) {
        check_softmaxes(*dtype, DP_INTS(3, 5, 37), *how);
    }
    check_softmaxes(DP_F32, DP_INTS(150, 300), ROW_MAJOR);
}

TEST(log_softmax_neither_overflows_nor_invents_numbers) {
    static const char *const cases[][2] = {
        {"[1000, 1000]", "[-0.69314718, -0.69314718]"},
        {"[1e30, 1e30]", "[-0.69314718, -0.69314718]"},
        {"[0, -200, -inf]", "[0, -200, -inf]"},
        {"[-inf, -inf]", "[nan, nan]"},
        {"[inf, 0]", "[nan, nan]"},
        {"[0, nan, 1]", "[nan, nan, nan]"},
        {"7", "0"},
        {"[]", "[]"},
    };
    FOR_EACH(each, cases) {
        checking("%s", (*each)[0]);
        assert_close(dp_log_softmax(T((*each)[0]), 0), (*each)[1]);
    }
    dp_tensor *masked = filled(DP_F32, DP_INTS(4098), -INFINITY);
    assert_ok(dp_zero_(dp_narrow(masked, 0, -2, 2)));
    assert_close(dp_narrow(dp_log_softmax(masked, 0), 0, -3, 3),
                 "[-inf, -0.69314718, -0.69314718]");
}

TEST(log_softmax_converts_first_when_given_a_dtype) {
    assert_close(dp_log_softmax_ex(T("i64 [1, 1]"), 0, DP_F32), "[-0.69314718, -0.69314718]");
    assert_close(dp_log_softmax_kernel(T("f16 [1, 1]"), 0, true), "[-0.69314718, -0.69314718]");
    assert_fails(dp_log_softmax(T("i64 [1]"), 0), DP_ERROR_DTYPE, "aten::log_softmax", "int64");
    assert_fails(dp_log_softmax(ones(2), 1), DP_ERROR_INDEX, "aten::log_softmax", "dim is 1");
    assert_fails(dp_log_softmax_kernel(ones(2), 0, true), DP_ERROR_DTYPE, "half_to_float");
}

TEST(softmax_neither_overflows_nor_invents_numbers) {
    static const char *const cases[][2] = {
        {"[1000, 1000]", "[0.5, 0.5]"},
        {"[-1e38, -1e38]", "[0.5, 0.5]"},
        {"[0, -200, -inf]", "[1, 0, 0]"},
        {"[-inf, -inf]", "[nan, nan]"},
        {"[inf, 0]", "[nan, nan]"},
        {"[0, nan, -inf]", "[nan, nan, nan]"},
        {"f16 [60000, -60000]", "f16 [1, 0]"},
        {"7", "1"},
        {"[]", "[]"},
    };
    FOR_EACH(each, cases) {
        checking("%s", (*each)[0]);
        assert_tensor(dp_softmax(T((*each)[0]), 0), (*each)[1]);
    }
    dp_tensor *masked = filled(DP_F32, DP_INTS(4098), -INFINITY);
    assert_ok(dp_zero_(dp_narrow(masked, 0, -2, 2)));
    assert_tensor(dp_narrow(dp_softmax(masked, 0), 0, -3, 3), "[0, 0.5, 0.5]");
}

/* Rows on each side of the CPU's vectors and steps, with the maximum at each place in turn. */
TEST(softmax_finds_the_maximum_anywhere_in_a_row) {
    static const int64_t lengths[] = {15, 16, 17, 32, 33, 48, 49, 64, 65, 80, 81, 150};
    FOR_EACH(length, lengths) {
        DP_SCOPE;
        check_softmaxes(DP_F32, DP_INTS(2, *length), MISALIGNED);
        check_softmaxes(DP_F64, DP_INTS(2, *length), MISALIGNED);
        double *values = new_values(*length * *length);
        for (int64_t i = 0; i < *length; i++) values[i * *length + i] = 1;
        const dp_tensor *identity = from_values(values, DP_F32, DP_INTS(*length, *length));
        assert_same(dp_softmax(dp_mul_scalar(identity, dp_int(1000)), 1), identity);
    }
}

TEST(small_probabilities_keep_their_precision_until_they_underflow) {
    if (device.type != DP_CPU) skip_because("it tests the CPU's own exponential");
    enum { COUNT = 5000 };
    double *values = new_values(COUNT), *expected = new_values(COUNT), total = 0;
    for (int i = 0; i < COUNT; i++) total += exp(values[i] = (float)(-0.023 * i));
    for (int i = 0; i < COUNT; i++) expected[i] = exp(values[i]) / total;
    assert_values(dp_softmax(from_values(values, DP_F32, DP_INTS(COUNT)), 0), expected,
                  ((tolerance){3 * epsilon_of(DP_F32), 0x1p-148}));
}

TEST(softmax_takes_any_number_of_rows_of_any_length) {
    assert_tensor(dp_select(dp_softmax(ones(70000, 2), 1), 0, -1), "[0.5, 0.5]");
    /* The sum is past what either 16-bit float can count to. */
    FOR_EACH(dtype, floating_dtypes) {
        assert_same(dp_softmax(filled(*dtype, DP_INTS(1, 1 << 17), 3), 1),
                    filled(*dtype, DP_INTS(1, 1 << 17), 0x1p-17));
    }
}

TEST(softmax_converts_first_when_given_a_dtype) {
    assert_tensor(dp_softmax_ex(T("i64 [1, 1]"), 0, DP_F64), "f64 [0.5, 0.5]");
    dp_tensor *x = leaf("f16 [1, 1]"), *y = dp_softmax_ex(x, 0, DP_F32);
    assert_tensor(y, "[0.5, 0.5]");
    assert_ok(dp_backward_ex(y, T("[1, 3]"), 0));
    assert_tensor(dp_grad(x), "f16 [-0.5, 0.5]");
    assert_fails(dp_softmax(T("i64 [1]"), 0), DP_ERROR_DTYPE, "aten::softmax", "int64");
    assert_fails(dp_softmax(ones(2), 1), DP_ERROR_INDEX, "aten::softmax", "dim is 1");
}
