/* An NCCL communicator on which every wait for another rank has a timeout.
 *
 * Note [NCCL streams and watchdog]
 * A collective runs on the communicator's stream, between a start event and an end event. It starts
 * after the work already on the caller's stream, and the caller's stream then waits for the end
 * event. The host waits for neither event. NCCL's kernels have no timeout, so a watchdog thread
 * polls the events, and aborts the communicator if a collective has started and does not end in
 * time.
 *
 * Ranks may order their calls on two communicators differently, and on one stream such calls would
 * deadlock. So only one communicator uses a device's communication stream, and every other
 * communicator creates a stream of its own. */
#ifndef DP_COMM_NCCL_COMMUNICATOR_H
#define DP_COMM_NCCL_COMMUNICATOR_H

#include "nccl/api.h"

typedef struct dp_nccl_comm dp_nccl_comm;

/* The new communicator is not connected yet. `device` must be the current device in this call, in
 * dp_nccl_comm_connect and in dp_nccl_comm_enqueue. */
dp_nccl_comm *dp_nccl_comm_create(dp_device device, double timeout);

/* These calls are collective. An error marks the communicator as failed for good. */
dp_status dp_nccl_comm_connect(dp_nccl_comm *comm, const dp_nccl_unique_id *unique_id, int rank,
                               int size);
dp_status dp_nccl_comm_enqueue(dp_nccl_comm *comm, const dp_nccl_collective *collective);

/* Returns the communicator's error, which may come from a collective that was enqueued
 * successfully. */
dp_status dp_nccl_comm_status(dp_nccl_comm *comm);

/* Waits for the enqueued collectives, frees the communicator, and returns the communicator's error.
 * NULL is ignored. */
dp_status dp_nccl_comm_destroy(dp_nccl_comm *comm);

#endif
