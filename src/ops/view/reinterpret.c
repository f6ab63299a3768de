/* view.dtype: the same bytes as elements of another dtype. */
#include "ops_kernels.h"
#include "tensor/tensor.h"

/* Restates the geometry of `self` in elements of `dtype`, whose size is not that of its own. */
static dp_status rescale(dp_geometry *geometry, const dp_tensor *self, dp_dtype dtype) {
    const dp_impl *impl = self->impl;
    const int64_t from = dp_element_size(impl->dtype), to = dp_element_size(dtype);
    const int last = impl->ndim - 1;
    bool fits = last >= 0 && impl->strides[last] == 1;
    for (int dim = 0; fits && dim <= last; dim++) {
        int64_t *count = dim == last ? &geometry->sizes[dim] : &geometry->strides[dim], bytes;
        fits = !__builtin_mul_overflow(*count, from, &bytes) && bytes % to == 0;
        *count = bytes / to;
    }
    if (!fits)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "self is %s of shape %s with strides %s; to be viewed as %s, it needs dense "
                       "rows whose length and strides are whole elements of that dtype",
                       dp_dtype_name(impl->dtype), DP_SHAPE(self),
                       dp_value_text(dp_peek_strides(self)).text, dp_dtype_name(dtype));
    const bool is_aligned = impl->device.type == DP_META || (uintptr_t)impl->data % to == 0;
    if (!is_aligned || (impl->data - impl->storage->data) % to != 0)
        return DP_FAIL(DP_ERROR_SHAPE, "self does not start at an address that is aligned for %s",
                       dp_dtype_name(dtype));
    int64_t extent;
    return dp_check_geometry(geometry, &extent);
}

/* The result is detached and has no base, because autograd locates a view in elements of its base's
 * dtype. It still shares the storage, and so the version counter. */
dp_tensor *reinterpreted_view(const dp_tensor *self, dp_dtype dtype) {
    if (dp_check_strided("self", self->impl) != DP_OK) return NULL;
    dp_geometry geometry = dp_geometry_of(self->impl);
    if (dp_element_size(dtype) != dp_element_size(self->impl->dtype) &&
        rescale(&geometry, self, dtype) != DP_OK)
        return NULL;
    return dp_new_reinterpreted(self, &geometry, dtype);
}
