/* Note [Shared gradients]: whoever writes to a gradient changes no other. */
#include "support/tensors.h"

static dp_tensor *scale(const dp_tensor *grad) {
    return dp_mul_scalar_((dp_tensor *)grad, dp_int(10));
}

static const dp_tensor *scale_in_place(const dp_tensor *grad, DP_UNUSED void *context) {
    return scale(grad);
}

static void backward_in_place(DP_UNUSED const dp_node *node, const dp_tensor *const *grads,
                              const dp_tensor **input_grads) {
    input_grads[0] = scale(grads[0]);
}

/* Each is a copy of x, whose gradient is multiplied by 10 in place. */
static dp_tensor *by_a_hook(const dp_tensor *x) {
    dp_tensor *y = dp_clone(x);
    assert_ok(dp_add_hook(y, scale_in_place, NULL, NULL));
    return y;
}

static dp_tensor *by_a_node(const dp_tensor *x) {
    static const dp_node_type type = {"ScaleBackward0", backward_in_place, 1, 1, 0};
    return dp_node_finish(dp_node_allow_create_graph(dp_node_new(&type, &x)),
                          dp_clone(dp_detach(x)));
}

static dp_tensor *(*const writers[])(const dp_tensor *) = {by_a_hook, by_a_node};

TEST(a_write_does_not_reach_another_branch_or_the_callers_gradient) {
    FOR_EACH(writer, writers) for (int is_first = 0; is_first < 2; is_first++) {
        dp_tensor *a = leaf("[1, 2]"), *b = leaf("[1, 2]"), *given = T("[1, 2]");
        dp_tensor *written = (*writer)(a), *plain = dp_clone(b);
        assert_ok(
            dp_backward_ex(is_first ? dp_add(written, plain) : dp_add(plain, written), given, 0));
        assert_tensor(dp_grad(a), "[10, 20]");
        assert_tensor(dp_grad(b), "[1, 2]");
        assert_tensor(given, "[1, 2]");
    }
}

TEST(an_expanded_gradient_can_be_written) {
    FOR_EACH(writer, writers) {
        dp_tensor *x = leaf("[1, 2]");
        assert_ok(dp_backward(dp_neg(dp_sum((*writer)(x)))));
        assert_tensor(dp_grad(x), "[-10, -10]");
    }
}

TEST(a_write_is_recorded_under_create_graph) {
    FOR_EACH(writer, writers) {
        dp_tensor *x = leaf("[3]"), *sum = dp_add((*writer)(x), x);
        dp_tensor *slope = dp_gradient_of(dp_mul(sum, sum), x, DP_CREATE_GRAPH);
        assert_tensor(slope, "[132]");
        assert_tensor(dp_gradient_of(slope, x, 0), "[242]");
    }
}

TEST(a_custom_backward_does_not_change_a_gradient_that_was_asked_for) {
    dp_tensor *x = leaf("[1]"), *y = by_a_node(x), *found[2];
    assert_ok(dp_gradients(DP_TENSORS(dp_neg(y)), DP_ABSENT, DP_TENSORS(x, y), 0, found));
    assert_tensor(found[0], "[-10]");
    assert_tensor(found[1], "[-1]");
}

static const dp_tensor *copy_to_buffer(const dp_tensor *grad, void *buffer) {
    return dp_copy_(buffer, grad);
}

TEST(a_hook_may_return_a_buffer_that_it_uses_again) {
    dp_tensor *x = leaf("[1]"), *a = dp_clone(x), *b = dp_clone(x), *buffer = T("[0]");
    assert_ok(dp_add_hook(a, copy_to_buffer, NULL, buffer));
    assert_ok(dp_add_hook(b, copy_to_buffer, NULL, buffer));
    assert_ok(dp_backward(dp_add_ex(a, b, dp_int(5))));
    assert_tensor(dp_grad(x), "[6]");
}

static const dp_tensor *give_context(DP_UNUSED const dp_tensor *grad, void *context) {
    return context;
}

TEST(what_a_hook_returns_is_not_written_by_the_next_or_by_the_engine) {
    dp_tensor *x = leaf("[1]"), *constant = T("[7]");
    assert_ok(dp_add_hook(x, give_context, NULL, constant));
    assert_ok(dp_add_hook(x, scale_in_place, NULL, NULL));
    for (int i = 0; i < 2; i++) assert_ok(dp_backward(dp_neg(x)));
    assert_tensor(dp_grad(x), "[140]");
    assert_tensor(constant, "[7]");
}

static const dp_tensor *give_read_only(const dp_tensor *grad, DP_UNUSED void *context) {
    return dp_values(dp_to_sparse(grad));
}

TEST(a_read_only_gradient_is_not_accumulated_into) {
    dp_tensor *x = leaf("[1]");
    assert_ok(dp_add_hook(x, give_read_only, NULL, NULL));
    for (int i = 0; i < 2; i++) assert_ok(dp_backward(dp_neg(x)));
    assert_tensor(dp_grad(x), "[-2]");
}

TEST(backward_may_start_from_the_gradient_of_a_leaf_that_it_adds_to) {
    for (int is_first = 0; is_first < 2; is_first++) {
        dp_tensor *a = leaf("[1]"), *b = leaf("[1]");
        assert_ok(dp_backward(a));
        assert_ok(dp_backward_ex(is_first ? dp_add(a, b) : dp_add(b, a), dp_grad(a), 0));
        assert_tensor(dp_grad(a), "[2]");
        assert_tensor(dp_grad(b), "[1]");
    }
}

TEST(each_result_of_dp_gradients_can_be_scaled_in_place) {
    static const unsigned all_flags[] = {0, DP_CREATE_GRAPH};
    FOR_EACH(flags, all_flags) {
        dp_tensor *a = leaf("[1, 2]"), *b = leaf("[1, 2]"), *given = T("[1, 1]"), *found[3];
        const dp_tensor *inputs[] = {a, b, a};
        for (int is_summed = 0; is_summed < 2; is_summed++) {
            dp_tensor *y = is_summed ? dp_sum(dp_add(a, b)) : dp_add(a, b);
            assert_ok(dp_gradients(DP_TENSORS(y), DP_TENSORS(is_summed ? DP_NONE : given),
                                   dp_tensor_list(inputs, 3), *flags, found));
            FOR_EACH(each, found) assert_ok(scale(*each));
            FOR_EACH(each, found) assert_tensor(*each, "[10, 10]");
            assert_tensor(given, "[1, 1]");
        }
    }
}

static const dp_tensor *note_place(const dp_tensor *grad, void *place) {
    *(const void **)place = grad->impl->data;
    return grad;
}

static void pass_on(DP_UNUSED const dp_node *node, const dp_tensor *const *grads,
                    const dp_tensor **input_grads) {
    input_grads[0] = grads[0];
}

TEST(a_gradient_that_is_not_shared_is_not_copied) {
    static const dp_node_type type = {"PassBackward0", pass_on, 1, 1, 0};
    const dp_tensor *x = leaf("[1]");
    dp_tensor *y = dp_node_finish(dp_node_new(&type, &x), T("[1]"));
    const void *place = NULL;
    assert_ok(dp_add_hook(y, note_place, NULL, (void *)&place));
    const dp_tensor *found = dp_gradient_of(dp_neg(y), x, 0);
    assert_tensor(found, "[-1]");
    assert_ptr_equal(found->impl->data, place);
}

static const dp_tensor *start_recording(const dp_tensor *grad, DP_UNUSED void *context) {
    dp_set_grad_enabled(true);
    return grad;
}

static const dp_tensor *note_recording(const dp_tensor *grad, void *is_recording) {
    *(bool *)is_recording = dp_grad_enabled();
    return grad;
}

TEST(a_hook_cannot_leave_the_rest_of_backward_recording) {
    dp_tensor *x = leaf("[1]"), *y = dp_neg(x);
    bool is_recording = true;
    assert_ok(dp_add_hook(y, start_recording, NULL, NULL));
    assert_ok(dp_add_hook(x, note_recording, NULL, &is_recording));
    assert_ok(dp_backward(y));
    assert_false(is_recording);
}
