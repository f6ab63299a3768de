/* mm, bmm, addmm and baddbmm: their meta functions, and the gemm that they pass to a backend. */
#include "ops/matmul/gemm.h"

#include "ops/common/scale_factor.h"
#include "ops_kernels.h"

typedef struct named_operand {
    const char *name;
    const dp_tensor *tensor;
} named_operand;

/* Describes the product of two matrices, or with `ndim` 3 of two batches. */
DP_INLINE dp_status gemm_spec(dp_spec *out, int ndim, named_operand left, named_operand right) {
    const dp_impl *a = left.tensor->impl, *b = right.tensor->impl;
    if (a->ndim != ndim || b->ndim != ndim)
        return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s and %s has shape %s; both must be %s",
                       left.name, DP_SHAPE(left.tensor), right.name, DP_SHAPE(right.tensor),
                       ndim == 2 ? "matrices" : "batches of matrices, with 3 dimensions");
    const bool batches_agree = ndim == 2 || a->sizes[0] == b->sizes[0];
    if (!batches_agree || a->sizes[ndim - 1] != b->sizes[ndim - 2])
        return DP_FAIL(DP_ERROR_SHAPE, "%s is %s and %s is %s; their %s sizes must agree",
                       left.name, DP_SHAPE(left.tensor), right.name, DP_SHAPE(right.tensor),
                       batches_agree ? "inner" : "batch");
    if (a->dtype != b->dtype)
        return dp_check_same_dtype(left.name, left.tensor, right.name, right.tensor);
    *out = dp_spec_of(dp_shape_of(a), a->dtype);
    out->sizes[ndim - 1] = b->sizes[ndim - 1];
    const dp_dtypes numeric = DP_INTEGER_DTYPES | DP_FLOATING_DTYPES;
    return DP_DTYPE_BIT(a->dtype) & numeric ? DP_OK : dp_check_dtype(left.name, a->dtype, numeric);
}

DP_INLINE dp_status gemm_with_addend_spec(dp_spec *out, int ndim, const dp_tensor *self,
                                          named_operand left, named_operand right, dp_scalar beta,
                                          dp_scalar alpha) {
    DP_TRY(gemm_spec(out, ndim, left, right));
    const dp_ints sizes = dp_int_list(out->sizes, ndim);
    if (!dp_broadcasts_to(dp_shape_of(self->impl), sizes))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "self has shape %s, which does not broadcast to the product's %s",
                       DP_SHAPE(self), dp_shape_text(sizes).text);
    DP_TRY(dp_check_same_dtype("self", self, left.name, left.tensor));
    DP_TRY(dp_check_scale_factor("beta", beta, out->dtype));
    return dp_check_scale_factor("alpha", alpha, out->dtype);
}

dp_status mm_meta(dp_spec *out, const dp_tensor *self, const dp_tensor *mat2) {
    return gemm_spec(out, 2, (named_operand){"self", self}, (named_operand){"mat2", mat2});
}

dp_status bmm_meta(dp_spec *out, const dp_tensor *self, const dp_tensor *mat2) {
    return gemm_spec(out, 3, (named_operand){"self", self}, (named_operand){"mat2", mat2});
}

dp_status wide_bmm_meta(dp_spec *out, const dp_tensor *self, const dp_tensor *mat2,
                        DP_UNUSED double alpha) {
    DP_TRY(bmm_meta(out, self, mat2));
    out->dtype = dp_compute_dtype(out->dtype);
    return dp_check_dtype("self", self->impl->dtype, DP_FLOATING_DTYPES);
}

dp_status addmm_meta(dp_spec *out, const dp_tensor *self, const dp_tensor *mat1,
                     const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha) {
    return gemm_with_addend_spec(out, 2, self, (named_operand){"mat1", mat1},
                                 (named_operand){"mat2", mat2}, beta, alpha);
}

dp_status baddbmm_meta(dp_spec *out, const dp_tensor *self, const dp_tensor *batch1,
                       const dp_tensor *batch2, dp_scalar beta, dp_scalar alpha) {
    return gemm_with_addend_spec(out, 3, self, (named_operand){"batch1", batch1},
                                 (named_operand){"batch2", batch2}, beta, alpha);
}

/* Whether BLAS can step through the last two dimensions. The stride of a dimension of size 1 means
 * nothing, and must not reach BLAS. */
static bool describe_for_blas(dp_gemm_operand *matrix, const dp_impl *tensor, bool transposed) {
    const int inner = tensor->ndim - 1 - transposed, outer = tensor->ndim - 2 + transposed;
    const int64_t leading =
        tensor->sizes[outer] == 1 ? tensor->sizes[inner] : tensor->strides[outer];
    const bool is_batch = tensor->ndim == 3 && tensor->sizes[0] > 1;
    *matrix =
        (dp_gemm_operand){tensor->data, leading, is_batch ? tensor->strides[0] : 0, transposed};
    return (tensor->sizes[inner] == 1 || tensor->strides[inner] == 1) &&
           leading >= tensor->sizes[inner] && (leading <= INT32_MAX || tensor->contiguous);
}

DP_INLINE dp_status prepare_operand(dp_gemm_operand *matrix, const dp_tensor *tensor) {
    if (describe_for_blas(matrix, tensor->impl, false) ||
        describe_for_blas(matrix, tensor->impl, true))
        return DP_OK;
    tensor = dp_dense(tensor, tensor->impl->dtype);
    DP_TRY(dp_status_of(tensor));
    describe_for_blas(matrix, tensor->impl, false);
    return DP_OK;
}

static bool is_bias(const dp_impl *addend, const dp_gemm *gemm) {
    return addend->ndim == 1 && addend->contiguous && addend->numel == gemm->n &&
           gemm->batch == 1 && dp_as_double(gemm->beta) == 1;
}

/* `addend` may be DP_NONE. Operands are copied only if their strides suit no BLAS. */
static dp_status run_gemm(dp_tensor *out, const dp_tensor *addend, const dp_tensor *mat1,
                          const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha,
                          gemm_stub *kernel) {
    const dp_impl *c = out->impl;
    /* cuBLAS has no integer gemm. The call fails whatever its sizes, even if there is no work. */
    if (c->device.type == DP_CUDA && !dp_is_floating(c->dtype))
        return DP_FAIL(DP_ERROR_DTYPE, "the matrices are %s; on CUDA they must be floating",
                       dp_dtype_name(c->dtype));
    if (c->numel == 0) return DP_OK;
    const bool adds = addend != DP_NONE && dp_as_double(beta) != 0;
    const int last = c->ndim - 1;
    dp_gemm gemm; /* no initialiser: clearing the struct slows a small gemm */
    gemm.device = c->device;
    gemm.dtype = mat1->impl->dtype;
    gemm.c_dtype = c->dtype;
    gemm.batch = c->ndim == 3 ? c->sizes[0] : 1;
    gemm.m = c->sizes[last - 1];
    gemm.n = c->sizes[last];
    gemm.k = mat1->impl->sizes[last];
    gemm.alpha = alpha;
    gemm.beta = adds ? beta : dp_int(0);
    if (gemm.k == 0 || dp_as_double(alpha) == 0) {
        if (!adds) return dp_status_of(dp_zero_(out));
        return dp_status_of(dp_mul_scalar_(dp_copy_(out, addend), beta));
    }
    gemm.c = (dp_gemm_operand){c->data, gemm.n, gemm.m * gemm.n, false};
    DP_TRY(prepare_operand(&gemm.a, mat1));
    DP_TRY(prepare_operand(&gemm.b, mat2));
    gemm.out = out;
    gemm.addend = adds ? addend : NULL;
    gemm.bias = adds && is_bias(addend->impl, &gemm) ? addend->impl->data : NULL;
    return kernel(&gemm);
}

dp_status mm_impl(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2, gemm_stub *kernel) {
    return run_gemm(out, DP_NONE, self, mat2, dp_int(0), dp_int(1), kernel);
}

dp_status bmm_impl(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2,
                   gemm_stub *kernel) {
    return run_gemm(out, DP_NONE, self, mat2, dp_int(0), dp_int(1), kernel);
}

dp_status wide_bmm_impl(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2, double alpha,
                        gemm_stub *kernel) {
    return run_gemm(out, DP_NONE, self, mat2, dp_int(0), dp_float(alpha), kernel);
}

dp_status addmm_impl(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat1,
                     const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha, gemm_stub *kernel) {
    return run_gemm(out, self, mat1, mat2, beta, alpha, kernel);
}

dp_status baddbmm_impl(dp_tensor *out, const dp_tensor *self, const dp_tensor *batch1,
                       const dp_tensor *batch2, dp_scalar beta, dp_scalar alpha,
                       gemm_stub *kernel) {
    return run_gemm(out, self, batch1, batch2, beta, alpha, kernel);
}

dp_tensor *mm_laid_out(const dp_tensor *self, const dp_tensor *mat2, dp_ints strides) {
    const bool is_column_major = strides.count == 2 && strides.ints[0] < strides.ints[1];
    return is_column_major ? dp_t(dp_mm(dp_t(mat2), dp_t(self))) : dp_mm(self, mat2);
}
