/* Failed calls, in the trace and under DP_CHECK_ERRORS. ../package has what the latter prints. */
#include "support/tools.h"

static void start_trace(void) {
    use_tools();
    assert_ok(dp_set_trace_file(scratch_file()));
    assert_ok(dp_set_trace(1));
}

TEST(the_trace_shows_a_failure_once_with_its_message_beneath_its_kernel) {
    const dp_tensor *x = ones(2, 3), *w = ones(4, 3), *bias = ones(5);
    start_trace();
    assert_null(dp_linear(x, w, bias));
    assert_has(scratch_text(), "[Dispatch] aten::linear -> ", "[Dispatch]   aten::addmm -> ",
               "[Dispatch]   aten::addmm failed: ", "shape 5");
    assert_int_equal(count_in(scratch_text(), "failed"), 1);
}

TEST(it_shows_calls_that_reach_no_kernel) {
    const dp_tensor *x = ones(2);
    start_trace();
    assert_null(dp_relu(dp_add(x, DP_NONE)));
    assert_string_equal(
        scratch_text(),
        "[Dispatch] aten::add.Tensor failed: other is required, but is DP_NONE\n"
        "[Dispatch] aten::relu failed: self is NULL or invalid, after an earlier failure\n");
}

TEST(its_filter_applies_to_failures) {
    start_trace();
    assert_ok(dp_set_trace_filter("neg"));
    assert_null(dp_relu(DP_NONE));
    assert_null(dp_neg(DP_NONE));
    assert_string_equal(scratch_text(),
                        "[Dispatch] aten::neg failed: self is required, but is DP_NONE\n");
}

/* `call` fails, and the check finds that under the name of its function. */
#define assert_found(name, call)                                                                   \
    (dp_set_checks(DP_CHECK_ERRORS), dp_error_clear(), (void)!(call),                              \
     assert_non_null(dp_finding(DP_CHECK_ERRORS)),                                                 \
     assert_has(dp_finding(DP_CHECK_ERRORS), name " failed: ", "called at ",                       \
                "test_debug_failures"))

#define assert_function_found(function, ...) assert_found(#function, function(__VA_ARGS__))

TEST(the_check_finds_the_failure_of_any_function_with_its_caller) {
    use_tools();
    dp_tensor *x = ones(2, 3);
    const dp_device absent = {DP_PRIVATE_USE_1, 7};
    assert_found("aten::mm", dp_mm(x, x));
    assert_function_found(dp_size, x, 2);
    assert_function_found(dp_item, x, NULL);
    assert_function_found(dp_print, DP_NONE);
    assert_function_found(dp_from_data, NULL, DP_F32, DP_INTS(1));
    assert_function_found(dp_backward, x);
    assert_function_found(dp_grad, x);
    assert_function_found(dp_add_hook, leaf("1"), NULL, NULL, NULL);
    assert_function_found(dp_find, "aten::nothing");
    assert_function_found(dp_define, "no schema");
    assert_function_found(dp_load_plugin, "./libnothing.so");
    assert_function_found(dp_load_ops, "nothing.yaml");
    assert_function_found(dp_safetensors_load, "nothing.safetensors", 0);
    assert_function_found(dp_from_dlpack, NULL);
    assert_function_found(dp_stream_create, absent, 0);
    assert_function_found(dp_synchronize, absent);
    assert_function_found(dp_graph_begin, absent);
    assert_function_found(dp_set_num_threads, -1);
    assert_function_found(dp_set_memory_limit, device, -1);
    assert_function_found(dp_generator_seed, DP_DEFAULT_GENERATOR, 0);
    assert_function_found(dp_profile_start, 99);
    assert_function_found(dp_set_trace, 9);
}

TEST(it_names_the_calls_that_a_failure_was_within) {
    use_tools();
    const dp_tensor *x = leaf("[[1, 2]]"), *w = ones(4, 2), *bias = ones(5);
    assert_ok(dp_set_checks(DP_CHECK_ERRORS));
    assert_ok(dp_linear(x, w, DP_NONE));
    assert_null(dp_finding(DP_CHECK_ERRORS));
    assert_null(dp_linear(x, w, bias));
    assert_has(dp_finding(DP_CHECK_ERRORS), "aten::addmm failed: ", "shape 5",
               "in aten::linear(input=float32[1, 2]", "called at ");
    assert_error(DP_ERROR_SHAPE, "aten::linear: aten::addmm: ");
}

TEST(of_the_check_of_an_operator_it_finds_only_the_verdict) {
    use_tools();
    const dp_value sample[] = {dp_tensor_value(T("[1, 2]"))};
    assert_ok(dp_set_checks(DP_CHECK_ERRORS));
    assert_ok(dp_opcheck(dp_find("aten::argmax"), sample, 1));
    assert_null(dp_finding(DP_CHECK_ERRORS));
    assert_fails(dp_opcheck(dp_find("aten::bitwise_not"), sample, 1), DP_ERROR_DTYPE, "dp_opcheck");
    assert_has(dp_finding(DP_CHECK_ERRORS), "dp_opcheck failed: aten::bitwise_not");
}
