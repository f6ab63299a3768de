/* Recording, backward, and the gradients of leaves. */
#include "support/tensors.h"

TEST(the_first_program_gets_its_gradients) {
    dp_tensor *w = leaf("[1, 1, 1]"), *b = leaf("[0]");
    assert_ok(dp_backward(dp_sum(dp_add(dp_mul(w, T("[1, 2, 3]")), b))));
    assert_tensor(dp_grad(w), "[1, 2, 3]");
    assert_tensor(dp_grad(b), "[3]");
}

TEST(nodes_are_named_for_their_operators) {
    dp_tensor *x = leaf("[[1]]");
    const struct {
        dp_tensor *result;
        const char *name;
    } cases[] = {
        {dp_add(x, x), "AddBackward0"},
        {dp_mul(x, x), "MulBackward0"},
        {dp_mul_(dp_neg(x), x), "MulBackward0"},
        {dp_relu(x), "ReluBackward0"},
        {dp_t(x), "TBackward0"},
        {dp_sum(x), "SumBackward0"},
        {dp_mm(x, x), "MmBackward0"},
        {dp_addmm(x, x, x), "AddmmBackward0"},
        {dp_linear(x, x, x), "AddmmBackward0"},
        {dp_log_softmax(x, 0), "LogSoftmaxBackward0"},
    };
    FOR_EACH(each, cases) {
        assert_true(dp_requires_grad(each->result));
        assert_string_equal(dp_grad_fn_name(each->result), each->name);
    }
    assert_null(dp_grad_fn_name(x));
}

TEST(results_that_do_not_vary_with_a_leaf_need_no_gradient) {
    dp_tensor *x = leaf("[1, 2]");
    dp_tensor *const results[] = {
        dp_neg(ones(2)),      dp_detach(x), dp_argmax(x),         dp_zeros_like(x),
        dp_to(x, as(DP_I32)), dp_eq(x, x),  dp_sum_ex(x, DP_I64), dp_copy_(T("i32 [0, 0]"), x)};
    FOR_EACH(result, results) {
        checking("result %d", (int)(result - results));
        assert_ok(*result);
        assert_false(dp_requires_grad(*result));
        assert_null(dp_grad_fn_name(*result));
    }
}

TEST(gradients_come_back_in_each_inputs_shape_dtype_and_device) {
    dp_tensor *a = leaf("f16 [[1], [2]]"), *b = leaf("f64 [1, 2, 3]");
    dp_tensor *c = dp_require_grad(on_cpu("1")), *d = leaf("[[1]]");
    assert_ok(dp_backward(dp_sum(dp_add(dp_mul(dp_mul(a, b), c), dp_expand(d, DP_INTS(2, 2, 3))))));
    assert_tensor(dp_grad(a), "f16 [[12], [12]]");
    assert_tensor(dp_grad(b), "f64 [6, 6, 6]");
    assert_same(dp_grad(c), on_cpu("36"));
    assert_tensor(dp_grad(d), "[[12]]");
}

TEST(a_gradient_through_no_elements_is_zero) {
    dp_tensor *x = leaf("[1]"), *none = dp_require_grad(ones(0, 2));
    assert_ok(dp_backward(dp_sum(dp_mean_dim(dp_mul(x, none), DP_INTS(1)))));
    assert_ok(dp_backward(dp_mean(none)));
    assert_tensor(dp_grad(x), "[0]");
    assert_shape(dp_grad(none), 0, 2);
}

TEST(a_tensor_that_is_used_twice_gets_both_gradients) {
    dp_tensor *x = leaf("[3]"), *y = dp_mul(x, x);
    assert_ok(dp_backward(dp_add(dp_mul(y, dp_add(y, x)), y))); /* x^4 + x^3 + x^2 */
    assert_tensor(dp_grad(x), "[141]");
}

TEST(gradients_accumulate_in_place_until_they_are_dropped) {
    dp_tensor *x = leaf("[1, 2]");
    assert_false(dp_has_grad(x));
    assert_ok(dp_backward(dp_sum(x)));
    dp_tensor *grad = dp_grad(x);
    assert_ok(dp_backward(dp_sum(x)));
    assert_tensor(grad, "[2, 2]");
    assert_strides(grad, 1);
    assert_false(dp_requires_grad(grad));

    assert_ok(dp_zero_grad(x));
    assert_false(dp_has_grad(x));
    assert_ok(dp_backward(dp_sum(x)));
    assert_tensor(dp_grad(x), "[1, 1]");
    assert_tensor(grad, "[2, 2]");
}

TEST(a_recorded_write_to_a_gradient_changes_its_values_alone) {
    dp_tensor *x = leaf("[1, 2]");
    assert_ok(dp_backward(dp_sum(x)));
    assert_true(dp_requires_grad(dp_add_(dp_grad(x), x)));
    assert_tensor(dp_grad(x), "[2, 3]");
    assert_false(dp_requires_grad(dp_grad(x)));
}

TEST(no_gradient_shares_memory_with_another_or_with_the_callers) {
    dp_tensor *a = leaf("[1, 1]"), *b = leaf("[1, 1]"), *c = leaf("[[1, 1]]"), *g = T("[1, 2]");
    assert_ok(dp_backward_ex(dp_add(a, b), g, 0));
    assert_ok(dp_backward_ex(dp_mul_scalar(a, dp_int(10)), g, 0));
    for (int i = 0; i < 2; i++) assert_ok(dp_backward_ex(dp_view(c, DP_INTS(2)), g, 0));
    assert_tensor(dp_grad(a), "[11, 22]");
    assert_tensor(dp_grad(b), "[1, 2]");
    assert_tensor(dp_grad(c), "[[2, 4]]");

    assert_ok(dp_backward_ex(dp_add(dp_add(b, b), b), g, 0));
    assert_ok(dp_backward_ex(b, g, 0));
    assert_tensor(dp_grad(b), "[5, 10]");
    assert_tensor(g, "[1, 2]");
}

TEST(a_leafs_gradient_is_contiguous_whatever_its_strides) {
    dp_tensor *x = dp_require_grad(dp_t(iota(2, 3)));
    assert_ok(dp_backward(dp_sum(dp_mul(x, x))));
    assert_tensor(dp_grad(x), "[[0, 6], [2, 8], [4, 10]]");
    assert_true(dp_is_contiguous(dp_grad(x)));
}

TEST(backward_frees_what_was_saved_unless_told_to_retain_it) {
    dp_tensor *x = leaf("[1, 2]"), *square = dp_sum(dp_mul(x, x));
    assert_ok(dp_backward_ex(square, DP_NONE, DP_RETAIN_GRAPH));
    assert_ok(dp_backward(square));
    assert_fails(dp_backward(square), DP_ERROR_AUTOGRAD, "MulBackward0", "DP_RETAIN_GRAPH");
    assert_tensor(dp_grad(x), "[4, 8]");

    dp_tensor *saves_nothing = dp_sum(dp_add_scalar(x, dp_int(1)));
    for (int i = 0; i < 2; i++) assert_ok(dp_backward(saves_nothing));
    assert_tensor(dp_grad(x), "[6, 10]");
}

TEST(a_refused_backward_frees_nothing_and_holds_nothing) {
    dp_tensor *x = leaf("3"), *c = T("1"), *square = dp_mul(dp_clone(x), x);
    dp_tensor *spoilt = dp_add(square, dp_mul(x, c));
    assert_ok(dp_zero_(c));
    assert_fails(dp_backward(spoilt), DP_ERROR_AUTOGRAD, "modified in place");
    assert_ok(dp_backward(square));
    assert_tensor(dp_grad(x), "6");

    dp_tensor *large = ones(100000), *y = dp_sum(dp_mul(x, large));
    dp_release(large);
    assert_fails(dp_backward(dp_add(y, dp_neg(dp_neg(dp_neg(square))))), DP_ERROR_AUTOGRAD,
                 "DP_RETAIN_GRAPH");
    const int64_t before = bytes_in_use(device);
    assert_ok(dp_backward(y));
    assert_true(bytes_in_use(device) <= before - 400000);
}

TEST(a_node_keeps_copies_of_its_lists) {
    dp_tensor *x = dp_require_grad(ones(2, 2));
    int64_t dims[] = {0};
    dp_tensor *sums = dp_sum_dim(x, dp_int_list(dims, 1));
    dims[0] = 1;
    assert_ok(dp_backward_ex(sums, T("[1, 2]"), 0));
    assert_tensor(dp_grad(x), "[[1, 2], [1, 2]]");
}

TEST(no_grad_lasts_to_the_end_of_its_block) {
    dp_tensor *x = leaf("[1, 2]");
    {
        DP_NO_GRAD;
        { DP_NO_GRAD; }
        assert_false(dp_grad_enabled());
        assert_false(dp_requires_grad(dp_mul(x, x)));
        assert_ok(dp_add_(x, x));
        assert_ok(dp_neg_out(x, x));
    }
    assert_true(dp_grad_enabled());
    assert_ok(dp_backward(dp_sum(dp_mul(x, x))));
    assert_tensor(dp_grad(x), "[-4, -8]");
}

TEST(backward_runs_under_no_grad_and_leaves_the_mode_alone) {
    dp_tensor *x = leaf("3"), *y = dp_mul(x, x);
    DP_NO_GRAD;
    assert_ok(dp_backward(y));
    assert_false(dp_grad_enabled());
    assert_tensor(dp_grad(x), "6");
}

TEST(an_input_without_a_derivative_fails_rather_than_going_without) {
    dp_tensor *x = leaf("[[1, 2]]"), *weight = leaf("[1, 1]");
    assert_fails(dp_backward(dp_nll_loss_ex(x, T("i64 [0]"), weight, DP_REDUCTION_SUM, -100)),
                 DP_ERROR_AUTOGRAD, "weight");
}

TEST(an_operator_without_a_derivative_fails_at_backward) {
    dp_tensor *x = leaf("[1, 2]"), *y = opaque(x);
    assert_tensor(y, "[1, 2]");
    assert_fails(dp_backward(dp_sum(dp_add(y, x))), DP_ERROR_AUTOGRAD,
                 "test::opaque has no derivative");
    assert_false(dp_has_grad(x));
}

TEST(misuse_says_what_to_do_instead) {
    dp_tensor *x = leaf("[1, 2]");
    assert_fails(dp_require_grad(T("i64 [1]")), DP_ERROR_DTYPE, "dp_require_grad", "int64");
    assert_fails(dp_backward(T("1")), DP_ERROR_AUTOGRAD, "dp_backward", "requires gradients");
    assert_fails(dp_backward(x), DP_ERROR_SHAPE, "shape 2", "dp_backward_ex");
    assert_fails(dp_backward_ex(x, ones(3), 0), DP_ERROR_SHAPE, "shape 3", "shape 2");
    assert_fails(dp_backward_ex(x, ones(2), 6), DP_ERROR_ARGUMENT, "flags is 6");
    assert_fails(dp_grad(x), DP_ERROR_AUTOGRAD, "dp_grad", "no backward has reached it");
    assert_fails(dp_grad(ones(1)), DP_ERROR_AUTOGRAD, "dp_require_grad");
    assert_fails(dp_grad(dp_neg(x)), DP_ERROR_AUTOGRAD, "only leaves", "NegBackward0");
}
