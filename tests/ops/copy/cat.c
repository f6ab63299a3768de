/* cat, stack, flip, repeat and constant_pad_nd. */
#include "support/tensors.h"

TEST(cat_promotes_and_passes_over_a_vector_without_elements) {
    assert_tensor(
        dp_cat(DP_TENSORS(T("i8 [[1], [2]]"), T("u8 []"), dp_t(T("bool [[0, 1], [1, 1]]"))), -1),
        "i16 [[1, 0, 1], [2, 1, 1]]");
    assert_tensor(dp_stack(DP_TENSORS(T("[1, 2]"), T("[3, 4]")), 1), "[[1, 3], [2, 4]]");
    dp_tensor *x = T("[1, 2, 3, 4]");
    assert_tensor(dp_cat_out(x, DP_TENSORS(dp_narrow(x, 0, 2, 2), dp_narrow(x, 0, 0, 2)), 0),
                  "[3, 4, 1, 2]");
}

TEST(cat_and_stack_name_the_tensor_that_does_not_fit) {
    assert_fails(dp_cat(DP_TENSORS(), 0), DP_ERROR_ARGUMENT, "empty list");
    assert_fails(dp_cat(DP_TENSORS(ones(2), T("1")), 0), DP_ERROR_SHAPE, "tensor 1", "stack");
    assert_fails(dp_cat(DP_TENSORS(ones(2, 3), ones(2, 4)), 0), DP_ERROR_SHAPE, "2x3", "tensor 1",
                 "2x4");
    assert_fails(dp_stack(DP_TENSORS(ones(2), ones(3)), 0), DP_ERROR_SHAPE, "aten::stack",
                 "tensor 1");
    const dp_tensor *vast = ones(0, INT64_MAX);
    assert_fails(dp_cat(DP_TENSORS(vast, vast), 1), DP_ERROR_SHAPE, "counted");
}

TEST(cat_gives_each_input_its_part_of_the_gradient) {
    dp_tensor *a = leaf("f16 [[1], [2]]"), *none = leaf("[]"), *b = leaf("[[3], [4]]");
    dp_tensor *joined = dp_cat(DP_TENSORS(a, none, T("i64 [[0], [0]]"), b, a), 1);
    assert_ok(dp_backward_ex(joined, iota(2, 4), 0));
    assert_tensor(dp_grad(a), "f16 [[3], [11]]");
    assert_tensor(dp_grad(none), "[]");
    assert_tensor(dp_grad(b), "[[2], [6]]");
}

TEST(flip_repeat_and_pad_always_copy) {
    dp_tensor *x = T("[[1, 2], [3, 4]]");
    assert_tensor(dp_flip(x, DP_INTS(-1, 0)), "[[4, 3], [2, 1]]");
    assert_tensor(dp_repeat(dp_t(x), DP_INTS(1, 2, 2)),
                  "[[[1, 3, 1, 3], [2, 4, 2, 4], [1, 3, 1, 3], [2, 4, 2, 4]]]");
    assert_tensor(dp_constant_pad_nd_ex(x, DP_INTS(1, -1, 0, 1), dp_int(9)),
                  "[[9, 1], [9, 3], [9, 9]]");
    dp_tensor *const copies[] = {dp_flip(x, DP_INTS()), dp_repeat(x, DP_INTS(1, 1)),
                                 dp_constant_pad_nd(x, DP_INTS(0, 0))};
    FOR_EACH(copy, copies) assert_ptr_not_equal(dp_data(*copy), dp_data(x));
    assert_shape(dp_repeat(ones(1, 2, 1, 2, 1, 2, 1, 2), DP_INTS(2, 2, 2, 2, 2, 2, 2, 2)), 2, 4, 2,
                 4, 2, 4, 2, 4);
}

TEST(extreme_counts_are_refused_without_overflow) {
    assert_fails(dp_flip(ones(2), DP_INTS(0, -1)), DP_ERROR_ARGUMENT, "twice");
    assert_fails(dp_repeat(ones(2, 2), DP_INTS(2)), DP_ERROR_SHAPE, "too few");
    assert_fails(dp_repeat(ones(2), DP_INTS(-1)), DP_ERROR_SHAPE, "negative");
    assert_fails(dp_repeat(ones(64), DP_INTS(INT64_C(1) << 59)), DP_ERROR_SHAPE, "counted");
    assert_fails(dp_constant_pad_nd(ones(3), DP_INTS(1)), DP_ERROR_SHAPE, "a pair");
    const dp_ints wrong[] = {DP_INTS(-4, 2), DP_INTS(-2, -2), DP_INTS(INT64_MIN, 0),
                             DP_INTS(1, INT64_MAX)};
    FOR_EACH(pad, wrong)
    assert_fails(dp_constant_pad_nd(ones(3), *pad), DP_ERROR_SHAPE, "does not fit");
}
