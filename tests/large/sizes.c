/* Sizes at which a float stops counting, an index outgrows 32 bits, or a grid runs out. */
#include "support/tensors.h"

static const int64_t two_to_25 = (int64_t)1 << 25, two_to_31 = (int64_t)1 << 31;

TEST(a_float_sum_keeps_growing_past_two_to_the_24) {
    dp_tensor *x = ones(two_to_25);
    assert_tensor(dp_sum(x), "33554432");
    dp_tensor *columns = dp_expand(dp_unsqueeze(x, 1), DP_INTS(-1, 2));
    assert_tensor(dp_sum_dim(dp_contiguous(columns), DP_INTS(0)), "[33554432, 33554432]");
}

TEST(a_long_float_sum_is_as_good_as_pytorchs) {
    const double exact = 1e7 * (double)0.1F;
    assert_values(dp_sum(filled(DP_F32, DP_INTS(10000000), 0.1)), &exact, ((tolerance){6e-7, 0}));
}

TEST(offsets_may_exceed_32_bits) {
    dp_tensor *x = dp_empty_ex(DP_INTS(two_to_31 + 1), as(DP_U8), DP_ANY_FORMAT);
    dp_tensor *sparse = dp_slice_ex(x, 0, DP_ABSENT, DP_ABSENT, two_to_31 / 2);
    assert_ok(dp_copy_(sparse, T("i64 [1, 2, 3]")));
    assert_tensor(dp_add_scalar(sparse, dp_int(1)), "u8 [2, 3, 4]");
    assert_tensor(dp_select(x, 0, -1), "u8 3");
    assert_tensor(dp_sum(sparse), "i64 6");
}

TEST(counts_may_exceed_32_bits) {
    dp_tensor *x = dp_zeros_ex(DP_INTS(two_to_31 + 8), as(DP_U8));
    assert_ok(dp_fill_(dp_select(x, 0, -1), dp_int(5)));
    assert_ok(dp_add_scalar_(x, dp_int(1)));
    assert_tensor(dp_narrow(x, 0, -2, 2), "u8 [1, 6]");
    assert_tensor(dp_argmax(x), "i64 2147483655");
}

TEST(rows_may_be_very_many_or_very_long) {
    assert_close(dp_select(dp_log_softmax(ones(70000, 2), 1), 0, -1), "[-0.69314718, -0.69314718]");
    assert_close(dp_select(dp_log_softmax(ones(1, 65536), 1), 1, -1), "[-11.090355]");
    assert_tensor(dp_sum(dp_mm(ones(70000, 2), ones(2, 1))), "140000");
}
