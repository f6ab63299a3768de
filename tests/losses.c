/* log_softmax, nll_loss and cross_entropy_loss. Expected losses are PyTorch's. */
#include "support/tensors.h"

#include <math.h>

enum { NONE = DP_REDUCTION_NONE, MEAN = DP_REDUCTION_MEAN, SUM = DP_REDUCTION_SUM };

static double *plain_log_softmax(const dp_tensor *x, int dim) {
    int64_t inner = 1;
    for (int later = dim + 1; later < dp_dim(x); later++) inner *= dp_size(x, later);
    const int64_t length = dp_size(x, dim);
    double *values = values_of(x);
    for (int64_t row = 0; row < dp_numel(x) / length; row++) {
        double *first = values + row / inner * length * inner + row % inner, total = 0;
        for (int64_t i = 0; i < length; i++) total += exp(first[i * inner]);
        for (int64_t i = 0; i < length; i++) first[i * inner] -= log(total);
    }
    return values;
}

static void check_log_softmax(dp_dtype dtype, dp_ints sizes, arrangement how) {
    DP_SCOPE;
    dp_tensor *x = arranged(sample(dtype, sizes, -3, 3), how);
    /* A result near 0 is the logarithm of a total near 1, and has that total's rounding. */
    tolerance allowed = rounding_of(dtype);
    allowed.absolute += rounding_of(dtype == DP_F64 ? DP_F64 : DP_F32).relative;
    for (int dim = 0; dim < sizes.count; dim++) {
        checking("%s %s along %d", arrangement_name(how), dp_dtype_name(dtype), dim);
        assert_values(dp_log_softmax(x, dim), plain_log_softmax(x, dim), allowed);
        assert_same(dp_log_softmax(x, dim - sizes.count), dp_log_softmax(x, dim));
    }
}

TEST(log_softmax_is_right_along_every_dimension) {
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(how, arrangements) {
        check_log_softmax(*dtype, DP_INTS(3, 5, 37), *how);
    }
    check_log_softmax(DP_F32, DP_INTS(150, 300), ROW_MAJOR);
}

TEST(log_softmax_neither_overflows_nor_invents_numbers) {
    static const char *const cases[][2] = {
        {"[1000, 1000]", "[-0.69314718, -0.69314718]"},
        {"[1e30, 1e30]", "[-0.69314718, -0.69314718]"},
        {"[0, -200, -inf]", "[0, -200, -inf]"},
        {"[-inf, -inf]", "[nan, nan]"},
        {"[inf, 0]", "[nan, nan]"},
        {"[0, nan, 1]", "[nan, nan, nan]"},
        {"7", "0"},
        {"[]", "[]"},
    };
    FOR_EACH(each, cases) {
        checking("%s", (*each)[0]);
        assert_close(dp_log_softmax(T((*each)[0]), 0), (*each)[1]);
    }
    dp_tensor *masked = filled(DP_F32, DP_INTS(4098), -INFINITY);
    assert_ok(dp_zero_(dp_narrow(masked, 0, -2, 2)));
    assert_close(dp_narrow(dp_log_softmax(masked, 0), 0, -3, 3),
                 "[-inf, -0.69314718, -0.69314718]");
}

TEST(log_softmax_converts_first_when_given_a_dtype) {
    assert_close(dp_log_softmax_ex(T("i64 [1, 1]"), 0, DP_F32), "[-0.69314718, -0.69314718]");
    assert_close(dp_log_softmax_kernel(T("f16 [1, 1]"), 0, true), "[-0.69314718, -0.69314718]");
    assert_fails(dp_log_softmax(T("i64 [1]"), 0), DP_ERROR_DTYPE, "aten::log_softmax", "int64");
    assert_fails(dp_log_softmax(ones(2), 1), DP_ERROR_INDEX, "aten::log_softmax", "dim is 1");
    assert_fails(dp_log_softmax_kernel(ones(2), 0, true), DP_ERROR_DTYPE, "half_to_float");
}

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
    assert_tensor(dp_cross_entropy_loss_ex(ones(2, 0), ones(2, 0), DP_NONE, SUM, -100, 0), "0");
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
