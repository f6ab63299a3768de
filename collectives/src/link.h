/* An NCCL communicator on which nothing waits for another rank for ever.
 *
 * Note [Links]
 * A transfer runs on the link's stream, between two events: it begins after the caller's stream has
 * come that far, and the caller's stream goes on after its end. The host waits for neither. NCCL's
 * kernels have no timeout, so a thread watches those events, and aborts the communicator if a
 * transfer has begun and does not end.
 *
 * Ranks need not order the calls of two links alike, and on one stream such calls would wait for
 * each other. So a device's communication stream serves one link, and any other makes its own. */
#ifndef DP_COMM_LINK_H
#define DP_COMM_LINK_H

#include "nccl_calls.h"

typedef struct dp_comm_link dp_comm_link;

/* It has no communicator yet. `device` is current, here and in the next two. */
dp_comm_link *dp_comm_new_link(dp_device device, double timeout);

/* These are collective. After a failure the link is broken. */
dp_status dp_comm_connect(dp_comm_link *link, const dp_nccl_address *address, int rank, int size);
dp_status dp_comm_enqueue(dp_comm_link *link, const dp_comm_transfer *transfer);

/* Fails if it has broken, which it may have in a transfer whose call succeeded. */
dp_status dp_comm_check_link(dp_comm_link *link);

/* Waits for its transfers, and frees it. Fails as that does. NULL is ignored. */
dp_status dp_comm_close_link(dp_comm_link *link);

#endif
