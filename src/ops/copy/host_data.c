/* Copies between tensors and the host program's own memory, and tensors that wrap that memory. */
#include "base/error.h"
#include "ops/copy/options.h"
#include "tensor/tensor.h"
#include <inttypes.h>
#include <libdispatch/internal/glue.h>
#include <libdispatch/kernel/copy.h>
#include <libdispatch/libdispatch.h>
#include <math.h>

static dp_status check_dtype_argument(dp_dtype dtype) {
    return dp_is_dtype(dtype) ? DP_OK : DP_FAIL(DP_ERROR_DTYPE, "%d is not a dtype", (int)dtype);
}

static dp_status check_shape_arguments(dp_dtype dtype, dp_ints sizes, int64_t *numel) {
    DP_TRY(check_dtype_argument(dtype));
    if (dp_is_ints(sizes)) return dp_check_sizes(sizes, numel);
    return DP_FAIL(DP_ERROR_ARGUMENT, "sizes must be a list of ints, but is %s",
                   dp_value_text(sizes).text);
}

static bool has_failure(const char *caller, dp_scalars values) {
    for (int i = 0; i < values.count; i++)
        if (dp_is_failure(values.scalars[i]))
            return dp_fail_on_null(caller, "the tensor behind an argument") != DP_OK;
    return false;
}

/* Whether one of the values is what an accessor gives for a NULL tensor. */
#define FOLLOWS_FAILURE(...) has_failure(__func__, DP_SCALARS(__VA_ARGS__))

static dp_tensor *from_data(const void *data, dp_dtype dtype, dp_ints sizes) {
    int64_t numel;
    if (check_shape_arguments(dtype, sizes, &numel) != DP_OK) return NULL;
    if (!data && numel) return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "data is NULL");
    dp_tensor *tensor = dp_new_tensor(sizes, dtype, dp_cpu());
    if (tensor && numel) memcpy(tensor->impl->data, data, (size_t)(numel * dp_element_size(dtype)));
    return tensor;
}

dp_tensor *dp_from_data(const void *data, dp_dtype dtype, dp_ints sizes) {
    if (FOLLOWS_FAILURE(sizes, dp_dtype_value(dtype))) return NULL;
    return dp_result_from(__func__, from_data(data, dtype, sizes));
}

static dp_status find_geometry(dp_geometry *geometry, dp_dtype dtype, dp_ints sizes,
                               dp_ints strides) {
    int64_t numel;
    DP_TRY(check_shape_arguments(dtype, sizes, &numel));
    *geometry = dp_row_major(sizes);
    if (dp_is_absent(strides)) return DP_OK;
    if (!dp_is_ints(strides) || strides.count != sizes.count)
        return DP_FAIL(DP_ERROR_SHAPE, "strides is %s, but the shape %s needs a list of %d",
                       dp_value_text(strides).text, dp_shape_text(sizes).text, sizes.count);
    for (int dim = 0; dim < sizes.count; dim++) geometry->strides[dim] = strides.ints[dim];
    return DP_OK;
}

dp_tensor *dp_wrap(void *data, dp_dtype dtype, dp_ints sizes, dp_ints strides, dp_device device,
                   dp_deleter *deleter, void *context) {
    if (FOLLOWS_FAILURE(sizes, strides, dp_dtype_value(dtype), dp_device_value(device)))
        return NULL;
    dp_geometry geometry;
    const bool is_valid = find_geometry(&geometry, dtype, sizes, strides) == DP_OK &&
                          dp_check_device(device) == DP_OK;
    return dp_result_from(
        __func__,
        is_valid ? dp_new_external(data, &geometry, dtype, device, deleter, context) : NULL);
}

dp_tensor *dp_to(const dp_tensor *tensor, dp_options options) {
    if (!dp_expect_tensor(__func__, tensor)) return NULL;
    if (FOLLOWS_FAILURE(dp_dtype_value(options.dtype), dp_device_value(options.device)))
        return NULL;
    return dp_result_from(__func__, dp_has_options(tensor, options)
                                        ? dp_ref(tensor)
                                        : dp_to_copy_ex(tensor, options, false, DP_ANY_FORMAT));
}

static dp_status to_data(const dp_tensor *tensor, void *data, dp_dtype dtype, int64_t count) {
    DP_TRY(check_dtype_argument(dtype));
    DP_TRY(dp_check_strided("the tensor", tensor->impl));
    if (count != tensor->impl->numel)
        return DP_FAIL(DP_ERROR_SHAPE, "count is %" PRId64 ", but the tensor has shape %s", count,
                       DP_SHAPE(tensor));
    DP_SCOPE;
    DP_NO_GRAD;
    const dp_geometry geometry = dp_row_major(dp_shape_of(tensor->impl));
    return dp_status_of(
        dp_copy_(dp_from_blob(data, &geometry, dtype, dp_cpu(), NULL, NULL), tensor));
}

dp_status dp_to_data(const dp_tensor *tensor, void *data, dp_dtype dtype, int64_t count) {
    if (!dp_expect_tensor(__func__, tensor)) return dp_error_code();
    if (FOLLOWS_FAILURE(dp_dtype_value(dtype))) return dp_error_code();
    return dp_status_from(__func__, to_data(tensor, data, dtype, count));
}

dp_status dp_item(const dp_tensor *tensor, double *value) {
    if (value) *value = NAN;
    if (!dp_expect_tensor(__func__, tensor)) return dp_error_code();
    if (!value) return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "value is NULL");
    dp_scalar scalar;
    DP_TRY(dp_status_from(__func__, dp_local_scalar_dense(tensor, &scalar)));
    *value = dp_as_double(scalar);
    return DP_OK;
}
