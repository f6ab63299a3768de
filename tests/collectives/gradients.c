/* Gradients are those of the sum of all ranks' losses. Each rank weights its loss by rank + 1. */
#include "world.h"

static dp_tensor *weighted_loss(const dp_tensor *result) {
    const dp_tensor *weights = counting(DP_F32, dp_sizes(result));
    return dp_mul_scalar(dp_sum(dp_mul(result, weights)), dp_int(rank + 1));
}

static dp_tensor *times(const dp_tensor *tensor, double factor) {
    return dp_mul_scalar(tensor, dp_float(factor));
}

TEST(all_reduce_reduces_the_gradients) {
    const dp_tensor *x = dp_require_grad(ones(3));
    assert_same(dp_gradient_of(weighted_loss(dp_comm_all_reduce(x, "sum", world)), x, 0),
                times(iota(3), triangular_number()));
    assert_same(dp_gradient_of(weighted_loss(dp_comm_all_reduce_(dp_clone(x), "avg", world)), x, 0),
                times(iota(3), triangular_number() / world_size));
}

TEST(one_rank_may_all_reduce_a_view_while_the_others_do_not) {
    const dp_tensor *x = dp_require_grad(ones(3));
    dp_tensor *whole = dp_clone(x);
    assert_ok(dp_comm_all_reduce_(rank ? whole : dp_view(whole, DP_INTS(3)), "sum", world));
    assert_same(dp_gradient_of(weighted_loss(whole), x, 0), times(iota(3), triangular_number()));
}

TEST(broadcast_gives_the_root_all_of_the_gradient) {
    const dp_tensor *x = dp_require_grad(ones(3));
    assert_same(dp_gradient_of(weighted_loss(dp_comm_broadcast(x, 1, world)), x, 0),
                times(iota(3), rank == 1 ? triangular_number() : 0));
}

TEST(all_gather_gives_each_rank_the_gradient_of_its_shard) {
    const dp_tensor *x = dp_require_grad(ones(2)), *scalar = leaf("1");
    assert_same(dp_gradient_of(weighted_loss(dp_comm_all_gather(x, world)), x, 0),
                times(dp_add_scalar(iota(2), dp_int(2LL * rank)), triangular_number()));
    assert_same(dp_gradient_of(weighted_loss(dp_comm_all_gather(scalar, world)), scalar, 0),
                number(rank * triangular_number()));
}

TEST(reduce_scatter_gathers_the_gradients) {
    const dp_tensor *x = dp_require_grad(ones(world_size, 2));
    const dp_tensor *expected = dp_mul(dp_add_scalar(iota(world_size, 1), dp_int(1)), iota(2));
    assert_same(dp_gradient_of(weighted_loss(dp_comm_reduce_scatter(x, "sum", world)), x, 0),
                expected);
    assert_values(dp_gradient_of(weighted_loss(dp_comm_reduce_scatter(x, "avg", world)), x, 0),
                  values_of(times(expected, 1.0 / world_size)), rounding_of(DP_F32));
}

TEST(every_rank_takes_part_in_a_second_derivative) {
    const dp_tensor *x = leaf("2"), *y = dp_comm_broadcast(x, 0, world);
    const dp_tensor *slope = dp_gradient_of(dp_mul(y, dp_mul(y, y)), x, DP_CREATE_GRAPH);
    assert_same(dp_detach(slope), number(rank == 0 ? 12 * world_size : 0));
    assert_same(dp_gradient_of(slope, x, 0), number(rank == 0 ? 12 * world_size : 0));
}

TEST(other_reductions_have_no_derivative) {
    const dp_tensor *x = dp_require_grad(ones(world_size));
    assert_fails(dp_backward(dp_sum(dp_comm_all_reduce(x, "max", world))), DP_ERROR_AUTOGRAD,
                 "op is 'max'; only sum and avg have a derivative");
    assert_fails(dp_backward(dp_sum(dp_comm_reduce_scatter(x, "prod", world))), DP_ERROR_AUTOGRAD,
                 "op is 'prod'");
}
