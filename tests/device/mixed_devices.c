/* Calls whose tensors are on different devices. With no GPU, the other device is the test's own. */
#include "support/host_backend.h"
#include "support/tensors.h"
#include <libdispatch/internal/table.h>

static void never_reached(void) {
    fail_at(HERE, "a kernel ran with tensors on two devices");
}

static dp_device other_device(void) {
    static struct {
        const char *op_name;
        dp_body body;
    } kernels[] = {{.op_name = "aten::add.Tensor"},      {.op_name = "aten::add_.Tensor"},
                   {.op_name = "aten::add.out"},         {.op_name = "aten::mm"},
                   {.op_name = "aten::mm.out"},          {.op_name = "aten::addmm"},
                   {.op_name = "aten::nll_loss_forward"}};
    if (device.type != DP_CPU) return device;
    for (int i = 0; i < DP_COUNT(kernels); i++) {
        kernels[i].body = (dp_body){.op_name = kernels[i].op_name,
                                    .name = "never_reached",
                                    .key = DP_KEY_PRIVATE_USE_1,
                                    .function = never_reached};
        assert_ok(dp_register_bodies(DP_ABI_VERSION, &kernels[i].body, 1));
    }
    return use_host_backend();
}

static dp_tensor *on(dp_device where, dp_dtype dtype, dp_ints sizes) {
    return dp_empty_ex(sizes, (dp_options){.dtype = dtype, .device = where}, DP_ANY_FORMAT);
}

TEST(the_error_names_the_operator_both_arguments_and_both_devices) {
    const dp_device other = other_device();
    const dp_text name = dp_device_text(other);
    dp_tensor *local = on_cpu("[[1, 2], [3, 4]]"), *remote = on(other, DP_F32, DP_INTS(2, 2));
    assert_fails(dp_add(local, remote), DP_ERROR_DEVICE, "aten::add.Tensor", "self is on cpu",
                 "other is on", name.text);
    assert_fails(dp_add_(remote, local), DP_ERROR_DEVICE, "other is on cpu", name.text);
    assert_fails(dp_add_(local, remote), DP_ERROR_DEVICE, "self is on cpu", name.text);
    assert_fails(dp_add_out(local, remote, remote), DP_ERROR_DEVICE, "out is on cpu", name.text);
    assert_fails(dp_add_out(remote, local, local), DP_ERROR_DEVICE, "self is on cpu", name.text);
    assert_fails(dp_mm(remote, local), DP_ERROR_DEVICE, "aten::mm", "mat2 is on cpu", name.text);
    assert_fails(dp_mm_out(local, remote, remote), DP_ERROR_DEVICE, "out is on cpu", name.text);
    assert_fails(dp_mm_out(remote, local, local), DP_ERROR_DEVICE, "aten::mm.out", "cpu",
                 name.text);
    assert_fails(dp_linear(remote, remote, local), DP_ERROR_DEVICE, "aten::linear", "cpu",
                 name.text);
    assert_fails(dp_add(dp_require_grad(remote), local), DP_ERROR_DEVICE, "other is on cpu");
    assert_same(local, on_cpu("[[1, 2], [3, 4]]"));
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
