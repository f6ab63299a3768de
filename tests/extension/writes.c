/* An operator without a derivative never gives a wrong gradient in silence. */
#include "my_ops_kernels.h"
#include "support/tensors.h"

dp_tensor *negated(const dp_tensor *self) {
    return dp_neg(self);
}

dp_tensors pieces(const dp_tensor *self) {
    return dp_new_list(DP_TENSORS(dp_clone(self), dp_neg(self)));
}

dp_status add_to(dp_tensor *self, const dp_tensor *other) {
    return dp_status_of(dp_add_(self, other));
}

dp_status add_to_all(dp_tensors self, const dp_tensor *other) {
    for (int i = 0; i < self.count; i++) DP_TRY(add_to((dp_tensor *)self.tensors[i], other));
    return DP_OK;
}

my_add_to_both_result_ add_to_both(dp_tensor *first, dp_tensor *second, const dp_tensor *other) {
    return (my_add_to_both_result_){dp_add_(first, other), dp_add_(second, other)};
}

dp_tensor *track(dp_tensor *running, const dp_tensor *other) {
    return running == DP_NONE || dp_add_(running, other) ? dp_clone(other) : NULL;
}

dp_status reset_both(dp_tensor *first, dp_tensor *second, const dp_tensor *other) {
    return dp_status_of(dp_copy_(second, dp_copy_(first, other)));
}

/* As one that writes through dp_data, it counts no write itself. It returns a new handle. */
dp_tensor *poke(dp_tensor *self) {
    return dp_ref(self);
}

TEST(backward_through_a_missing_derivative_is_an_error) {
    dp_tensor *x = leaf("[1, 2]");
    assert_tensor(my_unknown(x), "[-1, -2]");
    assert_fails(dp_backward(dp_sum(my_unknown(x))), DP_ERROR_AUTOGRAD, "my::unknown");
    assert_fails(dp_backward(dp_sum(my_unknown_(dp_clone(x)))), DP_ERROR_AUTOGRAD, "my::unknown");
    assert_fails(dp_backward(dp_sum(my_pieces(x).tensors[1])), DP_ERROR_AUTOGRAD, "my::pieces");
    assert_fails(my_unknown_out(ones(2), x), DP_ERROR_AUTOGRAD, "my::unknown.out");
    assert_false(dp_has_grad(x));
}

TEST(derivative_none_gives_a_constant) {
    dp_tensor *x = leaf("[1, 2]");
    assert_false(dp_requires_grad(my_constant(x)));
    assert_ok(dp_backward(dp_sum(dp_mul(x, my_constant(x)))));
    assert_tensor(dp_grad(x), "[-1, -2]");
}

TEST(what_a_constant_overwrites_gets_a_gradient_of_zero) {
    dp_tensor *x = leaf("[1, 2]");
    assert_ok(dp_backward(dp_sum(my_constant_(dp_clone(x)))));
    assert_tensor(dp_grad(x), "[0, 0]");
}

TEST(one_written_tensor_gets_a_history_that_fails) {
    dp_tensor *target = ones(2);
    assert_ok(my_add_to_(target, leaf("[1, 2]")));
    assert_tensor(target, "[2, 3]");
    assert_fails(dp_backward(dp_sum(target)), DP_ERROR_AUTOGRAD, "my::add_to_");
}

TEST(writes_that_no_node_can_follow_are_refused_before_they_happen) {
    dp_tensor *a = ones(2), *b = ones(2), *x = leaf("[1, 2]");
    assert_fails(my_add_to_all_(DP_TENSORS(a, b), x), DP_ERROR_AUTOGRAD, "other requires");
    assert_fails(my_add_to_all_(DP_TENSORS(a, dp_clone(x)), b), DP_ERROR_AUTOGRAD, "self requires");
    assert_fails(my_add_to_both_(a, b, x).result0, DP_ERROR_AUTOGRAD, "other requires");
    assert_fails(my_track(a, x), DP_ERROR_AUTOGRAD, "my::track", "DP_NO_GRAD");
    assert_fails(my_reset_both_(a, dp_clone(x), b), DP_ERROR_AUTOGRAD, "second requires");
    assert_tensor(a, "[1, 1]");
    assert_tensor(b, "[1, 1]");
}

TEST(such_writes_go_ahead_where_no_gradient_is_lost) {
    dp_tensor *a = ones(2), *b = ones(2), *x = leaf("[1, 2]");
    assert_ok(my_reset_both_(a, b, x));
    assert_false(dp_requires_grad(a) || dp_requires_grad(b));

    DP_NO_GRAD;
    assert_ok(my_add_to_all_(DP_TENSORS(a, b), x));
    assert_ptr_equal(my_add_to_both_(a, b, x).result1, b);
    assert_tensor(my_track(a, x), "[1, 2]");
    assert_tensor(my_track(DP_NONE, x), "[1, 2]");
    assert_tensor(a, "[4, 8]");
    assert_tensor(b, "[3, 6]");
}

TEST(a_write_is_counted_for_the_kernel) {
    dp_tensor *saved = ones(2), *loss = dp_sum(dp_mul(leaf("[1, 2]"), saved));
    assert_ptr_equal(my_poke_(saved), saved);
    assert_fails(dp_backward(loss), DP_ERROR_AUTOGRAD, "modified in place");
}
