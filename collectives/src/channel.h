/* A communicator on which no call waits for ever.
 *
 * Note [The stage]
 * MPI cannot cancel a collective. One that has timed out may still read and write its buffers, in
 * any later call of MPI's. So MPI never sees a tensor: all passes through the channel's stage, a
 * piece at a time, and a channel that has broken is never freed. Pieces also keep counts within an
 * int, and are where narrow dtypes are widened. */
#ifndef DP_COMM_CHANNEL_H
#define DP_COMM_CHANNEL_H

#include <libdispatch/kernel.h>
#include <mpi.h>

/* The stage has at least this much room for each rank, and for one more. */
enum { DP_COMM_LEAST_BYTES_PER_RANK = 1024 };

typedef struct dp_comm_channel {
    MPI_Comm communicator;
    MPI_Request request;
    int rank, size;
    double timeout;
    int64_t agreements; /* that have let a call go on; the same on every rank */
    char *stage;
    int64_t stage_bytes;
    char breakage[256]; /* why it has broken; empty if it has not */
    struct dp_comm_route *routes;
    struct dp_comm_channel *next_abandoned;
} dp_comm_channel;

/* Collective. A channel over a copy of `parent`. */
dp_comm_channel *dp_comm_open_channel(MPI_Comm parent, double timeout);
void dp_comm_close_channel(dp_comm_channel *channel);

/* Passes the status on. After a failure the ranks may be out of step, for good. */
dp_status dp_comm_break_on_failure(dp_comm_channel *channel, dp_status status);

/* Takes the result of the call that was to start `channel->request`, and waits for that. A failure
 * breaks the channel. */
dp_status dp_comm_wait(dp_comm_channel *channel, int started);

/* Whether any channel has ever broken, and so may have left a collective unfinished. */
bool dp_comm_any_has_broken(void);

/* Turns an MPI error code into a status. */
dp_status dp_comm_check_mpi(int code);

/* Fails unless MPI is running, and lets this thread call it. MPI would end the process. */
dp_status dp_comm_check_may_call(void);

#endif
