#include "common/threads.h"

#include <sched.h>
#include <signal.h>
#include <time.h>

dp_status dp_comm_start_thread(pthread_t *thread, void *(*body)(void *), void *context) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const int error = pthread_create(thread, NULL, body, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error ? DP_FAIL(DP_ERROR_MEMORY, "cannot start a thread: %s", strerror(error)) : DP_OK;
}

double dp_comm_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Pauses are short because MPI makes progress only while it is polled. They are needed because the
 * rank being waited for may need this core. */
void dp_comm_back_off(double waited) {
    if (waited < 1e-3) sched_yield();
    else nanosleep(&(struct timespec){.tv_nsec = waited < 0.1 ? 50000 : 1000000}, NULL);
}
