/* The innermost loops of gemm and gemv, which each instruction set has for each compute type. The
 * names MR, NR, KC and NC are those of BLIS. */
#ifndef DP_CPU_MATMUL_KERNELS_H
#define DP_CPU_MATMUL_KERNELS_H

#include "cpu/common/transpose.h"
#include "cpu/matmul/gemm.h"

enum {
    DP_GEMM_MR = 6,
    DP_GEMV_MAX_ROWS = 4,
    DP_GEMV_STREAMS = 6,
    DP_GEMV_MAX_STEP = 32, /* every kernel's step along a row or a column divides this */
};

/* Rows of whole vectors in the compute type, cut into panels as in Note [Panels]. The panels of a
 * row-major matrix lie side by side, DP_PANEL_BYTES apart. */
typedef struct dp_panels {
    char *data;
    int64_t row_stride, panel_stride;
} dp_panels;

/* c = alpha * a @ b + beta * addend, all in the compute type. */
typedef struct dp_gemm_block {
    dp_matrix a;
    dp_panels b;
    int64_t next_b;       /* the bytes from b to the block of a packed b that comes next, or 0 */
    dp_span_2d c, addend; /* addend.data is NULL if there is no addend */
    int64_t rows, columns, depth;
    dp_number alpha, beta;
} dp_gemm_block;

/* sums += x @ b. `sums` and `x` are contiguous and in the compute type, and `x` is overwritten. */
typedef struct dp_gemv_block {
    void *sums, *x;
    dp_matrix b;
    int64_t panel_stride; /* as in dp_cpu_gemm */
    int64_t rows, columns, depth;
    bool is_one_column; /* of all of c, and not only of this block */
} dp_gemv_block;

typedef struct dp_matmul_kernels {
    int64_t lanes, nr, kc, nc;
    void (*macrokernel)(const dp_gemm_block *block);
    /* These take a b in the compute type or in a 16-bit float. */
    void (*pack_rows)(const dp_panels *to, const dp_matrix *b, int64_t depth, int64_t columns);
    void (*gemv_dot)(const dp_gemv_block *block);    /* b's columns are dense */
    void (*gemv_axpy)(const dp_gemv_block *block);   /* b's rows are dense */
    void (*gemv_panels)(const dp_gemv_block *block); /* b is packed, and floating */
    /* sums = alpha * sums + beta * addend. The addend may be NULL. */
    void (*scale_and_add)(void *sums, const void *addend, int64_t count, dp_number alpha,
                          dp_number beta);
} dp_matmul_kernels;

/* Each has the kernels for float32, float64 and int64. */
typedef const dp_matmul_kernels *const dp_matmul_kernel_set[3];
extern dp_matmul_kernel_set dp_matmul_baseline, dp_matmul_avx2, dp_matmul_avx512;

DP_INLINE const dp_matmul_kernels *dp_matmul_kernels_for(DP_UNUSED dp_isa isa, dp_dtype compute) {
    const int index = compute == DP_F32 ? 0 : compute == DP_F64 ? 1 : 2;
#ifdef __x86_64__
    if (isa == DP_ISA_AVX512) return dp_matmul_avx512[index];
    if (isa == DP_ISA_AVX2) return dp_matmul_avx2[index];
#endif
    return dp_matmul_baseline[index];
}

/* As dp_matrix_at, for a b that may be packed. `column` is then the first of a panel. */
DP_INLINE dp_matrix dp_gemm_b_at(const dp_cpu_gemm *gemm, int64_t index, int64_t row,
                                 int64_t column) {
    if (!gemm->panel_stride) return dp_matrix_at(gemm->b, index, row, column);
    dp_matrix panel = dp_matrix_at(gemm->b, index, row, 0);
    panel.data += column / dp_panel_width(panel.dtype) * gemm->panel_stride;
    return panel;
}

DP_INLINE bool dp_kernels_can_load(dp_dtype dtype) {
    return dp_is_floating(dtype) || dtype == DP_I64;
}

DP_INLINE dp_number dp_coefficient(dp_scalar scalar, dp_dtype compute) {
    if (compute == DP_F32) return (dp_number){.f32 = (float)dp_as_double(scalar)};
    if (compute == DP_F64) return (dp_number){.f64 = dp_as_double(scalar)};
    return (dp_number){.i64 = scalar.integer};
}

#endif
