/* What a failed assertion says, and when. */
#include "support/tensors.h"

static dp_status assert_and_wait(const dp_tensor *condition) {
    char message[] = "x must be 100%s positive";
    const dp_status status = dp_assert_async_msg(condition, message);
    memset(message, '?', sizeof message - 1);
    if (device.type == DP_CPU) return status;
    assert_ok(status);
    return dp_synchronize(device);
}

TEST(an_asynchronous_assertion_fails_once_with_its_own_message) {
    assert_fails(assert_and_wait(T("f16 [-0.0]")), DP_ERROR_ARGUMENT, "aten::_assert_async.msg",
                 "x must be 100%s positive");
    assert_ok(assert_and_wait(T("[nan]")));
    assert_ok(assert_and_wait(T("f64 1e-300")));
    assert_fails(dp_assert_async(ones(2)), DP_ERROR_SHAPE, "one element");
    assert_ok(dp_assert_async(dp_zeros_ex(DP_INTS(), (dp_options){.device = dp_meta()})));
}

TEST(a_mismatch_of_metadata_names_both_values) {
    const dp_tensor *x = ones(2, 3);
    assert_fails(dp_assert_tensor_metadata(x, DP_INTS(3, 2), DP_ABSENT, DP_F32), DP_ERROR_SHAPE,
                 "size is [2, 3], and not [3, 2]");
    assert_fails(dp_assert_tensor_metadata(x, DP_ABSENT, DP_INTS(3, 1), DP_I8), DP_ERROR_DTYPE,
                 "float32, and not int8");
    assert_ok(dp_assert_tensor_metadata_ex(x, DP_ABSENT, DP_ABSENT, DP_F32, device, DP_STRIDED));
    assert_fails(
        dp_assert_tensor_metadata_ex(x, DP_ABSENT, DP_ABSENT, DP_F32, dp_meta(), DP_STRIDED),
        DP_ERROR_DEVICE, "and not meta");
}
