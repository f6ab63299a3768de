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
typedef struct dp_matrix_tile {
    int64_t index, row, column;
    int64_t rows, columns;
} dp_matrix_tile;

/* The stride of the dimension `back` from the end. One that the tensor lacks, or that has size 1,
 * broadcasts. */
DP_INLINE int64_t dp_stride_from_end(const dp_impl *tensor, int back) {
    const int64_t dim = tensor->ndim - back;
    return dim >= 0 && tensor->sizes[dim] != 1 ? tensor->strides[dim] : 0;
}

/* The last three dimensions of a tensor. */
DP_INLINE dp_matrix dp_matrix_of(const dp_impl *tensor) {
    const int64_t size = dp_element_size(tensor->dtype);
    return (dp_matrix){tensor->data, tensor->dtype, dp_stride_from_end(tensor, 3) * size,
                       dp_stride_from_end(tensor, 2) * size, dp_stride_from_end(tensor, 1) * size};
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

DP_INLINE dp_matrix dp_tile_of(dp_matrix matrix, dp_matrix_tile tile) {
    return dp_matrix_at(matrix, tile.index, tile.row, tile.column);
}

/* Whether each row of `columns` elements has them side by side. */
DP_INLINE bool dp_has_dense_rows(const dp_matrix *matrix, int64_t columns) {
    return columns == 1 || matrix->column_stride == dp_element_size(matrix->dtype);
}

/* Copies and converts the first `rows` x `columns` elements, of which there is at least one. */
void dp_copy_matrix(dp_matrix to, dp_matrix from, int64_t rows, int64_t columns);

#endif
