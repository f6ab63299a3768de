/* Autograd and writes: version counts, and the history of views and their base. */
#include "support/tensors.h"

static dp_tensor *times(const dp_tensor *x, int factor) {
    return dp_mul_scalar(x, dp_int(factor));
}

static dp_tensor *gradient(const dp_tensor *y, dp_tensor *x) {
    assert_ok(dp_zero_grad(x));
    return dp_backward_ex(dp_sum(y), DP_NONE, DP_RETAIN_GRAPH) == DP_OK ? dp_grad(x) : NULL;
}

static dp_tensor *write_by_kind(int kind, dp_tensor *c) {
    switch (kind) {
    case 0: return dp_add_(c, c);
    case 1: return dp_add_(c, T("i8 1"));
    case 2: return dp_zero_(dp_narrow(c, 1, 0, 1));
    case 3: return dp_zero_(dp_detach(c));
    case 4: return dp_copy_(c, on_cpu("[[1, 1]]"));
    case 5: return dp_add_scalar_out(c, c, dp_int(1));
    case 6: return dp_neg_out(c, T("f64 [[1, 1]]"));
    case 7: return dp_mm_out(c, ones(1, 1), ones(1, 2));
    case 8: return dp_addmm_(c, c, ones(2, 2));
    case 9: return dp_linear_out(c, ones(1, 1), ones(2, 1), DP_NONE);
    default: return dp_sum_dim_out(dp_t(c), ones(2, 1, 3), DP_INTS(2));
    }
}

TEST(every_kind_of_write_to_a_saved_tensor_fails_backward) {
    for (int kind = 0; kind <= 10; kind++) {
        checking("kind %d", kind);
        dp_tensor *x = leaf("[1, 2]"), *c = T("[[3, 4]]"), *y = dp_mul(x, c);
        assert_ok(write_by_kind(kind, c));
        assert_fails(gradient(y, x), DP_ERROR_AUTOGRAD, "MulBackward0", "1x2", "modified in place");
        assert_false(dp_has_grad(x));
    }
}

TEST(a_write_to_a_saved_result_fails_backward) {
    dp_tensor *x = leaf("[1, 2]"), *y = dp_exp(x);
    assert_ok(dp_zero_(dp_detach(y)));
    assert_fails(gradient(y, x), DP_ERROR_AUTOGRAD, "ExpBackward0", "modified in place");
    assert_fails(gradient(dp_add_scalar_(dp_exp(x), dp_int(1)), x), DP_ERROR_AUTOGRAD, "Exp");
}

TEST(a_write_to_what_no_gradient_needs_is_harmless) {
    dp_tensor *x = leaf("[1, 2]"), *h = times(x, 1), *y = dp_mul(h, T("[3, 4]"));
    assert_ok(dp_zero_(h));
    assert_tensor(gradient(y, x), "[3, 4]");

    h = times(dp_view(x, DP_INTS(1, 2)), 1);
    y = dp_add(dp_mm(h, ones(2, 2)), dp_sum(h));
    assert_ok(dp_zero_(h));
    assert_tensor(gradient(y, x), "[4, 4]");
}

TEST(a_refused_write_does_not_count) {
    dp_tensor *x = leaf("[1, 2]"), *c = T("[3, 4]"), *y = dp_mul(x, c);
    assert_fails(dp_add_(c, ones(3)), DP_ERROR_SHAPE, "shape 3");
    assert_fails(dp_copy_(c, dp_require_grad(ones(3))), DP_ERROR_SHAPE, "shape 3");
    assert_fails(dp_mul_(y, dp_require_grad(ones(3))), DP_ERROR_SHAPE, "shape 3");
    assert_false(dp_requires_grad(c));
    assert_tensor(gradient(y, x), "[3, 4]");
}

TEST(an_in_place_call_keeps_the_values_that_it_overwrites) {
    dp_tensor *x = leaf("[1, 2]"), *w = leaf("[3, 4]"), *y = dp_mul_(times(x, 1), w);
    assert_tensor(gradient(y, x), "[3, 4]");
    assert_tensor(gradient(y, w), "[1, 2]");
}

TEST(an_in_place_call_that_overwrites_its_other_operand_fails_backward) {
    dp_tensor *x = leaf("[2, 3]"), *y = times(x, 1);
    assert_ok(dp_mul_(y, y));
    assert_fails(gradient(y, x), DP_ERROR_AUTOGRAD, "MulBackward0", "modified in place");
}

TEST(a_write_through_a_view_enters_the_history_of_the_base) {
    dp_tensor *x = leaf("[1, 2, 3]"), *y = times(x, 1);
    dp_tensor *sibling = dp_narrow(y, 0, 0, 2), *view = dp_narrow(y, 0, 1, 2);
    assert_ok(dp_mul_scalar_(view, dp_int(10)));
    assert_tensor(gradient(y, x), "[1, 10, 10]");
    assert_tensor(gradient(view, x), "[0, 10, 10]");
    assert_tensor(gradient(sibling, x), "[1, 10, 0]");

    assert_ok(dp_mul_scalar_(dp_select(sibling, 0, 1), dp_int(2)));
    assert_ok(dp_zero_(dp_select(y, 0, 0)));
    assert_tensor(gradient(dp_add(view, sibling), x), "[0, 40, 10]");
}

TEST(a_write_to_the_base_enters_the_history_of_its_views) {
    dp_tensor *x = leaf("[1, 2, 3]"), *y = times(x, 1);
    dp_tensor *view = dp_narrow(y, 0, 0, 2), *repeated = dp_expand(view, DP_INTS(3, 2));
    assert_ok(dp_mul_scalar_(y, dp_int(5)));
    assert_tensor(gradient(view, x), "[5, 5, 0]");
    assert_tensor(gradient(repeated, x), "[15, 15, 0]");
}

TEST(a_write_is_recorded_for_a_base_in_any_layout) {
    FOR_EACH(how, arrangements) {
        checking("%s", arrangement_name(*how));
        dp_tensor *x = dp_require_grad(ones(2, 3)), *base = dp_detach(arranged(ones(2, 3), *how));
        dp_tensor *row = dp_select(base, 0, 1);
        assert_ok(dp_copy_(base, x));
        assert_ok(dp_mul_(dp_select(dp_t(base), 0, 2), T("[5, 7]")));
        assert_tensor(gradient(base, x), "[[1, 1, 5], [1, 1, 7]]");
        assert_tensor(gradient(row, x), "[[0, 0, 0], [1, 1, 7]]");
    }
}

TEST(a_write_gives_gradients_to_a_base_and_to_views_that_had_none) {
    dp_tensor *x = leaf("[1, 2]"), *base = ones(3), *early = dp_narrow(base, 0, 0, 2);
    assert_ok(dp_copy_(dp_narrow(base, 0, 1, 2), x));
    assert_true(dp_requires_grad(base) && dp_requires_grad(early));
    assert_tensor(gradient(dp_mul(base, T("[7, 8, 9]")), x), "[8, 9]");
    assert_tensor(gradient(early, x), "[1, 0]");

    base = ones(2);
    early = dp_select(base, 0, 1);
    assert_ok(dp_add_(base, x));
    assert_ok(dp_backward(early));
    assert_tensor(dp_grad(x), "[1, 1]");
}

TEST(filling_an_expanded_view_cuts_the_gradient_once) {
    dp_tensor *x = leaf("[1, 2]"), *y = times(x, 3);
    assert_ok(dp_fill_(dp_expand(dp_narrow(y, 0, 0, 1), DP_INTS(4)), dp_int(1)));
    assert_tensor(gradient(y, x), "[0, 3]");
}

TEST(a_view_may_be_made_a_leaf_of_its_own) {
    dp_tensor *base = iota(3), *x = dp_require_grad(dp_narrow(base, 0, 1, 2));
    assert_false(dp_requires_grad(base));
    assert_tensor(gradient(dp_mul(x, dp_select(x, 0, 1)), x), "[2, 5]");
}

TEST(writes_that_cannot_be_recorded_are_refused) {
    dp_tensor *x = leaf("[1, 2]"), *y = times(x, 1), *out = ones(2), *unrecorded;
    assert_fails(dp_neg_(x), DP_ERROR_AUTOGRAD, "aten::neg_", "a leaf", "DP_NO_GRAD");
    assert_fails(dp_zero_(x), DP_ERROR_AUTOGRAD, "aten::zero_", "a leaf");
    assert_fails(dp_gt_scalar_(x, dp_int(0)), DP_ERROR_AUTOGRAD, "a leaf");
    assert_fails(dp_neg_(dp_narrow(x, 0, 0, 1)), DP_ERROR_AUTOGRAD, "a view of a leaf");
    assert_fails(dp_neg_out(out, x), DP_ERROR_AUTOGRAD, "aten::neg.out", "self requires gradients");
    assert_fails(dp_neg_out(y, out), DP_ERROR_AUTOGRAD, "out requires gradients");
    {
        DP_NO_GRAD;
        unrecorded = dp_alias(y);
    }
    assert_fails(dp_add_(unrecorded, x), DP_ERROR_AUTOGRAD, "made under DP_NO_GRAD");
    assert_tensor(x, "[1, 2]");
    assert_tensor(y, "[1, 2]");
    assert_tensor(out, "[1, 1]");
}

TEST(an_out_variant_that_gives_no_floats_has_nothing_to_record) {
    dp_tensor *x = leaf("[1, 2]");
    assert_tensor(dp_gt_scalar_out(T("bool []"), x, dp_int(1)), "bool [0, 1]");
    assert_tensor(dp_argmax_out(T("i64 0"), x), "i64 1");
}

TEST(a_graph_that_nothing_refers_to_is_freed) {
    dp_tensor *x = leaf("[1, 2]");
    const int64_t before = bytes_in_use(dp_cpu());
    {
        DP_SCOPE;
        dp_tensor *a = ones(2), *y = times(x, 1);
        assert_ok(dp_exp(x));
        assert_ok(dp_relu_(dp_narrow(y, 0, 1, 1)));
        assert_ok(dp_mul_(dp_narrow(y, 0, 1, 1), dp_narrow(y, 0, 0, 1)));
        assert_ok(dp_add_(a, dp_mul(a, x)));
        assert_true(bytes_in_use(dp_cpu()) > before);
    }
    assert_int_equal(bytes_in_use(dp_cpu()), before);
}
