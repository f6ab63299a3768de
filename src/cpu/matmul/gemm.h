/* The CPU's gemm and gemv kernels. */
#ifndef DP_CPU_MATMUL_GEMM_H
#define DP_CPU_MATMUL_GEMM_H

#include "cpu/common/thread_pool.h"
#include "ops/matmul/gemm.h"
#include <libdispatch/kernel/cpu.h>

/* The most rows that dp_cpu_gemv computes in one pass over the other operand. */
enum { DP_GEMV_MAX_ROWS = 4 };

/* gemv, generalised to a few vectors: for floating dtypes, where m or n is at most
 * DP_GEMV_MAX_ROWS. */
dp_status dp_cpu_gemv(const dp_gemm *gemm);

/* gemm by packed panels and a microkernel, for float32 and float64. Unless `bias` is NULL, its n
 * elements are added to each row instead of beta * c. */
dp_status dp_gemm_packed(const dp_gemm *gemm, const void *bias);

/* As dp_gemm_packed with no bias, for use inside a task. It runs on the task's thread, in the
 * task's workspace. */
void dp_gemm_packed_serial(void *workspace, const dp_gemm *gemm);

/* gemm for 16-bit floats, where the matrices are small enough to stay in the cache. */
dp_status dp_gemm_small_half(const dp_gemm *gemm);

/* gemm by CBLAS for floats and by a plain loop for integers, one matrix of a batch at a time. */
dp_status dp_gemm_with_blas(const dp_gemm *gemm);

/* Part of a batch of matrices, from its first element on. Strides are in bytes. */
typedef struct dp_submatrix {
    char *data;
    dp_dtype dtype;
    int64_t batch_stride, row_stride, column_stride;
} dp_submatrix;

static inline dp_submatrix dp_submatrix_of(dp_gemm_operand matrix, dp_dtype dtype) {
    const int64_t size = dp_element_size(dtype), leading = matrix.leading * size;
    return (dp_submatrix){matrix.data, dtype, matrix.batch_stride * size,
                          matrix.transposed ? size : leading, matrix.transposed ? leading : size};
}

static inline dp_submatrix dp_dense_block(void *data, dp_dtype dtype, int64_t columns) {
    return dp_submatrix_of((dp_gemm_operand){data, columns, 0, false}, dtype);
}

static inline dp_submatrix dp_block_at(dp_submatrix block, int64_t index, int64_t row,
                                       int64_t column) {
    block.data +=
        index * block.batch_stride + row * block.row_stride + column * block.column_stride;
    return block;
}

static inline dp_submatrix dp_transposed_block(dp_submatrix block) {
    return (dp_submatrix){block.data, block.dtype, block.batch_stride, block.column_stride,
                          block.row_stride};
}

/* Copies and converts a block, which has at least one row. */
static inline void dp_convert_block(dp_submatrix to, dp_submatrix from, int64_t rows,
                                    int64_t columns) {
    dp_span target = {to.data, to.column_stride, to.dtype};
    dp_span source = {from.data, from.column_stride, from.dtype};
    const bool is_one_run = to.row_stride == columns * to.column_stride &&
                            from.row_stride == columns * from.column_stride;
    dp_cpu_convert(&target, &source, is_one_run ? rows * columns : columns);
    for (int64_t row = 1; !is_one_run && row < rows; row++) {
        target.data += to.row_stride;
        source.data += from.row_stride;
        dp_cpu_convert(&target, &source, columns);
    }
}

#endif
