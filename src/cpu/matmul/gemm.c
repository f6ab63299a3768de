/* gemm on the CPU: the choice among gemv, the packed kernel and the BLAS. */
#include "cpu/matmul/gemm.h"

#include "ops_kernels.h"

enum {
    TINY_SIDE = 16,
    SHORT_SIDE = 128, /* above this size, a BLAS gains from packing both operands */
    /* OpenBLAS runs a gemm of this many multiply-adds on one thread, even in a batch. */
    SMALL_GEMM = 64 * 64 * 64,
};

/* With few rows or columns in one operand, each element of the other operand is used only a few
 * times, and packing that operand would take as long as the gemm. */
DP_INLINE bool suits_gemv(const dp_gemm *gemm) {
    return dp_min_i64(gemm->m, gemm->n) <= DP_GEMV_MAX_ROWS;
}

DP_INLINE bool suits_packed_gemm(const dp_gemm *gemm) {
    if (gemm->dtype != DP_F32 && gemm->dtype != DP_F64) return false;
    if (suits_gemv(gemm)) return dp_max_i64(dp_max_i64(gemm->m, gemm->n), gemm->k) <= TINY_SIDE;
    return dp_min_i64(dp_min_i64(gemm->m, gemm->n), gemm->k) <= SHORT_SIDE;
}

dp_status gemm_cpu(const dp_gemm *gemm) {
    if (gemm->bias && suits_packed_gemm(gemm)) return dp_gemm_packed(gemm, gemm->bias);
    DP_TRY(dp_gemm_load_addend(gemm, copy_cpu));
    if (!dp_is_floating(gemm->dtype)) return dp_gemm_with_blas(gemm);
    if (suits_packed_gemm(gemm)) return dp_gemm_packed(gemm, NULL);
    if (suits_gemv(gemm)) return dp_cpu_gemv(gemm);
    if (gemm->m * gemm->n <= SMALL_GEMM / gemm->k) return dp_gemm_small_half(gemm);
    return dp_gemm_with_blas(gemm);
}
