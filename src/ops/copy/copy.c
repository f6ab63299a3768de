/* Copies and conversions. */
#include "tensor/handle.h"
#include <libdispatch/kernel/copy.h>

#include "base/error.h"
#include "device/memcpy.h"
#include "ops/common/memory_format.h"
#include "ops/common/outputs.h"
#include "ops/copy/options.h"
#include "ops_kernels.h"
#include "tensor/record_stream.h"

const dp_tensor *dp_dense(const dp_tensor *tensor, dp_dtype dtype) {
    if (dp_is_released(tensor) && !dp_expect_tensor(__func__, tensor)) return NULL;
    if (!dp_is_tensor(tensor) || (tensor->impl->contiguous && tensor->impl->dtype == dtype))
        return tensor;
    return dp_copy_(dp_new_tensor(dp_shape_of(tensor->impl), dtype, tensor->impl->device), tensor);
}

/* Only contiguous bytes are transferred. The destination device does any broadcasting, conversion
 * or strided write. */
static dp_status copy_across_devices(dp_tensor *self, const dp_tensor *src, bool non_blocking) {
    const dp_impl *to = self->impl;
    if (to->device.type == DP_META) return DP_OK;
    src = dp_dense(src, src->impl->dtype);
    DP_TRY(dp_status_of(src));
    const dp_impl *from = src->impl;
    const bool fits = to->contiguous && to->dtype == from->dtype && to->numel == from->numel;
    dp_tensor *staging = fits ? self : dp_new_tensor(dp_shape_of(from), from->dtype, to->device);
    DP_TRY(dp_status_of(staging));
    DP_TRY(dp_record_operands(from->device, &src, 1));
    DP_TRY(dp_record_target(dp_target_of(staging, false), to->device));
    DP_TRY(dp_transfer(staging->impl, from, non_blocking));
    return fits ? DP_OK : dp_status_of(dp_copy_(self, staging));
}

static dp_status copy_elements(dp_tensor *self, const dp_tensor *src, bool non_blocking,
                               dp_copy_kernel *kernel) {
    const dp_impl *to = self->impl, *from = src->impl;
    if (!dp_broadcasts_to(dp_shape_of(from), dp_shape_of(to)))
        return DP_FAIL(DP_ERROR_SHAPE, "src has shape %s, which does not broadcast to self's %s",
                       DP_SHAPE(src), DP_SHAPE(self));
    DP_TRY(dp_check_no_self_overlap("self", to));
    if (to->numel == 0) return DP_OK;
    DP_SCOPE;
    if (!dp_same_device(to->device, from->device))
        return copy_across_devices(self, src, non_blocking);

    if (dp_may_overlap(to, from)) {
        if (!dp_may_clobber(to, from)) return DP_OK; /* they are the same elements */
        src = dp_clone(src);
        DP_TRY(dp_status_of(src));
    }
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_device(&guard, to->device));
    if (to->device.type != DP_CPU)
        DP_TRY(dp_record_operands(to->device, (const dp_tensor *[]){self, src}, 2));
    dp_iter iter;
    dp_iter_init(&iter, self, &src, 1);
    return kernel(&iter);
}

dp_tensor *copy_impl(dp_tensor *self, const dp_tensor *src, bool non_blocking, copy_stub *kernel) {
    return copy_elements(self, src, non_blocking, kernel) == DP_OK ? self : NULL;
}

dp_tensor *dp_run_copy(dp_tensor *self, const dp_tensor *src, dp_copy_kernel *kernel) {
    return copy_impl(self, src, false, kernel);
}

dp_tensor *dp_run_copy_ex(dp_tensor *self, const dp_tensor *src, bool non_blocking,
                          dp_copy_kernel *kernel) {
    return copy_impl(self, src, non_blocking, kernel);
}

/* The Meta device gets all the checks, and no work. */
dp_status copy_meta(DP_UNUSED const dp_iter *iter) {
    return DP_OK;
}

dp_tensor *to_copy(const dp_tensor *self, dp_options options, bool non_blocking,
                   dp_memory_format memory_format) {
    return dp_copy_ex_(empty_like(self, options, memory_format), self, non_blocking);
}

dp_tensor *to_dtype_layout(const dp_tensor *self, dp_options options, bool non_blocking, bool copy,
                           dp_memory_format memory_format) {
    if (!copy && dp_has_options(self, options) && dp_may_keep_format(self->impl, memory_format))
        return dp_ref(self);
    return dp_to_copy_ex(self, options, non_blocking, memory_format);
}

dp_tensor *to_dtype(const dp_tensor *self, dp_dtype dtype, bool non_blocking, bool copy,
                    dp_memory_format memory_format) {
    return to_dtype_layout(self, (dp_options){.dtype = dtype}, non_blocking, copy, memory_format);
}

dp_tensor *overwritten_copy(const dp_tensor *self, const dp_tensor *src, bool non_blocking) {
    return dp_copy_ex_(dp_empty_like(self), src, non_blocking);
}

dp_tensor *clone_tensor(const dp_tensor *self, dp_memory_format memory_format) {
    return to_copy(self, (dp_options){0}, false, memory_format);
}

dp_tensor *contiguous(const dp_tensor *self, dp_memory_format memory_format) {
    if (dp_is_contiguous_in(self->impl, memory_format)) return dp_ref(self);
    if (memory_format == DP_PRESERVE_FORMAT)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "memory_format cannot be preserve_format");
    return dp_clone_ex(self, memory_format);
}

dp_status local_scalar_dense(const dp_tensor *self, dp_scalar *result) {
    const dp_impl *impl = self->impl;
    DP_TRY(dp_check_strided("self", impl));
    if (impl->numel != 1)
        return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s; it must have one element",
                       DP_SHAPE(self));
    dp_number element;
    DP_TRY(dp_copy_bytes(&element, dp_cpu(), impl->data, impl->device,
                         (size_t)dp_element_size(impl->dtype)));
    *result = dp_load_scalar(&element, impl->dtype);
    return DP_OK;
}
