/* What packed.c gives gemm.c, which divides a product among threads. */
#ifndef DP_CPU_MATMUL_PACKED_H
#define DP_CPU_MATMUL_PACKED_H

#include "cpu/matmul/kernels.h"

/* How a product is cut into blocks, and which of its matrices are copied. */
typedef struct dp_gemm_plan {
    const dp_cpu_gemm *gemm;
    const dp_matmul_kernels *kernels;
    dp_dtype compute;
    int64_t rows, columns, depth; /* of a block */
    bool keeps_a;                 /* a block's copy of a serves the blocks to its right too */
    /* The parts of the workspace, in this order. A matrix that is used in place has none. */
    int64_t b_bytes, a_bytes, c_bytes;
} dp_gemm_plan;

void dp_plan_gemm(dp_gemm_plan *plan, const dp_cpu_gemm *gemm);

/* Blocks and tiles start at multiples of this column, and so at a microtile and at a panel. */
static inline int64_t dp_gemm_column_unit(const dp_gemm_plan *plan) {
    return dp_max_i64(plan->kernels->nr, dp_panel_width(plan->compute));
}

/* The most columns of c that share the work of fetching a. */
static inline int64_t dp_band_columns(const dp_gemm_plan *plan) {
    return plan->keeps_a ? plan->gemm->n : plan->columns;
}

static inline size_t dp_planned_bytes(const dp_gemm_plan *plan) {
    return (size_t)(plan->b_bytes + plan->a_bytes + plan->c_bytes);
}

void dp_compute_planned_tile(const dp_gemm_plan *plan, dp_matrix_tile tile, char *workspace);

/* Computes these matrices of a batch whose products are so small that planning them would take as
 * long as their arithmetic. Returns false, with nothing done, unless the macrokernel can take each
 * matrix whole. */
bool dp_try_small_gemm(const dp_cpu_gemm *gemm, int64_t begin, int64_t end);

#endif
