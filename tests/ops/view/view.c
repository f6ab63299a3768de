/* Views: their geometry, what they share, and what they refuse. */
#include "support/tensors.h"

TEST(a_write_through_any_view_reaches_the_base) {
    dp_tensor *base = ones(2, 2);
    dp_tensor *const views[] = {
        dp_alias(base),
        dp_detach(base),
        dp_t(base),
        dp_transpose(base, -1, 0),
        dp_view(base, DP_INTS(4)),
        dp_reshape(base, DP_INTS(1, -1)),
        dp_unsqueeze(base, 1),
        dp_expand(base, DP_INTS(1, 2, -1)),
        dp_narrow(base, 0, 0, 2),
        dp_slice(base, 1, DP_ABSENT, DP_ABSENT),
    };
    FOR_EACH(view, views) assert_ok(dp_add_scalar_(*view, dp_int(1)));
    assert_tensor(base, "[[11, 11], [11, 11]]");
}

TEST(transposes_swap_sizes_and_strides) {
    assert_tensor(dp_t(iota(2, 3)), "[[0, 3], [1, 4], [2, 5]]");
    assert_tensor(dp_t(iota(2)), "[0, 1]");
    assert_tensor(dp_t(T("5")), "5");
    assert_tensor(dp_transpose(T("5"), 0, -1), "5");
    assert_shape(dp_transpose(ones(2, 3, 4), -1, 0), 4, 3, 2);
    assert_strides(dp_transpose(ones(2, 3, 4), -1, 0), 1, 4, 12);
    assert_fails(dp_t(ones(2, 3, 4)), DP_ERROR_SHAPE, "aten::t", "2x3x4");
    assert_fails(dp_transpose(ones(2, 3), 0, 2), DP_ERROR_INDEX, "aten::transpose", "dim1 is 2");
    assert_fails(dp_transpose(ones(2, 3), -3, 0), DP_ERROR_INDEX, "dim0 is -3", "-2 to 1");
}

TEST(view_finds_strides_wherever_there_are_any) {
    dp_tensor *cube = iota(4, 3, 4);
    const struct {
        dp_tensor *self;
        dp_ints shape, strides;
    } cases[] = {
        {cube, DP_INTS(-1, 6), DP_INTS(6, 1)},
        {dp_transpose(cube, 0, 2), DP_INTS(2, 2, 3, 2, 2), DP_INTS(2, 1, 4, 24, 12)},
        {dp_narrow(cube, 2, 1, 2), DP_INTS(12, 2), DP_INTS(4, 1)},
        {dp_narrow(cube, 1, 1, 2), DP_INTS(4, 8), DP_INTS(12, 1)},
        {dp_slice_ex(cube, 2, DP_ABSENT, DP_ABSENT, 2), DP_INTS(24), DP_INTS(2)},
        {dp_expand(iota(2), DP_INTS(2, 3, 2)), DP_INTS(6, 2), DP_INTS(0, 1)},
        {T("7"), DP_INTS(1, -1), DP_INTS(1, 1)},
    };
    FOR_EACH(each, cases) {
        checking("case %d", (int)(each - cases));
        dp_tensor *view = dp_view(each->self, each->shape);
        check_strides(HERE, view, each->strides);
        assert_values(view, values_of(each->self), EXACTLY);
        assert_ptr_equal(dp_data(dp_reshape(each->self, each->shape)), dp_data(each->self));
    }
}

TEST(reshape_copies_where_view_cannot) {
    dp_tensor *x = dp_t(iota(2, 3));
    assert_fails(dp_view(x, DP_INTS(6)), DP_ERROR_SHAPE, "aten::view", "3x2", "[1, 3]", "reshape");
    assert_tensor(dp_reshape(x, DP_INTS(6)), "[0, 3, 1, 4, 2, 5]");
    assert_tensor(dp_reshape(x, DP_INTS(2, -1)), "[[0, 3, 1], [4, 2, 5]]");
    assert_tensor(dp_reshape(dp_expand(iota(2), DP_INTS(2, 2)), DP_INTS(4)), "[0, 1, 0, 1]");
}

TEST(a_new_shape_must_hold_the_same_elements) {
    assert_shape(dp_view(ones(0, 2), DP_INTS(5, -1)), 5, 0);
    assert_fails(dp_view(ones(0, 2), DP_INTS(0, -1)), DP_ERROR_SHAPE, "[0, -1]");
    assert_fails(dp_view(ones(6), DP_INTS(4, -1)), DP_ERROR_SHAPE, "shape 6", "[4, -1]");
    assert_fails(dp_view(ones(6), DP_INTS(-1, -1)), DP_ERROR_SHAPE, "more than one -1");
    assert_fails(dp_view(ones(6), DP_INTS(-2, -3)), DP_ERROR_SHAPE, "negative");
    assert_fails(dp_reshape(ones(6), DP_INTS(7)), DP_ERROR_SHAPE, "aten::reshape", "[7]");
    assert_fails(dp_view(ones(1), DP_INTS(1, 1, 1, 1, 1, 1, 1, 1, 1)), DP_ERROR_SHAPE, "9 dim");
}

TEST(expand_repeats_without_copying) {
    dp_tensor *x = dp_expand(iota(2, 1), DP_INTS(2, -1, 2));
    assert_tensor(x, "[[[0, 0], [1, 1]], [[0, 0], [1, 1]]]");
    assert_strides(x, 0, 1, 0);
    assert_shape(dp_expand(ones(1), DP_INTS(0)), 0);
    assert_fails(dp_expand(ones(2), DP_INTS(3)), DP_ERROR_SHAPE, "aten::expand", "shape 2", "[3]");
    assert_fails(dp_expand(ones(1, 2), DP_INTS(2)), DP_ERROR_SHAPE, "1x2");
    assert_fails(dp_expand(ones(2), DP_INTS(-1, 2)), DP_ERROR_SHAPE, "[-1, 2]");
}

TEST(unsqueeze_adds_a_dimension_anywhere) {
    assert_shape(dp_unsqueeze(ones(2, 3), 0), 1, 2, 3);
    assert_shape(dp_unsqueeze(ones(2, 3), -2), 2, 1, 3);
    assert_shape(dp_unsqueeze(ones(2, 3), 2), 2, 3, 1);
    assert_tensor(dp_unsqueeze(T("4"), -1), "[4]");
    assert_fails(dp_unsqueeze(ones(2, 3), 3), DP_ERROR_INDEX, "aten::unsqueeze", "dim is 3");
    assert_fails(dp_unsqueeze(ones(1, 1, 1, 1, 1, 1, 1, 1), 0), DP_ERROR_SHAPE, "8 dimensions");
}

TEST(select_takes_one_index) {
    assert_tensor(dp_select(iota(2, 3), 0, 1), "[3, 4, 5]");
    assert_tensor(dp_select(iota(2, 3), -1, -3), "[0, 3]");
    assert_tensor(dp_select(iota(3), 0, -1), "2");
    assert_fails(dp_select(iota(2, 3), 1, 3), DP_ERROR_INDEX, "aten::select", "index is 3", "2x3");
    assert_fails(dp_select(iota(2, 3), 1, -4), DP_ERROR_INDEX, "index is -4");
    assert_fails(dp_select(ones(0), 0, 0), DP_ERROR_INDEX, "index is 0");
    assert_fails(dp_select(T("1"), 0, 0), DP_ERROR_INDEX, "no dimensions");
}

TEST(slice_clamps_its_bounds) {
    const struct {
        dp_scalar start, end;
        int64_t step;
        const char *expected;
    } cases[] = {
        {dp_int(1), dp_int(3), 1, "[1, 2]"},
        {DP_ABSENT, dp_int(-3), 1, "[0, 1]"},
        {dp_int(-2), DP_ABSENT, 1, "[3, 4]"},
        {dp_int(1), DP_ABSENT, 3, "[1, 4]"},
        {dp_int(INT64_MIN), dp_int(INT64_MAX), 2, "[0, 2, 4]"},
        {dp_int(2), DP_ABSENT, INT64_MAX, "[2]"},
        {dp_int(3), dp_int(1), 1, "[]"},
        {dp_int(9), DP_ABSENT, 1, "[]"},
        {DP_ABSENT, dp_int(0), 1, "[]"},
    };
    FOR_EACH(each, cases) {
        checking("case %d", (int)(each - cases));
        dp_tensor *slice = dp_slice_ex(iota(5), 0, each->start, each->end, each->step);
        assert_tensor(slice, each->expected);
        assert_tensor(dp_mul_scalar(slice, dp_int(1)), each->expected);
    }
    assert_fails(dp_slice_ex(iota(5), 0, DP_ABSENT, DP_ABSENT, 0), DP_ERROR_ARGUMENT, "step is 0");
    assert_fails(dp_slice(iota(5), 1, DP_ABSENT, DP_ABSENT), DP_ERROR_INDEX, "aten::slice");
}

TEST(narrow_does_not_clamp) {
    assert_tensor(dp_narrow(iota(2, 3), 1, -2, 2), "[[1, 2], [4, 5]]");
    assert_shape(dp_narrow(iota(3), 0, 3, 0), 0);
    assert_fails(dp_narrow(iota(3), 0, 2, 2), DP_ERROR_INDEX, "aten::narrow", "start 2",
                 "length 2");
    assert_fails(dp_narrow(iota(3), 0, -4, 1), DP_ERROR_INDEX, "start -4");
    assert_fails(dp_narrow(iota(3), 0, 1, -1), DP_ERROR_INDEX, "length -1");
    assert_fails(dp_narrow(iota(3), 0, 1, INT64_MAX), DP_ERROR_INDEX, "shape 3");
}

TEST(dimensions_of_size_one_or_zero_do_not_break_contiguity) {
    assert_true(dp_is_contiguous(dp_t(ones(1, 5))));
    assert_true(dp_is_contiguous(dp_t(ones(0, 5))));
    assert_true(dp_is_contiguous(dp_narrow(ones(3, 5), 0, 1, 2)));
    assert_false(dp_is_contiguous(dp_narrow(ones(3, 5), 1, 1, 2)));
    assert_false(dp_is_contiguous(dp_expand(ones(1), DP_INTS(2))));
}
