/* What the collectives need of NCCL, which is opened on first use. A call that would wait for
 * another rank returns at once, and dp_nccl_poll says when it is over. */
#ifndef DP_COMM_NCCL_CALLS_H
#define DP_COMM_NCCL_CALLS_H

#include "results.h"

typedef struct ncclComm dp_nccl_communicator;

/* By which the ranks of a new communicator find each other. */
typedef struct dp_nccl_address {
    char bytes[128];
} dp_nccl_address;

typedef enum dp_comm_pattern {
    DP_COMM_ALL_REDUCE,
    DP_COMM_REDUCE_SCATTER,
    DP_COMM_BROADCAST,
    DP_COMM_ALL_GATHER,
} dp_comm_pattern;

/* The tensors are contiguous, and of one dtype. NCCL cannot reduce int16. */
typedef struct dp_comm_transfer {
    dp_comm_pattern pattern;
    dp_comm_reduction reduction;
    int root;
    const dp_tensor *from, *to;
} dp_comm_transfer;

/* The others may be called once this has succeeded. */
dp_status dp_nccl_load(void);

dp_status dp_nccl_new_address(dp_nccl_address *address);

/* On the current device. Even after a failure, a communicator that is not NULL has to be aborted.
 */
dp_status dp_nccl_join(dp_nccl_communicator **communicator, const dp_nccl_address *address,
                       int rank, int size);

/* The transfer is on the stream once the call is over. */
dp_status dp_nccl_enqueue(dp_nccl_communicator *communicator, const dp_comm_transfer *transfer,
                          void *stream);

/* Sends what other ranks still await of the transfers that have run here, and frees it. Unlike the
 * rest, this does wait for other ranks, and with no timeout. */
void dp_nccl_destroy(dp_nccl_communicator *communicator);

/* Also reports a failure of any transfer. */
dp_status dp_nccl_poll(dp_nccl_communicator *communicator, bool *is_over);

/* Ends its kernels, finished or not, and frees it. */
void dp_nccl_abort(dp_nccl_communicator *communicator);

#endif
