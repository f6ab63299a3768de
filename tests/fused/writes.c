/* Written arguments, and the in-place and out variants, of pointwise and rowwise entries. */
#include "my_ops.h"
#include "support/tensors.h"

/* Whole numbers, whose sums and products are exact. */
#define whole(...) dp_floor(sample(DP_F32, DP_INTS(__VA_ARGS__), -50, 50))

static void check_step(dp_tensor *p, dp_tensor *m, const dp_tensor *g) {
    const dp_tensor *new_m = dp_add(dp_add(m, m), g), *new_p = dp_mul(p, new_m);
    assert_ok(my_step_(p, m, g));
    assert_same(m, new_m);
    assert_same(p, new_p);
}

static dp_tensor *shifted(const dp_tensor *x, const dp_tensor *weight) {
    const int64_t last = dp_size(x, -1) - 1;
    dp_tensor *rolled =
        dp_cat(DP_TENSORS(dp_narrow(x, -1, last, 1), dp_narrow(x, -1, 0, last)), -1);
    return dp_sub(dp_mul(rolled, weight), dp_amax_ex(x, DP_INTS(-1), true));
}

TEST(written_arguments_may_have_any_strides) {
    FOR_EACH(how, arrangements) {
        checking("%s", arrangement_name(*how));
        check_step(arranged(whole(5, 70), *how), whole(5, 70), whole(70));
        check_step(whole(5, 70), arranged(whole(5, 70), *how), whole(5, 1));
    }
}

TEST(the_neighbours_of_written_elements_are_left_alone) {
    dp_tensor *base = T("[9, 1, 2, 9, 3, 4, 9]");
    assert_ok(my_step_(strided(base, DP_INTS(2), DP_INTS(3), 1),
                       strided(base, DP_INTS(2), DP_INTS(3), 2), T("[1, 2]")));
    assert_tensor(base, "[9, 5, 5, 9, 30, 10, 9]");
}

TEST(an_input_that_overlaps_a_written_argument_is_read_as_it_was) {
    enum { N = 100000 };
    dp_tensor *base = whole(N + 1), *p = whole(N), *m = whole(300, 300);
    check_step(p, whole(N), p);
    check_step(whole(N), dp_narrow(base, 0, 1, N), dp_narrow(base, 0, 0, N));
    check_step(whole(N), dp_narrow(base, 0, 0, N), dp_narrow(base, 0, 1, N));
    check_step(whole(300, 300), m, dp_t(m));
    check_step(whole(300, 300), m, dp_select(m, 0, 0));
}

TEST(a_written_argument_is_returned_from_among_those_with_no_letter) {
    dp_tensor *a = T("[1, 2]"), *b = T("[10, 20]"), *c = T("[100, 200]");
    const my_spin_result_ results = my_spin_(a, b, c);
    assert_tensor(a, "[20, 40]");
    assert_tensor(b, "[300, 600]");
    assert_tensor(c, "[5, 10]");
    assert_true(results.result0 == b);
    assert_tensor(results.total, "[3]");
}

TEST(a_written_argument_is_reduced_before_it_is_written) {
    dp_tensor *x = dp_add(ones(3, 70), ones(1));
    assert_tensor(my_drain_(x), "[[140], [140], [140]]");
    assert_same(x, ones(3, 70));
}

TEST(written_arguments_may_not_overlap) {
    dp_tensor *base = ones(4), *other = ones(3), *front = dp_narrow(base, 0, 0, 3);
    dp_tensor *repeated = dp_expand(dp_narrow(base, 0, 0, 1), DP_INTS(3));
    assert_fails(my_step_(front, front, other), DP_ERROR_ARGUMENT, "my::step_", "share elements");
    assert_fails(my_step_(front, dp_narrow(base, 0, 1, 3), other), DP_ERROR_ARGUMENT,
                 "share elements");
    assert_fails(my_step_(repeated, other, ones(3)), DP_ERROR_SHAPE, "p has", "overlap");
    assert_same(base, ones(4));
    assert_same(other, ones(3));
}

TEST(a_written_argument_has_the_shape_and_the_kind_of_its_result) {
    dp_tensor *row = ones(3), *rows = ones(2, 3), *integers = T("i64 [1, 1, 1]");
    assert_fails(my_step_(row, rows, ones(3)), DP_ERROR_SHAPE, "my::step_", "p has shape 3", "2x3");
    assert_fails(my_step_(rows, row, ones(3)), DP_ERROR_SHAPE, "m has shape 3", "2x3");
    assert_fails(my_step_(integers, row, ones(3)), DP_ERROR_DTYPE, "int64", "float32");
    assert_fails(my_step_(row, integers, ones(3)), DP_ERROR_DTYPE, "int64", "float32");
    assert_same(row, ones(3));
    assert_same(rows, ones(2, 3));
    assert_tensor(integers, "i64 [1, 1, 1]");
}

TEST(a_written_argument_keeps_its_dtype_and_later_lines_see_it_unrounded) {
    dp_tensor *p = T("f64 [1, 3]"), *m = T("bf16 [128, 1]");
    assert_ok(my_step_(p, m, T("[0.5, 1]")));
    assert_tensor(m, "bf16 [256, 3]");
    assert_tensor(p, "f64 [256.5, 9]");
}

TEST(a_division_by_zero_fails_and_on_the_cpu_writes_nothing) {
    enum { N = 100000 };
    dp_tensor *six = filled(DP_I32, DP_INTS(N), 6), *p = dp_clone(six), *m = dp_clone(six);
    dp_tensor *parts = filled(DP_I32, DP_INTS(N), 2);
    assert_ok(dp_zero_(dp_narrow(parts, 0, N - 1, 1)));
    if (device.type == DP_CPU) {
        assert_fails(my_step_ex_(p, m, six, parts), DP_ERROR_ARGUMENT, "my::step_", "by 0");
        assert_same(p, six);
        assert_same(m, six);
    } else {
        assert_ok(my_step_ex_(p, m, six, parts));
        assert_fails(dp_synchronize(device), DP_ERROR_ARGUMENT, "my::step_", "by 0");
    }
}

TEST(each_write_is_counted) {
    dp_tensor *x = leaf("[1, 2]"), *p = ones(2), *m = ones(2), *g = ones(2), *self = ones(2);
    dp_tensor *out = ones(2), *of_g = dp_sum(dp_mul(x, g));
    const dp_tensor *stale[] = {dp_mul(x, p), dp_mul(x, m), dp_mul(x, self), dp_mul(x, out)};
    assert_ok(my_step_(p, m, g));
    assert_ok(my_shift_(self, g));
    assert_ok(my_shift_out(out, g, g));
    FOR_EACH(each, stale)
    assert_fails(dp_backward(dp_sum(*each)), DP_ERROR_AUTOGRAD, "modified in place");
    assert_ok(dp_backward(of_g));
}

TEST(a_leaf_is_written_only_under_no_grad) {
    dp_tensor *x = leaf("[1, 2]"), *other = ones(2);
    assert_fails(my_step_(x, other, ones(2)), DP_ERROR_AUTOGRAD, "my::step_", "leaf");
    assert_fails(my_step_(other, x, ones(2)), DP_ERROR_AUTOGRAD, "leaf");
    assert_fails(my_step_(other, dp_view(x, DP_INTS(2)), ones(2)), DP_ERROR_AUTOGRAD, "leaf");
    assert_fails(my_shift_(x, other), DP_ERROR_AUTOGRAD, "my::shift_", "leaf");
    assert_tensor(x, "[1, 2]");
    assert_tensor(other, "[1, 1]");
    assert_false(dp_requires_grad(other));

    DP_NO_GRAD;
    assert_ok(my_step_(x, other, ones(2)));
    assert_tensor(x, "[3, 6]");
    assert_null(dp_grad_fn_name(x));
}

TEST(gradients_flow_through_writes_and_see_the_values_from_before) {
    dp_tensor *p0 = leaf("[2, 3]"), *m0 = leaf("[1, 4]"), *g = leaf("[5]");
    dp_tensor *p = dp_clone(p0), *m = dp_clone(m0);
    assert_ok(my_step_(p, m, g));
    assert_ok(dp_backward(dp_sum(dp_add(p, m))));
    assert_tensor(dp_grad(p0), "[7, 13]");
    assert_tensor(dp_grad(m0), "[6, 8]");
    assert_tensor(dp_grad(g), "[7]");
}

TEST(a_constant_that_is_written_gains_a_history) {
    dp_tensor *p = T("[2, 3]"), *g = leaf("[5, 6]");
    assert_ok(my_step_(p, ones(2), g));
    assert_tensor(dp_gradient_of(dp_sum(p), g, 0), "[2, 3]");
}

TEST(gradients_flow_through_writes_to_views_of_one_tensor) {
    dp_tensor *x = leaf("[2, 3, 1, 4, 9]"), *base = dp_clone(x);
    assert_ok(my_step_(dp_narrow(base, 0, 0, 2), dp_narrow(base, 0, 2, 2), T("[5]")));
    assert_tensor(base, "[14, 39, 7, 13, 9]");
    assert_tensor(dp_gradient_of(dp_sum(base), x, 0), "[7, 13, 6, 8, 1]");
}

TEST(a_row_is_read_before_it_is_written) {
    static const int64_t sizes[] = {2, 70, 5001, 100003};
    FOR_EACH(size, sizes) {
        FOR_EACH(how, arrangements) {
            DP_SCOPE;
            checking("rows of %d, %s", (int)*size, arrangement_name(*how));
            dp_tensor *x = arranged(whole(3, *size), *how), *weight = whole(*size);
            dp_tensor *out = arranged(ones(3, *size), *how), *expected = shifted(x, weight);
            assert_ptr_equal(my_shift_out(out, x, weight), out);
            assert_same(out, expected);
            assert_ptr_equal(my_shift_(x, weight), x);
            assert_same(x, expected);
        }
    }
}

TEST(an_out_may_be_an_input_or_empty_but_not_of_another_shape) {
    dp_tensor *x = whole(3, 70), *weight = whole(3, 70), *expected = shifted(x, weight);
    dp_tensor *column = ones(3, 1);
    assert_same(my_shift_out(ones(0), x, weight), expected);
    assert_fails(my_shift_out(column, x, weight), DP_ERROR_SHAPE, "out has shape 3x1", "3x70");
    assert_fails(my_shift_(column, weight), DP_ERROR_SHAPE, "self has shape 3x1", "3x70");
    assert_same(column, ones(3, 1));
    assert_same(my_shift_out(weight, x, weight), expected);
    expected = shifted(x, dp_select(x, 0, 0));
    assert_same(my_shift_(x, dp_select(x, 0, 0)), expected);
}

TEST(the_in_place_variant_has_gradients_and_the_out_variant_refuses_them) {
    dp_tensor *x = leaf("[1, 5, 2]"), *weight = leaf("[10, 20, 30]");
    assert_ok(dp_backward(dp_sum(my_shift_(dp_clone(x), weight))));
    assert_tensor(dp_grad(x), "[20, 27, 10]");
    assert_tensor(dp_grad(weight), "[2, 1, 5]");
    assert_fails(my_shift_out(ones(3), x, weight), DP_ERROR_AUTOGRAD, "my::shift.out");
}
