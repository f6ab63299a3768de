/* Each rank can make every rank's input, and so computes the expected result alone. */
#include "world.h"

#include <math.h>

/* The inputs are small integers, so the order of a reduction does not change its result. */
static dp_tensor *input_of(int owner, dp_dtype dtype, dp_ints sizes) {
    const int64_t count = dp_numel(filled(DP_U8, sizes, 0));
    const int least = dtype == DP_BOOL || dtype == DP_U8 ? 0 : -2;
    double *values = new_values(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)((i * (owner + 1) + i / 7 + i / 1013 + owner) % 5 + least);
    return dp_to(from_values(values, DP_F64, sizes), as(dtype));
}

static double combine(const char *op, double a, double b) {
    if (strcmp(op, "prod") == 0) return a * b;
    if (strcmp(op, "min") == 0) return fmin(a, b);
    return strcmp(op, "max") == 0 ? fmax(a, b) : a + b;
}

static dp_tensor *reduced(const char *op, dp_dtype dtype, dp_ints sizes) {
    const dp_tensor *first = input_of(0, dtype, sizes);
    const int64_t count = dp_numel(first);
    double *result = values_of(first);
    for (int owner = 1; owner < world_size; owner++) {
        const double *values = values_of(input_of(owner, dtype, sizes));
        for (int64_t i = 0; i < count; i++) result[i] = combine(op, result[i], values[i]);
    }
    if (strcmp(op, "avg") == 0)
        for (int64_t i = 0; i < count; i++) result[i] /= world_size;
    return dp_to(from_values(result, DP_F64, sizes), as(dtype));
}

static void assert_reductions(const char *op, dp_dtype dtype, dp_ints sizes, arrangement how) {
    DP_SCOPE;
    checking("%s of %s %s, %s", op, dp_dtype_name(dtype), dp_shape_text(sizes).text,
             arrangement_name(how));
    const dp_tensor *mine = arranged(input_of(rank, dtype, sizes), how);
    const dp_tensor *expected = reduced(op, dtype, sizes);
    const int64_t rows = sizes.ints[0] / world_size;
    assert_same(dp_comm_all_reduce(mine, op, world), expected);
    assert_same(dp_comm_reduce_scatter(mine, op, world), dp_narrow(expected, 0, rank * rows, rows));
    assert_same(mine, input_of(rank, dtype, sizes));
}

static void assert_all_gather_and_broadcast(dp_dtype dtype, dp_ints sizes, arrangement how) {
    DP_SCOPE;
    checking("%s %s, %s", dp_dtype_name(dtype), dp_shape_text(sizes).text, arrangement_name(how));
    const dp_tensor *mine = arranged(input_of(rank, dtype, sizes), how);
    const dp_tensor *all = dp_comm_all_gather(mine, world);
    const int64_t rows = sizes.ints[0];
    assert_int_equal(dp_size(all, 0), rows * world_size);
    for (int owner = 0; owner < world_size; owner++) {
        const dp_tensor *expected = input_of(owner, dtype, sizes);
        assert_same(dp_narrow(all, 0, owner * rows, rows), expected);
        assert_same(dp_comm_broadcast(mine, owner, world), expected);
    }
}

TEST(each_reduction_takes_each_dtype) {
    static const char *const ops[] = {"sum", "prod", "min", "max"};
    FOR_EACH(dtype, all_dtypes) {
        FOR_EACH(op, ops) assert_reductions(*op, *dtype, DP_INTS(2LL * world_size, 37), ROW_MAJOR);
        if (dp_is_floating(*dtype))
            assert_reductions("avg", *dtype, DP_INTS(2LL * world_size, 37), ROW_MAJOR);
    }
}

TEST(all_gather_and_broadcast_take_each_dtype) {
    FOR_EACH(dtype, all_dtypes) assert_all_gather_and_broadcast(*dtype, DP_INTS(2, 37), ROW_MAJOR);
}

TEST(ranks_may_have_different_strides) {
    for (int i = 0; i < DP_COUNT(arrangements); i++) {
        const arrangement how = arrangements[(i + rank) % DP_COUNT(arrangements)];
        assert_reductions("sum", DP_F32, DP_INTS(2LL * world_size, 5), how);
        assert_all_gather_and_broadcast(DP_I16, DP_INTS(4, 5), how);
    }
    const dp_tensor *expanded = dp_expand(number(rank + 1), DP_INTS(2, 3));
    assert_same(dp_comm_all_reduce(expanded, "sum", world),
                filled(DP_F32, DP_INTS(2, 3), triangular_number()));
}

TEST(long_tensors_are_sent_in_several_chunks) {
    assert_reductions("avg", DP_BF16, DP_INTS(world_size, 150001), ROW_MAJOR);
    assert_reductions("sum", DP_I64, DP_INTS(world_size, 70001), ROW_MAJOR);
    assert_all_gather_and_broadcast(DP_F64, DP_INTS(1, 140003), ROW_MAJOR);
}

TEST(empty_tensors_keep_their_shapes) {
    assert_shape(dp_comm_all_reduce(ones(0, 3), "avg", world), 0, 3);
    assert_shape(dp_comm_broadcast(ones(3, 0), 1, world), 3, 0);
    assert_shape(dp_comm_all_gather(ones(2, 0), world), 2LL * world_size, 0);
    assert_shape(dp_comm_reduce_scatter(ones(0, 3), "max", world), 0, 3);
}

TEST(zero_dimensional_tensors_gather_into_a_vector) {
    assert_same(dp_comm_all_gather(number(rank), world), iota(world_size));
    assert_same(dp_comm_all_reduce(number(rank + 1), "sum", world), number(triangular_number()));
}

TEST(integers_wrap_and_stay_exact) {
    const dp_ints sizes = DP_INTS(256); /* long enough for MPI's vectorised sums */
    assert_same(dp_comm_all_reduce(filled(DP_U8, sizes, 200), "sum", world),
                filled(DP_U8, sizes, 200 * world_size % 256));
    assert_same(dp_comm_all_reduce(filled(DP_I16, sizes, rank < 2 ? 32767 : 0), "sum", world),
                filled(DP_I16, sizes, -2));
    int64_t value = (1LL << 60) + rank;
    const dp_tensor *greatest = dp_comm_all_reduce(
        dp_to(dp_from_data(&value, DP_I64, DP_INTS()), as(DP_I64)), "max", world);
    assert_ok(dp_to_data(greatest, &value, DP_I64, 1));
    assert_int_equal(value, (1LL << 60) + world_size - 1);
}

TEST(a_float16_average_does_not_overflow) {
    assert_tensor(dp_comm_all_reduce(T("f16 [60000]"), "avg", world), "f16 [60000]");
}

TEST(min_and_max_do_not_depend_on_which_rank_has_the_nan) {
    FOR_EACH(dtype, floating_dtypes) for (int chosen = 0; chosen < world_size; chosen++) {
        checking("%s, with rank %d apart", dp_dtype_name(*dtype), chosen);
        const dp_tensor *mine = dp_to(T(rank == chosen ? "[nan, -0.0]" : "[1, 0]"), as(*dtype));
        const double *least = values_of(dp_comm_all_reduce(mine, "min", world));
        const double *greatest = values_of(dp_comm_all_reduce(mine, "max", world));
        assert_true(isnan(least[0]) && isnan(greatest[0]));
        assert_true(least[1] == 0 && greatest[1] == 0);
        if (device.type == DP_CPU) assert_true(signbit(least[1]) && !signbit(greatest[1]));
        const dp_tensor *rows = dp_expand(mine, DP_INTS(world_size, 2));
        const double *part = values_of(dp_comm_reduce_scatter(rows, "max", world));
        assert_true(isnan(part[0]) && part[1] == 0);
    }
}

TEST(in_place_variants_write_through_views) {
    dp_tensor *whole = filled(DP_F32, DP_INTS(2, 2), rank + 1);
    dp_tensor *left = dp_select(whole, 1, 0), *right = dp_select(whole, 1, 1);
    assert_ptr_equal(dp_comm_all_reduce_(left, "max", world), left);
    assert_ptr_equal(dp_comm_broadcast_(right, 0, world), right);
    assert_values(whole, ((double[]){world_size, 1, world_size, 1}), EXACTLY);
}

TEST(meta_tensors_need_no_other_rank) {
    if (rank != 0) return;
    const dp_tensor *x = dp_to(ones(2LL * world_size, 3), (dp_options){.device = {DP_META, 0}});
    assert_shape(dp_comm_all_reduce(x, "sum", world), 2LL * world_size, 3);
    assert_shape(dp_comm_broadcast(x, 0, world), 2LL * world_size, 3);
    assert_shape(dp_comm_all_gather(x, world), 2LL * world_size * world_size, 3);
    assert_shape(dp_comm_reduce_scatter(x, "sum", world), 2, 3);
}

TEST(the_operators_can_be_found_by_name) {
    assert_ok(dp_comm_register());
    assert_ok(dp_find("dp_comm::all_reduce_"));
    assert_ok(dp_find("dp_comm::reduce_scatter"));
}
