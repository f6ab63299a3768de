/* Backward, recorded in turn. */
#include "support/tensors.h"

typedef dp_tensor *function(const dp_tensor *x);

static dp_tensor *slope_of(const dp_tensor *y, const dp_tensor *x) {
    return dp_gradient_of(dp_sum(y), x, DP_CREATE_GRAPH);
}

TEST(derivatives_go_on_to_any_order) {
    dp_tensor *x = leaf("f64 [2]"), *y = dp_pow_scalar(x, dp_int(4));
    const char *const expected[] = {"f64 [32]", "f64 [48]", "f64 [48]", "f64 [24]"};
    FOR_EACH(each, expected) {
        y = slope_of(y, x);
        assert_tensor(y, *each);
    }
    assert_same(slope_of(slope_of(dp_sin(x), x), x), dp_neg(dp_sin(x)));
}

TEST(a_penalty_on_a_gradient_trains_the_weights) {
    dp_tensor *x = leaf("[[1, 2]]"), *w = leaf("[[3], [4]]");
    dp_tensor *slope = slope_of(dp_mm(x, w), x);
    assert_ok(dp_backward(dp_sum(dp_mul(slope, slope))));
    assert_tensor(dp_grad(w), "[[6], [8]]");
    assert_false(dp_has_grad(x) || dp_requires_grad(dp_grad(w)));
}

static dp_tensor *saving_its_result_in_place(const dp_tensor *x) {
    return dp_mul(dp_exp_(dp_clone(x)), dp_tanh_(dp_mul(x, x)));
}

static dp_tensor *saving_what_it_overwrites(const dp_tensor *x) {
    return dp_sin_(dp_mul_(dp_cos(x), x));
}

static dp_tensor *writing_through_a_view(const dp_tensor *x) {
    dp_tensor *base = dp_mul(x, x), *stale = dp_t(base);
    return dp_mul_(dp_select(base, 1, 1), dp_select(x, 1, 0)) ? dp_sin(stale) : NULL;
}

static dp_tensor *through_lists(const dp_tensor *x) {
    const dp_tensors parts = dp_split(dp_cat(DP_TENSORS(x, dp_exp(x)), 1), 2, 1);
    return dp_mul(parts.tensors[0], parts.tensors[1]);
}

static dp_tensor *through_views(const dp_tensor *x) {
    const dp_tensor *windows = dp_as_strided(dp_exp(x), DP_INTS(3, 3), DP_INTS(1, 1));
    const dp_tensor *moved =
        dp_permute(dp_unsqueeze(dp_flip(windows, DP_INTS(0)), 0), DP_INTS(2, 0, 1));
    return dp_mul(dp_diagonal(dp_squeeze_dim(moved, 1)), dp_repeat(x, DP_INTS(2, 1)));
}

static dp_tensor *through_products_and_sums(const dp_tensor *x) {
    const dp_tensor *square = dp_addmm(dp_sum(x), x, dp_t(x));
    return dp_div(square, dp_mean_dim(dp_mul(x, x), DP_INTS(1)));
}

static dp_tensor *through_cases(const dp_tensor *x) {
    const dp_tensor *bounded = dp_clamp(dp_gelu_ex(x, "tanh"), dp_float(0.1), DP_ABSENT);
    return dp_pow(dp_softplus(dp_gelu(x)), dp_silu(bounded));
}

/* The gradient of a sum of squares, so that each node's own gradient varies too. */
static dp_tensor *gradient_at(function *f, const dp_tensor *x, unsigned flags) {
    const dp_tensor *y = f(x);
    return dp_gradient_of(dp_sum(dp_mul(y, y)), x, flags);
}

TEST(second_derivatives_match_differences_of_the_first) {
    function *const functions[] = {saving_its_result_in_place,
                                   saving_what_it_overwrites,
                                   writing_through_a_view,
                                   through_lists,
                                   through_views,
                                   through_products_and_sums,
                                   through_cases};
    const double step = 1e-6;
    FOR_EACH(f, functions) {
        checking("function %d", (int)(f - functions));
        const dp_tensor *at = sample(DP_F64, DP_INTS(2, 3), 0.4, 1.2),
                        *way = sample(DP_F64, DP_INTS(2, 3), -1, 1);
        const dp_tensor *above =
            gradient_at(*f, dp_require_grad(dp_add_ex(at, way, dp_float(step))), 0);
        const dp_tensor *below =
            gradient_at(*f, dp_require_grad(dp_sub_ex(at, way, dp_float(step))), 0);
        const dp_tensor *x = dp_require_grad(dp_clone(at)),
                        *first = gradient_at(*f, x, DP_CREATE_GRAPH);
        assert_values(first, values_of(gradient_at(*f, x, 0)), ((tolerance){1e-13, 1e-13}));
        assert_values(dp_gradient_of(dp_sum(dp_mul(first, way)), x, 0),
                      values_of(dp_div_scalar(dp_sub(above, below), dp_float(2 * step))),
                      ((tolerance){1e-6, 1e-7}));
    }
}

TEST(saturated_functions_have_a_second_derivative_of_zero) {
    function *const functions[] = {dp_sigmoid, dp_tanh, dp_silu, dp_softplus, dp_gelu};
    FOR_EACH(f, functions) {
        checking("function %d", (int)(f - functions));
        dp_tensor *x = leaf("[-200, 200]");
        assert_tensor(dp_abs(slope_of(slope_of((*f)(x), x), x)), "[0, 0]");
    }
}

TEST(an_alternative_that_is_not_taken_leaks_no_nan) {
    dp_tensor *x = leaf("[-2, 0]"), *y = dp_pow_scalar(x, dp_int(3));
    assert_tensor(slope_of(slope_of(y, x), x), "[-12, 0]");
    dp_tensor *zero = leaf("[0]");
    assert_tensor(dp_abs(slope_of(slope_of(dp_fmod(T("[6]"), zero), zero), zero)), "[0]");
}

TEST(halves_are_computed_in_float_and_come_back_as_halves) {
    dp_tensor *x = leaf("f16 [300]"); /* whose square float16 cannot hold */
    assert_tensor(slope_of(dp_atan2(x, x), x), "f16 [0]");
    assert_close(slope_of(dp_atan2(x, T("f16 [300]")), x), "f16 [0.0016667]");
}

TEST(the_graph_is_recorded_under_no_grad_too_and_the_mode_is_left_alone) {
    dp_tensor *x = leaf("[1]"), *y = dp_exp(x);
    DP_NO_GRAD;
    assert_true(dp_requires_grad(dp_gradient_of(y, x, DP_CREATE_GRAPH)));
    assert_false(dp_grad_enabled());
}

TEST(a_write_to_what_was_saved_fails_the_second_backward_too) {
    dp_tensor *x = leaf("[1]"), *y = dp_exp(x), *slope = slope_of(dp_mul(y, x), x);
    assert_ok(dp_zero_(dp_detach(y)));
    assert_fails(dp_backward(slope), DP_ERROR_AUTOGRAD, "modified in place");
}

static void double_by_saved(const dp_node *node, const dp_tensor *const *grads,
                            const dp_tensor **input_grads) {
    input_grads[0] = dp_mul(grads[0], dp_mul_scalar(dp_node_saved(node, 0).tensor, dp_int(2)));
}

static dp_tensor *written_square(const dp_tensor *x, bool allows) {
    static const dp_node_type type = {"SquareBackward0", double_by_saved, 1, 1, 1};
    dp_node *node = dp_node_new(&type, &x);
    dp_node_save(allows ? dp_node_allow_create_graph(node) : node, 0, dp_tensor_value(x));
    DP_BELOW_AUTOGRAD;
    return dp_node_finish(node, dp_mul(x, x));
}

TEST(a_custom_backward_is_differentiated_only_if_it_allows_that) {
    dp_tensor *x = leaf("[3]"), *w = leaf("[5]");
    assert_tensor(slope_of(slope_of(written_square(x, true), x), x), "[2]");
    dp_tensor *slope = slope_of(written_square(x, false), x);
    assert_tensor(slope, "[6]");
    assert_tensor(slope_of(dp_mul(slope, w), w), "[6]");
    assert_fails(slope_of(dp_add(slope, x), x), DP_ERROR_AUTOGRAD,
                 "SquareBackward0 has no derivative");
}

TEST(a_saved_list_of_indices_does_not_stop_a_second_derivative) {
    dp_tensor *x = leaf("[1, 2, 3]");
    const dp_tensors where = DP_TENSORS(T("i64 [2, 0, 2]"));
    const dp_tensor *picked = dp_index(x, where);
    const dp_tensor *put = dp_index_put_ex(x, where, picked, true); /* [2, 2, 9] */
    const dp_tensor *slope = dp_gradient_of(dp_sum(dp_mul(put, put)), x, DP_CREATE_GRAPH);
    assert_tensor(slope, "[8, 4, 54]");
    assert_tensor(dp_gradient_of(dp_sum(slope), x, 0), "[8, 2, 18]");
}
