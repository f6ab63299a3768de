/* Backward over several streams. Hooks put a slow kernel ahead of the work that must be waited for.
 */
#include "cuda/support/gpu.h"
#include "cuda/support/spin.h"

enum { COUNT = 1 << 16 };

static dp_tensor *new_leaf(double value) {
    dp_tensor *x = dp_require_grad(filled(DP_F32, DP_INTS(COUNT), value));
    assert_ok(dp_synchronize(device));
    return x;
}

static const dp_tensor *slow_down(const dp_tensor *grad, void *seen) {
    if (seen) *(dp_stream **)seen = dp_current_stream(device);
    return DP_CUDA_CHECK(launch_spin(dp_cuda_stream(device), DELAY_MS)) == DP_OK ? grad : NULL;
}

/* Makes the node behind `y` start late. */
static dp_tensor *late(dp_tensor *y, dp_stream **seen) {
    assert_ok(dp_add_hook(y, slow_down, NULL, seen));
    return y;
}

static dp_tensor *times_on(dp_stream *side, const dp_tensor *x, int factor) {
    dp_stream *callers = dp_current_stream(device);
    assert_ok(dp_stream_wait_stream(side, callers));
    DP_ON_STREAM(side);
    dp_tensor *y = dp_mul_scalar(x, dp_int(factor));
    assert_ok(dp_stream_wait_stream(callers, side));
    return y;
}

RACE(backward_on_the_stream_of_forward_follows_it) {
    dp_tensor *x = new_leaf(0), *fresh = filled(DP_F32, DP_INTS(COUNT), 3 * round);
    assert_ok(dp_synchronize(device));
    delay(enter_new_stream());
    overwrite(x, fresh);
    assert_ok(dp_backward(dp_sum(dp_mul(x, x))));
    assert_all(dp_clone(dp_grad(x)), 6 * round);
}

RACE(a_node_runs_on_its_forward_stream_and_the_caller_waits_for_it) {
    dp_tensor *x = new_leaf(1);
    dp_stream *side = new_stream(0), *callers = enter_new_stream(), *seen = NULL;
    assert_ok(dp_backward(dp_sum(late(times_on(side, x, round), &seen))));
    assert_ptr_equal(seen, side);
    assert_ptr_equal(dp_current_stream(device), callers);
    assert_all(dp_clone(dp_grad(x)), round);
}

RACE(a_node_waits_for_its_gradient) {
    dp_tensor *x = new_leaf(1);
    dp_stream *first = new_stream(0), *second = new_stream(0);
    dp_tensor *y = late(times_on(second, times_on(first, x, 3), round), NULL);
    assert_ok(dp_backward(dp_sum(y)));
    assert_all(dp_grad(x), 3 * round);
}

RACE(the_first_node_waits_for_the_callers_gradient) {
    dp_tensor *x = new_leaf(1), *y = times_on(new_stream(0), x, 3);
    dp_tensor *gradient = filled(DP_F32, DP_INTS(COUNT), 0);
    delay(dp_current_stream(device));
    assert_ok(dp_backward_ex(y, dp_fill_(gradient, dp_int(round)), 0));
    assert_all(dp_grad(x), 3 * round);
}

RACE(gradients_from_several_streams_add_up) {
    dp_stream *const streams[] = {new_stream(0), new_stream(0), new_stream(0)};
    for (int slow = 0; slow < DP_COUNT(streams); slow++) {
        dp_tensor *x = new_leaf(1), *shared = times_on(streams[0], x, round + slow), *sum = x;
        for (int i = 0; i < DP_COUNT(streams); i++) {
            dp_tensor *branch = times_on(streams[i], shared, 1 << i);
            sum = dp_add(sum, i == slow ? late(branch, NULL) : branch);
        }
        assert_ok(dp_backward(dp_sum(sum)));
        assert_all(dp_grad(x), 1 + 7 * (round + slow));
    }
}

RACE(gradients_that_are_returned_are_ready_on_the_callers_stream) {
    dp_tensor *x = new_leaf(1);
    dp_stream *side = new_stream(0);
    dp_tensor *inner = times_on(side, x, 5), *y = late(times_on(side, inner, round), NULL);
    assert_all(dp_gradient_of(dp_sum(y), inner, 0), round);
}

RACE(a_saved_tensor_is_not_reused_while_its_node_is_pending) {
    dp_tensor *x = new_leaf(1), *saved = filled(DP_F32, DP_INTS(COUNT), round), *y;
    dp_stream *maker = dp_current_stream(device), *side = new_stream(0);
    assert_ok(dp_stream_wait_stream(side, maker));
    {
        DP_ON_STREAM(side);
        y = dp_sum(late(dp_mul(x, saved), NULL));
    }
    assert_ok(dp_synchronize(device));
    dp_release(saved);
    {
        DP_ON_STREAM(side);
        assert_ok(dp_backward(y));
    }
    for (int i = 0; i < 4; i++) filled(DP_F32, DP_INTS(COUNT), 9);
    assert_ok(dp_synchronize(device));
    assert_all(dp_grad(x), round);
}

RACE(backwards_on_unordered_streams_accumulate_in_one_leaf) {
    dp_tensor *x = new_leaf(1);
    enter_new_stream();
    assert_ok(dp_backward(dp_sum(late(dp_mul_scalar(x, dp_int(round)), NULL))));
    enter_new_stream();
    assert_ok(dp_backward(dp_sum(dp_mul_scalar(x, dp_int(10)))));
    enter_new_stream();
    assert_all(dp_grad(x), round + 10);
}
