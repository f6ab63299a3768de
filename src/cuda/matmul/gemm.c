/* Matrix products. Those that gemm_kernels.h declines go through cuBLAS. It is column-major, so it
 * sees each matrix transposed, and computes c' = b' @ a'. */
#include "ops/matmul/gemm.h"

#include "cuda/matmul/cublas_handles.h"
#include "cuda/matmul/gemm_kernels.h"
#include "ops_kernels.h"
#include <cublasLt.h>
#include <libdispatch/precision.h>

static cudaDataType type_of(dp_dtype dtype) {
    switch (dtype) {
    case DP_F16: return CUDA_R_16F;
    case DP_BF16: return CUDA_R_16BF;
    case DP_F32: return CUDA_R_32F;
    default: return CUDA_R_64F;
    }
}

static cublasComputeType_t compute_type_of(dp_dtype dtype) {
    if (dtype == DP_F64) return CUBLAS_COMPUTE_64F;
    return dtype == DP_F32 && dp_tf32_allowed() ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

static cublasOperation_t operation_of(dp_matrix matrix) {
    return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS reads alpha and beta in the compute type, not in that of the matrices. */
static dp_number factor_of(dp_scalar factor, dp_dtype dtype) {
    if (dtype == DP_F64) return (dp_number){.f64 = dp_as_double(factor)};
    return (dp_number){.f32 = (float)dp_as_double(factor)};
}

static dp_status try_own_kernels(const dp_gemm *gemm, const void *bias, bool *is_done) {
    DP_TRY(dp_cuda_multiply_vector(gemm, bias, is_done));
    return *is_done ? DP_OK : dp_cuda_multiply_small(gemm, bias, is_done);
}

static dp_status multiply(const dp_gemm *gemm) {
    bool is_done = false;
    DP_TRY(try_own_kernels(gemm, NULL, &is_done));
    if (is_done) return DP_OK;
    dp_cuda_blas blas;
    DP_TRY(dp_cuda_get_blas(gemm->device, &blas));
    const dp_matrix a = gemm->a, b = gemm->b, c = gemm->c;
    const dp_number alpha = factor_of(gemm->alpha, gemm->dtype);
    const dp_number beta = factor_of(gemm->beta, gemm->dtype);
    const cudaDataType type = type_of(gemm->dtype), c_type = type_of(gemm->c_dtype);
    const cublasComputeType_t compute = compute_type_of(gemm->dtype);
    if (gemm->batch == 1)
        return DP_CUBLAS_CHECK(cublasGemmEx_64(blas.handle, operation_of(b), operation_of(a),
                                               gemm->n, gemm->m, gemm->k, &alpha, b.data, type,
                                               b.leading, a.data, type, a.leading, &beta, c.data,
                                               c_type, c.leading, compute, CUBLAS_GEMM_DEFAULT));
    return DP_CUBLAS_CHECK(cublasGemmStridedBatchedEx_64(
        blas.handle, operation_of(b), operation_of(a), gemm->n, gemm->m, gemm->k, &alpha, b.data,
        type, b.leading, b.batch_stride, a.data, type, a.leading, a.batch_stride, &beta, c.data,
        c_type, c.leading, c.batch_stride, gemm->batch, compute, CUBLAS_GEMM_DEFAULT));
}

/* Of every row and column that cuBLASLt is given: its fast kernels need as much. */
enum { ALIGNMENT = 16 };

static bool is_aligned(const void *data, int64_t leading, dp_dtype dtype) {
    return (uintptr_t)data % ALIGNMENT == 0 && leading * dp_element_size(dtype) % ALIGNMENT == 0;
}

static dp_status describe_matrix(cublasLtMatrixLayout_t layout, dp_matrix matrix, int64_t rows,
                                 int64_t columns, dp_dtype dtype) {
    return DP_CUBLAS_CHECK(
        cublasLtMatrixLayoutInit(layout, type_of(dtype), matrix.transposed ? rows : columns,
                                 matrix.transposed ? columns : rows, matrix.leading));
}

static dp_status describe_product(cublasLtMatmulDesc_t product, const dp_gemm *gemm,
                                  const void *bias) {
    const cublasOperation_t first = operation_of(gemm->b), second = operation_of(gemm->a);
    const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    DP_TRY(
        DP_CUBLAS_CHECK(cublasLtMatmulDescInit(product, compute_type_of(gemm->dtype), CUDA_R_32F)));
#define SET(name, value)                                                                           \
    DP_TRY(DP_CUBLAS_CHECK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_##name,    \
                                                          &(value), sizeof(value))))
    SET(TRANSA, first);
    SET(TRANSB, second);
    SET(EPILOGUE, epilogue);
    SET(BIAS_POINTER, bias);
#undef SET
    return DP_OK;
}

static dp_status describe_limits(cublasLtMatmulPreference_t limits) {
    const uint64_t workspace = DP_CUDA_BLAS_WORKSPACE_BYTES;
    const uint32_t alignment = ALIGNMENT;
    const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE; /* none in half precision */
    DP_TRY(DP_CUBLAS_CHECK(cublasLtMatmulPreferenceInit(limits)));
#define SET(name, value)                                                                           \
    DP_TRY(DP_CUBLAS_CHECK(cublasLtMatmulPreferenceSetAttribute(                                   \
        limits, CUBLASLT_MATMUL_PREF_##name, &(value), sizeof(value))))
    SET(MAX_WORKSPACE_BYTES, workspace);
    SET(REDUCTION_SCHEME_MASK, reductions);
    SET(MIN_ALIGNMENT_A_BYTES, alignment);
    SET(MIN_ALIGNMENT_B_BYTES, alignment);
    SET(MIN_ALIGNMENT_C_BYTES, alignment);
    SET(MIN_ALIGNMENT_D_BYTES, alignment);
#undef SET
    return DP_OK;
}

/* cuBLASLt adds the bias as it writes the product, which saves a launch, and writing c and reading
 * it again. On Hopper that pays at every size but in float64, where it halves a large product's
 * speed. */
static dp_status multiply_with_bias(const dp_gemm *gemm, const void *bias, bool *is_done) {
    DP_TRY(try_own_kernels(gemm, bias, is_done));
    const dp_dtype dtype = gemm->dtype;
    if (*is_done || dtype == DP_F64 || !is_aligned(gemm->a.data, gemm->a.leading, dtype) ||
        !is_aligned(gemm->b.data, gemm->b.leading, dtype) ||
        !is_aligned(gemm->c.data, gemm->c.leading, dtype) || !is_aligned(bias, 0, dtype) ||
        dp_max_i64(dp_max_i64(gemm->m, gemm->n), gemm->k) > INT32_MAX)
        return DP_OK;
    cublasLtMatmulDescOpaque_t product;
    cublasLtMatrixLayoutOpaque_t a, b, c;
    cublasLtMatmulPreferenceOpaque_t limits;
    DP_TRY(describe_product(&product, gemm, bias));
    DP_TRY(describe_matrix(&a, gemm->a, gemm->m, gemm->k, dtype));
    DP_TRY(describe_matrix(&b, gemm->b, gemm->k, gemm->n, dtype));
    DP_TRY(describe_matrix(&c, gemm->c, gemm->m, gemm->n, dtype));
    DP_TRY(describe_limits(&limits));

    DP_SCOPE; /* so that a product that is declined does not hold two workspaces */
    dp_cuda_blas blas;
    DP_TRY(dp_cuda_get_blas(gemm->device, &blas));
    cublasLtHandle_t handle = (cublasLtHandle_t)blas.handle; /* which every cuBLAS handle is too */
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    if (cublasLtMatmulAlgoGetHeuristic(handle, &product, &b, &a, &c, &c, &limits, 1, &best,
                                       &found) != CUBLAS_STATUS_SUCCESS ||
        found == 0)
        return DP_OK;
    const dp_number alpha = factor_of(gemm->alpha, dtype), beta = factor_of(dp_int(0), dtype);
    *is_done = true;
    return DP_CUBLAS_CHECK(cublasLtMatmul(handle, &product, &alpha, gemm->b.data, &b, gemm->a.data,
                                          &a, &beta, gemm->c.data, &c, gemm->c.data, &c, &best.algo,
                                          blas.workspace, DP_CUDA_BLAS_WORKSPACE_BYTES,
                                          dp_cuda_stream(gemm->device)));
}

dp_status gemm_cuda(const dp_gemm *gemm) {
    if (!dp_is_floating(gemm->dtype))
        return DP_FAIL(DP_ERROR_DTYPE, "the matrices are %s; on CUDA they must be floating",
                       dp_dtype_name(gemm->dtype));
    bool is_done = false;
    if (gemm->bias) DP_TRY(multiply_with_bias(gemm, gemm->bias, &is_done));
    if (is_done) return DP_OK;
    DP_TRY(dp_gemm_load_addend(gemm, copy_cuda));
    return multiply(gemm);
}
