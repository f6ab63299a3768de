/* split and split_with_sizes. */
#include "support/tensors.h"

TEST(a_split_has_one_node_for_any_number_of_parts) {
    dp_tensor *x = dp_require_grad(iota(101));
    const dp_tensors parts = dp_split(x, 2, 0);
    assert_int_equal(parts.count, 51);
    assert_tensor(parts.tensors[50], "[100]");
    assert_string_equal(dp_grad_fn_name(parts.tensors[7]), "SplitWithSizesBackward0");
    assert_ok(dp_backward(dp_sum(dp_mul(parts.tensors[0], parts.tensors[50]))));
    assert_tensor(dp_narrow(dp_grad(x), 0, 0, 3), "[100, 100, 0]");
    assert_tensor(dp_select(dp_grad(x), 0, 100), "1");
}

TEST(parts_are_views_but_a_write_to_a_part_cannot_be_recorded) {
    dp_tensor *x = T("[1, 2]");
    assert_ok(dp_neg_((dp_tensor *)dp_split(x, 1, 0).tensors[1]));
    assert_tensor(x, "[1, -2]");
    const dp_tensors parts = dp_split(dp_clone(leaf("[1, 2]")), 1, 0);
    assert_fails(dp_neg_(dp_view(parts.tensors[0], DP_INTS(1))), DP_ERROR_AUTOGRAD, "split",
                 "narrow");
}

TEST(sizes_must_cover_what_is_split) {
    assert_int_equal(dp_split(ones(0), 0, 0).count, 1);
    assert_int_equal(dp_split_with_sizes(leaf("[]"), DP_INTS(), 0).count, 0);
    assert_int_equal(dp_split(ones(3), 0, 0).count, -1);
    assert_error(DP_ERROR_ARGUMENT, "split_size is 0");
    assert_int_equal(dp_split(dp_expand(ones(1), DP_INTS(INT64_C(1) << 40)), 1, 0).count, -1);
    assert_error(DP_ERROR_SHAPE, "more than a list holds");
    const dp_ints wrong[] = {DP_INTS(1, 1), DP_INTS(4, -1), DP_INTS(INT64_MAX, INT64_MAX, 5)};
    FOR_EACH(sizes, wrong) {
        assert_int_equal(dp_split_with_sizes(ones(3), *sizes, 0).count, -1);
        assert_error(DP_ERROR_SHAPE, "add up to 3");
    }
}

TEST(the_parts_of_tensor_split_share_a_node_and_may_be_written) {
    dp_tensor *x = leaf("[1, 2, 3]"), *y = dp_clone(x);
    const dp_tensors parts = dp_tensor_split(y, 2, 0);
    assert_string_equal(dp_grad_fn_name(parts.tensors[1]), "SplitWithSizesBackward0");
    assert_ok(dp_mul_scalar_((dp_tensor *)parts.tensors[1], dp_int(5)));
    assert_ok(dp_backward(dp_add(dp_sum(y), dp_sum(parts.tensors[0]))));
    assert_tensor(dp_grad(x), "[2, 2, 5]");
}
