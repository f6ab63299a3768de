/* The processors that the process may run on; see Note [CPU affinity]. */
#ifndef DP_CPU_COMMON_PROCESSORS_H
#define DP_CPU_COMMON_PROCESSORS_H

#include <pthread.h>

/* How many threads the process can keep busy: one for each processor, or fewer under a CPU
 * quota. */
int dp_processor_count(void);

/* Lets a new thread run on any of the process's processors, whatever its creator is pinned to. */
void dp_unpin(pthread_t thread);

#endif
