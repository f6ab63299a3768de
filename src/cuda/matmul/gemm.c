/* Chooses among the kernels of gemm_kernels.h, cuBLASLt and cuBLAS. cuBLAS is column-major, so it
 * sees each matrix transposed, and computes c' = b' @ a'. */
#include "ops/matmul/blas.h"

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

static cublasOperation_t operation_of(dp_blas_matrix matrix) {
    return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS reads alpha and beta in the compute type, not in the type of the matrices. */
static dp_number coefficient_of(dp_scalar coefficient, dp_dtype dtype) {
    if (dtype == DP_F64) return (dp_number){.f64 = dp_as_double(coefficient)};
    return (dp_number){.f32 = (float)dp_as_double(coefficient)};
}

/* cuBLAS has no epilogue for a bias, so the bias is first copied into c like any other addend. */
static dp_status cublas_gemm(const dp_blas_gemm *gemm, dp_cuda_blas blas) {
    if (gemm->bias) DP_TRY(dp_blas_load_addend(gemm, copy_cuda));
    const dp_blas_matrix a = gemm->a, b = gemm->b, c = gemm->c;
    const dp_number alpha = coefficient_of(gemm->alpha, gemm->dtype);
    const dp_number beta = coefficient_of(gemm->beta, gemm->dtype);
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

/* cuBLASLt's fast kernels need every row or column to be aligned to this many bytes. */
enum { ALIGNMENT = 16 };

static bool is_aligned(const void *data, int64_t leading, dp_dtype dtype) {
    return (uintptr_t)data % ALIGNMENT == 0 && leading * dp_element_size(dtype) % ALIGNMENT == 0;
}

static dp_status describe_matrix(cublasLtMatrixLayout_t layout, dp_blas_matrix matrix, int64_t rows,
                                 int64_t columns, dp_dtype dtype) {
    return DP_CUBLAS_CHECK(
        cublasLtMatrixLayoutInit(layout, type_of(dtype), matrix.transposed ? rows : columns,
                                 matrix.transposed ? columns : rows, matrix.leading));
}

static dp_status describe_matmul(cublasLtMatmulDesc_t matmul, const dp_blas_gemm *gemm) {
    const cublasOperation_t first = operation_of(gemm->b), second = operation_of(gemm->a);
    const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    DP_TRY(
        DP_CUBLAS_CHECK(cublasLtMatmulDescInit(matmul, compute_type_of(gemm->dtype), CUDA_R_32F)));
#define SET(name, value)                                                                           \
    DP_TRY(DP_CUBLAS_CHECK(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_##name,     \
                                                          &(value), sizeof(value))))
    SET(TRANSA, first);
    SET(TRANSB, second);
    SET(EPILOGUE, epilogue);
    SET(BIAS_POINTER, gemm->bias);
#undef SET
    return DP_OK;
}

static dp_status describe_preference(cublasLtMatmulPreference_t preference) {
    const uint64_t workspace = DP_CUDA_BLAS_WORKSPACE_BYTES;
    const uint32_t alignment = ALIGNMENT;
    const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE; /* never in 16 bits */
    DP_TRY(DP_CUBLAS_CHECK(cublasLtMatmulPreferenceInit(preference)));
#define SET(name, value)                                                                           \
    DP_TRY(DP_CUBLAS_CHECK(cublasLtMatmulPreferenceSetAttribute(                                   \
        preference, CUBLASLT_MATMUL_PREF_##name, &(value), sizeof(value))))
    SET(MAX_WORKSPACE_BYTES, workspace);
    SET(REDUCTION_SCHEME_MASK, reductions);
    SET(MIN_ALIGNMENT_A_BYTES, alignment);
    SET(MIN_ALIGNMENT_B_BYTES, alignment);
    SET(MIN_ALIGNMENT_C_BYTES, alignment);
    SET(MIN_ALIGNMENT_D_BYTES, alignment);
#undef SET
    return DP_OK;
}

/* cuBLASLt adds the bias in its epilogue, which saves a launch, and saves writing c and reading it
 * again. On Hopper that pays at every size, except in float64, where it halves the speed of a large
 * gemm. */
static bool suits_cublaslt(const dp_blas_gemm *gemm) {
    const dp_dtype dtype = gemm->dtype;
    return gemm->bias && dtype != DP_F64 && is_aligned(gemm->a.data, gemm->a.leading, dtype) &&
           is_aligned(gemm->b.data, gemm->b.leading, dtype) &&
           is_aligned(gemm->c.data, gemm->c.leading, dtype) && is_aligned(gemm->bias, 0, dtype) &&
           dp_max_i64(dp_max_i64(gemm->m, gemm->n), gemm->k) <= INT32_MAX;
}

/* Uses plain cuBLAS if cuBLASLt has no algorithm for the job. */
static dp_status cublaslt_gemm(const dp_blas_gemm *gemm, dp_cuda_blas blas) {
    const dp_dtype dtype = gemm->dtype;
    cublasLtMatmulDescOpaque_t matmul;
    cublasLtMatrixLayoutOpaque_t a, b, c;
    cublasLtMatmulPreferenceOpaque_t preference;
    DP_TRY(describe_matmul(&matmul, gemm));
    DP_TRY(describe_matrix(&a, gemm->a, gemm->m, gemm->k, dtype));
    DP_TRY(describe_matrix(&b, gemm->b, gemm->k, gemm->n, dtype));
    DP_TRY(describe_matrix(&c, gemm->c, gemm->m, gemm->n, dtype));
    DP_TRY(describe_preference(&preference));

    /* Every cuBLAS handle is also a cuBLASLt handle. */
    cublasLtHandle_t handle = (cublasLtHandle_t)blas.handle;
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    if (cublasLtMatmulAlgoGetHeuristic(handle, &matmul, &b, &a, &c, &c, &preference, 1, &best,
                                       &found) != CUBLAS_STATUS_SUCCESS ||
        found == 0)
        return cublas_gemm(gemm, blas);
    const dp_number alpha = coefficient_of(gemm->alpha, dtype),
                    beta = coefficient_of(dp_int(0), dtype);
    return DP_CUBLAS_CHECK(cublasLtMatmul(handle, &matmul, &alpha, gemm->b.data, &b, gemm->a.data,
                                          &a, &beta, gemm->c.data, &c, gemm->c.data, &c, &best.algo,
                                          blas.workspace, DP_CUDA_BLAS_WORKSPACE_BYTES,
                                          dp_cuda_stream(gemm->device)));
}

static dp_status run_gemm(const dp_blas_gemm *gemm) {
    if (!gemm->bias) DP_TRY(dp_blas_load_addend(gemm, copy_cuda));
    if (dp_cuda_suits_gemv(gemm)) return dp_cuda_gemv(gemm);
    if (dp_cuda_suits_small_gemm(gemm)) return dp_cuda_small_gemm(gemm);
    dp_cuda_blas blas;
    DP_TRY(dp_cuda_get_blas(gemm->device, &blas));
    return suits_cublaslt(gemm) ? cublaslt_gemm(gemm, blas) : cublas_gemm(gemm, blas);
}

dp_status gemm_cuda(const dp_gemm *gemm) {
    dp_blas_gemm described;
    DP_TRY(dp_blas_describe(&described, gemm));
    return run_gemm(&described);
}
