/* Advanced indexing: index and index_put; see Note [Gather and scatter]. The indices may be on the
 * CPU, so these kernels enter the device of self themselves. */
#include "ops/common/outputs.h"
#include "ops/indexing/selection.h"
#include "tensor/record_stream.h"

#define MASK_DTYPES (DP_DTYPE_BIT(DP_BOOL) | DP_DTYPE_BIT(DP_U8))

static const char *const names[DP_MAX_DIMS] = {"indices[0]", "indices[1]", "indices[2]",
                                               "indices[3]", "indices[4]", "indices[5]",
                                               "indices[6]", "indices[7]"};

static bool is_mask(const dp_tensor *item) {
    return item != DP_NONE && DP_DTYPE_BIT(item->impl->dtype) & MASK_DTYPES;
}

/* How many dimensions of self an item of the indices stands for. */
static int dims_of(const dp_tensor *item) {
    return is_mask(item) ? item->impl->ndim : 1;
}

/* Where the tensors are among the items. */
typedef struct arrangement {
    int first, last, count;
} arrangement;

static dp_status check_item(const dp_tensor *self, int dim, const dp_tensor *item,
                            const char *name) {
    const dp_impl *impl = item->impl;
    DP_TRY(dp_check_dtype(name, impl->dtype, DP_INDEX_DTYPES | MASK_DTYPES));
    if (impl->device.type != DP_CPU && !dp_same_device(impl->device, self->impl->device))
        return dp_fail_on_devices("self", self->impl->device, name, impl->device);
    const dp_ints covered = dp_int_list(self->impl->sizes + dim, dims_of(item));
    if (!is_mask(item) || dp_same_ints(dp_shape_of(impl), covered)) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE,
                   "%s is a mask of shape %s, but self has shape %s, which is %s from dimension %d",
                   name, DP_SHAPE(item), DP_SHAPE(self), dp_shape_text(covered).text, dim);
}

static dp_status check_indices(const dp_tensor *self, dp_tensors indices, arrangement *found) {
    if (indices.count > DP_MAX_DIMS)
        return DP_FAIL(DP_ERROR_INDEX, "indices has %d items; the most is %d", indices.count,
                       DP_MAX_DIMS);
    int ndim = 0;
    for (int i = 0; i < indices.count; i++) ndim += dims_of(indices.tensors[i]);
    if (ndim > self->impl->ndim)
        return DP_FAIL(DP_ERROR_INDEX, "indices is for %d dimensions, but self has shape %s", ndim,
                       DP_SHAPE(self));
    *found = (arrangement){0};
    for (int i = 0, dim = 0; i < indices.count; dim += dims_of(indices.tensors[i++])) {
        if (indices.tensors[i] == DP_NONE) continue;
        DP_TRY(check_item(self, dim, indices.tensors[i], names[i]));
        if (found->count++ == 0) found->first = i;
        found->last = i;
    }
    return found->count ? DP_OK : DP_FAIL(DP_ERROR_ARGUMENT, "indices must hold a tensor");
}

/* A copy from pinned memory does not wait for the device. */
static const dp_tensor *on_device(const dp_tensor *tensor, dp_device device) {
    if (!tensor || dp_same_device(tensor->impl->device, device)) return tensor;
    const dp_options staging = {.pin_memory = device.type == DP_CUDA};
    return dp_to_copy_ex(dp_to_copy_ex(tensor, staging, false, DP_CONTIGUOUS_FORMAT),
                         (dp_options){.device = device}, true, DP_CONTIGUOUS_FORMAT);
}

static dp_status add_index(dp_selection *selection, const dp_tensor *index, const char *name,
                           int64_t size, int64_t stride) {
    selection->indices[selection->count++] = (dp_index_tensor){index, name, size, stride};
    return dp_status_of(index);
}

/* Whether `count` dimensions from `first` on can be viewed as one, and with which stride. */
static bool can_flatten(const dp_impl *self, int first, int count, int64_t *stride) {
    int64_t size = 1;
    *stride = 0;
    for (int dim = first + count - 1; dim >= first && self->numel > 0; dim--) {
        if (self->sizes[dim] == 1) continue;
        if (size == 1) *stride = self->strides[dim];
        else if (self->strides[dim] != *stride * size) return false;
        size *= self->sizes[dim];
    }
    return true;
}

/* A mask stands for the indices of its true elements. */
static dp_status add_mask(dp_selection *selection, const dp_impl *self, int dim,
                          const dp_tensor *mask, const char *name) {
    const int ndim = mask->impl->ndim;
    int64_t stride;
    if (can_flatten(self, dim, ndim, &stride)) {
        const dp_tensor *rows = on_device(dp_nonzero(dp_flatten(mask)), self->device);
        return add_index(selection, dp_select(rows, 1, 0), name, mask->impl->numel, stride);
    }
    const dp_tensor *rows = on_device(dp_nonzero(mask), self->device);
    for (int i = 0; i < ndim; i++)
        DP_TRY(add_index(selection, dp_select(rows, 1, i), name, self->sizes[dim + i],
                         self->strides[dim + i]));
    return DP_OK;
}

/* A view with `count` more dimensions of size 1 at the end. */
static const dp_tensor *with_trailing_dims(const dp_tensor *tensor, int count) {
    if (count == 0) return tensor;
    dp_geometry geometry = dp_geometry_of(tensor->impl);
    for (; count > 0; count--, geometry.ndim++)
        geometry.sizes[geometry.ndim] = geometry.strides[geometry.ndim] = 1;
    return dp_new_view(tensor, &geometry, 0);
}

/* Lays out the selected elements: the shape of the indices goes at `place` among the dimensions
 * that are taken whole. Leaves the selection with no indices if they are empty. */
static dp_status lay_out(dp_selection *selection, const dp_geometry *whole, int place,
                         dp_spec *spec) {
    const dp_tensor *tensors[DP_COUNT(selection->indices)];
    const char *arguments[DP_COUNT(selection->indices)];
    for (int i = 0; i < selection->count; i++) {
        tensors[i] = selection->indices[i].tensor;
        arguments[i] = selection->indices[i].argument;
    }
    dp_geometry shared;
    DP_TRY(dp_broadcast(&shared, tensors, arguments, selection->count));
    spec->ndim = whole->ndim + shared.ndim;
    if (spec->ndim > DP_MAX_DIMS)
        return DP_FAIL(DP_ERROR_SHAPE, "the indices select %d dimensions; the most is %d",
                       spec->ndim, DP_MAX_DIMS);
    for (int dim = 0; dim < whole->ndim; dim++) {
        const int to = dim < place ? dim : dim + shared.ndim;
        spec->sizes[to] = whole->sizes[dim];
        selection->strides[to] = whole->strides[dim];
    }
    for (int dim = 0; dim < shared.ndim; dim++) {
        spec->sizes[place + dim] = shared.sizes[dim];
        if (shared.sizes[dim] == 0) selection->count = 0;
    }
    for (int i = 0; i < selection->count; i++) {
        dp_index_tensor *index = &selection->indices[i];
        if (index->size == 0)
            return DP_FAIL(DP_ERROR_INDEX, "%s must be empty, since its dimension has size 0",
                           index->argument);
        index->tensor = with_trailing_dims(index->tensor, whole->ndim - place);
        DP_TRY(dp_status_of(index->tensor));
    }
    return DP_OK;
}

/* Adds checked indices to a selection that has none, and gives the shape of what they select. */
static dp_status select_elements(dp_selection *selection, const dp_impl *self, dp_tensors indices,
                                 arrangement found, dp_spec *spec) {
    dp_geometry whole = {0};
    for (int i = 0, dim = 0; i < indices.count || dim < self->ndim; i++) {
        const dp_tensor *item = i < indices.count ? indices.tensors[i] : DP_NONE;
        if (item == DP_NONE) {
            whole.sizes[whole.ndim] = self->sizes[dim];
            whole.strides[whole.ndim++] = self->strides[dim];
        } else if (is_mask(item)) {
            DP_TRY(add_mask(selection, self, dim, item, names[i]));
        } else {
            DP_TRY(add_index(selection, on_device(item, self->device), names[i], self->sizes[dim],
                             self->strides[dim]));
            selection->is_deterministic = true; /* only masks cannot name an element twice */
        }
        dim += dims_of(item);
    }
    const bool are_adjacent = found.last - found.first + 1 == found.count;
    return lay_out(selection, &whole, are_adjacent ? found.first : 0, spec);
}

/* Runs the selection on the device of self. The Meta device has no kernel. */
static dp_status run(dp_selection *selection, dp_index_action action, const dp_tensor *self,
                     const dp_tensor *values) {
    DP_TRY(dp_status_of(values));
    if (!selection->kernel || selection->count == 0) return DP_OK;
    const dp_device device = self->impl->device;
    DP_DEVICE_GUARD(guard);
    if (device.type != DP_CPU) {
        DP_TRY(dp_enter_device(&guard, device));
        DP_TRY(dp_record_operands(device, (const dp_tensor *[]){self, values}, 2));
        for (int i = 0; i < selection->count; i++)
            DP_TRY(dp_record_operands(device, &selection->indices[i].tensor, 1));
    }
    return dp_run_selection(selection, action, self, values, dp_int(1));
}

dp_tensor *index_impl(const dp_tensor *self, dp_tensors indices, gather_scatter_stub *kernel) {
    const dp_impl *impl = self->impl;
    dp_selection selection = {.kernel = kernel, .op_name = "aten::index.Tensor", .wraps = true};
    arrangement found;
    dp_spec spec;
    if (check_indices(self, indices, &found) != DP_OK ||
        select_elements(&selection, impl, indices, found, &spec) != DP_OK)
        return NULL;
    dp_tensor *out = dp_new_tensor(dp_int_list(spec.sizes, spec.ndim), impl->dtype, impl->device);
    return run(&selection, DP_INDEX_GATHER, self, out) == DP_OK ? out : NULL;
}

dp_tensor *index_meta(const dp_tensor *self, dp_tensors indices) {
    return index_impl(self, indices, NULL);
}

dp_tensor *index_backward(const dp_tensor *grad, dp_ints sizes, dp_tensors indices) {
    return dp_index_put_ex_(dp_zeros_ex(sizes, dp_options_of(grad)), indices, grad, true);
}

/* One value through one mask is a pointwise operator, which need not count the mask's elements. As
 * in PyTorch, a value that is not accumulated may have any dtype. */
static dp_status put_one_value(dp_tensor *self, int dim, const dp_tensor *mask,
                               const dp_tensor *values, bool accumulate) {
    const dp_impl *impl = self->impl;
    mask = with_trailing_dims(mask, impl->ndim - dim - mask->impl->ndim);
    mask = dp_to_dtype(on_device(mask, impl->device), DP_BOOL);
    const dp_tensor *value = dp_reshape(values, DP_INTS());
    if (accumulate) value = dp_add(self, value);
    else if (values->impl->device.type != DP_CPU) value = dp_to_dtype(value, impl->dtype);
    else
        return dp_status_of(
            dp_masked_fill_(self, mask, dp_load_scalar(values->impl->data, values->impl->dtype)));
    const dp_tensor *other = self;
    return dp_status_of(dp_where_out(self, mask, value, other));
}

static dp_status put(dp_tensor *self, dp_tensors indices, const dp_tensor *values, bool accumulate,
                     gather_scatter_stub *kernel) {
    const dp_impl *impl = self->impl, *given = values->impl;
    const bool is_elsewhere = !dp_same_device(given->device, impl->device);
    if (is_elsewhere && (given->numel != 1 || given->device.type != DP_CPU))
        return dp_fail_on_devices("self", impl->device, "values", given->device);
    arrangement found;
    DP_TRY(check_indices(self, indices, &found));
    const dp_tensor *first = indices.tensors[found.first];
    const bool fills = found.count == 1 && is_mask(first) && given->numel == 1 &&
                       (!accumulate || given->ndim <= impl->ndim - dims_of(first) + 1);
    if (accumulate || !fills) DP_TRY(dp_check_same_dtype("values", values, "self", self));
    if (fills) return put_one_value(self, found.first, first, values, accumulate);

    dp_device_argument arguments[] = {
        {"self", dp_tensor_value(self)}, {"indices", indices}, {"values", dp_tensor_value(values)}};
    DP_TRY(dp_separate_written(arguments, DP_COUNT(arguments), 1));
    dp_selection selection = {.kernel = kernel, .op_name = "aten::index_put_", .wraps = true};
    dp_spec spec;
    DP_TRY(select_elements(&selection, impl, arguments[1].value, found, &spec));
    const dp_ints sizes = dp_int_list(spec.sizes, spec.ndim);
    if (!dp_broadcasts_to(dp_shape_of(given), sizes))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "values has shape %s, which does not broadcast to the selected shape %s",
                       DP_SHAPE(values), dp_shape_text(sizes).text);
    values = arguments[2].value.tensor;
    if (is_elsewhere)
        values =
            dp_full_ex(DP_INTS(), dp_load_scalar(given->data, given->dtype), dp_options_of(self));
    if (values && !dp_same_ints(dp_shape_of(values->impl), sizes))
        values = dp_expand(values, sizes);
    return run(&selection, accumulate ? DP_INDEX_ADD : DP_INDEX_SCATTER, self, values);
}

dp_tensor *index_put_impl(dp_tensor *self, dp_tensors indices, const dp_tensor *values,
                          bool accumulate, gather_scatter_stub *kernel) {
    return put(self, indices, values, accumulate, kernel) == DP_OK ? self : NULL;
}

dp_tensor *index_put_meta(dp_tensor *self, dp_tensors indices, const dp_tensor *values,
                          bool accumulate) {
    return index_put_impl(self, indices, values, accumulate, NULL);
}
