/* Indexing, arange and random sampling with more elements than 32 bits can count. */
#include "support/tensors.h"

static const int64_t two_to_31 = (int64_t)1 << 31;

static dp_tensor *last(const dp_tensor *x, int64_t count) {
    return dp_narrow(x, -1, -count, count);
}

TEST(a_gather_may_give_that_many) {
    dp_tensor *index = dp_zeros_ex(DP_INTS(two_to_31 / 1024 + 1), as(DP_I32));
    assert_ok(dp_fill_(last(index, 1), dp_int(1)));
    dp_tensor *weight = dp_expand(T("u8 [[3], [5]]"), DP_INTS(2, 1024));
    dp_tensor *rows = dp_embedding(dp_contiguous(weight), index);
    assert_tensor(last(dp_select(rows, 1, -1), 2), "u8 [3, 5]");
    assert_ok(dp_triu_ex_(rows, 1023 - (two_to_31 / 1024 - 1)));
    assert_tensor(last(dp_select(rows, 1, -1), 2), "u8 [3, 0]");
}

TEST(nonzero_may_search_that_many) {
    dp_tensor *mask = dp_zeros_ex(DP_INTS(two_to_31 + 8), as(DP_BOOL));
    assert_ok(dp_fill_(last(mask, 2), dp_bool(true)));
    assert_tensor(dp_nonzero(mask), "i64 [[2147483654], [2147483655]]");
}
