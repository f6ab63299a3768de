/* dp_gradients: gradients for chosen inputs, without accumulation. */
#include "support/tensors.h"

TEST(gradients_are_returned_and_no_leaf_is_touched) {
    dp_tensor *x = leaf("[1, 2]"), *w = leaf("f64 3"), *found[3];
    dp_tensor *product = dp_mul(x, w), *loss = dp_sum(dp_mul(product, product));
    assert_ok(dp_gradients(DP_TENSORS(loss), DP_ABSENT, DP_TENSORS(w, product, x), 0, found));
    assert_tensor(found[0], "f64 30");
    assert_tensor(found[1], "[6, 12]");
    assert_tensor(found[2], "[18, 36]");
    assert_false(dp_has_grad(x) || dp_has_grad(w) || dp_requires_grad(found[2]));
}

TEST(several_outputs_add_up_even_where_one_leads_to_another) {
    dp_tensor *x = leaf("[1, 2]"), *y = dp_mul(x, x), *z = dp_sum(y), *found[3];
    assert_ok(dp_gradients(DP_TENSORS(y, z, z), DP_TENSORS(T("[10, 100]"), DP_NONE, T("2")),
                           DP_TENSORS(x, y, x), 0, found));
    assert_tensor(found[0], "[26, 412]");
    assert_tensor(found[1], "[13, 103]");
    assert_same(found[2], found[0]);
}

TEST(an_output_may_be_its_own_input) {
    dp_tensor *x = leaf("[1, 2]"), *found;
    assert_ok(dp_gradients(DP_TENSORS(x), DP_TENSORS(leaf("[3, 4]")), DP_TENSORS(x), 0, &found));
    assert_tensor(found, "[3, 4]");
    assert_false(dp_requires_grad(found));
}

TEST(only_what_leads_to_an_input_runs) {
    dp_tensor *x = leaf("[1, 2]"), *w = leaf("[3, 4]");
    dp_tensor *hidden = dp_exp(x), *loss = dp_sum(dp_add(dp_mul(w, w), dp_add(hidden, opaque(x))));
    assert_tensor(dp_gradient_of(loss, w, 0), "[6, 8]");
    assert_tensor(dp_gradient_of(loss, hidden, 0), "[1, 1]");
    assert_fails(dp_gradient_of(loss, x, 0), DP_ERROR_AUTOGRAD, "test::opaque has no derivative");
    assert_fails(dp_gradient_of(loss, w, 0), DP_ERROR_AUTOGRAD, "MulBackward0", "DP_RETAIN_GRAPH");
    assert_ok(dp_backward(dp_sum(hidden))); /* exp has not run, so it still has what it saved */
}

TEST(a_node_is_not_asked_for_gradients_that_lead_nowhere) {
    dp_tensor *x = leaf("[[-1, -2]]"), *weight = leaf("[1, 1]");
    dp_tensor *loss = dp_nll_loss_ex(x, T("i64 [1]"), weight, DP_REDUCTION_SUM, -100);
    assert_tensor(dp_gradient_of(loss, x, DP_RETAIN_GRAPH), "[[0, -1]]");
    assert_fails(dp_gradient_of(loss, weight, 0), DP_ERROR_AUTOGRAD, "weight");
}

TEST(an_unused_input_is_an_error_unless_it_is_allowed) {
    dp_tensor *x = leaf("[1, 2]"), *unused = leaf("1"), *found[2];
    const dp_tensors parts = dp_split(x, 1, 0);
    const dp_tensor *loss = dp_neg(parts.tensors[0]);
    assert_fails(dp_gradients(DP_TENSORS(loss), DP_ABSENT, DP_TENSORS(x, unused), 0, found),
                 DP_ERROR_AUTOGRAD, "input 1", "DP_ALLOW_UNUSED");
    assert_null(found[0]);
    assert_ok(dp_gradients(DP_TENSORS(loss), DP_ABSENT, DP_TENSORS(x, parts.tensors[1]),
                           DP_ALLOW_UNUSED, found));
    assert_tensor(found[0], "[-1, 0]");
    assert_ptr_equal(found[1], DP_NONE);
}

TEST(a_view_whose_base_has_been_written_can_be_an_input) {
    dp_tensor *base = dp_zeros_like(T("[0, 0, 0]")), *view = dp_narrow(base, 0, 1, 2);
    assert_ok(dp_add_(base, leaf("[1, 2, 3]")));
    assert_tensor(dp_gradient_of(dp_sum(dp_mul(view, view)), view, 0), "[4, 6]");
}

TEST(misuse_is_named) {
    dp_tensor *x = leaf("[1, 2]"), *y = dp_neg(x), *found[2];
    const dp_tensors one = dp_new_list(DP_TENSORS(x));
    assert_fails(dp_gradient_of(y, x, 0), DP_ERROR_SHAPE, "dp_gradients", "shape 2");
    assert_fails(dp_gradient_of(T("1"), x, 0), DP_ERROR_AUTOGRAD, "an output",
                 "requires gradients");
    assert_fails(dp_gradient_of(dp_sum(y), T("1"), 0), DP_ERROR_AUTOGRAD, "input 0");
    assert_fails(dp_gradient_of(dp_sum(y), DP_NONE, 0), DP_ERROR_ARGUMENT, "inputs must be");
    assert_fails(dp_gradient_of(dp_sum(y), x, 8), DP_ERROR_ARGUMENT, "flags is 8");
    assert_fails(dp_gradient_of(dp_view(y, DP_INTS(3)), x, 0), DP_ERROR_SHAPE, "aten::view");
    assert_fails(dp_gradients(DP_TENSORS(), DP_ABSENT, one, 0, found), DP_ERROR_ARGUMENT,
                 "outputs");
    assert_fails(dp_gradients(one, dp_int(1), one, 0, found), DP_ERROR_ARGUMENT, "output_grads");
    assert_fails(dp_gradients(one, DP_TENSORS(x, x), one, 0, found), DP_ERROR_ARGUMENT, "1 outputs",
                 "2 output_grads");
    assert_fails(dp_gradients(one, one, one, 0, NULL), DP_ERROR_ARGUMENT, "gradients is NULL");
    assert_fails(dp_backward_ex(y, x, DP_CREATE_GRAPH), DP_ERROR_ARGUMENT, "use dp_gradients");
}
