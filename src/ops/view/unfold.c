/* unfold and its gradient. */
#include "ops_kernels.h"

#include <inttypes.h>

dp_tensor *unfold_view(const dp_tensor *self, int64_t dimension, int64_t size, int64_t step) {
    const dp_impl *impl = self->impl;
    int at;
    if (dp_wrap_dim("dimension", dimension, impl->ndim, &at) != DP_OK) return NULL;
    const int64_t length = impl->ndim ? impl->sizes[at] : 1;
    const int64_t stride = impl->ndim ? impl->strides[at] : 1;
    if (step < 1)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "step is %" PRId64 "; it must be positive", step);
    if (size < 0 || size > length)
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "size is %" PRId64 ", which does not fit dimension %d of shape %s",
                            size, at, DP_SHAPE(self));
    if (impl->ndim == DP_MAX_DIMS)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "self has %d dimensions, which is the most",
                            DP_MAX_DIMS);
    dp_geometry geometry = dp_geometry_of(impl);
    geometry.sizes[at] = (length - size) / step + 1;
    geometry.strides[at] = geometry.sizes[at] > 1 ? stride * step : stride;
    geometry.sizes[geometry.ndim] = size;
    geometry.strides[geometry.ndim++] = stride;
    int64_t numel;
    if (dp_check_sizes(dp_int_list(geometry.sizes, geometry.ndim), &numel) != DP_OK) return NULL;
    return dp_new_view(self, &geometry, 0);
}

/* Windows that overlap cannot be added in one call. So this adds one window at a time, or `step`
 * columns of every window at a time, whichever takes fewer calls. The sums have a fixed order. */
dp_tensor *unfold_backward(const dp_tensor *grad_in, dp_ints input_sizes, int64_t dim, int64_t size,
                           int64_t step) {
    const dp_impl *grad = grad_in->impl;
    const dp_dtype dtype = step < size ? dp_compute_dtype(grad->dtype) : grad->dtype;
    dp_tensor *sums =
        dp_zeros_ex(input_sizes, (dp_options){.dtype = dtype, .device = grad->device});
    const dp_tensor *windows = dp_unfold(sums, dim, size, step);
    int at;
    if (!windows || dp_wrap_dim("dim", dim, input_sizes.count, &at) != DP_OK) return NULL;
    if (!dp_same_shape(windows->impl, grad))
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "grad_in has shape %s, but the windows have shape %s",
                            DP_SHAPE(grad_in), DP_SHAPE(windows));
    const bool by_window = grad->sizes[at] < dp_divide_up(size, step);
    const int along = by_window ? at : grad->ndim - 1;
    const int64_t width = by_window ? 1 : dp_min_i64(step, size);
    const bool has_data = grad->numel > 0 && grad->device.type != DP_META;
    for (int64_t start = 0; has_data && start < grad->sizes[along]; start += width) {
        DP_SCOPE;
        const dp_scalar first = dp_int(start), end = dp_int(start + width);
        if (!dp_add_(dp_slice(windows, along, first, end), dp_slice(grad_in, along, first, end)))
            return NULL;
    }
    return dp_to_dtype(sums, grad->dtype);
}
