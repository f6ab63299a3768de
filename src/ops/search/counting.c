/* bincount and unique, which count equal elements, and repeat_interleave, which undoes a count. The
 * sizes of their results depend on the data. */
#include "ops_kernels.h"

#include <inttypes.h>

static dp_options int64_beside(const dp_tensor *tensor) {
    return (dp_options){.dtype = DP_I64, .device = tensor->impl->device};
}

static dp_status check_vector(const char *name, const dp_tensor *tensor, dp_dtypes dtypes) {
    if (tensor->impl->ndim != 1)
        return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s; it must be a vector", name,
                       DP_SHAPE(tensor));
    return dp_check_dtype(name, tensor->impl->dtype, dtypes);
}

static dp_status check_count(const char *name, int64_t count) {
    if (count >= 0) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "%s is %" PRId64 "; it cannot be negative", name, count);
}

/* Raises `bins` to cover each element of self, which is not empty. */
static dp_status count_bins(const dp_tensor *self, int64_t *bins) {
    dp_scalar least, greatest;
    DP_TRY(dp_local_scalar_dense(dp_min(self), &least));
    DP_TRY(dp_local_scalar_dense(dp_max(self), &greatest));
    if (least.integer < 0 || greatest.integer == INT64_MAX)
        return DP_FAIL(DP_ERROR_INDEX, "self holds %" PRId64 ", which cannot be a bin",
                       least.integer < 0 ? least.integer : greatest.integer);
    *bins = dp_max_i64(*bins, greatest.integer + 1);
    return DP_OK;
}

dp_tensor *bincount(const dp_tensor *self, const dp_tensor *weights, int64_t minlength) {
    if (check_vector("self", self, DP_INTEGER_DTYPES) != DP_OK ||
        check_count("minlength", minlength) != DP_OK)
        return NULL;
    dp_options options = int64_beside(self);
    if (self->impl->numel == 0) return dp_zeros_ex(DP_INTS(minlength), options);
    if (weights != DP_NONE && !dp_same_shape(weights->impl, self->impl))
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "weights has shape %s; it must be self's %s",
                            DP_SHAPE(weights), DP_SHAPE(self));
    int64_t bins = minlength;
    if (count_bins(self, &bins) != DP_OK) return NULL;
    if (weights != DP_NONE) options.dtype = weights->impl->dtype == DP_F32 ? DP_F32 : DP_F64;
    const dp_tensor *terms =
        weights == DP_NONE ? dp_ones_ex(DP_INTS(), options) : dp_to_dtype(weights, options.dtype);
    return dp_index_put_ex_(dp_zeros_ex(DP_INTS(bins), options),
                            DP_TENSORS(dp_to_dtype(self, DP_I64)), terms, true);
}

/* For a sorted vector that is not empty, whether each element differs from the one before it. One
 * more true element marks the end. */
static dp_tensor *find_boundaries(const dp_tensor *sorted, int64_t count, dp_device device) {
    dp_tensor *flags =
        dp_ones_ex(DP_INTS(count + 1), (dp_options){.dtype = DP_BOOL, .device = device});
    return dp_ne_out(dp_narrow(flags, 0, 1, count - 1), dp_narrow(sorted, 0, 1, count - 1),
                     dp_narrow(sorted, 0, 0, count - 1))
               ? flags
               : NULL;
}

dp_unique2_result unique2(const dp_tensor *self, DP_UNUSED bool sorted, bool return_inverse,
                          bool return_counts) {
    const dp_impl *impl = self->impl;
    const dp_options options = int64_beside(self);
    dp_unique2_result result = {
        dp_empty_ex(DP_INTS(0), dp_options_of(self), DP_ANY_FORMAT),
        dp_empty_ex(return_inverse ? dp_shape_of(impl) : DP_INTS(0), options, DP_ANY_FORMAT),
        dp_empty_ex(DP_INTS(0), options, DP_ANY_FORMAT)};
    if (impl->numel == 0) return result;

    const dp_sort_result order = dp_sort(dp_flatten(self));
    const dp_tensor *flags = find_boundaries(order.values, impl->numel, impl->device);
    const dp_tensor *boundaries = dp_flatten(dp_nonzero(flags));
    if (!boundaries) return (dp_unique2_result){0};
    const int64_t count = boundaries->impl->numel - 1;
    const dp_tensor *starts = dp_narrow(boundaries, 0, 0, count);
    result.result0 = dp_index_select(order.values, 0, starts);
    if (return_counts) result.result2 = dp_sub(dp_narrow(boundaries, 0, 1, count), starts);
    if (!return_inverse) return result;
    const dp_tensor *ranks = dp_sub_scalar_(dp_cumsum(flags, 0), dp_int(1));
    if (!dp_scatter_(dp_flatten(result.result1), 0, order.indices, ranks)) result.result1 = NULL;
    return result;
}

/* `ends` is the running sum of the repeats, which is negative where it first overflows. */
static dp_status find_total(const dp_tensor *repeats, const dp_tensor *ends, dp_scalar *total) {
    DP_TRY(dp_assert_async_msg(dp_ge_scalar(dp_min(dp_minimum(repeats, ends)), dp_int(0)),
                               "repeats holds a negative number, or its sum overflows"));
    const dp_tensor *last = dp_select(ends, 0, -1);
    if (dp_is_absent(*total)) return dp_local_scalar_dense(last, total);
    DP_TRY(check_count("output_size", total->integer));
    return dp_assert_async_msg(dp_eq_scalar(last, *total), "output_size is not the sum of repeats");
}

/* Each element of the result is the number of runs that have ended before it. */
dp_tensor *repeat_interleave_indices(const dp_tensor *repeats, dp_scalar output_size) {
    const dp_impl *impl = repeats->impl;
    if (check_vector("repeats", repeats, DP_INTEGER_DTYPES) != DP_OK) return NULL;
    if (impl->numel == 0) return dp_empty_like(repeats);
    if (dp_check_range("the last index of repeats", dp_int(impl->numel - 1), impl->dtype) != DP_OK)
        return NULL;
    const dp_tensor *ends = dp_cumsum(repeats, 0);
    dp_scalar total = output_size;
    if (find_total(repeats, ends, &total) != DP_OK) return NULL;
    dp_tensor *steps = dp_zeros_ex(DP_INTS(total.integer), int64_beside(repeats));
    if (total.integer > 0)
        steps = dp_index_add_(steps, 0, dp_clamp(ends, dp_int(0), dp_int(total.integer - 1)),
                              dp_to_dtype(dp_lt_scalar(ends, total), DP_I64));
    return dp_cumsum_ex(steps, 0, impl->dtype);
}
