/* The losses. Expected losses are PyTorch's, except at their limits. */
#include "support/tensors.h"

enum { NONE = DP_REDUCTION_NONE, MEAN = DP_REDUCTION_MEAN, SUM = DP_REDUCTION_SUM };

TEST(nll_loss_weighs_and_reduces) {
    const struct {
        const char *weight;
        int64_t reduction, ignore_index;
        const char *expected;
    } cases[] = {
        {NULL, NONE, -100, "[2, 3, 7]"},
        {NULL, SUM, -100, "12"},
        {NULL, MEAN, -100, "4"},
        {NULL, MEAN, 0, "2"},
        {"[0.5, 3]", NONE, -100, "[6, 1.5, 3.5]"},
        {"[0.5, 3]", MEAN, -100, "2.75"},
        {"[0.5, 3]", MEAN, 1, "5"},
        {"[0.5, 3]", NONE, 1, "[0, 1.5, 3.5]"},
    };
    FOR_EACH(each, cases) FOR_EACH(dtype, floating_dtypes) FOR_EACH(how, arrangements) {
        DP_SCOPE;
        checking("case %d, %s %s", (int)(each - cases), arrangement_name(*how),
                 dp_dtype_name(*dtype));
        dp_tensor *input = arranged(dp_to(T("[[-1, -2], [-3, -4], [-7, -8]]"), as(*dtype)), *how);
        dp_tensor *target = arranged(T(*how % 2 ? "i64 [1, 0, 0]" : "u8 [1, 0, 0]"), *how);
        dp_tensor *weight =
            each->weight ? arranged(dp_to(T(each->weight), as(*dtype)), *how) : DP_NONE;
        assert_same(dp_nll_loss_ex(input, target, weight, each->reduction, each->ignore_index),
                    dp_to(T(each->expected), as(*dtype)));
    }
}

TEST(ignored_rows_reach_neither_the_loss_nor_the_gradient) {
    dp_tensor *input = leaf("[[nan, inf], [-3, -inf]]");
    dp_tensor *loss = dp_nll_loss(input, T("i64 [-100, 0]"));
    assert_tensor(loss, "3");
    assert_ok(dp_backward(loss));
    assert_tensor(dp_grad(input), "[[0, 0], [-1, 0]]");

    loss = dp_nll_loss(input, T("i64 [-100, -100]"));
    assert_tensor(loss, "nan");
    assert_ok(dp_backward(loss));
    assert_tensor(dp_grad(input), "[[0, 0], [-1, 0]]");
}

TEST(nll_loss_takes_one_row_or_none) {
    assert_tensor(dp_nll_loss(T("[-1, -2]"), T("i64 1")), "2");
    assert_tensor(dp_nll_loss_ex(T("[-1, -2]"), T("i64 1"), T("[1, 3]"), NONE, -100), "6");
    assert_tensor(dp_nll_loss(ones(0, 2), T("i64 []")), "nan");
    assert_tensor(dp_nll_loss_ex(ones(0, 2), T("i64 []"), DP_NONE, SUM, -100), "0");
}

/* A device may report it only at the next synchronisation. */
static dp_status finished(const dp_tensor *result) {
    return result ? dp_synchronize(device) : dp_error_code();
}

TEST(a_target_out_of_range_is_an_error_that_can_be_recovered_from) {
    assert_fails(finished(dp_nll_loss(ones(1, 3), T("i64 [3]"))), DP_ERROR_INDEX, "target", "3");
    assert_fails(finished(dp_cross_entropy_loss(ones(2, 3), T("i64 [0, -1]"))), DP_ERROR_INDEX,
                 "target", "-1", "out of range");
    assert_tensor(dp_nll_loss(ones(1, 3), T("i64 [2]")), "-1");
}

TEST(cross_entropy_takes_indices_or_probabilities_with_smoothing) {
    const char *indices = "i64 [2, -100, 0]", *weights = "f64 [1, 2, 4]";
    const char *probabilities = "f64 [[0.5, 0.25, 0.25], [0, 1, 0], [0.125, 0.125, 0.75]]";
    const struct {
        const char *target, *weight;
        int64_t reduction;
        double smoothing;
        const char *expected;
    } cases[] = {
        {indices, NULL, MEAN, 0, "f64 2.8783090906062836"},
        {indices, weights, MEAN, 0, "f64 2.595887214909142"},
        {indices, NULL, SUM, 0.25, "f64 5.089951514545901"},
        {indices, weights, MEAN, 0.25, "f64 2.268520865656656"},
        {indices, weights, NONE, 0.25, "f64 [8.210588039259031, 0.0, 3.1320162890242482]"},
        {probabilities, NULL, MEAN, 0, "f64 1.7838470458778428"},
        {probabilities, weights, MEAN, 0, "f64 3.7693246911077707"},
        {probabilities, NULL, SUM, 0.25, "f64 5.309874470966861"},
        {probabilities, weights, MEAN, 0.25, "f64 3.6314598506484583"},
        {probabilities, weights, NONE, 0.25,
         "f64 [3.474179092592459, 5.447756159210336, 1.9724443001425809]"},
    };
    dp_tensor *logits = T("f64 [[1, 2, 0], [0, 0, 3], [-1, 1, 2]]");
    FOR_EACH(each, cases) {
        checking("case %d", (int)(each - cases));
        assert_close(dp_cross_entropy_loss_ex(logits, T(each->target),
                                              each->weight ? T(each->weight) : DP_NONE,
                                              each->reduction, -100, each->smoothing),
                     each->expected);
    }
}

TEST(cross_entropy_finds_the_classes_in_the_second_dimension) {
    dp_tensor *logits = T("[[[[0, 100]], [[30, 0]]], [[[0, 0]], [[40, 50]]]]");
    dp_tensor *target = T("i64 [[[0, 1]], [[0, 0]]]");
    assert_close(dp_cross_entropy_loss_ex(logits, target, DP_NONE, NONE, -100, 0),
                 "[[[30, 100]], [[40, 50]]]");
    assert_close(dp_cross_entropy_loss(logits, target), "55");
    assert_close(dp_cross_entropy_loss(T("[0, 30]"), T("i64 0")), "30");
}

TEST(the_mean_cross_entropy_over_no_classes_is_nan) {
    assert_tensor(dp_cross_entropy_loss(ones(2, 0), ones(2, 0)), "nan");
    assert_tensor(dp_cross_entropy_loss(ones(2, 0), filled(DP_F64, DP_INTS(2, 0), 1)), "f64 nan");
    assert_tensor(dp_cross_entropy_loss_ex(ones(0), ones(0), T("f64 []"), MEAN, -100, 0.5),
                  "f64 nan");
    assert_tensor(dp_cross_entropy_loss_ex(ones(2, 0), ones(2, 0), DP_NONE, SUM, -100, 0), "0");
}

TEST(mse_loss_broadcasts_promotes_and_reduces) {
    dp_tensor *x = T("[[1], [2]]"), *target = T("i64 [1, 4]");
    assert_tensor(dp_mse_loss_ex(x, target, NONE), "[[0, 9], [1, 4]]");
    assert_tensor(dp_mse_loss_ex(x, target, SUM), "14");
    assert_tensor(dp_mse_loss(x, target), "3.5");
    assert_tensor(dp_mse_loss(T("bool [0, 1]"), T("f16 [2, 1]")), "f16 2");
    assert_tensor(dp_mse_loss(ones(0), ones(0)), "nan");
    assert_fails(dp_mse_loss(target, target), DP_ERROR_DTYPE, "aten::mse_loss", "int64");
    assert_fails(dp_mse_loss_ex(x, x, 3), DP_ERROR_ARGUMENT, "reduction is 3");
}

TEST(mean_losses_of_halves_are_summed_and_divided_in_float) {
    enum { COUNT = 70000 }; /* more than float16 can count to */
    dp_tensor *x = filled(DP_F16, DP_INTS(COUNT, 1), -2);
    assert_tensor(dp_mse_loss(x, dp_zeros_like(x)), "f16 4");
    dp_tensor *target = filled(DP_I64, DP_INTS(COUNT), 0);
    dp_tensor *loss = dp_nll_loss(dp_require_grad(x), target);
    assert_tensor(loss, "f16 2");
    assert_ok(dp_backward(loss));
    assert_same(dp_grad(x), filled(DP_F16, DP_INTS(COUNT, 1), -1.0 / COUNT));

    dp_tensor *logits = dp_expand(T("f16 [0, -16]"), DP_INTS(COUNT, 2));
    assert_tensor(dp_cross_entropy_loss_ex(logits, target, DP_NONE, MEAN, -100, 0.5), "f16 4");
}

TEST(losses_refuse_operands_that_do_not_fit) {
    dp_tensor *x = ones(2, 3), *target = T("i64 [0, 1]");
    assert_fails(dp_nll_loss(x, T("i64 [0]")), DP_ERROR_SHAPE, "aten::nll_loss", "2x3", "shape 1");
    assert_fails(dp_nll_loss(x, T("i32 [0, 1]")), DP_ERROR_DTYPE, "target is int32");
    assert_fails(dp_nll_loss_ex(x, target, ones(2), MEAN, -100), DP_ERROR_SHAPE, "weight",
                 "3 classes");
    assert_fails(dp_nll_loss_ex(x, target, T("f64 [1, 1, 1]"), MEAN, -100), DP_ERROR_DTYPE,
                 "weight");
    assert_fails(dp_nll_loss_ex(x, target, DP_NONE, 3, -100), DP_ERROR_ARGUMENT, "reduction is 3");
    assert_fails(dp_cross_entropy_loss(x, T("i64 [[0, 1]]")), DP_ERROR_SHAPE,
                 "aten::cross_entropy_loss", "2x3", "1x2");
    assert_fails(dp_cross_entropy_loss(T("1"), T("i64 0")), DP_ERROR_SHAPE, "no dimensions");
    assert_fails(dp_cross_entropy_loss_ex(x, target, DP_NONE, MEAN, -100, 1.5), DP_ERROR_ARGUMENT,
                 "label_smoothing is 1.5");
    assert_fails(dp_cross_entropy_loss_ex(x, x, DP_NONE, MEAN, 0, 0), DP_ERROR_ARGUMENT,
                 "ignore_index");
}

TEST(a_term_of_probability_0_adds_nothing_even_at_infinity) {
    dp_tensor *logits = leaf("[inf, -inf, inf, -inf]");
    const dp_tensor *losses =
        dp_binary_cross_entropy_with_logits_ex(logits, T("[1, 0, 0, 1]"), DP_NONE, DP_NONE, NONE);
    assert_tensor(losses, "[0, 0, inf, inf]");
    assert_tensor(dp_gradient_of(dp_sum(losses), logits, 0), "[0, 0, 1, -1]");
    dp_tensor *target = leaf("[0, 1]");
    losses = dp_kl_div_ex(T("[-inf, -2]"), target, NONE, false);
    assert_tensor(losses, "[0, 2]");
    assert_tensor(dp_gradient_of(dp_sum(losses), target, 0), "[0, 3]");
    assert_tensor(dp_kl_div_ex(T("[-inf, -2]"), T("[-inf, 0]"), NONE, true), "[0, 2]");
}

TEST(a_confident_logit_keeps_the_digits_of_its_small_loss) {
    assert_close(
        dp_binary_cross_entropy_with_logits_ex(T("[-30, 30]"), T("[0, 1]"), DP_NONE, DP_NONE, NONE),
        "[9.357623e-14, 9.357623e-14]");
}

TEST(one_error_may_overflow_float16_where_the_mean_does_not) {
    const dp_tensor *x = T("f16 [60000, 0, 0, 0]"), *target = dp_neg(x);
    assert_tensor(dp_l1_loss(x, target), "f16 30000");
    assert_tensor(dp_smooth_l1_loss(x, target), "f16 30000");
    assert_tensor(dp_huber_loss(x, target), "f16 30000");
}

TEST(an_elementwise_loss_names_its_bad_argument) {
    const dp_tensor *x = T("[0.5, 0.5]");
    assert_fails(dp_smooth_l1_loss_ex(x, x, MEAN, -1), DP_ERROR_ARGUMENT, "beta is -1");
    assert_fails(dp_huber_loss_ex(x, x, MEAN, 0), DP_ERROR_ARGUMENT, "delta is 0");
    assert_fails(dp_l1_loss_ex(x, x, 3), DP_ERROR_ARGUMENT, "reduction is 3");
    assert_fails(dp_binary_cross_entropy_ex(x, x, ones(2, 2), MEAN), DP_ERROR_SHAPE, "weight");
    /* On the CPU the call fails, and on a device the next wait. */
    assert_fails(dp_binary_cross_entropy(x, T("[1, 2]")) ? dp_synchronize(device) : dp_error_code(),
                 DP_ERROR_ARGUMENT, "target to be from 0 to 1");
}
