/* What a kernel that is registered at run time can count on, and what is asked of it. */
#include "support/host_backend.h"
#include "support/tensors.h"

#include <libdispatch/ops_override.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static dp_key backend_key(void) {
    return (dp_key)device.type;
}

/* Appends its digit to what the kernel beneath gives. */
static dp_status append_digit(const dp_op *op, dp_context context, const dp_value *arguments,
                              dp_value *results) {
    DP_TRY(dp_call_beneath(op, context, arguments, results));
    const int digit = *context.kernel->name - '0';
    results[0] =
        dp_tensor_value(dp_add_scalar(dp_mul_scalar(results[0].tensor, dp_int(10)), dp_int(digit)));
    return DP_OK;
}

static dp_registration *digit_on(const char *op, dp_key key, const char *digit) {
    return dp_register_boxed(dp_find(op), key, digit, append_digit, NULL);
}

static dp_tensor *typed_seven(dp_context context, const dp_tensor *self) {
    return dp_add_scalar(dp_mul_scalar(dp_beneath_relu(context, self), dp_int(10)), dp_int(7));
}

TEST(each_kernel_calls_the_one_beneath_it_whether_typed_or_boxed) {
    dp_tensor *x = T("[1]");
    WITH(digit_on("aten::relu", backend_key(), "2"));
    dp_registration *typed = dp_override_relu(backend_key(), "seven", typed_seven, NULL);
    WITH(digit_on("aten::relu", backend_key(), "3"));
    assert_tensor(dp_relu(x), "[1273]");
    dp_value result;
    assert_ok(dp_call(dp_find("aten::relu"), (dp_value[]){dp_tensor_value(x)}, 1, &result, 1));
    assert_tensor(result.tensor, "[1273]");
    dp_unregister(typed);
    assert_tensor(dp_relu(x), "[123]");
}

TEST(beneath_follows_the_order_of_the_slots_rules_and_then_of_the_keys) {
    dp_key mode;
    assert_ok(dp_claim_mode("Digits", &mode));
    dp_tensor *x = T("[1]");
    WITH(digit_on("aten::contiguous", mode, "5"));
    WITH(digit_on("aten::contiguous", backend_key(), "4"));
    WITH(digit_on("aten::contiguous", DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD, "3"));
    WITH(digit_on("aten::contiguous", DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD, "2"));
    assert_tensor(dp_contiguous(x), "[1234]");
    DP_INCLUDE_KEYS(DP_KEY_BIT(mode));
    assert_tensor(dp_contiguous(x), "[12345]");
}

TEST(the_kernels_in_every_slot_come_to_an_end) {
    enum { MOST_KERNELS = 8 };
    WITH(digit_on("aten::linear", DP_KEY_AUTOGRAD, "1"));
    WITH(dp_register_fallback(DP_KEY_AUTOGRAD_CPU, "2", append_digit, NULL));
    const dp_op *op;
    for (int i = 0; (op = dp_op_at(i)); i++) {
        for (dp_key key = 0; key < DP_KEY_COUNT; key++) {
            checking("%s, on key %d", op->name, key);
            const dp_kernel *kernel = NULL;
            for (int count = 0; (kernel = dp_kernel_in_slot(op, key, kernel)); count++)
                assert_true(count < MOST_KERNELS);
        }
    }
}

TEST(with_nothing_beneath_there_is_an_error) {
    const dp_device there = use_host_backend();
    WITH(digit_on("aten::relu", DP_KEY_PRIVATE_USE_1, "1"));
    assert_fails(dp_relu(new_bytes(there, 1)), DP_ERROR_UNSUPPORTED, "aten::relu",
                 "no kernel for PrivateUse1");
}

static dp_status note_device(DP_UNUSED const dp_op *op, dp_context context,
                             const dp_value *arguments, dp_value *results) {
    *(int *)context.kernel->user = current_host_device;
    results[0] = dp_tensor_value(dp_empty_like(arguments[0].tensor));
    return DP_OK;
}

TEST(its_device_is_current_and_shared_by_its_tensors) {
    dp_tensor *on_first = new_bytes(use_host_backend(), 1);
    dp_tensor *on_second = new_bytes((dp_device){DP_PRIVATE_USE_1, 1}, 1);
    int current = -1;
    WITH(dp_register_boxed(dp_find("aten::mm"), DP_KEY_PRIVATE_USE_1, "note", note_device,
                           &current));
    assert_ok(dp_mm(on_second, on_second));
    assert_int_equal(current, 1);
    assert_int_equal(current_host_device, 0);
    assert_fails(dp_mm(on_first, on_second), DP_ERROR_DEVICE, "aten::mm", "privateuseone:0",
                 "privateuseone:1");
    assert_fails(dp_mm(on_first, on_cpu("[[1]]")), DP_ERROR_DEVICE, "cpu");
}

static dp_status give(DP_UNUSED const dp_op *op, dp_context context,
                      DP_UNUSED const dp_value *arguments, dp_value *results) {
    if (!ones(100) || !context.kernel->user) return DP_ERROR_BACKEND;
    results[0] = *(const dp_value *)context.kernel->user;
    return DP_OK;
}

TEST(its_mistakes_are_errors_and_leak_nothing) {
    dp_value wrong[] = {dp_int(3), DP_ABSENT};
    dp_tensor *x = T("[1]");
    for (int i = 0; i < DP_COUNT(wrong); i++) {
        WITH(dp_register_boxed(dp_find("aten::neg"), backend_key(), "give", give, &wrong[i]));
        assert_fails(dp_neg(x), DP_ERROR_BACKEND, "aten::neg: the kernel gave", "must be Tensor");
    }
    WITH(dp_register_boxed(dp_find("aten::neg"), backend_key(), "give", give, NULL));
    assert_fails(dp_neg(x), DP_ERROR_BACKEND, "aten::neg: give failed without saying why");
}

TEST(an_earlier_error_is_not_taken_for_its_reason) {
    dp_value null = dp_tensor_value(NULL);
    dp_tensor *x = T("[1]");
    WITH(dp_register_boxed(dp_find("aten::neg"), backend_key(), "give", give, &null));
    assert_null(dp_find("an earlier failure"));
    assert_null(dp_neg(x));
    assert_error(DP_ERROR_BACKEND, "aten::neg: the kernel failed without saying why");
}

static dp_status give_list(DP_UNUSED const dp_op *op, dp_context context, const dp_value *arguments,
                           dp_value *results) {
    results[0] = context.kernel->user ? dp_new_list(arguments[0]) : arguments[0];
    return DP_OK;
}

TEST(a_list_that_it_gives_must_be_its_own) {
    const dp_op *op = dp_define("lists::same(Tensor[] tensors) -> Tensor[]");
    const dp_tensor *const items[] = {T("[1]")};
    const dp_tensors borrowed = dp_tensor_list(items, 1);
    dp_tensors owned, again;
    WITH(dp_register_boxed(op, backend_key(), "borrows", give_list, NULL));
    assert_fails(dp_call(op, &borrowed, 1, &owned, 1), DP_ERROR_BACKEND, "dp_new_list");
    WITH(dp_register_boxed(op, backend_key(), "copies", give_list, "yes"));
    assert_ok(dp_call(op, &borrowed, 1, &owned, 1));
    assert_ok(dp_call(op, &owned, 1, &again, 1));
    dp_release_list(owned);
    dp_release_list(dp_keep_list(borrowed));
    assert_int_equal(again.tag, DP_TAG_OWNED_TENSORS);
    assert_tensor(again.tensors[0], "[1]");
}

TEST(an_out_list_may_have_absent_items) {
    const dp_op *op = dp_define("lists::outs(Tensor x, *, Tensor(a!)?[] outs) -> ()");
    const dp_value arguments[] = {dp_tensor_value(leaf("[1]")), DP_TENSORS(DP_NONE, T("[1]"))};
    assert_fails(dp_call(op, arguments, 2, NULL, 0), DP_ERROR_AUTOGRAD, "an out variant");
}

static dp_tensor *add_to_input(dp_context context, const dp_tensor *self) {
    return dp_beneath_neg(context, dp_add(self, context.kernel->user));
}

TEST(a_mode_may_pass_down_arguments_that_need_gradients) {
    dp_key mode;
    assert_ok(dp_claim_mode("Digits", &mode));
    dp_tensor *offset = leaf("[1]"), *x = T("[1]");
    WITH(dp_override_neg(mode, "add_to_input", add_to_input, offset));
    dp_set_included_keys(DP_KEY_BIT(mode));
    dp_tensor *y = dp_neg(x);
    dp_set_included_keys(0);
    assert_ok(dp_backward(dp_sum(y)));
    assert_tensor(dp_grad(offset), "[-1]");
}

static dp_status drop_gradient(const dp_op *op, dp_context context, const dp_value *arguments,
                               dp_value *results) {
    if (dp_has_grad(context.kernel->user)) DP_TRY(dp_zero_grad(context.kernel->user));
    return dp_call_beneath(op, context, arguments, results);
}

TEST(it_may_use_a_leaf_into_which_backward_is_adding) {
    dp_tensor *x = leaf("1");
    assert_ok(dp_backward(x));
    WITH(dp_register_boxed(dp_find("aten::add_.Tensor"), backend_key(), "drop", drop_gradient, x));
    assert_ok(dp_backward(x));
    assert_false(dp_has_grad(x));
}

TEST(a_mode_is_claimed_by_name_and_falls_through) {
    dp_key first, again, other;
    assert_ok(dp_claim_mode("First", &first));
    assert_ok(dp_claim_mode("Other", &other));
    assert_ok(dp_claim_mode("First", &again));
    assert_true(first == again && first != other);
    assert_string_equal(dp_key_name(other), "Other");
    DP_INCLUDE_KEYS(DP_KEY_BIT(first));
    assert_tensor(dp_neg(T("[1]")), "[-1]");
    assert_fails(dp_claim_mode("CUDA", &other), DP_ERROR_ARGUMENT, "CUDA");
    assert_fails(dp_claim_mode("", &other), DP_ERROR_ARGUMENT, "name");
}

typedef struct caller {
    pthread_t thread;
    const dp_tensor *x;
    atomic_bool *should_stop;
    atomic_int calls;
    int wrong_results;
} caller;

static void *call_until_stopped(void *argument) {
    caller *self = argument;
    while (!*self->should_stop) {
        DP_SCOPE;
        double value = 0;
        self->wrong_results += dp_item(dp_relu(self->x), &value) != DP_OK;
        self->wrong_results += value != 1 && value != 12 && value != 13 && value != 123;
        self->wrong_results += !dp_find("aten::relu") || dp_find("busy::never");
        self->calls++;
    }
    return NULL;
}

TEST(kernels_and_operators_come_and_go_while_other_threads_call) {
    atomic_bool should_stop = false;
    caller callers[2] = {{.x = T("[1]"), .should_stop = &should_stop},
                         {.x = T("[1]"), .should_stop = &should_stop}};
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_until_stopped, &callers[i]),
                         0);
    int failures = 0;
    for (int round = 0; round < 200; round++) {
        char schema[64];
        snprintf(schema, sizeof schema, "busy::op%d() -> ()", round);
        dp_registration *two = digit_on("aten::relu", backend_key(), "2");
        WITH(digit_on("aten::relu", backend_key(), "3"));
        WITH(dp_register_fallback(DP_KEY_LAST_USER_MODE, NULL, NULL, NULL));
        failures += !two || !dp_define(schema);
        for (const int calls = callers[round % 2].calls; callers[round % 2].calls == calls;)
            sched_yield();
        dp_unregister(two);
    }
    should_stop = true;
    for (int i = 0; i < 2; i++) pthread_join(callers[i].thread, NULL);
    assert_int_equal(failures + callers[0].wrong_results + callers[1].wrong_results, 0);
}

/* Last, since it leaves none for other cases. */
TEST(modes_run_out) {
    dp_status status = DP_OK;
    for (char name[] = "A"; *name < 'R' && status == DP_OK; ++*name)
        status = dp_claim_mode(name, &(dp_key){0});
    assert_error(DP_ERROR_UNSUPPORTED, "all 16 modes are taken");
}

static dp_tensor *same_again(DP_UNUSED dp_context context, const dp_tensor *self) {
    return (dp_tensor *)self;
}

static dp_tensor *view_of_it(DP_UNUSED dp_context context, const dp_tensor *self) {
    return dp_view(self, dp_sizes(self));
}

static dp_tensor *over_its_memory(DP_UNUSED dp_context context, const dp_tensor *self) {
    return dp_wrap(dp_data(self), DP_F32, dp_sizes(self), DP_ABSENT, device, NULL, NULL);
}

TEST(a_result_that_is_an_undeclared_alias_is_copied) {
    static dp_kernel_of_relu *const kernels[] = {same_again, view_of_it, over_its_memory};
    FOR_EACH(kernel, kernels) {
        checking("kernel %d", (int)(kernel - kernels));
        WITH(dp_override_relu(backend_key(), "aliasing", *kernel, NULL));
        const dp_tensor *x = T("[1, 2]");
        assert_tensor(dp_neg_(dp_relu(x)), "[-1, -2]");
        assert_tensor(x, "[1, 2]");

        dp_tensor *w = leaf("[1, 2]");
        assert_ok(dp_backward(dp_sum(dp_relu(w))));
        assert_null(dp_grad_fn_name(w));
        assert_tensor(dp_grad(w), "[1, 1]");
    }
}

static dp_status give_it_thrice(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                                const dp_value *arguments, dp_value *results) {
    const dp_tensor *twin = dp_clone(arguments[0].tensor);
    results[0] = results[1] = dp_tensor_value(twin);
    const dp_tensor *item = dp_clone(twin);
    results[2] = dp_new_list(DP_TENSORS(arguments[0].tensor, item, item));
    results[3] = arguments[0];
    return DP_OK;
}

TEST(so_are_twin_results_and_items_of_a_list_but_not_a_declared_view) {
    const dp_op *op =
        dp_define("aliases::of(Tensor(a) x) -> (Tensor, Tensor, Tensor[], Tensor(a))");
    WITH(dp_register_boxed(op, backend_key(), "give_it_thrice", give_it_thrice, NULL));
    const dp_tensor *x = T("[1]");
    dp_value results[4];
    assert_ok(dp_call(op, (dp_value[]){dp_tensor_value(x)}, 1, results, 4));
    assert_ok(dp_zero_(results[0].tensor));
    assert_ok(dp_zero_((dp_tensor *)results[2].tensors[0]));
    assert_ok(dp_zero_((dp_tensor *)results[2].tensors[1]));
    assert_tensor(results[1].tensor, "[1]");
    assert_tensor(results[2].tensors[2], "[1]");
    assert_tensor(x, "[1]");
    assert_ptr_equal(dp_data(results[3].tensor), dp_data(x));
}

/* Goes on to read its own kernel, after many others have come and gone. */
static dp_status outlive_registration(const dp_op *op, dp_context context,
                                      const dp_value *arguments, dp_value *results) {
    dp_unregister(*(dp_registration **)context.kernel->user);
    for (int i = 0; i < 2000; i++) dp_unregister(digit_on("aten::neg", backend_key(), "1"));
    return append_digit(op, context, arguments, results);
}

TEST(a_kernel_lasts_for_as_long_as_a_call_is_in_it) {
    static dp_registration *own;
    own = dp_register_boxed(dp_find("aten::relu"), backend_key(), "5", outlive_registration, &own);
    assert_tensor(dp_relu(T("[1]")), "[15]");
    assert_tensor(dp_relu(T("[1]")), "[1]");
}
