/* The pointwise part of one step of an LSTM or a GRU, and the job that each backend's kernel takes.
 */
#ifndef DP_OPS_RECURRENT_GATES_H
#define DP_OPS_RECURRENT_GATES_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

typedef enum dp_gates_pass {
    DP_LSTM_FORWARD,
    DP_LSTM_BACKWARD,
    DP_GRU_FORWARD,
    DP_GRU_BACKWARD,
} dp_gates_pass;

static inline bool dp_is_lstm_pass(dp_gates_pass pass) {
    return pass == DP_LSTM_FORWARD || pass == DP_LSTM_BACKWARD;
}

/* The operands, of which a pass has only some. */
enum {
    DP_INPUT_GATES,  /* the linear map of the input */
    DP_HIDDEN_GATES, /* the linear map of the previous h */
    DP_STATE,        /* an LSTM's previous c, or a GRU's previous h */
    DP_GRAD_HY,
    DP_GRAD_CY,

    DP_HY,
    DP_CY,
    DP_GRAD_INPUT_GATES,
    DP_GRAD_HIDDEN_GATES, /* a GRU's; an LSTM's is the same as that of the input's gates */
    DP_GRAD_STATE,

    DP_GATES_OPERAND_COUNT,
    DP_FIRST_GATES_OUTPUT = DP_HY,
};

/* Each operand is a contiguous matrix of one floating dtype, and is not empty. A row has `width`
 * units, or that many for each gate in turn. No output overlaps another operand. */
typedef struct dp_gates_job {
    dp_gates_pass pass;
    dp_dtype dtype;
    dp_device device;
    int64_t rows, width;
    char *operands[DP_GATES_OPERAND_COUNT]; /* NULL for those that the pass lacks */
} dp_gates_job;

static inline int64_t dp_gates_row_length(const dp_gates_job *job, int operand) {
    const bool has_gates = operand == DP_INPUT_GATES || operand == DP_HIDDEN_GATES ||
                           operand == DP_GRAD_INPUT_GATES || operand == DP_GRAD_HIDDEN_GATES;
    return has_gates ? job->width * (dp_is_lstm_pass(job->pass) ? 4 : 3) : job->width;
}

/* Checks the inputs among `operands`, makes each output that is not given, and runs the kernel. A
 * given output must be contiguous. */
dp_status dp_run_gates(dp_gates_pass pass, const dp_tensor **operands,
                       dp_status (*kernel)(const dp_gates_job *));

DP_END_C

#endif
