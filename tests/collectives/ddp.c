/* DistributedDataParallel (DDP) training: dp_comm_replica_create and dp_comm_backward. */
#include "world.h"

#include <libdispatch/dp_comm_ops_override.h>
#include <time.h>
#include <unistd.h>

static dp_comm_replica *replica;

static void destroy_replica(void) {
    dp_comm_replica_destroy(replica);
    replica = NULL;
}

static void replicate(dp_tensors parameters, int64_t bucket_bytes) {
    destroy_replica();
    after_each_case(destroy_replica);
    replica = dp_comm_replica_create(parameters, bucket_bytes, world);
    assert_ok(replica);
}

/* A loss whose gradient is `gradient` in each element of the parameter. */
static dp_tensor *loss_with_gradient(const dp_tensor *parameter, double gradient) {
    return dp_to(dp_sum(dp_mul_scalar(parameter, dp_float(gradient))), as(DP_F64));
}

static void assert_gradient(const dp_tensor *parameter, double gradient) {
    assert_same(dp_grad(parameter), filled(dp_dtype_of(parameter), dp_sizes(parameter), gradient));
}

/* The mean of rank + 1 over the ranks. */
static double mean(void) {
    return triangular_number() / world_size;
}

TEST(every_rank_starts_from_the_parameters_of_rank_0) {
    const dp_tensor *w =
        dp_require_grad(arranged(dp_add_scalar(iota(2, 3), dp_int(rank)), COLUMN_MAJOR));
    replicate(DP_TENSORS(w), 0);
    assert_same(dp_detach(w), iota(2, 3));
}

static dp_tensor *loss_of(dp_tensor *const *w, const dp_tensor *x) {
    const dp_tensor *y = dp_linear(dp_tanh(dp_linear(x, w[0], w[1])), w[2], w[3]);
    return dp_mean(dp_mul(y, y));
}

TEST(the_gradients_are_those_of_the_whole_batch_for_any_buckets) {
    dp_tensor *w[] = {sample(DP_F64, DP_INTS(5, 4), -1, 1), sample(DP_F64, DP_INTS(5), -1, 1),
                      sample(DP_F64, DP_INTS(3, 5), -1, 1), sample(DP_F64, DP_INTS(3), -1, 1)};
    FOR_EACH(each, w) assert_ok(dp_require_grad(*each));
    const dp_tensors parameters = DP_TENSORS(w[0], w[1], w[2], w[3]);
    static const int64_t bucket_bytes[] = {0, 1, 150, INT64_MAX};
    FOR_EACH(bytes, bucket_bytes) {
        checking("buckets of %lld bytes", (long long)*bytes);
        replicate(parameters, *bytes);
        for (int step = 0; step < 2; step++) {
            const dp_tensor *batch = sample(DP_F64, DP_INTS(2LL * world_size, 4), -1, 1);
            dp_tensor *expected[4];
            assert_ok(
                dp_gradients(DP_TENSORS(loss_of(w, batch)), DP_ABSENT, parameters, 0, expected));
            assert_ok(dp_comm_backward(replica, loss_of(w, dp_narrow(batch, 0, 2LL * rank, 2))));
            for (int i = 0; i < 4; i++) {
                assert_values(dp_grad(w[i]), values_of(expected[i]), ((tolerance){0, 1e-14}));
                assert_same(dp_grad(w[i]), dp_comm_broadcast(dp_grad(w[i]), 0, world));
                assert_ok(dp_zero_grad(w[i]));
            }
        }
    }
}

TEST(parameters_may_have_any_floating_dtype_and_shape) {
    const dp_tensor *all[] = {leaf("f16 [1, 2]"), leaf("bf16 [1]"), leaf("f32 []"), leaf("f32 1"),
                              leaf("f64 [[1], [2]]")};
    replicate(dp_tensor_list(all, DP_COUNT(all)), 0);
    const dp_tensor *loss = T("f64 0");
    for (int i = 0; i < DP_COUNT(all); i++)
        loss = dp_add(loss, loss_with_gradient(all[i], rank + 1 + i));
    assert_ok(dp_comm_backward(replica, loss));
    for (int i = 0; i < DP_COUNT(all); i++) assert_gradient(all[i], mean() + i);
}

TEST(an_unused_parameter_counts_as_zeros_unless_no_rank_uses_it) {
    dp_tensor *always = leaf("[1]"), *sometimes = leaf("[1, 2]"), *never = leaf("[1]");
    replicate(DP_TENSORS(never, always, sometimes), 1);
    for (int user = 0; user < world_size; user++) {
        const dp_tensor *loss = loss_with_gradient(always, rank + 1);
        if (rank == user) loss = dp_add(loss, loss_with_gradient(sometimes, 5 * world_size));
        assert_ok(dp_comm_backward(replica, loss));
        assert_gradient(always, mean());
        assert_gradient(sometimes, 5);
        assert_false(dp_has_grad(never));
        assert_ok(dp_zero_grad(always));
        assert_ok(dp_zero_grad(sometimes));
    }
}

TEST(accumulated_gradients_are_averaged_too) {
    const dp_tensor *both = leaf("[1]"), *early = leaf("[1]");
    replicate(DP_TENSORS(both, early), 0);
    assert_ok(dp_backward(
        dp_add(loss_with_gradient(both, rank + 1), loss_with_gradient(early, rank + 1))));
    assert_gradient(both, rank + 1);
    assert_ok(dp_comm_backward(replica, loss_with_gradient(both, 10 * (rank + 1))));
    assert_gradient(both, 11 * mean());
    assert_gradient(early, mean());
    assert_ok(dp_comm_backward(replica, loss_with_gradient(both, rank + 1)));
    assert_gradient(both, 12 * mean());
}

TEST(a_gradient_and_flags_are_passed_on) {
    const dp_tensor *w = leaf("[1, 1]"), *squares = dp_mul(w, dp_detach(dp_clone(w)));
    replicate(DP_TENSORS(w), 0);
    const dp_tensor *gradient = filled(DP_F32, DP_INTS(2), rank + 1);
    assert_ok(dp_comm_backward_ex(replica, squares, gradient, DP_RETAIN_GRAPH));
    assert_ok(dp_comm_backward_ex(replica, squares, gradient, 0));
    assert_gradient(w, 2 * mean());
}

static const dp_tensor *twice(const dp_tensor *grad, DP_UNUSED void *context) {
    return dp_add(grad, grad);
}

TEST(the_applications_hooks_run_first) {
    const dp_tensor *w = leaf("[1]");
    replicate(DP_TENSORS(w), 0);
    assert_ok(dp_add_hook(w, twice, NULL, NULL));
    assert_ok(dp_comm_backward(replica, loss_with_gradient(w, rank + 1)));
    assert_gradient(w, 2 * mean());
}

TEST(a_hook_does_not_change_the_mean_on_a_rank_that_has_no_gradient) {
    const dp_tensor *w = leaf("[1]");
    replicate(DP_TENSORS(w), 0);
    assert_ok(dp_add_hook(w, twice, NULL, NULL));
    assert_ok(
        dp_comm_backward(replica, loss_with_gradient(rank == 0 ? w : leaf("[1]"), world_size)));
    assert_gradient(w, 2);
}

TEST(the_model_may_have_collectives_of_its_own) {
    const dp_tensor *first = leaf("[1]"), *last = leaf("[1]");
    replicate(DP_TENSORS(first, last), 1);
    const dp_tensor *loss = loss_with_gradient(dp_comm_all_reduce(first, "sum", world), rank + 1);
    if (rank == 0) loss = dp_add(loss, loss_with_gradient(last, world_size));
    assert_ok(dp_comm_backward(replica, loss));
    assert_gradient(first, triangular_number());
    assert_gradient(last, 1);
}

static _Atomic int all_reduce_count;

static dp_tensor *count_all_reduces(dp_context context, const dp_tensor *self, const char *op,
                                    int64_t group) {
    dp_tensor *result = dp_comm_beneath_all_reduce(context, self, op, group);
    all_reduce_count += result != NULL;
    return result;
}

static const dp_tensor *wait_for_an_all_reduce(const dp_tensor *grad, void *seen) {
    const time_t start = time(NULL);
    while (!all_reduce_count && difftime(time(NULL), start) < TIMEOUT / 2) usleep(1000);
    *(int *)seen = all_reduce_count;
    return grad;
}

/* A hook between the layers blocks backward until the last layer's bucket has been all-reduced. */
TEST(a_bucket_is_all_reduced_while_backward_is_running) {
    const dp_tensor *first = leaf("[1]"), *last = leaf("[1]");
    replicate(DP_TENSORS(first, last), sizeof(float));
    assert_ok(dp_comm_register());
    WITH(dp_comm_override_all_reduce((dp_key)device.type, "count_all_reduces", count_all_reduces,
                                     NULL));
    const dp_tensor *hidden = dp_clone(first);
    int seen = 0;
    assert_ok(dp_add_hook(hidden, wait_for_an_all_reduce, NULL, &seen));
    assert_ok(dp_comm_backward(replica, loss_with_gradient(dp_mul(hidden, last), rank + 1)));
    assert_int_equal(seen, 1);
    assert_gradient(first, mean());
    assert_gradient(last, mean());
}

TEST(a_failure_on_one_rank_fails_all_and_leaves_them_in_sync) {
    dp_tensor *w = leaf("[1]");
    replicate(DP_TENSORS(w), 0);
    if (rank == 1) {
        assert_fails(dp_comm_backward(replica, dp_mm(w, w)), DP_ERROR_SHAPE, "aten::mm");
    } else {
        assert_fails(dp_comm_backward(replica, loss_with_gradient(w, 7)), DP_ERROR_AUTOGRAD,
                     "backward has failed on rank 1");
        assert_gradient(w, 7);
    }
    assert_ok(dp_zero_grad(w));
    assert_ok(dp_comm_backward(replica, loss_with_gradient(w, rank + 1)));
    assert_gradient(w, mean());
}

static const dp_tensor *run_plain_backward(const dp_tensor *grad, void *root) {
    return dp_backward(root) == DP_OK ? grad : NULL;
}

static const dp_tensor *run_ddp_backward(const dp_tensor *grad, void *root) {
    return dp_comm_backward(replica, root) == DP_OK ? grad : NULL;
}

TEST(a_backward_within_backward_is_refused) {
    const dp_tensor *w = leaf("[1]"), *loss = loss_with_gradient(w, 1),
                    *other = loss_with_gradient(w, 1);
    replicate(DP_TENSORS(w), 0);
    assert_ok(dp_add_hook(loss, run_plain_backward, NULL, loss_with_gradient(w, 1)));
    assert_fails(dp_comm_backward(replica, loss), DP_ERROR_AUTOGRAD,
                 "a second backward has reached parameter 0");
    assert_ok(dp_add_hook(other, run_ddp_backward, NULL, loss_with_gradient(w, 1)));
    assert_fails(dp_comm_backward(replica, other), DP_ERROR_ARGUMENT, "the replica is in use");
}

TEST(models_that_differ_are_refused_and_left_alone) {
    const dp_tensor *same = dp_require_grad(number(rank));
    const dp_tensor *both[] = {same, dp_require_grad(ones(rank == 1 ? 3 : 2))};
    assert_fails(dp_comm_replica_create(dp_tensor_list(both, 2), 0, world), DP_ERROR_SHAPE,
                 "parameter 1", "rank 0 has shape 2, and rank 1 has shape 3");
    assert_same(dp_detach(same), number(rank));
    assert_fails(dp_comm_replica_create(dp_tensor_list(both, rank ? 2 : 1), 0, world),
                 DP_ERROR_ARGUMENT, "with 1 parameters", "with 2 parameters");
    assert_fails(dp_comm_replica_create(DP_TENSORS(same), rank, world), DP_ERROR_ARGUMENT,
                 "bucket_bytes 0", "bucket_bytes 1");
    assert_fails(dp_comm_replica_create(DP_TENSORS(rank == 1 ? number(1) : same), 0, world),
                 DP_ERROR_AUTOGRAD, "on rank 1: parameter 0 is not a leaf");
}

TEST(bad_parameters_are_named) {
    const dp_tensor *w = leaf("[1]");
    assert_fails(dp_comm_replica_create(DP_TENSORS(w, dp_neg(w)), 0, world), DP_ERROR_AUTOGRAD,
                 "parameter 1 is not a leaf");
    assert_fails(dp_comm_replica_create(DP_TENSORS(w, dp_ref(w)), 0, world), DP_ERROR_ARGUMENT,
                 "parameters 0 and 1 are one tensor");
    assert_fails(dp_comm_replica_create(DP_ABSENT, 0, world), DP_ERROR_ARGUMENT, "one or more");
    assert_fails(dp_comm_replica_create(DP_TENSORS(DP_NONE), 0, world), DP_ERROR_ARGUMENT,
                 "one or more");
    assert_fails(dp_comm_replica_create(DP_TENSORS(w), -1, world), DP_ERROR_ARGUMENT,
                 "bucket_bytes is -1");
    assert_fails(dp_comm_backward(dp_comm_replica_create(DP_TENSORS(dp_mm(w, w)), 0, world), w),
                 DP_ERROR_SHAPE, "aten::mm");
    assert_fails(dp_comm_backward(NULL, w), DP_ERROR_ARGUMENT, "replica is NULL");
}

TEST(an_optimizer_keeps_the_ranks_equal) {
    dp_tensor *w = leaf("f64 [1, 1, 1, 1]");
    replicate(DP_TENSORS(w), 0);
    dp_optimizer *optimizer = dp_optimizer_create(DP_TENSORS(w), NULL, dp_sgd_options(0.25));
    for (int step = 0; step < 2; step++) {
        assert_ok(dp_comm_backward(replica, loss_with_gradient(w, rank + 1)));
        assert_values(dp_clip_grad_norm(DP_TENSORS(w), 1), (double[]){2 * mean()},
                      rounding_of(DP_F64));
        assert_ok(dp_optimizer_step(optimizer));
        assert_ok(dp_optimizer_zero_grad(optimizer));
    }
    dp_optimizer_destroy(optimizer);
    assert_values(dp_detach(w), ((double[]){0.75, 0.75, 0.75, 0.75}), ((tolerance){1e-6, 0}));
    assert_same(dp_detach(w), dp_comm_broadcast(dp_detach(w), 0, world));
}
