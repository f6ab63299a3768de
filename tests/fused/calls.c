/* Calls of pointwise and rowwise entries: their errors, the Meta device, and the tools. */
#include "my_ops.h"
#include "support/tools.h"

#define variable(...) dp_require_grad(sample(DP_F32, DP_INTS(__VA_ARGS__), 0.5, 2))

static dp_tensor *on_meta(dp_dtype dtype, dp_ints sizes) {
    return dp_zeros_ex(sizes, (dp_options){.dtype = dtype, .device = dp_meta()});
}

TEST(each_result_has_its_own_shape) {
    const my_norm_result y = my_norm(T("[[0, 5], [2, -3]]"), T("[1, 2]"), T("[5, 10]"));
    assert_tensor(y.h, "[[1, 7], [3, -1]]");
    assert_tensor(y.power, "[[25], [5]]");
    assert_close(y.out, "[[1, 14], [6.7082039, -4.4721360]]");
}

TEST(operands_that_do_not_broadcast_are_named) {
    assert_fails(my_norm(ones(2, 3), ones(3), ones(4)).out, DP_ERROR_SHAPE, "my::norm",
                 "weight has shape 4", "broadcast");
}

TEST(a_failed_call_has_no_results_and_a_failed_operand_keeps_its_message) {
    const my_norm_result y = my_norm(ones(2), dp_mm(ones(2, 3), ones(2, 3)), ones(2));
    assert_true(!y.out && !y.h && !y.power);
    assert_error(DP_ERROR_SHAPE, "aten::mm");
}

TEST(an_empty_row_has_no_maximum) {
    assert_fails(my_shift(ones(2, 0), ones(1)), DP_ERROR_SHAPE, "my::shift", "amax", "empty");
    assert_shape(my_shift(ones(0, 2), ones(1)), 0, 2);
}

TEST(an_index_needs_its_dimension) {
    assert_tensor(my_tag(T("i32 [1, 2]"), T("i32 [[1], [2]]")), "i64 [[2, 4], [5, 9]]");
    assert_fails(my_tag(T("i32 [1, 2]"), T("i32 1")), DP_ERROR_INDEX, "my::tag", "-2");
}

TEST(bit_operations_need_integers) {
    assert_fails(my_tag(ones(1, 2), T("i32 1")), DP_ERROR_DTYPE, "my::tag", "x is float32");
    assert_fails(my_tag(T("i32 [[1]]"), T("f64 [1]")), DP_ERROR_DTYPE, "bits is float64");
}

TEST(the_meta_device_gives_shapes_and_dtypes) {
    dp_tensor *x = dp_require_grad(on_meta(DP_BF16, DP_INTS(2, 1, 5)));
    dp_tensor *weight = dp_require_grad(on_meta(DP_F32, DP_INTS(3, 5)));
    const my_norm_result y = my_norm(x, x, weight);
    assert_shape(y.out, 2, 3, 5);
    assert_shape(y.h, 2, 3, 5);
    assert_shape(y.power, 2, 3, 1);
    assert_int_equal(dp_device_of(y.out).type, dp_meta().type);
    assert_int_equal(dp_dtype_of(y.out), DP_F32);
    assert_int_equal(dp_dtype_of(y.h), DP_BF16);
    assert_int_equal(dp_dtype_of(y.power), DP_BF16);
    assert_ok(dp_backward(dp_sum(y.out)));
    assert_shape(dp_grad(x), 2, 1, 5);
    assert_shape(dp_grad(weight), 3, 5);
}

TEST(the_meta_device_makes_the_same_checks) {
    dp_tensor *row = on_meta(DP_F32, DP_INTS(3)), *rows = on_meta(DP_F32, DP_INTS(2, 3));
    dp_tensor *empty = on_meta(DP_F32, DP_INTS(0)), *integers = on_meta(DP_I32, DP_INTS(3));
    assert_ok(my_step_(rows, dp_clone(rows), row));
    assert_shape(my_noisy(row, rows).second, 2, 3);
    assert_fails(my_step_(row, rows, row), DP_ERROR_SHAPE, "p has shape 3", "2x3");
    assert_fails(my_shift(empty, empty), DP_ERROR_SHAPE, "empty");
    assert_fails(my_tag(integers, integers), DP_ERROR_INDEX, "-2");
    assert_fails(my_tag(rows, integers), DP_ERROR_DTYPE, "float32");
}

TEST(one_kernel_gives_all_the_gradients) {
    dp_tensor *x = variable(40, 30), *residual = variable(40, 30), *weight = variable(30);
    dp_tensor *grad = ones(40, 30), *gradients[3];
    const my_norm_result y = my_norm(x, residual, weight);
    use_tools();
    assert_ok(dp_set_trace_file(scratch_file()));
    assert_ok(dp_set_trace(1));
    assert_ok(dp_gradients(DP_TENSORS(y.out, y.h), DP_TENSORS(grad, grad),
                           DP_TENSORS(x, residual, weight), 0, gradients));
    assert_ok(dp_set_trace(0));
    checking("%s", scratch_text());
    assert_int_equal(count_in(scratch_text(), " my::"), 1);
    assert_in_range(count_in(scratch_text(), "aten::sum"), 0, 1); /* of the chunks' sums */
    static const char *const arithmetic[] = {"aten::mul", "aten::add"};
    FOR_EACH(name, arithmetic) assert_int_equal(count_in(scratch_text(), *name), 0);
    assert_shape(gradients[2], 30);
}

TEST(backward_notices_that_an_input_has_changed) {
    dp_tensor *weight = ones(3), *loss = dp_sum(my_shift(variable(2, 3), weight));
    assert_ok(dp_zero_(weight));
    assert_fails(dp_backward(loss), DP_ERROR_AUTOGRAD, "modified in place");
}

TEST(the_entries_pass_opcheck_and_gradcheck) {
    assert_ok(my_register());
    const struct {
        const char *name;
        dp_tensors tensors;
    } samples[] = {
        {"my::norm", DP_TENSORS(variable(2, 5), variable(2, 1), variable(5))},
        {"my::shift", DP_TENSORS(variable(2, 5), variable(2, 1))},
        {"my::shift_", DP_TENSORS(variable(2, 5), variable(5))},
        {"my::step_", DP_TENSORS(variable(2, 3), variable(2, 3), variable(3))},
        {"my::noisy", DP_TENSORS(variable(2, 3), variable(3))},
        {"my::jitter", DP_TENSORS(variable(2, 5))},
    };
    FOR_EACH(each, samples) {
        checking("%s", each->name);
        dp_value arguments[3];
        const int count = (int)each->tensors.count;
        for (int i = 0; i < count; i++) arguments[i] = dp_tensor_value(each->tensors.tensors[i]);
        assert_ok(dp_opcheck(dp_find(each->name), arguments, count));
        assert_ok(dp_gradcheck(dp_find(each->name), arguments, count));
    }
}

TEST(narrow_integers_are_reduced_in_int64) {
    const my_count_result counts = my_count(dp_mul(ones(2, 70), T("[[100], [-300]]")));
    assert_tensor(counts.positions, "i64 [[2415], [2415]]");
    assert_tensor(counts.bytes, "i64 [[7000], [-3080]]");
    assert_tensor(counts.least, "i16 [[100], [-300]]");
}

TEST(inverting_flips_the_bits_of_an_integer_and_negates_a_bool) {
    const my_flip_result bytes = my_flip(T("u8 [0, 5, 255]"), T("i32 [1, -6, 0]"));
    assert_tensor(bytes.inverse, "u8 [255, 250, 0]");
    assert_tensor(bytes.neither, "i32 [-2, 0, -256]");
    const my_flip_result bools = my_flip(T("bool [0, 0, 1, 1]"), T("bool [0, 1, 0, 1]"));
    assert_tensor(bools.inverse, "bool [1, 1, 0, 0]");
    assert_tensor(bools.neither, "bool [1, 0, 0, 0]");
    assert_tensor(my_flip(T("bool [1]"), T("i8 [1]")).neither, "i8 [-3]");
    assert_fails(my_flip(ones(2), T("i8 [1]")).inverse, DP_ERROR_DTYPE, "my::flip", "float32");
}

TEST(an_inverted_mask_reaches_callers_and_gradients) {
    const dp_tensor *a = T("bool [0, 0, 1]"), *b = T("bool [0, 1, 1]");
    for (int flags = 0; flags <= DP_CREATE_GRAPH; flags += DP_CREATE_GRAPH) {
        dp_tensor *x = dp_require_grad(T("[3, 4, 5]")), *y = my_unless_both(x, a, b), *gradient;
        assert_tensor(y, "[9, 0, 0]");
        assert_ok(
            dp_gradients(DP_TENSORS(y), DP_TENSORS(ones(3)), DP_TENSORS(x), flags, &gradient));
        assert_tensor(gradient, "[6, 0, 0]");
    }
}

TEST(a_bound_that_is_a_tensor_shares_the_gradient_at_a_tie_and_at_nan) {
    dp_tensor *x = dp_require_grad(T("[[1, nan], [1, -3]]")), *found[2];
    dp_tensor *y = dp_require_grad(T("[[0, 0], [1, 0]]"));
    assert_ok(dp_gradients(DP_TENSORS(my_at_least(x, y)), DP_TENSORS(ones(2, 2)), DP_TENSORS(x, y),
                           0, found));
    assert_tensor(found[0], "[[3, 3], [0.5, 0]]");
    assert_tensor(found[1], "[[1, 1], [0.5, 1]]");
}

/* With any other number of lanes, a 1 would be added to 2^60 and lost. */
TEST(every_instruction_set_adds_in_the_same_order) {
    if (device.type != DP_CPU) skip_because("it concerns the CPU's loops");
    dp_tensor *x = ones(35);
    assert_true(dp_fill_(dp_narrow(x, 0, 0, 1), dp_float(0x1p60)));
    assert_true(dp_fill_(dp_narrow(x, 0, 16, 1), dp_float(-0x1p60)));
    assert_tensor(my_drain_(x), "[33]");
}
