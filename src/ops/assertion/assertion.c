/* The assertions that exported programs make. */
#include "ops_kernels.h"

#include <libdispatch/kernel/copy.h>

dp_status assert_async_impl(const dp_tensor *self, const char *assert_msg,
                            assert_nonzero_stub *kernel) {
    if (self->impl->numel != 1)
        return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s; it must have one element",
                       DP_SHAPE(self));
    const dp_tensor *condition = dp_dense(self, DP_BOOL);
    DP_TRY(dp_status_of(condition));
    return kernel(condition, assert_msg);
}

/* The Meta device gets all the checks, and no work. */
dp_status assert_nonzero_meta(DP_UNUSED const dp_tensor *condition, DP_UNUSED const char *message) {
    return DP_OK;
}

static dp_status mismatch(dp_status code, const char *name, dp_value expected, dp_value found) {
    return DP_FAIL(code, "the tensor's %s is %s, and not %s", name, dp_value_text(found).text,
                   dp_value_text(expected).text);
}

dp_status assert_tensor_metadata(const dp_tensor *a, dp_ints size, dp_ints stride, dp_dtype dtype,
                                 dp_device device, dp_layout layout) {
    const dp_impl *impl = a->impl;
    if (layout && layout != dp_layout_of(a))
        return mismatch(DP_ERROR_ARGUMENT, "layout", dp_layout_value(layout),
                        dp_layout_value(dp_layout_of(a)));
    if (!dp_is_absent(size) && !dp_same_ints(size, dp_shape_of(impl)))
        return mismatch(DP_ERROR_SHAPE, "size", size, dp_shape_of(impl));
    if (!dp_is_absent(stride) && !dp_same_ints(stride, dp_strides_if_any(a)))
        return mismatch(DP_ERROR_SHAPE, "stride", stride, dp_strides_if_any(a));
    if (dtype && dtype != impl->dtype)
        return mismatch(DP_ERROR_DTYPE, "dtype", dp_dtype_value(dtype),
                        dp_dtype_value(impl->dtype));
    if (device.type && impl->device.type != DP_META && !dp_same_device(device, impl->device))
        return mismatch(DP_ERROR_DEVICE, "device", dp_device_value(device),
                        dp_device_value(impl->device));
    return DP_OK;
}
