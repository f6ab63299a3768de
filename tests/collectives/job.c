#include "job.h"

#include <stdio.h>
#include <stdlib.h>

dp_comm_group world;
int rank, ranks;

static void leave(void) {
    if (dp_comm_finalize() == DP_OK) return;
    fprintf(stderr, "%s\n", dp_error_message());
    _Exit(EXIT_FAILURE);
}

__attribute__((constructor)) static void join(void) {
    world = dp_comm_group_create(TIMEOUT);
    rank = dp_comm_rank(world);
    ranks = dp_comm_size(world);
    if (ranks >= 2 && atexit(leave) == 0) return;
    fprintf(stderr, "This needs mpirun, with two ranks or more. %s\n", dp_error_message());
    exit(EXIT_FAILURE);
}

double triangle(void) {
    return ranks * (ranks + 1) / 2.0;
}

dp_tensor *number(double value) {
    return filled(DP_F32, DP_INTS(), value);
}
