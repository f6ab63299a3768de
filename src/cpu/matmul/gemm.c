/* Matrix products on the CPU: which way each is computed. */
#include "cpu/matmul/gemm.h"

#include "cpu/copy.h"
#include "ops_kernels.h"

enum {
    TINY_SIDE = 16,
    SHORT_SIDE = 128,             /* past it, a BLAS's copies of the operands pay */
    SMALL_PRODUCT = 64 * 64 * 64, /* OpenBLAS gives this many terms one thread, even in a batch */
};

/* With few rows or columns in one operand, each element of the other is used only a few times, and
 * copying it would take as long as the product. */
DP_INLINE bool is_thin(const dp_gemm *gemm) {
    return dp_min_i64(gemm->m, gemm->n) <= DP_THIN_ROWS;
}

DP_INLINE bool suits_panels(const dp_gemm *gemm) {
    if (gemm->dtype != DP_F32 && gemm->dtype != DP_F64) return false;
    if (is_thin(gemm)) return dp_max_i64(dp_max_i64(gemm->m, gemm->n), gemm->k) <= TINY_SIDE;
    return dp_min_i64(dp_min_i64(gemm->m, gemm->n), gemm->k) <= SHORT_SIDE;
}

static dp_status multiply(const dp_gemm *gemm) {
    if (!dp_is_floating(gemm->dtype)) return dp_gemm_with_blas(gemm);
    if (suits_panels(gemm)) return dp_gemm_by_panels(gemm, NULL);
    if (is_thin(gemm)) return dp_gemm_thin(gemm);
    if (gemm->m * gemm->n <= SMALL_PRODUCT / gemm->k) return dp_gemm_small(gemm);
    return dp_gemm_with_blas(gemm);
}

static dp_status multiply_with_bias(const dp_gemm *gemm, const void *bias, bool *is_done) {
    *is_done = suits_panels(gemm);
    return *is_done ? dp_gemm_by_panels(gemm, bias) : DP_OK;
}

dp_status addmm_cpu(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat1,
                    const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha) {
    static const dp_gemm_kernels kernels = {
        .gemm = multiply, .copy = dp_cpu_copy, .gemm_with_bias = multiply_with_bias};
    return dp_run_gemm(out, self, mat1, mat2, beta, alpha, &kernels);
}

dp_status baddbmm_cpu(dp_tensor *out, const dp_tensor *self, const dp_tensor *batch1,
                      const dp_tensor *batch2, dp_scalar beta, dp_scalar alpha) {
    return addmm_cpu(out, self, batch1, batch2, beta, alpha);
}

dp_status mm_cpu(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2) {
    return addmm_cpu(out, DP_NONE, self, mat2, dp_int(0), dp_int(1));
}

dp_status bmm_cpu(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2) {
    return mm_cpu(out, self, mat2);
}

dp_status wide_bmm_cpu(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2, double alpha) {
    return addmm_cpu(out, DP_NONE, self, mat2, dp_int(0), dp_float(alpha));
}
