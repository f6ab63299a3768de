/* Sparse tensors.
 *
 * Note [Sparse tensors]
 * A sparse tensor's storage has no bytes, and the storage's context is a dp_coo. Nothing can write
 * to the COO indices and values, so the indices are checked once, and a CSR derived from them never
 * goes stale. The impl has sizes as any tensor does, and no data. Its `strides[dim]` is the row of
 * the indices that belongs to `dim`, so a transpose shares the entries. Any code that would read or
 * write by strides calls dp_check_strided. */
#ifndef DP_OPS_SPARSE_SPARSE_H
#define DP_OPS_SPARSE_SPARSE_H

#include "tensor/coo.h"

static inline const dp_tensor *dp_coo_values(const dp_tensor *sparse) {
    return dp_coo_of(sparse)->values;
}

static inline int dp_sparse_dims(const dp_tensor *sparse) {
    return (int)dp_coo_of(sparse)->indices->impl->sizes[0];
}

static inline int64_t dp_coo_nnz(const dp_tensor *sparse) {
    return dp_coo_of(sparse)->indices->impl->sizes[1];
}

static inline bool dp_coo_is_transposed(const dp_tensor *sparse) {
    return sparse->impl->ndim > 0 && sparse->impl->strides[0] != 0;
}

static inline bool dp_coo_is_coalesced(const dp_tensor *sparse) {
    return dp_coo_of(sparse)->are_sorted && !dp_coo_is_transposed(sparse);
}

/* Shares `indices` and `values`, which must be valid, and which nothing else may write. Returns
 * NULL if either is NULL. */
dp_tensor *dp_new_sparse(dp_ints sizes, const dp_tensor *indices, const dp_tensor *values,
                         bool are_sorted);

/* The indices, with their rows in the order of the tensor's own dimensions. */
DP_API const dp_tensor *dp_coo_indices(const dp_tensor *sparse);

/* A sparse tensor with the same indices and new values, on the device of the new values. */
dp_tensor *dp_coo_with_values(const dp_tensor *sparse, const dp_tensor *values);

/* The row-major flat index of each entry, within the first dimensions of `sizes`. A size of 1 is
 * broadcast. */
DP_API const dp_tensor *dp_coo_flat_indices(const dp_tensor *indices, const int64_t *sizes);

/* Flattens the first `count` dimensions of a dense tensor, to be indexed by dp_coo_flat_indices. */
dp_tensor *dp_flatten_leading_dims(const dp_tensor *dense, int count);

/* Adds `values`, one for each entry, to a contiguous tensor of the same shape, and returns it. */
dp_tensor *dp_add_entries(dp_tensor *dense, const dp_tensor *sparse, const dp_tensor *values);

/* Converts a COO matrix to CSR. The tensors of `csr` belong to the caller's scope. */
typedef dp_status dp_coo_to_csr_function(dp_csr *csr, const dp_tensor *matrix);

/* Returns NULL, with no error, if the matrix has no CSR yet. */
static inline dp_csr *dp_cached_csr(const dp_tensor *matrix) {
    return __atomic_load_n(&dp_coo_of(matrix)->csr[dp_coo_is_transposed(matrix)], __ATOMIC_ACQUIRE);
}

/* Returns the matrix's cached CSR. If there is none, `compress` makes it, and the matrix keeps
 * it. */
DP_API const dp_csr *dp_csr_of(const dp_tensor *matrix, dp_coo_to_csr_function *compress);

#endif
