/* Wrappers for the NCCL API, which is loaded on first use. Communicators are nonblocking: a call
 * that would wait for another rank returns at once, and dp_nccl_poll says when it is complete. */
#ifndef DP_COMM_NCCL_API_H
#define DP_COMM_NCCL_API_H

#include "kernels/meta.h"

typedef struct ncclComm dp_nccl_handle;

/* An ncclUniqueId, by which the ranks of a new communicator find each other. */
typedef struct dp_nccl_unique_id {
    char bytes[128];
} dp_nccl_unique_id;

typedef enum dp_nccl_kind {
    DP_NCCL_ALL_REDUCE,
    DP_NCCL_REDUCE_SCATTER,
    DP_NCCL_BROADCAST,
    DP_NCCL_ALL_GATHER,
} dp_nccl_kind;

/* The tensors are contiguous and have the same dtype. NCCL cannot reduce int16. */
typedef struct dp_nccl_collective {
    dp_nccl_kind kind;
    dp_comm_reduce_op reduce_op;
    int root;
    const dp_tensor *input, *output;
} dp_nccl_collective;

/* Loads NCCL. The functions below may be called once this has succeeded. */
dp_status dp_nccl_load(void);

dp_status dp_nccl_get_unique_id(dp_nccl_unique_id *unique_id);

/* Creates a communicator on the current device. If the call fails and `*handle` is not NULL, the
 * caller must still abort the communicator. */
dp_status dp_nccl_init_rank(dp_nccl_handle **handle, const dp_nccl_unique_id *unique_id, int rank,
                            int size);

/* The collective is on the stream once dp_nccl_poll says that this call is complete. */
dp_status dp_nccl_enqueue(dp_nccl_handle *handle, const dp_nccl_collective *collective,
                          void *stream);

/* Sends the data that other ranks still await from this rank's collectives, and frees the
 * communicator. This is the only function here that waits for other ranks, and it has no
 * timeout. */
void dp_nccl_destroy(dp_nccl_handle *handle);

/* Says whether the last call is complete, and reports an asynchronous error of any collective. */
dp_status dp_nccl_poll(dp_nccl_handle *handle, bool *is_complete);

/* Stops the communicator's kernels, finished or not, and frees the communicator. */
void dp_nccl_abort(dp_nccl_handle *handle);

#endif
