/* Recurrent layers against their own cells, and what the comparison with PyTorch cannot show. */
#include "support/tensors.h"

#include <libdispatch/autocast.h>
#include <libdispatch/memory.h>

static const tolerance IN_FLOAT64 = {1e-12, 1e-12};

#define ANY(...) sample(DP_F64, DP_INTS(__VA_ARGS__), -0.5, 0.5)

/* With as many steps and rows as sweeps, no mix-up of dimensions could show in a shape. The values
 * are PyTorch's. */
TEST(states_are_not_batch_first_and_the_reverse_sweep_ends_at_the_first_step) {
    const dp_tensor *x = T("f64 [[[1], [2]], [[-1], [0.5]]]");
    const dp_tensor *h = T("f64 [[[0.1], [0.2]], [[0.3], [0.4]]]");
    const dp_tensor *c = dp_div_scalar(counting(DP_F64, DP_INTS(2, 2, 2)), dp_int(8));
    const dp_tensor *w = dp_div_scalar(counting(DP_F64, DP_INTS(8, 1)), dp_int(8));
    const dp_tensor *w_hr = T("f64 [[1, -2]]");
    const dp_lstm_result y =
        dp_lstm(x, DP_TENSORS(h, c), DP_TENSORS(w, dp_neg(w), w_hr, dp_neg(w), w, w_hr), false, 1,
                0, false, true, true);
    const tolerance printed = {0, 1e-6};
    assert_shape(y.result0, 2, 2, 2);
    assert_values(y.result0,
                  ((const double[]){-0.315086, 0.087795, -0.702748, 0.017594, 0.029610, -0.352369,
                                    -0.062720, -0.202042}),
                  printed);
    assert_shape(y.result1, 2, 2, 1);
    assert_values(y.result1, ((const double[]){-0.702748, -0.062720, 0.087795, -0.352369}),
                  printed);
    assert_shape(y.result2, 2, 2, 2);
    assert_values(y.result2,
                  ((const double[]){0.545292, 0.752873, 0.029647, 0.066707, -0.292488, -0.312127,
                                    0.379370, 0.470762}),
                  printed);
}

/* These sizes have packed weights, several threads, and a remainder after the vector loops. */
TEST(a_layer_is_its_cell_at_each_step) {
    enum { STEPS = 5, BATCH = 70, SIZE = 75, GATES = 4 * SIZE };
    const dp_tensor *leaves[] = {
        ANY(STEPS, BATCH, 3), ANY(1, BATCH, SIZE), ANY(1, BATCH, SIZE), ANY(GATES, 3),
        ANY(GATES, SIZE),     ANY(GATES),          ANY(GATES)};
    FOR_EACH(each, leaves) assert_ok(dp_require_grad((dp_tensor *)*each));
    const dp_tensor *output =
        dp_lstm(leaves[0], dp_tensor_list(leaves + 1, 2), dp_tensor_list(leaves + 3, 4), true, 1, 0,
                false, false, false)
            .result0;
    dp_lstm_cell_result state = {dp_select(leaves[1], 0, 0), dp_select(leaves[2], 0, 0)};
    const dp_tensor *steps[STEPS];
    for (int t = 0; t < STEPS; t++) {
        state = dp_lstm_cell(dp_select(leaves[0], 0, t), DP_TENSORS(state.result0, state.result1),
                             leaves[3], leaves[4], leaves[5], leaves[6]);
        steps[t] = state.result0;
    }
    const dp_tensor *expected = dp_stack(dp_tensor_list(steps, STEPS), 0);
    assert_values(output, values_of(expected), IN_FLOAT64);
    const dp_tensors inputs = dp_tensor_list(leaves, DP_COUNT(leaves));
    const dp_tensors seed = DP_TENSORS(ANY(STEPS, BATCH, SIZE));
    dp_tensor *grads[DP_COUNT(leaves)], *expected_grads[DP_COUNT(leaves)];
    assert_ok(dp_gradients(DP_TENSORS(output), seed, inputs, 0, grads));
    assert_ok(dp_gradients(DP_TENSORS(expected), seed, inputs, 0, expected_grads));
    for (int i = 0; i < inputs.count; i++)
        assert_values(grads[i], values_of(expected_grads[i]), IN_FLOAT64);
}

static dp_gru_result gru_of(const dp_tensor *x, const dp_tensor *h, const dp_tensor *const *params,
                            int layers, double dropout) {
    return dp_gru(x, h, dp_tensor_list(params, 2 * layers), false, layers, dropout, true, false,
                  false);
}

TEST(dropout_is_between_layers_and_not_in_their_states) {
    const dp_tensor *x = ANY(3, 2, 4), *h = ANY(2, 2, 4);
    const dp_tensor *const params[] = {ANY(12, 4), ANY(12, 4), ANY(12, 4), ANY(12, 4)};
    dp_manual_seed(5);
    const dp_gru_result both = gru_of(x, h, params, 2, 0.5);
    dp_manual_seed(5);
    const dp_gru_result first = gru_of(x, dp_narrow(h, 0, 0, 1), params, 1, 0);
    const dp_gru_result second =
        gru_of(dp_dropout(first.result0, 0.5, true), dp_narrow(h, 0, 1, 1), params + 2, 1, 0);
    assert_same(both.result0, second.result0);
    assert_same(both.result1, dp_cat(DP_TENSORS(first.result1, second.result1), 0));
}

static int64_t elements_made;

static dp_status count_elements(const dp_op *op, dp_context context, const dp_value *arguments,
                                dp_value *results) {
    DP_TRY(dp_call_beneath(op, context, arguments, results));
    if (op->result_count > 0 && results->tag == DP_TAG_TENSOR)
        elements_made += dp_numel(results->tensor);
    return DP_OK;
}

static int64_t work_of_backward(dp_key mode, int64_t steps) {
    dp_tensor *x = dp_require_grad(ANY(steps, 2, 4));
    const dp_tensor *const params[] = {dp_require_grad(ANY(12, 4)), dp_require_grad(ANY(12, 4))};
    const dp_gru_result y = gru_of(x, ANY(1, 2, 4), params, 1, 0);
    const dp_tensor *loss = dp_add(dp_sum(y.result0), dp_sum(y.result1));
    DP_INCLUDE_KEYS(DP_KEY_BIT(mode));
    elements_made = 0;
    assert_ok(dp_backward(loss));
    return elements_made;
}

TEST(backward_is_linear_in_the_steps) {
    dp_key mode;
    assert_ok(dp_claim_mode("Counting", &mode));
    WITH(dp_register_fallback(mode, "count_elements", count_elements, NULL));
    assert_in_range(work_of_backward(mode, 200), 200 * 2 * 12, 4 * work_of_backward(mode, 50));
}

TEST(autocast_lowers_a_layer_and_its_gradients_reach_the_weights) {
    dp_tensor *w = dp_require_grad(ones(3, 1));
    dp_gru_result y;
    {
        DP_AUTOCAST(device.type, DP_BF16);
        y = gru_of(T("bf16 [[[1]], [[2]]]"), ones(1, 1, 1), (const dp_tensor *[]){w, w}, 1, 0);
    }
    assert_int_equal(dp_dtype_of(y.result0), DP_BF16);
    assert_ok(dp_backward(dp_sum(y.result0)));
    assert_int_equal(dp_dtype_of(dp_grad(w)), DP_F32);
}

TEST(a_wrong_weight_is_named_with_its_layer) {
    const dp_tensor *x = ones(3, 2, 5), *w = ones(12, 4);
    const dp_tensor *const params[] = {ones(12, 5), w, ones(12, 5), w};
    assert_fails(gru_of(x, ones(2, 2, 4), params, 2, 0).result0, DP_ERROR_SHAPE,
                 "in layer 1, w_ih has shape 12x5; it must be 12x4");
    assert_fails(gru_of(x, ones(1, 3, 4), params, 1, 0).result0, DP_ERROR_SHAPE,
                 "hx has shape 1x3x4; it must be 1x2x4");
    assert_fails(
        dp_gru(x, ones(1, 2, 4), DP_TENSORS(w, w), true, 1, 0, false, false, false).result0,
        DP_ERROR_ARGUMENT, "params has 2 tensors", "4 tensors for each");
    assert_fails(gru_of(x, ones(1, 2, 4), params, 1, 2).result0, DP_ERROR_ARGUMENT, "dropout is 2");
}

TEST(an_empty_batch_has_gradients_of_zero) {
    dp_tensor *w = dp_require_grad(ones(3, 1));
    const dp_gru_result y = gru_of(ones(5, 0, 1), ones(1, 0, 1), (const dp_tensor *[]){w, w}, 1, 0);
    assert_shape(y.result0, 5, 0, 1);
    assert_ok(dp_backward(dp_sum(y.result0)));
    assert_tensor(dp_grad(w), "[[0], [0], [0]]");
}
