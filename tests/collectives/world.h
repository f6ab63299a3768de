/* The world group, on which the cases run. It has two ranks or more. */
#ifndef DP_TESTS_COLLECTIVES_WORLD_H
#define DP_TESTS_COLLECTIVES_WORLD_H

#include "support/tensors.h"
#include <libdispatch/collectives_mpi.h>

#define TIMEOUT 60.0

extern dp_comm_group world;
extern int rank, world_size;

/* 1 + 2 + ... + world_size */
double triangular_number(void);

/* A zero-dimensional float32 tensor. */
dp_tensor *number(double value);

#endif
