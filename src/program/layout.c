/* Giving a tensor the strides that it was exported with; see Note [Exported strides]. */
#include "program/run.h"

#include "tensor/tensor.h"
#include <libdispatch/ops.h>

bool dp_departs_from(const dp_run *run, const dp_exported_layout *layout, const dp_tensor *tensor,
                     dp_placement *wanted) {
    const dp_impl *impl = tensor->impl;
    if (impl->ndim != layout->ndim || impl->numel == 0 || dp_is_sparse(impl)) return false;
    *wanted = (dp_placement){.geometry = dp_geometry_of(impl)};
    bool differs = false;
    for (int dim = 0; dim < impl->ndim; dim++) {
        if (impl->sizes[dim] == 1) continue;
        const dp_scalar stride = dp_evaluate(layout->numbers[dim], run->variables);
        if (stride.tag != DP_TAG_INT) return false;
        wanted->geometry.strides[dim] = stride.integer;
        differs |= stride.integer != impl->strides[dim];
    }
    const dp_scalar offset = dp_evaluate(layout->numbers[impl->ndim], run->variables);
    if (!run->model->shows_offsets || offset.tag != DP_TAG_INT) return differs;
    wanted->offset = offset.integer;
    return differs || offset.integer != dp_storage_offset(tensor);
}

dp_tensor *dp_copy_to_placement(const dp_tensor *tensor, const dp_placement *wanted) {
    DP_SCOPE;
    const dp_geometry *geometry = &wanted->geometry;
    int64_t extent;
    if (dp_check_geometry(geometry, &extent) != DP_OK) return NULL;
    if (extent < tensor->impl->numel)
        return dp_escape(dp_contiguous(tensor)); /* the example was expanded */
    if (wanted->offset == 0)
        return dp_escape(
            dp_copy_(dp_new_strided(geometry, tensor->impl->dtype, tensor->impl->device), tensor));
    if (__builtin_add_overflow(extent, wanted->offset, &extent))
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "its exported storage offset is too large");
    const dp_tensor *memory = dp_zeros_ex(DP_INTS(extent), dp_options_of(tensor));
    const dp_ints strides = dp_int_list(geometry->strides, geometry->ndim);
    return dp_escape(dp_copy_(
        dp_as_strided_ex(memory, dp_shape_of(tensor->impl), strides, dp_int(wanted->offset)),
        tensor));
}
