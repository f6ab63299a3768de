/* No write leaves a view, or its base, with a history that is no longer true. */
#include "support/tensors.h"

static dp_tensor *doubled(const dp_tensor *x) {
    return dp_mul_scalar(x, dp_int(2));
}

static dp_tensor *unrecorded_row(const dp_tensor *matrix) {
    DP_NO_GRAD;
    return dp_narrow(matrix, 0, 0, 1);
}

static dp_tensor *slope_of_sum(const dp_tensor *y, const dp_tensor *x) {
    return dp_gradient_of(dp_sum(y), x, DP_RETAIN_GRAPH | DP_ALLOW_UNUSED);
}

enum { WRITE_KINDS = 11 };

/* Each writes constants to a 1x2 tensor. */
static dp_status write_by_kind(int kind, dp_tensor *v) {
    dp_value result;
    switch (kind) {
    case 0: return dp_status_of(dp_zero_(v));
    case 1: return dp_status_of(dp_mul_scalar_(v, dp_int(0)));
    case 2: return dp_status_of(dp_copy_(v, on_cpu("[[1, 1]]")));
    case 3: return dp_status_of(dp_neg_out(v, ones(1, 2)));
    case 4: return dp_status_of(dp_mm_out(v, ones(1, 1), ones(1, 2)));
    case 5: return dp_status_of(dp_linear_out(v, ones(1, 1), ones(2, 1), DP_NONE));
    case 6: return dp_status_of(dp_uniform_(v, 0, 1));
    case 7: return dp_status_of(dp_zero_(dp_select(v, 1, 0)));
    case 8: return dp_status_of(dp_zero_(dp_ref(dp_split(v, 1, 1).tensors[1])));
    case 9: return dp_status_of(dp_zero_(dp_t_(dp_t(v))));
    default:
        return dp_call(dp_find("aten::fill_.Scalar"), (dp_value[]){dp_tensor_value(v), dp_int(0)},
                       2, &result, 1);
    }
}

TEST(no_write_while_recording_goes_through_a_view_that_was_not_recorded) {
    for (int kind = 0; kind < WRITE_KINDS; kind++) {
        checking("kind %d", kind);
        dp_tensor *w = leaf("[[1, 2], [3, 4]]"), *h = doubled(w);
        assert_fails(write_by_kind(kind, unrecorded_row(h)), DP_ERROR_AUTOGRAD,
                     "made under DP_NO_GRAD");
        assert_tensor(h, "[[2, 4], [6, 8]]");
        assert_tensor(slope_of_sum(h, w), "[[2, 2], [2, 2]]");
    }
}

TEST(writes_that_are_meant_to_go_unrecorded_are_allowed) {
    for (int kind = 0; kind < WRITE_KINDS; kind++) {
        checking("kind %d", kind);
        dp_tensor *w = leaf("[[1, 2], [3, 4]]"), *h = doubled(w), *v = unrecorded_row(h);
        assert_ok(write_by_kind(kind, dp_detach(v)));
        assert_ok(write_by_kind(kind, dp_narrow(dp_detach(h), 0, 0, 1)));
        assert_ok(write_by_kind(kind, unrecorded_row(w))); /* a leaf has no history to falsify */
        {
            DP_NO_GRAD;
            assert_ok(write_by_kind(kind, v));
        }
        assert_tensor(slope_of_sum(h, w), "[[2, 2], [2, 2]]");
        assert_ok(dp_detach_(h));
        assert_ok(write_by_kind(kind, v));
    }
}

TEST(a_view_of_a_leaf_is_refused_too_once_that_has_become_a_result) {
    dp_tensor *w = leaf("[1, 2]"), *v = unrecorded_row(w);
    assert_ok(dp_copy_(dp_detach_(w), leaf("[3, 4]")));
    assert_fails(dp_zero_(v), DP_ERROR_AUTOGRAD, "made under DP_NO_GRAD");
}

TEST(a_view_that_was_not_recorded_can_be_read_and_reshaped_and_is_not_read_only) {
    dp_tensor *v = unrecorded_row(doubled(leaf("[[1, 2], [3, 4]]")));
    assert_false(dp_is_read_only(v) || dp_requires_grad(v));
    assert_tensor(dp_add_(ones(1, 2), v), "[[3, 5]]");
    assert_tensor(dp_t_(v), "[[2], [4]]");
}

TEST(after_detach_of_its_base_a_view_keeps_its_history_until_a_write) {
    for (int kind = 0; kind < WRITE_KINDS; kind++) {
        checking("kind %d", kind);
        dp_tensor *w = leaf("[[1, 2]]"), *h = doubled(w), *v = dp_narrow(h, 1, 0, 1);
        assert_ok(dp_detach_(h));
        dp_tensor *later = dp_t(v), *copy = dp_clone(v);
        assert_tensor(slope_of_sum(v, w), "[[2, 0]]");
        assert_tensor(slope_of_sum(later, w), "[[2, 0]]");
        assert_ok(write_by_kind(kind, h));
        assert_ptr_equal(slope_of_sum(v, w), DP_NONE);
        assert_ptr_equal(slope_of_sum(later, w), DP_NONE);
        assert_ptr_equal(slope_of_sum(dp_t(v), w), DP_NONE);
        assert_tensor(slope_of_sum(copy, w), "[[2, 0]]");
    }
}

TEST(detach_is_no_write_however_it_is_called) {
    for (int is_recording = 0; is_recording < 2; is_recording++) {
        dp_tensor *w = leaf("[1, 2]"), *h = doubled(w), *v = dp_narrow(h, 0, 0, 1);
        dp_set_grad_enabled(is_recording);
        const bool has_detached = dp_detach_(dp_detach_(h));
        dp_set_grad_enabled(true);
        assert_true(has_detached);
        assert_tensor(slope_of_sum(v, w), "[2, 0]");
        assert_ok(dp_detach_(dp_zero_(h)));
        assert_ptr_equal(slope_of_sum(v, w), DP_NONE);
    }
}

TEST(the_gradient_of_a_view_that_was_written_passes_through_its_base) {
    dp_tensor *w = leaf("[1, 2]"), *h = doubled(w), *v = dp_neg_(dp_narrow(h, 0, 0, 1));
    assert_tensor(slope_of_sum(dp_add(h, v), h), "[3, 1]");
    assert_ok(dp_neg_(v));
    assert_ok(dp_detach_(h));
    assert_tensor(slope_of_sum(v, w), "[2, 0]");
}

TEST(a_view_that_missed_a_recorded_write_does_not_get_its_history_back_by_detach) {
    dp_tensor *w = leaf("[1, 2]"), *h = doubled(w), *v = dp_narrow(h, 0, 0, 1);
    assert_ok(dp_detach_(dp_zero_(h)));
    assert_ptr_equal(slope_of_sum(v, w), DP_NONE);
}

/* The base's second history takes the memory of its first, which the view does not hold. */
TEST(a_view_is_not_misled_by_a_new_history_at_the_address_of_an_old_one) {
    dp_tensor *x = leaf("[1]"), *y = leaf("[1]"), *h = ones(1);
    dp_tensor *other = dp_alias(h), *v = dp_copy_(dp_alias(h), x);
    assert_ok(dp_detach_(h));
    assert_ok(dp_copy_(other, y));
    assert_tensor(slope_of_sum(v, y), "[1]");
    assert_tensor(slope_of_sum(dp_add(v, x), x), "[1]");
}

static void join_halves(DP_UNUSED const dp_node *node, const dp_tensor *const *grads,
                        const dp_tensor **input_grads) {
    input_grads[0] = dp_cat(dp_tensor_list(grads, 2), 0);
}

TEST(results_that_are_views_of_one_temporary_keep_their_histories_through_writes) {
    static const dp_node_type type = {"HalvesBackward0", join_halves, 1, 2, 0};
    const dp_tensor *x = leaf("[1, 2, 3, 4]"), *temporary = dp_clone(dp_detach(x));
    dp_node *node = dp_node_new(&type, &x);
    dp_tensor *first = dp_node_attach(node, 0, dp_narrow(temporary, 0, 0, 2));
    dp_tensor *second = dp_node_attach(node, 1, dp_narrow(temporary, 0, 2, 2));
    dp_node_release(node);
    assert_ok(dp_mul_scalar_(dp_select(first, 0, 0), dp_int(5)));
    assert_tensor(slope_of_sum(dp_add(first, second), x), "[5, 1, 1, 1]");
}
