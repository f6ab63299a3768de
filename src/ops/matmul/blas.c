#include "ops/matmul/blas.h"

/* Whether BLAS can step through the last two dimensions. The stride of a dimension of size 1 means
 * nothing, and must not reach BLAS. */
static bool describe_in_place(dp_blas_matrix *matrix, const dp_impl *tensor, bool transposed) {
    const int inner = tensor->ndim - 1 - transposed, outer = tensor->ndim - 2 + transposed;
    const int64_t leading =
        tensor->sizes[outer] == 1 ? tensor->sizes[inner] : tensor->strides[outer];
    const bool is_batch = tensor->ndim == 3 && tensor->sizes[0] > 1;
    *matrix =
        (dp_blas_matrix){tensor->data, leading, is_batch ? tensor->strides[0] : 0, transposed};
    return (tensor->sizes[inner] == 1 || tensor->strides[inner] == 1) &&
           leading >= tensor->sizes[inner] && (leading <= INT32_MAX || tensor->contiguous);
}

static dp_status describe_operand(dp_blas_matrix *matrix, const dp_tensor *tensor) {
    if (describe_in_place(matrix, tensor->impl, false) ||
        describe_in_place(matrix, tensor->impl, true))
        return DP_OK;
    tensor = dp_dense(tensor, tensor->impl->dtype);
    DP_TRY(dp_status_of(tensor));
    describe_in_place(matrix, tensor->impl, false);
    return DP_OK;
}

static bool is_bias(const dp_impl *addend, const dp_gemm *gemm) {
    return addend->ndim == 1 && addend->contiguous && addend->numel == gemm->n &&
           gemm->batch == 1 && dp_as_double(gemm->beta) == 1;
}

dp_status dp_blas_describe(dp_blas_gemm *blas, const dp_gemm *gemm) {
    const dp_impl *c = gemm->out->impl;
    const dp_tensor *addend = gemm->addend;
    *blas =
        (dp_blas_gemm){.device = c->device,
                       .dtype = gemm->a->impl->dtype,
                       .c_dtype = c->dtype,
                       .batch = gemm->batch,
                       .m = gemm->m,
                       .n = gemm->n,
                       .k = gemm->k,
                       .c = {c->data, gemm->n, gemm->m * gemm->n, false},
                       .alpha = gemm->alpha,
                       .beta = gemm->beta,
                       .out = gemm->out,
                       .addend = addend,
                       .bias = addend && is_bias(addend->impl, gemm) ? addend->impl->data : NULL};
    DP_TRY(describe_operand(&blas->a, gemm->a));
    return describe_operand(&blas->b, gemm->b);
}
