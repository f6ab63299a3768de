#include "ops/common/memory_format.h"

#include "ops/common/spec.h"
#include <libdispatch/internal/frame.h>
#include <libdispatch/kernel/copy.h>
#include <libdispatch/ops.h>

/* The dimension at a place in channels-last order, where place 0 is the outermost. */
static int dim_at(int place, int ndim) {
    return place == 0 ? 0 : place == ndim - 1 ? 1 : place + 1;
}

bool dp_suggests_channels_last(const dp_impl *impl) {
    if ((impl->ndim != 4 && impl->ndim != 5) || dp_is_sparse(impl)) return false;
    if (impl->numel == 0 || impl->strides[1] == 0) return false;
    int64_t extent = 0; /* of the dimensions further in */
    for (int place = impl->ndim - 1; place >= 0; place--) {
        const int dim = dim_at(place, impl->ndim);
        /* One element for each image says nothing of a format. */
        if (impl->strides[dim] < extent || (dim == 0 && extent == impl->strides[1])) return false;
        extent = impl->strides[dim] * impl->sizes[dim];
    }
    return true;
}

dp_memory_format dp_suggest_memory_format(const dp_tensor *tensor) {
    if (!dp_is_tensor(tensor) || !dp_suggests_channels_last(tensor->impl))
        return DP_CONTIGUOUS_FORMAT;
    return tensor->impl->ndim == 4 ? DP_CHANNELS_LAST : DP_CHANNELS_LAST_3D;
}

bool dp_is_dense_in_format(const dp_impl *impl, bool channels_last) {
    if (!channels_last || impl->ndim < 3) return impl->contiguous;
    if (dp_is_sparse(impl)) return false;
    int64_t extent = 1;
    for (int place = impl->ndim - 1; place >= 0; place--) {
        const int dim = dim_at(place, impl->ndim);
        if (impl->sizes[dim] != 1 && impl->strides[dim] != extent) return false;
        extent *= impl->sizes[dim];
    }
    return true;
}

dp_spec dp_spec_in_format(dp_ints sizes, dp_dtype dtype, bool channels_last) {
    dp_spec spec = dp_spec_of(sizes, dtype);
    if (!channels_last || spec.ndim < 3 || spec.ndim > DP_MAX_DIMS) return spec;
    int64_t order[DP_MAX_DIMS];
    for (int place = 0; place < spec.ndim; place++) order[place] = dim_at(place, spec.ndim);
    dp_set_dim_order(&spec, dp_int_list(order, spec.ndim));
    return spec;
}

dp_tensor *dp_new_in_format(dp_ints sizes, dp_dtype dtype, dp_device device, bool channels_last) {
    const dp_spec spec = dp_spec_in_format(sizes, dtype, channels_last);
    if (!dp_has_dim_order(&spec)) return dp_new_tensor(sizes, dtype, device);
    dp_geometry geometry;
    if (dp_ordered_geometry(&spec, &geometry) != DP_OK) return NULL;
    return dp_new_strided(&geometry, dtype, device);
}

const dp_tensor *dp_dense_in_format(const dp_tensor *tensor, dp_dtype dtype, bool channels_last) {
    if (!dp_is_tensor(tensor)) return tensor;
    const dp_impl *impl = tensor->impl;
    if (impl->dtype == dtype && dp_is_dense_in_format(impl, channels_last)) return tensor;
    return dp_copy_(dp_new_in_format(dp_shape_of(impl), dtype, impl->device, channels_last),
                    tensor);
}

static int rank_of(dp_memory_format format) {
    return format == DP_CHANNELS_LAST ? 4 : 5;
}

bool dp_is_contiguous_in(const dp_impl *impl, dp_memory_format format) {
    if (!dp_is_channels_last_format(format)) return impl->contiguous;
    return impl->ndim == rank_of(format) && dp_is_dense_in_format(impl, true);
}

bool dp_may_keep_format(const dp_impl *impl, dp_memory_format format) {
    if (format == DP_ANY_FORMAT || format == DP_PRESERVE_FORMAT) return true;
    if (!dp_suggests_channels_last(impl)) return format == DP_CONTIGUOUS_FORMAT;
    return dp_is_channels_last_format(format) && impl->ndim == rank_of(format);
}

dp_status dp_geometry_in_format(dp_geometry *geometry, dp_ints sizes, dp_memory_format format) {
    if (!dp_is_channels_last_format(format)) {
        int64_t numel;
        DP_TRY(dp_check_sizes(sizes, &numel));
        *geometry = dp_row_major(sizes);
        return DP_OK;
    }
    if (sizes.count != rank_of(format))
        return DP_FAIL(DP_ERROR_SHAPE, "%s is for tensors of %d dimensions, and the shape is %s",
                       format == DP_CHANNELS_LAST ? "channels_last" : "channels_last_3d",
                       rank_of(format), dp_shape_text(sizes).text);
    const dp_spec spec = dp_spec_in_format(sizes, DP_ANY_DTYPE, true);
    return dp_ordered_geometry(&spec, geometry);
}
