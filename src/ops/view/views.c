/* Views that rearrange, repeat or pick out elements. A `_view` kernel has no scope of its own, so
 * it must make no tensor but its result. */
#include "ops_kernels.h"
#include "tensor/dims.h"
#include "tensor/tensor.h"

#include <inttypes.h>
#include <libdispatch/internal/frame.h>

dp_tensor *alias_view(const dp_tensor *self) {
    const dp_geometry geometry = dp_geometry_of(self->impl);
    return dp_new_view(self, &geometry, 0);
}

dp_tensor *detach_view(const dp_tensor *self) {
    return dp_new_detached(self);
}

dp_tensor *t_view(const dp_tensor *self) {
    if (self->impl->ndim > 2)
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "self has shape %s; with more than 2 dimensions, use transpose",
                            DP_SHAPE(self));
    return dp_new_transposed(self, 0, self->impl->ndim == 2);
}

dp_tensor *transpose_view(const dp_tensor *self, int64_t dim0, int64_t dim1) {
    int a, b;
    if (dp_wrap_dim("dim0", dim0, self->impl->ndim, &a) != DP_OK ||
        dp_wrap_dim("dim1", dim1, self->impl->ndim, &b) != DP_OK)
        return NULL;
    return dp_new_transposed(self, a, b);
}

dp_tensor *permute_view(const dp_tensor *self, dp_ints dims) {
    const dp_impl *impl = self->impl;
    uint32_t named;
    if (dims.count != impl->ndim)
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "dims is %s, but self has shape %s; name each dimension once",
                            dp_value_text(dims).text, DP_SHAPE(self));
    if (dp_mask_of_dims("dims", dims, impl->ndim, &named) != DP_OK) return NULL;
    dp_geometry geometry = {.ndim = impl->ndim};
    for (int dim = 0; dim < impl->ndim; dim++) {
        geometry.sizes[dim] = dp_int_at(dp_peek_sizes(self), dims.ints[dim]);
        geometry.strides[dim] = dp_int_at(dp_peek_strides(self), dims.ints[dim]);
    }
    return dp_new_view(self, &geometry, 0);
}

dp_tensor *permute_backward(const dp_tensor *self, dp_ints dims) {
    int64_t inverse[DP_MAX_DIMS] = {0};
    const int ndim = self->impl->ndim;
    for (int dim = 0; dim < ndim && dim < dims.count; dim++) {
        int at;
        if (dp_wrap_dim("dims", dims.ints[dim], ndim, &at) != DP_OK) return NULL;
        inverse[at] = dim;
    }
    return dp_permute(self, dp_int_list(inverse, ndim));
}

static dp_tensor *fail_to_expand(const dp_tensor *self, dp_ints size) {
    return DP_FAIL_NULL(DP_ERROR_SHAPE, "self has shape %s, which cannot expand to %s",
                        DP_SHAPE(self), dp_value_text(size).text);
}

dp_tensor *expand_view(const dp_tensor *self, dp_ints size, DP_UNUSED bool implicit) {
    const dp_impl *impl = self->impl;
    int64_t numel;
    if (size.count > DP_MAX_DIMS && dp_check_sizes(size, &numel) != DP_OK) return NULL;
    if (size.count < impl->ndim) return fail_to_expand(self, size);
    dp_geometry geometry;
    geometry.ndim = size.count;
    for (int dim = 0; dim < size.count; dim++) {
        const int own = dim - (size.count - impl->ndim);
        const bool is_kept =
            own >= 0 && (size.ints[dim] == -1 || size.ints[dim] == impl->sizes[own]);
        if (!is_kept && own >= 0 && impl->sizes[own] != 1) return fail_to_expand(self, size);
        geometry.sizes[dim] = is_kept ? impl->sizes[own] : size.ints[dim];
        geometry.strides[dim] = is_kept ? impl->strides[own] : 0;
    }
    if (dp_check_sizes(dp_int_list(geometry.sizes, geometry.ndim), &numel) != DP_OK) return NULL;
    return dp_new_view(self, &geometry, 0);
}

dp_tensors broadcast_tensors(dp_tensors tensors) {
    const dp_tensor **expanded = dp_scratch(tensors.count, sizeof(dp_tensor *));
    if (!expanded) return dp_failed_list();
    DP_FRAME(frame);
    dp_ints shape = DP_INTS();
    for (int i = 0; i < tensors.count; i++)
        shape = dp_ints_broadcast(&frame, shape, dp_shape_of(tensors.tensors[i]->impl));
    if (frame.has_failed) return dp_failed_list();
    for (int i = 0; i < tensors.count; i++)
        if (!(expanded[i] = dp_expand(tensors.tensors[i], shape))) return dp_failed_list();
    return dp_new_list(dp_tensor_list(expanded, tensors.count));
}

/* The stride of a dimension of size 1 is never used, and may be anything that does not overflow. */
static int64_t stride_times(int64_t stride, int64_t factor) {
    int64_t product;
    return __builtin_mul_overflow(stride, factor, &product) ? stride : product;
}

dp_tensor *unsqueeze_view(const dp_tensor *self, int64_t dim) {
    const dp_impl *impl = self->impl;
    int at;
    if (impl->ndim == DP_MAX_DIMS)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "self has %d dimensions, which is the most",
                            DP_MAX_DIMS);
    if (dp_wrap_dim("dim", dim, impl->ndim + 1, &at) != DP_OK) return NULL;
    dp_geometry geometry = {.ndim = impl->ndim + 1};
    for (int own = 0; own < impl->ndim; own++) {
        geometry.sizes[own + (own >= at)] = impl->sizes[own];
        geometry.strides[own + (own >= at)] = impl->strides[own];
    }
    geometry.sizes[at] = 1;
    geometry.strides[at] = at < impl->ndim ? stride_times(impl->strides[at], impl->sizes[at]) : 1;
    return dp_new_view(self, &geometry, 0);
}

dp_tensor *squeeze_dims_view(const dp_tensor *self, dp_ints dim) {
    const dp_impl *impl = self->impl;
    uint32_t named;
    if (dp_mask_of_dims("dim", dim, impl->ndim, &named) != DP_OK) return NULL;
    dp_geometry geometry = {0};
    for (int own = 0; own < impl->ndim; own++) {
        if (named >> own & 1 && impl->sizes[own] == 1) continue;
        geometry.sizes[geometry.ndim] = impl->sizes[own];
        geometry.strides[geometry.ndim++] = impl->strides[own];
    }
    return dp_new_view(self, &geometry, 0);
}

dp_tensor *squeeze_view(const dp_tensor *self, int64_t dim) {
    return squeeze_dims_view(self, DP_INTS(dim));
}

dp_tensor *select_view(const dp_tensor *self, int64_t dim, int64_t index) {
    const dp_impl *impl = self->impl;
    int at;
    if (dp_find_dim(self, dim, &at) != DP_OK) return NULL;
    if (index < -impl->sizes[at] || index >= impl->sizes[at])
        return DP_FAIL_NULL(DP_ERROR_INDEX,
                            "index is %" PRId64 ", which is outside dimension %d of shape %s",
                            index, at, DP_SHAPE(self));
    dp_geometry geometry = {.ndim = impl->ndim - 1};
    for (int each = 0; each < geometry.ndim; each++) {
        geometry.sizes[each] = impl->sizes[each + (each >= at)];
        geometry.strides[each] = impl->strides[each + (each >= at)];
    }
    return dp_new_view(
        self, &geometry,
        stride_times(impl->strides[at], index < 0 ? index + impl->sizes[at] : index));
}

static int64_t clamp_bound(dp_scalar bound, int64_t otherwise, int64_t size) {
    if (dp_is_absent(bound)) return otherwise;
    return bound.integer < 0 ? dp_max_i64(bound.integer + size, 0)
                             : dp_min_i64(bound.integer, size);
}

dp_tensor *slice_view(const dp_tensor *self, int64_t dim, dp_scalar start, dp_scalar end,
                      int64_t step) {
    int at;
    if (dp_find_dim(self, dim, &at) != DP_OK) return NULL;
    if (step < 1)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "step is %" PRId64 "; it must be positive", step);
    dp_geometry geometry = dp_geometry_of(self->impl);
    const int64_t size = geometry.sizes[at], stride = geometry.strides[at];
    const int64_t first = clamp_bound(start, 0, size), last = clamp_bound(end, size, size);
    geometry.sizes[at] = dp_divide_up(dp_max_i64(last - first, 0), step);
    geometry.strides[at] = stride_times(stride, step);
    return dp_new_view(self, &geometry, stride_times(stride, first));
}

dp_tensor *narrow(const dp_tensor *self, int64_t dim, int64_t start, int64_t length) {
    int at;
    if (dp_find_dim(self, dim, &at) != DP_OK) return NULL;
    const int64_t size = self->impl->sizes[at], first = start < 0 ? start + size : start;
    if (first < 0 || length < 0 || length > size - first)
        return DP_FAIL_NULL(DP_ERROR_INDEX,
                            "start %" PRId64 " and length %" PRId64
                            " are outside dimension %d of shape %s",
                            start, length, at, DP_SHAPE(self));
    return dp_slice(self, at, dp_int(first), dp_int(first + length));
}

dp_tensor *diagonal_view(const dp_tensor *self, int64_t offset, int64_t dim1, int64_t dim2) {
    const dp_impl *impl = self->impl;
    int rows, columns;
    if (dp_wrap_dim("dim1", dim1, impl->ndim, &rows) != DP_OK ||
        dp_wrap_dim("dim2", dim2, impl->ndim, &columns) != DP_OK)
        return NULL;
    if (rows == columns)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "dim1 and dim2 are both dimension %d of shape %s",
                            rows, DP_SHAPE(self));
    dp_geometry geometry = {0};
    for (int own = 0; own < impl->ndim; own++) {
        if (own == rows || own == columns) continue;
        geometry.sizes[geometry.ndim] = impl->sizes[own];
        geometry.strides[geometry.ndim++] = impl->strides[own];
    }
    const int shifted = offset < 0 ? rows : columns, other = rows + columns - shifted;
    const int64_t skipped =
        dp_min_i64(dp_magnitude(dp_max_i64(offset, -INT64_MAX)), impl->sizes[shifted]);
    const int64_t length = dp_min_i64(impl->sizes[shifted] - skipped, impl->sizes[other]);
    int64_t stride;
    if (__builtin_add_overflow(impl->strides[rows], impl->strides[columns], &stride)) stride = 1;
    geometry.sizes[geometry.ndim] = length;
    geometry.strides[geometry.ndim++] = stride;
    return dp_new_view(self, &geometry, stride_times(impl->strides[shifted], skipped));
}
