/* Running sums, products and extrema, and differences. */
#include "support/tensors.h"

#include <math.h>

/* Along the middle of three dimensions. The elements are small whole numbers, so sums are exact. */
static void check_running_sums(dp_dtype dtype, const int64_t *sizes, arrangement how) {
    DP_SCOPE;
    checking("%s %s, %dx%dx%d", arrangement_name(how), dp_dtype_name(dtype), (int)sizes[0],
             (int)sizes[1], (int)sizes[2]);
    const dp_ints shape = dp_int_list(sizes, 3);
    dp_tensor *x = arranged(dp_to(sample(DP_I8, shape, -9, 9), as(dtype)), how);
    double *sums = values_of(x);
    for (int64_t i = 0, count = dp_numel(x); i < count; i++)
        if (i / sizes[2] % sizes[1]) sums[i] += sums[i - sizes[2]];
    assert_same(dp_cumsum(x, 1), from_values(sums, dp_is_floating(dtype) ? dtype : DP_I64, shape));
    if (dtype != DP_BOOL)
        assert_same(dp_cumsum_ex(x, -2, dtype), dp_to(from_values(sums, DP_I64, shape), as(dtype)));
}

TEST(every_dtype_is_summed_along_any_dimension) {
    static const int64_t shapes[][3] = {{3, 37, 1}, {2, 9, 5}, {2, 2500, 1}, {1, 1, 4}};
    FOR_EACH(dtype, all_dtypes) FOR_EACH(shape, shapes) FOR_EACH(how, arrangements) {
        check_running_sums(*dtype, *shape, *how);
    }
}

TEST(lines_may_be_long_many_or_side_by_side) {
    static const int64_t shapes[][3] = {
        {1, 1100003, 1}, {70000, 3, 1}, {2, 20001, 3}, {2, 150, 700}, {3, 900, 33}};
    FOR_EACH(shape, shapes) {
        check_running_sums(DP_F32, *shape, ROW_MAJOR);
        check_running_sums(DP_I16, *shape, MISALIGNED);
    }
}

TEST(the_total_is_wider_than_the_elements) {
    assert_tensor(dp_select(dp_cumsum(ones(1 << 25), 0), 0, -1), "33554432");
    assert_tensor(dp_select(dp_cumsum(filled(DP_BF16, DP_INTS(1024, 2), 1), 0), 0, -1),
                  "bf16 [1024, 1024]");
    assert_tensor(dp_cumsum(T("f16 [60000, 60000, -60000]"), 0), "f16 [60000, inf, 60000]");
}

TEST(infinity_and_nan_reach_only_what_follows_them) {
    dp_tensor *x = ones(9000);
    assert_ok(dp_copy_(dp_slice_ex(x, 0, dp_int(5000), DP_ABSENT, 2000), T("[inf, -inf]")));
    dp_tensor *sums = dp_cumsum(x, 0);
    assert_tensor(dp_narrow(sums, 0, 4999, 2), "[5000, inf]");
    assert_tensor(dp_narrow(sums, 0, 6999, 2), "[inf, nan]");
}

TEST(elements_are_converted_before_they_are_summed) {
    assert_tensor(dp_cumsum_ex(T("[1.5, 1.5]"), 0, DP_I32), "i32 [1, 2]");
    assert_tensor(dp_cumsum(T("u8 [200, 200]"), 0), "i64 [200, 400]");
}

TEST(in_place_keeps_the_dtype) {
    dp_tensor *x = T("u8 [[200, 1], [200, 2]]");
    assert_ok(dp_cumsum_(dp_t(x), 1));
    assert_tensor(x, "u8 [[200, 1], [144, 3]]");
    assert_fails(dp_cumsum_ex_(x, 0, DP_I64), DP_ERROR_DTYPE, "aten::cumsum_", "int64", "uint8");
    dp_tensor *y = ones(3);
    assert_tensor(dp_cumsum_out(y, y, 0), "[1, 2, 3]");
}

TEST(empty_and_zero_dimensional_tensors_keep_their_shape) {
    assert_shape(dp_cumsum(ones(2, 0), 1), 2, 0);
    assert_tensor(dp_cumsum(T("i8 3"), -1), "i64 3");
}

TEST(bad_dimensions_and_dtypes_are_refused) {
    assert_fails(dp_cumsum(ones(0), 1), DP_ERROR_INDEX, "aten::cumsum", "dim is 1");
    assert_fails(dp_cumsum_ex(ones(2), 0, DP_BOOL), DP_ERROR_DTYPE, "aten::cumsum", "bool");
}

/* Powers of 2 that rise and fall, so that products are exact and extrema tie. */
static void check_other_scans(dp_dtype dtype, const int64_t *sizes) {
    DP_SCOPE;
    checking("%s, %dx%dx%d", dp_dtype_name(dtype), (int)sizes[0], (int)sizes[1], (int)sizes[2]);
    const dp_ints shape = dp_int_list(sizes, 3);
    const int64_t count = sizes[0] * sizes[1] * sizes[2], step = sizes[2];
    const double *levels = values_of(sample(DP_I8, shape, -9, 9));
    double *factors = new_values(count), *products = new_values(count), *maxima = new_values(count),
           *places = new_values(count), *sums = new_values(count), *logs = new_values(count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = i / step % sizes[1];
        const bool rises = index == 0 || levels[i] >= maxima[i - step];
        products[i] = exp2(levels[i]);
        factors[i] = index ? products[i] / products[i - step] : products[i];
        maxima[i] = rises ? levels[i] : maxima[i - step];
        places[i] = rises ? (double)index : places[i - step];
        sums[i] = exp(levels[i]) + (index ? sums[i - step] : 0);
        logs[i] = log(sums[i]);
    }
    const dp_tensor *x = from_values(levels, dtype, shape);
    const dp_cummax_result most = dp_cummax(x, 1);
    const dp_cummin_result least = dp_cummin(dp_neg(x), 1);
    assert_values(most.values, maxima, EXACTLY);
    assert_values(most.indices, places, EXACTLY);
    assert_values(dp_neg(least.values), maxima, EXACTLY);
    assert_values(least.indices, places, EXACTLY);
    if (!dp_is_floating(dtype)) return;
    assert_values(dp_cumprod(from_values(factors, dtype, shape), 1), products, EXACTLY);
    const double error = rounding_of(dtype).relative;
    assert_values(dp_logcumsumexp(x, 1), logs, ((tolerance){error, error}));
}

TEST(products_extrema_and_log_sums_run_along_any_lines) {
    static const int64_t shapes[][3] = {{3, 37, 1},   {2, 9, 5},     {1, 70001, 1},
                                        {2, 3001, 3}, {2, 150, 700}, {5000, 3, 1}};
    FOR_EACH(shape, shapes) {
        check_other_scans(DP_F32, *shape);
        check_other_scans(DP_I16, *shape);
    }
    check_other_scans(DP_BF16, shapes[0]);
}

TEST(a_product_stays_zero_though_the_factors_after_it_overflow) {
    assert_same(dp_cumprod(iota(9000), 0), filled(DP_F32, DP_INTS(9000), 0));
    assert_tensor(dp_cumprod(T("f64 [0x1p-1000, 0x1p1000, 0x1p1000]"), 0),
                  "f64 [0x1p-1000, 1, 0x1p1000]");
    assert_tensor(dp_cumprod_(T("u8 [16, 3, 16]"), 0), "u8 [16, 48, 0]");
}

TEST(the_last_nan_is_the_running_extremum) {
    const dp_cummax_result most = dp_cummax(T("[-inf, -inf, nan, 2, nan, 0]"), 0);
    assert_tensor(most.values, "[-inf, -inf, nan, nan, nan, nan]");
    assert_tensor(most.indices, "i64 [0, 1, 2, 2, 4, 4]");
}

TEST(logcumsumexp_neither_overflows_nor_loses_small_terms) {
    assert_close(dp_logcumsumexp(T("[-inf, -inf, -1000, 1000, 1000, inf, inf, nan]"), 0),
                 "[-inf, -inf, -1000, 1000, 1000.69315, inf, inf, nan]");
    assert_close(dp_mul_scalar(dp_logcumsumexp(T("[0, -50]"), 0), dp_float(1e22)),
                 "[0, 1.92874985]");
}

TEST(diff_names_what_is_wrong_and_takes_any_order) {
    assert_tensor(dp_diff_ex(T("[1, 4, 9]"), 2, 0, T("[0]"), T("[16]")), "[2, 2, 2]");
    assert_shape(dp_diff_ex(ones(2, 3), INT64_MAX, 1, DP_NONE, DP_NONE), 2, 0);
    assert_fails(dp_diff_ex(ones(3), -1, 0, DP_NONE, DP_NONE), DP_ERROR_ARGUMENT, "n is -1");
    assert_fails(dp_diff_ex(ones(2, 3), 1, 1, DP_NONE, ones(3, 1)), DP_ERROR_SHAPE, "aten::diff",
                 "append has shape");
}
