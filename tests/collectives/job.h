/* The job in which the cases run. It has two ranks or more. */
#ifndef DP_TESTS_COLLECTIVES_JOB_H
#define DP_TESTS_COLLECTIVES_JOB_H

#include "support/tensors.h"
#include <libdispatch/collectives_mpi.h>

#define TIMEOUT 60.0

extern dp_comm_group world;
extern int rank, ranks;

/* 1 + 2 + ... + ranks */
double triangle(void);

/* A float32 tensor without dimensions. */
dp_tensor *number(double value);

#endif
