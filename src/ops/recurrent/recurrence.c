/* One layer in one direction over all its steps, and the gradients of that.
 *
 * Note [Recurrence]
 * Only what depends on the previous step is computed a step at a time: one product with w_hh, and
 * one pass over the gates. The inputs' linear map is one product for all steps, before this
 * operator. Backward works likewise. It gets all the gates back with one product from the saved
 * outputs, walks back through the steps, and then finds the gradient of each weight with one more
 * product. It calls only differentiable operators, and so has a derivative itself. */
#include "ops/recurrent/gates.h"
#include "ops/recurrent/recurrent.h"
#include "ops_kernels.h"

#include <inttypes.h>
#include <libdispatch/autograd.h>

/* With fewer steps, packing a weight takes longer than it saves. With fewer rows, the CPU reads the
 * weight as it is. */
enum { LEAST_PACKED_STEPS = 4, LEAST_PACKED_ROWS = 5 };

/* A weight of `linear` that every step uses. */
typedef struct step_weight {
    const dp_tensor *weight, *packed; /* the latter is DP_NONE if it is not worth making */
} step_weight;

/* `sequence` is steps x batch x anything. `weight` may be DP_NONE. */
static step_weight for_each_step(const dp_tensor *weight, const dp_impl *sequence, bool may_pack) {
    const bool packs = may_pack && weight != DP_NONE && sequence->device.type == DP_CPU &&
                       sequence->sizes[0] >= LEAST_PACKED_STEPS &&
                       sequence->sizes[1] >= LEAST_PACKED_ROWS;
    return (step_weight){weight, packs ? dp_pack_weight(weight) : DP_NONE};
}

/* `addend` is a bias, a matrix or DP_NONE. */
static dp_tensor *apply(step_weight map, const dp_tensor *rows, const dp_tensor *addend) {
    if (map.packed == DP_NONE) return dp_linear(rows, map.weight, addend);
    const bool is_matrix = dp_is_tensor(addend) && addend->impl->ndim == 2;
    dp_tensor *product =
        dp_packed_linear(rows, map.packed, dp_size(map.weight, 0), is_matrix ? DP_NONE : addend);
    return is_matrix ? dp_add_(product, addend) : product;
}

/* The arguments that forward and backward have in common. */
typedef struct sweep {
    int64_t cell;
    const dp_tensor *input_gates, *hx, *cx, *w_hh, *b_hh, *w_hr;
    bool reverse;
} sweep;

/* The products and the gates check the sizes. */
static dp_status check_sweep(const sweep *given) {
    const bool is_lstm = given->cell == DP_LSTM;
    if (given->cell < 0 || given->cell > DP_LSTM || is_lstm != (given->cx != DP_NONE) ||
        (!is_lstm && given->w_hr != DP_NONE))
        return DP_FAIL(DP_ERROR_ARGUMENT, "cell is %" PRId64 ", which does not suit cx and w_hr",
                       given->cell);
    DP_TRY(dp_check_rank("input_gates", given->input_gates, 3));
    DP_TRY(dp_check_rank("hx", given->hx, 2));
    DP_TRY(is_lstm ? dp_check_rank("cx", given->cx, 2) : DP_OK);
    if (given->input_gates->impl->sizes[0] == 0)
        return DP_FAIL(DP_ERROR_SHAPE, "input_gates has no steps");
    return dp_check_same_dtype("the input", given->input_gates, "hx", given->hx);
}

/* Where the step that runs `order`th lies in the sequence. */
static int64_t place_of(const sweep *given, int64_t order) {
    return given->reverse ? given->input_gates->impl->sizes[0] - 1 - order : order;
}

typedef struct forward_pass {
    sweep given;
    step_weight hidden, projection;
    dp_recurrence_result states;
    gates_stub *kernel;
} forward_pass;

static const dp_tensor *state_before(const sweep *given, int64_t order, const dp_tensor *first,
                                     const dp_tensor *states) {
    return order == 0 ? first : dp_select(states, 0, place_of(given, order - 1));
}

static dp_status step_forward(const forward_pass *pass, int64_t order) {
    DP_SCOPE;
    const sweep *given = &pass->given;
    const int64_t at = place_of(given, order);
    const dp_tensor *h = state_before(given, order, given->hx, pass->states.output);
    const dp_tensor *input_gates = dp_select(given->input_gates, 0, at);
    dp_tensor *hidden_gates = apply(pass->hidden, h, given->b_hh);
    dp_tensor *hy = dp_select(pass->states.output, 0, at);
    if (!input_gates || !hidden_gates || !hy) return dp_status_of(NULL);
    if (given->cell == DP_RNN_TANH || given->cell == DP_RNN_RELU)
        return dp_status_of((given->cell == DP_RNN_TANH ? dp_tanh_out : dp_relu_out)(
            hy, dp_add_(hidden_gates, input_gates)));

    const bool projects = given->w_hr != DP_NONE;
    const dp_tensor *operands[DP_GATES_OPERAND_COUNT] = {input_gates, hidden_gates, h};
    if (!projects) operands[DP_HY] = hy;
    if (given->cell == DP_GRU) return dp_run_gates(DP_GRU_FORWARD, operands, pass->kernel);
    operands[DP_STATE] = state_before(given, order, given->cx, pass->states.cells);
    operands[DP_CY] = dp_select(pass->states.cells, 0, at);
    if (!operands[DP_STATE] || !operands[DP_CY]) return dp_status_of(NULL);
    DP_TRY(dp_run_gates(DP_LSTM_FORWARD, operands, pass->kernel));
    if (!projects) return DP_OK;
    return dp_status_of(dp_copy_(hy, apply(pass->projection, operands[DP_HY], DP_NONE)));
}

/* Room for a state after each step. */
static dp_tensor *new_states(const dp_impl *sequence, const dp_tensor *first) {
    if (first == DP_NONE) return dp_new_tensor(DP_INTS(0), sequence->dtype, sequence->device);
    const dp_impl *model = first->impl;
    return dp_new_tensor(DP_INTS(sequence->sizes[0], model->sizes[0], model->sizes[1]),
                         model->dtype, model->device);
}

dp_recurrence_result recurrence_impl(int64_t cell, const dp_tensor *input_gates,
                                     const dp_tensor *hx, const dp_tensor *cx,
                                     const dp_tensor *w_hh, const dp_tensor *b_hh,
                                     const dp_tensor *w_hr, bool reverse, gates_stub *kernel) {
    const dp_recurrence_result failure = {0};
    const sweep given = {cell, input_gates, hx, cx, w_hh, b_hh, w_hr, reverse};
    if (check_sweep(&given) != DP_OK) return failure;
    const dp_impl *sequence = input_gates->impl;
    const forward_pass pass = {given,
                               for_each_step(w_hh, sequence, true),
                               for_each_step(w_hr, sequence, true),
                               {new_states(sequence, hx), new_states(sequence, cx)},
                               kernel};
    if (!pass.states.output || !pass.states.cells) return failure;
    /* Where nothing has elements, the first step makes every check, and the others have no work. */
    const bool has_work = (sequence->numel > 0 || pass.states.output->impl->numel > 0) &&
                          sequence->device.type != DP_META;
    for (int64_t order = 0; order < (has_work ? sequence->sizes[0] : 1); order++)
        if (step_forward(&pass, order) != DP_OK) return failure;
    return pass.states;
}

/* For each step, the state that it starts from. */
static dp_tensor *states_before(const sweep *given, const dp_tensor *first,
                                const dp_tensor *states) {
    const dp_tensor *start = dp_unsqueeze(first, 0);
    return given->reverse
               ? dp_cat(DP_TENSORS(dp_slice(states, 0, dp_int(1), DP_ABSENT), start), 0)
               : dp_cat(DP_TENSORS(start, dp_slice(states, 0, dp_int(0), dp_int(-1))), 0);
}

/* What the gates of each step read. A plain RNN has no gates, and needs the slope of tanh instead,
 * or where relu is flat. */
static const dp_tensor *states_for_backward(const sweep *given, const dp_tensor *h,
                                            const dp_tensor *output, const dp_tensor *cells) {
    switch (given->cell) {
    case DP_LSTM: return states_before(given, given->cx, cells);
    case DP_GRU: return h;
    case DP_RNN_TANH: return dp_addcmul_ex(dp_ones_like(output), output, output, dp_int(-1));
    default: return dp_le_scalar(output, dp_int(0));
    }
}

/* Sequences that backward reads, and that it makes. */
enum { GRAD_OUTPUT, GRAD_CELLS, INPUT_GATES, HIDDEN_GATES, STATE, READ_COUNT };
enum { GRAD_INPUT_GATES, GRAD_HIDDEN_GATES, GRAD_PROJECTED, MADE_COUNT };

typedef struct backward_pass {
    sweep given;
    step_weight hidden, projection; /* transposed */
    dp_tensors read[READ_COUNT];    /* a step at a time; empty for those that the cell lacks */
    const dp_tensor **made[MADE_COUNT];
    /* The gradients of the later step's hidden gates, and of the state that its gates read. */
    const dp_tensor *grad_gates, *grad_state;
} backward_pass;

static dp_status unbind_sequences(backward_pass *pass, const dp_tensor *const *sequences) {
    const int64_t steps = pass->given.input_gates->impl->sizes[0];
    for (int i = 0; i < READ_COUNT; i++) {
        if (sequences[i] == DP_NONE) continue;
        pass->read[i] = dp_unbind(sequences[i], 0);
        if (pass->read[i].count < 0) return dp_status_of(NULL);
        if (pass->read[i].count != steps)
            return DP_FAIL(DP_ERROR_SHAPE,
                           "a sequence has shape %s, but there are %" PRId64 " steps",
                           DP_SHAPE(sequences[i]), steps);
    }
    for (int i = 0; i < MADE_COUNT; i++)
        DP_TRY(dp_status_of(pass->made[i] = dp_scratch(steps, sizeof(dp_tensor *))));
    return DP_OK;
}

static const dp_tensor *plus(const dp_tensor *gradient, const dp_tensor *more) {
    return more == DP_NONE ? gradient : dp_add(gradient, more);
}

/* What reaches the h before a step from that step. */
static const dp_tensor *carried_to_h(const backward_pass *pass, const dp_tensor *addend) {
    if (pass->grad_gates == DP_NONE) return addend;
    return plus(apply(pass->hidden, pass->grad_gates, addend),
                pass->given.cell == DP_GRU ? pass->grad_state : DP_NONE);
}

static dp_status step_backward(backward_pass *pass, int64_t at) {
    DP_SCOPE;
    const dp_tensor *own[READ_COUNT], *grad_input_gates, *grad_hidden_gates, *grad_state = DP_NONE;
    for (int i = 0; i < READ_COUNT; i++)
        own[i] = pass->read[i].count ? pass->read[i].tensors[at] : DP_NONE;
    const dp_tensor *grad_h = carried_to_h(pass, own[GRAD_OUTPUT]);
    if (pass->given.w_hr != DP_NONE) {
        pass->made[GRAD_PROJECTED][at] = grad_h = dp_escape(grad_h);
        grad_h = apply(pass->projection, grad_h, DP_NONE);
    }
    if (pass->given.cell == DP_LSTM) {
        const dp_lstm_gates_backward_result grads =
            dp_lstm_gates_backward(grad_h, plus(own[GRAD_CELLS], pass->grad_state),
                                   own[INPUT_GATES], own[HIDDEN_GATES], own[STATE]);
        grad_input_gates = grad_hidden_gates = grads.grad_input_gates;
        grad_state = grads.grad_state;
    } else if (pass->given.cell == DP_GRU) {
        const dp_gru_gates_backward_result grads =
            dp_gru_gates_backward(grad_h, own[INPUT_GATES], own[HIDDEN_GATES], own[STATE]);
        grad_input_gates = grads.grad_input_gates;
        grad_hidden_gates = grads.grad_hidden_gates;
        grad_state = grads.grad_state;
    } else {
        grad_input_gates = grad_hidden_gates = pass->given.cell == DP_RNN_TANH
                                                   ? dp_mul(grad_h, own[STATE])
                                                   : dp_masked_fill(grad_h, own[STATE], dp_int(0));
    }
    pass->made[GRAD_INPUT_GATES][at] = dp_escape(grad_input_gates);
    pass->made[GRAD_HIDDEN_GATES][at] = pass->grad_gates = dp_escape(grad_hidden_gates);
    pass->grad_state = dp_carry((dp_tensor *)pass->grad_state, grad_state);
    return dp_status_of(pass->grad_state ? pass->grad_gates : NULL);
}

static dp_tensor *stacked(const backward_pass *pass, int sequence) {
    return dp_stack(dp_tensor_list(pass->made[sequence], pass->read[GRAD_OUTPUT].count), 0);
}

static const dp_tensor *as_rows(const dp_tensor *sequence) {
    return dp_flatten_ex(sequence, 0, 1);
}

static step_weight transposed(const dp_tensor *weight, const dp_impl *sequence) {
    return for_each_step(weight == DP_NONE ? weight : dp_t(weight), sequence, !dp_grad_enabled());
}

dp_recurrence_backward_result
recurrence_backward(const dp_tensor *grad_output, const dp_tensor *grad_cells,
                    const dp_tensor *output, const dp_tensor *cells, int64_t cell,
                    const dp_tensor *input_gates, const dp_tensor *hx, const dp_tensor *cx,
                    const dp_tensor *w_hh, const dp_tensor *b_hh, const dp_tensor *w_hr,
                    bool reverse, dp_ints output_mask) {
    enum { W_HH = 3, B_HH, W_HR };
    const dp_recurrence_backward_result failure = {0};
    const sweep given = {cell, input_gates, hx, cx, w_hh, b_hh, w_hr, reverse};
    if (check_sweep(&given) != DP_OK) return failure;
    const dp_impl *sequence = input_gates->impl;
    const bool has_gates = cell == DP_LSTM || cell == DP_GRU;
    const dp_tensor *h = states_before(&given, hx, output);
    const dp_tensor *state = states_for_backward(&given, h, output, cells);
    const dp_tensor *hidden_gates = has_gates ? dp_linear(h, w_hh, b_hh) : DP_NONE;
    const dp_tensor *const sequences[] = {grad_output, cell == DP_LSTM ? grad_cells : DP_NONE,
                                          has_gates ? input_gates : DP_NONE, hidden_gates, state};
    backward_pass pass = {.given = given,
                          .hidden = transposed(w_hh, sequence),
                          .projection = transposed(w_hr, sequence),
                          .grad_gates = DP_NONE,
                          .grad_state = DP_NONE};
    if (unbind_sequences(&pass, sequences) != DP_OK) return failure;
    for (int64_t order = sequence->sizes[0] - 1; order >= 0; order--)
        if (step_backward(&pass, place_of(&given, order)) != DP_OK) return failure;

    dp_tensor *grad_input_gates = stacked(&pass, GRAD_INPUT_GATES);
    const dp_tensor *grad_gates =
        as_rows(cell == DP_GRU ? stacked(&pass, GRAD_HIDDEN_GATES) : grad_input_gates);
    const dp_tensor *grad_hx = carried_to_h(&pass, DP_NONE), *unwanted = grad_hx;
    const dp_tensor *grad_w_hr = unwanted;
    if (w_hr != DP_NONE && dp_int_at(output_mask, W_HR))
        grad_w_hr =
            dp_mm(dp_t(as_rows(stacked(&pass, GRAD_PROJECTED))),
                  dp_lstm_gates(as_rows(input_gates), as_rows(hidden_gates), as_rows(state)).hy);
    return (dp_recurrence_backward_result){
        grad_input_gates,
        dp_ref(grad_hx),
        dp_ref(cell == DP_LSTM ? pass.grad_state : unwanted),
        dp_int_at(output_mask, W_HH) ? dp_mm(dp_t(grad_gates), as_rows(h)) : dp_ref(unwanted),
        dp_int_at(output_mask, B_HH) ? dp_sum_dim(grad_gates, DP_INTS(0)) : dp_ref(unwanted),
        dp_ref(grad_w_hr)};
}
