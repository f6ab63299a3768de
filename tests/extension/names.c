/* An argument may have any name. */
#include "extension/differences.h"
#include "my_ops_kernels.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those are the awkward ones

dp_tensor *glue(const dp_tensor *a, const dp_tensor *b, const dp_tensor *c, const dp_tensor *d,
                double rate, int64_t count) {
    return dp_add_ex(dp_add_ex(c, dp_mul(a, b), dp_float(rate)), d, dp_int(count));
}

dp_status describe(dp_spec *out, const dp_tensor *a, DP_UNUSED const dp_tensor *b,
                   DP_UNUSED const dp_tensor *c, DP_UNUSED const dp_tensor *d,
                   DP_UNUSED const dp_tensor *e) {
    *out = dp_spec_of(dp_sizes(a), dp_dtype_of(a));
    return DP_OK;
}

dp_status structured(dp_tensor *out, const dp_tensor *a, const dp_tensor *b, const dp_tensor *c,
                     const dp_tensor *d, const dp_tensor *e) {
    return dp_status_of(dp_sub_out(out, dp_add(dp_add(a, b), dp_mul(c, d)), e));
}

dp_status outputs(int64_t a, int64_t b, int64_t *sum, int64_t *difference) {
    *sum = a + b;
    *difference = a - b;
    return DP_OK;
}

my_fields_result fields(const dp_tensor *self) {
    return (my_fields_result){dp_clone(self), dp_neg(self), dp_add(self, self)};
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

TEST(keywords_of_c_and_cxx) {
    assert_ok(my_register());
    assert_tensor(my_keywords(T("[3]"), T("[4]")), "[14]");
    assert_gradients("my::keywords_", ANY(3), ANY(3));
    assert_fails(my_keywords(ones(2), ones(3)), DP_ERROR_SHAPE, "int", "class");
}

TEST(the_variables_of_a_loop) {
    assert_ok(my_register());
    assert_tensor(my_loop(T("0"), T("2"), T("3"), T("4"), dp_int(5), dp_int(6), dp_int(7)), "103");
    assert_gradients("my::loop", POSITIVE(2), GIVEN("f64 [0.1, -0.2]"), ANY(2), ANY(2), dp_int(2),
                     dp_int(3), dp_int(4));
}

TEST(the_variables_of_the_glue) {
    assert_ok(my_register());
    assert_gradients("my::glue", ANY(2), ANY(2), ANY(2), ANY(2), dp_float(0.5), dp_int(3));
    assert_gradients("my::glue_", ANY(2), ANY(2), ANY(2), ANY(2), dp_float(0.5), dp_int(3));
    assert_tensor(my_glue_out(T("[0]"), T("[2]"), T("[3]"), T("[4]"), T("[5]"), 0.5, 2), "[17]");
}

TEST(the_functions_that_the_glue_calls) {
    assert_ok(my_register());
    assert_gradients("my::structured", ANY(2), ANY(2), ANY(2), ANY(2), ANY(2));
    assert_tensor(my_structured_out(T("[0]"), T("[1]"), T("[2]"), T("[3]"), T("[4]"), T("[5]")),
                  "[10]");
}

TEST(results) {
    int64_t sum = 0, difference = 0;
    assert_ok(my_outputs(5, 3, &sum, &difference));
    assert_true(sum == 8 && difference == 2);

    const my_fields_out_result result = my_fields_out(T("[]"), T("[]"), T("[]"), T("[1]"));
    assert_tensor(result.result_new, "[1]");
    assert_tensor(result.result0, "[-1]");
    assert_tensor(result.result2, "[2]");
}
