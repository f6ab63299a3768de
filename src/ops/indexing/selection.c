/* Builds gather and scatter jobs from a selection; see Note [Gather and scatter]. */
#include "ops/indexing/selection.h"

/* Narrows expanded dimensions to size 1, so that each element is converted and checked once. */
static const dp_tensor *without_repeats(const dp_tensor *index) {
    if (index->impl->contiguous) return index;
    dp_geometry geometry = dp_geometry_of(index->impl);
    for (int dim = 0; dim < geometry.ndim; dim++)
        if (geometry.strides[dim] == 0) geometry.sizes[dim] = 1;
    return dp_new_view(index, &geometry, 0);
}

/* Converts the index to int64, and checks its range. */
static dp_status prepare_index(const dp_selection *selection, dp_index_tensor *index) {
    const dp_tensor *tensor = without_repeats(index->tensor);
    if (tensor && tensor->impl->dtype != DP_I64) tensor = dp_dense(tensor, DP_I64);
    DP_TRY(dp_status_of(index->tensor = tensor));
    dp_index_job check;
    check.action = DP_INDEX_CHECK;
    check.ranges[0] = (dp_index_range){index->size, 0, index->argument};
    check.wraps = selection->wraps;
    dp_iter_init(&check.iter, tensor, NULL, 0);
    return selection->kernel(&check);
}

/* Runs the kernel. The selection has at most DP_MAX_INDICES indices, which have been prepared. */
static dp_status run(const dp_selection *selection, dp_index_action action,
                     const dp_tensor *indexed, const dp_tensor *values, dp_scalar alpha) {
    if (!indexed || !values) return dp_status_of(NULL);
    const dp_dtype dtype = indexed->impl->dtype;
    dp_index_job job;
    job.action = action;
    job.wraps = selection->wraps;
    job.is_deterministic = selection->is_deterministic;
    job.op_name = selection->op_name;
    dp_store_scalar(&job.alpha, dp_compute_dtype(dtype), alpha);

    dp_geometry at_zero = dp_geometry_of(values->impl);
    memcpy(at_zero.strides, selection->strides, sizeof at_zero.strides);
    const dp_tensor *inputs[1 + DP_MAX_INDICES] = {dp_new_view(indexed, &at_zero, 0)};
    DP_TRY(dp_status_of(inputs[0]));
    for (int i = 0; i < selection->count; i++) {
        const dp_index_tensor *index = &selection->indices[i];
        const int64_t stride = index->size > 1 ? index->stride * dp_element_size(dtype) : 0;
        job.ranges[i] = (dp_index_range){index->size, stride, index->argument};
        inputs[1 + i] = index->tensor;
    }
    dp_iter_init(&job.iter, values, inputs, 1 + selection->count);
    return selection->kernel(&job);
}

/* The number of elements from the first of a tensor to its last, including any gaps. */
static int64_t extent_of(const dp_impl *tensor) {
    int64_t extent = 1;
    for (int dim = 0; dim < tensor->ndim; dim++)
        extent += (tensor->sizes[dim] - 1) * tensor->strides[dim];
    return extent;
}

/* Replaces the last DP_MAX_INDICES indices with one index, which holds offsets. */
static dp_status merge_indices(dp_selection *selection, const dp_tensor *indexed) {
    dp_index_tensor *first = &selection->indices[selection->count - DP_MAX_INDICES];
    dp_selection last = {.kernel = selection->kernel,
                         .op_name = selection->op_name,
                         .wraps = selection->wraps,
                         .count = DP_MAX_INDICES};
    const dp_tensor *tensors[DP_MAX_INDICES];
    const char *names[DP_MAX_INDICES];
    for (int i = 0; i < DP_MAX_INDICES; i++) {
        last.indices[i] = first[i];
        tensors[i] = first[i].tensor;
        names[i] = first[i].argument;
    }
    dp_geometry geometry;
    DP_TRY(dp_broadcast(&geometry, tensors, names, DP_MAX_INDICES));
    const dp_tensor *offsets = dp_new_strided(&geometry, DP_I64, indexed->impl->device);
    *first = (dp_index_tensor){offsets, first->argument, extent_of(indexed->impl), 1};
    selection->count -= DP_MAX_INDICES - 1;
    return run(&last, DP_INDEX_LOCATE, indexed, offsets, DP_ABSENT);
}

/* Combining into elements of one or two bytes takes a sort; see Note [Sorted scatter]. Converting a
 * small tensor to the compute type costs less, unless the kernel would then sort all the same. */
static bool is_worth_widening(const dp_selection *selection, const dp_impl *indexed,
                              const dp_impl *values) {
    if (selection->is_deterministic && indexed->device.type != DP_CPU) return false;
    return dp_element_size(indexed->dtype) < 4 && extent_of(indexed) / 2 <= values->numel;
}

static dp_status run_widened(const dp_selection *selection, dp_index_action action,
                             const dp_tensor *indexed, const dp_tensor *values, dp_scalar alpha) {
    const dp_dtype dtype = dp_compute_dtype(indexed->impl->dtype);
    const dp_geometry geometry = dp_geometry_of(indexed->impl);
    dp_tensor *wide = dp_copy_(dp_new_strided(&geometry, dtype, indexed->impl->device), indexed);
    DP_TRY(run(selection, action, wide, dp_dense(values, dtype), alpha));
    return dp_status_of(dp_copy_(DP_UNCONST(dp_tensor *, indexed), wide));
}

dp_status dp_run_selection(dp_selection *selection, dp_index_action action,
                           const dp_tensor *indexed, const dp_tensor *values, dp_scalar alpha) {
    if (!indexed || !values) return dp_status_of(NULL);
    for (int i = 0; i < selection->count; i++)
        DP_TRY(prepare_index(selection, &selection->indices[i]));
    if (values->impl->numel == 0) return DP_OK;
    while (selection->count > DP_MAX_INDICES) DP_TRY(merge_indices(selection, indexed));
    if (action >= DP_INDEX_ADD && is_worth_widening(selection, indexed->impl, values->impl))
        return run_widened(selection, action, indexed, values, alpha);
    return run(selection, action, indexed, values, alpha);
}
