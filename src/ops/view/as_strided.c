/* as_strided and its gradient. */
#include "ops/view/as_strided.h"

#include "ops_kernels.h"
#include "tensor/tensor.h"

#include <inttypes.h>

dp_status dp_strided_geometry(dp_geometry *geometry, dp_ints size, dp_ints stride,
                              int64_t *extent) {
    int64_t numel;
    DP_TRY(dp_check_sizes(size, &numel));
    if (stride.count != size.count)
        return DP_FAIL(DP_ERROR_SHAPE, "size is %s and stride is %s; their lengths must agree",
                       dp_value_text(size).text, dp_value_text(stride).text);
    *geometry = dp_row_major(size);
    for (int dim = 0; dim < size.count; dim++) geometry->strides[dim] = stride.ints[dim];
    return dp_check_geometry(geometry, extent);
}

dp_tensor *as_strided_view(const dp_tensor *self, dp_ints size, dp_ints stride,
                           dp_scalar storage_offset) {
    dp_geometry geometry;
    int64_t extent;
    if (dp_strided_geometry(&geometry, size, stride, &extent) != DP_OK) return NULL;
    if (dp_check_strided("self", self->impl) != DP_OK) return NULL;
    const int64_t own = dp_storage_offset(self);
    const int64_t offset = dp_is_absent(storage_offset) ? own : storage_offset.integer;
    const int64_t room = (int64_t)self->impl->storage->bytes / dp_element_size(self->impl->dtype);
    if (offset < 0 || (extent > 0 && offset > room - extent))
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "size %s with stride %s from offset %" PRId64
                            " lies outside the storage's %" PRId64 " elements",
                            dp_value_text(size).text, dp_value_text(stride).text, offset, room);
    return dp_new_view(self, &geometry, offset - own);
}

/* A flat tensor of `extent` zeros, with each of `values` added where a view would have it. */
static dp_tensor *scatter_to_storage(const dp_tensor *values, dp_ints strides, int64_t offset,
                                     int64_t extent) {
    for (int dim = 0; values && dim < strides.count; dim++)
        if (strides.ints[dim] == 0 && values->impl->sizes[dim] > 1)
            values = dp_sum_dim_ex(values, DP_INTS(dim), true, DP_ANY_DTYPE);
    dp_tensor *flat = dp_zeros_ex(DP_INTS(extent), dp_options_of(values));
    dp_tensor *view = dp_as_strided_ex(flat, dp_peek_sizes(values), strides, dp_int(offset));
    if (!view) return NULL;
    if (!dp_may_overlap_itself(view->impl)) return dp_copy_(view, values) ? flat : NULL;
    const dp_tensor *addresses =
        dp_arange_ex(dp_int(extent), (dp_options){.device = dp_device_of(flat)});
    addresses = dp_as_strided_ex(addresses, dp_peek_sizes(values), strides, dp_int(offset));
    return dp_scatter_add(flat, 0, dp_flatten(addresses), dp_flatten(values));
}

/* Scatters the gradient into a copy of the storage, and reads it back through the input's strides.
 * Elements of the input that are at one address divide that address's gradient evenly. */
dp_tensor *as_strided_backward(const dp_tensor *grad, dp_ints input_sizes, dp_ints input_strides,
                               dp_ints strides, int64_t offset) {
    dp_geometry input, view;
    int64_t input_extent, view_extent, end;
    if (dp_strided_geometry(&input, input_sizes, input_strides, &input_extent) != DP_OK ||
        dp_strided_geometry(&view, dp_peek_sizes(grad), strides, &view_extent) != DP_OK)
        return NULL;
    if (!input_extent || !view_extent) return dp_zeros_ex(input_sizes, dp_options_of(grad));
    if (__builtin_add_overflow(dp_magnitude(offset), input_extent + view_extent, &end) || end < 0)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "offset is %" PRId64 ", which no storage has", offset);
    const int64_t input_at = dp_max_i64(-offset, 0), view_at = dp_max_i64(offset, 0);
    end = dp_max_i64(input_at + input_extent, view_at + view_extent);

    dp_tensor *sums = scatter_to_storage(grad, strides, view_at, end);
    sums = dp_as_strided_ex(sums, input_sizes, input_strides, dp_int(input_at));
    if (!sums || !dp_may_overlap_itself(sums->impl)) return sums;
    const dp_options wide = {.dtype = DP_I64, .device = dp_device_of(grad)};
    const dp_tensor *counts =
        scatter_to_storage(dp_ones_ex(input_sizes, wide), input_strides, 0, input_extent);
    return dp_div(sums, dp_as_strided(counts, input_sizes, input_strides));
}
