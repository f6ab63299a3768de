/* Arithmetic with sparse tensors, by dense operators on their entries. An absent entry takes no
 * part, so it stays 0 beside infinity and NaN. */
#include "ops/sparse/sparse.h"
#include "ops_kernels.h"
#include "tensor/tensor.h"

dp_tensor *sum_sparse(const dp_tensor *self, dp_dtype dtype) {
    return dp_sum_ex(dp_coo_values(self), dtype);
}

dp_tensor *mul_scalar_sparse(const dp_tensor *self, dp_scalar other) {
    return dp_coo_with_values(self, dp_mul_scalar(dp_coo_values(self), other));
}

/* Narrows each expanded dimension to size 1. The result broadcasts as before, and a reshape of it
 * copies no more than its storage. */
static const dp_tensor *unexpanded(const dp_tensor *dense) {
    const dp_impl *impl = dense->impl;
    for (int dim = 0; dim < impl->ndim; dim++)
        if (impl->strides[dim] == 0 && impl->sizes[dim] > 1) dense = dp_narrow(dense, dim, 0, 1);
    return dense;
}

dp_tensor *mul_sparse(const dp_tensor *self, const dp_tensor *other) {
    const bool is_self_sparse = dp_is_sparse(self->impl);
    const dp_tensor *sparse = is_self_sparse ? self : other, *dense = is_self_sparse ? other : self;
    const dp_ints shape = dp_shape_of(sparse->impl);
    if (dp_is_sparse(dense->impl))
        return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED,
                            "self and other are both sparse; one must be dense");
    if (!dp_broadcasts_to(dp_shape_of(dense->impl), shape))
        return DP_FAIL_NULL(
            DP_ERROR_SHAPE,
            "the dense operand has shape %s, which does not broadcast to the sparse "
            "one's %s",
            DP_SHAPE(dense), DP_SHAPE(sparse));
    if (dense->impl->ndim == 0 && shape.count > 0) /* it promotes as a number does */
        return dp_coo_with_values(sparse, dp_mul(dp_coo_values(sparse), dense));

    dense = unexpanded(dense);
    if (!dense) return NULL;
    int64_t sizes[DP_MAX_DIMS];
    for (int dim = 0, own = dense->impl->ndim - shape.count; dim < shape.count; dim++, own++)
        sizes[dim] = own < 0 ? 1 : dense->impl->sizes[own];
    const dp_tensor *lined_up = dp_reshape(dense, dp_int_list(sizes, shape.count));
    const dp_tensor *gathered =
        dp_index_select(dp_flatten_leading_dims(lined_up, dp_sparse_dims(sparse)), 0,
                        dp_coo_flat_indices(dp_coo_indices(sparse), sizes));
    return dp_coo_with_values(sparse, dp_mul(dp_coo_values(sparse), gathered));
}

static dp_status check_terms(const dp_tensor *self, const dp_tensor *other) {
    if (!dp_is_sparse(other->impl))
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "self is sparse and other is dense; put the dense first");
    if (!dp_same_shape(self->impl, other->impl))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "self has shape %s and other has shape %s; a sparse sum does not broadcast",
                       DP_SHAPE(self), DP_SHAPE(other));
    if (!dp_is_sparse(self->impl) || dp_sparse_dims(self) == dp_sparse_dims(other)) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE,
                   "self has %d sparse dimensions and other has %d; they must agree",
                   dp_sparse_dims(self), dp_sparse_dims(other));
}

dp_tensor *add_sparse(const dp_tensor *self, const dp_tensor *other, dp_scalar alpha) {
    if (check_terms(self, other) != DP_OK) return NULL;
    const dp_options options = {.dtype = dp_promote(self->impl->dtype, other->impl->dtype)};
    /* The scaling is written as a sum, so that alpha follows the rules of the dense add. */
    const dp_tensor *scaled =
        dp_add_ex(dp_zeros_like_ex(dp_coo_values(other), options, DP_ANY_FORMAT),
                  dp_coo_values(other), alpha);
    if (!dp_is_sparse(self->impl))
        return dp_add_entries(dp_to_copy_ex(self, options, false, DP_CONTIGUOUS_FORMAT), other,
                              scaled);

    dp_tensor *both = dp_new_sparse(
        dp_shape_of(self->impl), dp_cat(DP_TENSORS(dp_coo_indices(self), dp_coo_indices(other)), 1),
        dp_cat(DP_TENSORS(dp_coo_values(self), scaled), 0), false);
    return dp_coo_is_coalesced(self) && dp_coo_is_coalesced(other) ? dp_coalesce(both) : both;
}

static dp_status check_spmm_operands(const dp_tensor *addend, const dp_tensor *mat1,
                                     const dp_tensor *mat2) {
    if (addend != DP_NONE) DP_TRY(dp_check_strided("self", addend->impl));
    if (dp_is_sparse(mat1->impl) && dp_is_sparse(mat2->impl))
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "both factors are sparse; one must be dense");
    if (dp_sparse_dims(dp_is_sparse(mat1->impl) ? mat1 : mat2) == 2) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "both dimensions of a sparse factor must be sparse");
}

/* Without an addend, it serves mm. */
dp_status addmm_sparse_dense_impl(dp_tensor *out, const dp_tensor *addend, const dp_tensor *mat1,
                                  const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha,
                                  spmm_stub *kernel) {
    DP_TRY(check_spmm_operands(addend, mat1, mat2));
    if (out->impl->numel == 0) return DP_OK;
    const bool adds = addend != DP_NONE && dp_as_double(beta) != 0;
    if (!adds) beta = dp_int(0);
    if (dp_as_double(alpha) == 0)
        return dp_status_of(adds ? dp_mul_scalar_(dp_copy_(out, addend), beta) : dp_zero_(out));
    if (dp_is_sparse(mat1->impl)) {
        if (adds) DP_TRY(dp_status_of(dp_copy_(out, addend)));
        return kernel(out, mat1, mat2, beta, alpha);
    }
    /* Computes the transpose: out^T = mat2^T @ mat1^T. */
    const dp_impl *impl = out->impl;
    dp_tensor *transposed =
        dp_new_tensor(DP_INTS(impl->sizes[1], impl->sizes[0]), impl->dtype, impl->device);
    const dp_tensor *sparse = dp_t(mat2), *dense = dp_t(mat1);
    if (!transposed || !sparse || !dense || (adds && !dp_copy_(dp_t(transposed), addend)))
        return dp_error_code();
    DP_TRY(kernel(transposed, sparse, dense, beta, alpha));
    return dp_status_of(dp_copy_(out, dp_t(transposed)));
}

dp_status mm_sparse_dense_impl(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2,
                               spmm_stub *kernel) {
    return addmm_sparse_dense_impl(out, DP_NONE, self, mat2, dp_int(0), dp_int(1), kernel);
}
