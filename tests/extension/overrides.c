/* The generated header for covering an operator's kernel with a typed one. */
#include "my_ops_kernels.h"
#include "my_ops_override.h"
#include "support/tensors.h"

#include <libdispatch/ops_override.h>

dp_status count(const dp_tensor *self, int64_t *result) {
    *result = dp_numel(self);
    return DP_OK;
}

my_pair_result pair(const dp_tensor *self) {
    return (my_pair_result){dp_clone(self), dp_neg(self)};
}

dp_tensors copies(const dp_tensor *self) {
    return dp_new_list(DP_TENSORS(dp_clone(self), dp_clone(self)));
}

static dp_key backend_key(void) {
    assert_ok(my_register());
    return (dp_key)device.type;
}

static dp_tensor *shift_further(dp_context context, const dp_tensor *self, dp_scalar by) {
    const int64_t *extra = context.kernel->user;
    return my_beneath_shift(context, self, dp_int(by.integer + *extra));
}

static dp_tensor *shift_back(dp_context context, dp_tensor *self, dp_scalar by) {
    return my_beneath_shift_(context, self, dp_int(-by.integer));
}

static dp_status count_twice(dp_context context, const dp_tensor *self, int64_t *result) {
    DP_TRY(my_beneath_count(context, self, result));
    *result *= 2;
    return DP_OK;
}

static my_pair_result swap_pair(dp_context context, const dp_tensor *self) {
    const my_pair_result beneath = my_beneath_pair(context, self);
    return (my_pair_result){beneath.opposite, beneath.same};
}

static dp_tensors copy_opposite(dp_context context, const dp_tensor *self) {
    return my_beneath_copies(context, dp_neg(self));
}

static dp_tensor *multiply_reversed(dp_context context, const dp_tensor *a, const dp_tensor *b) {
    return dp_beneath_mm(context, b, a);
}

TEST(overrides_stack_and_come_off_in_any_order) {
    int64_t ten = 10, hundred = 100;
    dp_registration *older = my_override_shift(backend_key(), "ten", shift_further, &ten);
    dp_registration *newer = my_override_shift(backend_key(), "hundred", shift_further, &hundred);
    assert_tensor(my_shift(T("[0]")), "[111]");
    dp_unregister(older);
    assert_tensor(my_shift(T("[0]")), "[101]");
    dp_unregister(newer);
    assert_tensor(my_shift(T("[0]")), "[1]");
}

TEST(an_override_serves_calls_by_name_and_keeps_the_derivative) {
    int64_t ten = 10;
    dp_registration *override = my_override_shift(backend_key(), "ten", shift_further, &ten);
    const dp_value x = dp_tensor_value(leaf("[0]"));
    dp_value result;
    assert_ok(dp_call(dp_find("my::shift"), &x, 1, &result, 1));
    dp_unregister(override);
    assert_tensor(result.tensor, "[11]");
    assert_ok(dp_backward(result.tensor));
    assert_tensor(dp_grad(x.tensor), "[1]");
}

TEST(an_in_place_form) {
    dp_registration *override = my_override_shift_(backend_key(), "back", shift_back, NULL);
    dp_tensor *x = T("[0]");
    assert_ptr_equal(my_shift_(x), x);
    assert_tensor(x, "[-1]");
    dp_unregister(override);
}

TEST(a_number_as_the_result) {
    dp_registration *override = my_override_count(backend_key(), "twice", count_twice, NULL);
    int64_t result = 0;
    assert_ok(my_count(ones(3), &result));
    assert_int_equal(result, 6);
    dp_unregister(override);
}

TEST(several_results) {
    dp_registration *override = my_override_pair(backend_key(), "swap", swap_pair, NULL);
    assert_tensor(my_pair(T("[1]")).same, "[-1]");
    dp_unregister(override);
}

TEST(a_list_as_the_result) {
    dp_registration *override = my_override_copies(backend_key(), "opposite", copy_opposite, NULL);
    assert_tensor(my_copies(T("[1]")).tensors[1], "[-1]");
    assert_int_equal(my_copies(T("bool [1]")).count, -1);
    assert_error(DP_ERROR_DTYPE, "my::copies", "aten::neg");
    dp_unregister(override);
}

TEST(a_built_in_operator) {
    dp_registration *override = dp_override_mm(backend_key(), "reversed", multiply_reversed, NULL);
    assert_tensor(dp_mm(T("[[1], [2]]"), T("[[3, 4]]")), "[[11]]");
    dp_unregister(override);
    assert_tensor(dp_mm(T("[[1], [2]]"), T("[[3, 4]]")), "[[3, 4], [6, 8]]");
}

static dp_value call_alias(const char *name, const dp_tensor *self) {
    const dp_value argument = dp_tensor_value(self);
    dp_value result;
    assert_ok(dp_call(dp_find(name), &argument, 1, &result, 1));
    return result;
}

TEST(an_alias_has_the_results_the_gradient_and_the_overrides_of_its_original) {
    const dp_key key = backend_key();
    assert_string_equal(dp_op_schema(dp_find("my::nudge_")),
                        "my::nudge_(Tensor(a!) self, Scalar by=1) -> Tensor(a!)");
    dp_tensor *x = T("[1, 2]");
    assert_ptr_equal(call_alias("my::nudge_", x).tensor, x);
    assert_tensor(x, "[2, 3]");
    assert_int_equal(call_alias("my::tally", x).integer, 2);
    assert_tensor(call_alias("my::__copies__.two", x).tensors[1], "[2, 3]");

    dp_tensor *weight = leaf("[5]");
    assert_ok(dp_backward(call_alias("my::nudge", weight).tensor));
    assert_tensor(dp_grad(weight), "[1]");

    dp_registration *doubling = my_override_count(key, "count_twice", count_twice, NULL);
    assert_int_equal(call_alias("my::tally", x).integer, 4);
    dp_unregister(doubling);
}
