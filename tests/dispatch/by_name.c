/* dp_find and dp_call. */
#include "support/tensors.h"

#define TENSOR(text) dp_tensor_value(T(text))

static dp_tensor *call_with(const char *name, const dp_value *arguments, int count) {
    dp_value result = dp_int(-1);
    const dp_status status = dp_call(dp_find(name), arguments, count, &result, 1);
    assert_int_equal(result.tag, DP_TAG_TENSOR);
    assert_true((status == DP_OK) == (result.tensor != NULL));
    return result.tensor;
}

#define CALL(name, ...)                                                                            \
    call_with(name, (dp_value[]){__VA_ARGS__}, DP_COUNT(((dp_value[]){__VA_ARGS__})))

TEST(an_operator_describes_itself) {
    const dp_op *op = dp_find("aten::add.Tensor");
    assert_string_equal(dp_op_name(op), "aten::add.Tensor");
    assert_string_equal(dp_op_schema(op),
                        "aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor");
    assert_int_equal(dp_op_result_count(op), 1);
    assert_int_equal(sizeof(dp_value), 16);
}

TEST(an_unknown_name_lists_its_namesakes) {
    assert_fails(dp_find("aten::add"), DP_ERROR_NOT_FOUND, "'aten::add'", "aten::add.Tensor");
    assert_fails(dp_find("relu"), DP_ERROR_NOT_FOUND, "aten::relu");
    assert_fails(dp_find(""), DP_ERROR_NOT_FOUND, "''");
    assert_fails(dp_find(NULL), DP_ERROR_ARGUMENT, "NULL");
    assert_fails(CALL("aten::nothing", dp_int(1)), DP_ERROR_NOT_FOUND, "aten::nothing");
}

TEST(defaults_fill_in_for_what_is_skipped_or_left_off) {
    assert_tensor(CALL("aten::add.Tensor", TENSOR("[1]"), TENSOR("[2]")), "[3]");
    assert_tensor(CALL("aten::add.Tensor", TENSOR("[1]"), TENSOR("[2]"), dp_int(2)), "[5]");
    assert_tensor(
        CALL("aten::addmm", TENSOR("1"), TENSOR("[[2]]"), TENSOR("[[3]]"), DP_DEFAULT, dp_int(10)),
        "[[61]]");
    assert_tensor(CALL("aten::slice.Tensor", TENSOR("[1, 2, 3]"), DP_DEFAULT, dp_int(1)), "[2, 3]");
    assert_tensor(CALL("aten::linear", TENSOR("[2]"), TENSOR("[[3]]")), "[6]");
    assert_tensor(CALL("aten::nll_loss", TENSOR("[[1], [3], [9]]"), TENSOR("i64 [0, 0, -100]")),
                  "-2");
}

TEST(an_int_stands_for_a_float_or_for_a_list_of_one) {
    assert_tensor(CALL("aten::sum.dim_IntList", TENSOR("[[1, 2]]"), dp_int(1)), "[3]");
    assert_tensor(CALL("aten::cross_entropy_loss", TENSOR("[0, 100]"), TENSOR("i64 1"), DP_ABSENT,
                       DP_DEFAULT, DP_DEFAULT, dp_int(1)),
                  "50");
}

TEST(options_are_four_values) {
    assert_tensor(CALL("aten::full", DP_INTS(2), dp_int(7), dp_dtype_value(DP_I16),
                       dp_layout_value(DP_STRIDED), dp_device_value(device), dp_bool(false)),
                  "i16 [7, 7]");
    assert_same(CALL("aten::ones", DP_INTS(1)), on_cpu("[1]"));
}

TEST(out_comes_last_and_is_returned_borrowed) {
    dp_tensor *x = T("[1, 2]"), *out = T("[]");
    const dp_value boxed = dp_tensor_value(x);
    {
        DP_SCOPE;
        assert_ptr_equal(CALL("aten::add_.Tensor", boxed, boxed), x);
        assert_ptr_equal(CALL("aten::add.out", boxed, boxed, dp_int(2), dp_tensor_value(out)), out);
    }
    assert_tensor(out, "[6, 12]");
}

TEST(results_may_be_numbers_or_several) {
    dp_value results[2];
    assert_ok(dp_call(dp_find("aten::_local_scalar_dense"), (dp_value[]){TENSOR("bool 1")}, 1,
                      results, 2));
    assert_int_equal(results[0].tag, DP_TAG_BOOL);
    assert_int_equal(results[0].integer, 1);

    const dp_op *op = dp_find("aten::nll_loss_forward");
    const dp_value arguments[] = {dp_tensor_value(leaf("[[1, 2]]")), TENSOR("i64 [1]"),
                                  TENSOR("[1, 4]"), dp_int(DP_REDUCTION_SUM), dp_int(-100)};
    assert_ok(dp_call(op, arguments, 5, results, 2));
    assert_tensor(results[0].tensor, "-8");
    assert_tensor(results[1].tensor, "4");
    assert_true(dp_requires_grad(results[0].tensor));
    assert_false(dp_requires_grad(results[1].tensor));
    assert_fails(dp_call(op, arguments, 5, results, 1), DP_ERROR_ARGUMENT, "room for 1", "has 2");
}

TEST(arguments_are_checked_against_the_schema) {
    const dp_value x = TENSOR("[1]");
    assert_fails(CALL("aten::mul.Tensor", x), DP_ERROR_ARGUMENT, "aten::mul.Tensor",
                 "other is required");
    assert_fails(CALL("aten::neg", x, x), DP_ERROR_ARGUMENT, "2 arguments", "neg(Tensor self)");
    assert_fails(CALL("aten::neg", dp_int(3)), DP_ERROR_ARGUMENT, "self must be Tensor", "3");
    assert_fails(CALL("aten::mul.Scalar", x, x), DP_ERROR_ARGUMENT, "other must be Scalar");
    assert_fails(CALL("aten::unsqueeze", x, dp_float(0)), DP_ERROR_ARGUMENT, "dim must be int");
    assert_fails(CALL("aten::unsqueeze", x, dp_string_value("0")), DP_ERROR_ARGUMENT, "\"0\"");
    assert_fails(CALL("aten::view", x, dp_int(1)), DP_ERROR_ARGUMENT, "size must be int[]");
    assert_fails(CALL("aten::neg", dp_tagged((dp_tag)200, 0)), DP_ERROR_ARGUMENT, "tag 200");
    assert_fails(call_with("aten::neg", NULL, 1), DP_ERROR_ARGUMENT, "NULL");
    assert_fails(CALL("aten::mm", x, x), DP_ERROR_SHAPE, "aten::mm: self has shape 1");
    assert_fails(CALL("aten::neg", dp_tensor_value(dp_t(ones(1, 1, 1)))), DP_ERROR_SHAPE,
                 "aten::t");
}
