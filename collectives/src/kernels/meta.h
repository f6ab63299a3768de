/* The Meta kernels validate a collective's arguments and allocate its uninitialized result, with no
 * other rank taking part. The CPU and CUDA kernels call them too. */
#ifndef DP_COMM_KERNELS_META_H
#define DP_COMM_KERNELS_META_H

#include "dp_comm_ops_kernels.h"

typedef enum dp_comm_reduce_op {
    DP_COMM_SUM,
    DP_COMM_AVG,
    DP_COMM_PROD,
    DP_COMM_MIN,
    DP_COMM_MAX,
    DP_COMM_UNKNOWN,
} dp_comm_reduce_op;

dp_comm_reduce_op dp_comm_parse_reduce_op(const char *op);

#endif
