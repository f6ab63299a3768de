/* An index out of range is reported at the next synchronisation, once, and harms nothing. */
#include "support/tensors.h"

static dp_tensor *loss_for(const dp_tensor *input, const dp_tensor *target, int64_t reduction) {
    return dp_nll_loss_ex(input, target, DP_NONE, reduction, -100);
}

TEST(a_bad_target_is_reported_once_and_the_device_goes_on) {
    static const int64_t reductions[] = {DP_REDUCTION_NONE, DP_REDUCTION_MEAN, DP_REDUCTION_SUM};
    static const struct {
        const char *targets, *culprit;
    } cases[] = {
        {"i64 [0, 3]", "3"},
        {"i64 [-1, 0]", "-1"},
        {"i64 [0, 1099511627776]", "1099511627776"},
    };
    dp_tensor *input = T("[[-1, -2, -3], [-4, -5, -6]]");
    FOR_EACH(reduction, reductions) FOR_EACH(each, cases) {
        checking("%s, with reduction %d", each->targets, (int)*reduction);
        assert_ok(loss_for(input, T(each->targets), *reduction));
        assert_fails(dp_synchronize(device), DP_ERROR_INDEX, "aten::nll_loss_forward", "target",
                     each->culprit);
        assert_ok(dp_synchronize(device));
        assert_tensor(loss_for(input, T("i64 [0, 2]"), DP_REDUCTION_SUM), "7");
    }
}

TEST(reading_the_loss_reports_the_fault) {
    dp_tensor *losses = loss_for(T("[[-1, -2], [-3, -4]]"), T("i64 [1, 77]"), DP_REDUCTION_NONE);
    double value;
    assert_fails(dp_item(dp_sum(losses), &value), DP_ERROR_INDEX, "nll_loss", "77");
    assert_tensor(losses, "[2, nan]");
}

TEST(many_threads_at_fault_make_one_report) {
    enum { BATCH = 100000 };
    dp_stream *stream = dp_stream_create(device, 0);
    assert_ok(dp_set_current_stream(stream));
    assert_ok(loss_for(ones(BATCH, 2), filled(DP_I64, DP_INTS(BATCH), 55), DP_REDUCTION_NONE));
    assert_fails(dp_stream_synchronize(stream), DP_ERROR_INDEX, "55");
    assert_ok(dp_stream_synchronize(stream));
    dp_stream_destroy(stream);
}

TEST(backward_skips_a_bad_target_and_reports_it) {
    dp_tensor *input = leaf("[[-1, -2], [-3, -4]]");
    dp_tensor *loss = loss_for(input, T("i64 [2, 1]"), DP_REDUCTION_SUM);
    assert_fails(dp_synchronize(device), DP_ERROR_INDEX, "aten::nll_loss_forward");
    assert_ok(dp_backward(loss));
    assert_fails(dp_synchronize(device), DP_ERROR_INDEX, "aten::nll_loss_backward");
    assert_tensor(dp_grad(input), "[[0, 0], [0, -1]]");
}
