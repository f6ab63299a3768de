/* The CPU's ways to multiply matrices. */
#ifndef DP_CPU_MATMUL_GEMM_H
#define DP_CPU_MATMUL_GEMM_H

#include "cpu/common/thread_pool.h"
#include "ops/matmul/gemm.h"
#include <libdispatch/kernel/cpu.h>

/* How many rows dp_gemm_thin serves with one reading of the other operand. */
enum { DP_THIN_ROWS = 4 };

/* For floating dtypes, where m or n is at most DP_THIN_ROWS. */
dp_status dp_gemm_thin(const dp_gemm *gemm);

/* For float32 and float64. Unless `bias` is NULL, its n elements stand in for each row of c. */
dp_status dp_gemm_by_panels(const dp_gemm *gemm, const void *bias);

/* The same with no bias, for a task: all on its thread, and in its workspace. */
void dp_gemm_by_panels_in(void *workspace, const dp_gemm *gemm);

/* For 16-bit floats, where each product is small enough to stay in the cache. */
dp_status dp_gemm_small(const dp_gemm *gemm);

/* CBLAS for floats and a plain loop for integers, one product of a batch at a time. */
dp_status dp_gemm_with_blas(const dp_gemm *gemm);

/* Part of a batch of matrices, from its first element on. Strides are in bytes. */
typedef struct dp_submatrix {
    char *data;
    dp_dtype dtype;
    int64_t batch_stride, row_stride, column_stride;
} dp_submatrix;

static inline dp_submatrix dp_submatrix_of(dp_matrix matrix, dp_dtype dtype) {
    const int64_t size = dp_element_size(dtype), leading = matrix.leading * size;
    return (dp_submatrix){matrix.data, dtype, matrix.batch_stride * size,
                          matrix.transposed ? size : leading, matrix.transposed ? leading : size};
}

static inline dp_submatrix dp_dense_block(void *data, dp_dtype dtype, int64_t columns) {
    return dp_submatrix_of((dp_matrix){data, columns, 0, false}, dtype);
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

/* There is at least one row. */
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
