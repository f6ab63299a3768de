/* Pooling: the faults that other libraries have shipped, its formats and its errors. */
#include "support/tensors.h"

static dp_tensor *ceil_mean(const dp_tensor *signal, int64_t kernel, int64_t stride,
                            bool counts_padding) {
    return dp_avg_pool1d_ex(signal, DP_INTS(kernel), DP_INTS(stride), DP_INTS(1), true,
                            counts_padding);
}

TEST(the_overhang_of_ceil_mode_is_not_counted) {
    assert_tensor(ceil_mean(T("[[1, 2, 3, 4]]"), 3, 2, true), "[[1, 3, 2]]");
    assert_tensor(ceil_mean(T("[[1, 2, 3, 4]]"), 3, 2, false), "[[1.5, 3, 4]]");
}

TEST(ceil_mode_keeps_no_window_that_starts_in_the_padding) {
    assert_tensor(ceil_mean(T("[[1, 2, 3]]"), 2, 2, false), "[[1, 2.5]]");
}

TEST(a_window_of_minus_infinity_has_an_index_and_nan_wins) {
    const dp_max_pool1d_with_indices_result found =
        dp_max_pool1d_with_indices(T("[[0, 1, -inf, -inf, nan, 7]]"), DP_INTS(2));
    assert_tensor(found.result0, "[[1, -inf, nan]]");
    assert_tensor(found.result1, "i64 [[1, 2, 4]]");
}

TEST(adaptive_windows_end_at_the_ceiling_and_may_outnumber_the_pixels) {
    assert_tensor(dp_adaptive_avg_pool1d(T("[[1, 2, 3, 4, 5]]"), DP_INTS(3)), "[[1.5, 3, 4.5]]");
    assert_tensor(dp_adaptive_avg_pool1d(T("[[1, 3]]"), DP_INTS(3)), "[[1, 2, 3]]");
}

TEST(results_and_gradients_keep_channels_last) {
    const dp_tensor *x = dp_contiguous_ex(ones(2, 3, 4, 4), DP_CHANNELS_LAST);
    const dp_ints two = DP_INTS(2), none = DP_INTS(0);
    const dp_max_pool2d_with_indices_result found = dp_max_pool2d_with_indices(x, two);
    assert_strides(found.result0, 12, 1, 6, 3);
    assert_strides(found.result1, 12, 1, 6, 3);
    assert_strides(dp_avg_pool2d(x, two), 12, 1, 6, 3);
    assert_strides(dp_adaptive_avg_pool2d(x, DP_INTS(2, 2)), 12, 1, 6, 3);
    assert_strides(
        dp_avg_pool2d_backward(ones(2, 3, 2, 2), x, two, two, none, false, true, DP_ABSENT), 48, 1,
        12, 3);
}

TEST(both_formats_agree_over_several_bands_and_blocks_of_channels) {
    const dp_tensor *x = dp_round(sample(DP_F32, DP_INTS(1, 70, 61, 40), -50, 50));
    const dp_tensor *last = dp_contiguous_ex(x, DP_CHANNELS_LAST);
    const dp_ints three = DP_INTS(3), two = DP_INTS(2), none = DP_INTS(0);
    const dp_tensor *windows = dp_unfold(dp_unfold(x, 2, 3, 2), 3, 3, 2);
    for (int i = 0; i < 2; i++) {
        checking("channels last: %d", i);
        const dp_max_pool2d_with_indices_result found =
            dp_max_pool2d_with_indices_ex(i ? last : x, three, two, none, DP_INTS(1), false);
        assert_same(found.result0, dp_amax_ex(windows, DP_INTS(4, 5), false));
        assert_same(dp_gather(dp_reshape(x, DP_INTS(70, -1)), 1,
                              dp_reshape(found.result1, DP_INTS(70, -1))),
                    dp_reshape(found.result0, DP_INTS(70, -1)));
        assert_same(dp_avg_pool2d_ex(i ? last : x, three, two, none, false, true, dp_int(1)),
                    dp_sum_dim(windows, DP_INTS(4, 5)));
    }
}

TEST(errors_name_the_argument) {
    const dp_ints two = DP_INTS(2), one = DP_INTS(1);
    assert_fails(dp_max_pool2d(ones(4, 4), two), DP_ERROR_SHAPE, "4x4", "3 dimensions, or 4");
    assert_fails(dp_max_pool2d(ones(1, 4, 4), DP_INTS(5)), DP_ERROR_SHAPE, "spans 5x5");
    assert_fails(dp_max_pool2d_ex(ones(1, 4, 4), two, two, two, one, false), DP_ERROR_ARGUMENT,
                 "padding is [2]");
    assert_fails(dp_max_pool1d_ex(ones(1, 1), two, one, one, two, false), DP_ERROR_SHAPE,
                 "only padding");
    assert_fails(dp_avg_pool2d_ex(ones(1, 4, 4), two, two, one, false, true, dp_int(0)),
                 DP_ERROR_ARGUMENT, "divisor_override");
    assert_fails(dp_adaptive_avg_pool2d(ones(1, 4, 0), DP_INTS(1, 1)), DP_ERROR_SHAPE, "4x0");
}
