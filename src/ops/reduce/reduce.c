/* Builds the job that each backend's reduction engine takes. */
#include "ops/reduce/reduce.h"

#include <libdispatch/kernel/copy.h>
#include <math.h>

dp_status dp_reduced_dims(dp_value dim, int ndim, uint32_t *dims) {
    const dp_ints list = dim.tag == DP_TAG_INT ? dp_int_list(&dim.integer, 1) : dim;
    *dims = list.count ? 0 : UINT32_MAX;
    for (int i = 0; i < list.count; i++) {
        int index;
        DP_TRY(dp_wrap_dim("dim", list.ints[i], ndim, &index));
        if (*dims >> index & 1)
            return DP_FAIL(DP_ERROR_ARGUMENT, "dim is %s, which names dimension %d twice",
                           dp_value_text(list).text, index);
        *dims |= 1U << index;
    }
    return DP_OK;
}

/* Adds an outer dimension, and merges it with the previous dimension if the strides allow. */
static void add_axis(dp_axes *axes, int64_t size, int64_t stride) {
    const int last = axes->ndim - 1;
    if (axes->count == 1) {
        axes->sizes[0] = size;
        axes->strides[0] = stride;
    } else if (stride / axes->sizes[last] == axes->strides[last] &&
               stride % axes->sizes[last] == 0) {
        axes->sizes[last] *= size;
    } else {
        axes->sizes[axes->ndim] = size;
        axes->strides[axes->ndim++] = stride;
    }
    axes->count *= size;
}

/* Sets `axes` to the given dimensions of a tensor that is not empty, in row-major order or sorted
 * by stride. */
static void lay_out(dp_axes *axes, const dp_impl *self, uint32_t dims, bool by_stride) {
    axes->ndim = 1;
    axes->count = axes->sizes[0] = 1;
    axes->strides[0] = 0;
    if (!dims || self->numel == 1) return;
    if (dims == UINT32_MAX && self->contiguous) {
        add_axis(axes, self->numel, dp_element_size(self->dtype));
        return;
    }
    for (;;) {
        int next = -1;
        for (int dim = self->ndim - 1; dim >= 0; dim--)
            if (dims >> dim & 1 && self->sizes[dim] > 1 &&
                (next < 0 || (by_stride && self->strides[dim] < self->strides[next])))
                next = dim;
        if (next < 0) return;
        add_axis(axes, self->sizes[next], self->strides[next] * dp_element_size(self->dtype));
        dims &= ~(1U << next);
    }
}

/* A reduction works on the elements as converted to the result's dtype. An engine can only widen,
 * so any other conversion is done first. */
static bool needs_conversion(dp_reducer reducer, dp_dtype input, dp_dtype output) {
    if (input == output || reducer == DP_REDUCE_ANY || reducer == DP_REDUCE_ALL) return false;
    if (dp_is_floating(output))
        return !dp_is_floating(input) || dp_promote(input, output) != output;
    return dp_is_floating(input) || output == DP_BOOL;
}

static double divisor_of(dp_reducer reducer, int64_t count, dp_scalar correction) {
    if (reducer == DP_REDUCE_MEAN) return (double)count;
    if (reducer != DP_REDUCE_VAR && reducer != DP_REDUCE_STD) return 1;
    return count ? fmax(dp_degrees_of_freedom(count, correction), 0) : 0;
}

static dp_status run(dp_tensor *values, dp_tensor *indices, const dp_tensor *self, dp_value dim,
                     dp_reducer reducer, dp_scalar correction, reduce_stub *kernel) {
    const int64_t count = (indices ? indices : values)->impl->numel;
    const dp_dtype dtype = (values ? values : self)->impl->dtype;
    uint32_t dims;
    DP_TRY(dp_reduced_dims(dim, self->impl->ndim, &dims));
    if (count == 0) return DP_OK;
    /* The elements of a mean are not rounded to 16 bits first. */
    const dp_dtype terms = reducer == DP_REDUCE_MEAN ? dp_compute_dtype(dtype) : dtype;
    if (needs_conversion(reducer, self->impl->dtype, terms)) {
        self = dp_dense(self, terms);
        DP_TRY(dp_status_of(self));
    }
    const dp_impl *input = self->impl;
    dp_reduction reduction;
    reduction.reducer = reducer;
    reduction.device = input->device;
    reduction.input = input->data;
    reduction.output = values ? values->impl->data : NULL;
    reduction.indices = indices ? (int64_t *)indices->impl->data : NULL;
    reduction.input_dtype = input->dtype;
    reduction.output_dtype = dtype;
    if (input->numel == 0) {
        reduction.kept = (dp_axes){.ndim = 1, .count = count, .sizes = {count}};
        reduction.reduced = (dp_axes){.ndim = 1};
    } else {
        lay_out(&reduction.kept, input, ~dims, false);
        lay_out(&reduction.reduced, input, dims, !indices);
    }
    reduction.divisor = divisor_of(reducer, reduction.reduced.count, correction);
    return kernel(&reduction);
}

dp_status dp_run_reduction(dp_tensor *out, const dp_tensor *self, dp_value dim, dp_reducer reducer,
                           reduce_stub *kernel) {
    return run(out, NULL, self, dim, reducer, DP_ABSENT, kernel);
}

dp_status dp_run_indexed_reduction(dp_tensor *values, dp_tensor *indices, const dp_tensor *self,
                                   dp_value dim, dp_reducer reducer, reduce_stub *kernel) {
    return run(values, indices, self, dim, reducer, DP_ABSENT, kernel);
}

dp_status dp_run_variance(dp_tensor *out, const dp_tensor *self, dp_value dim, dp_reducer reducer,
                          dp_scalar correction, reduce_stub *kernel) {
    return run(out, NULL, self, dim, reducer, correction, kernel);
}
