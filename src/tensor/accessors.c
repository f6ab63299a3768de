/* What a host may ask of a tensor. */
#include "base/error.h"
#include "tensor/handle.h"
#include <libdispatch/memory.h>

static bool expect_strided(const char *caller, const dp_tensor *tensor) {
    return dp_expect_tensor(caller, tensor) &&
           dp_status_from(caller, dp_check_strided("the tensor", tensor->impl)) == DP_OK;
}

void *dp_data(const dp_tensor *tensor) {
    if (!expect_strided(__func__, tensor)) return NULL;
    return tensor->impl->device.type == DP_META ? NULL : tensor->impl->data;
}

int dp_dim(const dp_tensor *tensor) {
    return dp_expect_tensor(__func__, tensor) ? tensor->impl->ndim : (int)dp_invalid_size();
}

int64_t dp_numel(const dp_tensor *tensor) {
    return dp_expect_tensor(__func__, tensor) ? tensor->impl->numel : dp_invalid_size();
}

static int64_t at_dim(const char *caller, dp_ints list, int64_t dim) {
    int index;
    if (list.count == 0) dp_set_error(DP_ERROR_INDEX, "the tensor has no dimensions");
    else if (dp_wrap_dim("dim", dim, list.count, &index) == DP_OK) return list.ints[index];
    dp_annotate_error(caller);
    return dp_invalid_size();
}

int64_t dp_size(const dp_tensor *tensor, int64_t dim) {
    return dp_expect_tensor(__func__, tensor) ? at_dim(__func__, dp_shape_of(tensor->impl), dim)
                                              : dp_invalid_size();
}

int64_t dp_stride(const dp_tensor *tensor, int64_t dim) {
    if (!expect_strided(__func__, tensor)) return dp_invalid_size();
    return at_dim(__func__, dp_int_list(tensor->impl->strides, tensor->impl->ndim), dim);
}

int64_t dp_storage_offset(const dp_tensor *tensor) {
    if (!expect_strided(__func__, tensor)) return dp_invalid_size();
    const dp_impl *impl = tensor->impl;
    return (impl->data - impl->storage->data) / dp_element_size(impl->dtype);
}

dp_ints dp_peek_sizes(const dp_tensor *tensor) {
    if (!dp_expect_tensor("dp_sizes", tensor)) return dp_int_list(NULL, -1);
    return dp_shape_of(tensor->impl);
}

dp_ints dp_peek_strides(const dp_tensor *tensor) {
    if (!expect_strided("dp_strides", tensor)) return dp_int_list(NULL, -1);
    return dp_int_list(tensor->impl->strides, tensor->impl->ndim);
}

/* Note [Exposed sizes]
 * A list of sizes looks like a value, but points into its tensor's block, which the very next
 * tensor would reuse. So a block whose sizes or strides the host has asked for is not reused at
 * once. */
static dp_ints expose(const dp_tensor *tensor, dp_ints list) {
    if (list.ints && !__atomic_load_n(&tensor->impl->has_exposed_sizes, __ATOMIC_RELAXED))
        __atomic_store_n(&tensor->impl->has_exposed_sizes, true, __ATOMIC_RELAXED);
    return list;
}

dp_ints dp_sizes(const dp_tensor *tensor) {
    return expose(tensor, dp_peek_sizes(tensor));
}

dp_ints dp_strides(const dp_tensor *tensor) {
    return expose(tensor, dp_peek_strides(tensor));
}

dp_dtype dp_dtype_of(const dp_tensor *tensor) {
    return dp_expect_tensor(__func__, tensor) ? tensor->impl->dtype : DP_INVALID_DTYPE;
}

dp_device dp_device_of(const dp_tensor *tensor) {
    return dp_expect_tensor(__func__, tensor) ? tensor->impl->device
                                              : (dp_device){DP_INVALID_DEVICE, 0};
}

dp_layout dp_layout_of(const dp_tensor *tensor) {
    if (!dp_expect_tensor(__func__, tensor)) return DP_ANY_LAYOUT;
    return dp_is_sparse(tensor->impl) ? DP_SPARSE_COO : DP_STRIDED;
}

dp_options dp_options_of(const dp_tensor *tensor) {
    if (!dp_expect_tensor(__func__, tensor))
        return (dp_options){.dtype = DP_INVALID_DTYPE, .device = {DP_INVALID_DEVICE, 0}};
    return (dp_options){tensor->impl->dtype, dp_layout_of(tensor), tensor->impl->device, false};
}

bool dp_is_contiguous(const dp_tensor *tensor) {
    return dp_expect_tensor(__func__, tensor) && tensor->impl->contiguous;
}

bool dp_is_read_only(const dp_tensor *tensor) {
    return dp_expect_tensor(__func__, tensor) && tensor->impl->keys & DP_KEY_BIT(DP_KEY_READ_ONLY);
}

bool dp_is_pinned(const dp_tensor *tensor) {
    return dp_expect_tensor(__func__, tensor) && tensor->impl->storage->kind == DP_STORAGE_PINNED;
}
