/* embedding_bag. */
#include "helpers.h"

static dp_tensor *sum_of_bags(const dp_tensor *weight, const char *indices, const char *offsets) {
    return dp_embedding_bag(weight, T(indices), T(offsets)).result0;
}

TEST(bad_offsets_and_indices_are_named) {
    dp_tensor *weight = iota(3, 2);
    assert_bad_index(sum_of_bags(weight, "i64 [0, 1, 2]", "i64 [1, 2]"), "offsets", " 1");
    assert_bad_index(sum_of_bags(weight, "i64 [0, 1, 2]", "i64 [0, 2, 1]"), "offsets", "ascend");
    assert_bad_index(sum_of_bags(weight, "i64 [0, 1, 2]", "i64 [0, 4]"), "offsets", "holds 4");
    assert_bad_index(sum_of_bags(weight, "i64 [0, 3]", "i64 [0]"), "indices holds 3", "size 3");
    assert_bad_index(sum_of_bags(weight, "i32 [0, -1]", "i64 [0]"), "indices holds -1");
    assert_fails(sum_of_bags(iota(3), "i64 [0]", "i64 [0]"), DP_ERROR_SHAPE, "weight", "matrix");
    assert_fails(sum_of_bags(weight, "i64 [0]", "[0]"), DP_ERROR_DTYPE, "offsets", "float32");
}

TEST(anything_may_be_empty) {
    assert_tensor(sum_of_bags(ones(0, 2), "i64 []", "i64 [0]"), "[[0, 0]]");
    assert_shape(sum_of_bags(ones(3, 2), "i64 [1]", "i64 []"), 0, 2);
    const dp_embedding_bag_result bags =
        dp_embedding_bag(ones(3, 0), T("i64 [1, 2]"), T("i64 [0, 0]"));
    assert_shape(bags.result0, 2, 0);
    assert_tensor(bags.result1, "i64 [1, 1]");
    assert_tensor(bags.result2, "i64 [0, 2]");
}

TEST(a_matrix_of_indices_is_read_in_row_major_order) {
    dp_tensor *weight = leaf("[[1], [10], [100]]");
    dp_tensor *sums =
        dp_embedding_bag(weight, dp_t(T("i32 [[0, 2], [1, 2]]")), T("i32 [0, 2]")).result0;
    assert_tensor(sums, "[[11], [200]]");
    assert_tensor(gradient(sums, "[[1], [2]]", weight), "[[1], [1], [4]]");
}

TEST(no_pass_holds_all_the_gathered_rows) {
    enum { COUNT = 1 << 15, WIDTH = 1 << 10 };
    dp_tensor *weight = dp_require_grad(ones(2, WIDTH)), *scales = dp_require_grad(ones(COUNT));
    dp_tensor *indices = filled(DP_I64, DP_INTS(COUNT), 1);
    assert_ok(dp_reset_peaks(device));
    const int64_t before = bytes_in_use(device);
    dp_tensor *sums =
        dp_embedding_bag_ex(weight, indices, T("i64 [0]"), false, 0, false, scales, false).result0;
    assert_ok(dp_backward(dp_sum(sums)));
    assert_in_range(dp_memory_statistic(device, DP_PEAK_BYTES_IN_USE) - before, 0,
                    sizeof(float) * COUNT * WIDTH / 2);
    assert_same(sums, filled(DP_F32, DP_INTS(1, WIDTH), COUNT));
    assert_same(dp_grad(scales), filled(DP_F32, DP_INTS(COUNT), WIDTH));
    assert_tensor(dp_select(dp_grad(weight), 1, -1), "[0, 32768]");
}
