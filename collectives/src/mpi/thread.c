#include "mpi/thread.h"

#include "common/threads.h"
#include "mpi/communicator.h"
#include <semaphore.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* among the application's threads */
static enum { UNINITIALIZED, INITIALIZING, RUNNING, FINALIZED } phase;
static dp_mpi_comm world; /* for the last barrier, which needs no staging buffer */

static struct {
    pthread_t thread;
    sem_t may_finalize;
    bool init_has_returned;
    int init_code, finalize_code;
} mpi_thread;

static void *run_mpi_thread(DP_UNUSED void *context) {
    int level;
    mpi_thread.init_code = MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    __atomic_store_n(&mpi_thread.init_has_returned, true, __ATOMIC_RELEASE);
    while (sem_wait(&mpi_thread.may_finalize) != 0) continue;
    mpi_thread.finalize_code = MPI_Finalize();
    return NULL;
}

static dp_status wait_for_init(double timeout) {
    const double start = dp_comm_now();
    while (!__atomic_load_n(&mpi_thread.init_has_returned, __ATOMIC_ACQUIRE)) {
        const double waited = dp_comm_now() - start;
        if (waited > timeout)
            return DP_FAIL(DP_ERROR_BACKEND,
                           "starting MPI timed out after %g s; another rank is late, or does not "
                           "make this call",
                           timeout);
        dp_comm_back_off(waited);
    }
    if (mpi_thread.init_code == MPI_SUCCESS) return DP_OK;
    return DP_FAIL(DP_ERROR_BACKEND, "MPI_Init_thread failed with the code %d",
                   mpi_thread.init_code);
}

static dp_status initialize(double timeout) {
    if (phase == UNINITIALIZED) {
        int is_initialized;
        MPI_Initialized(&is_initialized);
        if (is_initialized) return DP_OK;
        sem_init(&mpi_thread.may_finalize, false, 0);
        DP_TRY(dp_comm_start_thread(&mpi_thread.thread, run_mpi_thread, NULL));
        phase = INITIALIZING;
    }
    if (phase != INITIALIZING) return DP_OK;
    DP_TRY(wait_for_init(timeout));
    phase = RUNNING;
    world = (dp_mpi_comm){.handle = MPI_COMM_WORLD, .timeout = timeout};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    return DP_OK;
}

/* MPI_Finalize waits for every rank, with no timeout. So a barrier with a timeout comes first. */
static dp_status finalize(void) {
    if (phase == UNINITIALIZED || phase == FINALIZED) return DP_OK;
    if (phase == INITIALIZING || dp_mpi_any_comm_has_failed())
        return DP_FAIL(DP_ERROR_BACKEND,
                       "MPI cannot end, since a collective is unfinished; exit with a failure");
    int is_finalized;
    MPI_Finalized(&is_finalized);
    if (is_finalized) return DP_OK;
    DP_TRY(dp_mpi_wait(&world, MPI_Ibarrier(world.handle, &world.request)));
    sem_post(&mpi_thread.may_finalize);
    pthread_join(mpi_thread.thread, NULL);
    phase = FINALIZED;
    if (mpi_thread.finalize_code == MPI_SUCCESS) return DP_OK;
    return DP_FAIL(DP_ERROR_BACKEND, "MPI_Finalize failed with the code %d",
                   mpi_thread.finalize_code);
}

dp_status dp_mpi_init(double timeout) {
    pthread_mutex_lock(&mutex);
    const dp_status status = initialize(timeout);
    pthread_mutex_unlock(&mutex);
    return status;
}

dp_status dp_mpi_finalize(void) {
    pthread_mutex_lock(&mutex);
    const dp_status status = finalize();
    pthread_mutex_unlock(&mutex);
    return status;
}
