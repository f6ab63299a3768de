#include "opcheck/layout.h"

#include <math.h>

dp_scalar dp_poison(dp_dtype dtype, bool other) {
    if (dtype == DP_BOOL) return dp_bool(other);
    if (dp_is_floating(dtype) && !other) return dp_float(NAN);
    return dp_int(other ? 113 : 77);
}

/* A view with a stride of 0. */
static dp_tensor *first_row_repeated(const dp_tensor *tensor) {
    if (!tensor || tensor->impl->ndim == 0 || tensor->impl->numel == 0) return dp_ref(tensor);
    return dp_expand(dp_narrow(tensor, 0, 0, 1), dp_peek_sizes(tensor));
}

/* A copy of `values`, in memory that also has room for as many elements in a row: a kernel that
 * ignores strides then gives wrong results, and does not crash. */
static dp_tensor *copy_in_layout(const dp_tensor *values, dp_sample_layout layout,
                                 dp_device device) {
    if (layout.repeats_rows) values = first_row_repeated(values);
    if (!values) return NULL;
    const dp_stride_pattern how = layout.stride_pattern;
    const dp_impl *impl = values->impl;
    dp_geometry geometry = dp_row_major(dp_shape_of(impl));
    int64_t stride = 1;
    for (int dim = 0; dim < impl->ndim; stride *= dp_max_i64(impl->sizes[dim++], 1)) {
        if (how == DP_COLUMN_MAJOR) geometry.strides[dim] = stride;
        if (how == DP_WITH_GAPS) geometry.strides[dim] *= 2;
    }
    if (how != DP_WITH_GAPS) {
        dp_tensor *copy = dp_copy_(dp_new_strided(&geometry, impl->dtype, device), values);
        return how == DP_EXPANDED ? first_row_repeated(copy) : copy;
    }
    dp_tensor *memory = dp_new_tensor(DP_INTS(2 * impl->numel + 1), impl->dtype, device);
    if (!dp_fill_(memory, dp_poison(impl->dtype, false))) return NULL;
    return dp_copy_(dp_detach(dp_new_view(memory, &geometry, 1)), values);
}

static dp_tensor *emptied(dp_tensor *tensor, int64_t size) {
    for (int dim = 0; tensor && size > 0 && dim < tensor->impl->ndim; dim++)
        if (tensor->impl->sizes[dim] == size) tensor = dp_narrow(tensor, dim, 0, 0);
    return tensor;
}

/* Unequal values, so that a backward which mixes up their places shows it. */
static dp_tensor *gradient_for(const dp_tensor *output, dp_sample_layout layout) {
    dp_tensor *values = dp_new_tensor(dp_peek_sizes(output), DP_F32, dp_cpu());
    for (int64_t i = 0; values && i < values->impl->numel; i++)
        ((float *)values->impl->data)[i] = (float)(i * 7 % 23 - 10) / 16;
    return copy_in_layout(dp_to(values, (dp_options){.dtype = output->impl->dtype}), layout,
                          output->impl->device);
}

dp_status dp_run_in_layout(const dp_sample *sample, dp_sample_layout layout, dp_sample_run *seen) {
    dp_tensor *leaves[DP_MOST_SAMPLE_TENSORS] = {NULL};
    seen->inputs = sample->inputs;
    seen->has_run = false;
    for (int i = 0; i < seen->inputs.count; i++) {
        const dp_tensor *given = sample->inputs.items[i].tensor;
        const dp_device device =
            dp_same_device(layout.device, sample->device) ? given->impl->device : layout.device;
        dp_tensor *values =
            dp_to(emptied(dp_detach(given), layout.emptied), (dp_options){.device = device});
        if (dp_requires_grad(given) && device.type != DP_META)
            leaves[i] = values = dp_require_grad(dp_clone(values));
        dp_sample_layout its = layout;
        if (its.stride_pattern == DP_EXPANDED && seen->inputs.items[i].parameter->written)
            its.stride_pattern = DP_ROW_MAJOR;
        seen->inputs.items[i].tensor = copy_in_layout(values, its, device);
    }
    DP_TRY(dp_run_sample(sample, &seen->inputs, layout.device, &seen->outputs));
    DP_TRY(dp_synchronize(layout.device));
    seen->has_run = true;

    seen->output_count = seen->outputs.count;
    for (int i = 0; i < seen->output_count; i++) {
        const dp_tensor *output = seen->outputs.items[i].tensor;
        if (dp_requires_grad(output))
            DP_TRY(dp_backward_ex(output, gradient_for(output, layout), DP_RETAIN_GRAPH));
    }
    for (int i = 0; i < seen->inputs.count; i++) {
        if (!leaves[i]) continue;
        const dp_named_tensor *input = &seen->inputs.items[i];
        dp_tensor *gradient =
            dp_has_grad(leaves[i]) ? dp_grad(leaves[i]) : dp_zeros_like(leaves[i]);
        DP_TRY(dp_add_named_tensor(&seen->outputs, gradient, input->parameter, "the gradient of %s",
                                   input->name));
    }
    return DP_OK;
}
