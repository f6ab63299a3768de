/* Written derivatives become nodes that save what they use, and no more. */
#include "extension/differences.h"
#include "my_ops_kernels.h"

dp_tensor *affine(const dp_tensor *self, const dp_tensor *weight, const dp_tensor *bias) {
    dp_tensor *product = weight == DP_NONE ? dp_clone(self) : dp_mul(self, weight);
    return bias == DP_NONE ? product : dp_add(product, bias);
}

dp_tensor *scale(const dp_tensor *self, dp_scalar rate, dp_scalar count, dp_scalar doubles,
                 const char *mode) {
    double factor = strcmp(mode, "negative") == 0 ? -1 : 1;
    if (!dp_is_absent(rate)) factor *= rate.real * rate.real;
    if (!dp_is_absent(count) && count.integer > 0) factor /= (double)count.integer;
    if (!dp_is_absent(doubles) && doubles.integer) factor *= 2;
    return dp_mul_scalar(self, dp_float(factor));
}

dp_tensor *ratio(const dp_tensor *self, const dp_tensor *other) {
    return dp_div(self, other);
}

dp_status positive_meta(dp_spec *out, const dp_tensor *self) {
    *out = dp_spec_of(dp_sizes(self), dp_dtype_of(self));
    return DP_OK;
}

dp_status positive(dp_tensor *out, const dp_tensor *self) {
    return dp_status_of(dp_relu_out(out, self));
}

dp_tensor *average(const dp_tensor *self, int64_t dim, int64_t reduction) {
    return (reduction == DP_REDUCTION_MEAN ? dp_mean_dim : dp_sum_dim)(self, DP_INTS(dim));
}

my_moments_result moments(const dp_tensor *self, const dp_tensor *other) {
    return (my_moments_result){dp_mul(self, self), dp_add(self, other),
                               dp_to(dp_gt_scalar(self, dp_int(0)), as(DP_F32)), dp_numel(self)};
}

dp_tensor *add_twice(dp_tensor *self, const dp_tensor *first, const dp_tensor *second) {
    return dp_add_ex_(self, dp_add(first, second), dp_int(2));
}

dp_tensor *partial(const dp_tensor *self, const dp_tensor *forgotten, const dp_tensor *fixed) {
    return dp_add(dp_add(self, forgotten), fixed);
}

TEST(optional_tensors) {
    assert_ok(my_register());
    assert_gradients("my::affine", ANY(2, 3));
    assert_gradients("my::affine", ANY(2, 3), ANY(3));
    assert_gradients("my::affine", ANY(2, 3), DP_ABSENT, ANY(2, 1));
    assert_gradients("my::affine_", ANY(2, 3), ANY(3), ANY());
}

TEST(optional_numbers_once_tested) {
    assert_ok(my_register());
    assert_gradients("my::scale", ANY(3));
    assert_gradients("my::scale", ANY(3), dp_float(1.5), dp_int(4), dp_bool(true));
    assert_gradients("my::scale", ANY(3), dp_int(3), dp_int(0), dp_bool(false));
}

TEST(a_string_is_copied_when_it_is_saved) {
    char mode[] = "negative";
    dp_tensor *x = leaf("[1]"), *result = my_scale_ex(x, DP_ABSENT, DP_ABSENT, DP_ABSENT, mode);
    mode[0] = '\0';
    assert_ok(dp_backward(result));
    assert_tensor(dp_grad(x), "[-1]");
}

TEST(the_result_and_the_operator_itself) {
    assert_ok(my_register());
    assert_gradients("my::ratio", ANY(2, 1), POSITIVE(3));
    assert_gradients("my::ratio_", ANY(2, 3), POSITIVE(3));
}

TEST(attributes_constants_and_choices) {
    assert_ok(my_register());
    assert_gradients("my::positive", GIVEN("f64 [-1, 2, -3]"));
    assert_gradients("my::positive_", GIVEN("f64 [-1, 2, -3]"));
    assert_gradients("my::average", ANY(2, 3), dp_int(1));
    assert_gradients("my::average", ANY(2, 3), dp_int(0), dp_int(DP_REDUCTION_SUM));
}

TEST(several_results) {
    assert_ok(my_register());
    assert_gradients("my::moments", ANY(2, 3), ANY(3));
    assert_false(dp_requires_grad(my_moments(leaf("[1]"), leaf("[2]")).is_positive));
}

TEST(a_result_that_is_not_used_has_a_gradient_of_zero) {
    dp_tensor *x = leaf("[3]"), *y = leaf("[5]");
    assert_ok(dp_backward(my_moments(x, y).square));
    assert_tensor(dp_grad(x), "[6]");
    assert_tensor(dp_grad(y), "[0]");
}

TEST(an_operator_that_is_declared_in_place) {
    assert_ok(my_register());
    assert_gradients("my::add_twice_", ANY(2, 3), ANY(3), ANY(2, 1));
}

TEST(only_what_the_wanted_gradients_use_is_saved) {
    dp_tensor *x = T("[1, 2]"), *weight = leaf("[3, 4]"), *bias = leaf("[5, 6]");
    dp_tensor *needs_x = dp_sum(my_affine_ex(x, weight, bias));
    dp_tensor *does_not = dp_sum(my_affine_ex(x, ones(2), bias));
    assert_ok(dp_neg_(x));
    assert_ok(dp_backward(does_not));
    assert_fails(dp_backward(needs_x), DP_ERROR_AUTOGRAD, "AffineBackward0", "modified in place");
}

TEST(a_tensor_with_no_formula_is_an_error_only_if_it_needs_one) {
    dp_tensor *x = leaf("[1]"), *fixed = leaf("[2]");
    assert_ok(dp_backward(my_partial(x, ones(1), fixed)));
    assert_tensor(dp_grad(x), "[1]");
    assert_false(dp_has_grad(fixed));
    assert_fails(dp_backward(my_partial(x, leaf("[3]"), fixed)), DP_ERROR_AUTOGRAD,
                 "my::partial has no derivative for forgotten");
}

dp_tensor *mean_product(const dp_tensor *self, const dp_tensor *other) {
    return dp_mean(dp_mul(self, other));
}

static int products_computed;

my_product_backward_result product_backward(const dp_tensor *grad, const dp_tensor *a,
                                            const dp_tensor *b, dp_ints wanted) {
    products_computed += (int)(wanted.ints[0] + wanted.ints[1]);
    return (my_product_backward_result){wanted.ints[0] ? dp_mul(grad, b) : dp_empty(DP_INTS(0)),
                                        wanted.ints[1] ? dp_mul(grad, a) : dp_empty(DP_INTS(0))};
}

TEST(one_call_may_give_several_gradients_and_knows_which_are_wanted) {
    assert_ok(my_register());
    assert_gradients("my::mean_product", ANY(3), ANY(3));
    dp_tensor *x = leaf("[1, 2]");
    products_computed = 0;
    assert_tensor(dp_gradient_of(my_mean_product(x, leaf("[4, 6]")), x, 0), "[2, 3]");
    assert_int_equal(products_computed, 1);
}
