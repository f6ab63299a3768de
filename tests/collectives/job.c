#include "job.h"

#include "one_gpu.h"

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
    share_one_gpu(rank);
    after_all_cases(leave);
    if (ranks >= 2) return;
    fprintf(stderr, "This needs mpirun, with two ranks or more. %s\n", dp_error_message());
    exit(EXIT_FAILURE);
}

double triangle(void) {
    return ranks * (ranks + 1) / 2.0;
}

dp_tensor *number(double value) {
    return filled(DP_F32, DP_INTS(), value);
}
