/* The host's functions on gradients. */
#include "support/tensors.h"

typedef struct watcher {
    int calls, deletions;
    double factor, offset;
    dp_tensor *seen;
} watcher;

static const dp_tensor *transform(const dp_tensor *grad, void *context) {
    watcher *self = context;
    self->calls++;
    return dp_add_scalar(dp_mul_scalar(grad, dp_float(self->factor)), dp_float(self->offset));
}

static const dp_tensor *keep(const dp_tensor *grad, void *context) {
    ((watcher *)context)->seen = dp_keep(dp_ref(grad));
    return grad;
}

static void count_deletion(void *context) {
    ((watcher *)context)->deletions++;
}

TEST(hooks_get_the_whole_gradient_once_in_the_order_of_their_adding) {
    watcher doubling = {.factor = 2}, shifting = {.factor = 1, .offset = 1};
    dp_tensor *x = leaf("[1, 2]"), *y = dp_neg(x);
    assert_ok(dp_add_hook(y, transform, NULL, &doubling));
    assert_ok(dp_add_hook(y, transform, NULL, &shifting));
    assert_ok(dp_backward(dp_sum(dp_add(y, y))));
    assert_tensor(dp_grad(x), "[-5, -5]");
    assert_int_equal(doubling.calls, 1);
}

TEST(a_leafs_hook_serves_every_backward_and_dp_gradients_too) {
    watcher tripling = {.factor = 3};
    dp_tensor *x = leaf("[1]");
    assert_ok(dp_add_hook(x, transform, NULL, &tripling));
    assert_ok(dp_backward(dp_neg(x)));
    assert_ok(dp_backward(dp_neg(x)));
    assert_tensor(dp_grad(x), "[-6]");
    dp_tensor *slope = dp_gradient_of(dp_mul(x, x), x, DP_CREATE_GRAPH);
    assert_tensor(slope, "[6]");
    assert_tensor(dp_gradient_of(slope, x, 0), "[18]");
}

TEST(a_gradient_that_a_hook_keeps_is_not_accumulated_into) {
    watcher keeper = {0};
    dp_tensor *x = leaf("[1]");
    assert_ok(dp_add_hook(x, keep, NULL, &keeper));
    assert_ok(dp_backward(dp_neg(x)));
    assert_ok(dp_remove_hook(x, keep, &keeper));
    assert_ok(dp_backward(dp_neg(x)));
    assert_tensor(keeper.seen, "[-1]");
    dp_release(keeper.seen);
}

TEST(a_hook_belongs_to_one_result_and_to_the_value_before_a_write) {
    watcher second = {.factor = 10}, unused = {0}, earlier = {.factor = 1, .offset = 1};
    dp_tensor *x = leaf("[1, 2, 3]"), *y = dp_clone(x);
    assert_ok(dp_add_hook(y, transform, NULL, &earlier));
    const dp_tensors parts = dp_split(dp_mul_scalar_(y, dp_int(2)), 1, 0);
    assert_ok(dp_add_hook(parts.tensors[1], transform, NULL, &second));
    assert_ok(dp_add_hook(parts.tensors[2], transform, NULL, &unused));
    assert_ok(dp_backward(dp_add(parts.tensors[0], parts.tensors[1])));
    assert_tensor(dp_grad(x), "[3, 21, 1]");
    assert_int_equal(unused.calls, 0);
}

TEST(the_deleter_runs_once_on_removal_or_with_the_graph) {
    watcher removed = {0}, left = {0}, refused = {0};
    dp_tensor *x = leaf("[1]");
    assert_ok(dp_add_hook(x, transform, count_deletion, &removed));
    assert_ok(dp_add_hook(x, transform, count_deletion, &left));
    assert_ok(dp_remove_hook(x, transform, &removed));
    assert_true(removed.deletions == 1 && left.deletions == 0);
    assert_fails(dp_remove_hook(x, transform, &removed), DP_ERROR_NOT_FOUND, "no such hook");
    assert_fails(dp_add_hook(T("1"), transform, count_deletion, &refused), DP_ERROR_AUTOGRAD,
                 "dp_require_grad");
    assert_fails(dp_add_hook(x, NULL, count_deletion, &refused), DP_ERROR_ARGUMENT, "hook is NULL");
    dp_release(x);
    assert_true(removed.deletions == 1 && left.deletions == 1 && refused.deletions == 0);
}

static const dp_tensor *remove_itself_and_run_backward(const dp_tensor *grad, void *tensor) {
    if (dp_remove_hook(tensor, remove_itself_and_run_backward, tensor) != DP_OK) return NULL;
    return dp_backward_ex(tensor, grad, 0) == DP_OK ? grad : NULL;
}

TEST(a_hook_may_call_anything) {
    dp_tensor *x = leaf("[1]");
    assert_ok(dp_add_hook(x, remove_itself_and_run_backward, NULL, x));
    assert_ok(dp_backward(dp_neg(x)));
    assert_tensor(dp_grad(x), "[-2]");
}

static const dp_tensor *give(DP_UNUSED const dp_tensor *grad, void *tensor) {
    return tensor;
}

TEST(a_hook_that_fails_or_changes_shape_dtype_or_device_fails_backward) {
    const struct {
        dp_tensor *given;
        const char *words;
    } cases[] = {{NULL, "a hook failed"},
                 {DP_NONE, "a hook failed"},
                 {T("[1, 2]"), "float32 of shape 2"},
                 {T("f64 [1]"), "float64"},
                 {dp_to(T("[1]"), (dp_options){.device = dp_meta()}), "on meta"}};
    FOR_EACH(each, cases) {
        dp_tensor *x = leaf("[1]"), *y = dp_neg(x);
        assert_ok(dp_add_hook(y, give, NULL, each->given));
        assert_fails(dp_backward(y), DP_ERROR_AUTOGRAD, "NegBackward0", each->words);
        assert_false(dp_has_grad(x));
    }
}
