/* Autograd nodes that are built by hand. */
#include "support/tensors.h"

enum { MANY = 40 };

/* The result is 1, as far as autograd knows computed from `inputs`. */
static dp_tensor *finish(dp_node *node) {
    return dp_node_finish(node, dp_node_is_ready(node) ? T("1") : NULL);
}

static dp_node *node_over(const dp_node_type *type, const dp_tensor *input) {
    return dp_node_new(type, &input);
}

static void give_last_saved_item(const dp_node *node, DP_UNUSED const dp_tensor *const *grads,
                                 const dp_tensor **input_grads) {
    const dp_value list = dp_node_saved(node, 0);
    const int last = list.count - 1;
    input_grads[0] =
        list.tag == DP_TAG_TENSORS ? list.tensors[last] : dp_full(DP_INTS(), list.scalars[last]);
}

static const dp_node_type saves_a_list = {"ListBackward0", give_last_saved_item, 1, 1, 1};

TEST(a_saved_list_of_numbers_is_a_copy) {
    dp_tensor *x = leaf("0");
    dp_scalar numbers[] = {dp_int(2), dp_int(3)};
    dp_node *node = node_over(&saves_a_list, x);
    dp_node_save(node, 0, dp_scalar_list(numbers, 2));
    numbers[1] = dp_int(99);
    assert_ok(dp_backward(finish(node)));
    assert_tensor(dp_grad(x), "3");
}

TEST(a_saved_list_of_tensors_is_held_and_its_writes_are_noticed) {
    dp_tensor *x = leaf("0"), *first = T("2"), *last = T("3");
    dp_node *node = node_over(&saves_a_list, x);
    dp_node_save(node, 0, DP_TENSORS(first, DP_NONE, x, last));
    dp_release(last);
    dp_tensor *y = finish(node);
    assert_ok(dp_backward_ex(y, DP_NONE, DP_RETAIN_GRAPH));
    assert_tensor(dp_grad(x), "3");
    assert_ok(dp_zero_(first));
    assert_fails(dp_backward(y), DP_ERROR_AUTOGRAD, "ListBackward0", "in a list",
                 "modified in place");
}

static void pass_each_on(const dp_node *node, const dp_tensor *const *grads,
                         const dp_tensor **input_grads) {
    for (int i = 0; i < MANY; i++)
        if (dp_node_wants(node, i)) input_grads[i] = grads[i];
}

TEST(a_node_may_have_many_inputs_and_results_and_give_none_for_zeros) {
    dp_node_type type = {"ManyBackward0", pass_each_on, MANY, MANY, 0};
    const dp_tensor *inputs[MANY];
    for (int i = 0; i < MANY; i++) inputs[i] = leaf("0");
    dp_node *node = dp_node_new(&type, inputs);
    type = (dp_node_type){0};                                 /* the node has a copy */
    dp_tensor *last = dp_node_attach(node, MANY - 1, T("1")); /* the others get DP_NONE */
    dp_node_release(node);
    assert_ok(dp_backward(last));
    assert_tensor(dp_grad(inputs[MANY - 1]), "1");
    assert_tensor(dp_grad(inputs[0]), "0");
}

static void give_nothing(DP_UNUSED const dp_node *node, DP_UNUSED const dp_tensor *const *grads,
                         DP_UNUSED const dp_tensor **input_grads) {}

TEST(mistakes_are_errors) {
    static const dp_node_type forgetful = {"ForgetfulBackward0", give_nothing, 1, 1, 0};
    static const dp_node_type unfinished = {.name = "Unfinished", .input_count = 1};
    dp_tensor *x = leaf("0"), *y = finish(node_over(&forgetful, x));
    assert_null(dp_find("an earlier failure"));
    assert_int_equal(dp_backward(y), DP_ERROR_AUTOGRAD);
    assert_error(DP_ERROR_AUTOGRAD, "ForgetfulBackward0: it gave NULL as the gradient of input 0");

    assert_fails(dp_node_finish(node_over(&unfinished, x), T("1")), DP_ERROR_ARGUMENT,
                 "Unfinished");
    dp_node *node = node_over(&forgetful, x);
    assert_false(dp_node_wants(node, 1));
    assert_fails(dp_node_attach(node, 1, T("1")), DP_ERROR_INDEX, "no result 1");
    dp_node_release(node);
    node = node_over(&forgetful, x);
    dp_node_save(node, 0, dp_int(1));
    assert_null(finish(node));
    assert_error(DP_ERROR_INDEX, "no slot 0");
}

static void pass_gradient_on(DP_UNUSED const dp_node *node, const dp_tensor *const *grads,
                             const dp_tensor **input_grads) {
    input_grads[0] = grads[0];
}

static dp_tensor *view_of_a_temporary(const dp_tensor *x) {
    DP_SCOPE;
    DP_BELOW_AUTOGRAD;
    return dp_escape(dp_alias(dp_clone(x)));
}

TEST(a_result_that_is_a_view_of_a_temporary_can_be_written_wholly_or_in_part) {
    static const dp_node_type type = {"CopyBackward0", pass_gradient_on, 1, 1, 0};
    for (int length = 1; length <= 2; length++) {
        const dp_tensor *x = leaf("[1, 2]");
        dp_tensor *y = dp_node_finish(dp_node_new(&type, &x), view_of_a_temporary(x));
        assert_ok(dp_mul_scalar_(length == 1 ? dp_narrow(y, 0, 0, 1) : y, dp_int(5)));
        assert_ok(dp_backward(dp_sum(y)));
        assert_tensor(dp_grad(x), length == 1 ? "[5, 1]" : "[5, 5]");
    }
}

static void times_saved_item(const dp_node *node, const dp_tensor *const *grads,
                             const dp_tensor **input_grads) {
    input_grads[0] = dp_mul(grads[0], dp_node_saved(node, 0).tensors[0]);
}

TEST(a_saved_list_rules_out_a_second_derivative_whenever_that_is_allowed) {
    static const dp_node_type type = {"HalfSquareBackward0", times_saved_item, 1, 1, 1};
    dp_tensor *x = leaf("3");
    dp_node *node = node_over(&type, x);
    dp_node_save(node, 0, DP_TENSORS(x));
    dp_tensor *slope = dp_gradient_of(finish(dp_node_allow_create_graph(node)), x, DP_CREATE_GRAPH);
    assert_fails(dp_backward(dp_add(slope, x)), DP_ERROR_AUTOGRAD, "HalfSquareBackward0");
}
