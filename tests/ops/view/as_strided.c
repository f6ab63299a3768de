/* Views with any geometry, and the operators that change a tensor's own. */
#include "support/tensors.h"

TEST(permute_squeeze_flatten_and_diagonal_only_change_strides) {
    dp_tensor *x = iota(2, 1, 3);
    assert_strides(dp_permute(x, DP_INTS(-1, 0, 1)), 1, 3, 3);
    assert_shape(dp_squeeze_dims(x, DP_INTS(0, -2)), 2, 3);
    assert_shape(dp_flatten_ex(x, 0, 1), 2, 3);
    assert_tensor(dp_diagonal_ex(x, 1, 0, 2), "[[1, 5]]");
    assert_tensor(dp_diagonal_ex(x, -1, 0, 2), "[[3]]");
    assert_shape(dp_diagonal_ex(x, INT64_MIN, 0, 2), 1, 0);
    assert_fails(dp_permute(x, DP_INTS(0, 1)), DP_ERROR_SHAPE, "each dimension once");
    assert_fails(dp_permute(x, DP_INTS(0, 2, -1)), DP_ERROR_ARGUMENT, "dimension 2 twice");
    assert_fails(dp_flatten_ex(x, 2, 1), DP_ERROR_ARGUMENT, "comes after");
    assert_fails(dp_diagonal(ones(2)), DP_ERROR_INDEX, "dim2");
}

TEST(as_strided_reaches_all_of_the_storage_and_no_further) {
    dp_tensor *tail = dp_narrow(iota(4), 0, 2, 2);
    assert_int_equal(dp_storage_offset(tail), 2);
    assert_tensor(dp_as_strided(tail, DP_INTS(2, 2), DP_INTS(0, 1)), "[[2, 3], [2, 3]]");
    assert_tensor(dp_as_strided_ex(tail, DP_INTS(2), DP_INTS(3), dp_int(0)), "[0, 3]");
    assert_fails(dp_as_strided(ones(4), DP_INTS(3), DP_INTS(2)), DP_ERROR_SHAPE, "4 elements");
    assert_fails(dp_as_strided(tail, DP_INTS(3), DP_INTS(1)), DP_ERROR_SHAPE, "offset 2");
    assert_fails(dp_as_strided(tail, DP_INTS(2), DP_INTS(-1)), DP_ERROR_SHAPE, "negative");
    assert_fails(dp_as_strided(tail, DP_INTS(2), DP_INTS(INT64_MAX)), DP_ERROR_SHAPE, "counted");
    assert_fails(dp_as_strided(tail, DP_INTS(2), DP_INTS()), DP_ERROR_SHAPE, "lengths");
    assert_fails(dp_as_strided_ex(tail, DP_INTS(), DP_INTS(), dp_int(-1)), DP_ERROR_SHAPE,
                 "offset -1");
    assert_fails(dp_as_strided_ex(tail, DP_INTS(), DP_INTS(), dp_int(INT64_MAX)), DP_ERROR_SHAPE,
                 "outside");
}

static dp_tensor *gradient_of_sum(const dp_tensor *y, const dp_tensor *x) {
    return dp_gradient_of(dp_sum(y), x, 0);
}

TEST(elements_at_one_address_add_up_their_gradients_or_share_one) {
    dp_tensor *x = leaf("[1, 2, 3]"), *spread = dp_require_grad(dp_expand(T("[1]"), DP_INTS(4)));
    assert_tensor(gradient_of_sum(dp_as_strided(x, DP_INTS(2, 2), DP_INTS(1, 1)), x), "[1, 2, 1]");
    assert_tensor(gradient_of_sum(dp_as_strided(spread, DP_INTS(2), DP_INTS(0)), spread),
                  "[0.5, 0.5, 0.5, 0.5]");
    dp_tensor *base = dp_clone(x), *windows = dp_as_strided(base, DP_INTS(2, 2), DP_INTS(1, 1));
    assert_ok(dp_mul_scalar_(base, dp_int(10)));
    assert_tensor(gradient_of_sum(windows, x), "[10, 20, 10]");
}

TEST(what_lies_outside_the_input_has_no_gradient) {
    dp_tensor *x = leaf("[1, 2]"), *middle = dp_detach(dp_narrow(iota(6), 0, 2, 2));
    dp_tensor *wider = dp_as_strided_ex(middle, DP_INTS(4), DP_INTS(1), dp_int(0));
    assert_ok(dp_copy_(middle, x));
    assert_tensor(gradient_of_sum(dp_mul(wider, wider), x), "[2, 4]");
    assert_fails(dp_neg_(wider), DP_ERROR_AUTOGRAD, "outside its base");
}

TEST(a_tensor_can_become_a_view_of_itself) {
    dp_tensor *x = iota(2, 3), *row = dp_select(x, 0, 1);
    assert_ptr_equal(dp_t_(x), x);
    assert_tensor(x, "[[0, 3], [1, 4], [2, 5]]");
    assert_shape(dp_squeeze_dim_(dp_transpose_(dp_unsqueeze_(x, 0), 0, 2), 2), 2, 3);
    assert_tensor(dp_as_strided_ex_(x, DP_INTS(2), DP_INTS(2), dp_int(1)), "[1, 3]");
    assert_tensor(row, "[3, 4, 5]");
    assert_fails(dp_unsqueeze_(x, 3), DP_ERROR_INDEX, "dim is 3");
    assert_shape(x, 2);
}

TEST(gradients_follow_such_a_change_in_the_tensor_and_in_its_views) {
    dp_tensor *x = leaf("[[1, 2], [3, 4]]"), *y = dp_clone(x), *row = dp_select(y, 0, 0);
    assert_ok(dp_t_(y));
    assert_tensor(gradient_of_sum(dp_select(y, 0, 0), x), "[[1, 0], [1, 0]]");
    assert_tensor(gradient_of_sum(dp_unsqueeze_(row, 0), x), "[[1, 1], [0, 0]]");
    assert_fails(dp_t_(x), DP_ERROR_AUTOGRAD, "leaf");
    DP_NO_GRAD;
    assert_fails(dp_t_(y), DP_ERROR_AUTOGRAD, "DP_NO_GRAD");
}

TEST(a_base_cannot_move_from_under_its_views) {
    dp_tensor *recorded = dp_clone(leaf("[1, 2, 3, 4]")), *plain = iota(4);
    dp_tensor *views[] = {dp_narrow(recorded, 0, 2, 2), dp_narrow(plain, 0, 2, 2)};
    assert_fails(dp_as_strided_(recorded, DP_INTS(2), DP_INTS(1)), DP_ERROR_ARGUMENT, "has views");
    assert_fails(dp_as_strided_(plain, DP_INTS(0), DP_INTS(1)), DP_ERROR_ARGUMENT, "has views");
    FOR_EACH(view, views) dp_release(*view);
    assert_tensor(dp_as_strided_(recorded, DP_INTS(2), DP_INTS(1)), "[1, 2]");
    assert_shape(dp_as_strided_(plain, DP_INTS(0), DP_INTS(1)), 0);
}

TEST(a_write_through_an_earlier_view_does_not_undo_a_detach) {
    dp_tensor *x = leaf("[1, 2]"), *w = leaf("5"), *y = dp_clone(x), *first = dp_select(y, 0, 0);
    assert_ok(dp_detach_(y));
    assert_ok(dp_mul_(first, w));
    assert_ok(dp_backward(dp_sum(y)));
    assert_tensor(dp_grad(w), "1");
    assert_false(dp_has_grad(x));
}

TEST(detaching_in_place_leaves_earlier_results_their_history) {
    dp_tensor *x = leaf("[1, 2]"), *y = dp_neg(x), *first = dp_select(y, 0, 0);
    assert_false(dp_requires_grad(dp_detach_(y)));
    assert_tensor(gradient_of_sum(first, x), "[-1, 0]");
    assert_fails(dp_detach_(first), DP_ERROR_AUTOGRAD, "view");
    assert_false(dp_requires_grad(dp_detach_(x)));
}
