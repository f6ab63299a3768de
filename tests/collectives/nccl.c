/* Cases that apply only to CUDA tensors, with one rank or more. The program initializes MPI itself,
 * and so can finalize MPI after a group has failed. */
#include "cuda/support/gpu.h"
#include "cuda/support/spin.h"
#include "one_gpu.h"

#include <err.h>
#include <libdispatch/collectives_mpi.h>

enum { COUNT = 1 << 16 };
static const double TIMEOUT = 60, SHORT_TIMEOUT = 6;

static dp_comm_group world;
static int rank, world_size;
static bool has_hung;

static void finalize(void) {
    if (dp_comm_finalize() != DP_OK && !has_hung) errx(EXIT_FAILURE, "%s", dp_error_message());
    MPI_Finalize();
}

__attribute__((constructor)) static void initialize(void) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    world = dp_comm_group_create(TIMEOUT);
    rank = dp_comm_rank(world);
    world_size = dp_comm_size(world);
    allow_ranks_on_one_gpu(rank);
    after_all_cases(finalize);
}

static dp_tensor *all_of(double value) {
    return filled(DP_F32, DP_INTS(COUNT), value);
}

TEST(each_operator_takes_each_dtype) {
    FOR_EACH(dtype, all_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        const dp_tensor *x = arranged(counting(*dtype, DP_INTS(world_size, 5)), COLUMN_MAJOR);
        assert_same(dp_comm_all_reduce(x, "max", world), x);
        assert_same(dp_comm_broadcast(x, world_size - 1, world), x);
        assert_same(dp_comm_reduce_scatter(x, "min", world), dp_narrow(x, 0, rank, 1));
        assert_same(dp_narrow(dp_comm_all_gather(x, world), 0, -world_size, world_size), x);
    }
}

RACE(a_collective_waits_for_the_current_stream) {
    dp_tensor *x = all_of(-1), *value = all_of(round);
    assert_ok(dp_synchronize(device));
    delay(enter_new_stream());
    overwrite(x, value);
    assert_all(dp_comm_all_reduce(x, "sum", world), round * world_size);
}

RACE(the_current_stream_waits_for_a_collective) {
    enter_new_stream();
    const dp_tensor *x = all_of(round + 10);
    delay(dp_communication_stream(device));
    assert_all(dp_neg(dp_comm_all_reduce(x, "sum", world)), -(round + 10) * world_size);
}

TEST(a_collective_runs_on_the_communication_stream_without_blocking_the_host) {
    const dp_stream *stream = enter_new_stream();
    const dp_tensor *x = all_of(3);
    dp_release(dp_comm_all_reduce(x, "sum", world));
    assert_ok(dp_synchronize(device));
    close_gate(dp_communication_stream(device));
    const dp_tensor *sum = dp_comm_all_reduce(x, "sum", world);
    assert_true(stays_busy(stream));
    open_gate();
    assert_all(sum, 3 * world_size);
}

static const dp_tensor *delay_gradient(const dp_tensor *grad, DP_UNUSED void *context) {
    delay(dp_current_stream(device));
    return dp_clone(grad);
}

TEST(ddp_waits_for_gradients_that_are_late) {
    enter_new_stream();
    dp_tensor *first = dp_require_grad(all_of(1)), *last = dp_require_grad(all_of(1));
    dp_comm_replica *replica = dp_comm_replica_create(DP_TENSORS(first, last), 1, world);
    assert_ok(dp_add_hook(first, delay_gradient, NULL, NULL));
    for (int step = 1; step <= 3; step++) {
        const dp_tensor *loss = dp_sum(dp_add_ex(first, last, dp_int(2)));
        assert_ok(dp_comm_backward(replica, dp_mul_scalar(loss, dp_int(2LL * step * (rank + 1)))));
        assert_all(dp_grad(first), step * (world_size + 1));
        assert_all(dp_grad(last), 2 * step * (world_size + 1));
        assert_ok(dp_zero_grad(first));
        assert_ok(dp_zero_grad(last));
    }
    dp_comm_replica_destroy(replica);
}

TEST(a_collective_is_refused_in_a_cuda_graph_and_the_capture_goes_on) {
    const dp_tensor *x = all_of(2);
    dp_graph *graph = begin_graph();
    assert_fails(dp_comm_all_gather(x, world), DP_ERROR_UNSUPPORTED, "all_gather", "captured");
    const dp_tensor *negated = dp_neg(x);
    assert_ok(dp_graph_end(graph));
    assert_ok(dp_graph_replay(graph));
    assert_all(dp_comm_all_reduce(negated, "avg", world), -2);
}

TEST(ranks_with_different_device_types_are_refused) {
    if (world_size == 1) skip_because("it takes two ranks");
    assert_fails(dp_comm_all_gather(rank ? T("[1]") : on_cpu("[1]"), world), DP_ERROR_DEVICE,
                 "rank 0 has a tensor on the CPU, and rank 1 on a GPU");
}

TEST(the_host_may_run_far_ahead_of_the_gpu) {
    dp_tensor *x = T("[1]");
    delay(dp_current_stream(device));
    for (int i = 0; i < 300; i++)
        assert_ok(dp_comm_all_reduce_(dp_add_scalar_(x, dp_int(1)), "max", world));
    assert_all(x, 301);
}

/* This case must come last, because it calls dp_comm_finalize. */
TEST(a_gpu_that_hangs_fails_the_job_and_frees_the_others) {
    if (world_size == 1) skip_because("it takes two ranks");
    const dp_comm_group group = dp_comm_group_create(SHORT_TIMEOUT);
    const dp_tensor *x = dp_require_grad(all_of(1));
    dp_comm_replica *replica = dp_comm_replica_create(DP_TENSORS(x), 0, group);
    assert_ok(dp_comm_backward(replica, dp_sum(x)));
    assert_all(dp_comm_all_reduce(dp_grad(x), "sum", group), world_size);
    if (rank == 1)
        assert_cuda(launch_spin(native(dp_current_stream(device)), 1500 * (int)SHORT_TIMEOUT));
    assert_ok(dp_comm_backward(replica, dp_sum(x)));
    double mean; /* the late rank may still receive all its data */
    const dp_status status = dp_item(dp_mean(dp_grad(x)), &mean);
    if (rank == 0) assert_error(DP_ERROR_BACKEND, "timed out after 6 s", "earlier work on cuda:0");
    assert_true(status == DP_ERROR_BACKEND || (rank == 1 && mean == 2));
    dp_comm_replica_destroy(replica);
    assert_all(dp_comm_all_reduce(all_of(1), "sum", world), world_size);
    if (rank == 0)
        assert_fails(dp_comm_finalize(), DP_ERROR_BACKEND, "a replica has failed",
                     "NCCL on cuda:0 timed out after 6 s");
    has_hung = true;
}
