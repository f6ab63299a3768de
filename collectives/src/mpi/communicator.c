#include "mpi/communicator.h"

#include "common/threads.h"
#include <stdio.h>
#include <stdlib.h>

enum { STAGING_BYTES = 1 << 20 };

static bool any_has_failed;
static dp_mpi_comm *abandoned; /* see Note [Staging buffer] */

dp_status dp_mpi_status(int code) {
    if (code == MPI_SUCCESS) return DP_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, text, &length);
    return DP_FAIL(DP_ERROR_BACKEND, "MPI failed: %s", text);
}

dp_status dp_mpi_check_may_call(void) {
    int is_initialized, is_finalized, level, is_main;
    MPI_Initialized(&is_initialized);
    MPI_Finalized(&is_finalized);
    if (is_finalized) return DP_FAIL(DP_ERROR_BACKEND, "MPI has been finalized");
    if (!is_initialized) return DP_FAIL(DP_ERROR_BACKEND, "MPI has not been initialized");
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    if (level >= MPI_THREAD_SERIALIZED || is_main) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "only the thread that started MPI may call it; ask "
                                         "MPI_Init_thread for MPI_THREAD_MULTIPLE");
}

bool dp_mpi_any_comm_has_failed(void) {
    return __atomic_load_n(&any_has_failed, __ATOMIC_RELAXED);
}

static dp_status poll_request(dp_mpi_comm *comm) {
    const double start = dp_comm_now();
    for (;;) {
        const double waited = dp_comm_now() - start;
        int is_done;
        DP_TRY(dp_mpi_status(MPI_Test(&comm->request, &is_done, MPI_STATUS_IGNORE)));
        if (is_done) return DP_OK;
        if (waited > comm->timeout)
            return DP_FAIL(DP_ERROR_BACKEND,
                           "rank %d of %d timed out after %g s; another rank has died, is late, "
                           "or does not make this call",
                           comm->rank, comm->size, comm->timeout);
        dp_comm_back_off(waited);
    }
}

dp_status dp_mpi_record_failure(dp_mpi_comm *comm, dp_status status) {
    if (status == DP_OK || *comm->failure) return status;
    snprintf(comm->failure, sizeof comm->failure, "%s", dp_error_message());
    __atomic_store_n(&any_has_failed, true, __ATOMIC_RELAXED);
    return status;
}

dp_status dp_mpi_wait(dp_mpi_comm *comm, int start_code) {
    const dp_status status = dp_mpi_status(start_code);
    return dp_mpi_record_failure(comm, status == DP_OK ? poll_request(comm) : status);
}

static dp_status duplicate(dp_mpi_comm *comm, MPI_Comm parent) {
    int is_inter;
    DP_TRY(dp_mpi_status(MPI_Comm_test_inter(parent, &is_inter)));
    if (is_inter) return DP_FAIL(DP_ERROR_ARGUMENT, "the communicator is an intercommunicator");
    DP_TRY(dp_mpi_status(MPI_Comm_rank(parent, &comm->rank)));
    DP_TRY(dp_mpi_status(MPI_Comm_size(parent, &comm->size)));
    comm->staging_bytes =
        dp_max_i64(STAGING_BYTES, (comm->size + 1LL) * DP_MPI_MIN_STAGING_PER_RANK);
    comm->staging = malloc((size_t)comm->staging_bytes);
    if (!comm->staging) return DP_FAIL(DP_ERROR_MEMORY, "there is no memory for a group");
    DP_TRY(dp_mpi_wait(comm, MPI_Comm_idup(parent, &comm->handle, &comm->request)));
    return dp_mpi_status(MPI_Comm_set_errhandler(comm->handle, MPI_ERRORS_RETURN));
}

/* The parent's own error handler is most likely MPI_ERRORS_ARE_FATAL, which aborts the process. */
static dp_status duplicate_with_errors_returned(dp_mpi_comm *comm, MPI_Comm parent) {
    MPI_Errhandler handler;
    DP_TRY(dp_mpi_status(MPI_Comm_get_errhandler(parent, &handler)));
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    const dp_status status = duplicate(comm, parent);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Errhandler_free(&handler);
    return status;
}

dp_mpi_comm *dp_mpi_comm_dup(MPI_Comm parent, double timeout) {
    dp_mpi_comm *comm = malloc(sizeof *comm);
    if (!comm) return DP_FAIL_NULL(DP_ERROR_MEMORY, "there is no memory for a group");
    *comm = (dp_mpi_comm){.handle = MPI_COMM_NULL, .timeout = timeout};
    if (duplicate_with_errors_returned(comm, parent) == DP_OK) return comm;
    dp_mpi_comm_free(comm);
    return NULL;
}

/* A failed communicator stays on a list, so that no leak checker reports it. */
static void abandon(dp_mpi_comm *comm) {
    comm->next_abandoned = __atomic_exchange_n(&abandoned, comm, __ATOMIC_RELAXED);
}

void dp_mpi_comm_free(dp_mpi_comm *comm) {
    if (*comm->failure) {
        abandon(comm);
        return;
    }
    int is_finalized;
    MPI_Finalized(&is_finalized);
    if (!is_finalized && comm->handle != MPI_COMM_NULL) MPI_Comm_free(&comm->handle);
    free(comm->staging);
    free(comm);
}
