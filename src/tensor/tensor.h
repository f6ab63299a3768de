/* Making tensors, and the link between their handles and scopes. */
#ifndef DP_TENSOR_TENSOR_H
#define DP_TENSOR_TENSOR_H

#include "base/hooks.h"
#include "base/refcount.h"
#include "base/watch.h"
#include "tensor/handle.h"
#include <libdispatch/internal/scope.h>

static inline void dp_node_decref(dp_node_header *header) {
    if (header && dp_decref(&header->refcount)) header->destroy(header);
}

/* A handle that no scope holds. It takes over a reference, unless it fails. */
static inline dp_tensor *dp_new_handle(dp_impl *impl) {
    dp_tensor *handle = dp_is_watching(DP_WATCH_HANDLES) ? dp_hooks.watch_handle(impl) : NULL;
    if (DP_LIKELY(!handle) && DP_UNLIKELY(!(handle = dp_alloc_handle()))) return NULL;
    handle->impl = impl;
    handle->owner = 0;
    return handle;
}

/* As dp_new_handle, in the innermost scope if there is one. */
static inline dp_tensor *dp_open_handle(dp_impl *impl) {
    dp_thread *thread = &dp_this_thread;
    dp_tensor *handle = dp_new_handle(impl);
    if (!handle || thread->scope_depth == 0) return handle;
    handle->owner = thread->scopes;
    handle->older = thread->newest_handle;
    handle->newer = NULL;
    handle->depth = thread->scope_depth;
    handle->escapes = false;
    if (handle->older) handle->older->newer = handle;
    thread->newest_handle = handle;
    return handle;
}

/* Whether the handle is kept, or is in one of this thread's scopes. */
static inline bool dp_may_release(const dp_tensor *handle) {
    return !handle->owner || handle->owner == dp_this_thread.scopes;
}

/* Sets the error for a handle that this thread may not release. */
DP_COLD dp_status dp_fail_on_owner(const char *caller, const dp_tensor *handle);

/* For a handle that this thread may release. */
static inline void dp_leave_scopes(dp_tensor *handle) {
    if (!handle->owner) return;
    if (handle->older) handle->older->newer = handle->newer;
    if (handle->newer) handle->newer->older = handle->older;
    else dp_this_thread.newest_handle = handle->older;
    handle->owner = 0;
}

/* These change who owns an item of a list, and pass NULL and DP_NONE through. */
dp_tensor *dp_give_to_list(dp_tensor *item);
dp_tensor *dp_take_from_list(dp_tensor *item);

/* dp_release, but by dp_free_abandoned_handle. */
void dp_release_abandoned(dp_tensor *tensor);

void dp_release_impl(dp_impl *impl);

/* dp_keep of dp_ref, for a handle that is known to be valid. */
dp_tensor *dp_kept_ref(const dp_tensor *tensor);

static inline bool dp_innermost_scope_holds(const dp_tensor *handle) {
    return handle->owner && handle->owner == dp_this_thread.scopes &&
           handle->depth == dp_this_thread.scope_depth && !handle->escapes;
}

/* dp_new_strided, for sizes that have been checked and strides that leave no gap. */
dp_tensor *dp_new_dense(const dp_geometry *geometry, dp_dtype dtype, dp_device device);

/* dp_new_view, with two dimensions exchanged. */
dp_tensor *dp_new_transposed(const dp_tensor *self, int a, int b);

/* dp_new_detached, with another dtype and a geometry that covers the same bytes. */
dp_tensor *dp_new_reinterpreted(const dp_tensor *self, const dp_geometry *geometry, dp_dtype dtype);

/* dp_new_strided, for options that have a dtype and a device, and may ask for pinned memory. */
dp_tensor *dp_new_with_options(const dp_geometry *geometry, dp_options options);

/* Fails if the options ask for a sparse tensor, or for pinned memory on a device other than the
 * CPU. */
dp_status dp_check_dense_options(dp_options options);

/* A tensor over external memory, as at::from_blob makes. The deleter runs as soon as the last
 * tensor over the memory is released. */
dp_tensor *dp_from_blob(void *data, const dp_geometry *geometry, dp_dtype dtype, dp_device device,
                        dp_deleter *deleter, void *context);

/* As dp_from_blob, for memory on any device that is there; see Note [Deferred frees]. */
dp_tensor *dp_new_external(void *data, const dp_geometry *geometry, dp_dtype dtype,
                           dp_device device, dp_deleter *deleter, void *context);

/* A sparse tensor with the dtype and device of `values`; see Note [Sparse tensors]. The sizes have
 * been checked. On failure `deleter` does not run. */
dp_tensor *dp_new_sparse_over(dp_ints sizes, const dp_impl *values, dp_deleter *deleter, void *coo);

/* Makes a new tensor read-only. Views that are made of it later are read-only too. */
static inline void dp_make_read_only(dp_impl *impl) {
    impl->keys |= DP_KEY_BIT(DP_KEY_READ_ONLY);
}

/* Whether no other handle or tensor can see the elements of this one. */
bool dp_is_unshared(const dp_tensor *tensor);

/* Makes a view a tensor in its own right, over the same storage. */
void dp_forget_base(dp_impl *impl);

/* Gives `target`, which has no elements, the shape and the elements of `source`. */
void dp_set_storage_from(dp_impl *target, const dp_impl *source);

/* Gives `target` the geometry of a view of it. */
void dp_set_geometry_from(dp_impl *target, const dp_impl *view);

/* Fails unless a tensor can have the geometry, and gives its dp_extent. */
dp_status dp_check_geometry(const dp_geometry *geometry, int64_t *extent);

/* How many elements lie from the first to the last, inclusive; -1 on overflow. */
int64_t dp_extent(int ndim, const int64_t *sizes, const int64_t *strides);

#endif
