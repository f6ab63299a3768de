/* From an operator's tensors to a backend's lookups; see Note [Lookups]. */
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
    return DP_FAIL(DP_ERROR_INDEX, "%s must be empty, since dimension %d of shape %s is",
                   index_name, dim, DP_SHAPE(tensor));
}

dp_tensor *dp_lay_along(const dp_tensor *vector, int dim, const dp_tensor *model) {
    if (!vector) return NULL;
    dp_geometry geometry = {.ndim = dp_indexed_shape(model).count};
    for (int each = 0; each < geometry.ndim; each++) geometry.sizes[each] = 1;
    geometry.sizes[dim] = vector->impl->numel;
    geometry.strides[dim] = vector->impl->ndim ? vector->impl->strides[0] : 0;
    return dp_new_view(vector, &geometry, 0);
}

static dp_geometry corner_of(const dp_tensor *tensor, dp_ints sizes) {
    dp_geometry geometry = {.ndim = sizes.count};
    for (int dim = 0; dim < sizes.count; dim++) {
        geometry.sizes[dim] = sizes.ints[dim];
        geometry.strides[dim] = dim < tensor->impl->ndim ? tensor->impl->strides[dim] : 0;
    }
    return geometry;
}

dp_tensor *dp_corner(const dp_tensor *tensor, dp_ints sizes) {
    const dp_geometry geometry = corner_of(tensor, sizes);
    return dp_new_view(tensor, &geometry, 0);
}

/* Makes the index int64, and checks it. Where it was expanded, it is cut back to be broadcast, so
 * that nothing is done for each copy. */
static dp_status prepare_index(const dp_indexing *how, const dp_tensor *table,
                               const dp_tensor **index) {
    DP_TRY(dp_check_indexable(how->argument, table, how->dim));
    dp_geometry geometry = corner_of(*index, dp_indexed_shape(*index));
    for (int dim = 0; dim < geometry.ndim; dim++)
        if (dim != how->dim && geometry.strides[dim] == 0) geometry.sizes[dim] = 1;
    *index = dp_new_view(*index, &geometry, 0);
    if (*index && (*index)->impl->dtype != DP_I64) *index = dp_dense(*index, DP_I64);
    DP_TRY(dp_status_of(*index));
    dp_index_job check;
    check.action = DP_INDEX_CHECK;
    check.size = dp_indexed_shape(table).ints[how->dim];
    check.argument = how->argument;
    dp_iter_init(&check.iter, *index, NULL, 0);
    return how->kernel(&check);
}

/* For an index that has been prepared. */
static dp_status run(dp_index_action action, const dp_indexing *how, const dp_tensor *table,
                     const dp_tensor *index, const dp_tensor *values, dp_scalar alpha) {
    if (!table || !index || !values) return dp_status_of(NULL);
    const dp_dtype dtype = table->impl->dtype;
    dp_geometry entries = corner_of(table, dp_indexed_shape(values));
    dp_index_job lookup;
    lookup.action = action;
    lookup.size = dp_indexed_shape(table).ints[how->dim];
    lookup.stride = lookup.size > 1 ? entries.strides[how->dim] * dp_element_size(dtype) : 0;
    lookup.op_name = how->op_name;
    lookup.argument = how->argument;
    dp_store_scalar(&lookup.alpha, dp_compute_dtype(dtype), alpha);

    entries.strides[how->dim] = 0;
    const dp_tensor *inputs[] = {index, dp_new_view(table, &entries, 0)};
    DP_TRY(dp_status_of(inputs[1]));
    dp_iter_init(&lookup.iter, values, inputs, DP_COUNT(inputs));
    return how->kernel(&lookup);
}

dp_status dp_read_table(const dp_indexing *how, const dp_tensor *table, const dp_tensor *index,
                        dp_tensor *values) {
    if (!table || !index || !values) return dp_status_of(NULL);
    DP_TRY(prepare_index(how, table, &index));
    if (values->impl->numel == 0) return DP_OK;
    return run(DP_INDEX_GATHER, how, table, index, values, DP_ABSENT);
}

/* A new tensor of the entries, or NULL. */
static dp_tensor *gathered(const dp_indexing *how, const dp_tensor *table, const dp_tensor *index,
                           dp_ints sizes) {
    if (!table) return NULL;
    dp_tensor *values = dp_new_tensor(sizes, table->impl->dtype, table->impl->device);
    return run(DP_INDEX_GATHER, how, table, index, values, DP_ABSENT) == DP_OK ? values : NULL;
}

static dp_tensor *new_table(const dp_tensor *model, int dim, int64_t size, dp_dtype dtype) {
    dp_spec spec = dp_spec_of(dp_indexed_shape(model), dtype);
    spec.sizes[dim] = size;
    return dp_new_tensor(dp_int_list(spec.sizes, spec.ndim), dtype, model->impl->device);
}

/* Gives each index a number from 1 to their count along the dimension, which it shares with those
 * that name the same entry: all write their own place to a ballot, and read back the one that
 * stayed. The rest of the ballot is never touched. A bad index reads 0. */
static const dp_tensor *number_entries(const dp_indexing *how, const dp_tensor *index,
                                       int64_t size) {
    const dp_ints sizes = dp_shape_of(index->impl);
    const int64_t count = sizes.ints[how->dim];
    dp_options options = {.dtype = DP_I8, .device = index->impl->device};
    while (count >> (8 * dp_element_size(options.dtype) - 1)) options.dtype++;
    const dp_tensor *places =
        dp_arange_start_step_ex(dp_int(1), dp_int(count + 1), dp_int(1), options);
    places = dp_expand(dp_lay_along(places, how->dim, index), sizes);
    const dp_tensor *ballot = new_table(index, how->dim, size, options.dtype);
    if (run(DP_INDEX_SCATTER, how, ballot, index, places, DP_ABSENT) != DP_OK) return NULL;
    return dp_dense(gathered(how, ballot, index, sizes), DP_I64);
}

/* A bfloat16 entry that takes one value at a time stops growing at 256 of them, and a GPU has no
 * atomic addition for small integers. So each entry's values are summed in the compute type, and it
 * is rounded once. The work follows the number of values, however large the table is. */
static dp_status add_narrow(const dp_indexing *how, dp_tensor *table, const dp_tensor *index,
                            const dp_tensor *values, dp_scalar alpha) {
    const dp_dtype dtype = table->impl->dtype, wide = dp_compute_dtype(dtype);
    const dp_ints sizes = dp_indexed_shape(values);
    const dp_tensor *numbers = number_entries(how, index, dp_indexed_shape(table).ints[how->dim]);
    const dp_tensor *sums = dp_zero_(new_table(values, how->dim, 1 + sizes.ints[how->dim], wide));
    DP_TRY(run(DP_INDEX_ADD, how, sums, numbers, dp_dense(values, wide), alpha));
    const dp_tensor *totals =
        dp_add_(gathered(how, sums, numbers, sizes), gathered(how, table, index, sizes));
    return run(DP_INDEX_SCATTER, how, table, index, dp_dense(totals, dtype), DP_ABSENT);
}

dp_status dp_write_table(const dp_indexing *how, dp_tensor *table, const dp_tensor *index,
                         const dp_tensor *values, dp_scalar alpha) {
    if (!table || !index || !values) return dp_status_of(NULL);
    DP_TRY(prepare_index(how, table, &index));
    const bool adds = !dp_is_absent(alpha);
    if (values->impl->numel == 0) return DP_OK;
    if (adds && dp_as_double(alpha) == 0) {
        /* The values are not read, but a device checks the indices only in its kernel. */
        const dp_tensor *nothing = dp_full_ex(DP_INTS(), dp_float(-0.0), dp_options_of(values));
        DP_TRY(dp_status_of(values = dp_expand(nothing, dp_peek_sizes(values))));
        alpha = dp_int(1);
    }
    if (adds && dp_element_size(table->impl->dtype) < 4)
        return add_narrow(how, table, index, values, alpha);
    return run(adds ? DP_INDEX_ADD : DP_INDEX_SCATTER, how, table, index, values, alpha);
}
