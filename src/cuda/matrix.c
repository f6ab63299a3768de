/* Matrix products, through cuBLAS. */
#include "ops/matrix.h"

#include "cuda/blas.h"
#include "cuda/copy.h"
#include "ops_kernels.h"

static cudaDataType type_of(dp_dtype dtype) {
    switch (dtype) {
    case DP_F16: return CUDA_R_16F;
    case DP_BF16: return CUDA_R_16BF;
    case DP_F32: return CUDA_R_32F;
    default: return CUDA_R_64F;
    }
}

static cublasOperation_t operation_of(dp_matrix matrix) {
    return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS reads alpha and beta in the compute type, not in that of the matrices. */
static dp_number factor_of(dp_scalar factor, dp_dtype dtype) {
    if (dtype == DP_F64) return (dp_number){.f64 = dp_as_double(factor)};
    return (dp_number){.f32 = (float)dp_as_double(factor)};
}

/* cuBLAS is column-major, so it sees each matrix transposed, and computes c' = b' @ a'. */
static dp_status multiply(const dp_gemm *gemm) {
    cublasHandle_t handle = NULL;
    DP_TRY(dp_cuda_blas_handle(gemm->device, &handle));
    const dp_matrix a = gemm->a, b = gemm->b;
    const dp_number alpha = factor_of(gemm->alpha, gemm->dtype);
    const dp_number beta = factor_of(gemm->beta, gemm->dtype);
    const cudaDataType type = type_of(gemm->dtype);
    const cublasComputeType_t compute =
        gemm->dtype == DP_F64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
    return DP_CUBLAS_CHECK(cublasGemmEx_64(handle, operation_of(b), operation_of(a), gemm->n,
                                           gemm->m, gemm->k, &alpha, b.data, type, b.leading,
                                           a.data, type, a.leading, &beta, gemm->c, type, gemm->n,
                                           compute, CUBLAS_GEMM_DEFAULT));
}

dp_status addmm_cuda(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat1,
                     const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha) {
    static const dp_gemm_kernels kernels = {multiply, dp_cuda_copy};
    if (!dp_is_floating(out->impl->dtype))
        return DP_FAIL(DP_ERROR_DTYPE, "the matrices are %s; on CUDA they must be floating",
                       dp_dtype_name(out->impl->dtype));
    return dp_run_gemm(out, self, mat1, mat2, beta, alpha, &kernels);
}

dp_status mm_cuda(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2) {
    return addmm_cuda(out, DP_NONE, self, mat2, dp_int(0), dp_int(1));
}
