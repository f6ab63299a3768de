/* Reductions: their values, shapes and errors. */
#include "support/tensors.h"

#include <math.h>

typedef struct reference {
    double *sums, *means, *variances, *log_sums, *maxima, *argmaxes, *minima, *argmins, *anys,
        *alls;
} reference;

/* Reduces a tensor with three dimensions over those whose bits are in `dims`. */
static reference reduce_plainly(const dp_tensor *x, int dims) {
    const int64_t *sizes = dp_sizes(x).ints;
    int64_t n = 1;
    for (int dim = 0; dim < 3; dim++) n *= dims >> dim & 1 ? 1 : sizes[dim];
    const double *values = values_of(x);
    double *seen = new_values(n), *squares = new_values(n);
    const reference plain = {new_values(n), new_values(n), new_values(n), new_values(n),
                             new_values(n), new_values(n), new_values(n), new_values(n),
                             new_values(n), new_values(n)};
    for (int64_t i = 0, count = dp_numel(x); i < count; i++) {
        const int64_t index[] = {i / sizes[2] / sizes[1], i / sizes[2] % sizes[1], i % sizes[2]};
        int64_t at = 0;
        for (int dim = 0; dim < 3; dim++)
            if (!(dims >> dim & 1)) at = at * sizes[dim] + index[dim];
        if (seen[at] == 0 || values[i] > plain.maxima[at]) {
            plain.maxima[at] = values[i];
            plain.argmaxes[at] = seen[at];
        }
        if (seen[at] == 0 || values[i] < plain.minima[at]) {
            plain.minima[at] = values[i];
            plain.argmins[at] = seen[at];
        }
        plain.anys[at] = plain.anys[at] != 0 || values[i] != 0;
        plain.alls[at] = (seen[at] == 0 || plain.alls[at] != 0) && values[i] != 0;
        plain.sums[at] += values[i];
        plain.log_sums[at] += exp(values[i]);
        squares[at] += values[i] * values[i];
        seen[at]++;
    }
    for (int64_t at = 0; at < n; at++) {
        const double count = seen[at], sum = plain.sums[at];
        plain.means[at] = sum / count;
        plain.variances[at] = (count * squares[at] - sum * sum) / (count * (count - 1));
        plain.log_sums[at] = log(plain.log_sums[at]);
    }
    return plain;
}

static void check_along(const dp_tensor *x, int64_t dim, const reference *expected) {
    const dp_max_dim_result most = dp_max_dim(x, dim);
    const dp_min_dim_result least = dp_min_dim(x, dim);
    assert_values(most.values, expected->maxima, EXACTLY);
    assert_values(most.indices, expected->argmaxes, EXACTLY);
    assert_values(least.values, expected->minima, EXACTLY);
    assert_values(least.indices, expected->argmins, EXACTLY);
    assert_values(dp_any_dim(x, dim), expected->anys, EXACTLY);
    assert_values(dp_all_dim(x, dim), expected->alls, EXACTLY);
}

/* The elements are small whole numbers, so that sums are exact and extrema tie. */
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
        const dp_ints dim = dp_int_list(list, count);
        const reference expected = reduce_plainly(x, dims);
        const tolerance allowed = dp_is_floating(dtype) ? rounding_of(dtype) : EXACTLY;
        assert_values(dp_sum_dim(x, dim), expected.sums,
                      dp_dtype_size(dtype) == 2 ? allowed : EXACTLY);
        assert_values(dp_amax(x, dim), expected.maxima, EXACTLY);
        assert_values(dp_amin(x, dim), expected.minima, EXACTLY);
        if (dp_is_floating(dtype)) {
            assert_values(dp_mean_dim(x, dim), expected.means, allowed);
            assert_values(dp_var_ex(x, dim, DP_ABSENT, false), expected.variances, allowed);
            /* A logarithm near 0 has the absolute error of the sum's relative one. */
            assert_values(dp_logsumexp(x, dim), expected.log_sums,
                          ((tolerance){allowed.relative, allowed.relative}));
        }
        if (count == 1) check_along(x, list[0], &expected);
        if (dtype == DP_BOOL || count == 2) continue;
        const dp_scalar one = count == 1 ? dp_int(list[0]) : DP_ABSENT;
        assert_values(dp_argmax_ex(x, one, false), expected.argmaxes, EXACTLY);
        assert_values(dp_argmin_ex(x, one, false), expected.argmins, EXACTLY);
    }
}

TEST(every_dtype_reduces_over_every_set_of_dimensions) {
    FOR_EACH(dtype, all_dtypes) FOR_EACH(how, arrangements) {
        check_every_set_of_dims(*dtype, DP_INTS(3, 9, 37), *how);
    }
}

TEST(long_and_wide_shapes_reduce_in_every_arrangement) {
    static const int64_t shapes[][3] = {{2, 1, 40001}, {40001, 1, 2}, {70, 2, 600}, {260, 2, 515},
                                        {3500, 2, 20}, {19, 1, 1030}, {1, 1, 1}};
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
    assert_tensor(dp_amax(iota(2, 3), DP_INTS()), "5");
    assert_tensor(dp_var_ex(iota(2, 3), DP_INTS(), DP_ABSENT, true), "[[3.5]]");
    assert_close(dp_logsumexp(ones(2, 2), DP_INTS()), "2.3862944");
}

TEST(a_tensor_without_dimensions_reduces_to_itself) {
    assert_tensor(dp_sum(T("3")), "3");
    assert_tensor(dp_sum_dim_ex(T("i8 3"), DP_INTS(0), true, DP_ANY_DTYPE), "i64 3");
    assert_tensor(dp_mean_dim(T("3"), DP_INTS(-1)), "3");
    assert_tensor(dp_argmax_ex(T("3"), dp_int(0), false), "i64 0");
    assert_tensor(dp_prod_dim(T("3"), -1), "3");
    assert_tensor(dp_min_dim_ex(T("3"), 0, true).values, "3");
    assert_tensor(dp_any_dim(T("3"), 0), "bool 1");
    assert_tensor(dp_logsumexp(T("3"), DP_INTS(0)), "3");
    assert_tensor(dp_var_ex(T("3"), DP_INTS(0), dp_int(0), false), "0");
}

TEST(an_empty_reduction_gives_its_identity_where_it_has_one) {
    assert_tensor(dp_sum_dim(ones(0, 2), DP_INTS(0)), "[0, 0]");
    assert_same(dp_sum_dim_out(ones(20), ones(20, 0), DP_INTS(1)), filled(DP_F32, DP_INTS(20), 0));
    assert_tensor(dp_sum_dim(ones(0, 2), DP_INTS(1)), "[]");
    assert_tensor(dp_sum(T("u8 []")), "i64 0");
    assert_tensor(dp_mean(ones(0)), "nan");
    assert_tensor(dp_prod_dim(ones(0, 2), 0), "[1, 1]");
    assert_tensor(dp_any(ones(0)), "bool 0");
    assert_same(dp_all_dim(ones(20, 0), 1), filled(DP_BOOL, DP_INTS(20), 1));
    assert_tensor(dp_var_ex(ones(0), DP_ABSENT, dp_int(-1), false), "nan");
    assert_tensor(dp_logsumexp(ones(0), DP_INTS(0)), "-inf");
    assert_tensor(dp_amax(ones(0, 2), DP_INTS(1)), "[]");
    assert_fails(dp_amax(ones(0, 2), DP_INTS(0)), DP_ERROR_SHAPE, "aten::amax", "dimension 0");
    assert_fails(dp_max(ones(0)), DP_ERROR_SHAPE, "aten::max", "shape 0");
    assert_fails(dp_min_dim(ones(0, 0), 1).values, DP_ERROR_SHAPE, "aten::min.dim", "0x0");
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

TEST(a_mean_in_a_half_type_is_rounded_once) {
    assert_tensor(dp_mean_ex(T("[2049, -2048]"), DP_F16), "f16 0.5");
    assert_tensor(dp_mean_ex(T("i32 [257, -256]"), DP_BF16), "bf16 0.5");
}

TEST(halves_are_accumulated_and_divided_in_a_wider_type) {
    assert_tensor(dp_sum(filled(DP_F16, DP_INTS(4096), 1)), "f16 4096");
    assert_tensor(dp_sum_dim(filled(DP_BF16, DP_INTS(1024, 2), 1), DP_INTS(0)),
                  "bf16 [1024, 1024]");
    assert_tensor(dp_mean(filled(DP_F16, DP_INTS(70000), 2)), "f16 2");
    assert_tensor(dp_prod(T("f16 [512, 512, 0.0078125]")), "f16 2048");
    assert_tensor(dp_var(T("f16 [-256, 0, 0, 0, 256]")), "f16 32768");
    assert_close(dp_logsumexp(filled(DP_F16, DP_INTS(70000), 0), DP_INTS(0)), "f16 11.15625");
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

TEST(nan_wins_every_extremum) {
    dp_tensor *x = T("[1, nan, -inf, inf, nan]");
    assert_tensor(dp_max(x), "nan");
    assert_tensor(dp_min(x), "nan");
    assert_tensor(dp_argmin(x), "i64 1");
    FOR_EACH(how, arrangements) {
        dp_tensor *rows = arranged(dp_expand(x, DP_INTS(9, -1)), *how);
        assert_same(dp_amin(rows, DP_INTS(1)), filled(DP_F32, DP_INTS(9), NAN));
        assert_same(dp_max_dim(rows, 1).indices, filled(DP_I64, DP_INTS(9), 1));
    }
}

/* The CPU's float32 reducers compare floats by their bits in an inner reduction, and take several
 * rows at once in an outer reduction. */
TEST(an_extremum_of_floats_is_found_at_any_place_among_any_signs) {
    static const int64_t sides[] = {7, 43}; /* less than a vector, and several */
    static const double cases[][4] = {
        /* the rest, the odd one, the maximum, the minimum */
        {1, 2, 2, 1},
        {-1, -2, -1, -2},
        {1, -2, 1, -2},
        {-3, 2, 2, -3},
        {0, -1, 0, -1},
        {-0.0, 1, 1, 0},
        {1, NAN, NAN, NAN},
        {-1, -NAN, NAN, NAN},
        {1, -NAN, NAN, NAN},
        {-1, NAN, NAN, NAN},
        {-INFINITY, INFINITY, INFINITY, -INFINITY},
    };
    FOR_EACH(each, cases) FOR_EACH(side, sides) for (int dim = 0; dim < 2; dim++) {
        DP_SCOPE;
        checking("%g among %d of %g, along %d", (*each)[1], (int)*side, (*each)[0], dim);
        double *values = new_values(*side * *side);
        for (int i = 0; i < *side * *side; i++) values[i] = (*each)[i / *side == i % *side];
        const dp_tensor *x = from_values(values, DP_F32, DP_INTS(*side, *side));
        assert_same(dp_amax(x, DP_INTS(dim)), filled(DP_F32, DP_INTS(*side), (*each)[2]));
        assert_same(dp_amin(x, DP_INTS(dim)), filled(DP_F32, DP_INTS(*side), (*each)[3]));
    }
}

TEST(the_first_zero_gives_an_extremum_its_sign) {
    if (device.type != DP_CPU) skip_because("the order of the CPU's comparisons is what is tested");
    assert_tensor(dp_reciprocal(dp_max(T("[-1, -0.0, 0]"))), "-inf");
    assert_tensor(dp_reciprocal(dp_min(T("[1, 0, -0.0]"))), "inf");
    assert_tensor(dp_reciprocal(dp_max(T("[-1, -0.0, 0, 0, 0, 0, 0, 0, 0]"))), "-inf");
    assert_tensor(dp_reciprocal(dp_min(T("[1, 0, -0.0, 1, 1, 1, 1, 1, -0.0]"))), "inf");
}

TEST(a_nan_outlasts_the_short_runs_after_it) {
    const dp_tensor *x = dp_narrow(T("[[1, nan, 0], [2, 3, 0], [-4, 5, 0]]"), 1, 0, 2);
    assert_tensor(dp_max(x), "nan");
    assert_tensor(dp_min(x), "nan");
}

TEST(extrema_reach_the_ends_of_a_dtype) {
    assert_tensor(dp_min(T("[inf, inf]")), "inf");
    assert_tensor(dp_min(T("i8 [127, -128]")), "i8 -128");
    assert_tensor(dp_max(T("i32 [-2147483648]")), "i32 -2147483648");
    assert_tensor(dp_argmin(T("i32 [2147483647, 2147483647]")), "i64 0");
    assert_tensor(dp_min(T("i64 [9007199254740993, 9007199254740994]")), "i64 9007199254740993");
}

TEST(products_are_taken_in_every_dtype) {
    FOR_EACH(dtype, all_dtypes) {
        dp_tensor *x = filled(*dtype, DP_INTS(9, 100), 1);
        assert_ok(dp_fill_(dp_slice_ex(x, 1, DP_ABSENT, DP_ABSENT, 33), dp_int(2)));
        const dp_dtype wide = dp_is_floating(*dtype) ? *dtype : DP_I64;
        assert_same(dp_prod_dim(x, 1), filled(wide, DP_INTS(9), *dtype == DP_BOOL ? 1 : 16));
        assert_same(dp_prod(dp_narrow(dp_prod_dim(x, 0), 0, 1, 40)),
                    filled(wide, DP_INTS(), *dtype == DP_BOOL ? 1 : 512));
    }
    assert_tensor(dp_prod(T("i8 [-100, 100]")), "i64 -10000");
    assert_tensor(dp_prod(T("i64 [4294967296, 4294967296]")), "i64 0");
    assert_tensor(dp_prod_ex(T("[0.5, 2]"), DP_BOOL), "bool 1");
}

TEST(an_infinity_anywhere_makes_the_variance_nan) {
    const dp_tensor *x = T("[[inf, 1, 2], [1, -inf, 2], [1, 2, inf]]");
    FOR_EACH(how, arrangements)
    assert_tensor(dp_var_ex(arranged(x, *how), DP_INTS(1), DP_ABSENT, false), "[nan, nan, nan]");
}

TEST(a_sum_in_float64_rounds_nothing_to_float32) {
    assert_tensor(dp_sum_ex(T("[16777216, 1, 1, 1]"), DP_F64), "f64 16777219");
}

TEST(a_long_sum_of_floats_neither_overflows_on_the_way_nor_rounds_for_float64) {
    if (device.type != DP_CPU) skip_because("it tests how the CPU sums a row");
    double *values = new_values(256);
    for (int i = 0; i < 256; i++) values[i] = i < 128 ? 0x1p127 : -0x1p127;
    assert_tensor(dp_sum(from_values(values, DP_F32, DP_INTS(256))), "0");
    for (int i = 0; i < 256; i++) values[i] = i == 0 ? 0x1p24 : 1;
    assert_tensor(dp_sum_ex(from_values(values, DP_F32, DP_INTS(256)), DP_F64), "f64 16777471");
}

TEST(a_sum_down_columns_does_not_overflow_on_the_way) {
    if (device.type != DP_CPU) skip_because("it tests how the CPU sums columns");
    enum { ROWS = 19, COLUMNS = 8 };
    double *values = new_values((int64_t)ROWS * COLUMNS);
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            values[row * COLUMNS + column] =
                column == 3 && row < 16 ? (row < 8 ? 0x1p127 : -0x1p127) : column;
    assert_tensor(dp_sum_dim(from_values(values, DP_F32, DP_INTS(ROWS, COLUMNS)), DP_INTS(0)),
                  "[0, 19, 38, 9, 76, 95, 114, 133]");
}

TEST(variance_survives_a_large_mean) {
    static const int64_t lengths[] = {2, 6, 70000};
    FOR_EACH(length, lengths) FOR_EACH(how, arrangements) {
        DP_SCOPE;
        checking("%s rows of %d", arrangement_name(*how), (int)*length);
        dp_tensor *x = filled(DP_F32, DP_INTS(8, *length), 16777214);
        assert_ok(dp_add_scalar_(dp_slice_ex(x, 1, DP_ABSENT, DP_ABSENT, 2), dp_int(1)));
        assert_close(dp_var_ex(arranged(x, *how), DP_INTS(1), dp_int(0), false),
                     "[0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25]");
    }
    assert_tensor(dp_var(T("f64 [1000000000001, 1000000000002, 1000000000003]")), "f64 1");
    assert_tensor(dp_var(filled(DP_F64, DP_INTS(70001), 0.1)), "f64 0");
}

TEST(variance_divides_by_the_count_less_the_correction) {
    assert_tensor(dp_var_ex(T("[1, 3]"), DP_ABSENT, dp_float(1.5), false), "4");
    assert_tensor(dp_var_ex(T("[1, 3]"), DP_ABSENT, dp_int(3), false), "inf");
    assert_tensor(dp_var(T("[1]")), "nan");
    assert_tensor(dp_var(T("[1, inf]")), "nan");
}

TEST(logsumexp_neither_overflows_nor_makes_nan_of_infinities) {
    dp_tensor *x = T("[[-inf, -inf], [inf, inf], [inf, nan], [nan, 0], [-inf, 3], [inf, -inf],"
                     " [1000, 1000], [-1000, -1000]]");
    const char *expected = "[-inf, inf, nan, nan, 3, inf, 1000.69315, -999.30685]";
    assert_close(dp_logsumexp(x, DP_INTS(1)), expected);
    assert_close(dp_logsumexp(dp_narrow(x, 0, 0, 6), DP_INTS(1)), "[-inf, inf, nan, nan, 3, inf]");

    dp_tensor *masked = filled(DP_F32, DP_INTS(200000), -INFINITY);
    const dp_tensor *many = dp_repeat(x, DP_INTS(100, 1)); /* short rows take another path */
    assert_close(dp_narrow(dp_logsumexp(many, DP_INTS(1)), 0, 0, dp_size(x, 0)), expected);
    assert_tensor(dp_logsumexp(masked, DP_INTS(0)), "-inf");
    assert_ok(dp_fill_(dp_narrow(masked, 0, 150000, 2), dp_int(0)));
    assert_close(dp_logsumexp(masked, DP_INTS(0)), "0.69314718");
    assert_close(dp_logsumexp(T("bool [0, 0]"), DP_INTS(0)), "0.69314718");
}

TEST(whatever_is_not_zero_is_true) {
    assert_tensor(dp_any(T("f16 [0, -0.0]")), "bool 0");
    assert_tensor(dp_all(T("f64 [nan, 1e-320, -inf]")), "bool 1");
    assert_tensor(dp_all(T("i16 [256, -32768]")), "bool 1");
    assert_tensor(dp_any(T("u8 [0, 128]")), "u8 1");
    dp_tensor *x = filled(DP_BOOL, DP_INTS(300000), 0);
    assert_tensor(dp_any(x), "bool 0");
    assert_ok(dp_fill_(dp_select(x, 0, -1), dp_int(1)));
    assert_tensor(dp_any(x), "bool 1");
}

TEST(results_do_not_depend_on_the_number_of_threads) {
    const int before = dp_num_threads();
    dp_tensor *x = sample(DP_F64, DP_INTS(900, 700), -1, 1), *results[2][3];
    for (int64_t dim = 0; dim < 2; dim++) {
        for (int many = 0; many < 2; many++) {
            assert_ok(dp_set_num_threads(many ? 5 : 1));
            results[many][0] = dp_sum(x);
            results[many][1] = dp_var_ex(x, DP_INTS(dim), DP_ABSENT, false);
            results[many][2] = dp_logsumexp(x, DP_INTS(dim));
        }
        for (int i = 0; i < 3; i++) assert_same(results[0][i], results[1][i]);
    }
    assert_ok(dp_set_num_threads(before));
}

TEST(out_variants_with_two_results_fill_both) {
    dp_tensor *found = ones(0), *places = T("i64 [7, 7]"), *x = T("[[1, 5], [4, 2]]");
    assert_ptr_equal(dp_max_dim_out(found, places, x, 1).indices, places);
    assert_tensor(found, "[5, 4]");
    assert_tensor(places, "i64 [1, 0]");
    assert_ptr_equal(dp_min_dim_out(found, places, x, 1).values, found);
    assert_tensor(found, "[1, 2]");
    assert_fails(dp_max_dim_out(found, T("i64 [7]"), x, 0).values, DP_ERROR_SHAPE, "shape 1");
    assert_tensor(found, "[1, 2]");
}

TEST(meta_tensors_give_shapes_and_errors) {
    dp_tensor *x = dp_to(ones(2, 0, 4), (dp_options){.device = dp_meta()});
    assert_shape(dp_max_dim_ex(x, -1, true).indices, 2, 0, 1);
    assert_shape(dp_logsumexp(x, DP_INTS(1)), 2, 4);
    assert_shape(dp_cumsum(x, 0), 2, 0, 4);
    assert_shape(dp_topk(x, 3).values, 2, 0, 3);
    assert_fails(dp_amin(x, DP_INTS(1)), DP_ERROR_SHAPE, "aten::amin", "2x0x4");
}

TEST(bad_dimensions_and_dtypes_are_refused) {
    dp_tensor *x = ones(2, 3);
    assert_fails(dp_sum_dim(x, DP_INTS(2)), DP_ERROR_INDEX, "aten::sum.dim_IntList", "dim is 2");
    assert_fails(dp_mean_dim(x, DP_INTS(1, -1)), DP_ERROR_ARGUMENT, "[1, -1]", "twice");
    assert_fails(dp_argmax_ex(x, dp_int(-3), false), DP_ERROR_INDEX, "aten::argmax", "dim is -3");
    assert_fails(dp_mean(T("i64 [1, 2]")), DP_ERROR_DTYPE, "aten::mean", "self is int64");
    assert_fails(dp_mean_ex(x, DP_I32), DP_ERROR_DTYPE, "aten::mean", "dtype is int32");
    assert_fails(dp_var(T("i64 [1, 2]")), DP_ERROR_DTYPE, "aten::var", "self is int64");
    assert_fails(dp_argmax(T("bool [1]")), DP_ERROR_DTYPE, "aten::argmax", "bool");
}
