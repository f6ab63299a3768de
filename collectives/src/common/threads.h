/* Starting the library's own threads, and waiting by polling. */
#ifndef DP_COMM_COMMON_THREADS_H
#define DP_COMM_COMMON_THREADS_H

#include <libdispatch/kernel.h>
#include <pthread.h>

/* The new thread blocks all signals, which are meant for the application's threads. */
dp_status dp_comm_start_thread(pthread_t *thread, void *(*body)(void *), void *context);

/* The monotonic clock, in seconds. */
double dp_comm_now(void);

/* Yields or sleeps between two polls. The pause grows with `waited`, the seconds waited so far. */
void dp_comm_back_off(double waited);

#endif
