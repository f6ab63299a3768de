#include "keeper.h"

#include "channel.h"
#include "threads.h"
#include <semaphore.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* among the host's threads */
static enum { ABSENT, STARTING, RUNNING, ENDED } phase;
static dp_comm_channel world; /* for the last barrier, which needs no stage */

static struct {
    pthread_t thread;
    sem_t may_end;
    bool has_started;
    int start_code, end_code;
} keeper;

static void *keep(DP_UNUSED void *context) {
    int level;
    keeper.start_code = MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    __atomic_store_n(&keeper.has_started, true, __ATOMIC_RELEASE);
    while (sem_wait(&keeper.may_end) != 0) continue;
    keeper.end_code = MPI_Finalize();
    return NULL;
}

static dp_status await_start(double timeout) {
    const double start = dp_comm_now();
    while (!__atomic_load_n(&keeper.has_started, __ATOMIC_ACQUIRE)) {
        const double waited = dp_comm_now() - start;
        if (waited > timeout)
            return DP_FAIL(DP_ERROR_BACKEND,
                           "starting MPI timed out after %g s; another rank is late, or does not "
                           "make this call",
                           timeout);
        dp_comm_pause_after(waited);
    }
    if (keeper.start_code == MPI_SUCCESS) return DP_OK;
    return DP_FAIL(DP_ERROR_BACKEND, "MPI_Init_thread failed with the code %d", keeper.start_code);
}

static dp_status start(double timeout) {
    if (phase == ABSENT) {
        int host_has_started;
        MPI_Initialized(&host_has_started);
        if (host_has_started) return DP_OK;
        sem_init(&keeper.may_end, false, 0);
        DP_TRY(dp_comm_start_thread(&keeper.thread, keep, NULL));
        phase = STARTING;
    }
    if (phase != STARTING) return DP_OK;
    DP_TRY(await_start(timeout));
    phase = RUNNING;
    world = (dp_comm_channel){.communicator = MPI_COMM_WORLD, .timeout = timeout};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    return DP_OK;
}

/* MPI_Finalize waits for every rank, with no timeout. So a barrier that has one comes first. */
static dp_status end(void) {
    if (phase == ABSENT || phase == ENDED) return DP_OK;
    if (phase == STARTING || dp_comm_any_has_broken())
        return DP_FAIL(DP_ERROR_BACKEND,
                       "MPI cannot end, since a collective is unfinished; exit with a failure");
    int host_has_ended;
    MPI_Finalized(&host_has_ended);
    if (host_has_ended) return DP_OK;
    DP_TRY(dp_comm_wait(&world, MPI_Ibarrier(world.communicator, &world.request)));
    sem_post(&keeper.may_end);
    pthread_join(keeper.thread, NULL);
    phase = ENDED;
    if (keeper.end_code == MPI_SUCCESS) return DP_OK;
    return DP_FAIL(DP_ERROR_BACKEND, "MPI_Finalize failed with the code %d", keeper.end_code);
}

dp_status dp_comm_start_mpi(double timeout) {
    pthread_mutex_lock(&mutex);
    const dp_status status = start(timeout);
    pthread_mutex_unlock(&mutex);
    return status;
}

dp_status dp_comm_end_mpi(void) {
    pthread_mutex_lock(&mutex);
    const dp_status status = end();
    pthread_mutex_unlock(&mutex);
    return status;
}
