/* A handle that has been released gives an error, and dp_carry passes one along a loop. */
#include "support/tensors.h"

enum { PROMISED = 2048 }; /* handles that may be made before a released one is reused */

#define assert_released(call)                                                                      \
    assert_fails(call, DP_ERROR_ARGUMENT, "has been released", "dp_escape", "dp_carry")

/* For a call that has no status. */
#define assert_sets_error(call, ...)                                                               \
    (dp_error_clear(), (void)(call), assert_error(DP_ERROR_ARGUMENT, __VA_ARGS__))

static dp_tensor *forget_to_escape(const dp_tensor *x) {
    DP_SCOPE;
    return dp_add(x, x);
}

/* Each of these is one handle. */
static void hold_handles(const dp_tensor *to, int count) {
    for (int i = 0; i < count; i++) assert_non_null(dp_ref(to));
}

TEST(a_forgotten_escape_is_an_error_that_says_what_to_do) {
    const dp_tensor *gone = forget_to_escape(T("[1, 2]"));
    assert_ok(T("[100, 200]"));
    assert_fails(dp_sum(gone), DP_ERROR_ARGUMENT, "aten::sum: self has been released", "dp_escape");
}

TEST(it_stays_an_error_for_as_many_handles_as_are_promised) {
    static const int companions[] = {0, 10, 3000, 50000}; /* released with it, and after it */
    const dp_tensor *x = T("[1]");
    FOR_EACH(count, companions) for (int round = 0; round < 3; round++) {
        checking("%d companions, round %d", *count, round);
        DP_SCOPE;
        const dp_tensor *gone;
        {
            DP_SCOPE;
            hold_handles(x, *count);
            gone = dp_ref(x);
        }
        hold_handles(x, PROMISED);
        assert_released(dp_neg(gone));
    }
}

TEST(so_does_one_that_is_released_while_a_long_queue_is_shortened) {
    const dp_tensor *x = T("[1]"), *gone[PROMISED];
    {
        DP_SCOPE;
        hold_handles(x, 50000);
    }
    for (int i = 0; i < 5 * PROMISED; i++) {
        dp_tensor *handle = dp_ref(x);
        if (i >= PROMISED) assert_true(dp_numel(gone[i % PROMISED]) < 0);
        dp_release(handle);
        gone[i % PROMISED] = handle;
    }
}

enum { CROWD = 30000 };

static void *make_crowd(void *handles) {
    for (int i = 0; i < CROWD; i++) ((dp_tensor **)handles)[i] = dp_ones(DP_INTS(1));
    return NULL;
}

TEST(so_does_each_of_a_crowd_that_another_thread_made) {
    static dp_tensor *handles[CROWD];
    run_on_thread(make_crowd, handles, 0);
    for (int i = 0; i < CROWD; i++) dp_release(handles[i]);
    for (int i = 0; i < CROWD; i += 100) assert_released(dp_neg(handles[i]));
}

TEST(sizes_and_strides_outlast_their_tensor) {
    need_plain_process("a sanitizer reports this use");
    dp_tensor *h = ones(2, 3);
    const dp_ints sizes = dp_sizes(h), strides = dp_strides(h);
    for (int step = 0; step < 1000; step++) {
        DP_SCOPE;
        assert_ok(dp_sizes(h).ints);
        h = dp_carry(h, dp_clone(dp_reshape(h, DP_INTS(3, 2))));
    }
    assert_shape(dp_reshape(h, sizes), 2, 3);
    assert_true(dp_same_ints(strides, DP_INTS(3, 1)));
}

TEST(a_loop_that_overwrites_its_variable_fails_at_its_second_step) {
    dp_tensor *h = T("[1]");
    for (int step = 0; step < 3; step++) {
        DP_SCOPE;
        h = dp_tanh(h);
        assert_int_equal(h != NULL, step == 0);
    }
    assert_error(DP_ERROR_ARGUMENT, "aten::tanh: self has been released", "dp_carry");
}

TEST(a_second_release_is_an_error_and_harms_no_other_handle) {
    dp_tensor *twice = T("[1]");
    dp_release(twice);
    const dp_tensor *other = T("[2]");
    assert_sets_error(dp_release(twice), "dp_release", "has been released");
    assert_tensor(other, "[2]");
}

TEST(every_operator_refuses_one_in_any_place) {
    dp_tensor *x = ones(2, 2), *gone = forget_to_escape(x);
    assert_released(dp_add(x, gone));
    assert_released(dp_add_(gone, x));
    assert_released(dp_add_out(gone, x, x));
    assert_released(dp_add(leaf("1"), gone));
    assert_released(dp_t(gone));
    assert_released(dp_linear(x, x, gone));
    assert_released(dp_cat(DP_TENSORS(x, gone), 0));
    assert_released(dp_zeros_like(gone));
    dp_value result;
    assert_released(
        dp_call(dp_find("aten::neg"), (dp_value[]){dp_tensor_value(gone)}, 1, &result, 1));
    DP_EXCLUDE_KEYS(~(dp_keys)0);
    assert_released(dp_neg(gone));
}

static dp_status read_first(const dp_op *op, dp_context context, const dp_value *arguments,
                            dp_value *results) {
    ++*(int *)context.kernel->user;
    return dp_call_beneath(op, context, arguments, results);
}

TEST(no_mode_sees_one) {
    dp_key mode;
    int calls = 0;
    const dp_tensor *gone = forget_to_escape(ones(1));
    assert_ok(dp_claim_mode("Reading", &mode));
    WITH(dp_register_fallback(mode, "read_first", read_first, &calls));
    DP_INCLUDE_KEYS(DP_KEY_BIT(mode));
    assert_released(dp_neg(gone));
    assert_int_equal(calls, 0);
}

static const dp_tensor *faulty_hook(const dp_tensor *grad, DP_UNUSED void *context) {
    return forget_to_escape(grad);
}

TEST(so_does_every_other_function) {
    dp_tensor *x = leaf("1"), *gone = forget_to_escape(x);
    double value;
    assert_released(dp_item(gone, &value));
    assert_released(dp_to_data(gone, &value, DP_F64, 0));
    assert_released(dp_print(gone));
    assert_released(dp_to(gone, as(DP_F32)));
    assert_released(dp_data(gone));
    assert_released(dp_dense(gone, DP_F32));
    assert_released(dp_new_detached(gone));
    assert_released(dp_ref(gone));
    assert_released(dp_escape(gone));
    assert_released(dp_keep(gone));
    assert_released(dp_carry(gone, x));
    assert_released(dp_carry(dp_ref(x), gone));
    assert_released(dp_require_grad(gone));
    assert_released(dp_backward(gone));
    assert_released(dp_backward_ex(x, gone, 0));
    assert_released(dp_gradient_of(gone, x, 0));
    assert_released(dp_gradient_of(x, gone, 0));
    assert_released(dp_grad(gone));
    assert_released(dp_zero_grad(gone));
    assert_released(dp_add_hook(gone, faulty_hook, NULL, NULL));
    assert_released(dp_to_dlpack(gone, NULL));
    assert_released(dp_write_dot(gone, NULL));
    assert_released(dp_opcheck(dp_find("aten::neg"), (dp_value[]){dp_tensor_value(gone)}, 1));
    assert_released(dp_gradcheck(dp_find("aten::neg"), (dp_value[]){dp_tensor_value(gone)}, 1));
    assert_sets_error(dp_numel(gone), "has been released");
    assert_sets_error(dp_sizes(gone), "has been released");
    assert_sets_error(dp_requires_grad(gone), "has been released");
    assert_sets_error(dp_has_grad(gone), "has been released");
    assert_sets_error(dp_new_list(DP_TENSORS(gone)), "has been released");
}

static dp_status faulty_kernel(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                               const dp_value *arguments, dp_value *results) {
    results[0] = dp_tensor_value(forget_to_escape(arguments[0].tensor));
    return DP_OK;
}

static void faulty_backward(DP_UNUSED const dp_node *node, const dp_tensor *const *grads,
                            const dp_tensor **input_grads) {
    *input_grads = forget_to_escape(*grads);
}

TEST(so_is_one_that_a_kernel_a_hook_or_a_node_returns) {
    static const dp_node_type type = {"FaultyBackward0", faulty_backward, 1, 1, 1};
    const dp_tensor *x = leaf("1"), *y = dp_neg(x);
    assert_ok(dp_add_hook(y, faulty_hook, NULL, NULL));
    assert_released(dp_backward(y));
    assert_released(dp_backward(dp_node_finish(dp_node_new(&type, &x), T("1"))));
    assert_released(dp_node_finish(dp_node_new(&type, &x), forget_to_escape(T("1"))));

    dp_node *node = dp_node_new(&type, &x);
    dp_error_clear();
    dp_node_save(node, 0, dp_tensor_value(forget_to_escape(x)));
    assert_false(dp_node_is_ready(node));
    assert_null(dp_node_finish(node, NULL));
    assert_error(DP_ERROR_ARGUMENT, "has been released");

    WITH(dp_register_boxed(dp_find("aten::relu"), (dp_key)device.type, "faulty", faulty_kernel,
                           NULL));
    assert_released(dp_relu(T("1")));
}

TEST(a_released_list_and_its_items_are_errors) {
    const dp_tensors halves = dp_split(ones(4), 2, 0);
    dp_release_list(halves);
    for (int i = 0; i < 100; i++) dp_release_list(dp_split(ones(6), 3, 0));
    assert_released(dp_cat(halves, 0));
    assert_released(dp_neg(halves.tensors[1]));
    assert_sets_error(dp_release_list(halves), "has been released");
    assert_int_equal(dp_escape_list(halves).count, -1);
    assert_int_equal(dp_keep_list(halves).count, -1);
}

TEST(an_item_cannot_be_taken_from_its_list) {
    const dp_tensors halves = dp_split(iota(4), 2, 0);
    dp_tensor *item = (dp_tensor *)halves.tensors[1];
    assert_sets_error(dp_release(item), "an item of a list", "dp_ref");
    assert_fails(dp_keep(item), DP_ERROR_ARGUMENT, "an item of a list");
    assert_tensor(item, "[2, 3]");
}

static void *make_in_scope(void *result) {
    DP_SCOPE;
    *(dp_tensor **)result = dp_ones(DP_INTS(2));
    return NULL;
}

TEST(one_from_the_scope_of_a_thread_that_has_ended_is_an_error) {
    dp_tensor *first, *second;
    run_on_thread(make_in_scope, &first, 0);
    run_on_thread(make_in_scope, &second, 0);
    assert_ptr_not_equal(first, second);
    assert_released(dp_neg(first));
}

typedef struct theft {
    dp_tensor *tensor, *kept;
    dp_status of_release;
} theft;

static void *release_and_keep(void *context) {
    theft *attempt = context;
    dp_release(attempt->tensor);
    attempt->of_release = dp_error_code();
    attempt->kept = dp_keep(attempt->tensor);
    return NULL;
}

TEST(another_thread_cannot_take_a_handle_from_its_scope) {
    theft attempt = {.tensor = T("[1]")};
    run_on_thread(release_and_keep, &attempt, 0);
    assert_int_equal(attempt.of_release, DP_ERROR_ARGUMENT);
    assert_null(attempt.kept);
    assert_tensor(attempt.tensor, "[1]");
}

TEST(carrying_takes_no_more_memory_with_each_step) {
    dp_tensor *h = filled(DP_F32, DP_INTS(1000), 0);
    int64_t in_use = 0;
    for (int step = 0; step < 3 * PROMISED; step++) {
        if (step == 1) in_use = bytes_in_use(device);
        DP_SCOPE;
        h = dp_carry(h, dp_add_scalar(h, dp_int(1)));
    }
    assert_int_equal(bytes_in_use(device), in_use);
    assert_same(h, filled(DP_F32, DP_INTS(1000), 3 * PROMISED));
}

TEST(a_carried_handle_stays_with_its_owner_however_deep_the_loops) {
    dp_tensor *scoped, *kept = dp_keep(T("0"));
    {
        DP_SCOPE;
        scoped = T("0");
        for (int outer = 0; outer < 2; outer++) {
            DP_SCOPE;
            for (int inner = 0; inner < 3; inner++) {
                DP_SCOPE;
                const dp_tensor *next = dp_add_scalar(scoped, dp_int(1));
                scoped = dp_carry(scoped, next);
                kept = dp_carry(kept, next);
            }
        }
        assert_tensor(scoped, "6");
    }
    assert_released(dp_neg(scoped));
    assert_tensor(kept, "6");
    dp_release(kept);
}

TEST(carrying_starts_from_nothing_and_keeps_the_graph) {
    dp_tensor *w = leaf("2"), *product = DP_NONE;
    for (int step = 0; step < 3; step++) {
        DP_SCOPE;
        product = dp_carry(product, product == DP_NONE ? w : dp_mul(product, w));
    }
    assert_ok(dp_backward(product));
    assert_tensor(dp_grad(w), "12");
}

TEST(a_failed_step_is_carried_to_the_end_of_the_loop) {
    dp_tensor *h = ones(2, 3);
    for (int step = 0; step < 3; step++) {
        DP_SCOPE;
        h = dp_carry(h, dp_mm(h, ones(4, 5)));
    }
    assert_null(h);
    assert_error(DP_ERROR_SHAPE, "aten::mm: self is 2x3 and mat2 is 4x5");
}
