/* New tensors, on any device. */
#include "ops/common/memory_format.h"
#include "ops/view/as_strided.h"
#include "ops_kernels.h"
#include "tensor/tensor.h"

static dp_options with_defaults(dp_options options, dp_dtype dtype, dp_device device) {
    if (!options.dtype) options.dtype = dtype;
    if (!options.device.type) options.device = device;
    return options;
}

static dp_tensor *new_dense(dp_ints size, dp_options options, dp_memory_format format) {
    const bool is_row_major = !dp_is_channels_last_format(format);
    if (is_row_major && !options.pin_memory && options.layout != DP_SPARSE_COO)
        return dp_new_tensor(size, options.dtype, options.device);
    dp_geometry geometry;
    if (dp_geometry_in_format(&geometry, size, format) != DP_OK) return NULL;
    return dp_new_with_options(&geometry, options);
}

dp_tensor *empty(dp_ints size, dp_options options, dp_memory_format memory_format) {
    if (memory_format == DP_PRESERVE_FORMAT)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "memory_format cannot be preserve_format");
    return new_dense(size, with_defaults(options, DP_F32, dp_cpu()), memory_format);
}

dp_tensor *empty_strided(dp_ints size, dp_ints stride, dp_options options) {
    dp_geometry geometry;
    int64_t extent;
    if (dp_strided_geometry(&geometry, size, stride, &extent) != DP_OK) return NULL;
    /* An empty tensor supplies the default dtype and device. */
    const dp_tensor *model = empty(DP_INTS(0), options, DP_ANY_FORMAT);
    if (!model) return NULL;
    return dp_new_with_options(&geometry, (dp_options){model->impl->dtype, DP_STRIDED,
                                                       model->impl->device, options.pin_memory});
}

dp_tensor *full(dp_ints size, dp_scalar fill_value, dp_options options) {
    if (!options.dtype) options.dtype = dp_scalar_dtype(fill_value);
    return dp_fill_(empty(size, options, DP_ANY_FORMAT), fill_value);
}

dp_tensor *zeros(dp_ints size, dp_options options) {
    return full(size, dp_float(0), options);
}

dp_tensor *ones(dp_ints size, dp_options options) {
    return full(size, dp_float(1), options);
}

dp_tensor *empty_like(const dp_tensor *self, dp_options options, dp_memory_format memory_format) {
    const dp_impl *model = self->impl;
    options = with_defaults(options, model->dtype, model->device);
    if (options.layout != DP_STRIDED && dp_check_strided("self", model) != DP_OK) return NULL;
    const bool preserves = memory_format == DP_ANY_FORMAT || memory_format == DP_PRESERVE_FORMAT;
    if (model->contiguous || dp_is_sparse(model) || !preserves)
        return new_dense(dp_shape_of(model), options, memory_format);
    dp_geometry geometry;
    if (dp_broadcast(&geometry, &self, (const char *[]){"self"}, 1) != DP_OK) return NULL;
    return dp_new_with_options(&geometry, options);
}

dp_tensor *zeros_like(const dp_tensor *self, dp_options options, dp_memory_format memory_format) {
    return dp_fill_(empty_like(self, options, memory_format), dp_int(0));
}

dp_tensor *ones_like(const dp_tensor *self, dp_options options, dp_memory_format memory_format) {
    return dp_fill_(empty_like(self, options, memory_format), dp_int(1));
}

dp_tensor *full_like(const dp_tensor *self, dp_scalar fill_value, dp_options options,
                     dp_memory_format memory_format) {
    return dp_fill_(empty_like(self, options, memory_format), fill_value);
}

dp_tensor *new_empty(const dp_tensor *self, dp_ints size, dp_options options) {
    if (options.layout != DP_STRIDED && dp_check_strided("self", self->impl) != DP_OK) return NULL;
    return empty(size, with_defaults(options, self->impl->dtype, self->impl->device),
                 DP_ANY_FORMAT);
}

dp_tensor *new_full(const dp_tensor *self, dp_ints size, dp_scalar fill_value, dp_options options) {
    return dp_fill_(new_empty(self, size, options), fill_value);
}

dp_tensor *new_zeros(const dp_tensor *self, dp_ints size, dp_options options) {
    return new_full(self, size, dp_int(0), options);
}

dp_tensor *new_ones(const dp_tensor *self, dp_ints size, dp_options options) {
    return new_full(self, size, dp_int(1), options);
}

dp_tensor *scalar_tensor(dp_scalar s, dp_options options) {
    return dp_fill_(empty(DP_INTS(), options, DP_ANY_FORMAT), s);
}
