/* Shared implementations, meta functions of operators that write, orders of dimensions, and
 * formulas over lists and buffers. */
#include "my_ops_kernels.h"
#include "support/tensors.h"

static const dp_tensor *seen_output;
static int inner_calls;

dp_status add_rows_meta(const dp_tensor *self, DP_UNUSED dp_tensors rows, double scale) {
    if (scale < 0) return DP_FAIL(DP_ERROR_ARGUMENT, "scale is negative");
    return dp_check_dtype("self", dp_dtype_of(self), DP_FLOATING_DTYPES);
}

dp_status add_rows_impl(dp_tensor *self, dp_tensors rows, double scale, add_row_stub *kernel) {
    for (int i = 0; i < rows.count; i++)
        if (rows.tensors[i] != DP_NONE) DP_TRY(kernel(self, rows.tensors[i], scale));
    return DP_OK;
}

dp_status add_row(dp_tensor *self, const dp_tensor *row, double scale) {
    inner_calls++;
    return dp_status_of(dp_add_ex_(self, row, dp_float(scale)));
}

dp_status bump_meta(DP_UNUSED const dp_tensor *self) {
    return DP_OK;
}

dp_status bump(dp_tensor *self) {
    return dp_status_of(dp_add_scalar_(self, dp_int(1)));
}

struct fill_job {
    dp_tensor *out;
    int value;
};

dp_tensor *sevens_impl(const dp_tensor *self, repeat_fill_stub *kernel) {
    const struct fill_job job = {dp_empty_like(self), 7};
    return kernel(&job) == DP_OK ? job.out : NULL;
}

dp_status repeat_fill(const struct fill_job *job) {
    return dp_status_of(dp_fill_(job->out, dp_int(job->value)));
}

dp_status in_order_meta(dp_spec *out, const dp_tensor *self, dp_ints order) {
    *out = dp_spec_of(dp_peek_sizes(self), dp_dtype_of(self));
    dp_set_dim_order(out, order);
    return DP_OK;
}

dp_status in_order(dp_tensor *out, const dp_tensor *self, DP_UNUSED dp_ints order) {
    seen_output = out;
    return same_order(out, self);
}

dp_status same_order_meta(dp_spec *out, const dp_tensor *self) {
    *out = dp_spec_like(self, dp_dtype_of(self));
    return DP_OK;
}

dp_status same_order(dp_tensor *out, const dp_tensor *self) {
    return dp_status_of(dp_copy_(out, self));
}

dp_tensor *scaled_by(const dp_tensor *self, dp_tensors factors) {
    dp_tensor *product = dp_clone(self);
    for (int i = 0; i < factors.count; i++)
        if (factors.tensors[i] != DP_NONE) product = dp_mul(product, factors.tensors[i]);
    return product;
}

dp_status running_meta(dp_spec *out, dp_spec *before, const dp_tensor *self, const dp_tensor *mean,
                       DP_UNUSED const dp_tensor *count) {
    *out = dp_spec_like(self, dp_dtype_of(self));
    *before = dp_spec_like(mean, dp_dtype_of(mean));
    return DP_OK;
}

/* It reads self after its write, so it relies on their being apart. */
dp_status running(dp_tensor *out, dp_tensor *before, const dp_tensor *self, dp_tensor *mean,
                  dp_tensor *count) {
    DP_TRY(dp_status_of(dp_copy_(before, mean)));
    DP_TRY(dp_status_of(dp_copy_(mean, dp_mean(self))));
    if (count != DP_NONE) DP_TRY(dp_status_of(dp_add_scalar_(count, dp_int(1))));
    return dp_status_of(dp_copy_(out, dp_mul(self, before)));
}

static dp_tensor *on_meta(const dp_tensor *tensor) {
    return dp_to(tensor, (dp_options){.device = dp_meta()});
}

TEST(an_in_place_operator_runs_its_inner_kernel_and_gives_its_target) {
    dp_tensor *x = T("[[1, 2], [3, 4]]");
    assert_ptr_equal(my_add_rows_ex_(x, DP_TENSORS(T("[1, 2]"), DP_NONE, T("[3, 3]")), 10), x);
    assert_tensor(x, "[[41, 52], [43, 54]]");
}

TEST(the_functional_and_out_variants_leave_the_input_alone) {
    const dp_tensor *x = dp_t(T("[[1, 2], [3, 4]]")), *row = T("[10, 20]");
    dp_tensor *out = T("[[0, 0], [0, 0]]");
    assert_tensor(my_add_rows(x, DP_TENSORS(row)), "[[11, 23], [12, 24]]");
    assert_tensor(my_add_rows_out(out, x, DP_TENSORS(row, row)), "[[21, 43], [22, 44]]");
    assert_tensor(x, "[[1, 3], [2, 4]]");
}

TEST(the_functional_variant_has_the_derivative_and_the_autocast_policy) {
    dp_tensor *x = leaf("[1, 2]");
    assert_ok(dp_backward(dp_sum(dp_mul(my_add_rows(x, DP_TENSORS(T("[5, 5]"))), T("[3, 4]")))));
    assert_tensor(dp_grad(x), "[3, 4]");
    const dp_tensor *narrow = dp_to(T("[1, 2]"), (dp_options){.dtype = DP_BF16});
    DP_AUTOCAST(device.type, DP_BF16);
    assert_int_equal(dp_dtype_of(my_add_rows(narrow, DP_TENSORS(T("[5, 5]")))), DP_F32);
}

TEST(the_functional_variant_of_an_operator_without_a_gradient_has_none) {
    const dp_tensor *bumped = my_bump(leaf("[1, 2]"));
    assert_tensor(bumped, "[2, 3]");
    assert_false(dp_requires_grad(bumped));
}

TEST(a_sparse_tensor_cannot_be_written) {
    assert_fails(my_bump_(dp_to_sparse(T("[1, 2]"))), DP_ERROR_UNSUPPORTED, "self is sparse");
}

TEST(the_meta_function_refuses_before_any_write_and_alone_serves_the_meta_device) {
    dp_tensor *x = T("[1, 2]");
    inner_calls = 0;
    assert_fails(my_add_rows_ex_(x, DP_TENSORS(x), -1), DP_ERROR_ARGUMENT, "scale is negative");
    assert_fails(my_add_rows_ex_(on_meta(x), DP_TENSORS(on_meta(x)), -1), DP_ERROR_ARGUMENT,
                 "scale is negative");
    assert_ok(my_add_rows_(on_meta(x), DP_TENSORS(on_meta(x))));
    assert_int_equal(inner_calls, 0);
    assert_tensor(x, "[1, 2]");
}

TEST(an_input_that_overlaps_the_target_is_read_as_it_was) {
    dp_tensor *x = T("[[1, 2], [3, 4]]");
    const dp_tensor *first = dp_select(x, 0, 0);
    assert_tensor(my_add_rows_(x, DP_TENSORS(first, first)), "[[3, 6], [5, 8]]");
    x = T("[1, 3]");
    assert_tensor(my_running(x, dp_select(x, 0, 0), DP_NONE).out, "[1, 3]");
    assert_tensor(x, "[2, 3]");
}

TEST(written_elements_may_not_overlap) {
    dp_tensor *x = T("[1, 2]"), *one = T("1");
    assert_fails(my_add_rows_(dp_expand(x, DP_INTS(2, 2)), DP_TENSORS(x)), DP_ERROR_SHAPE,
                 "self has shape 2x2 and strides [0, 1], so its elements overlap");
    assert_fails(my_running(x, one, one).out, DP_ERROR_ARGUMENT,
                 "mean and count are both written, but share elements");
}

TEST(a_write_is_counted_even_if_the_kernel_calls_no_operator) {
    dp_tensor *weight = leaf("[1, 2]"), *x = T("[3, 4]");
    const dp_tensor *loss = dp_sum(dp_mul(weight, x));
    assert_ok(my_add_rows_(x, DP_TENSORS(DP_NONE)));
    assert_fails(dp_backward(loss), DP_ERROR_AUTOGRAD, "has since been modified in place");
}

TEST(a_shared_implementation_needs_no_meta_function) {
    assert_tensor(my_sevens(T("[1, 2]")), "[7, 7]");
}

TEST(a_result_has_the_order_that_its_meta_function_asks_for) {
    const dp_tensor *x = sample(DP_F32, DP_INTS(2, 3, 4, 5), 0, 1);
    const dp_tensor *last = my_in_order(x, DP_INTS(0, 2, 3, 1));
    assert_strides(last, 60, 1, 15, 3);
    assert_same(last, x);
    assert_strides(my_in_order(on_meta(x), DP_INTS(3, 2, 1, 0)), 1, 2, 6, 24);
    assert_same(my_in_order(dp_sum(x), DP_INTS()), dp_sum(x));
}

TEST(an_out_is_written_directly_only_if_it_has_that_order) {
    const dp_tensor *x = T("[[1, 2, 3], [4, 5, 6]]");
    dp_tensor *rows = dp_zeros_like(x), *columns = dp_t(dp_contiguous(dp_t(rows)));
    dp_tensor *empty = dp_empty_ex(DP_INTS(0), dp_options_of(x), DP_ANY_FORMAT);
    assert_same(my_in_order_out(columns, x, DP_INTS(1, 0)), x);
    assert_ptr_equal(seen_output, columns);
    assert_same(my_in_order_out(rows, x, DP_INTS(1, 0)), x);
    assert_ptr_not_equal(seen_output, rows);
    assert_strides(rows, 3, 1);
    assert_same(my_in_order_out(empty, x, DP_INTS(1, 0)), x);
    assert_strides(empty, 1, 2);
}

TEST(an_order_names_each_dimension_once) {
    const dp_tensor *x = T("[[1, 2]]");
    const dp_ints orders[] = {DP_INTS(0, 0),
                              DP_INTS(1),
                              DP_INTS(0, 2),
                              DP_INTS(-1, 0),
                              DP_INTS(256, 1),
                              DP_INTS(0, 1, 2),
                              DP_INTS(0, 1, 2, 3, 4, 5, 6, 7, 8)};
    for (int i = 0; i < DP_COUNT(orders); i++)
        assert_fails(my_in_order(x, orders[i]), DP_ERROR_BACKEND,
                     "does not name each of the result's 2 dimensions once");
}

TEST(a_result_can_follow_an_inputs_order) {
    const dp_tensor *x = sample(DP_F32, DP_INTS(2, 4, 6, 3), 0, 1);
    const dp_tensor *last = dp_permute(x, DP_INTS(0, 3, 1, 2));
    assert_strides(my_same_order(x), 72, 18, 3, 1);
    assert_strides(my_same_order(last), 72, 1, 18, 3);
    assert_strides(my_same_order(dp_narrow(last, 3, 0, 2)), 24, 1, 6, 3);
    const dp_tensor *thin = dp_narrow(last, 2, 0, 1);
    check_strides(HERE, my_same_order(thin), dp_peek_strides(dp_neg(thin)));
    assert_same(my_same_order(thin), thin);
}

TEST(a_formula_gets_a_list_with_its_gaps) {
    dp_tensor *x = leaf("[1, 2]"), *first = T("[2, 3]");
    const dp_tensor *y = my_scaled_by(x, DP_TENSORS(first, DP_NONE, T("[10, 100]")));
    assert_ok(dp_backward(dp_sum(y)));
    assert_tensor(dp_grad(x), "[20, 300]");

    y = my_scaled_by(x, DP_TENSORS(DP_NONE, first));
    assert_ok(dp_zero_(first));
    assert_fails(dp_backward(dp_sum(y)), DP_ERROR_AUTOGRAD, "has since been modified in place");
    assert_false(dp_requires_grad(my_scaled_by(first, DP_TENSORS(x))));
}

TEST(a_formula_sees_a_buffer_as_it_was_before_the_call) {
    dp_tensor *x = leaf("[2, 4]"), *mean = T("5"), *count = T("0");
    const dp_tensor *first = my_running(x, mean, count).out;
    const dp_tensor *second = my_running(x, mean, DP_NONE).out;
    assert_tensor(mean, "3");
    assert_tensor(count, "1");
    assert_false(dp_requires_grad(mean));
    assert_ok(dp_backward(dp_sum(dp_add(first, second))));
    assert_tensor(dp_grad(x), "[8, 8]");
}

TEST(a_buffer_that_needs_gradients_is_refused) {
    dp_tensor *mean = leaf("5");
    assert_fails(my_running(T("[2, 4]"), mean, DP_NONE).out, DP_ERROR_AUTOGRAD,
                 "mean requires gradients");
    assert_tensor(mean, "5");
    DP_NO_GRAD;
    assert_ok(my_running(T("[2, 4]"), mean, DP_NONE).out);
    assert_tensor(mean, "3");
}
