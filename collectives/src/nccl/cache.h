/* A group's cache of NCCL communicators. It holds one communicator for each combination of devices
 * that the ranks have used. */
#ifndef DP_COMM_NCCL_CACHE_H
#define DP_COMM_NCCL_CACHE_H

#include "mpi/communicator.h"
#include "nccl/communicator.h"

/* Collective. Finds or creates the NCCL communicator among the devices that the ranks give. Each
 * rank gives its current device. */
dp_nccl_comm *dp_nccl_cache_get(dp_mpi_comm *comm, dp_device device);

/* If a cached NCCL communicator has failed, returns its error and marks `comm` as failed. */
dp_status dp_nccl_cache_status(dp_mpi_comm *comm);

/* Waits for the cached communicators' collectives, and destroys the communicators. Reports a
 * failure as dp_nccl_cache_status does. */
dp_status dp_nccl_cache_destroy(dp_mpi_comm *comm);

#endif
