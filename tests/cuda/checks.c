/* DP_CHECK_CPU and DP_CHECK_SYNC on a GPU. ../debug/device_checks.c has their details. */
#include "support/tools.h"

#include <stdio.h>
#include <unistd.h>

static void start(unsigned checks) {
    use_tools();
    assert_ok(dp_set_checks(checks));
}

TEST(a_training_step_passes_every_check_in_each_dtype) {
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        start(DP_CHECK_NAN | DP_CHECK_CPU | DP_CHECK_SYNC | DP_CHECK_LEAKS);
        dp_tensor *w = dp_require_grad(dp_randn_ex(DP_INTS(10, 300), as(*dtype)));
        dp_tensor *x = dp_dropout(dp_gelu(dp_rand_ex(DP_INTS(64, 300), as(*dtype))), 0.1, true);
        x = dp_layer_norm(x, DP_INTS(300), DP_NONE, DP_NONE);
        dp_tensor *labels = filled(DP_I64, DP_INTS(64), 3);
        assert_ok(dp_backward(dp_cross_entropy_loss(dp_linear(x, w, DP_NONE), labels)));
        for (dp_check check = DP_CHECK_NAN; check <= DP_CHECK_LEAKS; check *= 2)
            assert_null(dp_finding(check));
    }
}

static dp_status nearly_tanh(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                             const dp_value *arguments, dp_value *results) {
    *results = dp_tensor_value(dp_sin(arguments->tensor));
    return dp_status_of(results->tensor);
}

TEST(a_wrong_kernel_is_found) {
    WITH(dp_register_boxed(dp_find("aten::tanh"), DP_KEY_CUDA, "nearly", nearly_tanh, NULL));
    start(DP_CHECK_CPU);
    assert_ok(dp_exp(dp_tanh(T("[0, 0.001, 0.25]"))));
    char path[64];
    snprintf(path, sizeof path, "dispatch-check-%d.safetensors", getpid());
    unlink(path);
    assert_has(dp_finding(DP_CHECK_CPU), "aten::tanh(self=float32[3]@cuda:0)", "result[2] is 0.247",
               "1 of 3 differ");
}

TEST(with_sync_a_bad_index_fails_its_own_call) {
    dp_tensor *table = ones(4, 2), *indices = T("i64 [0, 9]");
    start(DP_CHECK_SYNC);
    assert_fails(dp_index_select(table, 0, indices), DP_ERROR_INDEX, "aten::index_select", "9");
    assert_has(dp_finding(DP_CHECK_SYNC), "cuda:0 failed in aten::index_select(");
    assert_tensor(dp_sum(table), "8");
}
