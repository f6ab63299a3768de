#include "world.h"

#include "one_gpu.h"

dp_comm_group world;
int rank, world_size;

static void finalize(void) {
    if (dp_comm_finalize() == DP_OK) return;
    fprintf(stderr, "%s\n", dp_error_message());
    _Exit(EXIT_FAILURE);
}

__attribute__((constructor)) static void initialize(void) {
    world = dp_comm_group_create(TIMEOUT);
    rank = dp_comm_rank(world);
    world_size = dp_comm_size(world);
    allow_ranks_on_one_gpu(rank);
    after_all_cases(finalize);
    if (world_size >= 2) return;
    fprintf(stderr, "This needs mpirun, with two ranks or more. %s\n", dp_error_message());
    exit(EXIT_FAILURE);
}

double triangular_number(void) {
    return world_size * (world_size + 1) / 2.0;
}

dp_tensor *number(double value) {
    return filled(DP_F32, DP_INTS(), value);
}
