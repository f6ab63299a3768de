/* sum, mean and argmax. */
#include "support/tensors.h"

typedef struct reference {
    double *sums, *means, *argmaxes;
} reference;

/* Reduces a tensor with three dimensions over those whose bits are in `dims`. */
static reference reduce_plainly(const dp_tensor *x, int dims) {
    const int64_t count = dp_numel(x), *sizes = dp_sizes(x).ints;
    const double *values = values_of(x);
    double *best = new_values(count), *seen = new_values(count);
    const reference result = {new_values(count), new_values(count), new_values(count)};
    for (int64_t i = 0; i < count; i++) {
        const int64_t index[] = {i / sizes[2] / sizes[1], i / sizes[2] % sizes[1], i % sizes[2]};
        int64_t at = 0;
        for (int dim = 0; dim < 3; dim++)
            if (!(dims >> dim & 1)) at = at * sizes[dim] + index[dim];
        if (seen[at] == 0 || values[i] > best[at]) {
            best[at] = values[i];
            result.argmaxes[at] = seen[at];
        }
        result.sums[at] += values[i];
        result.means[at] = result.sums[at] / ++seen[at];
    }
    return result;
}

/* The elements are small whole numbers, so that sums are exact and maxima tie. */
static void check_every_set_of_dims(dp_dtype dtype, dp_ints sizes, arrangement how) {
    DP_SCOPE;
    dp_tensor *x =
        arranged(dp_to(sample(DP_I8, sizes, dtype == DP_U8 ? 0 : -9, 9), as(dtype)), how);
    for (int dims = 1; dims < 8; dims++) {
        DP_SCOPE;
        checking("%s %s of %d elements, dims %d", arrangement_name(how), dp_dtype_name(dtype),
                 (int)dp_numel(x), dims);
        int64_t list[3];
        int count = 0;
        for (int dim = 0; dim < 3; dim++)
            if (dims >> dim & 1) list[count++] = dim;
        const reference expected = reduce_plainly(x, dims);
        const tolerance allowed = epsilon_of(dtype) ? rounding_of(dtype) : EXACTLY;
        assert_values(dp_sum_dim(x, dp_int_list(list, count)), expected.sums,
                      dp_dtype_size(dtype) == 2 ? allowed : EXACTLY);
        if (epsilon_of(dtype))
            assert_values(dp_mean_dim(x, dp_int_list(list, count)), expected.means, allowed);
        if (dtype != DP_BOOL && count != 2)
            assert_values(dp_argmax_ex(x, count == 1 ? dp_int(list[0]) : DP_ABSENT, false),
                          expected.argmaxes, EXACTLY);
    }
}

TEST(every_dtype_reduces_over_every_set_of_dimensions) {
    FOR_EACH(dtype, all_dtypes) FOR_EACH(how, arrangements) {
        check_every_set_of_dims(*dtype, DP_INTS(3, 9, 37), *how);
    }
}

TEST(long_and_wide_shapes_reduce_in_every_arrangement) {
    static const int64_t shapes[][3] = {{2, 1, 40001}, {40001, 1, 2}, {70, 2, 600}, {1, 1, 1}};
    FOR_EACH(shape, shapes) FOR_EACH(how, arrangements) {
        check_every_set_of_dims(*how % 2 ? DP_F32 : DP_I32, dp_int_list(*shape, 3), *how);
    }
}

TEST(dimensions_may_be_negative_unordered_or_kept) {
    dp_tensor *x = ones(2, 3, 4);
    assert_tensor(dp_sum_dim(x, DP_INTS(-1, 0)), "[8, 8, 8]");
    assert_shape(dp_sum_dim(x, dp_int(1)), 2, 4);
    assert_shape(dp_mean_dim_ex(x, DP_INTS(2, 0), true, DP_ANY_DTYPE), 1, 3, 1);
    assert_shape(dp_argmax_ex(x, dp_int(-2), true), 2, 1, 4);
    assert_shape(dp_argmax_ex(x, DP_ABSENT, true), 1, 1, 1);
    assert_tensor(dp_sum_dim(dp_expand(iota(2), DP_INTS(3, 2)), DP_INTS(0)), "[0, 3]");
}

TEST(no_dimensions_mean_all_of_them) {
    assert_tensor(dp_sum_dim(iota(2, 3), DP_INTS()), "15");
    assert_tensor(dp_mean_dim(iota(2, 3), DP_ABSENT), "2.5");
    assert_tensor(dp_sum_dim_ex(iota(2, 3), DP_INTS(), true, DP_ANY_DTYPE), "[[15]]");
}

TEST(a_tensor_without_dimensions_reduces_to_itself) {
    assert_tensor(dp_sum(T("3")), "3");
    assert_tensor(dp_sum_dim_ex(T("i8 3"), DP_INTS(0), true, DP_ANY_DTYPE), "i64 3");
    assert_tensor(dp_mean_dim(T("3"), DP_INTS(-1)), "3");
    assert_tensor(dp_argmax_ex(T("3"), dp_int(0), false), "i64 0");
}

TEST(an_empty_reduction_gives_its_identity_where_it_has_one) {
    assert_tensor(dp_sum_dim(ones(0, 2), DP_INTS(0)), "[0, 0]");
    assert_same(dp_sum_dim_out(ones(20), ones(20, 0), DP_INTS(1)), filled(DP_F32, DP_INTS(20), 0));
    assert_tensor(dp_sum_dim(ones(0, 2), DP_INTS(1)), "[]");
    assert_tensor(dp_sum(T("u8 []")), "i64 0");
    assert_tensor(dp_mean(ones(0)), "nan");
    assert_tensor(dp_argmax_ex(ones(0, 2), dp_int(1), false), "i64 []");
    assert_fails(dp_argmax_ex(ones(0, 2), dp_int(0), false), DP_ERROR_SHAPE, "aten::argmax", "0x2");
    assert_fails(dp_argmax(ones(0)), DP_ERROR_SHAPE, "aten::argmax", "shape 0");
}

TEST(integers_sum_in_int64_unless_told_otherwise) {
    assert_tensor(dp_sum(T("u8 [200, 200]")), "i64 400");
    assert_tensor(dp_sum(T("bool [1, 0, 1]")), "i64 2");
    assert_tensor(dp_sum(T("i64 [9007199254740992, 1]")), "i64 9007199254740993");
    assert_tensor(dp_sum_ex(T("u8 [200, 200]"), DP_U8), "u8 144");
}

TEST(elements_are_converted_to_the_dtype_before_they_are_summed) {
    assert_tensor(dp_sum_ex(T("[0.9, 0.9]"), DP_I32), "i32 0");
    assert_tensor(dp_sum_ex(T("i8 [1, -1]"), DP_BOOL), "bool 1");
    assert_tensor(dp_sum_ex(T("[2049, -2048]"), DP_F16), "f16 0");
    assert_tensor(dp_sum_ex(T("f16 [60000, 60000]"), DP_F32), "120000");
    assert_tensor(dp_mean_ex(T("i64 [1, 2]"), DP_F64), "f64 1.5");
}

TEST(halves_are_accumulated_and_divided_in_a_wider_type) {
    assert_tensor(dp_sum(filled(DP_F16, DP_INTS(4096), 1)), "f16 4096");
    assert_tensor(dp_sum_dim(filled(DP_BF16, DP_INTS(1024, 2), 1), DP_INTS(0)),
                  "bf16 [1024, 1024]");
    assert_tensor(dp_mean(filled(DP_F16, DP_INTS(70000), 2)), "f16 2");
}

TEST(nan_and_infinity_reach_the_sum) {
    assert_tensor(dp_sum_dim(T("[[1, nan], [inf, 1], [inf, -inf]]"), DP_INTS(1)),
                  "[nan, inf, nan]");
}

TEST(argmax_gives_the_first_nan_or_else_the_first_maximum) {
    assert_tensor(dp_argmax(T("[1, nan, inf, nan]")), "i64 1");
    assert_tensor(dp_argmax(T("[-inf, -inf]")), "i64 0");
    assert_tensor(dp_argmax(T("[-0.0, 0]")), "i64 0");
    assert_tensor(dp_argmax(T("i64 [9007199254740992, 9007199254740993]")), "i64 1");
    assert_tensor(dp_argmax(dp_t(T("[[0, 5], [5, 0], [5, 0]]"))), "i64 1");

    dp_tensor *x = ones(200000);
    assert_ok(dp_fill_(dp_slice_ex(x, 0, dp_int(70000), DP_ABSENT, 50000), dp_int(2)));
    assert_tensor(dp_argmax(x), "i64 70000");
    assert_ok(dp_copy_(dp_slice_ex(x, 0, dp_int(130000), DP_ABSENT, 50000), T("nan")));
    assert_tensor(dp_argmax(x), "i64 130000");
}

TEST(bad_dimensions_and_dtypes_are_refused) {
    dp_tensor *x = ones(2, 3);
    assert_fails(dp_sum_dim(x, DP_INTS(2)), DP_ERROR_INDEX, "aten::sum.dim_IntList", "dim is 2");
    assert_fails(dp_mean_dim(x, DP_INTS(1, -1)), DP_ERROR_ARGUMENT, "[1, -1]", "twice");
    assert_fails(dp_argmax_ex(x, dp_int(-3), false), DP_ERROR_INDEX, "aten::argmax", "dim is -3");
    assert_fails(dp_mean(T("i64 [1, 2]")), DP_ERROR_DTYPE, "aten::mean", "self is int64");
    assert_fails(dp_mean_ex(x, DP_I32), DP_ERROR_DTYPE, "aten::mean", "dtype is int32");
    assert_fails(dp_argmax(T("bool [1]")), DP_ERROR_DTYPE, "aten::argmax", "bool");
}
