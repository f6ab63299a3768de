/* scatter_reduce. */
#include "helpers.h"

/* The stride makes the tensor too large to convert, so that the values are sorted instead. */
TEST(each_reduction_in_each_dtype) {
    static const struct {
        const char *reduce, *with_self, *without;
    } cases[] = {{"sum", "[12, 5, 9]", "[8, 5, 3]"},
                 {"prod", "[48, 5, 18]", "[12, 5, 3]"},
                 {"amax", "[6, 5, 6]", "[6, 5, 3]"},
                 {"amin", "[2, 5, 3]", "[2, 5, 3]"}};
    dp_tensor *index = T("i64 [0, 2, 0]");
    FOR_EACH(each, cases) FOR_EACH(dtype, all_dtypes) for (int i = 0; i < 4; i++) {
        checking("%s of %s, form %d", each->reduce, dp_dtype_name(*dtype), i);
        dp_tensor *self = dp_select(filled(*dtype, DP_INTS(3, i / 2 ? 50 : 1), 0), 1, 0);
        assert_ok(dp_copy_(self, T("[4, 5, 6]")));
        assert_ok(
            dp_scatter_reduce_ex_(self, 0, index, typed("[2, 3, 6]", *dtype), each->reduce, i % 2));
        assert_same(self, typed(i % 2 ? each->with_self : each->without, *dtype));
    }
}

TEST(a_mean_does_not_overflow_and_rounds_integers_down) {
    dp_tensor *index = filled(DP_I64, DP_INTS(300), 0);
    assert_tensor(
        dp_scatter_reduce(T("f16 [1000]"), 0, index, filled(DP_F16, DP_INTS(300), 1000), "mean"),
        "f16 [1000]");
    assert_tensor(
        dp_scatter_reduce(T("i8 [0]"), 0, index, filled(DP_I8, DP_INTS(300), -99), "mean"),
        "i8 [-99]");
}

TEST(a_bad_argument_is_named) {
    dp_tensor *self = T("[1, 2]"), *index = T("i64 [2]");
    assert_fails(dp_scatter_reduce(self, 0, index, self, "add"), DP_ERROR_ARGUMENT, "reduce",
                 "add");
    assert_bad_index(dp_scatter_reduce_ex_(self, 0, index, self, "amax", false), "index holds 2");
    assert_tensor(self, "[1, 2]");
}

TEST(an_element_that_is_left_out_takes_no_share_of_the_gradient) {
    dp_tensor *src = leaf("[5, 1]");
    assert_tensor(gradient(dp_scatter_reduce_ex(T("[5]"), 0, T("i64 [0, 0]"), src, "amax", false),
                           "[1]", src),
                  "[1, 0]");
}

TEST(a_product_has_second_derivatives_at_zeros) {
    static const char *const cases[][3] = {{"[0, 3, 5]", "[30, 0, 0]", "[16, 10, 6]"},
                                           {"[0, 0, 5]", "[0, 0, 0]", "[10, 10, 0]"}};
    FOR_EACH(each, cases) {
        dp_tensor *src = leaf((*each)[0]);
        dp_tensor *product = dp_scatter_reduce(T("[2]"), 0, T("i64 [0, 0, 0]"), src, "prod");
        dp_tensor *first = dp_gradient_of(product, src, DP_CREATE_GRAPH);
        assert_tensor(first, (*each)[1]);
        assert_tensor(gradient(first, "1", src), (*each)[2]);
    }
}
