/* Strided matrices of any dtype, and copies between them. */
#ifndef DP_CPU_MATMUL_MATRIX_H
#define DP_CPU_MATMUL_MATRIX_H

#include <libdispatch/kernel/cpu.h>

/* A batch of matrices, from its first element on. Strides are in bytes, and may be 0. */
typedef struct dp_matrix {
    char *data;
    dp_dtype dtype;
    int64_t batch_stride, row_stride, column_stride;
} dp_matrix;

/* A rectangle of elements in matrix number `index` of a batch. */
typedef struct dp_tile {
    int64_t index, row, column;
    int64_t rows, columns;
} dp_tile;

/* The tensor's last three dimensions. A dimension that it lacks, or that has size 1, broadcasts. */
DP_INLINE dp_matrix dp_matrix_of(const dp_impl *tensor) {
    int64_t strides[3];
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
        const int dim = tensor->ndim - 3 + i;
        const bool steps = dim >= 0 && tensor->sizes[dim] != 1;
        strides[i] = steps ? tensor->strides[dim] * dp_element_size(tensor->dtype) : 0;
    }
    return (dp_matrix){tensor->data, tensor->dtype, strides[0], strides[1], strides[2]};
}

/* One matrix whose rows are `pitch` elements apart. */
DP_INLINE dp_matrix dp_dense_matrix(void *data, dp_dtype dtype, int64_t pitch) {
    const int64_t size = dp_element_size(dtype);
    return (dp_matrix){data, dtype, 0, pitch * size, size};
}

DP_INLINE dp_matrix dp_transposed(dp_matrix matrix) {
    return (dp_matrix){matrix.data, matrix.dtype, matrix.batch_stride, matrix.column_stride,
                       matrix.row_stride};
}

DP_INLINE dp_matrix dp_matrix_at(dp_matrix matrix, int64_t index, int64_t row, int64_t column) {
    matrix.data +=
        index * matrix.batch_stride + row * matrix.row_stride + column * matrix.column_stride;
    return matrix;
}

DP_INLINE dp_matrix dp_tile_of(dp_matrix matrix, dp_tile tile) {
    return dp_matrix_at(matrix, tile.index, tile.row, tile.column);
}

/* Whether each row of `columns` elements has them side by side. */
DP_INLINE bool dp_has_dense_rows(const dp_matrix *matrix, int64_t columns) {
    return columns == 1 || matrix->column_stride == dp_element_size(matrix->dtype);
}

/* Copies and converts the first `rows` x `columns` elements, of which there is at least one. */
void dp_copy_matrix(dp_matrix to, dp_matrix from, int64_t rows, int64_t columns);

#endif
