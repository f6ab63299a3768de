/* A composite's body means what it would in Python, and fails with the first cause. */
#include "extension/differences.h"
#include "my_ops_kernels.h"

#define NONE DP_ABSENT

dp_tensor *routed_meta(const dp_tensor *x) {
    return dp_unsqueeze(x, 0);
}

TEST(slices_of_lists) {
    const struct {
        dp_scalar start, stop, step;
        const char *expected;
    } cases[] = {
        {NONE, NONE, NONE, "i64 [10, 11, 12, 13]"},
        {dp_int(1), dp_int(-1), NONE, "i64 [11, 12]"},
        {dp_int(-9), dp_int(9), dp_int(3), "i64 [10, 13]"},
        {dp_int(3), dp_int(1), NONE, "i64 []"},
        {NONE, NONE, dp_int(-1), "i64 [13, 12, 11, 10]"},
        {dp_int(9), dp_int(0), dp_int(-2), "i64 [13, 11]"},
        {dp_int(-9), NONE, dp_int(-1), "i64 []"},
        {dp_int(INT64_MIN), dp_int(INT64_MAX), dp_int(INT64_MAX), "i64 [10]"},
        {NONE, NONE, dp_int(INT64_MIN), "i64 [13]"},
    };
    for (int i = 0; i < DP_COUNT(cases); i++) {
        const dp_tensor *items =
            my_sliced(DP_INTS(10, 11, 12, 13), cases[i].start, cases[i].stop, cases[i].step);
        assert_same(items, on_cpu(cases[i].expected));
    }
    assert_fails(my_sliced(DP_INTS(1), NONE, NONE, dp_int(0)), DP_ERROR_ARGUMENT,
                 "my::sliced: a step cannot be 0");
}

TEST(ranges_and_long_lists) {
    assert_same(my_ranged(7, 0, -3), on_cpu("i64 [7, 4, 1]"));
    assert_same(my_ranged(0, 0, 1), on_cpu("i64 []"));
    assert_same(my_ranged(0, 1000, 1), dp_arange(dp_int(1000)));
    assert_fails(my_ranged(INT64_MIN, INT64_MAX, 1), DP_ERROR_ARGUMENT, "at most 16777216 items");
    int64_t count;
    assert_ok(my_pairs(40, &count));
    assert_int_equal(count, 146870);
    assert_ok(my_repeated(-1, &count));
    assert_int_equal(count, 0);
    assert_fails(my_repeated(INT64_MAX, &count), DP_ERROR_ARGUMENT, "at most 16777216 items");
}

TEST(arithmetic_is_exact_or_fails) {
    const struct {
        int64_t a;
        const char *symbol;
        int64_t b, expected;
        const char *message;
    } cases[] = {
        {-7, "//", 2, -4, NULL},
        {-7, "%", 2, 1, NULL},
        {INT64_MIN, "%", -1, 0, NULL},
        {-2, "**", 63, INT64_MIN, NULL},
        {-1, "**", INT64_MAX, -1, NULL},
        {-1, "<<", 63, INT64_MIN, NULL},
        {-5, ">>", 100, -1, NULL},
        {1, "//", 0, 0, "divided by 0"},
        {1, "%", 0, 0, "divided by 0"},
        {INT64_MAX, "+", 1, 0, "9223372036854775807 + 1 does not fit in 64 bits"},
        {INT64_MIN, "-", 1, 0, "does not fit"},
        {INT64_MAX, "*", 2, 0, "does not fit"},
        {INT64_MIN, "//", -1, 0, "does not fit"},
        {2, "**", 63, 0, "does not fit"},
        {1, "<<", 63, 0, "does not fit"},
        {2, "**", -1, 0, "cannot be negative"},
        {2, ">>", -1, 0, "cannot be negative"},
        {2, "?", 1, 0, "my::arithmetic: symbol is '?'"},
    };
    for (int i = 0; i < DP_COUNT(cases); i++) {
        int64_t result;
        const int64_t a = cases[i].a, b = cases[i].b;
        if (cases[i].message) {
            assert_fails(my_arithmetic(a, cases[i].symbol, b, &result), DP_ERROR_ARGUMENT,
                         cases[i].message);
        } else {
            assert_ok(my_arithmetic(a, cases[i].symbol, b, &result));
            assert_int_equal(result, cases[i].expected);
        }
    }
}

TEST(plain_results) {
    int64_t total, product, least, middle;
    bool has_zero;
    double mean;
    assert_ok(my_facts(DP_INTS(5, -2, 3, 4), &total, &product, &least, &middle, &has_zero, &mean));
    assert_true(total == 10 && product == -120 && least == -2 && middle == 4);
    assert_true(!has_zero && mean == 2.5);
    const dp_ints huge = DP_INTS(INT64_C(1) << 40, INT64_C(1) << 40, 0);
    assert_ok(my_facts(huge, &total, &product, &least, &middle, &has_zero, &mean));
    assert_true(product == 0 && has_zero);
    assert_fails(my_facts(DP_INTS(), &total, &product, &least, &middle, &has_zero, &mean),
                 DP_ERROR_ARGUMENT, "divided by 0");
    assert_same(my_scaled_sizes(ones(3, 4), DP_SCALARS(dp_float(1.5), dp_int(2))),
                on_cpu("i64 [4, 8]"));
    assert_fails(my_scaled_sizes(ones(3), DP_SCALARS(dp_float(1e300))), DP_ERROR_ARGUMENT,
                 "does not fit in an int");
}

TEST(the_first_failure_is_reported) {
    int64_t size;
    assert_ok(my_pick(DP_TENSORS(ones(1), ones(2, 3)), -1, -1, &size));
    assert_int_equal(size, 3);
    assert_fails(my_pick(DP_TENSORS(ones(1)), 1, 9, &size), DP_ERROR_INDEX,
                 "my::pick: index 1 is outside a list of length 1");
    assert_fails(my_pick(DP_TENSORS(ones(1)), 0, 9, &size), DP_ERROR_INDEX,
                 "a tensor with 1 dimension has no dimension 9");
    assert_fails(my_product_size(ones(2, 3), ones(4, 5), &size), DP_ERROR_SHAPE, "2x3");
    assert_fails(my_product_size(ones(2, 2), ones(2, 2), &size), DP_ERROR_INDEX, "index 7");
    assert_fails(my_first_stride(dp_to_sparse(on_cpu("[1]")), &size), DP_ERROR_UNSUPPORTED,
                 "sparse");
    assert_fails(my_halves(ones(5)).first, DP_ERROR_SHAPE, "length 2, but its length is 3");
}

TEST(only_the_branch_taken_is_evaluated) {
    assert_tensor(my_lazy(ones(1, 2), DP_NONE, true), "[[2, 2]]");
    assert_tensor(my_lazy(ones(1, 2), ones(5, 5), false), "[[2, 2]]");
    assert_tensor(my_lazy(ones(1, 2), ones(2, 1), true), "[[2]]");
    assert_tensor(my_shape_by_branch(iota(2, 1), true), "[0, 2]");
    assert_tensor(my_shape_by_branch(iota(2, 1), false), "[[0, 0.5]]");
}

TEST(each_result_is_the_callers_own) {
    const my_twice_result results = my_twice(iota(2));
    assert_int_equal(results.result2, 2);
    assert_ok(dp_zero_(results.result0));
    dp_release(results.result0);
    assert_tensor(results.result1, "[1, 2]");
    assert_tensor(my_halves(iota(3)).second, "[2]");
}

TEST(checks) {
    assert_ok(my_require(ones(2), ones(2), 0.5));
    assert_fails(my_require(ones(2), DP_NONE, 0), DP_ERROR_ARGUMENT, "my::require: w is needed");
    assert_fails(my_require(ones(2, 3), ones(3, 2), 0), DP_ERROR_SHAPE,
                 "w has shape 3x2, and x has 2x3");
    assert_fails(my_require(T("i8 [1]"), ones(1), 0), DP_ERROR_DTYPE,
                 "x is int8, which is 100% {wrong}");
    assert_fails(my_require(ones(1), ones(1), 1.5), DP_ERROR_INDEX, "p is 1.5");
}

TEST(writes) {
    dp_tensor *a = T("[10, 20]"), *b = T("[2, 4]"), *total = T("1");
    assert_ptr_equal(my_step_(a, b, ones(2), 2), a);
    assert_tensor(a, "[6, 14]");
    assert_tensor(b, "[2, 3]");
    assert_ok(my_swap_(a, b));
    assert_ok(my_scale_all_(DP_TENSORS(a, b), dp_int(2)));
    assert_tensor(a, "[4, 6]");
    assert_tensor(b, "[12, 28]");
    assert_tensor(my_track(a, DP_NONE), "[8, 12]");
    assert_tensor(my_track(a, total), "[8, 12]");
    assert_tensor(total, "11");
    assert_tensor(my_bordered(a), "[[1, 5, 7, 1]]");
    assert_tensor(my_summed_out(T("[]"), a, b), "[16, 34]");
    assert_tensor(my_negated_out(T("[]"), a), "[-4, -6]");
    assert_fails(my_negated_out(T("i64 [0, 0]"), a), DP_ERROR_DTYPE, "int64");
}

TEST(other_fields) {
    assert_tensor(my_cube_(T("[2]")), "[8]");
    assert_tensor(my_cube_out(T("[]"), T("[3]")), "[27]");
    assert_tensor(my_routed(T("[1]")), "[2]");
    assert_shape(my_routed(dp_to(ones(3), (dp_options){.device = dp_meta()})), 1, 3);
    const dp_tensor *on_meta = dp_require_grad(dp_to(ones(3), (dp_options){.device = dp_meta()}));
    assert_shape(my_routed(on_meta), 3);
    assert_shape(dp_gradient_of(dp_sum(my_routed(on_meta)), on_meta, 0), 3);
    assert_false(dp_requires_grad(my_constant(leaf("[1]"))));
    dp_tensor *x = leaf("[0.75]");
    const dp_tensor *rounded = my_straight_through(x);
    assert_tensor(rounded, "[1]");
    assert_ok(dp_backward(dp_sum(rounded)));
    assert_tensor(dp_grad(x), "[1]");
    assert_ok(my_register());
    assert_gradients("my::cube", ANY(2, 3));
}

TEST(pytorchs_spellings) {
    assert_ok(my_register());
    assert_gradients("my::product", ANY(2, 3), ANY(3, 4), GIVEN("1"));
    assert_fails(dp_backward(dp_sum(my_bad_formula(leaf("[1]"), 3))), DP_ERROR_INDEX,
                 "has no dimension 3");
    assert_tensor(my_gate(T("[0]"), true), "[0.5]");
    assert_tensor(my_gate(T("[1]"), false), "[-1]");
}
