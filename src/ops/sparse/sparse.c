/* What a sparse tensor holds, and the operators that only expose its parts; see
 * Note [Sparse tensors]. */
#include "ops/sparse/sparse.h"

#include "ops_kernels.h"
#include "tensor/tensor.h"
#include <libdispatch/graph.h>

static void delete_csr(dp_csr *rows) {
    if (!rows) return;
    dp_release(rows->starts);
    dp_release(rows->columns);
    dp_release(rows->values);
    dp_free(rows, sizeof *rows);
}

static void delete_coo(void *context) {
    dp_coo *coo = context;
    dp_release(coo->indices);
    dp_release(coo->values);
    for (int i = 0; i < DP_COUNT(coo->csr); i++) delete_csr(coo->csr[i]);
    dp_free(coo, sizeof *coo);
}

static dp_tensor *keep_read_only(const dp_tensor *tensor) {
    dp_tensor *kept = tensor ? dp_keep(dp_new_detached(tensor)) : NULL;
    if (kept) dp_make_read_only(kept->impl);
    return kept;
}

dp_tensor *dp_new_sparse(dp_ints sizes, const dp_tensor *indices, const dp_tensor *values,
                         bool are_sorted) {
    if (!indices || !values) return NULL;
    if (values->impl->device.type != DP_CPU && values->impl->device.type != DP_CUDA)
        return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED,
                            "a sparse tensor can be on the CPU or CUDA, but not on %s",
                            dp_device_text(values->impl->device).text);
    dp_coo *coo = dp_alloc(sizeof *coo);
    if (!coo) return NULL;
    *coo = (dp_coo){.indices = keep_read_only(dp_dense(indices, DP_I64)),
                    .values = keep_read_only(values),
                    .are_sorted = are_sorted || values->impl->sizes[0] < 2,
                    .are_replayed = dp_is_capturing()};
    dp_tensor *sparse = coo->indices && coo->values
                            ? dp_new_sparse_over(sizes, values->impl, delete_coo, coo)
                            : NULL;
    if (!sparse) delete_coo(coo);
    return sparse;
}

const dp_tensor *dp_coo_indices(const dp_tensor *sparse) {
    const dp_tensor *indices = dp_coo_of(sparse)->indices;
    return dp_coo_is_transposed(sparse) ? dp_flip(indices, DP_INTS(0)) : indices;
}

dp_tensor *dp_coo_with_values(const dp_tensor *sparse, const dp_tensor *values) {
    if (!values) return NULL;
    const dp_tensor *indices =
        dp_to(dp_coo_indices(sparse), (dp_options){.device = values->impl->device});
    return dp_new_sparse(dp_shape_of(sparse->impl), indices, values, dp_coo_is_coalesced(sparse));
}

const dp_csr *dp_csr_of(const dp_tensor *matrix, dp_coo_to_csr_function *compress) {
    dp_csr *kept = dp_cached_csr(matrix);
    if (kept) return kept;
    DP_SCOPE;
    dp_csr made, *rows = compress(&made, matrix) == DP_OK ? dp_alloc(sizeof *rows) : NULL;
    if (!rows) return NULL;
    *rows = (dp_csr){dp_keep(made.starts), dp_keep(made.columns), dp_keep(made.values)};
    dp_csr **slot = &dp_coo_of(matrix)->csr[dp_coo_is_transposed(matrix)];
    if (__atomic_compare_exchange_n(slot, &kept, rows, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return rows;
    delete_csr(rows); /* another thread has been quicker */
    return kept;
}

dp_status is_coalesced_sparse(const dp_tensor *self, bool *result) {
    *result = dp_coo_is_coalesced(self);
    return DP_OK;
}

dp_status nnz_sparse(const dp_tensor *self, int64_t *result) {
    *result = dp_coo_nnz(self);
    return DP_OK;
}

static dp_tensor *expose(const dp_tensor *self, const dp_tensor *part) {
    if (dp_coo_is_coalesced(self)) return dp_new_detached(part);
    return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "self is not coalesced; call dp_coalesce first");
}

dp_tensor *indices_sparse(const dp_tensor *self) {
    return expose(self, dp_coo_of(self)->indices);
}

dp_tensor *values_sparse(const dp_tensor *self) {
    return expose(self, dp_coo_values(self));
}

dp_tensor *t_sparse(const dp_tensor *self) {
    const dp_impl *impl = self->impl;
    if (impl->ndim > 2 || dp_sparse_dims(self) != impl->ndim)
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "self has shape %s, of which %d dimensions are sparse; it must have at "
                            "most 2, and all sparse",
                            DP_SHAPE(self), dp_sparse_dims(self));
    dp_tensor *result = dp_new_detached(self);
    for (int dim = 0; result && dim < impl->ndim; dim++) {
        result->impl->sizes[dim] = impl->sizes[impl->ndim - 1 - dim];
        result->impl->strides[dim] = impl->strides[impl->ndim - 1 - dim];
    }
    return result;
}
