/* A tensor of more than INT_MAX elements. The root needs 4 GB, and the other rank 2 GB. */
#include "world.h"

#include <limits.h>

TEST(broadcast_sends_more_than_int_max_elements) {
    const int64_t count = INT_MAX + 5LL;
    dp_tensor *mine = dp_expand(T("u8 7"), DP_INTS(count));
    if (rank == 1) {
        mine = dp_zeros_ex(DP_INTS(count), as(DP_U8));
        assert_ok(dp_fill_(dp_narrow(mine, 0, count - 2, 2), dp_int(8)));
    }
    const dp_tensor *copy = dp_comm_broadcast(mine, 1, world);
    assert_tensor(dp_narrow(copy, 0, count - 3, 3), "u8 [0, 8, 8]");
}
