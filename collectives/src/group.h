/* Groups: the numbers by which hosts and operators name channels. */
#ifndef DP_COMM_GROUP_H
#define DP_COMM_GROUP_H

#include "channel.h"
#include <libdispatch/collectives.h>

/* A group's channel, for one call. Fails if it is broken, or in use, or if this thread may not call
 * MPI. */
dp_comm_channel *dp_comm_hold(dp_comm_group group);
void dp_comm_let_go(dp_comm_channel *const *channel);

/* Declares `name`, which is that channel to the end of the block, or NULL. */
#define DP_COMM_HOLD(name, group)                                                                  \
    __attribute__((cleanup(dp_comm_let_go))) dp_comm_channel *const name = dp_comm_hold(group)

/* Collective. A new group with the ranks of `parent`. */
dp_comm_group dp_comm_new_group(MPI_Comm parent, double timeout);

/* Destroys it if it exists, for a caller that cannot report a failure. The next function does. */
void dp_comm_abandon_group(dp_comm_group group);
dp_status dp_comm_destroy_all_groups(void);

/* As dp_comm_rank and dp_comm_size, with no name in front of an error. */
dp_status dp_comm_place_in(dp_comm_group group, int *rank, int *size);

#endif
