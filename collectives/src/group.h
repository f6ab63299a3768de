/* Process groups: the integer handles by which applications and operators name communicators. */
#ifndef DP_COMM_GROUP_H
#define DP_COMM_GROUP_H

#include "mpi/communicator.h"
#include <libdispatch/collectives.h>

/* Acquires a group's MPI communicator for one call. Fails if the group has failed or is in use, or
 * if this thread may not call MPI. */
dp_mpi_comm *dp_comm_acquire(dp_comm_group group);
void dp_comm_release(dp_mpi_comm *const *comm);

/* Declares `name` as the acquired communicator, or NULL, and releases it when the block ends. */
#define DP_COMM_ACQUIRE(name, group)                                                               \
    __attribute__((cleanup(dp_comm_release))) dp_mpi_comm *const name = dp_comm_acquire(group)

/* Collective. A new group with the ranks of `parent`. */
dp_comm_group dp_comm_new_group(MPI_Comm parent, double timeout);

/* Destroys the group if it exists. dp_comm_replica_destroy cannot report a failure, so the error is
 * kept for dp_comm_destroy_all_groups to report. */
void dp_comm_destroy_ddp_group(dp_comm_group group);
dp_status dp_comm_destroy_all_groups(void);

/* Works as dp_comm_rank and dp_comm_size do, but puts no function name in front of an error. */
dp_status dp_comm_rank_and_size(dp_comm_group group, int *rank, int *size);

#endif
