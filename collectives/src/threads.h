/* Starting the library's own threads, and waiting by polling. */
#ifndef DP_COMM_THREADS_H
#define DP_COMM_THREADS_H

#include <libdispatch/kernel.h>
#include <pthread.h>

/* The thread takes no signals, which are for the host's threads. */
dp_status dp_comm_start_thread(pthread_t *thread, void *(*body)(void *), void *context);

/* In seconds, from no particular start. */
double dp_comm_now(void);

/* Gives the core up between two polls, for longer as the wait goes on. */
void dp_comm_pause_after(double waited);

#endif
