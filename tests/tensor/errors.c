/* How failures are reported and passed on. Each operator's own refusals are with its tests. */
#include "support/tensors.h"

#include <math.h>
#include <string.h>

static dp_tensor *failure(void) {
    return dp_mm(ones(2, 3), ones(4, 5));
}

#define FIRST_MESSAGE "aten::mm: self is 2x3 and mat2 is 4x5; their inner sizes must agree"

static void assert_first_message_stands(void) {
    static const char start[] = FIRST_MESSAGE " (after that, ";
    assert_error(DP_ERROR_SHAPE, start);
    assert_memory_equal(dp_error_message(), start, strlen(start));
}

#define assert_passes_on(call)                                                                     \
    (assert_fails(call, DP_ERROR_SHAPE, "aten::mm"), assert_first_message_stands())

TEST(a_message_names_the_operator_the_arguments_and_the_values) {
    assert_null(dp_addmm(ones(1), ones(2, 3), ones(4, 5)));
    assert_int_equal(dp_error_code(), DP_ERROR_SHAPE);
    assert_string_equal(dp_error_message(),
                        "aten::addmm: mat1 is 2x3 and mat2 is 4x5; their inner sizes must agree");
}

TEST(a_message_names_the_variant_that_was_called) {
    dp_tensor *a = ones(2), *b = ones(3);
    assert_fails(dp_add(a, b), DP_ERROR_SHAPE, "aten::add.Tensor: self has shape 2", "other");
    assert_fails(dp_add_(a, b), DP_ERROR_SHAPE, "aten::add_.Tensor: self has shape 2");
    assert_fails(dp_add_out(a, a, b), DP_ERROR_SHAPE, "aten::add.out: self has shape 2");
    assert_fails(dp_add(dp_require_grad(a), b), DP_ERROR_SHAPE, "aten::add.Tensor: self has");
    assert_null(strstr(dp_error_message() + 1, "aten::"));
}

TEST(a_failure_inside_a_composite_names_both_operators) {
    assert_fails(dp_linear(ones(2, 3), ones(4, 3), ones(5)), DP_ERROR_SHAPE,
                 "aten::linear: aten::addmm: ", "shape 5", "2x4");
}

TEST(a_null_argument_keeps_the_first_message) {
    dp_tensor *x = ones(2, 2);
    double number;
    assert_passes_on(dp_sum(dp_relu(dp_add(x, failure()))));
    assert_passes_on(dp_add(failure(), x));
    assert_passes_on(dp_add_(failure(), x));
    assert_passes_on(dp_add_(x, failure()));
    assert_passes_on(dp_add_out(failure(), x, x));
    assert_passes_on(dp_copy_(x, failure()));
    assert_passes_on(dp_t(failure()));
    assert_passes_on(dp_view(x, dp_sizes(failure())));
    assert_passes_on(dp_zeros(dp_sizes(failure())));
    assert_passes_on(dp_from_data(&number, DP_F64, dp_sizes(failure())));
    assert_passes_on(dp_to(failure(), as(DP_F64)));
    assert_passes_on(dp_item(failure(), &number));
    assert_passes_on(dp_to_data(failure(), &number, DP_F64, 1));
    assert_passes_on(dp_print(failure()));
    assert_passes_on(dp_require_grad(failure()));
    assert_passes_on(dp_backward(failure()));
    assert_passes_on(dp_backward_ex(leaf("1"), failure(), 0));
    assert_passes_on(dp_grad(failure()));
    assert_passes_on(dp_zero_grad(failure()));
    assert_same(x, ones(2, 2));
}

TEST(a_null_long_after_a_failure_is_named_too) {
    const dp_tensor *x = ones(1, 2), *w = ones(3, 2);
    assert_null(dp_sum(dp_relu(dp_neg(failure()))));
    assert_string_equal(dp_error_message(), FIRST_MESSAGE
                        " (after that, aten::neg: self is NULL or invalid, and lastly "
                        "aten::sum: self is NULL or invalid)");
    assert_ok(dp_linear(x, w, DP_NONE));
    assert_null(dp_relu(dp_linear(x, w, NULL)));
    assert_error(DP_ERROR_SHAPE, FIRST_MESSAGE " (after that, aten::linear: bias is NULL");
}

TEST(so_is_one_after_a_failure_that_nobody_read) {
    assert_null(dp_sum(dp_relu(failure())));
    assert_null(dp_linear(ones(1, 2), ones(3, 2), NULL));
    assert_error(DP_ERROR_SHAPE, FIRST_MESSAGE, "aten::linear: bias is NULL");
}

TEST(a_failed_size_fails_the_call_that_it_is_passed_to) {
    dp_tensor *x = ones(2, 3);
#define assert_refused(call) assert_fails(call, DP_ERROR_INDEX, "dp_size: dim is 2")
    assert_refused(dp_view(x, DP_INTS(dp_size(x, 2), 2)));
    assert_refused(dp_reshape(x, DP_INTS(dp_size(x, 2))));
    assert_refused(dp_expand(x, DP_INTS(dp_size(x, 2), 3)));
    assert_refused(dp_slice(x, 0, DP_ABSENT, dp_int(dp_size(x, 2))));
    assert_refused(dp_select(x, 0, dp_size(x, 2)));
    assert_refused(dp_div_scalar(x, dp_int(dp_size(x, 2))));
    assert_passes_on(dp_view(x, DP_INTS(dp_numel(failure()))));
    assert_refused(dp_div_scalar(x, dp_float((double)dp_size(x, 2))));
    assert_refused(dp_div_scalar(x, dp_int((int)dp_size(x, 2))));
    assert_refused(dp_slice(x, 0, dp_int(dp_size(x, 2) / 2), DP_ABSENT));
    assert_refused(dp_slice(x, 0, DP_ABSENT, dp_int(dp_size(x, 2) - 1)));
    assert_passes_on(dp_sum_dim(x, DP_INTS(dp_dim(failure()) - 1)));
    assert_shape(dp_view(x, DP_INTS(-1, 2)), 3, 2);
    assert_shape(dp_slice(x, 0, dp_int(INT64_MIN), DP_ABSENT), 2, 3);
}

TEST(after_any_other_failure_a_large_negative_integer_is_just_a_number) {
    assert_null(failure());
    assert_tensor(dp_full_ex(DP_INTS(), dp_int(-2000000000), as(DP_I64)), "i64 -2000000000");
    assert_shape(dp_slice(ones(3), 0, dp_int(-2000000000), DP_ABSENT), 3);
}

TEST(an_item_that_cannot_be_read_is_nan) {
    double value = 1;
    assert_fails(dp_item(failure(), &value), DP_ERROR_SHAPE, "dp_item");
    assert_true(isnan(value));
}

TEST(a_null_argument_outranks_whatever_else_is_wrong) {
    assert_passes_on(dp_add_ex(DP_NONE, failure(), DP_INTS(1)));
}

TEST(a_failed_bias_is_not_taken_for_no_bias) {
    assert_passes_on(dp_linear(ones(1, 2), ones(3, 2), failure()));
    assert_passes_on(dp_nll_loss_ex(ones(1, 2), T("i64 [0]"), failure(), DP_REDUCTION_SUM, -100));
}

TEST(a_null_with_no_failure_behind_it_is_named) {
    assert_fails(dp_mul(ones(1), NULL), DP_ERROR_ARGUMENT, "aten::mul.Tensor", "other is NULL");
    assert_fails(dp_backward(NULL), DP_ERROR_ARGUMENT, "dp_backward", "NULL");
}

TEST(none_is_refused_where_a_tensor_is_required) {
    assert_fails(dp_mul(DP_NONE, ones(1)), DP_ERROR_ARGUMENT, "aten::mul", "self", "DP_NONE");
    assert_fails(dp_neg_(DP_NONE), DP_ERROR_ARGUMENT, "aten::neg_", "self", "DP_NONE");
    assert_fails(dp_neg_out(DP_NONE, ones(1)), DP_ERROR_ARGUMENT, "aten::neg.out", "DP_NONE");
    assert_fails(dp_print(DP_NONE), DP_ERROR_ARGUMENT, "dp_print", "DP_NONE");
}

TEST(a_value_of_the_wrong_kind_is_refused) {
    dp_tensor *x = ones(2);
    assert_fails(dp_mul_scalar(x, DP_INTS(1, 2)), DP_ERROR_ARGUMENT, "other", "Scalar", "[1, 2]");
    assert_fails(dp_mul_scalar(x, DP_ABSENT), DP_ERROR_ARGUMENT, "other is required");
    assert_fails(dp_view(x, dp_float(2)), DP_ERROR_ARGUMENT, "aten::view", "size", "2.0");
    assert_fails(dp_view(x, dp_int_list(NULL, 2)), DP_ERROR_ARGUMENT, "aten::view", "size");
    assert_fails(dp_argmax_ex(x, dp_float(0), false), DP_ERROR_ARGUMENT, "dim", "0.0");
    assert_fails(dp_sum_ex(x, (dp_dtype)99), DP_ERROR_ARGUMENT, "aten::sum", "dtype 99");
    assert_fails(dp_clone_ex(x, (dp_memory_format)9), DP_ERROR_ARGUMENT, "memory format 9");
    assert_fails(dp_to(x, (dp_options){.layout = (dp_layout)7}), DP_ERROR_ARGUMENT, "layout 7");
}

TEST(a_device_that_is_not_there_is_named) {
    const struct {
        dp_device device;
        const char *text;
    } cases[] = {{{DP_CPU, 1}, "cpu:1"},
                 {{DP_CUDA, 99}, "cuda:99"},
                 {{DP_CUDA, -1}, "cuda:-1"},
                 {{DP_PRIVATE_USE_1, 0}, "privateuseone:0"},
                 {{(dp_device_type)77, 0}, "device type 77"}};
    FOR_EACH(each, cases) {
        const dp_options options = {.device = each->device};
        assert_fails(dp_ones_ex(DP_INTS(1), options), DP_ERROR_DEVICE, "aten::ones", each->text);
        assert_fails(dp_to(ones(1), options), DP_ERROR_DEVICE, "dp_to", each->text);
        assert_fails(dp_synchronize(each->device), DP_ERROR_DEVICE, each->text);
    }
}

TEST(what_a_failed_accessor_gives_fails_the_next_call) {
    dp_tensor *x = T("[1]"), *failed = failure();
    assert_null(dp_ones_ex(DP_INTS(1), dp_options_of(failed)));
    assert_null(dp_to(x, (dp_options){.device = dp_device_of(failed)}));
    assert_null(dp_sum_ex(x, dp_dtype_of(failed)));
    assert_null(dp_from_data((float[]){1}, dp_dtype_of(failed), DP_INTS(1)));
    assert_first_message_stands();
}

TEST(accessors_give_their_failure_value) {
    dp_tensor *failed = failure();
    assert_int_equal(dp_dim(failed), (int)DP_INVALID_SIZE);
    assert_int_equal(dp_numel(failed), DP_INVALID_SIZE);
    assert_int_equal(dp_size(failed, 0), DP_INVALID_SIZE);
    assert_int_equal(dp_stride(failed, 0), DP_INVALID_SIZE);
    assert_int_equal(dp_dtype_of(failed), DP_INVALID_DTYPE);
    assert_int_equal(dp_device_of(failed).type, DP_INVALID_DEVICE);
    assert_null(dp_data(failed));
    assert_false(dp_is_contiguous(failed) || dp_requires_grad(failed) || dp_has_grad(failed));
    assert_first_message_stands();

    assert_int_equal(dp_size(ones(2, 3), 2), DP_INVALID_SIZE);
    assert_error(DP_ERROR_INDEX, "dp_size", "dim is 2", "-2 to 1");
    assert_int_equal(dp_stride(T("1"), 0), DP_INVALID_SIZE);
    assert_error(DP_ERROR_INDEX, "dp_stride", "no dimensions");
}

TEST(an_error_stays_until_the_next_or_until_it_is_cleared) {
    assert_null(failure());
    assert_ok(dp_neg(ones(1)));
    assert_string_equal(dp_error_message(), FIRST_MESSAGE);
    assert_null(dp_select(ones(1), 3, 0));
    assert_error(DP_ERROR_INDEX, "aten::select");
    dp_error_clear();
    assert_int_equal(dp_error_code(), DP_OK);
    assert_string_equal(dp_error_message(), "");
}

static void *fail_otherwise(void *codes) {
    ((dp_status *)codes)[0] = dp_error_code();
    if (!dp_find("aten::nothing")) ((dp_status *)codes)[1] = dp_error_code();
    return NULL;
}

TEST(each_thread_has_its_own_error) {
    dp_status codes[] = {DP_ERROR_BACKEND, DP_OK};
    assert_null(failure());
    run_on_thread(fail_otherwise, codes, 0);
    assert_int_equal(codes[0], DP_OK);
    assert_int_equal(codes[1], DP_ERROR_NOT_FOUND);
    assert_string_equal(dp_error_message(), FIRST_MESSAGE);
}
