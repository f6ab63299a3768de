/* DP_CHECK_LEAKS. */
#include "support/tools.h"

static void start(void) {
    use_tools();
    assert_ok(dp_set_checks(DP_CHECK_LEAKS));
}

TEST(it_lists_what_is_alive_with_its_maker_and_the_largest_first) {
    dp_tensor *x = ones(256), *kept[4];
    start();
    {
        DP_SCOPE;
        for (volatile int i = 0; i < 3; i++) kept[i] = dp_keep(dp_exp(dp_neg(x)));
        kept[3] = dp_keep(dp_linear(x, ones(2, 256), DP_NONE));
    }
    assert_int_equal(dp_live_tensor_count(), 4);
    assert_ok(dp_write_live_tensors(scratch_file()));
    assert_has(scratch_text(), "4 tensors are alive",
               "3.00 KiB  3 x float32[256]@cpu made by aten::exp at ", "test_debug_leaks+0x",
               "8 B  1 x float32[2]@cpu made by aten::linear");
    FOR_EACH(each, kept) dp_release(*each);
    assert_int_equal(dp_live_tensor_count(), 0);
}

TEST(a_training_step_leaves_nothing) {
    start();
    {
        DP_SCOPE;
        dp_tensor *w = leaf("[[1, 2]]");
        assert_ok(dp_backward(dp_sum(dp_tanh(dp_linear(ones(3, 2), w, DP_NONE)))));
        assert_true(dp_live_tensor_count() > 0);
    }
    assert_int_equal(dp_live_tensor_count(), 0);
    assert_null(dp_finding(DP_CHECK_LEAKS));
}

TEST(a_use_after_release_fails_and_says_what_the_tensor_was) {
    start();
    dp_tensor *x = ones(3), *gone = dp_exp(x);
    dp_release(gone);
    assert_ok(dp_neg(x)); /* which might have taken its place */
    assert_fails(dp_add(x, gone), DP_ERROR_ARGUMENT, "aten::add.Tensor", "other has been released",
                 "float32[3]@cpu made by aten::exp");
    assert_has(dp_finding(DP_CHECK_LEAKS), "other has been released");
    assert_fails(dp_cat(DP_TENSORS(x, gone), 0), DP_ERROR_ARGUMENT, "tensors has been released");
}

TEST(so_does_a_use_after_its_scope_by_any_function) {
    start();
    dp_tensor *gone;
    {
        DP_SCOPE;
        gone = dp_sum(leaf("[1]"));
    }
    double value;
    assert_fails(dp_item(gone, &value), DP_ERROR_ARGUMENT, "dp_item", "has been released");
    assert_fails(dp_backward(gone), DP_ERROR_ARGUMENT, "has been released");
    assert_fails(dp_ref(gone), DP_ERROR_ARGUMENT, "has been released");
    assert_fails(dp_to(gone, as(DP_F64)), DP_ERROR_ARGUMENT, "has been released");
    assert_fails(dp_zero_(gone), DP_ERROR_ARGUMENT, "has been released");
    assert_fails(dp_keep(gone), DP_ERROR_ARGUMENT, "has been released");
    dp_tensor *x = leaf("1");
    assert_fails(dp_backward_ex(x, gone, 0), DP_ERROR_ARGUMENT, "has been released");
    assert_fails(dp_gradient_of(gone, x, 0), DP_ERROR_ARGUMENT, "outputs has been released");
    assert_fails(dp_gradient_of(x, gone, 0), DP_ERROR_ARGUMENT, "inputs has been released");
    if (dp_safetensors_save(scratch_file(), WORDS("x"), DP_TENSORS(x), NULL, 0) != DP_OK)
        skip_because(dp_error_message());
    assert_fails(dp_safetensors_save(scratch_file(), WORDS("x"), DP_TENSORS(gone), NULL, 0),
                 DP_ERROR_ARGUMENT, "has been released");
}

static const dp_tensor *forget_to_escape(const dp_tensor *grad, DP_UNUSED void *context) {
    DP_SCOPE;
    return dp_neg(grad);
}

static void give_released(DP_UNUSED const dp_node *node, const dp_tensor *const *grads,
                          const dp_tensor **input_grads) {
    *input_grads = forget_to_escape(*grads, NULL);
}

TEST(so_does_a_released_gradient_from_a_hook_or_a_node) {
    static const dp_node_type type = {"FaultyBackward0", give_released, 1, 1, 0};
    start();
    const dp_tensor *x = leaf("1"), *y = dp_neg(x);
    assert_ok(dp_add_hook(y, forget_to_escape, NULL, NULL));
    assert_fails(dp_backward(y), DP_ERROR_ARGUMENT, "a hook", "made by");
    assert_fails(dp_backward(dp_node_finish(dp_node_new(&type, &x), T("1"))), DP_ERROR_ARGUMENT,
                 "FaultyBackward0", "a gradient has been released");
}

TEST(so_does_a_released_list) {
    start();
    const dp_tensors halves = dp_split(ones(4), 2, 0);
    dp_release_list(halves);
    assert_ok(dp_split(ones(6), 3, 0).tensors); /* which might have taken its place */
    assert_fails(dp_cat(halves, 0), DP_ERROR_ARGUMENT, "has been released", "float32[2]");
}

TEST(a_second_release_is_reported_and_harms_no_other_handle) {
    start();
    dp_tensor *x = T("[1, 2]"), *twice = dp_ref(x);
    dp_release(twice);
    dp_release(twice);
    assert_has(dp_finding(DP_CHECK_LEAKS), "dp_release", "has been released");
    assert_tensor(x, "[1, 2]");
}

TEST(handles_outlive_the_switching_of_the_check) {
    dp_tensor *before = T("[1]");
    start();
    dp_tensor *during = dp_neg(before);
    dp_release(before);
    assert_ok(dp_set_checks(0));
    assert_tensor(during, "[-1]");
    dp_release(during);
    assert_int_equal(dp_live_tensor_count(), 0);
}
