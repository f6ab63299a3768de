/* Reductions, scans and sorts of more than 2^31 elements. */
#include "support/tensors.h"

static const int64_t count = ((int64_t)1 << 31) + 8;

/* Ones, but for a 5 and a 0 at the very end. */
static dp_tensor *long_line(void) {
    dp_tensor *x = dp_ones_ex(DP_INTS(count), as(DP_U8));
    assert_ok(dp_copy_(dp_narrow(x, 0, -2, 2), T("u8 [5, 0]")));
    return x;
}

TEST(one_line_may_be_that_long) {
    dp_tensor *x = long_line();
    assert_tensor(dp_sum(x), "i64 2147483659");
    assert_tensor(dp_min_dim(x, 0).indices, "i64 2147483655");
    assert_tensor(dp_topk(x, 2).indices, "i64 [2147483654, 0]");
    assert_tensor(dp_narrow(dp_cumsum_ex(x, 0, DP_U8), 0, -3, 3), "u8 [6, 11, 11]");
}

TEST(lines_may_lie_that_far_apart) {
    dp_tensor *x = dp_empty_ex(DP_INTS(count), as(DP_U8), DP_ANY_FORMAT);
    dp_tensor *corners = strided(x, DP_INTS(2, 2), DP_INTS(count - 2, 1), 0);
    assert_ok(dp_copy_(corners, T("u8 [[1, 2], [4, 0]]")));
    assert_tensor(dp_prod_dim(corners, 0), "i64 [4, 0]");
    assert_tensor(dp_all_dim(corners, 1), "u8 [1, 0]");
    assert_tensor(dp_argmin(corners), "i64 3");
    assert_tensor(dp_sort(corners).values, "u8 [[1, 2], [0, 4]]");
}

TEST(results_may_be_that_many) {
    if (device.type == DP_CPU) skip_because("its results take 20 GB, and too long, on the CPU");
    dp_tensor *rows = dp_view(long_line(), DP_INTS(-1, 4));
    assert_tensor(dp_select(dp_sort(rows).indices, 0, -1), "i64 [3, 0, 1, 2]");
    assert_tensor(dp_narrow(dp_amax(dp_view(rows, DP_INTS(-1, 1)), DP_INTS(1)), 0, -2, 2),
                  "u8 [5, 0]");
}
