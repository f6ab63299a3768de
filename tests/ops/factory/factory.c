/* New tensors. */
#include "support/tensors.h"

TEST(factories_default_to_float32_on_the_cpu) {
    assert_same(dp_zeros(DP_INTS(2)), on_cpu("[0, 0]"));
    assert_same(dp_ones(DP_INTS()), on_cpu("1"));
    assert_same(dp_zero_(dp_empty(DP_INTS(1, 2))), on_cpu("[[0, 0]]"));
}

TEST(full_takes_its_dtype_from_the_value) {
    const dp_options there = {.device = device};
    assert_tensor(dp_full_ex(DP_INTS(1), dp_float(2), there), "[2]");
    assert_tensor(dp_full_ex(DP_INTS(1), dp_bool(true), there), "bool [1]");
    assert_tensor(dp_full_ex(DP_INTS(1), dp_int(INT64_MAX), there), "i64 [9223372036854775807]");
    assert_tensor(dp_full_ex(DP_INTS(1), dp_float(-2.9), as(DP_I8)), "i8 [-2]");
}

TEST(like_factories_and_clone_keep_the_order_of_strides) {
    dp_tensor *x = dp_t(counting(DP_I32, DP_INTS(2, 3)));
    assert_tensor(dp_zeros_like(x), "i32 [[0, 0], [0, 0], [0, 0]]");
    assert_tensor(dp_ones_like_ex(x, as(DP_F16), DP_ANY_FORMAT), "f16 [[1, 1], [1, 1], [1, 1]]");
    assert_strides(dp_empty_like(x), 1, 3);
    assert_strides(dp_clone(x), 1, 3);
    assert_strides(dp_clone(arranged(x, EVERY_OTHER)), 2, 1);
    assert_strides(dp_clone(dp_expand(ones(2), DP_INTS(3, 2))), 2, 1);
    assert_strides(dp_clone_ex(x, DP_CONTIGUOUS_FORMAT), 2, 1);
    assert_strides(dp_contiguous(x), 2, 1);
    assert_same(dp_contiguous(x), x);
}

TEST(shapes_that_cannot_be_counted_are_refused) {
    const int64_t large = (int64_t)1 << 32, huge = (int64_t)1 << 62;
    const dp_options there = as(DP_F32);
    assert_fails(dp_empty_ex(DP_INTS(large, large), there, 0), DP_ERROR_SHAPE, "4294967296x");
    assert_fails(dp_empty_ex(DP_INTS(huge), there, 0), DP_ERROR_SHAPE, "aten::empty");
    assert_fails(dp_empty_ex(DP_INTS(-1), there, 0), DP_ERROR_SHAPE, "negative");
    assert_fails(dp_ones_ex(DP_INTS(1, 1, 1, 1, 1, 1, 1, 1, 1), there), DP_ERROR_SHAPE, "9 dim");
    assert_fails(dp_expand(ones(1), DP_INTS(large, large)), DP_ERROR_SHAPE, "aten::expand");
    assert_fails(dp_add(dp_expand(ones(1), DP_INTS(large, 1)), dp_expand(ones(1), DP_INTS(large))),
                 DP_ERROR_SHAPE, "aten::add", "counted");
    assert_int_equal(dp_numel(dp_empty_ex(DP_INTS(0, huge), there, 0)), 0);
}
