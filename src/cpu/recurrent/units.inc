/* The loops of a dp_gates_job in the type REAL, whose functions' names end as NAME makes them. */
#define FUNCTION DP_INLINE
#define PARAMETERS , dp_math_mode mode
#define ELEMENT REAL
#define EXP(x) NAME(dp_math_exp)(x, mode)
#define TANH(x) NAME(dp_math_tanh)(x, mode)
#include "ops/recurrent/gates.inc"

/* The job is a copy, so that no store can change its pointers. */
DP_INLINE void NAME(compute_row)(dp_gates_job job, dp_math_mode mode) {
    switch (job.pass) {
    case DP_LSTM_FORWARD:
#pragma omp simd
        for (int64_t i = 0; i < job.width; i++) NAME(lstm_unit)(&job, i, i, false, mode);
        break;
    case DP_LSTM_BACKWARD:
#pragma omp simd
        for (int64_t i = 0; i < job.width; i++) NAME(lstm_unit)(&job, i, i, true, mode);
        break;
    case DP_GRU_FORWARD:
#pragma omp simd
        for (int64_t i = 0; i < job.width; i++) NAME(gru_unit)(&job, i, i, false, mode);
        break;
    case DP_GRU_BACKWARD:
#pragma omp simd
        for (int64_t i = 0; i < job.width; i++) NAME(gru_unit)(&job, i, i, true, mode);
        break;
    }
}

#undef FUNCTION
#undef PARAMETERS
#undef ELEMENT
#undef EXP
#undef TANH
#undef REAL
#undef NAME
