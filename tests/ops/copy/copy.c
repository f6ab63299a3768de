/* fill, clone and copy. */
#include "support/tensors.h"

TEST(fill_sets_every_element_and_no_neighbour) {
    FOR_EACH(dtype, all_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        dp_tensor *x = dp_zeros_ex(DP_INTS(2, 4), as(*dtype));
        assert_ok(dp_fill_(dp_slice_ex(x, 1, dp_int(1), DP_ABSENT, 2), dp_int(1)));
        assert_values(x, ((double[]){0, 1, 0, 1, 0, 1, 0, 1}), EXACTLY);
        assert_ok(dp_zero_(dp_select(x, 0, 1)));
        assert_values(x, ((double[]){0, 1, 0, 1, 0, 0, 0, 0}), EXACTLY);
    }
}

TEST(a_value_that_the_dtype_cannot_hold_is_refused) {
    assert_fails(dp_fill_(T("i8 [1]"), dp_int(128)), DP_ERROR_ARGUMENT, "aten::fill_", "128",
                 "int8");
    assert_fails(dp_fill_(T("i32 [1]"), dp_float(__builtin_nan(""))), DP_ERROR_ARGUMENT, "nan");
    assert_fails(dp_full_ex(DP_INTS(1), dp_float(1e5), as(DP_F16)), DP_ERROR_ARGUMENT, "aten::full",
                 "100000", "float16");
}

TEST(a_clone_shares_nothing) {
    dp_tensor *x = T("[1, 2]"), *copy = dp_clone(x);
    assert_ok(dp_zero_(x));
    assert_tensor(copy, "[1, 2]");
}

TEST(copy_broadcasts_and_converts_from_either_side_of_the_bus) {
    FOR_EACH(how, arrangements) {
        dp_tensor *x = arranged(ones(2, 2), *how);
        assert_tensor(dp_copy_(x, T("i64 [3, 4]")), "[[3, 4], [3, 4]]");
        assert_tensor(dp_copy_(x, on_cpu("f64 [[5], [6]]")), "[[5, 5], [6, 6]]");
        assert_same(dp_copy_(dp_t(on_cpu("u8 [[0, 0], [0, 0]]")), x),
                    on_cpu("u8 [[5, 5], [6, 6]]"));
    }
    assert_fails(dp_copy_(ones(2), ones(3)), DP_ERROR_SHAPE, "aten::copy_", "shape 3", "2");
    assert_fails(dp_copy_(ones(2), ones(1, 2)), DP_ERROR_SHAPE, "aten::copy_", "1x2");
}
