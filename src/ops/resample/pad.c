/* pad, and the operators of its modes. */
#include "ops/resample/taps.h"
#include "ops_kernels.h"

static dp_status check_images(const dp_tensor *self, dp_ints padding, int dims) {
    const dp_impl *impl = self->impl;
    if (padding.count != 2 * dims)
        return DP_FAIL(DP_ERROR_ARGUMENT, "padding is %s; it must have %d items",
                       dp_value_text(padding).text, 2 * dims);
    if (impl->ndim != dims + 1 && impl->ndim != dims + 2)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "self has shape %s; to pad %d of its dimensions it must have %d or %d",
                       DP_SHAPE(self), dims, dims + 1, dims + 2);
    return DP_OK;
}

/* The widths before and after a dimension. */
static const int64_t *pair_of(dp_ints padding, const dp_tensor *self, int64_t dim) {
    return &padding.ints[2 * (self->impl->ndim - 1 - dim)];
}

/* The size of a dimension after padding. */
static dp_status padded_size(int64_t *padded, const dp_tensor *self, int dim, dp_ints padding,
                             dp_resampling mode) {
    const int64_t size = self->impl->sizes[dim], *pair = pair_of(padding, self, dim);
    const int64_t widest = dp_max_i64(pair[0], pair[1]);
    const char *fault = NULL;
    if (__builtin_add_overflow(size, pair[0], padded) ||
        __builtin_add_overflow(*padded, pair[1], padded))
        fault = "is too large";
    else if (*padded < (mode == DP_CIRCULAR ? 0 : 1)) fault = "leaves nothing";
    else if (mode == DP_REFLECT && widest >= size) fault = "must be less than the size";
    else if (mode == DP_CIRCULAR && widest > size + dp_min_i64(pair[0], 0) + dp_min_i64(pair[1], 0))
        fault = "would wrap around more than once";
    if (!fault) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "padding is %s, which %s, in dimension %d of shape %s",
                   dp_value_text(padding).text, fault, dim, DP_SHAPE(self));
}

static dp_tensor *padded(const dp_tensor *self, dp_ints padding, int dims, dp_resampling mode) {
    if (check_images(self, padding, dims) != DP_OK) return NULL;
    const int first = self->impl->ndim - dims;
    if (mode != DP_CIRCULAR) {
        if (dp_check_dtype("self", self->impl->dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES) !=
            DP_OK)
            return NULL;
        for (int dim = first - 1; dim < first + dims; dim++)
            if (self->impl->sizes[dim] == 0)
                return DP_FAIL_NULL(DP_ERROR_SHAPE,
                                    "self has shape %s; only its batch may be empty",
                                    DP_SHAPE(self));
    }
    int64_t sizes[DP_AXIS_COUNT], before[DP_AXIS_COUNT];
    for (int i = 0; i < dims; i++) {
        if (padded_size(&sizes[i], self, first + i, padding, mode) != DP_OK) return NULL;
        before[i] = pair_of(padding, self, first + i)[0];
    }
    return dp_resample(self, dp_int_list(sizes, dims), mode, dp_int_list(before, dims), 0, 0, 0,
                       false, false);
}

dp_tensor *reflection_pad1d(const dp_tensor *self, dp_ints padding) {
    return padded(self, padding, 1, DP_REFLECT);
}

dp_tensor *reflection_pad2d(const dp_tensor *self, dp_ints padding) {
    return padded(self, padding, 2, DP_REFLECT);
}

dp_tensor *reflection_pad3d(const dp_tensor *self, dp_ints padding) {
    return padded(self, padding, 3, DP_REFLECT);
}

dp_tensor *replication_pad1d(const dp_tensor *self, dp_ints padding) {
    return padded(self, padding, 1, DP_REPLICATE);
}

dp_tensor *replication_pad2d(const dp_tensor *self, dp_ints padding) {
    return padded(self, padding, 2, DP_REPLICATE);
}

dp_tensor *replication_pad3d(const dp_tensor *self, dp_ints padding) {
    return padded(self, padding, 3, DP_REPLICATE);
}

dp_tensor *pad(const dp_tensor *self, dp_ints pad, const char *mode, dp_scalar value) {
    const bool has_value = !dp_is_absent(value) && dp_as_double(value) != 0;
    if (strcmp(mode, "constant") == 0)
        return dp_constant_pad_nd_ex(
            self, pad, dp_is_absent(value) ? dp_int(0) : dp_float(dp_as_double(value)));
    const bool reflects = strcmp(mode, "reflect") == 0, wraps = strcmp(mode, "circular") == 0;
    if (!reflects && !wraps && strcmp(mode, "replicate") != 0)
        return DP_FAIL_NULL(
            DP_ERROR_ARGUMENT,
            "mode is '%s'; it must be 'constant', 'reflect', 'replicate' or 'circular'", mode);
    if (has_value)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "value is %g, but the mode '%s' takes no value",
                            dp_as_double(value), mode);
    if (pad.count != 2 && pad.count != 4 && pad.count != 6)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT,
                            "pad is %s; in the mode '%s' it must have 2, 4 or 6 items",
                            dp_value_text(pad).text, mode);
    if (wraps) return padded(self, pad, pad.count / 2, DP_CIRCULAR);
    /* These operators differ in their autocast policies. */
    if (pad.count == 2)
        return reflects ? dp_reflection_pad1d(self, pad) : dp_replication_pad1d(self, pad);
    if (pad.count == 4)
        return reflects ? dp_reflection_pad2d(self, pad) : dp_replication_pad2d(self, pad);
    return reflects ? dp_reflection_pad3d(self, pad) : dp_replication_pad3d(self, pad);
}
