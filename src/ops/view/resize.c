/* resize_, and the test of a tensor's memory format. */
#include "ops/common/memory_format.h"
#include "ops_kernels.h"
#include "tensor/tensor.h"

#include <libdispatch/memory.h>

dp_status sym_is_contiguous(const dp_tensor *self, dp_memory_format memory_format, bool *result) {
    *result = dp_is_contiguous_in(self->impl, memory_format);
    return DP_OK;
}

/* Whatever shares the storage holds the address of its elements, and so cannot follow a move. A
 * tensor without elements has nothing to share, and gets new memory as an empty `out` does. */
static dp_tensor *move_to_larger_storage(dp_tensor *self, const dp_geometry *geometry,
                                         int64_t room) {
    dp_impl *impl = self->impl;
    if (impl->numel > 0 && !dp_is_unshared(self))
        return DP_FAIL_NULL(
            DP_ERROR_ARGUMENT, "self cannot grow from shape %s to %s, because %s; resize a clone",
            DP_SHAPE(self), dp_shape_text(dp_int_list(geometry->sizes, geometry->ndim)).text,
            impl->storage->kind == DP_STORAGE_EXTERNAL
                ? "its memory is external"
                : "a view, another handle, a saved tensor or a CUDA graph shares "
                  "its memory");
    const dp_options options = {impl->dtype, DP_STRIDED, impl->device, dp_is_pinned(self)};
    const dp_tensor *larger = dp_new_with_options(geometry, options);
    if (!larger || !dp_copy_(dp_as_strided(larger, DP_INTS(room), DP_INTS(1)),
                             dp_as_strided(self, DP_INTS(room), DP_INTS(1))))
        return NULL;
    dp_set_storage_from(impl, larger->impl);
    return self;
}

dp_tensor *resize_inplace(dp_tensor *self, dp_ints size, dp_memory_format memory_format) {
    const dp_impl *impl = self->impl;
    if (dp_check_strided("self", impl) != DP_OK) return NULL;
    if (memory_format == DP_PRESERVE_FORMAT)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "memory_format cannot be preserve_format");
    if (dp_same_ints(size, dp_shape_of(impl)) &&
        (memory_format == DP_ANY_FORMAT || dp_is_contiguous_in(impl, memory_format)))
        return self;
    if (dp_keys_of(self) & DP_AUTOGRAD_KEYS)
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD, "self requires gradients, so it cannot be resized");
    dp_geometry geometry;
    int64_t numel;
    if (dp_check_sizes(size, &numel) != DP_OK ||
        dp_geometry_in_format(&geometry, size, memory_format) != DP_OK)
        return NULL;
    const int64_t room =
        (int64_t)impl->storage->bytes / dp_element_size(impl->dtype) - dp_storage_offset(self);
    if (numel > room) return move_to_larger_storage(self, &geometry, room);
    return dp_as_strided_(self, size, dp_int_list(geometry.strides, geometry.ndim));
}
