/* Bad calls fail on every rank, and leave the group in step. */
#include "job.h"

#include <libdispatch/kernel.h>
#include <stdlib.h>

static void assert_in_step(void) {
    assert_same(dp_comm_all_gather(number(rank), world), iota(ranks));
}

TEST(a_disagreement_on_shapes_names_both) {
    dp_tensor *mine = rank == 1 ? ones(3, 2) : ones(2, 3);
    assert_fails(dp_comm_all_reduce_(mine, "sum", world), DP_ERROR_SHAPE, "dp_comm::all_reduce",
                 "the ranks disagree: rank 0 has shape 2x3, and rank 1 has shape 3x2");
    assert_same(mine, dp_ones_like(mine));
    assert_fails(dp_comm_broadcast(mine, 0, world), DP_ERROR_SHAPE, "disagree");
    assert_fails(dp_comm_all_gather(ones(rank == ranks - 1), world), DP_ERROR_SHAPE,
                 "rank 0 has shape 0", "has shape 1");
    assert_in_step();
}

TEST(a_shape_that_one_rank_cannot_scatter_fails_on_all) {
    assert_fails(dp_comm_reduce_scatter(ones(ranks + (rank == 1)), "sum", world), DP_ERROR_SHAPE,
                 "disagree");
    assert_in_step();
}

TEST(a_disagreement_on_anything_else_names_both) {
    const dp_tensor *x = ones(ranks);
    assert_fails(dp_comm_all_gather(T(rank ? "i32 [1]" : "f32 [1]"), world), DP_ERROR_DTYPE,
                 "rank 0 has float32, and rank 1 has int32");
    assert_fails(dp_comm_broadcast(x, rank, world), DP_ERROR_ARGUMENT,
                 "rank 0 calls broadcast with root 0, and rank 1 calls broadcast with root 1");
    assert_fails(dp_comm_all_reduce(x, rank ? "mean" : "sum", world), DP_ERROR_ARGUMENT,
                 "with op 'sum'", "with op 'mean'");
    assert_fails(rank ? dp_comm_all_gather(x, world) : dp_comm_reduce_scatter(x, "sum", world),
                 DP_ERROR_ARGUMENT, "rank 0 calls reduce_scatter", "rank 1 calls all_gather");
    assert_in_step();
}

TEST(bad_arguments_are_named) {
    assert_fails(dp_comm_all_reduce(ones(1), "mean", world), DP_ERROR_ARGUMENT,
                 "op is 'mean'; it takes sum, avg, prod, min or max");
    assert_fails(dp_comm_all_reduce(ones(1), NULL, world), DP_ERROR_ARGUMENT, "op");
    assert_fails(dp_comm_all_reduce(T("i64 [1]"), "avg", world), DP_ERROR_DTYPE, "self is int64");
    assert_fails(dp_comm_broadcast(ones(1), ranks, world), DP_ERROR_INDEX, "the ranks are 0 to");
    assert_fails(dp_comm_broadcast(ones(1), -1, world), DP_ERROR_INDEX, "root is -1");
    assert_fails(dp_comm_reduce_scatter(ones(ranks + 1), "sum", world), DP_ERROR_SHAPE, "multiple");
    assert_fails(dp_comm_reduce_scatter(number(1), "sum", world), DP_ERROR_SHAPE, "shape ()");
    assert_fails(dp_comm_all_gather(dp_empty(DP_INTS(INT64_MAX / 2 + 1, 0)), world), DP_ERROR_SHAPE,
                 "too large to join");
    assert_in_step();
}

TEST(a_want_of_memory_fails_on_all) {
    const dp_tensor *vast = dp_expand(T("u8 1"), DP_INTS(1LL << 56));
    assert_fails(dp_comm_all_reduce(vast, "sum", world), DP_ERROR_MEMORY, "all_reduce");
    assert_in_step();
}

#ifndef HAS_NCCL
static dp_status count_one_device(int *count) {
    *count = 1;
    return DP_OK;
}

static dp_status allocate(size_t bytes, void **memory) {
    *memory = aligned_alloc(256, (bytes + 255) / 256 * 256);
    return *memory ? DP_OK : DP_FAIL(DP_ERROR_MEMORY, "there is no memory");
}

static dp_status copy(void *to, const void *from, size_t bytes, DP_UNUSED dp_direction direction,
                      DP_UNUSED void *stream) {
    memcpy(to, from, bytes);
    return DP_OK;
}

/* The refusal depends on the tensor's key alone, so the host's memory stands in for a GPU's. */
TEST(without_nccl_a_cuda_tensor_is_refused) {
    if (device.type == DP_CUDA) skip_because("it puts a backend in the place of CUDA");
    static const dp_backend stand_in = {.abi_version = DP_ABI_VERSION,
                                        .type = DP_CUDA,
                                        .count_devices = count_one_device,
                                        .allocate = allocate,
                                        .free = free,
                                        .copy = copy};
    assert_ok(dp_register_backend(&stand_in));
    dp_tensor *x = dp_new_tensor(DP_INTS(ranks), DP_F32, dp_cuda(0));
    const char *const refusal = "built without NCCL";
    assert_fails(dp_comm_all_reduce(x, "sum", world), DP_ERROR_UNSUPPORTED, "all_reduce", refusal);
    assert_fails(dp_comm_all_reduce_(x, "sum", world), DP_ERROR_UNSUPPORTED, "all_reduce", refusal);
    assert_fails(dp_comm_broadcast(x, 0, world), DP_ERROR_UNSUPPORTED, "broadcast", refusal);
    assert_fails(dp_comm_broadcast_(x, 0, world), DP_ERROR_UNSUPPORTED, "broadcast", refusal);
    assert_fails(dp_comm_all_gather(x, world), DP_ERROR_UNSUPPORTED, "all_gather", refusal);
    assert_fails(dp_comm_reduce_scatter(x, "sum", world), DP_ERROR_UNSUPPORTED, "scatter", refusal);
    assert_fails(dp_comm_replica_create(DP_TENSORS(leaf("1"), dp_require_grad(x)), 0, world),
                 DP_ERROR_UNSUPPORTED, "parameter 1", refusal);
    assert_fails(dp_comm_all_gather(rank ? ones(ranks) : x, world), DP_ERROR_DEVICE,
                 "rank 1 has a tensor on the CPU, and rank 0 on a GPU");
    assert_in_step();
}
#endif
