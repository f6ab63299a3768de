/* arange and eye. */
#include "support/tensors.h"

#include <math.h>

static dp_tensor *range(dp_scalar start, dp_scalar end, dp_scalar step, dp_dtype dtype) {
    return dp_arange_start_step_ex(start, end, step, as(dtype));
}

TEST(arange_counts_in_every_dtype_but_bool) {
    FOR_EACH(dtype, all_dtypes) {
        dp_tensor *numbers = dp_arange_ex(dp_int(100), as(*dtype));
        if (*dtype == DP_BOOL) assert_error(DP_ERROR_DTYPE, "bool");
        else assert_same(numbers, counting(*dtype, DP_INTS(100)));
    }
    assert_same(dp_arange_ex(dp_int(70001), as(DP_F32)), iota(70001));
}

TEST(arange_is_float32_if_any_argument_is_a_float) {
    assert_tensor(range(dp_int(5), dp_int(0), dp_int(-2), DP_ANY_DTYPE), "i64 [5, 3, 1]");
    assert_tensor(range(dp_int(0), dp_int(1), dp_float(0.25), DP_ANY_DTYPE),
                  "[0, 0.25, 0.5, 0.75]");
    assert_tensor(range(dp_int(1), dp_int(1), dp_int(-1), DP_ANY_DTYPE), "i64 []");
    assert_tensor(range(dp_float(0.5), dp_float(3.7), dp_float(1.5), DP_I32), "i32 [0, 1, 2]");
}

TEST(arange_is_exact_over_all_of_int64) {
    int64_t terms[4];
    const int64_t quarter = (int64_t)1 << 62;
    assert_ok(dp_to_data(range(dp_int(INT64_MIN + 1), dp_int(INT64_MAX), dp_int(quarter), DP_I64),
                         terms, DP_I64, 4));
    assert_memory_equal(terms, ((int64_t[]){INT64_MIN + 1, 1 - quarter, 1, quarter + 1}),
                        sizeof terms);
    assert_shape(range(dp_int(quarter), dp_int(quarter + 3), dp_int(1), DP_I64), 3);
}

TEST(arange_does_not_accumulate_its_step) {
    double *expected = new_values(10000);
    for (int i = 0; i < 10000; i++) expected[i] = 0.1 * i;
    assert_values(range(dp_int(0), dp_int(1000), dp_float(0.1), DP_F64), expected, EXACTLY);
}

TEST(arange_refuses_a_range_without_an_end) {
    const dp_scalar zero = dp_int(0), one = dp_int(1);
    assert_fails(range(zero, one, zero, DP_I64), DP_ERROR_ARGUMENT, "step is 0", "toward end");
    assert_fails(range(one, zero, one, DP_I64), DP_ERROR_ARGUMENT, "toward end");
    assert_fails(range(zero, one, dp_float(NAN), DP_F32), DP_ERROR_ARGUMENT, "toward end");
    assert_fails(range(zero, dp_float(INFINITY), one, DP_F32), DP_ERROR_ARGUMENT, "finite");
    assert_fails(range(zero, dp_float(1e30), one, DP_F32), DP_ERROR_ARGUMENT, "too many");
    assert_fails(range(dp_int(INT64_MIN), zero, one, DP_I64), DP_ERROR_ARGUMENT, "too many");
}

TEST(linspace_has_exact_bounds_and_symmetric_halves) {
    const dp_tensor *x = dp_linspace_ex(dp_float(-0.7), dp_float(0.7), 100000, as(DP_F64));
    assert_same(dp_flip(x, DP_INTS(0)), dp_neg(x));
    assert_true(values_of(x)[0] == -0.7);
    assert_tensor(dp_linspace_ex(dp_float(-1e308), dp_float(1e308), 5, as(DP_F64)),
                  "f64 [-1e308, -5e307, 0, 5e307, 1e308]");
    assert_tensor(dp_linspace_ex(dp_int(-3), dp_int(1), 7, as(DP_I64)),
                  "i64 [-3, -2, -1, -1, 0, 0, 1]");
    assert_fails(dp_linspace(dp_int(0), dp_int(1), -1), DP_ERROR_SHAPE, "steps is -1");
}

TEST(eye_has_ones_on_its_diagonal) {
    FOR_EACH(dtype, all_dtypes) {
        assert_same(dp_eye_ex(3, as(*dtype)),
                    dp_to(T("[[1, 0, 0], [0, 1, 0], [0, 0, 1]]"), as(*dtype)));
    }
    assert_shape(dp_eye_ex(0, as(DP_F32)), 0, 0);
    assert_fails(dp_eye(-1), DP_ERROR_SHAPE, "n is -1");
}

TEST(out_decides_the_dtype_and_the_device) {
    assert_tensor(dp_arange_out(T("f16 []"), dp_int(3)), "f16 [0, 1, 2]");
    assert_tensor(dp_eye_out(T("i8 [[5, 5], [5, 5]]"), 2), "i8 [[1, 0], [0, 1]]");
    dp_tensor *base = ones(4), *out = strided(base, DP_INTS(2), DP_INTS(2), 0);
    assert_ok(dp_arange_start_step_out(out, dp_int(5), dp_int(9), dp_int(2)));
    assert_fails(dp_arange_out(out, dp_int(3)), DP_ERROR_SHAPE, "out");
    assert_tensor(base, "[5, 1, 7, 1]");
    out = dp_arange_ex(dp_int(0), (dp_options){.device = dp_meta()});
    assert_shape(dp_arange_start_step_out(out, dp_int(0), dp_int(7), dp_int(1)), 7);
}
