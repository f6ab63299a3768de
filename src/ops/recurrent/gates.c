/* The shared implementations of the gates' operators. */
#include "ops/recurrent/gates.h"

#include "ops/recurrent/recurrent.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

#define HAS(operand) (1U << (operand))

static const char *const names[DP_GATES_OPERAND_COUNT] = {
    "input_gates", "hidden_gates", "hx", "grad_hy", "grad_cy", "hy", "cy"};

static unsigned operands_of(dp_gates_pass pass) {
    const unsigned forward = HAS(DP_INPUT_GATES) | HAS(DP_HIDDEN_GATES) | HAS(DP_STATE);
    const unsigned backward =
        forward | HAS(DP_GRAD_HY) | HAS(DP_GRAD_INPUT_GATES) | HAS(DP_GRAD_STATE);
    switch (pass) {
    case DP_LSTM_FORWARD: return forward | HAS(DP_HY) | HAS(DP_CY);
    case DP_LSTM_BACKWARD: return backward | HAS(DP_GRAD_CY);
    case DP_GRU_FORWARD: return forward | HAS(DP_HY);
    default: return backward | HAS(DP_GRAD_HIDDEN_GATES);
    }
}

dp_status dp_run_gates(dp_gates_pass pass, const dp_tensor **operands, gates_stub *kernel) {
    const dp_tensor *state = operands[DP_STATE];
    const dp_impl *model = state->impl;
    DP_TRY(dp_check_rank("hx", state, 2));
    DP_TRY(dp_check_dtype("hx", model->dtype, DP_FLOATING_DTYPES));
    dp_gates_job job = {pass, model->dtype, model->device, model->sizes[0], model->sizes[1], {0}};
    for (unsigned left = operands_of(pass); left; left &= left - 1) {
        const int at = __builtin_ctz(left);
        const dp_ints sizes = DP_INTS(job.rows, dp_gates_row_length(&job, at));
        if (operands[at]) {
            DP_TRY(dp_check_has_shape(names[at], operands[at], sizes));
            DP_TRY(dp_check_same_dtype(names[at], operands[at], "hx", state));
        }
        operands[at] = operands[at] ? dp_dense(operands[at], job.dtype)
                                    : dp_new_tensor(sizes, job.dtype, job.device);
        DP_TRY(dp_status_of(operands[at]));
        job.operands[at] = operands[at]->impl->data;
    }
    return model->numel > 0 ? kernel(&job) : DP_OK;
}

/* The Meta device gets all the checks, and no work. */
dp_status gates_meta(DP_UNUSED const dp_gates_job *job) {
    return DP_OK;
}

dp_lstm_gates_result lstm_gates_impl(const dp_tensor *input_gates, const dp_tensor *hidden_gates,
                                     const dp_tensor *cx, gates_stub *kernel) {
    const dp_tensor *operands[DP_GATES_OPERAND_COUNT] = {input_gates, hidden_gates, cx};
    if (dp_run_gates(DP_LSTM_FORWARD, operands, kernel) != DP_OK) return (dp_lstm_gates_result){0};
    return (dp_lstm_gates_result){(dp_tensor *)operands[DP_HY], (dp_tensor *)operands[DP_CY]};
}

dp_lstm_gates_backward_result lstm_gates_backward_impl(const dp_tensor *grad_hy,
                                                       const dp_tensor *grad_cy,
                                                       const dp_tensor *input_gates,
                                                       const dp_tensor *hidden_gates,
                                                       const dp_tensor *cx, gates_stub *kernel) {
    const dp_tensor *operands[DP_GATES_OPERAND_COUNT] = {input_gates, hidden_gates, cx, grad_hy,
                                                         grad_cy};
    if (dp_run_gates(DP_LSTM_BACKWARD, operands, kernel) != DP_OK)
        return (dp_lstm_gates_backward_result){0};
    dp_tensor *gates = (dp_tensor *)operands[DP_GRAD_INPUT_GATES];
    return (dp_lstm_gates_backward_result){gates, dp_ref(gates),
                                           (dp_tensor *)operands[DP_GRAD_STATE]};
}

dp_tensor *gru_gates_impl(const dp_tensor *input_gates, const dp_tensor *hidden_gates,
                          const dp_tensor *hx, gates_stub *kernel) {
    const dp_tensor *operands[DP_GATES_OPERAND_COUNT] = {input_gates, hidden_gates, hx};
    if (dp_run_gates(DP_GRU_FORWARD, operands, kernel) != DP_OK) return NULL;
    return (dp_tensor *)operands[DP_HY];
}

dp_gru_gates_backward_result gru_gates_backward_impl(const dp_tensor *grad,
                                                     const dp_tensor *input_gates,
                                                     const dp_tensor *hidden_gates,
                                                     const dp_tensor *hx, gates_stub *kernel) {
    const dp_tensor *operands[DP_GATES_OPERAND_COUNT] = {input_gates, hidden_gates, hx, grad};
    if (dp_run_gates(DP_GRU_BACKWARD, operands, kernel) != DP_OK)
        return (dp_gru_gates_backward_result){0};
    return (dp_gru_gates_backward_result){(dp_tensor *)operands[DP_GRAD_INPUT_GATES],
                                          (dp_tensor *)operands[DP_GRAD_HIDDEN_GATES],
                                          (dp_tensor *)operands[DP_GRAD_STATE]};
}
