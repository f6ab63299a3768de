/* Binary search, membership and counting. */
#include "indexing/helpers.h"

TEST(a_search_finds_every_place_in_a_sequence_of_every_length) {
    for (int64_t length = 0; length < 20; length++) {
        DP_SCOPE;
        dp_tensor *sequence = iota(length), *places = counting(DP_I64, DP_INTS(length + 1));
        assert_same(dp_searchsorted(sequence, iota(length + 1)), places);
        assert_same(dp_searchsorted_ex(sequence, dp_sub_scalar(iota(length + 1), dp_int(1)), false,
                                       true, NULL, DP_NONE),
                    places);
    }
}

TEST(a_search_orders_nan_and_zeros_as_sort_does) {
    dp_tensor *sequence = T("[-inf, 0, -0.0, inf, nan, nan]"), *values = T("[nan, inf, -0.0, 5]");
    assert_tensor(dp_searchsorted(sequence, values), "i64 [4, 3, 1, 3]");
    assert_tensor(dp_bucketize_ex(values, sequence, true, true), "i32 [6, 4, 3, 3]");
    assert_tensor(dp_isin(values, sequence), "bool [0, 1, 1, 0]");
}

TEST(a_bad_search_is_named) {
    dp_tensor *x = iota(2);
    assert_fails(dp_searchsorted(iota(2, 3), iota(3, 2)), DP_ERROR_SHAPE, "2x3", "3x2");
    assert_fails(dp_searchsorted_ex(x, x, false, true, "left", DP_NONE), DP_ERROR_ARGUMENT, "side");
    assert_refused(dp_searchsorted_ex(x, x, false, false, NULL, T("i64 [0, 2]")), "sorter");
    assert_fails(dp_searchsorted_ex(dp_expand(T("1"), DP_INTS(INT64_C(1) << 31)), x, true, false,
                                    NULL, DP_NONE),
                 DP_ERROR_ARGUMENT, "out_int32");
}

TEST(bad_counts_are_named) {
    assert_fails(dp_bincount(T("i64 [1, -3]")), DP_ERROR_INDEX, "self holds -3");
    assert_fails(dp_bincount(dp_full_ex(DP_INTS(1), dp_int(INT64_MAX), as(DP_I64))), DP_ERROR_INDEX,
                 "9223372036854775807");
    assert_refused(dp_repeat_interleave_indices(T("i64 [3, -1]")), "negative");
    assert_refused(dp_repeat_interleave_indices_ex(T("i64 [3, -1]"), dp_int(2)), "negative");
    assert_refused(dp_repeat_interleave_indices_ex(T("i64 [3, 1]"), dp_int(3)), "output_size");
    dp_tensor *huge = dp_full_ex(DP_INTS(4), dp_int(INT64_C(1) << 62), as(DP_I64));
    assert_refused(dp_repeat_interleave_indices(huge), "overflows");
}

TEST(a_bin_may_hold_a_long_run_of_weights) {
    enum { COUNT = 100000 };
    dp_tensor *bins = dp_cat(DP_TENSORS(filled(DP_I32, DP_INTS(COUNT), 2), T("i32 [0]")), 0);
    assert_tensor(dp_bincount(bins), "i64 [1, 0, 100000]");
    assert_tensor(dp_bincount_ex(bins, filled(DP_F32, DP_INTS(COUNT + 1), 0.5), 4),
                  "[0.5, 0, 50000, 0]");
}
