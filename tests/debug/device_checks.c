/* DP_CHECK_CPU and DP_CHECK_SYNC, on the test backend. ../cuda/checks.c has them on a GPU. */
#include "support/host_backend.h"
#include "support/tools.h"

#include <stdio.h>
#include <unistd.h>

static void start(dp_check check) {
    use_host_kernels();
    use_tools();
    assert_ok(dp_set_checks(check));
}

static dp_registration *plant(const char *op, dp_boxed_kernel *kernel) {
    return dp_register_boxed(dp_find(op), DP_KEY_PRIVATE_USE_1, "planted", kernel, NULL);
}

/* Adds 1 to the last element of its result. */
static dp_status miscount(const dp_op *op, dp_context context, const dp_value *arguments,
                          dp_value *results) {
    DP_TRY(dp_call_beneath(op, context, arguments, results));
    DP_EXCLUDE_KEYS(DP_CHECK_KEYS);
    dp_tensor *last = dp_select(results->tensor, 0, -1);
    return dp_status_of(dp_copy_(last, dp_add_scalar(last, dp_int(1))));
}

/* Takes the file away. It may skip the case, which would jump past the end of a WITH. */
static void assert_saved(const char *name, const char *text) {
    char path[64];
    snprintf(path, sizeof path, "dispatch-check-%d.safetensors", getpid());
    if (!strstr(dp_finding(DP_CHECK_CPU), path)) {
        assert_has(dp_finding(DP_CHECK_CPU), "inputs are not saved", "Jansson");
        skip_because("this build cannot save tensors");
    }
    dp_safetensors *file = dp_safetensors_load(path, 0);
    unlink(path);
    assert_same(dp_safetensors_get(file, name), on_cpu(text));
    dp_safetensors_destroy(file);
}

static dp_status give_zero(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                           DP_UNUSED const dp_value *arguments, dp_value *results) {
    *results = dp_tensor_value(T("0"));
    return DP_OK;
}

TEST(right_kernels_agree_with_the_cpu) {
    start(DP_CHECK_CPU);
    dp_tensor *x = dp_require_grad(dp_uniform_(ones(4, 3), 0, 1));
    assert_ok(dp_backward(dp_sum(dp_mul(dp_add_(ones(4, 3), x), dp_t(ones(3, 4))))));
    assert_same(dp_grad(x), ones(4, 3));
    assert_null(dp_finding(DP_CHECK_CPU));
}

TEST(a_call_under_autocast_is_repeated_in_the_dtype_that_it_got) {
    start(DP_CHECK_CPU);
    DP_AUTOCAST(device.type, DP_BF16);
    assert_tensor(dp_sum(T("bf16 [256, 1]")), "257");
    assert_null(dp_finding(DP_CHECK_CPU));
}

TEST(a_wrong_kernel_is_named_with_the_element_and_its_inputs_are_saved) {
    start(DP_CHECK_CPU);
    {
        WITH(plant("aten::mul.Tensor", miscount));
        dp_tensor *x = T("[1, 2, 3]");
        assert_tensor(dp_mul(dp_add(x, x), x), "[2, 8, 19]");
        assert_ok(dp_mul(x, x));
    }
    assert_has(dp_finding(DP_CHECK_CPU), "aten::mul.Tensor(self=float32[3]@privateuseone:0",
               "result[2] is 19, and the CPU's is 18; 1 of 3 differ");
    assert_saved("self", "[2, 4, 6]");
}

TEST(a_wrong_write_is_found_and_its_target_is_saved_as_it_was) {
    start(DP_CHECK_CPU);
    {
        WITH(plant("aten::add_.Tensor", miscount));
        assert_ok(dp_add_(T("i32 [1, 2]"), T("i32 [10, 20]")));
    }
    assert_has(dp_finding(DP_CHECK_CPU), "aten::add_.Tensor(",
               "self[1] is 23, and the CPU's is 22");
    assert_saved("self", "i32 [1, 2]");
}

TEST(repeating_a_call_draws_no_further_numbers) {
    start(DP_CHECK_CPU);
    dp_manual_seed(7);
    dp_tensor *first = dp_uniform_(ones(5), 0, 1), *second = dp_uniform_(ones(5), 0, 1);
    assert_null(dp_finding(DP_CHECK_CPU));
    assert_ok(dp_set_checks(0));
    dp_manual_seed(7);
    assert_same(dp_uniform_(ones(5), 0, 1), first);
    assert_same(dp_uniform_(ones(5), 0, 1), second);
}

TEST(a_call_that_cannot_be_repeated_is_left_alone) {
    start(DP_CHECK_CPU);
    dp_tensor *huge = dp_expand(ones(1), DP_INTS((int64_t)1 << 50, 1));
    assert_ok(dp_to(T("[1]"), (dp_options){.device = dp_meta()}));
    WITH(plant("aten::sum", give_zero));
    assert_tensor(dp_sum(huge), "0");
    assert_int_equal(dp_error_code(), DP_OK);
    assert_null(dp_finding(DP_CHECK_CPU));
}

static dp_status recur(const dp_op *op, DP_UNUSED dp_context context, const dp_value *arguments,
                       dp_value *results) {
    return dp_call(op, arguments, op->argument_count, results, op->result_count);
}

TEST(an_endless_recursion_is_not_blamed_on_a_check) {
    start(DP_CHECK_SYNC | DP_CHECK_LEAKS);
    WITH(plant("aten::neg", recur));
    assert_fails(dp_neg(T("[1]")), DP_ERROR_BACKEND, "does planted lead back");
}

static dp_status fault(const dp_op *op, dp_context context, const dp_value *arguments,
                       dp_value *results) {
    DP_TRY(dp_call_beneath(op, context, arguments, results));
    host_backend.has_fault = true;
    return DP_OK;
}

TEST(with_sync_a_fault_fails_the_call_that_caused_it) {
    start(0);
    WITH(plant("aten::mul.Tensor", fault));
    dp_tensor *x = T("[1]");
    assert_ok(dp_mul(x, x));
    assert_int_not_equal(dp_synchronize(device), DP_OK);

    assert_ok(dp_set_checks(DP_CHECK_SYNC));
    assert_ok(dp_add(x, x));
    assert_null(dp_mul(x, x));
    assert_has(dp_error_message(), "aten::mul.Tensor");
    assert_has(dp_finding(DP_CHECK_SYNC), "privateuseone:0 failed in aten::mul.Tensor(self=");
    assert_tensor(dp_add(x, x), "[2]");
}

TEST(an_earlier_fault_is_not_blamed_on_the_next_call) {
    start(DP_CHECK_SYNC);
    dp_tensor *x = T("[1]");
    host_backend.has_fault = true;
    assert_null(dp_add(x, x));
    assert_has(dp_error_message(), "in work from before this call");
}

TEST(the_checks_leave_a_capture_alone) {
    start(DP_CHECK_NAN | DP_CHECK_CPU | DP_CHECK_SYNC | DP_CHECK_LEAKS);
    dp_tensor *x = T("[1]");
    dp_graph *graph = dp_graph_begin(device);
    assert_ok(dp_add_(x, dp_mul(x, x)));
    assert_ok(dp_graph_end(graph));
    for (int i = 0; i < 2; i++) assert_ok(dp_graph_replay(graph));
    assert_tensor(x, "[6]");
    dp_graph_destroy(graph);
}
