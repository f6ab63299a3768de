/* Note [Backward's streams]. */
#include "async/common.h"

/* `x * factor` on a stream, after the current one's work. */
static dp_tensor *times_on(dp_stream *stream, const dp_tensor *x, double factor) {
    assert_ok(dp_stream_wait_stream(stream, dp_current_stream(device)));
    DP_ON_STREAM(stream);
    return times(x, factor);
}

static const dp_tensor *note_stream(const dp_tensor *grad, void *stream) {
    *(dp_stream **)stream = dp_current_stream(device);
    return grad;
}

static const dp_tensor *hold_up(const dp_tensor *grad, DP_UNUSED void *context) {
    enqueue_work(dp_device_of(grad));
    return grad;
}

static const dp_tensor *give_up(DP_UNUSED const dp_tensor *grad, DP_UNUSED void *context) {
    return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "the hook gives up");
}

TEST(backward_on_a_side_stream_follows_its_forward) {
    use_host_kernels();
    DP_ON_STREAM(side_stream());
    enqueue_work(device);
    dp_tensor *x = dp_require_grad(number(3));
    assert_ok(dp_backward(dp_sum(dp_mul(x, x))));
    assert_tensor(dp_clone(dp_grad(x)), "[6]");
}

TEST(a_node_and_its_hooks_run_on_forwards_stream_and_a_leafs_on_the_callers) {
    use_host_kernels();
    dp_stream *side = side_stream(), *own = dp_current_stream(device), *at_node, *at_leaf;
    dp_tensor *x = leaf("[3]"), *y = times_on(side, x, 2);
    assert_ok(dp_add_hook(y, note_stream, NULL, (void *)&at_node));
    assert_ok(dp_add_hook(y, hold_up, NULL, NULL));
    assert_ok(dp_add_hook(x, note_stream, NULL, (void *)&at_leaf));
    hold(own);
    assert_ok(dp_backward_ex(y, number(5), 0));
    assert_int_equal(host_backend.waits, 0);
    assert_ptr_equal(at_node, side);
    assert_ptr_equal(at_leaf, own);
    assert_ptr_equal(dp_current_stream(device), own);
    assert_tensor(dp_grad(x), "[10]");
}

TEST(a_node_waits_for_its_gradient) {
    use_host_kernels();
    dp_tensor *x = leaf("[3]"), *y = times_on(side_stream(), x, 2);
    enqueue_work(device);
    assert_ok(dp_backward_ex(y, number(5), 0));
    assert_tensor(dp_grad(x), "[10]");
}

TEST(the_caller_waits_for_the_nodes_streams_after_a_failure_too) {
    use_host_kernels();
    dp_stream *side = side_stream(), *own = dp_current_stream(device);
    dp_tensor *y = times_on(side, leaf("[3]"), 2);
    assert_ok(dp_add_hook(y, hold_up, NULL, NULL));
    assert_ok(dp_add_hook(y, give_up, NULL, NULL));
    assert_fails(dp_backward(y), DP_ERROR_ARGUMENT, "gives up");
    assert_ptr_equal(dp_current_stream(device), own);
    assert_false(is_idle(own));
}

TEST(gradients_from_several_streams_and_devices_add_up) {
    use_host_kernels();
    dp_tensor *x = leaf("[1]");
    const dp_tensor *parts[] = {times_on(side_stream(), x, 2), times_on(side_stream(), x, 30),
                                NULL};
    {
        DP_ON_STREAM(dp_copy_stream(second_device));
        const dp_tensor *far = times(moved(x, second_device), 400);
        assert_ok(dp_add_hook(far, hold_up, NULL, NULL));
        parts[2] = moved(far, device);
    }
    assert_ok(dp_synchronize(device));
    FOR_EACH(part, parts) assert_ok(dp_add_hook(*part, hold_up, NULL, NULL));
    const dp_tensor *total = dp_add(dp_add(parts[0], parts[1]), parts[2]);
    assert_tensor(dp_gradient_of(total, x, DP_RETAIN_GRAPH), "[432]");
    assert_ok(dp_backward_ex(total, number(2), 0));
    assert_tensor(dp_grad(x), "[864]");
}

TEST(a_gradient_that_was_asked_for_is_ready_on_the_callers_stream) {
    use_host_kernels();
    dp_stream *side = side_stream();
    dp_tensor *middle = times_on(side, leaf("[1]"), 2), *y = times_on(side, middle, 7);
    assert_ok(dp_add_hook(y, hold_up, NULL, NULL));
    assert_true(value_of(dp_gradient_of(y, middle, 0)) == 7);
}

static const dp_tensor *scribble(const dp_tensor *grad, void *stream) {
    DP_ON_STREAM(stream);
    for (int i = 0; i < 8; i++) assert_ok(number(-1));
    return grad;
}

TEST(what_a_node_reads_is_not_reused_by_the_stream_that_made_it) {
    use_host_kernels();
    dp_stream *side = side_stream(), *maker = side_stream();
    dp_tensor *x = leaf("[1]"), *factor, *y;
    assert_ok(dp_synchronize(device));
    {
        DP_ON_STREAM(maker);
        factor = number(7);
    }
    assert_ok(dp_stream_wait_stream(side, maker));
    {
        DP_ON_STREAM(side);
        y = dp_mul(x, factor);
    }
    assert_ok(dp_synchronize(device));
    dp_release(factor);
    assert_ok(dp_add_hook(y, hold_up, NULL, NULL));
    assert_ok(dp_add_hook(x, scribble, NULL, maker));
    assert_ok(dp_backward(times_on(maker, y, 3)));
    assert_tensor(dp_grad(x), "[21]");
}

/* `slow` and `twice` get the very same gradient, and then `twice` gets another. */
TEST(a_gradient_that_another_stream_has_yet_to_read_is_not_added_to) {
    use_host_kernels();
    for (int order = 0; order < 2; order++) {
        dp_tensor *x = leaf("[1]"), *other = leaf("[1]");
        dp_tensor *twice = times_on(side_stream(), x, 1);
        assert_ok(dp_synchronize(device));
        const dp_tensor *slow = times_on(side_stream(), other, 2);
        const dp_tensor *late = times_on(side_stream(), twice, 10);
        assert_ok(dp_synchronize(device));
        assert_ok(dp_add_hook(slow, hold_up, NULL, NULL));
        const dp_tensor *terms[] = {times(dp_add(twice, slow), 3), late};
        const dp_tensor *root = dp_add(terms[order], terms[1 - order]);
        dp_tensor *found[2];
        assert_ok(dp_gradients(DP_TENSORS(root), DP_ABSENT, DP_TENSORS(x, other), 0, found));
        assert_tensor(found[0], "[13]");
        assert_tensor(found[1], "[6]");
    }
}

static void *add_gradient_slowly(void *x) {
    DP_SCOPE;
    DP_ON_STREAM(side_stream());
    enqueue_work(device);
    return dp_backward(times(x, 5)) == DP_OK ? x : NULL;
}

TEST(a_leaf_orders_the_threads_that_reach_it) {
    use_host_kernels();
    dp_tensor *x = leaf("[1]");
    assert_ok(dp_synchronize(device));
    run_on_thread(add_gradient_slowly, x, 0);
    assert_ok(dp_backward(times(x, 2)));
    run_on_thread(add_gradient_slowly, x, 0);
    assert_true(value_of(dp_grad(x)) == 12);
}
