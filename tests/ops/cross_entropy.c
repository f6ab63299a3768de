/* The fused kernels of cross_entropy_loss, against its unfused calls in float64. */
#include "support/tensors.h"

#include <math.h>

typedef struct options {
    bool has_weights;
    int64_t reduction;
    double smoothing;
} options;

enum { IGNORED = 3 };

static dp_tensor *unfused(const dp_tensor *logits, const dp_tensor *target, const dp_tensor *weight,
                          const options *with) {
    const dp_tensor *log_p = dp_log_softmax(logits, 1);
    const dp_tensor *uniform =
        dp_expand(dp_unsqueeze(dp_mean_dim(log_p, DP_INTS(1)), 1), dp_sizes(log_p));
    if (weight != DP_NONE) weight = dp_to(weight, as(DP_F64));
    dp_tensor *losses = dp_nll_loss_ex(dp_lerp_scalar(log_p, uniform, dp_float(with->smoothing)),
                                       target, weight, DP_REDUCTION_NONE, IGNORED);
    if (with->reduction == DP_REDUCTION_NONE) return losses;
    /* `sum` is more accurate than the running total of nll_loss. */
    const dp_tensor *minus_ones = filled(DP_F64, dp_sizes(log_p), -1);
    return dp_div(dp_sum(losses),
                  dp_sum(dp_nll_loss_ex(minus_ones, target, weight, DP_REDUCTION_NONE, IGNORED)));
}

static void check(dp_dtype dtype, int64_t rows, int64_t classes, const options *with) {
    DP_SCOPE;
    const dp_ints shape = DP_INTS(rows, classes);
    dp_tensor *logits = dp_require_grad(sample(dtype, shape, -6, 6));
    dp_tensor *wide = dp_require_grad(dp_clone(dp_to(dp_detach(logits), as(DP_F64))));
    dp_tensor *target = dp_to(sample(DP_F64, DP_INTS(rows), 0, (double)classes), as(DP_I64));
    assert_ok(dp_fill_(dp_select(target, 0, 1), dp_int(IGNORED)));
    assert_ok(dp_fill_(dp_select(target, 0, 2), dp_int(classes - 1)));
    const dp_tensor *weight = with->has_weights ? sample(dtype, DP_INTS(classes), 1, 2) : DP_NONE;
    const dp_tensor *loss =
        dp_cross_entropy_loss_ex(logits, target, weight, with->reduction, IGNORED, with->smoothing);
    const dp_tensor *expected = unfused(wide, target, weight, with);
    const dp_tensor *grad = sample(dtype, dp_sizes(loss), 1, 2);
    assert_ok(dp_backward_ex(loss, grad, 0));
    assert_ok(dp_backward_ex(expected, dp_to(grad, as(DP_F64)), 0));

    /* The errors of a logarithm and of a probability are relative to the logits and to 1. */
    tolerance allowed = rounding_of(dtype);
    allowed.absolute += 8 * epsilon_of(dp_compute_dtype(dtype));
    assert_int_equal(dp_dtype_of(loss), dtype);
    assert_values(dp_detach(loss), values_of(dp_detach(expected)), allowed);
    assert_values(dp_grad(logits), values_of(dp_grad(wide)), allowed);
}

TEST(losses_and_gradients_are_right_for_rows_of_any_length) {
    static const options all[] = {{false, DP_REDUCTION_MEAN, 0},
                                  {true, DP_REDUCTION_MEAN, 0},
                                  {true, DP_REDUCTION_NONE, 0},
                                  {false, DP_REDUCTION_NONE, 0.25}};
    static const int64_t shapes[][2] = {{2000, 33}, {130, 513}, {3, 22001}, {4, 16400}};
    FOR_EACH(with, all) FOR_EACH(shape, shapes) FOR_EACH(dtype, floating_dtypes) {
        checking("options %d, %d classes, %s", (int)(with - all), (int)(*shape)[1],
                 dp_dtype_name(*dtype));
        check(*dtype, (*shape)[0], (*shape)[1], with);
    }
}

TEST(logits_may_be_minus_infinity_for_a_long_stretch) {
    dp_tensor *logits = filled(DP_BF16, DP_INTS(1, 9000), -INFINITY);
    assert_ok(dp_fill_(dp_narrow(logits, 1, -2, 2), dp_int(-1000)));
    assert_close(dp_cross_entropy_loss(logits, T("i64 [8999]")), "bf16 0.693147");
    assert_tensor(dp_cross_entropy_loss(logits, T("i64 [0]")), "bf16 inf");
}

TEST(a_batch_that_is_all_ignored_has_gradients_of_zero) {
    dp_tensor *logits = dp_require_grad(counting(DP_F16, DP_INTS(2, 40)));
    const dp_tensor *loss = dp_cross_entropy_loss(logits, T("i64 [-100, -100]"));
    assert_tensor(dp_detach(loss), "f16 nan");
    assert_ok(dp_backward(loss));
    assert_true(*values_of(dp_max(dp_abs(dp_grad(logits)))) == 0);
}

TEST(a_target_out_of_range_is_an_error) {
    const dp_tensor *loss = dp_cross_entropy_loss(counting(DP_BF16, DP_INTS(1, 40)), T("i64 [40]"));
    if (loss) assert_fails(dp_synchronize(device), DP_ERROR_INDEX, "target");
    assert_error(DP_ERROR_INDEX, "cross_entropy_loss", "target", "40");
}

TEST(autocast_gives_float32_with_no_copy_of_the_logits) {
    enum { ROWS = 256, CLASSES = 16384, BYTES = 2 * ROWS * CLASSES };
    dp_tensor *logits = dp_require_grad(filled(DP_BF16, DP_INTS(ROWS, CLASSES), 1));
    const dp_tensor *target = filled(DP_I64, DP_INTS(ROWS), 5);
    assert_ok(dp_reset_peaks(device));
    const int64_t before = bytes_in_use(device);
    DP_AUTOCAST(device.type, DP_BF16);
    const dp_tensor *loss = dp_cross_entropy_loss(logits, target);
    assert_ok(dp_backward(loss));
    assert_in_range(dp_memory_statistic(device, DP_PEAK_BYTES_IN_USE) - before, BYTES,
                    BYTES * 5 / 4);
    assert_close(dp_detach(loss), "9.70406053");
}
