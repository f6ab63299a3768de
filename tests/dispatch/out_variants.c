/* In-place and out variants: their shapes, their dtypes, and overlap. */
#include "support/tensors.h"

static dp_tensor *every_other(const dp_tensor *x, int64_t start, int64_t end) {
    return dp_slice_ex(x, 0, dp_int(start), dp_int(end), 2);
}

TEST(in_place_arithmetic_matches_the_functional_variant) {
    dp_tensor *x = T("[[1, 2], [3, 4]]"), *y = T("[2, 4]");
    assert_tensor(dp_add_(x, y), "[[3, 6], [5, 8]]");
    assert_tensor(dp_sub_ex_(x, y, dp_float(0.5)), "[[2, 4], [4, 6]]");
    assert_tensor(dp_mul_(x, y), "[[4, 16], [8, 24]]");
    assert_tensor(dp_div_scalar_(x, dp_int(2)), "[[2, 8], [4, 12]]");
    assert_tensor(dp_div_(x, y), "[[1, 2], [2, 3]]");
    assert_tensor(dp_sub_scalar_(x, dp_int(-1)), "[[2, 3], [3, 4]]");
    assert_tensor(dp_eq_(x, y), "[[1, 0], [0, 1]]");
}

static dp_tensor *write_by_kind(int kind, dp_tensor *out) {
    dp_tensor *x = T("[[1, 2], [3, 4]]"), *identity = T("[[1, 0], [0, 1]]"), *zero = T("[0, 0]");
    switch (kind) {
    case 0: return dp_add_out(out, x, zero);
    case 1: return dp_where_out(out, T("bool 1"), x, zero);
    case 2: return dp_mm_out(out, x, identity);
    case 3: return dp_addmm_out(out, zero, x, identity);
    case 4: return dp_linear_out(out, x, identity, zero);
    case 5: return dp_sum_dim_out(out, dp_unsqueeze(x, 0), DP_INTS(0));
    default: return dp_mean_dim_out(out, dp_unsqueeze(x, 2), DP_INTS(2));
    }
}

enum { KIND_COUNT = 7 };

TEST(a_strided_out_is_written_and_its_neighbours_are_not) {
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        checking("kind %d", kind);
        dp_tensor *base = filled(DP_F32, DP_INTS(8), 9);
        assert_ok(write_by_kind(kind, strided(base, DP_INTS(2, 2), DP_INTS(2, 4), 1)));
        assert_tensor(base, "[9, 1, 9, 3, 9, 2, 9, 4]");
    }
}

TEST(an_out_with_no_elements_is_resized) {
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        checking("kind %d", kind);
        dp_tensor *out = ones(0), *same = dp_ref(out), *base = ones(4);
        assert_ptr_equal(write_by_kind(kind, out), out);
        assert_tensor(same, "[[1, 2], [3, 4]]");
        assert_tensor(write_by_kind(kind, dp_narrow(base, 0, 0, 0)), "[[1, 2], [3, 4]]");
        assert_same(base, ones(4));
    }
    assert_tensor(dp_neg_out(T("f64 []"), ones(2)), "f64 [-1, -1]");
    assert_shape(dp_neg_out(ones(0), ones(3, 0)), 3, 0);
}

TEST(an_out_of_another_shape_is_refused_and_left_alone) {
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        checking("kind %d", kind);
        dp_tensor *base = ones(4);
        assert_fails(write_by_kind(kind, base), DP_ERROR_SHAPE, "out has shape 4", "2x2");
        assert_fails(write_by_kind(kind, dp_narrow(base, 0, 0, 1)), DP_ERROR_SHAPE, "shape 1");
        assert_same(base, ones(4));
    }
    dp_tensor *a = ones(1);
    assert_fails(dp_add_out(a, a, ones(3)), DP_ERROR_SHAPE, "aten::add.out", "out has shape 1");
    assert_tensor(a, "[1]");
}

TEST(an_in_place_variant_never_resizes) {
    assert_fails(dp_add_(ones(3), ones(2, 3)), DP_ERROR_SHAPE, "self has shape 3", "2x3");
    assert_fails(dp_add_(ones(0), ones(2, 1)), DP_ERROR_SHAPE, "self has shape 0", "2x0");
    assert_fails(dp_addmm_(ones(2), ones(2, 2), ones(2, 2)), DP_ERROR_SHAPE, "aten::addmm_", "2x2");
}

TEST(the_targets_dtype_does_not_enter_the_computation) {
    assert_tensor(dp_add_out(T("i64 [0]"), T("u8 [200]"), T("u8 [100]")), "i64 [44]");
    assert_tensor(dp_add_out(T("[0]"), T("f16 [2048]"), T("f16 [1]")), "[2048]");
    assert_tensor(dp_add_(T("[1]"), T("f64 [1e-3]")), "[1.00100005]");
    assert_tensor(dp_eq_out(T("[5, 5]"), T("i8 [1, 2]"), T("i8 1")), "[1, 0]");
}

TEST(a_result_is_never_stored_as_a_lower_kind) {
    dp_tensor *x = T("i64 [1]");
    assert_fails(dp_add_scalar_(x, dp_float(0.5)), DP_ERROR_DTYPE, "float32", "self", "int64");
    assert_fails(dp_div_(x, x), DP_ERROR_DTYPE, "aten::div_", "int64");
    assert_fails(dp_sqrt_out(x, x), DP_ERROR_DTYPE, "aten::sqrt.out", "int64");
    assert_fails(dp_add_(T("bool [1]"), x), DP_ERROR_DTYPE, "int64", "bool");
    assert_fails(dp_mm_out(T("f64 [[0]]"), ones(1, 1), ones(1, 1)), DP_ERROR_DTYPE, "float64");
    assert_fails(dp_argmax_out(T("0"), x), DP_ERROR_DTYPE, "aten::argmax.out", "int64");
    assert_tensor(x, "i64 [1]");
}

TEST(a_target_that_overlaps_an_input_gets_the_out_of_place_result) {
    dp_tensor *x = iota(4);
    assert_ok(dp_add_(dp_narrow(x, 0, 1, 3), dp_narrow(x, 0, 0, 3)));
    assert_tensor(x, "[0, 1, 3, 5]");
    x = ones(8);
    assert_ok(dp_add_(every_other(x, 2, 8), every_other(x, 0, 6)));
    assert_tensor(x, "[1, 1, 2, 1, 2, 1, 2, 1]");
    x = T("[[1, 2], [3, 4]]");
    assert_tensor(dp_add_(x, dp_t(x)), "[[2, 5], [5, 8]]");
    x = T("[[1, 2], [3, 4]]");
    assert_tensor(dp_add_(x, dp_select(x, 0, 0)), "[[2, 4], [4, 6]]");
    x = T("[[1, 2], [3, 4]]");
    assert_tensor(dp_add_(x, dp_expand(dp_select(x, 0, 0), DP_INTS(2, 2))), "[[2, 4], [4, 6]]");
    assert_tensor(dp_copy_(x, dp_t(x)), "[[2, 4], [4, 6]]");
    assert_tensor(dp_sum_dim_out(dp_select(x, 0, 1), x, DP_INTS(1)), "[6, 10]");
}

TEST(long_overlapping_runs_get_the_out_of_place_result_too) {
    static const int64_t lengths[] = {1000, 100000};
    FOR_EACH(length, lengths) {
        dp_tensor *x = iota(*length + 1);
        dp_tensor *early = dp_narrow(x, 0, 0, *length), *late = dp_narrow(x, 0, 1, *length);
        dp_tensor *expected = dp_add(late, early);
        assert_same(dp_add_(late, early), expected);
        expected = dp_clone(early);
        assert_same(dp_copy_(late, early), expected);
    }
}

TEST(overlap_is_found_between_two_wraps_of_the_same_memory) {
    dp_tensor *x = iota(100);
    dp_tensor *late =
        dp_wrap((float *)dp_data(x) + 1, DP_F32, DP_INTS(99), DP_ABSENT, device, NULL, NULL);
    assert_same(dp_neg_out(late, dp_narrow(x, 0, 0, 99)), dp_neg(iota(99)));
}

TEST(exact_aliases_and_disjoint_views_are_legal) {
    dp_tensor *x = iota(4);
    assert_tensor(dp_add_(x, x), "[0, 2, 4, 6]");
    assert_tensor(dp_copy_(x, x), "[0, 2, 4, 6]");
    assert_ok(dp_add_(every_other(x, 0, 4), every_other(x, 1, 4)));
    assert_tensor(x, "[2, 2, 10, 6]");
}

TEST(a_product_may_be_written_over_its_own_factors) {
    static const char *const squares[][2] = {{"[[1, 2], [3, 4]]", "[[7, 10], [15, 22]]"},
                                             {"i64 [[1, 2], [3, 4]]", "i64 [[7, 10], [15, 22]]"}};
    for (int i = 0; i < (device.type == DP_CPU ? 2 : 1); i++) { /* cuBLAS has no integers */
        dp_tensor *a = T(squares[i][0]);
        assert_tensor(dp_mm_out(a, a, a), squares[i][1]);
    }
    dp_tensor *a = T("[[1, 2], [3, 4]]"), *c = ones(2, 2), *large = ones(512, 512);
    assert_tensor(dp_addmm_out(c, c, a, a), "[[8, 11], [16, 23]]");
    assert_tensor(dp_addmm_(a, a, a), "[[8, 12], [18, 26]]");
    assert_same(dp_mm_out(large, large, large), filled(DP_F32, DP_INTS(512, 512), 512));
}

TEST(a_target_that_overlaps_itself_can_only_be_filled) {
    dp_tensor *base = T("[0, 0, 0]");
    dp_tensor *expanded = dp_expand(dp_narrow(base, 0, 0, 1), DP_INTS(2, 2));
    dp_tensor *const targets[] = {expanded, strided(base, DP_INTS(2, 2), DP_INTS(1, 1), 0)};
    FOR_EACH(target, targets) {
        assert_fails(dp_add_scalar_(*target, dp_int(1)), DP_ERROR_SHAPE, "self", "overlap");
        assert_fails(dp_copy_(*target, ones(2, 2)), DP_ERROR_SHAPE, "aten::copy_", "overlap");
        for (int kind = 0; kind < KIND_COUNT; kind++)
            assert_fails(write_by_kind(kind, *target), DP_ERROR_SHAPE, "out", "overlap");
    }
    assert_tensor(base, "[0, 0, 0]");
    assert_tensor(dp_fill_(expanded, dp_int(5)), "[[5, 5], [5, 5]]");
    assert_tensor(base, "[5, 0, 0]");
    assert_tensor(dp_zero_(expanded), "[[0, 0], [0, 0]]");
}
