/* The loops of a dp_gates_job in the type REAL, whose functions' names end as NAME makes them. */
#define FUNCTION DP_INLINE
#define PARAMETERS , dp_math_mode mode
#define ELEMENT REAL
#define EXP(x) NAME(dp_math_exp)(x, mode)
#define TANH(x) NAME(dp_math_tanh)(x, mode)
#include "ops/recurrent/gates.inc"

/* The job is a copy, so that no store can change its pointers. The pass is a constant. */
DP_INLINE void NAME(compute_units)(dp_gates_job job, dp_gates_pass pass, dp_math_mode mode) {
#pragma omp simd
    for (int64_t i = 0; i < job.width; i++) {
        if (dp_is_lstm_pass(pass)) NAME(lstm_unit)(&job, i, i, pass == DP_LSTM_BACKWARD, mode);
        else NAME(gru_unit)(&job, i, i, pass == DP_GRU_BACKWARD, mode);
    }
}

DP_INLINE void NAME(compute_row)(const dp_gates_job *row, dp_math_mode mode) {
    switch (row->pass) {
    case DP_LSTM_FORWARD: NAME(compute_units)(*row, DP_LSTM_FORWARD, mode); break;
    case DP_LSTM_BACKWARD: NAME(compute_units)(*row, DP_LSTM_BACKWARD, mode); break;
    case DP_GRU_FORWARD: NAME(compute_units)(*row, DP_GRU_FORWARD, mode); break;
    case DP_GRU_BACKWARD: NAME(compute_units)(*row, DP_GRU_BACKWARD, mode); break;
    }
}

#undef FUNCTION
#undef PARAMETERS
#undef ELEMENT
#undef EXP
#undef TANH
#undef REAL
#undef NAME
