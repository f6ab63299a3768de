/* A host that starts MPI itself, for its main thread alone, and ends it. */
#include <libdispatch/collectives_mpi.h>
#include <pthread.h>
#include <stdio.h>

static dp_comm_group group;
static int rank;

static void show(const char *what, bool has_succeeded) {
    if (rank == 0) printf("%s: %s\n", what, has_succeeded ? "ok" : dp_error_message());
}

static void *gather(void *what) {
    DP_SCOPE;
    const dp_tensor *all = dp_comm_all_gather(dp_ones(DP_INTS(1)), group);
    show(what, all && dp_size(all, 0) == 2);
    return NULL;
}

int main(void) {
    DP_SCOPE;
    const bool is_made_too_early = dp_comm_group_from_mpi(MPI_COMM_WORLD, 60) != -1;
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    show("before MPI", is_made_too_early);

    group = dp_comm_group_from_mpi(MPI_COMM_WORLD, 60);
    gather("main thread");
    pthread_t thread;
    if (pthread_create(&thread, NULL, gather, "other thread") == 0) pthread_join(thread, NULL);
    show("replica",
         dp_comm_replica_create(DP_TENSORS(dp_require_grad(dp_ones(DP_INTS(1)))), 0, group));

    show("finalize", dp_comm_finalize() == DP_OK);
    group = dp_comm_group_create(60);
    gather("new group");
    MPI_Finalize();
    gather("after MPI");
    show("destroy", dp_comm_group_destroy(group) == DP_OK);
}
