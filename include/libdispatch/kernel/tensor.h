/* Tensors as kernels see them.
 *
 * A dp_tensor is a handle: one owner's claim on a dp_impl, which is the tensor itself. An impl lays
 * sizes and strides over a dp_storage, which its views share. Kernels read the fields of
 * `tensor->impl` down to `strides`; the rest is the library's.
 *
 * Note [One block]
 * A small operator costs what its allocations cost, so a new tensor takes just one. The impl embeds
 * a storage of its own, and small CPU data follows in the same block. The block is freed with that
 * storage, in which the impl holds one reference. Handles are apart; see Note [Quarantine]. */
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
    uint32_t owner;           /* the thread's `scopes` if one of those holds it; 0 if it is kept */
    int32_t depth;            /* of the scope that holds it */
    bool escapes;             /* passes to the enclosing scope when its own ends */
    bool is_followed;         /* by DP_CHECK_LEAKS */
};

typedef enum dp_storage_kind {
    DP_STORAGE_EMBEDDED, /* follows the impl, or there is none */
    DP_STORAGE_HOST,     /* from dp_alloc */
    DP_STORAGE_DEVICE,   /* from the caching allocator, whose block is `context` */
    DP_STORAGE_BORROWED, /* the host's, given back by `deleter` */
    DP_STORAGE_PINNED,   /* on the host, from the cache of pinned memory; likewise a block */
} dp_storage_kind;

typedef struct dp_storage {
    int32_t refs;
    dp_storage_kind kind;
    uint64_t version; /* counts writes, so that autograd can tell when what it saved has changed */
    char *data;
    size_t bytes;
    dp_deleter *deleter;
    void *context;
} dp_storage;

/* The head of an autograd node: all that a tensor knows of the graph. */
typedef struct dp_history {
    int32_t refs;
    void (*destroy)(struct dp_history *);
} dp_history;

struct dp_impl {
    char *data; /* the first element */
    int64_t numel;
    dp_device device;
    dp_dtype dtype;
    int ndim;
    bool contiguous;
    bool is_piece;       /* lies in a result of a recorded split; the library's, like what follows
                            `strides` */
    bool has_lent_sizes; /* see Note [Lent sizes] */
    int64_t sizes[DP_MAX_DIMS];
    int64_t strides[DP_MAX_DIMS]; /* in elements, never negative */

    dp_keys keys;
    const dp_keys *base_keys; /* `keys`, but for a view; see Note [Views and their base] */
    dp_keys unrecorded_keys;  /* the `base_keys` of views that do not follow its history */
    dp_storage *storage;      /* held through `base` if there is one */
    dp_impl *base;            /* what this is a view of; never a view itself */
    dp_history *history;
    uint64_t history_count;    /* how many it has had; in a view, the base's when it got its own */
    uint64_t detached_version; /* the storage's, when detach_ last dropped its history */
    int32_t output;            /* which of its node's results this is */
    int32_t refs;

    dp_storage home;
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

/* Bytes that a kernel hands to a library in case it wants them, and that no profile counts. */
DP_API dp_tensor *dp_new_workspace(int64_t bytes, dp_device device);

/* dp_new_tensor with the sizes and device of `model`, which is contiguous, and so no checks. */
DP_API dp_tensor *dp_new_like_contiguous(const dp_impl *model, dp_dtype dtype);

/* Host memory, aligned to 64 bytes, that lasts to the end of the innermost scope. */
DP_API void *dp_scratch(int64_t count, size_t size);

/* A view of `self` that starts `offset` elements after it does. The caller has checked that it
 * stays inside the storage, and that its number of elements does not overflow. */
DP_API dp_tensor *dp_new_view(const dp_tensor *self, const dp_geometry *geometry, int64_t offset);

/* Shares the data and version of `self`, and nothing of its history. */
DP_API dp_tensor *dp_new_detached(const dp_tensor *self);

/* A list as a result, with a handle of its own to each of `items`. A kernel returns no other. */
DP_API dp_tensors dp_new_list(dp_tensors items);

static inline dp_tensors dp_failed_list(void) {
    return dp_tensor_list(NULL, -1);
}

/* Fails unless `sizes` can be a tensor's: few enough, none negative, and no overflow. */
DP_API dp_status dp_check_sizes(dp_ints sizes, int64_t *numel);

DP_API DP_COLD void dp_fail_on_dim(const char *name, int64_t dim, int ndim);

/* Turns `dim`, which may count from the end, into an index below `ndim`. With no dimensions, 0 and
 * -1 pass as though there were one. */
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

/* A sparse tensor has no `data`, and its `strides` are the library's. It reaches composites, and
 * kernels on a sparse key or above the backends. */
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

/* Counts a write. Threads that write disjoint views at once may count as one, which is enough. */
static inline void dp_note_write(const dp_tensor *tensor) {
    uint64_t *version = &tensor->impl->storage->version;
    __atomic_store_n(version, __atomic_load_n(version, __ATOMIC_RELAXED) + 1, __ATOMIC_RELAXED);
}

DP_END_C

#endif
