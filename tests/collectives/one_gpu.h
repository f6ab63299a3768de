#ifndef DP_TESTS_COLLECTIVES_ONE_GPU_H
#define DP_TESTS_COLLECTIVES_ONE_GPU_H

#include <stdio.h>
#include <stdlib.h>

/* NCCL refuses two ranks on one GPU of one machine. So each rank claims to be on a machine of its
 * own, and the ranks talk over the loopback interface. */
static inline void allow_ranks_on_one_gpu(int own_rank) {
    char name[32];
    snprintf(name, sizeof name, "rank%d", own_rank);
    setenv("NCCL_HOSTID", name, 1);
}

#endif
