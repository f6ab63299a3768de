/* Matrix products on the CPU: which way each is computed. */
#include "cpu/matrix.h"

#include "cpu/copy.h"
#include "ops_kernels.h"

/* OpenBLAS gives a product of up to this many terms one thread, so a batch would use no more. */
enum { SMALL_PRODUCT = 64 * 64 * 64 };

static dp_status multiply(const dp_gemm *gemm) {
    if (!dp_is_floating(gemm->dtype)) return dp_gemm_with_blas(gemm);
    /* The others first copy the operands into an order that they can reuse. That does not pay where
     * one has few rows or columns, and so each element of the other is used only a few times. */
    if (dp_lesser(gemm->m, gemm->n) <= DP_THIN_ROWS) {
        dp_gemm_thin(gemm);
        return DP_OK;
    }
    const bool are_small = gemm->batch > 1 && gemm->m * gemm->n <= SMALL_PRODUCT / gemm->k;
    return are_small ? dp_gemm_small(gemm) : dp_gemm_with_blas(gemm);
}

dp_status addmm_cpu(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat1,
                    const dp_tensor *mat2, dp_scalar beta, dp_scalar alpha) {
    static const dp_gemm_kernels kernels = {.gemm = multiply, .copy = dp_cpu_copy};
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
