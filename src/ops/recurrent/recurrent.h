/* What the recurrent operators share. */
#ifndef DP_OPS_RECURRENT_RECURRENT_H
#define DP_OPS_RECURRENT_RECURRENT_H

#include "ops/common/shape_checks.h"

typedef enum dp_cell { DP_RNN_TANH, DP_RNN_RELU, DP_GRU, DP_LSTM } dp_cell;

static inline int dp_gate_count(dp_cell cell) {
    return cell == DP_LSTM ? 4 : cell == DP_GRU ? 3 : 1;
}

#endif
