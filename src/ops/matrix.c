/* Matrix products: their shapes, and the operands that a BLAS takes. */
#include "ops/matrix.h"

#include "ops/factor.h"
#include "ops_kernels.h"

static dp_status product_spec(dp_spec *out, const char *name, const dp_tensor *mat1,
                              const dp_tensor *mat2) {
    const dp_impl *a = mat1->impl, *b = mat2->impl;
    if (a->ndim != 2 || b->ndim != 2)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "%s has shape %s and mat2 has shape %s; both must be matrices", name,
                       DP_SHAPE(mat1), DP_SHAPE(mat2));
    if (a->sizes[1] != b->sizes[0])
        return DP_FAIL(DP_ERROR_SHAPE, "%s is %s and mat2 is %s; their inner sizes must agree",
                       name, DP_SHAPE(mat1), DP_SHAPE(mat2));
    DP_TRY(dp_check_same_dtype(name, mat1, "mat2", mat2));
    *out = dp_spec_of(DP_INTS(a->sizes[0], b->sizes[1]), a->dtype);
    return dp_check_dtype(name, a->dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES);
}

dp_status mm_meta(dp_spec *out, const dp_tensor *self, const dp_tensor *mat2) {
    return product_spec(out, "self", self, mat2);
}

dp_status addmm_meta(dp_spec *out, const dp_tensor *self, const dp_tensor *mat1,
                     const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha) {
    DP_TRY(product_spec(out, "mat1", mat1, mat2));
    const dp_ints sizes = dp_int_list(out->sizes, 2);
    if (!dp_broadcasts_to(dp_shape_of(self->impl), sizes))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "self has shape %s, which does not broadcast to the product's %s",
                       DP_SHAPE(self), dp_shape_text(sizes).text);
    DP_TRY(dp_check_same_dtype("self", self, "mat1", mat1));
    DP_TRY(dp_check_factor("beta", beta, out->dtype));
    return dp_check_factor("alpha", alpha, out->dtype);
}

/* Whether BLAS can step through the matrix with `inner` as its adjacent dimension. The stride of a
 * dimension of size 1 means nothing, and must not reach BLAS. */
static bool describe(dp_matrix *matrix, const dp_impl *tensor, int inner) {
    const int outer = 1 - inner;
    const int64_t leading =
        tensor->sizes[outer] == 1 ? tensor->sizes[inner] : tensor->strides[outer];
    *matrix = (dp_matrix){tensor->data, leading, inner == 0};
    return (tensor->sizes[inner] == 1 || tensor->strides[inner] == 1) &&
           leading >= tensor->sizes[inner] && (leading <= INT32_MAX || tensor->contiguous);
}

static dp_status as_matrix(dp_matrix *matrix, const dp_tensor *tensor) {
    if (describe(matrix, tensor->impl, 1) || describe(matrix, tensor->impl, 0)) return DP_OK;
    tensor = dp_dense(tensor, tensor->impl->dtype);
    DP_TRY(dp_status_of(tensor));
    describe(matrix, tensor->impl, 1);
    return DP_OK;
}

dp_status dp_run_gemm(dp_tensor *out, const dp_tensor *addend, const dp_tensor *mat1,
                      const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha,
                      const dp_gemm_kernels *kernels) {
    const dp_impl *c = out->impl;
    if (c->numel == 0) return DP_OK;
    const bool adds = addend != DP_NONE && dp_as_double(beta) != 0;
    if (adds) {
        dp_iter iter;
        dp_iter_init(&iter, out, &addend, 1);
        DP_TRY(kernels->copy(&iter));
    }
    dp_gemm gemm = {.device = c->device,
                    .dtype = c->dtype,
                    .m = c->sizes[0],
                    .n = c->sizes[1],
                    .k = mat1->impl->sizes[1],
                    .c = c->data,
                    .alpha = alpha,
                    .beta = adds ? beta : dp_int(0)};
    if (gemm.k == 0 || dp_as_double(alpha) == 0)
        return dp_status_of(adds ? dp_mul_scalar_(out, beta) : dp_zero_(out));
    DP_TRY(as_matrix(&gemm.a, mat1));
    DP_TRY(as_matrix(&gemm.b, mat2));
    return kernels->gemm(&gemm);
}

dp_tensor *mm_laid_out(const dp_tensor *self, const dp_tensor *mat2, dp_ints strides) {
    const bool is_column_major = strides.count == 2 && strides.ints[0] < strides.ints[1];
    return is_column_major ? dp_t(dp_mm(dp_t(mat2), dp_t(self))) : dp_mm(self, mat2);
}
