/* PyTorch's spellings, through typed and boxed calls, autograd and the tools. */
#include "my_ops_kernels.h"
#include "support/host_backend.h"
#include "support/tools.h"

dp_status twice_into(dp_tensor *out, const dp_tensor *x, dp_tensor *copy) {
    if (copy != DP_NONE) DP_TRY(dp_status_of(dp_copy_(copy, x)));
    return dp_status_of(dp_copy_(out, dp_add(x, x)));
}

my_ends_result ends(dp_tensors xs) {
    if (dp_is_absent(xs)) return (my_ends_result){T("0"), DP_NONE};
    return (my_ends_result){dp_clone(xs.tensors[0]),
                            xs.count > 1 ? dp_ref(xs.tensors[xs.count - 1]) : DP_NONE};
}

dp_tensor *negated_if(const dp_tensor *x, bool wanted) {
    return wanted ? dp_neg(x) : DP_NONE;
}

dp_ints reversed_sizes(const dp_tensor *x, bool borrows) {
    if (borrows) return dp_sizes(x);
    int64_t sizes[DP_MAX_DIMS];
    const int count = x->impl->ndim;
    for (int i = 0; i < count; i++) sizes[i] = dp_size(x, count - 1 - i);
    return dp_new_list(dp_int_list(sizes, count));
}

my_flat_result flat(const dp_tensor *x) {
    return (my_flat_result){dp_reshape(x, DP_INTS(-1)), dp_new_list(dp_sizes(x)), DP_NONE};
}

dp_status where(dp_device d, dp_device other, dp_dtype dtype, dp_device *first, dp_device *second,
                dp_dtype *third, dp_scalar *fourth) {
    *first = d;
    *second = other;
    *third = dtype;
    *fourth = other.type ? dp_int(other.index) : DP_ABSENT;
    return DP_OK;
}

dp_status placed(dp_device d, int64_t *index) {
    *index = d.index;
    return DP_OK;
}

dp_status current_index(DP_UNUSED const dp_tensor *a, DP_UNUSED dp_tensors b, int64_t *index) {
    *index = current_host_device;
    return DP_OK;
}

static const dp_op *op(const char *name) {
    assert_ok(my_register());
    return dp_find(name);
}

#define assert_text(value, expected) assert_string_equal(dp_value_text(value).text, expected)

TEST(a_tensor_with_a_bare_mark_is_written) {
    dp_tensor *out = T("[0, 0]"), *copy = T("[0, 0]");
    dp_tensor *product = dp_sum(dp_mul(leaf("[1, 1]"), out));
    assert_ok(my_twice_into(out, T("[1, 2]")));
    assert_tensor(out, "[2, 4]");
    assert_fails(dp_backward(product), DP_ERROR_AUTOGRAD, "modified in place");

    const dp_value arguments[] = {dp_tensor_value(out), dp_tensor_value(T("[3, 4]")),
                                  dp_tensor_value(copy)};
    assert_ok(dp_call(op("my::twice_into"), arguments, 3, NULL, 0));
    assert_tensor(out, "[6, 8]");
    assert_tensor(copy, "[3, 4]");
    assert_fails(my_twice_into(out, leaf("[1, 2]")), DP_ERROR_AUTOGRAD, "cannot be recorded");
}

TEST(a_list_and_a_result_may_be_absent) {
    dp_tensor *a = T("[1]"), *b = T("[2]");
    assert_ptr_equal(my_ends().result1, DP_NONE);
    assert_tensor(my_ends().result0, "0");
    assert_ptr_equal(my_ends_ex(DP_TENSORS(a)).result1, DP_NONE);
    assert_tensor(dp_zero_(my_ends_ex(DP_TENSORS(a, b)).result1), "[0]");
    assert_tensor(b, "[2]");
    assert_fails(my_ends_ex(DP_TENSORS(a, DP_NONE)).result1, DP_ERROR_ARGUMENT, "Tensor[]?");

    dp_value results[2];
    assert_ok(dp_call(op("my::ends"), NULL, 0, results, 2));
    assert_true(results[0].tag == DP_TAG_TENSOR && dp_is_absent(results[1]));
    assert_ptr_equal(my_negated_if(a, false), DP_NONE);
    assert_tensor(my_negated_if(a, true), "[-1]");
    assert_ok(dp_opcheck(op("my::ends"), (dp_value[]){DP_TENSORS(a)}, 1));
}

TEST(an_optional_result_without_a_derivative_loses_no_gradient_silently) {
    dp_tensor *x = leaf("[1]");
    assert_ptr_equal(my_negated_if(x, false), DP_NONE);
    assert_fails(dp_backward(my_negated_if(x, true)), DP_ERROR_AUTOGRAD, "has no derivative");
    assert_fails(dp_backward(my_ends_ex(DP_TENSORS(T("[1]"), x)).result1), DP_ERROR_AUTOGRAD,
                 "has no derivative");
}

TEST(a_list_of_ints_is_owned_as_a_list_of_tensors_is) {
    dp_tensor *x = iota(2, 3);
    dp_ints kept, escaped;
    {
        DP_SCOPE;
        kept = dp_keep_list(my_reversed_sizes(x));
        escaped = dp_escape_list(my_reversed_sizes(dp_t(x)));
        assert_text(my_reversed_sizes(T("1")), "[]");
    }
    assert_text(escaped, "[2, 3]");
    assert_shape(dp_reshape(x, kept), 3, 2);
    assert_shape(dp_from_data((float[6]){0}, DP_F32, kept), 3, 2);
    dp_release_list(kept);

    assert_int_equal(my_reversed_sizes_ex(x, true).count, -1);
    assert_error(DP_ERROR_BACKEND, "dp_new_list");
    assert_fails(dp_reshape(x, my_reversed_sizes(DP_NONE)), DP_ERROR_ARGUMENT, "x is required");
    assert_ok(dp_opcheck(op("my::reversed_sizes"), (dp_value[]){dp_tensor_value(x)}, 1));
}

TEST(formulas_pass_over_such_results) {
    dp_tensor *x = leaf("[[1], [2]]");
    const my_flat_result found = my_flat(x);
    assert_text(found.sizes, "[2, 1]");
    assert_ok(dp_backward(dp_sum(dp_mul(found.result0, T("[3, 4]")))));
    assert_tensor(dp_grad(x), "[[3], [4]]");
}

TEST(defaults_are_the_same_in_typed_and_boxed_calls) {
    dp_device d, other;
    dp_dtype dtype;
    dp_scalar index;
    assert_ok(my_where(&d, &other, &dtype, &index));
    assert_true(d.type == DP_CPU && other.type == DP_META && dtype == DP_I64);
    assert_ok(my_where_ex(dp_meta(), (dp_device){0}, DP_F16, &d, &other, &dtype, &index));
    assert_true(d.type == DP_META && !other.type && dp_is_absent(index));

    dp_value results[4];
    assert_ok(dp_call(op("my::where"), NULL, 0, results, 4));
    const char *const expected[] = {"cpu", "meta:0", "int64", "0"};
    for (int i = 0; i < 4; i++) assert_text(results[i], expected[i]);
}

static dp_status give_arguments(const dp_op *op, DP_UNUSED dp_context context,
                                const dp_value *arguments, dp_value *results) {
    for (int i = 0; i < op->result_count; i++)
        results[i] = arguments[i].tag == DP_TAG_INTS ? dp_new_list(arguments[i]) : arguments[i];
    return DP_OK;
}

TEST(an_operator_that_is_defined_at_run_time_has_them_too) {
    const dp_op *echo =
        dp_define("late::echo(Tensor? x, bool[2] b=True, Device d='meta', ScalarType t=15, "
                  "Tensor[]? xs=None) -> (Tensor?, bool[], Device, ScalarType)");
    WITH(dp_register_boxed(echo, DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD, "echo", give_arguments, NULL));
    dp_value results[4];
    assert_ok(dp_call(echo, (dp_value[]){DP_ABSENT}, 1, results, 4));
    const char *const expected[] = {"absent", "[1, 1]", "meta:0", "bfloat16"};
    for (int i = 0; i < 4; i++) assert_text(results[i], expected[i]);
}

TEST(the_tools_show_and_check_them) {
    dp_tensor *x = iota(2, 3);
    use_tools();
    assert_ok(dp_set_trace_file(scratch_file()));
    assert_ok(dp_set_trace(2));
    assert_ok(dp_set_checks(DP_CHECK_NAN | DP_CHECK_CPU | DP_CHECK_LEAKS));
    {
        DP_SCOPE;
        assert_text(my_flat(x).sizes, "[2, 3]");
        assert_ptr_equal(my_ends_ex(DP_TENSORS(x)).result1, DP_NONE);
        assert_true(dp_live_tensor_count() > 0);
    }
    assert_int_equal(dp_live_tensor_count(), 0);
    assert_null(dp_finding(DP_CHECK_CPU));
    assert_has(scratch_text(), "my::flat", "my::ends", "xs=[");
}

TEST(a_device_without_an_index_is_the_current_one) {
    const dp_device first = use_host_backend();
    for (int current = 1; current >= 0; current--) {
        assert_ok(dp_set_current_device(current ? second_device : first));
        int64_t index;
        dp_value result;
        assert_ok(my_placed(&index));
        assert_ok(dp_call(op("my::placed"), NULL, 0, &result, 1));
        assert_true(index == current && result.integer == current);
    }
}

TEST(a_kernel_without_a_device_check_still_has_a_guard) {
    use_host_backend();
    dp_tensor *here = new_bytes(dp_cpu(), 1), *there = new_bytes(second_device, 1);
    int64_t index;
    assert_ok(my_current_index(here, DP_TENSORS(DP_NONE, here, there), &index));
    assert_true(index == 1 && current_host_device == 0);
}

#ifdef OPS_FILE
TEST(the_file_loads_at_run_time_as_well) {
    assert_ok(my_register());
    assert_ok(dp_load_ops(OPS_FILE));
    assert_tensor(my_ends().result0, "0");
}
#endif
