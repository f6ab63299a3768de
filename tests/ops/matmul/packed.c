/* pack_weight and packed_linear. */
#include "support/products.h"

/* Packed weights may be saved, so this layout must never change. */
TEST(a_packed_weight_is_panels_of_16_floats_or_8_doubles) {
    const dp_tensor *packed = dp_pack_weight(iota(17, 2));
    assert_shape(packed, 2, 2, 16);
    assert_strides(packed, 32, 16, 1);
    assert_tensor(dp_narrow(packed, 2, 0, 3), "[[[0, 2, 4], [1, 3, 5]], [[32, 0, 0], [33, 0, 0]]]");
    assert_shape(dp_pack_weight(filled(DP_BF16, DP_INTS(16, 3), 1)), 1, 3, 16);
    assert_shape(dp_pack_weight(filled(DP_F64, DP_INTS(17, 3), 1)), 3, 3, 8);
}

TEST(packed_linear_gives_what_linear_gives) {
    static const int shapes[][3] = {{1, 5, 3},    {1, 70, 215},   {2, 2100, 37}, {2, 3, 2100},
                                    {4, 9, 120},  {16, 520, 130}, {4, 33, 16},   {7, 530, 41},
                                    {70, 9, 300}, {64, 400, 100}};
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(shape, shapes) {
        DP_SCOPE;
        const int m = (*shape)[0], k = (*shape)[1], n = (*shape)[2];
        checking("%s, %dx%dx%d", dp_dtype_name(*dtype), m, k, n);
        const dp_tensor *x = whole(*dtype, DP_INTS(m, k)), *weight = whole(*dtype, DP_INTS(n, k));
        const dp_tensor *packed = dp_pack_weight(weight), *bias = whole(*dtype, DP_INTS(n));
        assert_same(dp_packed_linear(x, packed, n, DP_NONE), dp_linear(x, weight, DP_NONE));
        assert_same(dp_packed_linear_ex(arranged(x, COLUMN_MAJOR), arranged(packed, PADDED_ROWS), n,
                                        arranged(bias, EVERY_OTHER), "relu"),
                    dp_relu(dp_linear(x, weight, bias)));
    }
}

TEST(the_activations_are_those_of_the_operators) {
    static const dp_dtype dtypes[] = {DP_F32, DP_F64};
    FOR_EACH(dtype, dtypes) {
        const dp_tensor *x = whole(*dtype, DP_INTS(2, 5, 3)),
                        *weight = whole(*dtype, DP_INTS(21, 3));
        const dp_tensor *packed = dp_pack_weight(weight), *y = dp_linear(x, weight, DP_NONE);
        const tolerance allowed = rounding_of(*dtype);
        assert_values(dp_packed_linear_ex(x, packed, 21, DP_NONE, "silu"), values_of(dp_silu(y)),
                      allowed);
        assert_values(dp_packed_linear_ex(x, packed, 21, DP_NONE, "gelu"), values_of(dp_gelu(y)),
                      allowed);
        assert_values(dp_packed_linear_ex(x, packed, 21, DP_NONE, "gelu_tanh"),
                      values_of(dp_gelu_ex(y, "tanh")), allowed);
    }
}

TEST(gradients_reach_the_input_the_weight_and_the_bias) {
    dp_tensor *x = leaf("[[1, 2]]"), *weight = leaf("[[1, 0], [-1, -1], [0, 2]]"),
              *bias = leaf("[1, 1, 1]");
    assert_ok(dp_backward(dp_sum(dp_packed_linear_ex(x, dp_pack_weight(weight), 3, bias, "relu"))));
    assert_tensor(dp_grad(x), "[[1, 2]]");
    assert_tensor(dp_grad(weight), "[[1, 2], [0, 0], [1, 2]]");
    assert_tensor(dp_grad(bias), "[1, 0, 1]");
}

TEST(a_packed_weight_may_be_empty_or_converted) {
    assert_shape(dp_packed_linear(ones(2, 3), dp_pack_weight(ones(0, 3)), 0, DP_NONE), 2, 0);
    assert_shape(dp_packed_linear(ones(0, 3), dp_pack_weight(ones(4, 3)), 4, DP_NONE), 0, 4);
    assert_tensor(dp_packed_linear(ones(0), dp_pack_weight(ones(2, 0)), 2, T("[1, 2]")), "[1, 2]");
    const dp_tensor *converted = dp_to(dp_pack_weight(iota(2, 2)), as(DP_F64));
    assert_tensor(dp_packed_linear(T("f64 [1, 1]"), converted, 2, DP_NONE), "f64 [1, 5]");
}

TEST(arguments_that_do_not_fit_are_refused) {
    const dp_tensor *x = ones(3), *packed = dp_pack_weight(ones(20, 3));
    assert_fails(dp_pack_weight(x), DP_ERROR_SHAPE, "aten::pack_weight", "shape 3", "out x in");
    assert_fails(dp_pack_weight(T("i64 [[1]]")), DP_ERROR_DTYPE, "weight", "int64");
    assert_fails(dp_packed_linear(x, ones(20, 3), 20, DP_NONE), DP_ERROR_SHAPE,
                 "aten::packed_linear", "result of pack_weight");
    assert_fails(dp_packed_linear(x, packed, 33, DP_NONE), DP_ERROR_SHAPE, "out_features is 33",
                 "17 to 32 rows");
    assert_fails(dp_packed_linear(x, packed, -1, DP_NONE), DP_ERROR_SHAPE, "out_features is -1");
    assert_fails(dp_packed_linear(ones(4), packed, 20, DP_NONE), DP_ERROR_SHAPE,
                 "input has shape 4", "in_features, 3");
    assert_fails(dp_packed_linear(x, packed, 20, ones(19)), DP_ERROR_SHAPE, "bias has shape 19");
    assert_fails(dp_packed_linear(T("f64 [1, 1, 1]"), packed, 20, DP_NONE), DP_ERROR_DTYPE,
                 "input is float64");
    assert_fails(dp_packed_linear_ex(x, packed, 20, DP_NONE, "tanh"), DP_ERROR_ARGUMENT,
                 "activation", "gelu_tanh");
}
