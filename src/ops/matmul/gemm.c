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
    *out = (dp_spec){.dtype = a->dtype, .ndim = ndim};
    for (int dim = 0; dim < ndim; dim++) out->sizes[dim] = (dim < ndim - 1 ? a : b)->sizes[dim];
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

/* `addend` may be DP_NONE. */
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
    const dp_gemm gemm = {.out = out,
                          .a = mat1,
                          .b = mat2,
                          .addend = adds ? addend : NULL,
                          .batch = c->ndim == 3 ? c->sizes[0] : 1,
                          .m = c->sizes[last - 1],
                          .n = c->sizes[last],
                          .k = mat1->impl->sizes[last],
                          .alpha = alpha,
                          .beta = adds ? beta : dp_int(0)};
    if (gemm.k == 0 || dp_as_double(alpha) == 0) {
        if (!adds) return dp_status_of(dp_zero_(out));
        return dp_status_of(dp_mul_scalar_(dp_copy_(out, addend), beta));
    }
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
