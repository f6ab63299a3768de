/* Batch, instance and group norm, against plain loops in double. */
#include "support/tensors.h"

#include <math.h>

static const double eps = 0.125;

typedef struct expectation {
    double *out, *grad_input, *grad_weight, *grad_bias;
} expectation;

typedef struct totals {
    long double elements, squares, grads, products;
} totals;

static totals *new_totals(int64_t count) {
    totals *all = dp_scratch(count, sizeof(totals));
    assert_ok(all);
    return memset(all, 0, count * sizeof(totals));
}

/* The input is N x C x H x W. `groups` is 0 for batch norm. */
static expectation plain_norm(const dp_tensor *input, const dp_tensor *weight,
                              const dp_tensor *bias, const dp_tensor *grad, int64_t groups) {
    const int64_t numel = dp_numel(input), channels = dp_size(input, 1);
    const int64_t pixels = dp_size(input, 2) * dp_size(input, 3);
    const int64_t sets = groups ? dp_size(input, 0) * groups : channels, count = numel / sets;
    const double *x = values_of(input), *w = values_of(weight), *b = values_of(bias),
                 *g = values_of(grad);
    const expectation e = {new_values(numel), new_values(numel), new_values(channels),
                           new_values(channels)};
    totals *of_set = new_totals(sets), *of_channel = new_totals(channels);
    for (int pass = 0; pass < 4; pass++) {
        for (int64_t i = 0; i < numel; i++) {
            const int64_t c = i / pixels % channels;
            totals *own = &of_set[groups ? i / count : c];
            const double deviation = (double)(x[i] - own->elements / count);
            const double rstd = 1 / sqrt((double)(own->squares / count) + eps);
            const double x_hat = deviation * rstd;
            if (pass == 0) own->elements += x[i];
            if (pass == 1) own->squares += deviation * deviation;
            if (pass == 2) {
                e.out[i] = x_hat * w[c] + b[c];
                e.grad_weight[c] = (double)(of_channel[c].products += g[i] * x_hat);
                e.grad_bias[c] = (double)(of_channel[c].grads += g[i]);
                own->grads += g[i] * w[c];
                own->products += g[i] * w[c] * x_hat;
            }
            if (pass < 3) continue;
            const double projection = (double)((own->grads + x_hat * own->products) / count);
            e.grad_input[i] = (g[i] * w[c] - projection) * rstd;
        }
    }
    return e;
}

static dp_tensor *norm(const dp_tensor *x, const dp_tensor *weight, const dp_tensor *bias,
                       int64_t groups) {
    if (groups == 0) return dp_batch_norm(x, weight, bias, DP_NONE, DP_NONE, true, 0, eps, false);
    if (groups < dp_size(x, 1)) return dp_group_norm_ex(x, groups, weight, bias, eps, false);
    return dp_instance_norm(x, weight, bias, DP_NONE, DP_NONE, true, 0, eps, false);
}

/* For a sum of `count` terms near 1 in size, which may cancel. */
static tolerance summing(dp_dtype dtype, int64_t count) {
    tolerance allowed = rounding_of(dtype);
    allowed.absolute += rounding_of(dp_compute_dtype(dtype)).relative * sqrt((double)count);
    return allowed;
}

static void check_norm(dp_dtype dtype, dp_ints shape, int64_t groups, dp_memory_format format,
                       double mean) {
    DP_SCOPE;
    checking("%s %s, %d groups, format %d", dp_dtype_name(dtype), dp_shape_text(shape).text,
             (int)groups, format);
    const dp_dtype wide = dp_compute_dtype(dtype);
    dp_tensor *x = dp_require_grad(dp_clone_ex(sample(dtype, shape, mean - 1, mean + 2), format));
    dp_tensor *weight = dp_require_grad(sample(wide, DP_INTS(shape.ints[1]), -1, 1));
    dp_tensor *bias = dp_require_grad(sample(wide, DP_INTS(shape.ints[1]), -1, 1));
    const dp_tensor *grad = sample(dtype, shape, -1, 1);
    const expectation expected = plain_norm(x, weight, bias, grad, groups);

    /* Only float64 is summed in its own precision. */
    const tolerance each = summing(dtype, dtype == DP_F64 ? dp_numel(x) : 1);
    const int64_t terms = dp_numel(x) / shape.ints[1];
    const tolerance summed = summing(wide, dtype == DP_F64 ? terms * terms : terms);
    dp_tensor *out = norm(x, weight, bias, groups);
    assert_values(out, expected.out, each);
    check_strides(HERE, out, dp_strides(x));
    dp_tensor *found[3];
    assert_ok(
        dp_gradients(DP_TENSORS(out), DP_TENSORS(grad), DP_TENSORS(x, weight, bias), 0, found));
    assert_values(found[0], expected.grad_input, each);
    check_strides(HERE, found[0], dp_strides(x));
    assert_values(found[1], expected.grad_weight, summed);
    assert_values(found[2], expected.grad_bias, summed);
}

static const dp_memory_format formats[] = {DP_CONTIGUOUS_FORMAT, DP_CHANNELS_LAST};

TEST(every_dtype_and_format_agrees_with_plain_loops) {
    /* Short rows, whole vectors, long rows that are cut, and more channels than a tile has. */
    static const int64_t shapes[][4] = {
        {3, 6, 3, 3}, {5, 16, 8, 12}, {1, 4, 129, 131}, {2, 1030, 3, 11}};
    FOR_EACH(dtype, floating_dtypes)
    FOR_EACH(shape, shapes)
    FOR_EACH(format, formats) {
        const int64_t groups[] = {0, 2, (*shape)[1]};
        FOR_EACH(count, groups) check_norm(*dtype, dp_int_list(*shape, 4), *count, *format, 0);
    }
}

TEST(a_large_mean_loses_no_digits) {
    static const int64_t groups[] = {0, 2, 8};
    FOR_EACH(format, formats)
    FOR_EACH(count, groups) check_norm(DP_F32, DP_INTS(3, 8, 20, 20), *count, *format, 1e6);
}

TEST(an_outlier_in_the_first_place_loses_no_digits) {
    enum { COUNT = 1 << 16 };
    static const dp_dtype dtypes[] = {DP_F32, DP_F64};
    FOR_EACH(dtype, dtypes) {
        dp_tensor *x = filled(*dtype, DP_INTS(1, 1, COUNT), 0);
        assert_ok(dp_fill_(dp_narrow(x, 2, 0, 1), dp_float(1.1F)));
        const double rstd = COUNT / (1.1F * sqrt(COUNT - 1));
        tolerance allowed = rounding_of(*dtype);
        allowed.relative += 1024 * epsilon_of(DP_F64); /* a lane adds 1024 terms in turn */
        assert_values(dp_native_group_norm(x, DP_NONE, DP_NONE, 1, 1, COUNT, 1, 0).result2, &rstd,
                      allowed);
    }
}

TEST(squares_beyond_float32_do_no_harm) {
    dp_tensor *x = leaf("[[[-0x1p100, 0x1p100, -0x1p100, 0x1p100]]]");
    dp_tensor *out = dp_group_norm(x, 1, DP_NONE, DP_NONE);
    assert_close(out, "[[[-1, 1, -1, 1]]]");
    assert_ok(dp_backward_ex(out, T("[[[2, 0, 0, 0]]]"), 0));
    assert_close(dp_grad(x), "[[[0x1p-100, 0, -0x1p-100, 0]]]");
}

TEST(results_do_not_depend_on_the_number_of_threads) {
    const int threads = dp_num_threads();
    FOR_EACH(format, formats) {
        const dp_tensor *x = dp_clone_ex(sample(DP_F64, DP_INTS(4, 6, 90, 90), -1, 2), *format);
        assert_ok(dp_set_num_threads(1));
        const dp_tensor *alone = norm(x, DP_NONE, DP_NONE, 0);
        assert_ok(dp_set_num_threads(3));
        assert_same(norm(x, DP_NONE, DP_NONE, 0), alone);
    }
    assert_ok(dp_set_num_threads(threads));
}

TEST(the_running_variance_is_unbiased) {
    dp_tensor *mean = T("[0]"), *variance = T("[1]");
    assert_ok(
        dp_batch_norm(T("[[1], [5]]"), DP_NONE, DP_NONE, mean, variance, true, 0.5, 0, false));
    assert_tensor(mean, "[1.5]");
    assert_tensor(variance, "[4.5]");
}

TEST(an_empty_batch_keeps_the_running_statistics_and_has_gradients_of_zero) {
    dp_tensor *weight = leaf("[2, 3]"), *mean = T("[1, 2]"), *variance = T("[3, 4]");
    assert_ok(dp_backward(dp_sum(
        dp_batch_norm(ones(0, 2, 3), weight, DP_NONE, mean, variance, true, 0.5, 0, false))));
    assert_tensor(dp_grad(weight), "[0, 0]");
    assert_tensor(mean, "[1, 2]");
    assert_tensor(variance, "[3, 4]");
}

TEST(a_later_update_leaves_the_gradients_of_inference_alone) {
    dp_tensor *x = leaf("[[1], [5]]"), *mean = T("[0]"), *variance = T("[4]");
    const dp_tensor *out = dp_batch_norm(x, DP_NONE, DP_NONE, mean, variance, false, 0, 0, false);
    assert_ok(dp_batch_norm(x, DP_NONE, DP_NONE, mean, variance, true, 1, 0, false));
    assert_ok(dp_backward(dp_sum(out)));
    assert_tensor(dp_grad(x), "[[0.5], [0.5]]");
}

TEST(errors_name_their_cause_and_write_nothing) {
    dp_tensor *mean = T("[0, 0]"), *variance = T("[1, 1]"), *x = iota(3, 2);
    assert_fails(dp_batch_norm(ones(1, 2), DP_NONE, DP_NONE, mean, variance, true, 1, eps, false),
                 DP_ERROR_SHAPE, "1x2", "one value for each channel");
    assert_fails(dp_batch_norm(x, ones(3), DP_NONE, mean, variance, true, 1, eps, false),
                 DP_ERROR_SHAPE, "weight has shape 3", "3x2");
    assert_fails(dp_batch_norm(x, DP_NONE, DP_NONE, DP_NONE, DP_NONE, false, 1, eps, false),
                 DP_ERROR_ARGUMENT, "running_mean and running_var must be given");
    assert_fails(dp_native_batch_norm_out(ones(7), ones(2), ones(2), x, DP_NONE, DP_NONE, mean,
                                          variance, true, 1, eps)
                     .result0,
                 DP_ERROR_SHAPE, "shape 7");
    assert_fails(dp_group_norm(ones(2, 6), 4, DP_NONE, DP_NONE), DP_ERROR_SHAPE, "6 channels",
                 "4 groups");
    assert_tensor(mean, "[0, 0]");
    assert_tensor(variance, "[1, 1]");
}
