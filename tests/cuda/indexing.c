/* Cases that are too large for the CPU, or that only the caching allocator can show. */
#include "support/tensors.h"

static const int64_t two_to_31 = (int64_t)1 << 31;

/* A small gradient is zeroed by its kernel, and a large gradient by a memset before the kernel. */
TEST(the_gradient_of_nll_loss_is_zero_off_its_targets) {
    for (int64_t classes = 3; classes <= 70003; classes += 70000) {
        dp_tensor *x = dp_require_grad(ones(2, classes));
        dp_release(dp_clone(dp_detach(x))); /* leaves ones in the memory of the next tensor */
        assert_ok(dp_backward(dp_nll_loss(x, T("i64 [2, 0]"))));
        double *expected = new_values(2 * classes);
        expected[2] = expected[classes] = -0.5;
        assert_values(dp_grad(x), expected, EXACTLY);
    }
}

TEST(adding_to_a_few_rows_takes_no_copy_of_the_table) {
    static const dp_dtype dtypes[] = {DP_BF16, DP_F32};
    need_device_cache();
    FOR_EACH(dtype, dtypes) {
        DP_SCOPE;
        dp_tensor *table = dp_zeros_ex(DP_INTS(1 << 18, 1024), as(*dtype));
        dp_tensor *index = T("i64 [7, 7]"), *rows = filled(*dtype, DP_INTS(2, 1024), 1);
        assert_ok(dp_empty_cache(device));
        const int64_t before = dp_memory_statistic(device, DP_BYTES_RESERVED);
        assert_ok(dp_index_add_(table, 0, index, rows));
        assert_ok(dp_scatter_(table, 0, dp_expand(T("i64 [[8], [9]]"), dp_sizes(rows)), rows));
        assert_ok(dp_triu_(table));
        assert_in_range(dp_memory_statistic(device, DP_BYTES_RESERVED) - before, 0, 1 << 25);
        assert_values(dp_narrow(dp_select(table, 1, -1), 0, 6, 4), ((double[]){0, 2, 1, 1}),
                      EXACTLY);
    }
}

TEST(arange_and_randint_may_exceed_32_bits) {
    dp_tensor *x = dp_arange_ex(dp_int(two_to_31 + 3), as(DP_U8));
    assert_tensor(dp_narrow(x, 0, -4, 4), "u8 [255, 0, 1, 2]");
    dp_manual_seed(1);
    assert_ok(dp_randint_out(x, 0, 256, dp_sizes(x)));
    assert_ok(
        dp_generator_set_state(dp_default_generator(device), (dp_random_state){1, two_to_31}));
    assert_same(dp_narrow(x, 0, -3, 3), dp_randint_ex(0, 256, DP_INTS(3), as(DP_U8)));
}
