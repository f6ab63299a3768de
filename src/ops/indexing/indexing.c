/* Indexing along one dimension; see Note [Gather and scatter]. */
#include "ops/indexing/indexing.h"

#include "ops_kernels.h"

dp_status dp_check_index_fits(const dp_tensor *index, const char *name, const dp_tensor *other,
                              int exempt) {
    DP_TRY(dp_check_dtype("index", index->impl->dtype, DP_INDEX_DTYPES));
    const dp_ints inner = dp_indexed_shape(index), outer = dp_indexed_shape(other);
    if (inner.count != outer.count)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "index has shape %s and %s has shape %s; they must have as many dimensions",
                       DP_SHAPE(index), name, DP_SHAPE(other));
    for (int dim = 0; dim < inner.count; dim++)
        if (dim != exempt && inner.ints[dim] > outer.ints[dim])
            return DP_FAIL(DP_ERROR_SHAPE,
                           "index has shape %s, which is larger than %s's %s in dimension %d",
                           DP_SHAPE(index), name, DP_SHAPE(other), dim);
    return DP_OK;
}

dp_status dp_check_index_vector(const dp_tensor *index) {
    if (index->impl->ndim > 1)
        return DP_FAIL(DP_ERROR_SHAPE, "index has shape %s; it must be a vector", DP_SHAPE(index));
    return dp_check_dtype("index", index->impl->dtype, DP_INDEX_DTYPES);
}

dp_status dp_check_indexable(const char *index_name, const dp_tensor *tensor, int dim) {
    if (dp_indexed_shape(tensor).ints[dim] > 0) return DP_OK;
    return DP_FAIL(DP_ERROR_INDEX, "%s must be empty, since dimension %d of shape %s has size 0",
                   index_name, dim, DP_SHAPE(tensor));
}

dp_tensor *dp_view_along_dim(const dp_tensor *vector, int dim, const dp_tensor *model) {
    if (!vector) return NULL;
    dp_geometry geometry = {.ndim = dp_indexed_shape(model).count};
    for (int each = 0; each < geometry.ndim; each++) geometry.sizes[each] = 1;
    geometry.sizes[dim] = vector->impl->numel;
    geometry.strides[dim] = vector->impl->ndim ? vector->impl->strides[0] : 0;
    return dp_new_view(vector, &geometry, 0);
}

dp_tensor *dp_leading_view(const dp_tensor *tensor, dp_ints sizes) {
    if (!tensor) return NULL;
    dp_geometry geometry = {.ndim = sizes.count};
    for (int dim = 0; dim < sizes.count; dim++) {
        geometry.sizes[dim] = sizes.ints[dim];
        geometry.strides[dim] = dim < tensor->impl->ndim ? tensor->impl->strides[dim] : 0;
    }
    return dp_new_view(tensor, &geometry, 0);
}

dp_status dp_select_along_dim(dp_selection *selection, const dp_indexing *how,
                              const dp_tensor *indexed, const dp_tensor *index) {
    if (!indexed || !index) return dp_status_of(NULL);
    DP_TRY(dp_check_indexable(how->argument, indexed, how->dim));
    selection->kernel = how->kernel;
    selection->op_name = how->op_name;
    selection->wraps = selection->is_deterministic = false;
    for (int dim = 0; dim < DP_MAX_DIMS; dim++)
        selection->strides[dim] = dim < indexed->impl->ndim ? indexed->impl->strides[dim] : 0;
    selection->count = 1;
    selection->indices[0] =
        (dp_index_tensor){index, how->argument, dp_indexed_shape(indexed).ints[how->dim],
                          selection->strides[how->dim]};
    selection->strides[how->dim] = 0;
    return DP_OK;
}

dp_status dp_run_gather(const dp_indexing *how, const dp_tensor *indexed, const dp_tensor *index,
                        dp_tensor *values) {
    dp_selection selection;
    DP_TRY(dp_select_along_dim(&selection, how, indexed, index));
    return dp_run_selection(&selection, DP_INDEX_GATHER, indexed, values, DP_ABSENT);
}

dp_status dp_run_scatter(const dp_indexing *how, dp_tensor *indexed, const dp_tensor *index,
                         const dp_tensor *values, dp_scalar alpha) {
    dp_selection selection;
    DP_TRY(dp_select_along_dim(&selection, how, indexed, index));
    if (dp_is_absent(alpha))
        return dp_run_selection(&selection, DP_INDEX_SCATTER, indexed, values, alpha);
    if (values && dp_as_double(alpha) == 0) {
        /* The values are not read, but a device checks the indices only in its kernel. */
        values = dp_constant_like(values, dp_peek_sizes(values), dp_float(-0.0));
        alpha = dp_int(1);
    }
    return dp_run_selection(&selection, DP_INDEX_ADD, indexed, values, alpha);
}
