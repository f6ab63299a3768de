/* Making and freeing tensors; see Note [One block]. */
#include "tensor/tensor.h"

#include "base/error.h"
#include "base/hooks.h"
#include "base/host_memory.h"
#include "device/deferred_free.h"
#include "device/device.h"

enum { EMBEDDED_BYTES = 256 };

typedef struct block {
    dp_impl impl;
    _Alignas(DP_ALIGNMENT) char data[EMBEDDED_BYTES];
} block;

static void free_elements(dp_storage *storage) {
    if (storage->kind == DP_STORAGE_HOST) dp_free(storage->data, storage->bytes);
    else if (storage->kind == DP_STORAGE_DEVICE || storage->kind == DP_STORAGE_PINNED)
        dp_release_block(storage->context);
    else if (storage->kind == DP_STORAGE_EXTERNAL && storage->deleter)
        storage->deleter(storage->context);
}

DP_INLINE void release_storage(dp_storage *storage) {
    if (!dp_decref(&storage->refcount)) return;
    if (storage->kind != DP_STORAGE_EMBEDDED) free_elements(storage);
    block *whole = (block *)((char *)storage - offsetof(block, impl.inline_storage));
    if (DP_UNLIKELY(whole->impl.has_exposed_sizes)) dp_free_after_delay(whole, sizeof *whole);
    else dp_free_small(whole, sizeof *whole);
}

static void delete_shared_impl(dp_impl *impl);

/* Drops what keeps the elements alive, where that is not the impl's own block. */
DP_INLINE void release_elements(dp_impl *impl) {
    if (!impl->base) release_storage(impl->storage);
    else if (dp_decref(&impl->base->refcount)) delete_shared_impl(impl->base);
}

DP_INLINE void delete_impl(dp_impl *impl) {
    dp_node_decref(impl->grad_fn);
    if (impl->storage != &impl->inline_storage) release_elements(impl);
    release_storage(&impl->inline_storage);
}

static void delete_shared_impl(dp_impl *impl) {
    delete_impl(impl);
}

void dp_release_impl(dp_impl *impl) {
    if (dp_decref(&impl->refcount)) delete_shared_impl(impl);
}

DP_INLINE void release_handle(dp_tensor *tensor, void (*free_handle)(dp_tensor *)) {
    dp_impl *impl = tensor->impl;
    dp_leave_scopes(tensor);
    dp_mark_released(tensor);
    if (DP_UNLIKELY(tensor->is_tracked)) dp_hooks.retire_handle(tensor);
    else free_handle(tensor);
    if (dp_decref(&impl->refcount)) delete_impl(impl);
}

void dp_release(dp_tensor *tensor) {
    if (!dp_is_tensor(tensor)) return;
    if (DP_LIKELY(dp_may_release(tensor))) release_handle(tensor, dp_free_handle);
    else dp_fail_on_owner(__func__, tensor);
}

void dp_release_abandoned(dp_tensor *tensor) {
    release_handle(tensor, dp_free_abandoned_handle);
}

/* If a tensor over external memory cannot be made, the memory stays with its owner, so the deleter
 * must not run. */
static DP_COLD dp_tensor *discard(dp_impl *impl) {
    if (impl->inline_storage.kind == DP_STORAGE_EXTERNAL) impl->inline_storage.deleter = NULL;
    dp_release_impl(impl);
    return NULL;
}

DP_INLINE dp_tensor *first_handle_of(dp_impl *impl) {
    dp_tensor *handle = dp_open_handle(impl);
    return DP_LIKELY(handle) ? handle : discard(impl);
}

/* Initialises all of a new impl but its geometry, its elements and its storage. The inline storage
 * only keeps the block alive. */
DP_INLINE dp_impl *new_bare_impl(dp_dtype dtype, dp_device device) {
    block *memory = dp_alloc_small(sizeof(block));
    if (DP_UNLIKELY(!memory)) return NULL;
    dp_impl *impl = &memory->impl;
    impl->device = device;
    impl->dtype = dtype;
    impl->keys = DP_KEY_BIT(device.type);
    impl->base_keys = &impl->keys;
    impl->base = NULL;
    impl->grad_fn = NULL;
    impl->grad_fn_count = 0;
    impl->is_multi_output_view = false;
    impl->has_exposed_sizes = false;
    impl->output_nr = 0;
    impl->refcount = 1;
    impl->inline_storage.refcount = 1;
    impl->inline_storage.kind = DP_STORAGE_EMBEDDED;
    return impl;
}

DP_INLINE dp_impl *new_impl(dp_dtype dtype, dp_device device) {
    dp_impl *impl = new_bare_impl(dtype, device);
    if (DP_UNLIKELY(!impl)) return NULL;
    impl->storage = &impl->inline_storage;
    impl->data = impl->inline_storage.data = ((block *)impl)->data;
    impl->inline_storage.version_counter = 0;
    impl->inline_storage.bytes = 0;
    return impl;
}

DP_INLINE void copy_geometry(dp_impl *to, const dp_impl *from) {
    to->numel = from->numel;
    to->ndim = from->ndim;
    to->contiguous = from->contiguous;
    enum { HALF = DP_MAX_DIMS / 2, HALF_BYTES = HALF * sizeof(int64_t) };
    memcpy(to->sizes, from->sizes, HALF_BYTES);
    memcpy(to->strides, from->strides, HALF_BYTES);
    if (DP_LIKELY(from->ndim <= HALF)) return;
    memcpy(to->sizes + HALF, from->sizes + HALF, HALF_BYTES);
    memcpy(to->strides + HALF, from->strides + HALF, HALF_BYTES);
}

DP_INLINE void set_geometry(dp_impl *impl, const dp_geometry *geometry) {
    int64_t numel = 1;
    bool contiguous = true;
    for (int dim = geometry->ndim - 1; dim >= 0; dim--) {
        impl->sizes[dim] = geometry->sizes[dim];
        impl->strides[dim] = geometry->strides[dim];
        contiguous &= geometry->sizes[dim] == 1 || geometry->strides[dim] == numel;
        numel *= geometry->sizes[dim];
    }
    impl->ndim = geometry->ndim;
    impl->numel = numel;
    impl->contiguous = contiguous || numel == 0;
}

static bool is_row_major(const dp_impl *impl) {
    for (int64_t dim = impl->ndim - 1, stride = 1; dim >= 0; stride *= impl->sizes[dim--])
        if (impl->sizes[dim] != 1 && impl->strides[dim] != stride) return false;
    return true;
}

static dp_status take_block(dp_impl *impl, dp_pool *pool, dp_storage_kind kind) {
    dp_block *taken =
        pool ? dp_allocate_block(pool, (size_t)dp_max_i64((int64_t)impl->inline_storage.bytes, 1))
             : NULL;
    if (!taken) return dp_status_of(NULL);
    impl->data = impl->inline_storage.data = taken->data;
    impl->inline_storage.context = taken;
    impl->inline_storage.kind = kind;
    return DP_OK;
}

static dp_status allocate_elements(dp_impl *impl) {
    dp_storage *inline_storage = &impl->inline_storage;
    if (impl->device.type == DP_CPU) {
        inline_storage->data = dp_alloc(inline_storage->bytes);
        DP_TRY(dp_status_of(inline_storage->data));
        inline_storage->kind = DP_STORAGE_HOST;
    } else if (inline_storage->bytes == 0) {
        inline_storage->data = NULL;
    } else {
        dp_device_state *state = dp_state_of(impl->device);
        return take_block(impl, state ? dp_pool_of(dp_current_stream_on(state)) : NULL,
                          DP_STORAGE_DEVICE);
    }
    impl->data = inline_storage->data;
    return DP_OK;
}

/* Gives a new impl room for `extent` elements, and its first handle. */
DP_INLINE dp_tensor *with_elements(dp_impl *impl, int64_t extent) {
    impl->inline_storage.bytes = (size_t)(extent * dp_element_size(impl->dtype));
    const bool embedded =
        impl->device.type == DP_CPU && impl->inline_storage.bytes <= EMBEDDED_BYTES;
    if (!embedded && allocate_elements(impl) != DP_OK) return discard(impl);
    return first_handle_of(impl);
}

dp_tensor *dp_new_like_contiguous(const dp_impl *model, dp_dtype dtype) {
    dp_impl *impl = new_impl(dtype, model->device);
    if (DP_UNLIKELY(!impl)) return NULL;
    copy_geometry(impl, model);
    return with_elements(impl, model->numel);
}

dp_tensor *dp_new_tensor(dp_ints sizes, dp_dtype dtype, dp_device device) {
    int64_t numel;
    if (dp_check_sizes(sizes, &numel) != DP_OK) return NULL;
    dp_impl *impl = new_impl(dtype, device);
    if (!impl) return NULL;
    for (int64_t dim = sizes.count - 1, stride = 1; dim >= 0; dim--) {
        impl->sizes[dim] = sizes.ints[dim];
        impl->strides[dim] = stride;
        stride *= dp_max_i64(sizes.ints[dim], 1);
    }
    impl->ndim = sizes.count;
    impl->numel = numel;
    impl->contiguous = true;
    return with_elements(impl, numel);
}

dp_tensor *dp_new_dense(const dp_geometry *geometry, dp_dtype dtype, dp_device device) {
    dp_impl *impl = new_impl(dtype, device);
    if (!impl) return NULL;
    set_geometry(impl, geometry);
    return with_elements(impl, impl->numel);
}

dp_tensor *dp_new_workspace(int64_t bytes, dp_device device) {
    dp_tensor *workspace = dp_new_tensor(DP_INTS(bytes), DP_U8, device);
    if (workspace && dp_is_watching(DP_WATCH_PROFILE))
        dp_hooks.count_bytes(device, -(int64_t)workspace->impl->inline_storage.bytes);
    return workspace;
}

void *dp_scratch(int64_t count, size_t size) {
    const dp_tensor *room = dp_new_tensor(DP_INTS(count, (int64_t)size), DP_U8, dp_cpu());
    return room ? room->impl->data : NULL;
}

dp_status dp_check_geometry(const dp_geometry *geometry, int64_t *extent) {
    const dp_ints sizes = dp_int_list(geometry->sizes, geometry->ndim);
    const dp_ints strides = dp_int_list(geometry->strides, geometry->ndim);
    int64_t numel;
    DP_TRY(dp_check_sizes(sizes, &numel));
    for (int dim = 0; dim < strides.count; dim++)
        if (strides.ints[dim] < 0)
            return DP_FAIL(DP_ERROR_SHAPE, "the strides are %s; none may be negative",
                           dp_value_text(strides).text);
    *extent = dp_extent(geometry->ndim, geometry->sizes, geometry->strides);
    if (*extent >= 0) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "shape %s with strides %s spans more bytes than can be counted",
                   dp_shape_text(sizes).text, dp_value_text(strides).text);
}

dp_tensor *dp_new_strided(const dp_geometry *geometry, dp_dtype dtype, dp_device device) {
    int64_t extent;
    if (dp_check_geometry(geometry, &extent) != DP_OK) return NULL;
    dp_impl *impl = new_impl(dtype, device);
    if (!impl) return NULL;
    set_geometry(impl, geometry);
    return with_elements(impl, extent);
}

dp_status dp_check_dense_options(dp_options options) {
    if (options.layout == DP_SPARSE_COO)
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "it cannot make a sparse tensor; see dp_to_sparse and dp_to_dense");
    if (!options.pin_memory || !options.device.type || options.device.type == DP_CPU) return DP_OK;
    return DP_FAIL(DP_ERROR_DEVICE, "pin_memory is for the CPU, but the device is %s",
                   dp_device_text(options.device).text);
}

dp_tensor *dp_new_with_options(const dp_geometry *geometry, dp_options options) {
    if (dp_check_dense_options(options) != DP_OK) return NULL;
    if (!options.pin_memory) return dp_new_strided(geometry, options.dtype, options.device);
    int64_t extent;
    dp_impl *impl =
        dp_check_geometry(geometry, &extent) == DP_OK ? new_impl(options.dtype, dp_cpu()) : NULL;
    if (!impl) return NULL;
    set_geometry(impl, geometry);
    impl->inline_storage.bytes = (size_t)(extent * dp_element_size(options.dtype));
    if (take_block(impl, dp_pinned_pool(), DP_STORAGE_PINNED) == DP_OK)
        return first_handle_of(impl);
    return discard(impl);
}

dp_tensor *dp_from_blob(void *data, const dp_geometry *geometry, dp_dtype dtype, dp_device device,
                        dp_deleter *deleter, void *context) {
    int64_t extent;
    if (dp_check_geometry(geometry, &extent) != DP_OK) return NULL;
    if (!data && extent) return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "data is NULL");
    if ((uintptr_t)data % (uintptr_t)dp_element_size(dtype))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "data is at %p, which is not aligned for %s", data,
                            dp_dtype_name(dtype));
    dp_impl *impl = new_impl(dtype, device);
    if (!impl) return NULL;
    set_geometry(impl, geometry);
    impl->data = data;
    impl->inline_storage = (dp_storage){.refcount = 1,
                                        .kind = DP_STORAGE_EXTERNAL,
                                        .data = data,
                                        .bytes = (size_t)(extent * dp_element_size(dtype)),
                                        .deleter = deleter,
                                        .context = context};
    return first_handle_of(impl);
}

dp_tensor *dp_new_external(void *data, const dp_geometry *geometry, dp_dtype dtype,
                           dp_device device, dp_deleter *deleter, void *context) {
    if (device.type == DP_CPU || !deleter)
        return dp_from_blob(data, geometry, dtype, device, deleter, context);
    dp_tensor *tensor = dp_from_blob(data, geometry, dtype, device, NULL, NULL);
    if (!tensor) return NULL;
    dp_storage *storage = tensor->impl->storage;
    storage->context = dp_wrap_deleter(device, storage->bytes, deleter, context);
    if (!storage->context) {
        dp_release(tensor);
        return NULL;
    }
    storage->deleter = dp_defer_free;
    return tensor;
}

dp_tensor *dp_new_sparse_over(dp_ints sizes, const dp_impl *values, dp_deleter *deleter,
                              void *coo) {
    dp_impl *impl = new_impl(values->dtype, values->device);
    if (!impl) return NULL;
    dp_geometry geometry = dp_row_major(sizes);
    for (int dim = 0; dim < sizes.count; dim++) geometry.strides[dim] = dim;
    set_geometry(impl, &geometry);
    impl->contiguous = false;
    impl->data = NULL;
    impl->keys |= DP_KEY_BIT(DP_KEY_SPARSE_CPU - DP_KEY_CPU + values->device.type);
    impl->inline_storage = (dp_storage){
        .refcount = 1, .kind = DP_STORAGE_EXTERNAL, .deleter = deleter, .context = coo};
    return first_handle_of(impl);
}

static void share_storage(dp_impl *impl, const dp_impl *source) {
    impl->storage = source->storage;
    impl->keys |= source->keys & (DP_SPARSE_KEYS | DP_KEY_BIT(DP_KEY_READ_ONLY));
}

DP_INLINE dp_impl *new_impl_for_view(const dp_impl *source) {
    return dp_check_strided("self", source) == DP_OK ? new_bare_impl(source->dtype, source->device)
                                                     : NULL;
}

/* Takes an impl that has its geometry and its data. */
DP_INLINE dp_tensor *as_view_of(dp_impl *impl, dp_impl *source) {
    dp_impl *base = source->base ? source->base : source;
    share_storage(impl, source);
    if (DP_UNLIKELY(base->numel == 0)) {
        /* Such a base may yet be given other storage, and no write can reach it through a view. */
        dp_incref(&impl->storage->refcount);
    } else {
        dp_incref(&base->refcount);
        impl->base = base;
        impl->is_multi_output_view = source->is_multi_output_view;
        /* If there is a history already, only an Autograd kernel can make the view
         * differentiable. */
        const bool is_differentiable =
            !base->grad_fn && (source == base || source->base_keys == &base->keys);
        impl->base_keys = is_differentiable ? &base->keys : &base->unrecorded_keys;
    }
    return first_handle_of(impl);
}

dp_tensor *dp_new_view(const dp_tensor *self, const dp_geometry *geometry, int64_t offset) {
    dp_impl *source = self->impl, *impl = new_impl_for_view(source);
    if (!impl) return NULL;
    set_geometry(impl, geometry);
    impl->data =
        impl->numel ? source->data + offset * dp_element_size(source->dtype) : source->data;
    return as_view_of(impl, source);
}

dp_tensor *dp_new_transposed(const dp_tensor *self, int a, int b) {
    dp_impl *source = self->impl, *impl = new_impl_for_view(source);
    if (!impl) return NULL;
    copy_geometry(impl, source);
    impl->data = source->data;
    if (a != b) {
        impl->sizes[a] = source->sizes[b];
        impl->sizes[b] = source->sizes[a];
        impl->strides[a] = source->strides[b];
        impl->strides[b] = source->strides[a];
        impl->contiguous = impl->numel == 0 || is_row_major(impl);
    }
    return as_view_of(impl, source);
}

DP_INLINE void share_elements(dp_impl *impl, const dp_impl *source) {
    copy_geometry(impl, source);
    impl->data = source->data;
    share_storage(impl, source);
    dp_incref(&impl->storage->refcount);
}

dp_tensor *dp_new_detached(const dp_tensor *self) {
    if (!dp_expect_tensor(__func__, self)) return NULL;
    dp_impl *impl = new_bare_impl(self->impl->dtype, self->impl->device);
    if (!impl) return NULL;
    share_elements(impl, self->impl);
    return first_handle_of(impl);
}

dp_tensor *dp_new_reinterpreted(const dp_tensor *self, const dp_geometry *geometry,
                                dp_dtype dtype) {
    dp_impl *impl = new_bare_impl(dtype, self->impl->device);
    if (!impl) return NULL;
    share_elements(impl, self->impl);
    set_geometry(impl, geometry);
    return first_handle_of(impl);
}

void dp_forget_base(dp_impl *impl) {
    if (!impl->base) return;
    dp_incref(&impl->storage->refcount);
    dp_release_impl(impl->base);
    impl->base = NULL;
    impl->base_keys = &impl->keys;
    impl->is_multi_output_view = false;
}

void dp_set_storage_from(dp_impl *target, const dp_impl *source) {
    dp_forget_base(target);
    if (target->storage != &target->inline_storage) release_elements(target);
    share_elements(target, source);
}

void dp_set_geometry_from(dp_impl *target, const dp_impl *view) {
    copy_geometry(target, view);
    target->data = view->data;
}

bool dp_is_unshared(const dp_tensor *tensor) {
    const dp_impl *impl = tensor->impl;
    return dp_refcount_is_one(&impl->refcount) && dp_refcount_is_one(&impl->storage->refcount) &&
           (!impl->base || dp_refcount_is_one(&impl->base->refcount)) &&
           impl->storage->kind != DP_STORAGE_EXTERNAL;
}
