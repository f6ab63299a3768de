/* What the collectives check and allocate, on any device. No other rank takes part. Each gives a
 * result with unwritten elements, and is the operator's Meta kernel too. */
#ifndef DP_COMM_RESULTS_H
#define DP_COMM_RESULTS_H

#include "dp_comm_ops_kernels.h"

typedef enum dp_comm_reduction {
    DP_COMM_SUM,
    DP_COMM_AVG,
    DP_COMM_PROD,
    DP_COMM_MIN,
    DP_COMM_MAX,
    DP_COMM_UNKNOWN,
} dp_comm_reduction;

dp_comm_reduction dp_comm_reduction_named(const char *op);

#endif
