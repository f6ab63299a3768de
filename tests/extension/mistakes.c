/* The usual mistakes in a written kernel are errors, and not crashes. */
#include "my_ops_kernels.h"
#include "support/tensors.h"

dp_tensor *same(const dp_tensor *self) {
    return dp_clone(self);
}

dp_tensor *unguarded_autograd(const dp_tensor *self) {
    return my_unguarded(self);
}

TEST(an_autograd_kernel_that_forgets_its_guard) {
    assert_fails(my_unguarded(leaf("[1]")), DP_ERROR_BACKEND, "my::unguarded", "DP_BELOW_AUTOGRAD");
    assert_tensor(my_unguarded(T("[1]")), "[1]");
}

dp_status half_described_meta(dp_spec *first, DP_UNUSED dp_spec *second, const dp_tensor *self) {
    *first = dp_spec_of(dp_sizes(self), DP_F32);
    return DP_OK;
}

dp_status deepened_meta(dp_spec *first, dp_spec *second, const dp_tensor *self) {
    static const int64_t sizes[DP_MAX_DIMS + 1] = {0};
    *first = *second = dp_spec_of(dp_int_list(sizes, dp_dim(self) + 1), DP_F32);
    return DP_OK;
}

dp_status fill_neither(DP_UNUSED dp_tensor *first, DP_UNUSED dp_tensor *second,
                       DP_UNUSED const dp_tensor *self) {
    return DP_OK;
}

TEST(a_meta_function_that_describes_too_little_or_too_much) {
    assert_fails(my_half_described(ones(1)).result0, DP_ERROR_BACKEND, "without a dtype");
    assert_shape(my_deepened(ones(1)).result1, 0, 0);
    assert_fails(my_deepened(ones(1, 1, 1, 1, 1, 1, 1, 1)).result0, DP_ERROR_SHAPE, "9 dimensions");
}
