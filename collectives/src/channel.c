#include "channel.h"

#include "threads.h"
#include <stdio.h>
#include <stdlib.h>

enum { STAGE_BYTES = 1 << 20 };

static bool any_has_broken;
static dp_comm_channel *abandoned; /* see Note [The stage] */

dp_status dp_comm_check_mpi(int code) {
    if (code == MPI_SUCCESS) return DP_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, text, &length);
    return DP_FAIL(DP_ERROR_BACKEND, "MPI failed: %s", text);
}

dp_status dp_comm_check_may_call(void) {
    int has_started, has_ended, level, is_main;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    if (has_ended) return DP_FAIL(DP_ERROR_BACKEND, "MPI has been finalized");
    if (!has_started) return DP_FAIL(DP_ERROR_BACKEND, "MPI has not been initialized");
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    if (level >= MPI_THREAD_SERIALIZED || is_main) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "only the thread that started MPI may call it; ask "
                                         "MPI_Init_thread for MPI_THREAD_MULTIPLE");
}

bool dp_comm_any_has_broken(void) {
    return __atomic_load_n(&any_has_broken, __ATOMIC_RELAXED);
}

static dp_status poll_request(dp_comm_channel *channel) {
    const double start = dp_comm_now();
    for (;;) {
        const double waited = dp_comm_now() - start;
        int is_done;
        DP_TRY(dp_comm_check_mpi(MPI_Test(&channel->request, &is_done, MPI_STATUS_IGNORE)));
        if (is_done) return DP_OK;
        if (waited > channel->timeout)
            return DP_FAIL(DP_ERROR_BACKEND,
                           "rank %d of %d timed out after %g s; another rank has died, is late, "
                           "or does not make this call",
                           channel->rank, channel->size, channel->timeout);
        dp_comm_pause_after(waited);
    }
}

dp_status dp_comm_break_on_failure(dp_comm_channel *channel, dp_status status) {
    if (status == DP_OK || *channel->breakage) return status;
    snprintf(channel->breakage, sizeof channel->breakage, "%s", dp_error_message());
    __atomic_store_n(&any_has_broken, true, __ATOMIC_RELAXED);
    return status;
}

dp_status dp_comm_wait(dp_comm_channel *channel, int started) {
    const dp_status status = dp_comm_check_mpi(started);
    return dp_comm_break_on_failure(channel, status == DP_OK ? poll_request(channel) : status);
}

static dp_status copy_communicator(dp_comm_channel *channel, MPI_Comm parent) {
    int is_inter;
    DP_TRY(dp_comm_check_mpi(MPI_Comm_test_inter(parent, &is_inter)));
    if (is_inter) return DP_FAIL(DP_ERROR_ARGUMENT, "the communicator is an intercommunicator");
    DP_TRY(dp_comm_check_mpi(MPI_Comm_rank(parent, &channel->rank)));
    DP_TRY(dp_comm_check_mpi(MPI_Comm_size(parent, &channel->size)));
    channel->stage_bytes =
        dp_max_i64(STAGE_BYTES, (channel->size + 1LL) * DP_COMM_LEAST_BYTES_PER_RANK);
    channel->stage = malloc((size_t)channel->stage_bytes);
    if (!channel->stage) return DP_FAIL(DP_ERROR_MEMORY, "there is no memory for a group");
    DP_TRY(dp_comm_wait(channel, MPI_Comm_idup(parent, &channel->communicator, &channel->request)));
    return dp_comm_check_mpi(MPI_Comm_set_errhandler(channel->communicator, MPI_ERRORS_RETURN));
}

/* The parent's own handler most likely ends the process. */
static dp_status copy_with_errors_returned(dp_comm_channel *channel, MPI_Comm parent) {
    MPI_Errhandler handler;
    DP_TRY(dp_comm_check_mpi(MPI_Comm_get_errhandler(parent, &handler)));
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    const dp_status status = copy_communicator(channel, parent);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Errhandler_free(&handler);
    return status;
}

dp_comm_channel *dp_comm_open_channel(MPI_Comm parent, double timeout) {
    dp_comm_channel *channel = malloc(sizeof *channel);
    if (!channel) return DP_FAIL_NULL(DP_ERROR_MEMORY, "there is no memory for a group");
    *channel = (dp_comm_channel){.communicator = MPI_COMM_NULL, .timeout = timeout};
    if (copy_with_errors_returned(channel, parent) == DP_OK) return channel;
    dp_comm_close_channel(channel);
    return NULL;
}

/* It stays on a list, so that no leak checker reports it. */
static void abandon(dp_comm_channel *channel) {
    channel->next_abandoned = __atomic_exchange_n(&abandoned, channel, __ATOMIC_RELAXED);
}

void dp_comm_close_channel(dp_comm_channel *channel) {
    if (*channel->breakage) {
        abandon(channel);
        return;
    }
    int has_ended;
    MPI_Finalized(&has_ended);
    if (!has_ended && channel->communicator != MPI_COMM_NULL) MPI_Comm_free(&channel->communicator);
    free(channel->stage);
    free(channel);
}
