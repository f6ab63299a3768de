/* Tensors as kernels see them.
 *
 * A dp_tensor is a handle: one owner's reference to a dp_impl, which is the tensor itself, as
 * TensorImpl is in ATen. An impl lays sizes and strides over a dp_storage, which its views share.
 * Kernels read the fields of `tensor->impl` from `data` to `contiguous`, and `sizes` and `strides`.
 * The other fields are the library's.
 *
 * Note [One block]
 * A small operator costs what its allocations cost, so a new tensor takes just one allocation. The
 * impl embeds a storage of its own, and small CPU data follows in the same block. The block is
 * freed with that storage, in which the impl holds one reference. Handles are allocated separately;
 * see Note [Quarantine]. */
#ifndef LIBDISPATCH_KERNEL_TENSOR_H
#define LIBDISPATCH_KERNEL_TENSOR_H

#include <libdispatch/kernel/dtype.h>
#include <libdispatch/kernel/error.h>
#include <libdispatch/scope.h>
#include <libdispatch/tensor.h>

DP_BEGIN_C

typedef struct dp_impl dp_impl;

struct dp_tensor {
    dp_impl *impl;
    dp_tensor *older, *newer; /* among the handles that a thread's scopes hold */
    uint32_t owner;           /* the `scopes` of the thread whose scope holds it; 0 if it is kept */
    int32_t depth;            /* of the scope that holds it */
    bool escapes;             /* passes to the enclosing scope when its own ends */
    bool is_tracked;          /* by DP_CHECK_LEAKS */
};

typedef enum dp_storage_kind {
    DP_STORAGE_EMBEDDED, /* follows the impl, or there is none */
    DP_STORAGE_HOST,     /* from dp_alloc */
    DP_STORAGE_DEVICE,   /* from the caching allocator, whose block is `context` */
    DP_STORAGE_EXTERNAL, /* external memory, which `deleter` gives back to its owner */
    DP_STORAGE_PINNED,   /* from the cache of pinned host memory, whose block is `context` */
} dp_storage_kind;

typedef struct dp_storage {
    int32_t refcount;
    dp_storage_kind kind;
    uint64_t version_counter; /* counts writes, so that autograd can tell a saved tensor changed */
    char *data;
    size_t bytes;
    dp_deleter *deleter;
    void *context;
} dp_storage;

/* The first member of an autograd node, which is all that a tensor knows of the autograd graph. */
typedef struct dp_node_header {
    int32_t refcount;
    void (*destroy)(struct dp_node_header *);
} dp_node_header;

struct dp_impl {
    char *data; /* the first element */
    int64_t numel;
    dp_device device;
    dp_dtype dtype;
    int ndim;
    bool contiguous;
    bool is_multi_output_view; /* is a result of a recorded split, or a view of such a result */
    bool has_exposed_sizes;    /* see Note [Exposed sizes] */
    int64_t sizes[DP_MAX_DIMS];
    int64_t strides[DP_MAX_DIMS]; /* in elements, never negative */

    dp_keys keys;
    const dp_keys *base_keys; /* `keys`, but for a view; see Note [Views and their base] */
    dp_keys unrecorded_keys;  /* the `base_keys` of views that autograd did not record */
    dp_storage *storage;      /* a view holds it through `base` */
    dp_impl *base;            /* the tensor that this is a view of; never a view itself */
    dp_node_header *grad_fn;
    uint64_t grad_fn_count;    /* grad_fns so far; a view keeps the count that its base had */
    uint64_t detached_version; /* the version counter when detach_ last dropped the grad_fn */
    int32_t output_nr;         /* which result of its grad_fn this tensor is */
    int32_t refcount;

    dp_storage inline_storage;
};

/* Sizes and strides apart from any tensor. */
typedef struct dp_geometry {
    int ndim;
    int64_t sizes[DP_MAX_DIMS];
    int64_t strides[DP_MAX_DIMS];
} dp_geometry;

/* A result with unwritten elements: row-major, or with the given strides. */
DP_API dp_tensor *dp_new_tensor(dp_ints sizes, dp_dtype dtype, dp_device device);
DP_API dp_tensor *dp_new_strided(const dp_geometry *geometry, dp_dtype dtype, dp_device device);

/* A workspace for a vendor's library, such as cuBLAS. No profile counts its bytes. */
DP_API dp_tensor *dp_new_workspace(int64_t bytes, dp_device device);

/* As dp_new_tensor, with the sizes and device of `model`. `model` must be contiguous, and nothing
 * is checked. */
DP_API dp_tensor *dp_new_like_contiguous(const dp_impl *model, dp_dtype dtype);

/* Host memory, aligned to 64 bytes, that lasts to the end of the innermost scope. */
DP_API void *dp_scratch(int64_t count, size_t size);

/* A view of `self` that starts `offset` elements after `self` starts. The caller has checked that
 * the view stays inside the storage, and that its number of elements does not overflow. */
DP_API dp_tensor *dp_new_view(const dp_tensor *self, const dp_geometry *geometry, int64_t offset);

/* A tensor that shares the data and the version counter of `self`, and has no grad_fn. */
DP_API dp_tensor *dp_new_detached(const dp_tensor *self);

/* A list as a result, with a handle of its own to each of `items`, or with a copy of them if they
 * are ints. A kernel must make any list that it returns with this function. */
DP_API dp_tensors dp_new_list(dp_tensors items);

static inline dp_tensors dp_failed_list(void) {
    return dp_tensor_list(NULL, -1);
}

/* Fails unless `sizes` can be a tensor's: few enough, none negative, and no overflow. */
DP_API dp_status dp_check_sizes(dp_ints sizes, int64_t *numel);

DP_API DP_COLD void dp_fail_on_dim(const char *name, int64_t dim, int ndim);

/* Turns `dim`, which may count from the end, into an index below `ndim`. With no dimensions, 0 and
 * -1 pass as though there were one dimension. */
static inline dp_status dp_wrap_dim(const char *name, int64_t dim, int ndim, int *index) {
    if (DP_UNLIKELY((uint64_t)dim >= (uint64_t)ndim)) {
        const int count = ndim ? ndim : 1;
        if (dim < -count || dim >= count) {
            dp_fail_on_dim(name, dim, ndim);
            return DP_ERROR_INDEX;
        }
        if (dim < 0) dim += count;
    }
    *index = (int)dim;
    return DP_OK;
}

/* Neither NULL nor DP_NONE. */
static inline bool dp_is_tensor(const dp_tensor *tensor) {
    return (uintptr_t)tensor > (uintptr_t)DP_NONE;
}

/* A view needs gradients as soon as its base does, whichever was made first. */
static inline dp_keys dp_keys_of(const dp_tensor *tensor) {
    return tensor->impl->keys | *tensor->impl->base_keys;
}

/* A sparse tensor has no `data`, and its `strides` are the library's. It reaches only composites,
 * and kernels on a sparse key or above the backends. */
static inline bool dp_is_sparse(const dp_impl *impl) {
    return impl->keys & DP_SPARSE_KEYS;
}

static inline dp_status dp_check_strided(const char *name, const dp_impl *impl) {
    if (DP_LIKELY(!dp_is_sparse(impl))) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "%s is sparse, and must be dense; see dp_to_dense", name);
}

/* As dp_sizes and dp_strides, for a list that is not used after the tensor's release. */
DP_API dp_ints dp_peek_sizes(const dp_tensor *tensor);
DP_API dp_ints dp_peek_strides(const dp_tensor *tensor);

/* As dp_peek_strides, but an empty list for a sparse tensor. */
static inline dp_ints dp_strides_if_any(const dp_tensor *tensor) {
    return dp_layout_of(tensor) == DP_SPARSE_COO ? dp_int_list(NULL, 0) : dp_peek_strides(tensor);
}

static inline dp_ints dp_shape_of(const dp_impl *impl) {
    return dp_int_list(impl->sizes, impl->ndim);
}

/* An argument for "%s" in a message. */
#define DP_SHAPE(tensor) (dp_shape_text(dp_shape_of((tensor)->impl)).text)

static inline bool dp_same_ints(dp_ints a, dp_ints b) {
    if (a.count != b.count) return false;
    for (int i = 0; i < a.count; i++)
        if (a.ints[i] != b.ints[i]) return false;
    return true;
}

static inline bool dp_same_shape(const dp_impl *a, const dp_impl *b) {
    return dp_same_ints(dp_shape_of(a), dp_shape_of(b));
}

static inline bool dp_same_device(dp_device a, dp_device b) {
    return a.type == b.type && a.index == b.index;
}

static inline dp_geometry dp_geometry_of(const dp_impl *impl) {
    dp_geometry geometry;
    geometry.ndim = impl->ndim;
    memcpy(geometry.sizes, impl->sizes, sizeof geometry.sizes);
    memcpy(geometry.strides, impl->strides, sizeof geometry.strides);
    return geometry;
}

/* The row-major geometry of sizes that have passed dp_check_sizes. */
DP_API dp_geometry dp_row_major(dp_ints sizes);

/* Bumps the version counter. If threads write disjoint views at once, the counter may rise only
 * once, which is enough to detect a change. */
static inline void dp_bump_version(const dp_tensor *tensor) {
    uint64_t *version = &tensor->impl->storage->version_counter;
    __atomic_store_n(version, __atomic_load_n(version, __ATOMIC_RELAXED) + 1, __ATOMIC_RELAXED);
}

DP_END_C

#endif
