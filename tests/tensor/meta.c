/* The Meta device: shapes and dtypes without data. tests/debug/opcheck.c holds each operator to it.
 */
#include "support/host_backend.h"
#include "support/tensors.h"

#include <libdispatch/ops_override.h>

static dp_tensor *blank(dp_ints sizes, dp_dtype dtype) {
    return dp_zeros_ex(sizes, (dp_options){.dtype = dtype, .device = dp_meta()});
}

static void assert_blank(const dp_tensor *tensor, dp_ints sizes, dp_dtype dtype) {
    check_shape(HERE, tensor, sizes);
    assert_int_equal(dp_dtype_of(tensor), dtype);
    assert_int_equal(dp_device_of(tensor).type, DP_META);
    assert_null(dp_data(tensor));
}

TEST(a_model_too_large_for_any_memory_runs_forward_and_backward) {
    const int64_t wide = (int64_t)1 << 24;
    dp_tensor *weight = dp_require_grad(blank(DP_INTS(wide, wide), DP_BF16));
    dp_tensor *scores = dp_relu(dp_linear(blank(DP_INTS(8, wide), DP_BF16), weight, DP_NONE));
    assert_blank(scores, DP_INTS(8, wide), DP_BF16);
    assert_blank(dp_argmax_ex(scores, dp_int(1), false), DP_INTS(8), DP_I64);
    assert_blank(dp_select(scores, 0, 7), DP_INTS(wide), DP_BF16);
    assert_ok(dp_backward(dp_cross_entropy_loss(scores, blank(DP_INTS(8), DP_I64))));
    assert_blank(dp_grad(weight), DP_INTS(wide, wide), DP_BF16);
    assert_true(bytes_in_use(dp_meta()) >= 2 * wide * wide * 2); /* what it would have taken */
}

TEST(it_broadcasts_promotes_and_resizes_as_a_real_device_does) {
    dp_tensor *column = blank(DP_INTS(3, 1), DP_I32), *row = blank(DP_INTS(1, 4), DP_F16);
    assert_blank(dp_add(column, row), DP_INTS(3, 4), DP_F16);
    assert_blank(dp_mul(column, on_cpu("f64 2")), DP_INTS(3, 1), DP_F64);
    assert_blank(dp_add_out(blank(DP_INTS(0), DP_F32), column, row), DP_INTS(3, 4), DP_F32);
    assert_blank(dp_to(ones(2, 3), (dp_options){.device = dp_meta()}), DP_INTS(2, 3), DP_F32);
}

TEST(large_tensors_do_not_seem_to_overlap) {
    dp_tensor *x = blank(DP_INTS(1 << 14, 1 << 14), DP_F32);
    assert_blank(dp_contiguous(dp_t(x)), dp_sizes(x), DP_F32);
    assert_ok(dp_copy_(x, dp_t(x)));
}

TEST(its_count_of_bytes_does_not_wrap) {
    const int64_t half_of_all = (int64_t)1 << 59; /* doubles */
    assert_ok(blank(DP_INTS(half_of_all), DP_F64));
    assert_fails(blank(DP_INTS(half_of_all), DP_F64), DP_ERROR_MEMORY, "meta");
}

TEST(it_gives_the_errors_that_a_real_device_gives) {
    dp_tensor *x = blank(DP_INTS(2, 3), DP_F32);
    assert_fails(dp_mm(x, x), DP_ERROR_SHAPE, "aten::mm", "2x3");
    assert_fails(dp_add_(blank(DP_INTS(3), DP_F32), x), DP_ERROR_SHAPE, "aten::add_");
    assert_fails(dp_add(x, ones(2, 3)), DP_ERROR_DEVICE, "meta");
}

static dp_tensor *copy_between_devices(DP_UNUSED dp_context context, dp_tensor *self,
                                       const dp_tensor *src, DP_UNUSED bool non_blocking) {
    return dp_run_copy(self, src, NULL);
}

TEST(a_backend_whose_key_outranks_it_can_be_moved_to_it) {
    dp_tensor *x = new_bytes(use_host_backend(), 3);
    dp_registration *copy =
        dp_override_copy_(DP_KEY_PRIVATE_USE_1, "copy", copy_between_devices, NULL);
    assert_blank(dp_to(x, (dp_options){.device = dp_meta()}), DP_INTS(3), DP_U8);
    assert_fails(dp_copy_(x, blank(DP_INTS(3), DP_U8)), DP_ERROR_DEVICE, "no data");
    dp_unregister(copy);
}

TEST(there_is_nothing_to_read) {
    dp_tensor *x = blank(DP_INTS(1), DP_F32), *real = T("[5]");
    assert_fails(dp_item(x, &(double){0}), DP_ERROR_DEVICE, "no data");
    assert_fails(dp_to(x, as(DP_F32)), DP_ERROR_DEVICE, "no data");
    assert_fails(dp_copy_(real, x), DP_ERROR_DEVICE, "no data");
    assert_tensor(real, "[5]");
    assert_ok(dp_print(x));
}
