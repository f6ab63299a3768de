/* Note [Consistency check]
 * MPI and NCCL trust that all ranks make the same call, and corrupt memory or hang if they do not.
 * So each collective begins with a small all-reduce, the same for every collective, that compares a
 * fingerprint of each rank's call. A rank takes part even if its kernel has found its own arguments
 * bad. Then either all ranks go on or all ranks fail, and they stay in sync. For a call that
 * reaches no kernel, see Note [Avoiding desync]. */
#ifndef DP_COMM_CONSISTENCY_FINGERPRINT_H
#define DP_COMM_CONSISTENCY_FINGERPRINT_H

#include "mpi/communicator.h"

/* The operator call that a thread is running. */
typedef struct dp_comm_call {
    bool is_backward;
    int64_t forward_sequence_number; /* of the call being differentiated; 0 if unknown */
    bool has_exchanged;              /* whether the exchange of fingerprints has begun */
    int64_t sequence_number;         /* from 1 in each group; set once the check has passed */
} dp_comm_call;

extern __thread dp_comm_call dp_comm_current_call;

/* Collective. A rank calls this in place of dp_comm_check_consistency, to fail the other ranks'
 * call with this thread's error. */
void dp_comm_report_failure(dp_mpi_comm *comm, dp_status code);

/* Collective. Fails unless all ranks give the same formatted description of the call, tensors of
 * the same shape, dtype and device type, and a `local_status` of DP_OK. Any other `local_status`
 * must be the code of this thread's error. `tensor` may be NULL. */
__attribute__((format(printf, 4, 5))) dp_status dp_comm_check_consistency(dp_mpi_comm *comm,
                                                                          dp_status local_status,
                                                                          const dp_tensor *tensor,
                                                                          const char *format, ...);

#endif
