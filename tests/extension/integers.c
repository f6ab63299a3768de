/* Integers that meet only integers are exact, whatever else an expression has in it. */
#include "my_ops_kernels.h"
#include "support/tensors.h"

#include <math.h>

/* Past what any float holds exactly. */
static const int64_t huge = (INT64_C(1) << 60) + 3;

/* `base` plus each offset, as int64. */
static dp_tensor *near(int64_t base, const char *offsets) {
    return dp_add_scalar(dp_to(T(offsets), as(DP_I64)), dp_int(base));
}

static dp_tensor *in(dp_dtype dtype, const char *text) {
    return dp_to(T(text), as(dtype));
}

static dp_tensor *leaf_in(dp_dtype dtype, const char *text) {
    return dp_require_grad(in(dtype, text));
}

/* On the CPU the call fails, and on a device the next wait. */
static dp_status outcome_of(const dp_tensor *result) {
    return result ? dp_synchronize(device) : dp_error_code();
}

TEST(a_causal_mask_hides_every_later_position) {
    enum { FIRST = 1900, COUNT = 148 };
    double *expected = new_values((int64_t)COUNT * COUNT);
    for (int i = 0; i < COUNT; i++)
        for (int j = 0; j < COUNT; j++) expected[i * COUNT + j] = j <= i ? 1 : -INFINITY;
    const int64_t firsts[] = {FIRST, huge};
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(first, firsts) FOR_EACH(how, arrangements) {
        checking("%s from %g, %s", dp_dtype_name(*dtype), (double)*first, arrangement_name(*how));
        const dp_tensor *j = dp_add_scalar(counting(DP_I64, DP_INTS(COUNT)), dp_int(*first));
        const dp_tensor *x = arranged(filled(*dtype, DP_INTS(COUNT, COUNT), 1), *how);
        const dp_tensor *masked = my_causal(x, dp_unsqueeze(j, 1), arranged(j, *how));
        assert_int_equal(dp_dtype_of(masked), *dtype);
        assert_values(masked, expected, EXACTLY);
    }
}

TEST(integers_may_have_any_width_and_no_dimensions) {
    const dp_tensor *x = T("bf16 [1, 2]");
    assert_tensor(my_causal(x, T("i16 256"), T("i32 [256, 257]")), "bf16 [1, -inf]");
    assert_tensor(my_causal(x, on_cpu("i64 256"), T("i16 [256, 257]")), "bf16 [1, -inf]");
    assert_tensor(my_causal(x, T("u8 [255, 0]"), T("i8 -1")), "bf16 [1, 2]");
    assert_tensor(my_causal(x, T("bool [1, 0]"), T("i8 1")), "bf16 [1, -inf]");
    assert_tensor(my_below(T("u8 [10, 200]"), dp_int(300)), "bool [1, 1]");
    assert_tensor(my_divide(T("u8 [10, 200]"), T("i64 256"), "%"), "u8 [10, 200]");
}

TEST(an_integer_that_meets_a_float_is_one) {
    assert_tensor(my_causal(T("[1, 2]"), T("i64 [1, 1]"), T("[0.5, 1.5]")), "[1, -inf]");
    assert_tensor(my_causal(T("[1, 2]"), T("[1.25, 1.25]"), T("[1.125, 1.5]")), "[1, -inf]");
    assert_tensor(my_wave(T("[1]"), T("i64 [7]"), dp_float(0.5), 4), "[2.5]");
    assert_tensor(my_wave(T("[1]"), T("[7.25]"), dp_int(1), 4), "[2.25]");
    assert_tensor(my_soft(T("i64 [3000000]")), "[3000000]"); /* gelu cubes a float */
}

TEST(all_integers_still_give_float32_where_the_expression_needs_floats) {
    assert_tensor(my_causal(T("i8 [1, 2]"), near(huge, "0"), near(huge, "[0, 1]")), "[1, -inf]");
}

TEST(a_16_bit_product_and_its_gradient_are_rounded_once) {
    dp_tensor *x = leaf("f16 [0.25]"), *product = my_product(x, T("i32 [100000]"));
    assert_tensor(product, "f16 [25000]");
    assert_tensor(dp_gradient_of(dp_sum(dp_mul_scalar(product, dp_float(0.5))), x, 0),
                  "f16 [50000]");
}

/* Each test holds for the first element, and not for the second. */
static const struct {
    int64_t i, j;
    const char *i_offsets, *j_offsets;
} meetings[] = {
    {huge, huge, "[3, 4]", "[0, 0]"},     {huge, huge, "[0, 0]", "[0, 1]"},
    {3 * huge, huge, "[2, 3]", "[0, 0]"}, {huge, huge, "[1, 2]", "[0, 0]"},
    {huge, huge, "[0, 0]", "[0, 1]"},     {3000000001, 3000000001, "[0, 0]", "[-1, 0]"},
};

TEST(arithmetic_and_inlined_calls_are_exact_to_any_order) {
    FOR_EACH(dtype, floating_dtypes) for (int which = 0; which < DP_COUNT(meetings); which++) {
        checking("test %d in %s", which, dp_dtype_name(*dtype));
        const dp_tensor *i = near(meetings[which].i, meetings[which].i_offsets);
        const dp_tensor *j = near(meetings[which].j, meetings[which].j_offsets);
        dp_tensor *x = leaf_in(*dtype, "[3, 3]");
        assert_same(dp_detach(my_test(x, i, j, which)), in(*dtype, "[9, 0]"));
        assert_same(dp_gradient_of(dp_sum(my_test(x, i, j, which)), x, 0), in(*dtype, "[6, 0]"));
        const dp_tensor *slope =
            dp_gradient_of(dp_sum(my_test(x, i, j, which)), x, DP_CREATE_GRAPH);
        assert_same(dp_detach(slope), in(*dtype, "[6, 0]"));
        assert_same(dp_gradient_of(dp_sum(slope), x, 0), in(*dtype, "[2, 0]"));
    }
}

TEST(the_same_calls_on_floats_get_their_floating_expressions) {
    dp_tensor *x = leaf("[3, 3]");
    const dp_tensor *result = my_test(x, T("[1, 1]"), T("[0.5, 0]"), 3);
    assert_tensor(result, "[9, 9]");
    assert_tensor(dp_gradient_of(dp_sum(result), x, DP_CREATE_GRAPH), "[6, 6]");
    result = my_test(x, T("[1.5, 1]"), T("[1, 0]"), 4);
    assert_tensor(dp_gradient_of(dp_sum(result), x, DP_CREATE_GRAPH), "[6, 0]");
}

TEST(integer_arguments_are_exact) {
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        dp_tensor *x = leaf_in(*dtype, "[2, 2]");
        const dp_tensor *result = my_wave(x, near(huge, "[6, -1]"), dp_int(huge + 1), 7);
        assert_same(dp_detach(result), in(*dtype, "[20, 20]"));
        const dp_tensor *slope = dp_gradient_of(dp_sum(result), x, DP_CREATE_GRAPH);
        assert_same(dp_gradient_of(dp_sum(slope), x, 0), in(*dtype, "[10, 10]"));
        assert_same(my_shares(in(*dtype, "[2]"), 3 * huge - 1, huge), in(*dtype, "[4]"));
    }
}

TEST(an_integer_exponent_keeps_its_parity) {
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        assert_same(my_power(in(*dtype, "[-1, -1, 1]"), near(huge, "[0, 1, 0]")),
                    in(*dtype, "[-1, 1, 1]"));
    }
    const int flags[] = {0, DP_CREATE_GRAPH};
    FOR_EACH(flag, flags) {
        dp_tensor *x = leaf("[-1, -1]");
        assert_tensor(dp_gradient_of(dp_sum(my_power(x, near(1 << 25, "[1, 2]"))), x, *flag),
                      "[33554432, -33554432]");
    }
}

TEST(an_integer_over_zero_is_an_error) {
    const char *const ways[] = {"//", "%", "fmod", "calls", "trunc"};
    FOR_EACH(how, ways) {
        checking("%s", *how);
        assert_fails(outcome_of(my_divide(T("i32 [7, 7]"), T("i32 [2, 0]"), *how)),
                     DP_ERROR_ARGUMENT, "my::divide", "divided by 0");
        assert_ok(outcome_of(my_divide(T("i32 [7, 7]"), T("i32 [2, 1]"), *how)));
        assert_ok(outcome_of(my_divide(T("i32 [7, 7]"), T("[2, 0]"), *how)));
        assert_ok(outcome_of(my_divide(T("i32 []"), T("i32 [0]"), *how)));
    }
    assert_tensor(my_divide(T("[7]"), T("i32 [0]"), "//"), "[inf]");
}

TEST(so_it_is_among_floats) {
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        const dp_tensor *x = in(*dtype, "[1, 2]");
        assert_fails(outcome_of(my_wave(x, T("i64 [1]"), dp_int(0), 0)), DP_ERROR_ARGUMENT,
                     "my::wave", "divided by 0");
        assert_fails(outcome_of(my_shares(x, 7, 0)), DP_ERROR_ARGUMENT, "my::shares",
                     "divided by 0");
    }
}

TEST(one_zero_among_many_divisors_is_found) {
    dp_tensor *divisors = filled(DP_I32, DP_INTS(200003), 1);
    assert_ok(dp_zero_(dp_select(divisors, 0, 150001)));
    assert_fails(outcome_of(my_divide(divisors, divisors, "//")), DP_ERROR_ARGUMENT, "by 0");
}

TEST(each_replay_of_a_graph_reports_its_own_zeros) {
    if (device.type == DP_CPU) skip_because("the CPU has no graphs");
    dp_tensor *a = T("i64 [7, 7]"), *b = T("i64 [2, 0]");
    dp_graph *graph = dp_graph_begin(device);
    assert_ok(graph);
    const dp_tensor *sum = dp_add(my_divide(a, b, "//"), dp_remainder(a, a));
    assert_ok(dp_graph_end(graph));
    for (int replay = 0; replay < 2; replay++) {
        assert_ok(dp_graph_replay(graph));
        assert_fails(dp_synchronize(device), DP_ERROR_ARGUMENT, "my::divide", "divided by 0");
    }
    assert_ok(dp_fill_(b, dp_int(3)));
    assert_ok(dp_graph_replay(graph));
    assert_tensor(sum, "i64 [2, 2]");
    dp_graph_destroy(graph);
}

TEST(a_written_derivative_fails_likewise) {
    const int flags[] = {0, DP_CREATE_GRAPH};
    FOR_EACH(flag, flags) {
        dp_tensor *x = leaf("[1]");
        assert_fails(outcome_of(dp_gradient_of(my_shares(x, 7, 1), x, *flag)), DP_ERROR_ARGUMENT,
                     "divided by 0");
    }
}

dp_tensor *portion(const dp_tensor *self, DP_UNUSED int64_t parts) {
    return dp_clone(self);
}

TEST(so_does_a_formula_over_whole_tensors) {
    dp_tensor *x = leaf("[1, 1]");
    assert_tensor(dp_gradient_of(dp_sum(my_portion(x, 1)), x, 0), "[2, 2]");
    assert_fails(dp_gradient_of(dp_sum(my_portion(x, 0)), x, 0), DP_ERROR_ARGUMENT, "my::portion",
                 "divided by 0");
}

TEST(only_the_alternative_that_is_taken_counts) {
    const dp_tensor *a = T("i64 [6, 7, 7]"), *b = T("i64 [3, 3, 0]");
    assert_tensor(my_guarded(T("i64 [1, 1, 1]"), a, b), "i64 [4, 2, 1]");
    dp_tensor *x = leaf("[1, 1, 1]");
    assert_tensor(my_guarded(x, a, b), "[4, 2, 1]");
    assert_tensor(dp_gradient_of(dp_sum(my_guarded(x, a, b)), x, 0), "[4, 4, 0]");
    const dp_tensor *slope = dp_gradient_of(dp_sum(my_guarded(x, a, b)), x, DP_CREATE_GRAPH);
    assert_tensor(dp_gradient_of(dp_sum(slope), x, 0), "[4, 4, 0]");
}

TEST(a_failed_call_leaves_its_target_alone_on_the_cpu) {
    dp_tensor *a = T("i64 [7, 7]"), *x = T("[1, 2]");
    assert_fails(outcome_of(my_divide_(a, T("i64 [2, 0]"), "//")), DP_ERROR_ARGUMENT, "by 0");
    assert_tensor(a, device.type == DP_CPU ? "i64 [7, 7]" : "i64 [3, 0]");
    assert_fails(outcome_of(my_wave_(x, T("i64 [1]"), dp_int(0), 0)), DP_ERROR_ARGUMENT, "by 0");
    assert_tensor(x, device.type == DP_CPU ? "[1, 2]" : "[0, 0]");
    assert_tensor(my_divide_(T("i64 [7, 7]"), T("i64 [2, -2]"), "//"), "i64 [3, -4]");
}
