/* The gradients of reductions, scans and sorts, above all at ties and zeros. */
#include "support/tensors.h"

/* The gradient of the sum of `y`. The gradient can itself be differentiated. */
static dp_tensor *gradient(const dp_tensor *y, const dp_tensor *x) {
    dp_tensor *found = NULL;
    assert_ok(
        dp_gradients(DP_TENSORS(dp_sum(y)), DP_ABSENT, DP_TENSORS(x), DP_CREATE_GRAPH, &found));
    return found;
}

TEST(gradients_agree_with_central_differences) {
    const struct {
        const char *name;
        int count;
        dp_value others[2];
    } calls[] = {
        {"aten::prod", 0, {DP_ABSENT}},
        {"aten::prod.dim_int", 1, {dp_int(1)}},
        {"aten::prod.dim_int", 2, {dp_int(-1), dp_bool(true)}},
        {"aten::var.correction", 1, {DP_INTS(0, 2)}},
        {"aten::logsumexp", 1, {DP_INTS(1)}},
        {"aten::min", 0, {DP_ABSENT}},
        {"aten::amax", 2, {DP_INTS(2, 0), dp_bool(true)}},
        {"aten::max.dim", 1, {dp_int(-2)}},
        {"aten::min.dim", 2, {dp_int(0), dp_bool(true)}},
        {"aten::cumsum", 1, {dp_int(1)}},
        {"aten::cumprod", 1, {dp_int(1)}},
        {"aten::cummax", 1, {dp_int(1)}},
        {"aten::logcumsumexp", 1, {dp_int(1)}},
        {"aten::std.correction", 1, {DP_INTS(0, 2)}},
        {"aten::linalg_vector_norm", 2, {dp_int(2), DP_INTS(1)}},
        {"aten::linalg_vector_norm", 2, {dp_float(-1.5), DP_INTS(0, 1)}},
        {"aten::sort", 1, {dp_int(1)}},
        {"aten::topk", 2, {dp_int(2), dp_int(1)}},
    };
    FOR_EACH(call, calls) {
        checking("%s", call->name);
        const dp_value arguments[] = {dp_tensor_value(sample(DP_F64, DP_INTS(2, 5, 2), 0.5, 1.5)),
                                      call->others[0], call->others[1]};
        assert_ok(dp_gradcheck(dp_find(call->name), arguments, 1 + call->count));
    }
}

TEST(ties_share_the_gradient_unless_an_index_is_given) {
    dp_tensor *x = leaf("[5, 5, 1]"), *low = leaf("[[1, 1], [2, 0]]");
    assert_tensor(gradient(dp_amax(x, DP_INTS()), x), "[0.5, 0.5, 0]");
    assert_tensor(gradient(dp_max(x), x), "[0.5, 0.5, 0]");
    assert_tensor(gradient(dp_max_dim(x, 0).values, x), "[1, 0, 0]");
    assert_tensor(gradient(dp_topk(x, 1).values, x), "[1, 0, 0]");
    assert_tensor(gradient(dp_amin(low, DP_INTS(1)), low), "[[0.5, 0.5], [0, 1]]");
}

TEST(more_may_tie_than_a_half_can_count) {
    dp_tensor *x = dp_require_grad(filled(DP_F16, DP_INTS(1 << 17), 1));
    assert_same(gradient(dp_max(x), x), filled(DP_F16, DP_INTS(1 << 17), 0x1p-17));
}

TEST(nan_has_pytorchs_gradients) {
    dp_tensor *x = leaf("[1, nan, nan]");
    assert_tensor(gradient(dp_max(x), x), "[0, 0.5, 0.5]");
    assert_tensor(gradient(dp_amax(x, DP_INTS()), x), "[nan, nan, nan]");
    assert_tensor(gradient(dp_max_dim(x, 0).values, x), "[0, 1, 0]");
}

TEST(a_products_gradient_is_right_with_infinities) {
    dp_tensor *x = leaf("[2, inf, 3]");
    assert_tensor(gradient(dp_prod(x), x), "[inf, 6, inf]");
}

TEST(a_products_gradient_is_right_with_zeros) {
    dp_tensor *x = leaf("[[2, 5, 3], [2, 0, 3], [2, 0, 0]]"), *alone = leaf("0");
    assert_tensor(gradient(dp_prod_dim(x, 1), x), "[[15, 6, 10], [0, 6, 0], [0, 0, 0]]");
    assert_tensor(gradient(dp_prod(alone), alone), "1");
    dp_tensor *empty = dp_require_grad(ones(2, 0));
    assert_shape(gradient(dp_prod_dim(empty, 1), empty), 2, 0);
}

TEST(a_products_higher_derivatives_are_right_with_zeros) {
    dp_tensor *x = leaf("[[2, 5, 3], [2, 0, 3], [2, 0, 0], [0, 0, 0]]");
    dp_tensor *second = gradient(gradient(dp_prod_dim(x, 1), x), x);
    assert_tensor(second, "[[8, 5, 7], [3, 5, 2], [0, 2, 2], [0, 0, 0]]");
    assert_same(gradient(second, x), filled(DP_F32, DP_INTS(4, 3), 2));
}

TEST(sums_means_and_variances_have_second_derivatives) {
    dp_tensor *x = leaf("[[1, 2], [3, 5]]");
    dp_tensor *sums = dp_sum_dim(x, DP_INTS(1)), *mean = dp_mean(x), *running = dp_cumsum(x, 1);
    assert_tensor(gradient(gradient(dp_mul(sums, sums), x), x), "[[4, 4], [4, 4]]");
    assert_tensor(gradient(gradient(dp_mul(mean, mean), x), x), "[[0.5, 0.5], [0.5, 0.5]]");
    assert_tensor(gradient(gradient(dp_mul(running, running), x), x), "[[6, 4], [6, 4]]");
    dp_tensor *slopes = gradient(dp_var_ex(x, DP_INTS(1), DP_ABSENT, false), x);
    assert_tensor(gradient(dp_select(slopes, 1, 0), x), "[[1, -1], [1, -1]]");
}

TEST(cumsum_in_place_is_differentiated) {
    dp_tensor *x = leaf("[1, 1, 1]");
    assert_tensor(gradient(dp_cumsum_(dp_clone(x), 0), x), "[3, 2, 1]");
}

TEST(a_running_products_derivatives_are_right_with_zeros_and_infinities) {
    dp_tensor *x = leaf("[[2, 5, 3], [2, 0, 3], [0, 0, 3]]"), *vast = leaf("[2, inf, 3]");
    dp_tensor *first = gradient(dp_cumprod(x, 1), x);
    assert_tensor(first, "[[21, 8, 10], [1, 8, 0], [1, 0, 0]]");
    assert_tensor(gradient(first, x), "[[9, 6, 7], [4, 6, 2], [4, 4, 0]]");
    assert_tensor(gradient(dp_cumprod(vast, 0), vast), "[inf, 8, inf]");
}

TEST(what_follows_a_zero_has_no_gradient_though_its_product_overflows) {
    dp_tensor *x = dp_require_grad(iota(3000));
    dp_tensor *slopes = gradient(dp_cumprod(x, 0), x);
    assert_tensor(dp_select(slopes, 0, 0), "inf");
    assert_same(dp_narrow(slopes, 0, 1, 2999), filled(DP_F32, DP_INTS(2999), 0));
}

TEST(a_running_products_gradient_may_span_more_than_float32_does) {
    dp_tensor *x = leaf("[1e-30, 1, 1e20, 1e20]");
    assert_close(dp_select(gradient(dp_cumprod(x, 0), x), 0, 1), "1e10");
}

TEST(a_running_extremum_gives_its_gradient_to_the_last_tie) {
    dp_tensor *x = leaf("[1, 1, 0, 3, 2, 2]");
    assert_tensor(gradient(dp_cummax(x, 0).values, x), "[1, 2, 0, 3, 0, 0]");
    assert_tensor(gradient(dp_cummin(x, 0).values, x), "[1, 1, 4, 0, 0, 0]");
}

TEST(masked_elements_get_no_gradient_from_logcumsumexp) {
    dp_tensor *x = leaf("[-inf, -inf, 1, -inf, 1]"), *coarse = leaf("bf16 [200, 200]");
    assert_close(gradient(dp_logcumsumexp(x, 0), x), "[0, 0, 2.5, 0, 0.5]");
    assert_tensor(gradient(dp_logcumsumexp(coarse, 0), coarse), "bf16 [1.5, 0.5]");
}

TEST(gradients_run_back_through_long_scans) {
    enum { LENGTH = 20000 };
    dp_tensor *x = dp_require_grad(ones(LENGTH));
    assert_same(gradient(dp_cumprod(x, 0), x), dp_add_scalar(dp_neg(iota(LENGTH)), dp_int(LENGTH)));
}
