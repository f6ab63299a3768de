/* DP_CHECK_NAN. */
#include "support/tools.h"

static void start(void) {
    use_tools();
    assert_ok(dp_set_checks(DP_CHECK_NAN));
}

static const char *finding(void) {
    return dp_finding(DP_CHECK_NAN);
}

TEST(it_names_the_first_operator_to_make_one_and_changes_no_result) {
    start();
    dp_tensor *x = dp_sub_scalar(T("[1, 3]"), dp_int(2));
    assert_null(finding());
    assert_tensor(dp_exp(dp_log(x)), "[nan, 1]");
    assert_ok(dp_sqrt(x));
    assert_has(finding(), "aten::log(self=float32[2]@", "made a NaN from inputs without one");
    assert_int_equal(count_in(finding(), "sqrt"), 0);
    start();
    assert_null(finding());
}

TEST(a_nan_that_went_in_is_no_finding) {
    dp_tensor *tainted = T("[nan, 1]"), *clean = T("[1, 1]");
    start();
    assert_ok(dp_add(clean, tainted));
    assert_ok(dp_cat(DP_TENSORS(clean, tainted), 0));
    assert_ok(dp_mul_scalar(clean, dp_float(__builtin_nan(""))));
    assert_ok(dp_add_(tainted, clean));
    assert_ok(dp_div(clean, dp_zeros_like(clean))); /* nor is an infinity */
    assert_null(finding());
}

TEST(it_sees_writes_and_does_not_take_an_out_for_an_input) {
    dp_tensor *out = T("[nan]");
    start();
    assert_ok(dp_log_(T("[-1]")));
    assert_has(finding(), "aten::log_(");
    start();
    assert_ok(dp_log_out(out, T("[-1]")));
    assert_has(finding(), "aten::log.out(");
}

TEST(it_sees_every_floating_dtype) {
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        start();
        assert_ok(dp_sqrt(filled(*dtype, DP_INTS(3), -1)));
        assert_has(finding(), "aten::sqrt(self=", dp_dtype_name(*dtype));
    }
}

TEST(memory_that_nothing_has_written_is_no_finding) {
    dp_release(filled(DP_F32, DP_INTS(1000), __builtin_nan("")));
    start();
    assert_ok(dp_empty_ex(DP_INTS(1000), as(DP_F32), DP_ANY_FORMAT));
    assert_null(finding());
}

static dp_status give_first(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                            const dp_value *arguments, dp_value *results) {
    *results = dp_tensor_value(dp_clone(dp_select(arguments->tensor, 0, 0)));
    return dp_status_of(results->tensor);
}

TEST(a_tensor_that_is_too_large_to_scan_fails_no_call) {
    start();
    dp_tensor *huge = dp_expand(on_cpu("[1]"), DP_INTS((int64_t)1 << 50));
    WITH(dp_register_boxed(dp_find("aten::tanh"), DP_KEY_CPU, "first", give_first, NULL));
    assert_ok(dp_tanh(huge));
    assert_int_equal(dp_error_code(), DP_OK);
}

TEST(within_a_composite_it_names_both) {
    start();
    assert_ok(dp_linear(T("[[inf]]"), T("[[0]]"), T("[0]")));
    assert_has(finding(), "aten::addmm(", "made a NaN", "\n  in aten::linear(");
}

static dp_status masked_log(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                            const dp_value *arguments, dp_value *results) {
    dp_tensor *logs = dp_log(arguments->tensor);
    *results = dp_tensor_value(dp_masked_fill(logs, dp_isnan(logs), dp_int(0)));
    return dp_status_of(results->tensor);
}

TEST(one_that_its_caller_masks_is_no_finding) {
    WITH(dp_register_boxed(dp_find("aten::tanh"), (dp_key)device.type, "masked", masked_log, NULL));
    start();
    assert_tensor(dp_tanh(T("[-1, 1]")), "[0, 0]");
    assert_null(finding());
}

TEST(in_backward_it_names_the_forward_call) {
    start();
    dp_tensor *x = leaf("[0, 0, 0]");
    dp_tensor *loss = dp_sum(dp_mul_scalar(dp_sqrt(x), dp_int(0)));
    assert_null(finding());
    assert_ok(dp_backward(loss));
    assert_has(finding(), "made a NaN", "SqrtBackward0", "backward of aten::sqrt(self=float32[3]@");
}

static void give_nan(DP_UNUSED const dp_node *node, DP_UNUSED const dp_tensor *const *grads,
                     const dp_tensor **input_grads) {
    *input_grads = T("nan");
}

TEST(a_node_that_computes_by_itself_is_caught_too) {
    static const dp_node_type type = {"FaultyBackward0", give_nan, 1, 1, 0};
    const dp_tensor *x = leaf("1");
    start();
    assert_ok(dp_backward(dp_node_finish(dp_node_new(&type, &x), T("1"))));
    assert_has(finding(), "FaultyBackward0 made a NaN");
}
