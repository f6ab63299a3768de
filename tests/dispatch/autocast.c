/* The scope, and what each policy does. tests/conformance holds each operator's to PyTorch's. */
#include "support/tensors.h"

static const dp_dtype lower_dtypes[] = {DP_BF16, DP_F16};

static dp_dtype dtype_of_product(void) {
    return dp_dtype_of(dp_mm(ones(2, 2), ones(2, 2)));
}

TEST(products_are_lowered_and_losses_raised) {
    FOR_EACH(lower, lower_dtypes) {
        DP_AUTOCAST(device.type, *lower);
        dp_tensor *scores = dp_linear(T("[[1, 2]]"), T("[[1, 0], [0, 1.0001]]"), T("[1, 0]"));
        assert_same(scores, dp_to(T("[[2, 2]]"), as(*lower)));
        assert_int_equal(dp_dtype_of(dp_relu(scores)), *lower);
        assert_tensor(dp_mse_loss(scores, scores), "0");
    }
}

TEST(float64_integers_and_variants_that_write_are_left_alone) {
    DP_AUTOCAST(device.type, DP_BF16);
    assert_tensor(dp_mm(T("f64 [[257]]"), T("f64 [[1]]")), "f64 [[257]]");
    assert_tensor(dp_prod(T("i32 [257]")), "i64 257");
    assert_tensor(dp_mm_out(T("[[0]]"), T("[[257]]"), T("[[1]]")), "[[257]]");
    assert_tensor(dp_matmul_out(T("[[0]]"), T("[[257]]"), T("[[1]]")), "[[257]]");
    assert_tensor(dp_addmm_(T("[[0]]"), T("[[257]]"), T("[[1]]")), "[[257]]");
}

TEST(a_dtype_that_the_caller_asks_for_wins) {
    DP_AUTOCAST(device.type, DP_BF16);
    assert_tensor(dp_prod(T("bf16 [3, 87]")), "261");
    assert_tensor(dp_prod_ex(T("bf16 [3, 87]"), DP_BF16), "bf16 260");
}

TEST(scopes_nest_and_each_type_of_device_has_its_own) {
    {
        DP_AUTOCAST(DP_META, DP_F16);
        assert_int_equal(dtype_of_product(), DP_F32);
        DP_AUTOCAST(device.type, DP_BF16);
        {
            DP_AUTOCAST(device.type, DP_ANY_DTYPE);
            assert_int_equal(dtype_of_product(), DP_F32);
            assert_int_equal(dp_autocast_dtype(DP_META), DP_F16);
        }
        assert_int_equal(dtype_of_product(), DP_BF16);
    }
    assert_int_equal(dtype_of_product(), DP_F32);
    assert_int_equal(dp_autocast_dtype(DP_META), DP_ANY_DTYPE);
}

static void *find_dtype(void *dtype) {
    *(dp_dtype *)dtype = dp_autocast_dtype(device.type);
    return NULL;
}

TEST(another_thread_is_not_affected) {
    DP_AUTOCAST(device.type, DP_BF16);
    dp_dtype dtype = DP_BF16;
    run_on_thread(find_dtype, &dtype, 0);
    assert_int_equal(dtype, DP_ANY_DTYPE);
}

TEST(gradients_reach_float32_parameters) {
    dp_tensor *weight = leaf("[[1, 2]]"), *bias = leaf("[0]");
    DP_AUTOCAST(device.type, DP_BF16);
    assert_ok(dp_backward(dp_sum(dp_linear(T("[[3, 257]]"), weight, bias))));
    assert_tensor(dp_grad(weight), "[[3, 256]]");
    assert_tensor(dp_grad(bias), "[1]");
}

TEST(backward_keeps_the_dtypes_of_forward) {
    dp_tensor *weight = leaf("[[1]]");
    dp_tensor *loss = dp_sum(dp_mm(T("[[257]]"), weight));
    DP_AUTOCAST(device.type, DP_BF16);
    assert_ok(dp_backward(loss));
    assert_tensor(dp_grad(weight), "[[257]]");
    assert_int_equal(dtype_of_product(), DP_BF16);
}

TEST(a_weight_that_changes_within_the_scope_is_converted_afresh) {
    dp_tensor *weight = leaf("[[1]]");
    DP_AUTOCAST(device.type, DP_BF16);
    assert_tensor(dp_mm(ones(1, 1), weight), "bf16 [[1]]");
    DP_NO_GRAD;
    assert_tensor(dp_mm(ones(1, 1), dp_fill_(weight, dp_int(2))), "bf16 [[2]]");
}

static dp_status square(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                        const dp_value *arguments, dp_value *results) {
    *results = dp_tensor_value(dp_mm(arguments->tensor, arguments->tensor));
    return dp_status_of(results->tensor);
}

TEST(only_an_implicit_composite_has_its_calls_converted) {
    const dp_op *op = dp_define("cast::square(Tensor self) -> Tensor");
    const struct {
        dp_key key;
        const char *expected;
    } kernels[] = {{DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD, "bf16 [[288]]"},
                   {DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD, "[[289]]"},
                   {(dp_key)device.type, "[[289]]"}};
    DP_AUTOCAST(device.type, DP_BF16);
    FOR_EACH(each, kernels) {
        WITH(dp_register_boxed(op, each->key, "square", square, NULL));
        dp_value argument = dp_tensor_value(T("[[17]]")), result;
        assert_ok(dp_call(op, &argument, 1, &result, 1));
        assert_tensor(result.tensor, each->expected);
        assert_int_equal(dtype_of_product(), DP_BF16);
    }
}

TEST(an_operator_is_checked_without_it) {
    const dp_value arguments[] = {dp_tensor_value(leaf("[[1, 2]]")), dp_tensor_value(ones(2, 2))};
    DP_AUTOCAST(device.type, DP_BF16);
    assert_ok(dp_opcheck(dp_find("aten::mm"), arguments, 2));
    assert_int_equal(dtype_of_product(), DP_BF16);
}

TEST(a_wrong_scope_fails_the_calls_within_it) {
    {
        DP_AUTOCAST(device.type, DP_F32);
        assert_error(DP_ERROR_DTYPE, "dp_autocast_begin", "float32", "bfloat16 or float16");
        assert_fails(dp_mm(ones(1, 1), ones(1, 1)), DP_ERROR_ARGUMENT,
                     "autocast was begun wrongly");
    }
    {
        DP_AUTOCAST((dp_device_type)77, DP_BF16);
        assert_error(DP_ERROR_DEVICE, "77 is no type of device");
        assert_fails(dp_mm(ones(1, 1), ones(1, 1)), DP_ERROR_ARGUMENT,
                     "autocast was begun wrongly");
    }
    assert_int_equal(dtype_of_product(), DP_F32);
}

static dp_status count_products(const dp_op *op, dp_context context, const dp_value *arguments,
                                dp_value *results) {
    *(int *)context.kernel->user += op == dp_find("aten::mm");
    return dp_call_beneath(op, context, arguments, results);
}

TEST(a_host_may_use_the_key_for_kernels_of_its_own) {
    int count = 0;
    WITH(dp_register_fallback(DP_KEY_AUTOCAST, "counter", count_products, &count));
    DP_INCLUDE_KEYS(DP_KEY_BIT(DP_KEY_AUTOCAST));
    assert_int_equal(dtype_of_product(), DP_F32);
    assert_int_equal(count, 1);
}
