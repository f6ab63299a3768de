/* Each kind of result comes back from its kernel, owned as the design says. */
#include "my_ops_kernels.h"
#include "support/tensors.h"

dp_status length(const dp_tensor *self, int64_t *result) {
    if (dp_dim(self) == 0) return DP_FAIL(DP_ERROR_SHAPE, "self has no dimensions");
    *result = dp_size(self, 0);
    return DP_OK;
}

dp_status facts(const dp_tensor *self, double *half, bool *is_empty, dp_scalar *first,
                dp_dtype *dtype) {
    *half = (double)dp_numel(self) / 2;
    *is_empty = dp_numel(self) == 0;
    *dtype = dp_dtype_of(self);
    return dp_local_scalar_dense(dp_select(self, 0, 0), first);
}

dp_tensors rows(const dp_tensor *self) {
    return dp_new_list(DP_TENSORS(dp_select(self, 0, 0), dp_select(self, 0, 1)));
}

dp_tensor *first_row(const dp_tensor *self) {
    return dp_select(self, 0, 0);
}

my_mixed_result mixed(const dp_tensor *self) {
    return (my_mixed_result){twice(self), dp_numel(self), rows(dp_clone(self))};
}

dp_tensor *unchanged(const dp_tensor *self) {
    return dp_contiguous(self);
}

dp_tensor *twice(const dp_tensor *self) {
    return dp_add(self, self);
}

my_twice_and_sum_result twice_and_sum(const dp_tensor *self) {
    return (my_twice_and_sum_result){twice(self), dp_sum(self)};
}

dp_status scaled_meta(dp_spec *out, const dp_tensor *self, DP_UNUSED double by) {
    *out = dp_spec_of(dp_sizes(self), dp_dtype_of(self));
    return dp_check_dtype("self", out->dtype, DP_FLOATING_DTYPES);
}

/* It writes before it reads, and so relies on an output that overlaps no input. */
dp_status scaled_kernel(dp_tensor *out, const dp_tensor *self, double by) {
    if (!dp_is_contiguous(out)) return DP_FAIL(DP_ERROR_SHAPE, "out is not contiguous");
    return dp_status_of(dp_mul_(dp_fill_(out, dp_float(by)), self));
}

dp_status both_signs_meta(dp_spec *plus, dp_spec *minus, const dp_tensor *self) {
    DP_TRY(scaled_meta(plus, self, 1));
    *minus = *plus;
    return DP_OK;
}

dp_status both_signs_kernel(dp_tensor *plus, dp_tensor *minus, const dp_tensor *self) {
    DP_TRY(scaled_kernel(plus, self, 1));
    return scaled_kernel(minus, self, -1);
}

dp_status sevens_meta(dp_spec *out, int64_t count, dp_options options) {
    *out = dp_spec_of(DP_INTS(count), options.dtype ? options.dtype : DP_F32);
    return DP_OK;
}

dp_status sevens_kernel(dp_tensor *out, DP_UNUSED int64_t count, DP_UNUSED dp_options options) {
    return dp_status_of(dp_fill_(out, dp_int(7)));
}

dp_tensor *total_out(dp_tensor *out, const dp_tensor *self) {
    return dp_copy_(out, dp_sum(self));
}

static const dp_value *results_by_name(const char *name, const dp_tensor *self) {
    static dp_value results[DP_MAX_RESULTS];
    const dp_value argument = dp_tensor_value(self);
    assert_ok(my_register());
    assert_ok(dp_call(dp_find(name), &argument, 1, results, DP_MAX_RESULTS));
    return results;
}

TEST(a_number_comes_through_an_out_parameter) {
    int64_t count = -1;
    assert_fails(my_length(T("1"), &count), DP_ERROR_SHAPE, "my::length: self has no dimensions");
    assert_fails(my_length(ones(3), NULL), DP_ERROR_ARGUMENT, "my::length", "result is NULL");
    assert_int_equal(count, -1);
    assert_ok(my_length(ones(3, 2), &count));
    assert_int_equal(count, 3);
    assert_string_equal(dp_value_text(*results_by_name("my::length", ones(4))).text, "4");
}

TEST(several_numbers_come_through_several) {
    for (int call = 0; call < 2; call++) {
        double half = 0;
        bool is_empty = true;
        dp_scalar first = DP_ABSENT;
        dp_dtype dtype = DP_ANY_DTYPE;
        assert_ok(my_facts(T("i16 [5, 6, 7]"), &half, &is_empty, &first, &dtype));
        assert_true(half == 1.5 && !is_empty && dtype == DP_I16);
        assert_string_equal(dp_value_text(first).text, "5");
    }
    const dp_value *results = results_by_name("my::facts", T("[5, 6, 7]"));
    static const char *const expected[] = {"1.5", "false", "5.0", "float32"};
    for (int i = 0; i < 4; i++) assert_string_equal(dp_value_text(results[i]).text, expected[i]);
}

TEST(a_list_of_views) {
    dp_tensor *x = T("[[1, 2], [3, 4]]");
    const dp_tensors typed = my_rows(x), named = *results_by_name("my::rows", x);
    assert_ok(dp_neg_(x));
    assert_int_equal(typed.count, 2);
    assert_tensor(typed.tensors[0], "[-1, -2]");
    assert_int_equal(named.count, 2);
    assert_tensor(named.tensors[1], "[-3, -4]");
    dp_release_list(typed);
}

TEST(a_failed_list_has_a_negative_count) {
    assert_int_equal(my_rows(ones(1, 2)).count, -1);
    assert_error(DP_ERROR_INDEX, "my::rows");
}

TEST(a_composite_is_differentiated_through_its_calls) {
    dp_tensor *x = leaf("[[1, 2], [3, 4]]");
    assert_ok(dp_backward(dp_sum(dp_mul(my_twice(my_first_row(x)), my_rows(x).tensors[1]))));
    assert_tensor(dp_grad(x), "[[6, 8], [2, 4]]");
}

TEST(a_struct_holds_results_of_several_kinds) {
    for (int call = 0; call < 2; call++) {
        const my_mixed_result typed = my_mixed(T("[1, 2, 3]"));
        assert_tensor(typed.doubled, "[2, 4, 6]");
        assert_int_equal(typed.count, 3);
        assert_tensor(typed.rows.tensors[1], "2");
    }
    const dp_value *named = results_by_name("my::mixed", T("[4, 5]"));
    assert_tensor(named[0].tensor, "[8, 10]");
    assert_int_equal(named[1].integer, 2);
    assert_tensor(named[2].tensors[0], "4");
}

TEST(one_failed_result_fails_them_all) {
    const my_mixed_result result = my_mixed(T("[1]"));
    assert_error(DP_ERROR_INDEX, "my::mixed");
    assert_null(result.doubled);
    assert_int_equal(result.rows.count, -1);
}

TEST(a_composite_has_in_place_and_out_forms) {
    dp_tensor *x = T("[1, 2]"), *out = T("f64 []");
    assert_ptr_equal(my_twice_(x), x);
    assert_ptr_equal(my_twice_out(out, x), out);
    assert_tensor(x, "[2, 4]");
    assert_tensor(out, "f64 [4, 8]");
}

TEST(the_in_place_form_of_a_composite_is_recorded) {
    dp_tensor *x = leaf("[1, 2]");
    assert_ok(dp_backward(dp_sum(my_twice_(dp_mul(x, x)))));
    assert_tensor(dp_grad(x), "[4, 8]");
    assert_fails(my_twice_(x), DP_ERROR_AUTOGRAD, "my::twice_", "leaf");
}

TEST(an_out_form_with_several_results) {
    dp_tensor *doubled = T("[0, 0]"), *sum = T("[]");
    const my_twice_and_sum_out_result result = my_twice_and_sum_out(doubled, sum, T("[1, 2]"));
    assert_ptr_equal(result.result0, doubled);
    assert_ptr_equal(result.result1, sum);
    assert_tensor(doubled, "[2, 4]");
    assert_tensor(sum, "3");
}

TEST(no_out_is_written_unless_each_can_be) {
    dp_tensor *first = T("[0, 0]");
    const dp_tensor *x = T("[1, 2]");
    assert_fails(my_both_signs_out(first, ones(3), x).plus, DP_ERROR_SHAPE, "my::both_signs.out");
    assert_fails(my_both_signs_out(first, T("i32 [0, 0]"), x).plus, DP_ERROR_DTYPE, "int32");
    assert_fails(my_both_signs_out(first, first, x).plus, DP_ERROR_ARGUMENT, "the same out");
    assert_tensor(first, "[0, 0]");
    assert_tensor(my_both_signs_out(first, ones(2), x).minus, "[-1, -2]");
    assert_tensor(first, "[1, 2]");
}

TEST(a_kernel_with_a_meta_function_gets_a_safe_output) {
    FOR_EACH(how, arrangements) {
        checking("%s", arrangement_name(*how));
        dp_tensor *x = arranged(T("[[1, 2], [3, 4]]"), *how), *out = arranged(ones(2, 2), *how);
        assert_tensor(my_scaled(x), "[[2, 4], [6, 8]]");
        assert_ptr_equal(my_scaled_out_ex(out, x, -1), out);
        assert_ptr_equal(my_scaled_ex_(x, 3), x);
        assert_tensor(out, "[[-1, -2], [-3, -4]]");
        assert_tensor(x, "[[3, 6], [9, 12]]");
    }
}

TEST(a_meta_function_refuses_for_every_form) {
    dp_tensor *x = T("i32 [1]");
    assert_fails(my_scaled(x), DP_ERROR_DTYPE, "my::scaled: self", "int32");
    assert_fails(my_scaled_(x), DP_ERROR_DTYPE, "my::scaled_: self");
    assert_fails(my_both_signs(x).minus, DP_ERROR_DTYPE, "my::both_signs: self");
}

TEST(a_meta_function_serves_the_meta_device) {
    const dp_options shape_only = {.dtype = DP_F16, .device = dp_meta()};
    const dp_tensor *minus = my_both_signs(my_scaled(my_sevens_ex(3, shape_only))).minus;
    assert_shape(minus, 3);
    assert_int_equal(dp_dtype_of(minus), DP_F16);
    assert_int_equal(dp_device_of(minus).type, DP_META);
}

TEST(a_factory_takes_its_device_from_its_options) {
    assert_tensor(my_sevens_ex(2, as(DP_I8)), "i8 [7, 7]");
    assert_same(my_sevens(1), on_cpu("[7]"));
    assert_fails(my_sevens(-1), DP_ERROR_SHAPE, "my::sevens", "-1");
}

TEST(a_declared_out_comes_first_in_c_and_last_by_name) {
    dp_tensor *out = T("0");
    assert_ptr_equal(my_total_out(out, T("[1, 2]")), out);
    assert_tensor(out, "3");
    const dp_value arguments[] = {dp_tensor_value(T("[3, 4]")), dp_tensor_value(out)};
    dp_value result;
    assert_ok(my_register());
    assert_ok(dp_call(dp_find("my::total.out"), arguments, 2, &result, 1));
    assert_ptr_equal(result.tensor, out);
    assert_tensor(out, "7");
}

TEST(a_result_is_not_its_argument_unless_the_schema_says_so) {
    dp_tensor *x = T("[[1, 2], [3, 4]]"), *w = leaf("[1, 2]");
    assert_ok(dp_zero_(my_unchanged(x)));
    assert_ok(dp_zero_(my_first_row(x)));
    assert_tensor(x, "[[0, 0], [3, 4]]");
    assert_ok(dp_backward(dp_sum(dp_neg_(my_unchanged(w)))));
    assert_tensor(dp_grad(w), "[-1, -1]");
}
