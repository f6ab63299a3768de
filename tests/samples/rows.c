/* What a row of samples means, and what is said of a bad one. */
#include "support/samples.h"

#include <stdlib.h>

static sample_table table;

static void empty_table(void) {
    free(table.samples);
    table = (sample_table){0};
}

static dp_status read_row(const char *row) {
    after_each_case(empty_table);
    empty_table();
    return add_row(&table, row, "test.txt", 1);
}

static const op_sample *sample_of(const char *name, bool has_backward) {
    for (const op_sample *each = table.samples; each < table.samples + table.count; each++)
        if (each->op == dp_find(name) && each->has_backward == has_backward) return each;
    return NULL;
}

TEST(a_row_serves_each_variant_that_takes_it_and_backward) {
    const char *const rows[] = {"tril(f32[2, 3], 1)", "tril_(f32[2, 3], 1)"};
    FOR_EACH(row, rows) {
        assert_ok(read_row(*row));
        assert_int_equal(table.count, 5);
        assert_true(sample_of("aten::tril", false) && sample_of("aten::tril", true));
        assert_true(sample_of("aten::tril_", false) && sample_of("aten::tril_", true));
        assert_string_equal(describe_sample(sample_of("aten::tril.out", false)),
                            "test.txt:1: aten::tril.out(f32[2, 3], 1, out=f32[2, 3])");
    }
}

TEST(the_arguments_choose_the_overloads) {
    assert_ok(read_row("add(i32[3], i32[2, 3], alpha=2)"));
    assert_int_equal(table.count,
                     2); /* self is too small for add_, and integers have no gradient */
    assert_true(sample_of("aten::add.Tensor", false) && sample_of("aten::add.out", false));
}

TEST(tensors_are_as_the_row_describes_them) {
    assert_ok(read_row("scatter(f16[2, 3].T, 1, i64[2, 3]<3, f16[2, 3].strided)"));
    const sample_call call = make_call(sample_of("aten::scatter.src", false), 0);
    assert_int_equal(dp_dtype_of(call.arguments[0].tensor), DP_F16);
    assert_strides(call.arguments[0].tensor, 1, 2);
    assert_tensor(call.arguments[2].tensor, "i64 [[1, 2, 0], [2, 0, 1]]");
    assert_strides(call.arguments[3].tensor, 6, 2);
    assert_shape(call.memory.tensors[2], 11);
}

TEST(another_seed_gives_results_that_compare_as_different) {
    assert_ok(read_row("sin(f32[4])"));
    const op_sample *sample = sample_of("aten::sin", true);
    const sample_call one = make_call(sample, 1), other = make_call(sample, 2);
    const dp_tensors results = run_call(&one);
    assert_int_equal(results.count, 2);
    const dp_tensor *x = one.arguments[0].tensor;
    assert_values(results.tensors[1], values_of(dp_mul(dp_sin(x), dp_cos(x))), rounding_of(DP_F32));
    assert_fails(compare_results(sample, run_call(&other), results), DP_ERROR_ARGUMENT,
                 "element 0 of result 0");
}

TEST(a_row_whose_backward_fails_is_refused) {
    assert_fails(read_row("nll_loss(f32[2, 3], i64[2]<3, f32[3])"), DP_ERROR_ARGUMENT, ".const");
    assert_ok(read_row("nll_loss(f32[2, 3], i64[2]<3, f32[3].const)"));
    assert_non_null(sample_of("aten::nll_loss", true));
}

TEST(a_bad_row_is_refused_with_its_cause) {
    static const char *const rows[][2] = {
        {"trill(f32[2, 2])", "no operator named trill"},
        {"tril f32[2, 2]", "a row is a call"},
        {"add.Tensor(f32[2], f32[2])", "names no overload"},
        {"tril(f32[2, 2]) slow", "slow is no flag"},
        {"tril(f33[2, 2])", "expected a value at \"f33"},
        {"tril(f32[2, 2)", "expected the list's end"},
        {"tril(f32[2, 2].TT)", "expected a comma at \".TT"},
        {"tril(f32[2, 2], 0, 0)", "no more positional arguments"},
        {"tril(f32[2, 2], diagonals=1)", "no argument named diagonals"},
        {"neg(f32[2].T)", "needs two dimensions"},
        {"neg(i64[2]<0)", "a positive bound"},
        {"cat([f32[2], 1])", "all integers or all tensors"},
        {"mm(f32[2, 3], f32[4, 5])", "2x3"},
    };
    FOR_EACH(row, rows) {
        checking("%s", (*row)[0]);
        assert_fails(read_row((*row)[0]), DP_ERROR_ARGUMENT, (*row)[1]);
        assert_int_equal(table.count, 0);
    }
}
