/* Each rank can make every rank's input, and so work the result out alone. */
#include "job.h"

#include <math.h>

/* Small whole numbers, on which every order of arithmetic agrees. */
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
    for (int owner = 1; owner < ranks; owner++) {
        const double *values = values_of(input_of(owner, dtype, sizes));
        for (int64_t i = 0; i < count; i++) result[i] = combine(op, result[i], values[i]);
    }
    if (strcmp(op, "avg") == 0)
        for (int64_t i = 0; i < count; i++) result[i] /= ranks;
    return dp_to(from_values(result, DP_F64, sizes), as(dtype));
}

static void check_reductions(const char *op, dp_dtype dtype, dp_ints sizes, arrangement how) {
    DP_SCOPE;
    checking("%s of %s %s, %s", op, dp_dtype_name(dtype), dp_shape_text(sizes).text,
             arrangement_name(how));
    const dp_tensor *mine = arranged(input_of(rank, dtype, sizes), how);
    const dp_tensor *expected = reduced(op, dtype, sizes);
    const int64_t rows = sizes.ints[0] / ranks;
    assert_same(dp_comm_all_reduce(mine, op, world), expected);
    assert_same(dp_comm_reduce_scatter(mine, op, world), dp_narrow(expected, 0, rank * rows, rows));
    assert_same(mine, input_of(rank, dtype, sizes));
}

static void check_moves(dp_dtype dtype, dp_ints sizes, arrangement how) {
    DP_SCOPE;
    checking("%s %s, %s", dp_dtype_name(dtype), dp_shape_text(sizes).text, arrangement_name(how));
    const dp_tensor *mine = arranged(input_of(rank, dtype, sizes), how);
    const dp_tensor *all = dp_comm_all_gather(mine, world);
    const int64_t rows = sizes.ints[0];
    assert_int_equal(dp_size(all, 0), rows * ranks);
    for (int owner = 0; owner < ranks; owner++) {
        const dp_tensor *expected = input_of(owner, dtype, sizes);
        assert_same(dp_narrow(all, 0, owner * rows, rows), expected);
        assert_same(dp_comm_broadcast(mine, owner, world), expected);
    }
}

TEST(each_reduction_takes_each_dtype) {
    static const char *const ops[] = {"sum", "prod", "min", "max"};
    FOR_EACH(dtype, all_dtypes) {
        FOR_EACH(op, ops) check_reductions(*op, *dtype, DP_INTS(2LL * ranks, 37), ROW_MAJOR);
        if (dp_is_floating(*dtype))
            check_reductions("avg", *dtype, DP_INTS(2LL * ranks, 37), ROW_MAJOR);
    }
}

TEST(each_dtype_is_moved) {
    FOR_EACH(dtype, all_dtypes) check_moves(*dtype, DP_INTS(2, 37), ROW_MAJOR);
}

TEST(ranks_may_have_different_strides) {
    for (int i = 0; i < DP_COUNT(arrangements); i++) {
        const arrangement how = arrangements[(i + rank) % DP_COUNT(arrangements)];
        check_reductions("sum", DP_F32, DP_INTS(2LL * ranks, 5), how);
        check_moves(DP_I16, DP_INTS(4, 5), how);
    }
    const dp_tensor *expanded = dp_expand(number(rank + 1), DP_INTS(2, 3));
    assert_same(dp_comm_all_reduce(expanded, "sum", world),
                filled(DP_F32, DP_INTS(2, 3), triangle()));
}

TEST(long_tensors_go_in_several_pieces) {
    check_reductions("avg", DP_BF16, DP_INTS(ranks, 150001), ROW_MAJOR);
    check_reductions("sum", DP_I64, DP_INTS(ranks, 70001), ROW_MAJOR);
    check_moves(DP_F64, DP_INTS(1, 140003), ROW_MAJOR);
}

TEST(empty_tensors_keep_their_shapes) {
    assert_shape(dp_comm_all_reduce(ones(0, 3), "avg", world), 0, 3);
    assert_shape(dp_comm_broadcast(ones(3, 0), 1, world), 3, 0);
    assert_shape(dp_comm_all_gather(ones(2, 0), world), 2LL * ranks, 0);
    assert_shape(dp_comm_reduce_scatter(ones(0, 3), "max", world), 0, 3);
}

TEST(tensors_without_dimensions_gather_into_a_vector) {
    assert_same(dp_comm_all_gather(number(rank), world), iota(ranks));
    assert_same(dp_comm_all_reduce(number(rank + 1), "sum", world), number(triangle()));
}

TEST(integers_wrap_and_stay_exact) {
    const dp_ints sizes = DP_INTS(256); /* long enough for vectors */
    assert_same(dp_comm_all_reduce(filled(DP_U8, sizes, 200), "sum", world),
                filled(DP_U8, sizes, 200 * ranks % 256));
    assert_same(dp_comm_all_reduce(filled(DP_I16, sizes, rank < 2 ? 32767 : 0), "sum", world),
                filled(DP_I16, sizes, -2));
    int64_t value = (1LL << 60) + rank;
    const dp_tensor *greatest = dp_comm_all_reduce(
        dp_to(dp_from_data(&value, DP_I64, DP_INTS()), as(DP_I64)), "max", world);
    assert_ok(dp_to_data(greatest, &value, DP_I64, 1));
    assert_int_equal(value, (1LL << 60) + ranks - 1);
}

TEST(a_mean_of_halves_does_not_overflow) {
    assert_tensor(dp_comm_all_reduce(T("f16 [60000]"), "avg", world), "f16 [60000]");
}

TEST(extremes_do_not_depend_on_which_rank_has_what) {
    FOR_EACH(dtype, floating_dtypes) for (int odd = 0; odd < ranks; odd++) {
        checking("%s, with rank %d apart", dp_dtype_name(*dtype), odd);
        const dp_tensor *mine = dp_to(T(rank == odd ? "[nan, -0.0]" : "[1, 0]"), as(*dtype));
        const double *least = values_of(dp_comm_all_reduce(mine, "min", world));
        const double *greatest = values_of(dp_comm_all_reduce(mine, "max", world));
        assert_true(isnan(least[0]) && isnan(greatest[0]));
        assert_true(least[1] == 0 && greatest[1] == 0);
        if (device.type == DP_CPU) assert_true(signbit(least[1]) && !signbit(greatest[1]));
        const dp_tensor *rows = dp_expand(mine, DP_INTS(ranks, 2));
        const double *part = values_of(dp_comm_reduce_scatter(rows, "max", world));
        assert_true(isnan(part[0]) && part[1] == 0);
    }
}

TEST(in_place_forms_write_through_views) {
    dp_tensor *whole = filled(DP_F32, DP_INTS(2, 2), rank + 1);
    dp_tensor *left = dp_select(whole, 1, 0), *right = dp_select(whole, 1, 1);
    assert_ptr_equal(dp_comm_all_reduce_(left, "max", world), left);
    assert_ptr_equal(dp_comm_broadcast_(right, 0, world), right);
    assert_values(whole, ((double[]){ranks, 1, ranks, 1}), EXACTLY);
}

TEST(meta_tensors_need_no_other_rank) {
    if (rank != 0) return;
    const dp_tensor *x = dp_to(ones(2LL * ranks, 3), (dp_options){.device = {DP_META, 0}});
    assert_shape(dp_comm_all_reduce(x, "sum", world), 2LL * ranks, 3);
    assert_shape(dp_comm_broadcast(x, 0, world), 2LL * ranks, 3);
    assert_shape(dp_comm_all_gather(x, world), 2LL * ranks * ranks, 3);
    assert_shape(dp_comm_reduce_scatter(x, "sum", world), 2, 3);
}

TEST(they_can_be_found_by_name) {
    assert_ok(dp_comm_register());
    assert_ok(dp_find("dp_comm::all_reduce_"));
    assert_ok(dp_find("dp_comm::reduce_scatter"));
}
