/* Reductions: their shapes, and the layout that an engine works from. */
#include "ops/reduce.h"

#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

typedef uint32_t dim_set;

/* `dim` is a list or one int. Absent or empty, it means all. */
static dp_status find_dims(dp_value dim, int ndim, dim_set *dims) {
    const dp_ints list = dim.tag == DP_TAG_INT ? dp_int_list(&dim.integer, 1) : dim;
    *dims = list.count ? 0 : ~(dim_set)0;
    for (int i = 0; i < list.count; i++) {
        int index;
        DP_TRY(dp_wrap_dim("dim", list.ints[i], ndim, &index));
        if (*dims >> index & 1)
            return DP_FAIL(DP_ERROR_ARGUMENT, "dim is %s, which names dimension %d twice",
                           dp_value_text(list).text, index);
        *dims |= (dim_set)1 << index;
    }
    return DP_OK;
}

static dp_status reduced_spec(dp_spec *spec, const dp_impl *self, dp_value dim, bool keepdim,
                              dp_dtype dtype) {
    dim_set dims;
    DP_TRY(find_dims(dim, self->ndim, &dims));
    spec->dtype = dtype;
    spec->ndim = 0;
    for (int each = 0; each < self->ndim; each++) {
        if (!(dims >> each & 1)) spec->sizes[spec->ndim++] = self->sizes[each];
        else if (keepdim) spec->sizes[spec->ndim++] = 1;
    }
    return DP_OK;
}

dp_status sum_meta(dp_spec *out, const dp_tensor *self, dp_ints dim, bool keepdim, dp_dtype dtype) {
    if (!dtype) dtype = dp_is_floating(self->impl->dtype) ? self->impl->dtype : DP_I64;
    return reduced_spec(out, self->impl, dim, keepdim, dtype);
}

dp_status mean_meta(dp_spec *out, const dp_tensor *self, dp_ints dim, bool keepdim,
                    dp_dtype dtype) {
    const char *source = dtype ? "dtype" : "self";
    if (!dtype) dtype = self->impl->dtype;
    DP_TRY(dp_check_dtype(source, dtype, DP_FLOATING_DTYPES));
    return reduced_spec(out, self->impl, dim, keepdim, dtype);
}

dp_status argmax_meta(dp_spec *out, const dp_tensor *self, dp_scalar dim, bool keepdim) {
    DP_TRY(dp_check_dtype("self", self->impl->dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES));
    DP_TRY(reduced_spec(out, self->impl, dim, keepdim, DP_I64));
    if (self->impl->numel > 0 || (!dp_is_absent(dim) && dp_size(self, dim.integer) > 0))
        return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s, so there is nothing to take the maximum of",
                   DP_SHAPE(self));
}

/* Adds a dimension outside those that are there, merging it with the last if it continues that. */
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

/* The given dimensions of a tensor that is not empty: in row-major order, or else by stride. */
static void lay_out(dp_axes *axes, const dp_impl *self, dim_set dims, bool by_stride) {
    axes->ndim = 1;
    axes->count = axes->sizes[0] = 1;
    axes->strides[0] = 0;
    for (;;) {
        int next = -1;
        for (int dim = self->ndim - 1; dim >= 0; dim--)
            if (dims >> dim & 1 && self->sizes[dim] > 1 &&
                (next < 0 || (by_stride && self->strides[dim] < self->strides[next])))
                next = dim;
        if (next < 0) return;
        add_axis(axes, self->sizes[next], self->strides[next] * dp_element_size(self->dtype));
        dims &= ~((dim_set)1 << next);
    }
}

/* A sum is of the elements as converted to its dtype. Engines widen; they do nothing else. */
static bool needs_conversion(dp_dtype input, dp_dtype output) {
    if (dp_is_floating(output))
        return !dp_is_floating(input) || dp_promote(input, output) != output;
    return dp_is_floating(input) || (output == DP_BOOL && input != DP_BOOL);
}

dp_status dp_run_reduction(dp_tensor *out, const dp_tensor *self, dp_value dim, dp_reducer reducer,
                           dp_reduction_kernel *kernel) {
    const dp_impl *output = out->impl;
    dim_set dims;
    DP_TRY(find_dims(dim, self->impl->ndim, &dims));
    if (output->numel == 0) return DP_OK;
    if (reducer != DP_REDUCE_ARGMAX && needs_conversion(self->impl->dtype, output->dtype)) {
        self = dp_dense(self, output->dtype);
        DP_TRY(dp_status_of(self));
    }
    const dp_impl *input = self->impl;
    dp_reduction reduction;
    reduction.reducer = reducer;
    reduction.device = input->device;
    reduction.input = input->data;
    reduction.output = output->data;
    reduction.input_dtype = input->dtype;
    reduction.output_dtype = output->dtype;
    if (input->numel == 0) {
        reduction.kept = (dp_axes){.ndim = 1, .count = output->numel, .sizes = {output->numel}};
        reduction.reduced = (dp_axes){.ndim = 1};
    } else {
        lay_out(&reduction.kept, input, ~dims, false);
        lay_out(&reduction.reduced, input, dims, reducer != DP_REDUCE_ARGMAX);
    }
    return kernel(&reduction);
}

dp_tensor *sum_all(const dp_tensor *self, dp_dtype dtype) {
    return dp_sum_dim_ex(self, DP_ABSENT, false, dtype);
}

dp_tensor *mean_all(const dp_tensor *self, dp_dtype dtype) {
    return dp_mean_dim_ex(self, DP_ABSENT, false, dtype);
}

dp_tensor *unreduce(const dp_tensor *self, dp_ints sizes, dp_ints dim, bool keepdim) {
    dim_set dims;
    int64_t numel, kept[DP_MAX_DIMS];
    if (dp_check_sizes(sizes, &numel) != DP_OK || find_dims(dim, sizes.count, &dims) != DP_OK)
        return NULL;
    for (int each = 0; each < sizes.count; each++)
        kept[each] = dims >> each & 1 ? 1 : sizes.ints[each];
    return dp_expand(keepdim ? self : dp_reshape(self, dp_int_list(kept, sizes.count)), sizes);
}
