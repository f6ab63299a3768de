/* The same elements in another shape. */
#include "ops_kernels.h"

/* Fills in the sizes, and infers the size that is -1. */
static dp_status infer_sizes(dp_geometry *geometry, const dp_tensor *self, dp_ints shape) {
    int64_t numel;
    geometry->ndim = 0;
    DP_TRY(dp_check_strided("self", self->impl));
    if (shape.count > DP_MAX_DIMS) return dp_check_sizes(shape, &numel); /* which refuses it */
    int inferred = -1;
    geometry->ndim = shape.count;
    for (int dim = 0; dim < shape.count; dim++) {
        const bool is_inferred = shape.ints[dim] == -1;
        if (is_inferred && inferred >= 0)
            return DP_FAIL(DP_ERROR_SHAPE, "shape %s has more than one -1",
                           dp_value_text(shape).text);
        if (is_inferred) inferred = dim;
        geometry->sizes[dim] = is_inferred ? 1 : shape.ints[dim];
    }
    DP_TRY(dp_check_sizes(dp_int_list(geometry->sizes, shape.count), &numel));
    if (inferred >= 0 && numel == 0)
        return DP_FAIL(DP_ERROR_SHAPE, "shape %s has a 0, so its -1 could be anything",
                       dp_value_text(shape).text);
    if (inferred >= 0) {
        geometry->sizes[inferred] = self->impl->numel / numel;
        numel *= geometry->sizes[inferred];
    }
    if (numel == self->impl->numel) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s, whose elements do not fill shape %s",
                   DP_SHAPE(self), dp_value_text(shape).text);
}

/* Fills in the strides, and returns false if no strides give such a view. Walking from the
 * innermost dimension out, each new size has to come out of one evenly spaced run of the old
 * elements. */
static bool find_strides(dp_geometry *geometry, const dp_impl *old) {
    if (old->contiguous) {
        *geometry = dp_row_major(dp_int_list(geometry->sizes, geometry->ndim));
        return true;
    }
    int next_old = old->ndim - 1;
    int64_t left = 1, stride = 1; /* of the current run: how many steps remain, and how long */
    for (int dim = geometry->ndim - 1; dim >= 0; dim--) {
        const int64_t size = geometry->sizes[dim];
        for (; left % size != 0; next_old--) {
            if (old->sizes[next_old] == 1) continue;
            if (left == 1) stride = old->strides[next_old];
            else if (old->strides[next_old] != stride * left) return false;
            left *= old->sizes[next_old];
        }
        geometry->strides[dim] = stride;
        left /= size;
        stride *= size;
    }
    return true;
}

dp_tensor *reshaped_view(const dp_tensor *self, dp_ints size) {
    dp_geometry geometry;
    if (infer_sizes(&geometry, self, size) != DP_OK) return NULL;
    if (find_strides(&geometry, self->impl)) return dp_new_view(self, &geometry, 0);
    return DP_FAIL_NULL(
        DP_ERROR_SHAPE,
        "self has shape %s and strides %s, which allow no view of shape %s; use reshape",
        DP_SHAPE(self), dp_value_text(dp_peek_strides(self)).text, dp_value_text(size).text);
}

dp_tensor *reshape(const dp_tensor *self, dp_ints shape) {
    dp_geometry geometry;
    if (infer_sizes(&geometry, self, shape) != DP_OK) return NULL;
    return dp_view(find_strides(&geometry, self->impl) ? self : dp_contiguous(self), shape);
}

dp_tensor *flatten(const dp_tensor *self, int64_t start_dim, int64_t end_dim) {
    const dp_impl *impl = self->impl;
    int first, last;
    if (dp_wrap_dim("start_dim", start_dim, impl->ndim, &first) != DP_OK ||
        dp_wrap_dim("end_dim", end_dim, impl->ndim, &last) != DP_OK)
        return NULL;
    if (first > last)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT,
                            "start_dim is dimension %d, which comes after end_dim's %d", first,
                            last);
    if (impl->ndim == 0) return dp_view(self, DP_INTS(1));
    if (first == last) return dp_ref(self);
    int64_t sizes[DP_MAX_DIMS] = {0};
    int count = 0;
    for (int dim = 0; dim < impl->ndim; dim++) {
        if (dim > first && dim <= last) sizes[first] *= impl->sizes[dim];
        else sizes[count++] = impl->sizes[dim];
    }
    return dp_reshape(self, dp_int_list(sizes, count));
}
