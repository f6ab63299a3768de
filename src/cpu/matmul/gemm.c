/* Matrix products on the CPU: which way each is computed. */
#include "cpu/matmul/gemm.h"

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

dp_status gemm_cpu(const dp_gemm *gemm) {
    if (gemm->bias && suits_panels(gemm)) return dp_gemm_by_panels(gemm, gemm->bias);
    DP_TRY(dp_gemm_load_addend(gemm, copy_cpu));
    if (!dp_is_floating(gemm->dtype)) return dp_gemm_with_blas(gemm);
    if (suits_panels(gemm)) return dp_gemm_by_panels(gemm, NULL);
    if (is_thin(gemm)) return dp_gemm_thin(gemm);
    if (gemm->m * gemm->n <= SMALL_PRODUCT / gemm->k) return dp_gemm_small(gemm);
    return dp_gemm_with_blas(gemm);
}
