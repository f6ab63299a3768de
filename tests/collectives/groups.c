#include "world.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>

TEST(an_application_may_pass_a_communicator_and_free_it) {
    MPI_Comm half;
    assert_int_equal(MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half), MPI_SUCCESS);
    MPI_Comm_set_errhandler(half, MPI_ERRORS_ARE_FATAL);
    const dp_comm_group group = dp_comm_group_from_mpi(half, INFINITY);
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(half, &handler);
    assert_true(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&half);

    const int size = (world_size + 1 - rank % 2) / 2;
    assert_int_equal(dp_comm_size(group), size);
    assert_int_equal(dp_comm_rank(group), size - 1 - rank / 2);
    double *members = new_values(size);
    for (int i = 0; i < size; i++) members[i] = rank % 2 + 2 * (size - 1 - i);
    assert_values(dp_comm_all_gather(number(rank), group), members, EXACTLY);
    assert_ok(dp_comm_group_destroy(group));
}

TEST(a_group_may_have_one_rank) {
    const dp_comm_group alone = dp_comm_group_from_mpi(MPI_COMM_SELF, TIMEOUT);
    const dp_tensor *x = T("f16 [1, 2]");
    assert_same(dp_comm_all_reduce(x, "avg", alone), x);
    assert_same(dp_comm_broadcast(x, 0, alone), x);
    assert_same(dp_comm_all_gather(x, alone), x);
    assert_same(dp_comm_reduce_scatter(x, "max", alone), x);
    assert_ok(dp_comm_group_destroy(alone));
}

TEST(a_group_that_does_not_exist_is_an_error) {
    const dp_comm_group group = dp_comm_group_create(TIMEOUT);
    assert_ok(dp_comm_group_destroy(group));
    assert_fails(dp_comm_all_gather(ones(1), group), DP_ERROR_ARGUMENT, "has been destroyed");
    assert_fails(dp_comm_group_destroy(group), DP_ERROR_ARGUMENT, "has been destroyed");
    assert_fails(dp_comm_all_gather(ones(1), 0), DP_ERROR_ARGUMENT, "group 0 does not exist");
    assert_fails(dp_comm_all_gather(ones(1), -1), DP_ERROR_ARGUMENT, "group -1 does not exist");
    assert_int_equal(dp_comm_rank(group), -1);
    assert_int_equal(dp_comm_size(group), -1);
    assert_ok(dp_comm_group_destroy(-1));
}

TEST(a_failure_to_make_a_group_is_passed_on) {
    static const double timeouts[] = {0, -1, NAN};
    FOR_EACH(timeout, timeouts) {
        assert_fails(dp_comm_all_gather(ones(1), dp_comm_group_create(*timeout)), DP_ERROR_ARGUMENT,
                     "dp_comm_group_create", "positive number of seconds");
    }
    assert_fails(dp_comm_replica_create(DP_TENSORS(leaf("1")), 0,
                                        dp_comm_group_from_mpi(MPI_COMM_NULL, TIMEOUT)),
                 DP_ERROR_ARGUMENT, "the communicator is null");
}

TEST(an_intercommunicator_is_refused) {
    MPI_Comm side, between;
    MPI_Comm_split(MPI_COMM_WORLD, rank != 0, rank, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 0, 0, &between);
    assert_int_equal(dp_comm_group_from_mpi(between, TIMEOUT), -1);
    assert_error(DP_ERROR_ARGUMENT, "intercommunicator");
    MPI_Comm_free(&between);
    MPI_Comm_free(&side);
}

typedef struct contention {
    dp_comm_group group;
    _Atomic int refusals;
} contention;

static void *contend(void *context) {
    DP_SCOPE;
    contention *state = context;
    if (!dp_comm_all_gather(dp_ones(DP_INTS(1)), state->group) &&
        strstr(dp_error_message(), "is in use on another thread"))
        state->refusals++;
    return NULL;
}

/* The other ranks wait, so rank 0's first thread is still in its call when the second thread
 * calls. */
TEST(a_group_serves_one_thread_at_a_time) {
    contention state = {dp_comm_group_create(TIMEOUT), 0};
    pthread_t threads[2];
    const int count = rank == 0 ? 2 : 0;
    for (int i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, contend, &state), 0);
    if (rank == 0) {
        while (!state.refusals) sched_yield();
        assert_fails(dp_comm_group_destroy(state.group), DP_ERROR_ARGUMENT, "is in use");
        assert_fails(dp_comm_finalize(), DP_ERROR_ARGUMENT, "is in use");
    }
    assert_ok(dp_comm_all_gather(ones(1), world));
    if (rank != 0) assert_ok(dp_comm_all_gather(on_cpu("[1]"), state.group));
    for (int i = 0; i < count; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(state.refusals, rank == 0);
    assert_ok(dp_comm_group_destroy(state.group));
}
