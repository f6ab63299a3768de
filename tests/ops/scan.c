/* Running sums. */
#include "support/tensors.h"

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
