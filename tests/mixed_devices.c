/* Calls whose tensors are on different devices. With no GPU, the other device is the test's own. */
#include "support/host_backend.h"
#include "support/tensors.h"

static void never_reached(void) {
    fail_at(HERE, "a kernel ran with tensors on two devices");
}

static dp_device other_device(void) {
    static const dp_body bodies[] = {
        {"aten::add.Tensor", "add", DP_KEY_PRIVATE_USE_1, never_reached, false},
        {"aten::add_.Tensor", "add", DP_KEY_PRIVATE_USE_1, never_reached, false},
        {"aten::add.out", "add", DP_KEY_PRIVATE_USE_1, never_reached, false},
        {"aten::mm", "mm", DP_KEY_PRIVATE_USE_1, never_reached, false},
        {"aten::mm.out", "mm", DP_KEY_PRIVATE_USE_1, never_reached, false},
        {"aten::addmm", "addmm", DP_KEY_PRIVATE_USE_1, never_reached, false},
        {"aten::nll_loss_forward", "nll_loss", DP_KEY_PRIVATE_USE_1, never_reached, false},
    };
    if (device.type != DP_CPU) return device;
    assert_ok(dp_register_bodies(DP_ABI_VERSION, bodies, DP_COUNT(bodies)));
    return use_host_backend();
}

static dp_tensor *on(dp_device where, dp_dtype dtype, dp_ints sizes) {
    return dp_empty_ex(sizes, (dp_options){.dtype = dtype, .device = where}, DP_ANY_FORMAT);
}

TEST(the_error_names_the_operator_both_arguments_and_both_devices) {
    const dp_device other = other_device();
    const dp_text name = dp_device_text(other);
    dp_tensor *here = on_cpu("[[1, 2], [3, 4]]"), *there = on(other, DP_F32, DP_INTS(2, 2));
    assert_fails(dp_add(here, there), DP_ERROR_DEVICE, "aten::add.Tensor", "self is on cpu",
                 "other is on", name.text);
    assert_fails(dp_add_(there, here), DP_ERROR_DEVICE, "other is on cpu", name.text);
    assert_fails(dp_add_(here, there), DP_ERROR_DEVICE, "self is on cpu", name.text);
    assert_fails(dp_add_out(here, there, there), DP_ERROR_DEVICE, "out is on cpu", name.text);
    assert_fails(dp_add_out(there, here, here), DP_ERROR_DEVICE, "self is on cpu", name.text);
    assert_fails(dp_mm(there, here), DP_ERROR_DEVICE, "aten::mm", "mat2 is on cpu", name.text);
    assert_fails(dp_mm_out(here, there, there), DP_ERROR_DEVICE, "out is on cpu", name.text);
    assert_fails(dp_mm_out(there, here, here), DP_ERROR_DEVICE, "aten::mm.out", "cpu", name.text);
    assert_fails(dp_linear(there, there, here), DP_ERROR_DEVICE, "aten::linear", "cpu", name.text);
    assert_fails(dp_add(dp_require_grad(there), here), DP_ERROR_DEVICE, "other is on cpu");
    assert_same(here, on_cpu("[[1, 2], [3, 4]]"));
}

TEST(an_optional_tensor_counts_too) {
    dp_tensor *weight = on(other_device(), DP_F32, DP_INTS(2));
    assert_fails(dp_nll_loss_ex(on_cpu("[1, 2]"), on_cpu("i64 0"), weight, DP_REDUCTION_SUM, -100),
                 DP_ERROR_DEVICE, "self is on cpu", "weight is on");
}

TEST(only_a_cpu_input_without_dimensions_may_join_another_device) {
    const dp_device other = other_device();
    dp_tensor *number = on(other, DP_F32, DP_INTS()), *matrix = on(other, DP_F32, DP_INTS(1, 1));
    assert_fails(dp_add(on_cpu("[1]"), number), DP_ERROR_DEVICE, "self is on cpu");
    assert_fails(dp_add_(on_cpu("1"), number), DP_ERROR_DEVICE, "self is on cpu");
    assert_fails(dp_addmm(on_cpu("1"), matrix, matrix), DP_ERROR_DEVICE, "self is on cpu");
}

TEST(two_devices_of_one_type_do_not_mix) {
    if (device.type != DP_CPU) skip_because("it needs the test backend's two devices");
    dp_tensor *a = on(other_device(), DP_F32, DP_INTS(1, 1));
    dp_tensor *b = on((dp_device){DP_PRIVATE_USE_1, 1}, DP_F32, DP_INTS(1, 1));
    assert_fails(dp_add(a, b), DP_ERROR_DEVICE, "privateuseone:0", "privateuseone:1");
    assert_fails(dp_mm(a, b), DP_ERROR_DEVICE, "privateuseone:0", "privateuseone:1");
}
