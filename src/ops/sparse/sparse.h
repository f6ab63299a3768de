/* Sparse tensors.
 *
 * Note [Sparse tensors]
 * The storage of one has no bytes, and its context is a dp_coo. No one can write to those, so
 * indices are checked once, and what is derived from them stays right. The impl has sizes as any
 * other does, and no data. Its `strides[dim]` is the row of the indices that belongs to `dim`, so a
 * transpose shares the entries. Whatever would read or write by strides calls dp_check_strided. */
#ifndef DP_OPS_SPARSE_SPARSE_H
#define DP_OPS_SPARSE_SPARSE_H

#include "tensor/coo.h"

static inline const dp_tensor *dp_values_in(const dp_tensor *sparse) {
    return dp_coo_of(sparse)->values;
}

static inline int dp_sparse_dims(const dp_tensor *sparse) {
    return (int)dp_coo_of(sparse)->indices->impl->sizes[0];
}

static inline int64_t dp_entry_count(const dp_tensor *sparse) {
    return dp_coo_of(sparse)->indices->impl->sizes[1];
}

static inline bool dp_is_transposed(const dp_tensor *sparse) {
    return sparse->impl->ndim > 0 && sparse->impl->strides[0] != 0;
}

static inline bool dp_is_in_order(const dp_tensor *sparse) {
    return dp_coo_of(sparse)->are_sorted && !dp_is_transposed(sparse);
}

/* Shares `indices` and `values`, which are valid, and which no one else can write. Passes a NULL
 * on. */
dp_tensor *dp_new_sparse(dp_ints sizes, const dp_tensor *indices, const dp_tensor *values,
                         bool are_sorted);

/* The indices, with their rows in the order of the tensor's own dimensions. */
DP_API const dp_tensor *dp_indices_of(const dp_tensor *sparse);

/* A tensor with the same entries, and other values in them, on the device of those. */
dp_tensor *dp_with_values(const dp_tensor *sparse, const dp_tensor *values);

/* Where each entry falls among the elements of the first dimensions of `sizes`, in row-major order.
 * A size of 1 is broadcast. */
DP_API const dp_tensor *dp_places_of(const dp_tensor *indices, const int64_t *sizes);

/* A dense tensor with its first `count` dimensions as one, to be indexed by dp_places_of. */
dp_tensor *dp_merge_dims(const dp_tensor *dense, int count);

/* Adds `values`, one for each entry, to a contiguous tensor of the same shape, and returns it. */
dp_tensor *dp_add_entries(dp_tensor *dense, const dp_tensor *sparse, const dp_tensor *values);

/* Sets the tensors of `rows` to results. */
typedef dp_status dp_compressor(dp_csr *rows, const dp_tensor *matrix);

/* NULL, with no error, if it has none yet. */
static inline dp_csr *dp_cached_csr(const dp_tensor *matrix) {
    return __atomic_load_n(&dp_coo_of(matrix)->rows[dp_is_transposed(matrix)], __ATOMIC_ACQUIRE);
}

/* Those that the matrix keeps, or else new ones, which it keeps from now on. */
DP_API const dp_csr *dp_csr_of(const dp_tensor *matrix, dp_compressor *compress);

#endif
