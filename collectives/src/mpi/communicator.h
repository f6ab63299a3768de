/* An MPI communicator on which every call has a timeout.
 *
 * Note [Staging buffer]
 * MPI cannot cancel a collective. A collective that has timed out may still read and write its
 * buffers during any later MPI call. So MPI never sees a tensor's memory: all data passes through
 * the communicator's staging buffer, a chunk at a time, and a communicator that has failed is never
 * freed. Chunks also keep counts within an int, and narrow dtypes are widened as they are
 * staged. */
#ifndef DP_COMM_MPI_COMMUNICATOR_H
#define DP_COMM_MPI_COMMUNICATOR_H

#include <libdispatch/kernel.h>
#include <mpi.h>

/* The staging buffer has at least this many bytes for each rank, and for one extra rank. */
enum { DP_MPI_MIN_STAGING_PER_RANK = 1024 };

typedef struct dp_mpi_comm {
    MPI_Comm handle;
    MPI_Request request;
    int rank, size;
    double timeout;
    int64_t sequence_number; /* consistency checks passed so far; the same on every rank */
    char *staging;
    int64_t staging_bytes;
    char failure[256]; /* the first error; empty if the communicator has not failed */
    struct dp_nccl_cache_entry *nccl_cache;
    struct dp_mpi_comm *next_abandoned;
} dp_mpi_comm;

/* Collective. Duplicates `parent`. */
dp_mpi_comm *dp_mpi_comm_dup(MPI_Comm parent, double timeout);
void dp_mpi_comm_free(dp_mpi_comm *comm);

/* Returns `status`. A failure marks the communicator as failed for good, because the ranks may be
 * out of sync. */
dp_status dp_mpi_record_failure(dp_mpi_comm *comm, dp_status status);

/* Waits for `comm->request`. `start_code` is the result of the nonblocking MPI call that started
 * the request. An error or a timeout marks the communicator as failed. */
dp_status dp_mpi_wait(dp_mpi_comm *comm, int start_code);

/* Whether any communicator has ever failed, and so may have left a collective unfinished. */
bool dp_mpi_any_comm_has_failed(void);

/* Turns an MPI error code into a status. */
dp_status dp_mpi_status(int code);

/* Fails unless MPI is running and its thread level lets this thread call it. MPI itself would abort
 * the process on such a call. */
dp_status dp_mpi_check_may_call(void);

#endif
