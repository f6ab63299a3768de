#ifndef DP_CORE_PARALLEL_H
#define DP_CORE_PARALLEL_H

/* The number of threads that the host or DISPATCH_NUM_THREADS asked for; 0 if neither has. */
int dp_chosen_thread_count(void);

#endif
