/* The shape decides how a reduction divides a block's threads among rows, and whether it splits
 * rows among blocks. These shapes reach each configuration. The reference is the CPU's result in
 * float64. */
#include "support/tensors.h"
#include <inttypes.h>
#include <libdispatch/kernel/dtype.h>
#include <math.h>

static const int64_t shapes[][2] = {
    {1, 1},
    {3, 2},
    {700, 3},
    {33, 17},
    {5, 129},
    {70, 515},
    {3, 2049},
    {2, 4100},
    {37, 9001},
    {1, 270001},
    {3, 270001},
    /* These rows are made of full vectors, as rows in registers and vectorised outer sums need. */
    {1, 8},
    {40, 24},
    {2056, 72},
    {24, 776},
    {3, 8192},
    {2, 16384},
    {2, 16392},
    {8, 70000},
    {8200, 9},
};

/* Runs `check` on each shape in each dtype, along its rows and along its transpose's columns. */
static void for_each_shape(void (*check)(const dp_tensor *x, int64_t dim)) {
    FOR_EACH(shape, shapes) FOR_EACH(dtype, floating_dtypes) for (int dim = 0; dim < 2; dim++) {
        DP_SCOPE;
        const int64_t rows = (*shape)[1 - dim], columns = (*shape)[dim];
        checking("%" PRId64 "x%" PRId64 " %s, along %d", rows, columns, dp_dtype_name(*dtype), dim);
        check(sample(*dtype, DP_INTS(rows, columns), 0.5, 4), dim);
    }
}

static dp_tensor *exact(const dp_tensor *x) {
    return dp_to(x, (dp_options){.dtype = DP_F64, .device = dp_cpu()});
}

/* In float64 the reference rounds as much as the kernel, as a random walk over the row. */
static tolerance summing(const dp_tensor *x, int64_t dim) {
    tolerance allowed = rounding_of(dp_dtype_of(x));
    allowed.relative += sqrt((double)dp_size(x, dim)) * epsilon_of(DP_F64);
    return allowed;
}

static void check_mean(const dp_tensor *x, int64_t dim) {
    assert_values(dp_mean_dim(x, DP_INTS(dim)), values_of(dp_mean_dim(exact(x), DP_INTS(dim))),
                  summing(x, dim));
}

TEST(means_agree_with_the_cpu) {
    for_each_shape(check_mean);
}

/* The 16-bit dtypes have few values, so their long rows are full of ties. */
static void check_argmax(const dp_tensor *x, int64_t dim) {
    assert_values(dp_argmax_ex(x, dp_int(dim), false),
                  values_of(dp_argmax_ex(exact(x), dp_int(dim), false)), EXACTLY);
}

TEST(argmax_agrees_with_the_cpu) {
    for_each_shape(check_argmax);
}

static void check_log_softmax(const dp_tensor *x, int64_t dim) {
    /* The logarithm turns the relative error of the sum into an absolute one. */
    tolerance allowed = summing(x, dim);
    allowed.absolute += allowed.relative;
    assert_values(dp_log_softmax(x, dim), values_of(dp_log_softmax(exact(x), dim)), allowed);
}

TEST(log_softmax_agrees_with_the_cpu) {
    for_each_shape(check_log_softmax);
}

/* A gradient that is `step` everywhere comes back as step * (1 - length * softmax). */
static void check_gradient(const dp_tensor *x, int64_t dim) {
    dp_tensor *input = dp_require_grad(dp_detach(x)), *output = dp_log_softmax(input, dim);
    const double step = 0x1p-4;
    assert_ok(dp_backward_ex(output, filled(dp_dtype_of(x), dp_sizes(x), step), 0));

    double *expected = values_of(output);
    for (int64_t i = 0; i < dp_numel(x); i++)
        expected[i] = step - exp(expected[i]) * step * (double)dp_size(x, dim);
    tolerance allowed = summing(x, dim);
    allowed.absolute += allowed.relative * step; /* the two terms may cancel */
    assert_values(dp_grad(input), expected, allowed);
}

TEST(log_softmax_backward_agrees_with_its_formula) {
    for_each_shape(check_gradient);
}

static void check_softmax(const dp_tensor *x, int64_t dim) {
    tolerance allowed = summing(x, dim);
    if (dp_dtype_of(x) == DP_F16) allowed.absolute += 0x1p-25; /* long rows give subnormals */
    assert_values(dp_softmax(x, dim), values_of(dp_softmax(exact(x), dim)), allowed);
}

TEST(softmax_agrees_with_the_cpu) {
    for_each_shape(check_softmax);
}

/* The reference is the same rows one element off alignment, which take the block-stride kernel. */
TEST(rows_in_registers_are_normalized_as_other_rows_are) {
    static const int64_t sizes[][2] = {{1, 8}, {9000, 40}, {300, 776}, {5, 8192}, {2, 16384}};
    FOR_EACH(size, sizes) FOR_EACH(dtype, floating_dtypes) for (int with = 0; with < 4; with++) {
        DP_SCOPE;
        checking("rows of %" PRId64 " %s, parameters %d", (*size)[1], dp_dtype_name(*dtype), with);
        const dp_ints row = DP_INTS((*size)[1]);
        const dp_dtype kind = with == 3 ? dp_compute_dtype(*dtype) : *dtype;
        const dp_tensor *x = sample(*dtype, dp_int_list(*size, 2), 96, 104);
        const dp_tensor *weight = with & 1 ? sample(kind, row, 0.5, 1) : DP_NONE;
        const dp_tensor *bias = with & 2 ? sample(kind, row, -1, 1) : DP_NONE;
        const dp_tensor *other = arranged(dp_to_dtype(x, DP_F64), MISALIGNED);
        const dp_tensor *wide_weight = with & 1 ? dp_to_dtype(weight, DP_F64) : DP_NONE;
        const dp_tensor *wide_bias = with & 2 ? dp_to_dtype(bias, DP_F64) : DP_NONE;
        tolerance allowed = summing(x, 1);
        allowed.absolute += allowed.relative; /* the mean and the bias may cancel an element */
        assert_values(dp_layer_norm(x, row, weight, bias),
                      values_of(dp_layer_norm(other, row, wide_weight, wide_bias)), allowed);
        assert_values(dp_rms_norm_ex(x, row, weight, dp_float(1e-5)),
                      values_of(dp_rms_norm_ex(other, row, wide_weight, dp_float(1e-5))), allowed);
    }
}

TEST(rows_in_registers_may_be_masked) {
    FOR_EACH(dtype, floating_dtypes) {
        dp_tensor *x = filled(*dtype, DP_INTS(3, 16), -INFINITY);
        assert_ok(dp_fill_(dp_narrow(dp_select(x, 0, 0), 0, 14, 2), dp_int(7)));
        assert_ok(dp_fill_(dp_select(dp_select(x, 0, 1), 0, 3), dp_float(NAN)));
        double expected[3][16] = {{[14] = 0.5, [15] = 0.5}};
        for (int i = 0; i < 16; i++) expected[1][i] = expected[2][i] = NAN;
        assert_values(dp_softmax(x, 1), (const double *)expected, EXACTLY);
    }
}

/* With equal scores, query i takes the mean of the values 0 to i. */
TEST(causal_rows_in_registers_end_at_the_diagonal) {
    enum { COUNT = 72 };
    const dp_tensor *keys = ones(2, COUNT, 8),
                    *values = dp_expand(iota(COUNT, 1), DP_INTS(2, -1, -1));
    const dp_tensor *mixed =
        dp_scaled_dot_product_attention_ex(keys, keys, values, DP_NONE, 0, true, DP_ABSENT, false);
    assert_values(mixed, values_of(dp_div_scalar(values, dp_int(2))), rounding_of(DP_F32));
}

TEST(a_vectorized_outer_sum_covers_each_matrix_of_a_batch) {
    FOR_EACH(dtype, floating_dtypes) {
        const dp_tensor *x = dp_narrow(sample(*dtype, DP_INTS(3, 70, 48), 0.5, 4), 2, 8, 24);
        check_mean(x, 1);
    }
}

TEST(a_split_sum_gives_the_same_bits_each_time) {
    dp_tensor *x = sample(DP_F64, DP_INTS(1 << 20), -1e6, 1e6), *first = dp_sum(x);
    for (int i = 0; i < 20; i++) assert_same(dp_sum(x), first);
}

TEST(the_first_nan_wins_across_blocks) {
    dp_tensor *x = ones(1 << 20);
    assert_ok(dp_fill_(dp_select(x, 0, 5), dp_float(INFINITY)));
    assert_ok(dp_fill_(dp_slice_ex(x, 0, dp_int(700001), DP_ABSENT, 1001), dp_float(NAN)));
    assert_tensor(dp_argmax(x), "i64 700001");
}
