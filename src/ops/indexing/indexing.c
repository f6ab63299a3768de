/* Builds gather and scatter jobs from an operator's tensors; see Note [Gather and scatter]. */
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

static dp_geometry leading_geometry(const dp_tensor *tensor, dp_ints sizes) {
    dp_geometry geometry = {.ndim = sizes.count};
    for (int dim = 0; dim < sizes.count; dim++) {
        geometry.sizes[dim] = sizes.ints[dim];
        geometry.strides[dim] = dim < tensor->impl->ndim ? tensor->impl->strides[dim] : 0;
    }
    return geometry;
}

dp_tensor *dp_leading_view(const dp_tensor *tensor, dp_ints sizes) {
    const dp_geometry geometry = leading_geometry(tensor, sizes);
    return dp_new_view(tensor, &geometry, 0);
}

/* Converts the index to int64, and checks its range. Expanded dimensions are first narrowed to size
 * 1, so that each distinct element is converted and checked once. */
static dp_status prepare_index(const dp_indexing *how, const dp_tensor *indexed,
                               const dp_tensor **index) {
    DP_TRY(dp_check_indexable(how->argument, indexed, how->dim));
    dp_geometry geometry = leading_geometry(*index, dp_indexed_shape(*index));
    for (int dim = 0; dim < geometry.ndim; dim++)
        if (dim != how->dim && geometry.strides[dim] == 0) geometry.sizes[dim] = 1;
    *index = dp_new_view(*index, &geometry, 0);
    if (*index && (*index)->impl->dtype != DP_I64) *index = dp_dense(*index, DP_I64);
    DP_TRY(dp_status_of(*index));
    dp_index_job check;
    check.action = DP_INDEX_CHECK;
    check.size = dp_indexed_shape(indexed).ints[how->dim];
    check.argument = how->argument;
    dp_iter_init(&check.iter, *index, NULL, 0);
    return how->kernel(&check);
}

/* Runs the kernel. The index has been through prepare_index. */
static dp_status run(dp_index_action action, const dp_indexing *how, const dp_tensor *indexed,
                     const dp_tensor *index, const dp_tensor *values, dp_scalar alpha) {
    if (!indexed || !index || !values) return dp_status_of(NULL);
    const dp_dtype dtype = indexed->impl->dtype;
    dp_geometry geometry_at_zero = leading_geometry(indexed, dp_indexed_shape(values));
    dp_index_job job;
    job.action = action;
    job.size = dp_indexed_shape(indexed).ints[how->dim];
    job.stride = job.size > 1 ? geometry_at_zero.strides[how->dim] * dp_element_size(dtype) : 0;
    job.op_name = how->op_name;
    job.argument = how->argument;
    dp_store_scalar(&job.alpha, dp_compute_dtype(dtype), alpha);

    geometry_at_zero.strides[how->dim] = 0;
    const dp_tensor *inputs[] = {index, dp_new_view(indexed, &geometry_at_zero, 0)};
    DP_TRY(dp_status_of(inputs[1]));
    dp_iter_init(&job.iter, values, inputs, DP_COUNT(inputs));
    return how->kernel(&job);
}

dp_status dp_run_gather(const dp_indexing *how, const dp_tensor *indexed, const dp_tensor *index,
                        dp_tensor *values) {
    if (!indexed || !index || !values) return dp_status_of(NULL);
    DP_TRY(prepare_index(how, indexed, &index));
    if (values->impl->numel == 0) return DP_OK;
    return run(DP_INDEX_GATHER, how, indexed, index, values, DP_ABSENT);
}

/* Gathers into a new tensor. Returns NULL on failure. */
static dp_tensor *gathered(const dp_indexing *how, const dp_tensor *indexed, const dp_tensor *index,
                           dp_ints sizes) {
    if (!indexed) return NULL;
    dp_tensor *values = dp_new_tensor(sizes, indexed->impl->dtype, indexed->impl->device);
    return run(DP_INDEX_GATHER, how, indexed, index, values, DP_ABSENT) == DP_OK ? values : NULL;
}

static dp_tensor *new_with_dim_size(const dp_tensor *model, int dim, int64_t size, dp_dtype dtype) {
    dp_spec spec = dp_spec_of(dp_indexed_shape(model), dtype);
    spec.sizes[dim] = size;
    return dp_new_tensor(dp_int_list(spec.sizes, spec.ndim), dtype, model->impl->device);
}

/* Maps each index to a slot, from 1 to the number of indices along the dimension, so that equal
 * indices get the same slot. Each index scatters its own position into `winners`, and then gathers
 * the position that won. The rest of `winners` is never touched. A bad index gets slot 0. */
static const dp_tensor *compact_indices(const dp_indexing *how, const dp_tensor *index,
                                        int64_t size) {
    const dp_ints sizes = dp_shape_of(index->impl);
    const int64_t count = sizes.ints[how->dim];
    dp_options options = {.dtype = DP_I8, .device = index->impl->device};
    while (count >> (8 * dp_element_size(options.dtype) - 1)) options.dtype++;
    const dp_tensor *positions =
        dp_arange_start_step_ex(dp_int(1), dp_int(count + 1), dp_int(1), options);
    positions = dp_expand(dp_view_along_dim(positions, how->dim, index), sizes);
    const dp_tensor *winners = new_with_dim_size(index, how->dim, size, options.dtype);
    if (run(DP_INDEX_SCATTER, how, winners, index, positions, DP_ABSENT) != DP_OK) return NULL;
    return dp_dense(gathered(how, winners, index, sizes), DP_I64);
}

/* A bfloat16 element that adds one value at a time stops growing after 256 values, and a GPU has no
 * atomic addition for small integers. So each element's values are summed in the compute type, and
 * the element is rounded once. The work depends on the number of values, and not on the size of the
 * indexed tensor. */
static dp_status add_narrow(const dp_indexing *how, dp_tensor *indexed, const dp_tensor *index,
                            const dp_tensor *values, dp_scalar alpha) {
    const dp_dtype dtype = indexed->impl->dtype, wide = dp_compute_dtype(dtype);
    const dp_ints sizes = dp_indexed_shape(values);
    const dp_tensor *slots = compact_indices(how, index, dp_indexed_shape(indexed).ints[how->dim]);
    const dp_tensor *sums =
        dp_zero_(new_with_dim_size(values, how->dim, 1 + sizes.ints[how->dim], wide));
    DP_TRY(run(DP_INDEX_ADD, how, sums, slots, dp_dense(values, wide), alpha));
    const dp_tensor *totals =
        dp_add_(gathered(how, sums, slots, sizes), gathered(how, indexed, index, sizes));
    return run(DP_INDEX_SCATTER, how, indexed, index, dp_dense(totals, dtype), DP_ABSENT);
}

dp_status dp_run_scatter(const dp_indexing *how, dp_tensor *indexed, const dp_tensor *index,
                         const dp_tensor *values, dp_scalar alpha) {
    if (!indexed || !index || !values) return dp_status_of(NULL);
    DP_TRY(prepare_index(how, indexed, &index));
    const bool adds = !dp_is_absent(alpha);
    if (values->impl->numel == 0) return DP_OK;
    if (adds && dp_as_double(alpha) == 0) {
        /* The values are not read, but a device checks the indices only in its kernel. */
        const dp_tensor *nothing = dp_full_ex(DP_INTS(), dp_float(-0.0), dp_options_of(values));
        DP_TRY(dp_status_of(values = dp_expand(nothing, dp_peek_sizes(values))));
        alpha = dp_int(1);
    }
    if (adds && dp_element_size(indexed->impl->dtype) < 4)
        return add_narrow(how, indexed, index, values, alpha);
    return run(adds ? DP_INDEX_ADD : DP_INDEX_SCATTER, how, indexed, index, values, alpha);
}
