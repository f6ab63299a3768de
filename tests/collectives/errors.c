/* Bad calls fail on every rank, and leave the ranks in sync. */
#include "world.h"

#include "support/host_backend.h"
#include <libdispatch/kernel.h>
#include <stdlib.h>

static void assert_in_sync(void) {
    assert_same(dp_comm_all_gather(number(rank), world), iota(world_size));
}

TEST(a_shape_mismatch_names_both_shapes) {
    dp_tensor *mine = rank == 1 ? ones(3, 2) : ones(2, 3);
    assert_fails(dp_comm_all_reduce_(mine, "sum", world), DP_ERROR_SHAPE, "dp_comm::all_reduce",
                 "the ranks disagree: rank 0 has shape 2x3, and rank 1 has shape 3x2");
    assert_same(mine, dp_ones_like(mine));
    assert_fails(dp_comm_broadcast(mine, 0, world), DP_ERROR_SHAPE, "disagree");
    assert_fails(dp_comm_all_gather(ones(rank == world_size - 1), world), DP_ERROR_SHAPE,
                 "rank 0 has shape 0", "has shape 1");
    assert_in_sync();
}

TEST(a_shape_that_one_rank_cannot_scatter_fails_on_all) {
    assert_fails(dp_comm_reduce_scatter(ones(world_size + (rank == 1)), "sum", world),
                 DP_ERROR_SHAPE, "disagree");
    assert_in_sync();
}

TEST(any_other_mismatch_names_both_sides) {
    const dp_tensor *x = ones(world_size);
    assert_fails(dp_comm_all_gather(T(rank ? "i32 [1]" : "f32 [1]"), world), DP_ERROR_DTYPE,
                 "rank 0 has float32, and rank 1 has int32");
    assert_fails(dp_comm_broadcast(x, rank, world), DP_ERROR_ARGUMENT,
                 "rank 0 calls broadcast with root 0, and rank 1 calls broadcast with root 1");
    assert_fails(dp_comm_all_reduce(x, rank ? "mean" : "sum", world), DP_ERROR_ARGUMENT,
                 "with op 'sum'", "with op 'mean'");
    assert_fails(rank ? dp_comm_all_gather(x, world) : dp_comm_reduce_scatter(x, "sum", world),
                 DP_ERROR_ARGUMENT, "rank 0 calls reduce_scatter", "rank 1 calls all_gather");
    assert_in_sync();
}

TEST(bad_arguments_are_named) {
    assert_fails(dp_comm_all_reduce(ones(1), "mean", world), DP_ERROR_ARGUMENT,
                 "op is 'mean'; it takes sum, avg, prod, min or max");
    assert_fails(dp_comm_all_reduce(ones(1), NULL, world), DP_ERROR_ARGUMENT, "op");
    assert_fails(dp_comm_all_reduce(T("i64 [1]"), "avg", world), DP_ERROR_DTYPE, "self is int64");
    assert_fails(dp_comm_broadcast(ones(1), world_size, world), DP_ERROR_INDEX,
                 "the ranks are 0 to");
    assert_fails(dp_comm_broadcast(ones(1), -1, world), DP_ERROR_INDEX, "root is -1");
    assert_fails(dp_comm_reduce_scatter(ones(world_size + 1), "sum", world), DP_ERROR_SHAPE,
                 "multiple");
    assert_fails(dp_comm_reduce_scatter(number(1), "sum", world), DP_ERROR_SHAPE, "shape ()");
    assert_fails(dp_comm_all_gather(dp_empty(DP_INTS(INT64_MAX / 2 + 1, 0)), world), DP_ERROR_SHAPE,
                 "too large to join");
    assert_in_sync();
}

TEST(running_out_of_memory_fails_on_all) {
    const dp_tensor *vast = dp_expand(T("u8 1"), DP_INTS(1LL << 56));
    assert_fails(dp_comm_all_reduce(vast, "sum", world), DP_ERROR_MEMORY, "all_reduce");
    assert_in_sync();
}

static dp_status call_by_name(dp_value op) {
    dp_value result;
    const dp_value arguments[] = {dp_tensor_value(ones(2)), op, dp_int(world)};
    assert_ok(dp_comm_register());
    return dp_call(dp_find("dp_comm::all_reduce"), arguments, 3, &result, 1);
}

static dp_tensor *read_only(void) {
    return dp_values(dp_to_sparse(ones(2)));
}

static dp_status make_call(int call, bool is_bad) {
    dp_tensor *x = ones(2);
    switch (call) {
    case 0: return dp_status_of(dp_comm_all_reduce(is_bad ? NULL : x, "sum", world));
    case 1: return dp_status_of(dp_comm_all_gather(is_bad ? dp_mm(x, x) : x, world));
    case 2:
        return dp_status_of(dp_comm_reduce_scatter(ones(world_size), is_bad ? NULL : "sum", world));
    case 3: return dp_status_of(dp_comm_broadcast(is_bad ? dp_to_sparse(x) : x, 0, world));
    case 4: return dp_status_of(dp_comm_broadcast_(is_bad ? read_only() : x, 0, world));
    case 5: return dp_status_of(dp_comm_all_reduce_(is_bad ? dp_require_grad(x) : x, "sum", world));
    default: return call_by_name(is_bad ? dp_int(1) : dp_string_value("sum"));
    }
}

TEST(a_call_that_one_rank_refuses_before_its_kernel_fails_on_all) {
    static const struct {
        dp_status code;
        const char *reason;
    } refusals[] = {{DP_ERROR_ARGUMENT, "self is NULL"},  {DP_ERROR_SHAPE, "aten::mm"},
                    {DP_ERROR_ARGUMENT, "op is"},         {DP_ERROR_UNSUPPORTED, "Sparse"},
                    {DP_ERROR_ARGUMENT, "read-only"},     {DP_ERROR_AUTOGRAD, "leaf"},
                    {DP_ERROR_ARGUMENT, "op must be str"}};
    for (int chosen = 0; chosen < 2; chosen++) FOR_EACH(each, refusals) {
            const int call = (int)(each - refusals);
            checking("call %d, refused on rank %d", call, chosen);
            const char *whose = chosen ? "on rank 1: " : "on rank 0: ";
            assert_fails(make_call(call, rank == chosen), each->code, each->reason);
            assert_int_equal(strstr(dp_error_message(), whose) != NULL, rank != chosen);
            assert_ok(make_call(call, false));
            assert_in_sync();
        }
}

TEST(a_bad_op_or_root_on_one_rank_fails_on_all) {
    assert_fails(dp_comm_all_reduce(ones(1), rank == 1 ? "" : "sum", world), DP_ERROR_ARGUMENT,
                 "rank 1 calls all_reduce with op ''");
    assert_fails(dp_comm_broadcast(ones(1), rank == 1 ? -1 : 0, world), DP_ERROR_ARGUMENT,
                 "rank 1 calls broadcast with root -1");
    assert_in_sync();
}

TEST(a_meta_call_that_fails_concerns_no_other_rank) {
    const dp_tensor *x = dp_empty_ex(DP_INTS(1), (dp_options){.device = dp_meta()}, DP_ANY_FORMAT);
    if (rank == 1) assert_fails(dp_comm_all_reduce(x, "mean", world), DP_ERROR_ARGUMENT, "mean");
    assert_in_sync();
}

static const dp_tensor *fail_on_rank_1(const dp_tensor *grad, DP_UNUSED void *context) {
    return rank == 1 ? DP_FAIL_NULL(DP_ERROR_ARGUMENT, "the hook refuses") : grad;
}

/* The backward of each of these calls is a collective on a tensor of `world_size` elements. */
static dp_tensor *collective_of(int call, const dp_tensor *x) {
    switch (call) {
    case 0: return dp_comm_all_reduce(x, "sum", world);
    case 1: return dp_comm_all_reduce_(dp_clone(x), "sum", world);
    case 2: return dp_comm_broadcast(x, 0, world);
    default: return dp_comm_all_gather(dp_narrow(x, 0, 0, 1), world);
    }
}

static dp_tensor *failing_loss(const dp_tensor *result) {
    dp_tensor *loss = dp_sum(result);
    assert_ok(dp_add_hook(loss, fail_on_rank_1, NULL, NULL));
    return loss;
}

TEST(a_backward_that_fails_on_one_rank_is_not_paired_with_its_next_call) {
    for (int call = 0; call < 4; call++) {
        checking("call %d", call);
        const dp_tensor *loss =
            failing_loss(collective_of(call, dp_require_grad(ones(world_size))));
        if (rank == 1) assert_fails(dp_backward(loss), DP_ERROR_ARGUMENT, "the hook refuses");
        else assert_fails(dp_backward(loss), DP_ERROR_AUTOGRAD, "rank 1 has gone on");
        const dp_tensor *next = filled(DP_F32, DP_INTS(world_size), rank + 1);
        assert_same(dp_comm_all_reduce(next, "sum", world),
                    filled(DP_F32, DP_INTS(world_size), triangular_number()));
    }
}

TEST(a_failed_backward_is_not_paired_with_the_backward_of_another_call) {
    for (int call = 0; call < 4; call++) {
        checking("call %d", call);
        const dp_tensor *x = dp_require_grad(ones(world_size));
        const dp_tensor *first = failing_loss(collective_of(call, x));
        const dp_tensor *second = dp_sum(collective_of(call, x));
        if (rank == 1) assert_fails(dp_backward(first), DP_ERROR_ARGUMENT, "the hook refuses");
        else assert_fails(dp_backward(first), DP_ERROR_AUTOGRAD, "disagree", "differentiates");
        assert_fails(dp_backward(second), DP_ERROR_AUTOGRAD,
                     rank == 1 ? "disagree" : "has gone on");
        assert_in_sync();
    }
}

TEST(a_ddp_backward_that_one_rank_is_capturing_fails_on_all) {
    const dp_device capturable = device.type == DP_CUDA ? device : use_host_backend();
    dp_tensor *w = leaf("1"), *loss = dp_mul_scalar(w, dp_int(2LL * (rank + 1)));
    dp_comm_replica *replica = dp_comm_replica_create(DP_TENSORS(w), 0, world);
    dp_graph *graph = rank == 1 ? dp_graph_begin(capturable) : NULL;
    if (rank == 1) assert_fails(dp_comm_backward(replica, loss), DP_ERROR_UNSUPPORTED, "captured");
    else assert_fails(dp_comm_backward(replica, loss), DP_ERROR_AUTOGRAD, "failed on rank 1");
    if (graph) assert_ok(dp_graph_end(graph));
    dp_graph_destroy(graph);
    assert_ok(dp_zero_grad(w));
    assert_ok(dp_comm_backward(replica, dp_mul_scalar(w, dp_int(2LL * (rank + 1)))));
    assert_same(dp_grad(w), number(world_size + 1));
    dp_comm_replica_destroy(replica);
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

/* The refusal depends only on the tensor's dispatch key, so host memory stands in for GPU
 * memory. */
TEST(without_nccl_a_cuda_tensor_is_refused) {
    if (device.type == DP_CUDA) skip_because("it puts a backend in the place of CUDA");
    static const dp_backend stand_in = {.abi_version = DP_ABI_VERSION,
                                        .type = DP_CUDA,
                                        .count_devices = count_one_device,
                                        .allocate = allocate,
                                        .free = free,
                                        .copy = copy};
    assert_ok(dp_register_backend(&stand_in));
    dp_tensor *x = dp_new_tensor(DP_INTS(world_size), DP_F32, dp_cuda(0));
    const char *const refusal = "built without NCCL";
    assert_fails(dp_comm_all_reduce(x, "sum", world), DP_ERROR_UNSUPPORTED, "all_reduce", refusal);
    assert_fails(dp_comm_all_reduce_(x, "sum", world), DP_ERROR_UNSUPPORTED, "all_reduce", refusal);
    assert_fails(dp_comm_broadcast(x, 0, world), DP_ERROR_UNSUPPORTED, "broadcast", refusal);
    assert_fails(dp_comm_broadcast_(x, 0, world), DP_ERROR_UNSUPPORTED, "broadcast", refusal);
    assert_fails(dp_comm_all_gather(x, world), DP_ERROR_UNSUPPORTED, "all_gather", refusal);
    assert_fails(dp_comm_reduce_scatter(x, "sum", world), DP_ERROR_UNSUPPORTED, "scatter", refusal);
    assert_fails(dp_comm_replica_create(DP_TENSORS(leaf("1"), dp_require_grad(x)), 0, world),
                 DP_ERROR_UNSUPPORTED, "parameter 1", refusal);
    assert_fails(dp_comm_all_gather(rank ? ones(world_size) : x, world), DP_ERROR_DEVICE,
                 "rank 1 has a tensor on the CPU, and rank 0 on a GPU");
    assert_in_sync();
}
#endif
