#include "cpu/matmul/matrix.h"

#include "cpu/common/prefetch.h"
#include "cpu/common/transpose.h"

enum {
    LEAST_TO_TRANSPOSE = 4,
    BUFFER_ROWS = 16, /* of the buffer in which a transposed matrix is converted */
    BUFFER_PITCH = 512,
    ROWS_AHEAD = 4, /* see Note [Prefetching] */
};

DP_INLINE void copy_rows(dp_matrix to, dp_matrix from, int64_t rows, int64_t columns) {
    dp_span target = {to.data, to.column_stride, to.dtype};
    dp_span source = {from.data, from.column_stride, from.dtype};
    if (rows == 1 || (to.row_stride == columns * to.column_stride &&
                      from.row_stride == columns * from.column_stride)) {
        dp_cpu_convert(&target, &source, rows * columns);
        return;
    }
    const int64_t dense_bytes = dp_has_dense_rows(&from, columns) ? columns * source.stride : 0;
    for (int64_t row = 0; row < rows; row++) {
        target.data = to.data + row * to.row_stride;
        source.data = from.data + row * from.row_stride;
        dp_prefetch(source.data, ROWS_AHEAD * from.row_stride, dense_bytes);
        dp_cpu_convert(&target, &source, columns);
    }
}

DP_INLINE void transpose(dp_matrix to, dp_matrix from, int64_t rows, int64_t columns) {
    dp_cpu_transpose((dp_span_2d){to.data, to.row_stride},
                     (dp_span_2d){from.data, from.column_stride}, rows, columns, to.column_stride);
}

/* Converts along the columns of `from`, where its elements are adjacent. */
static __attribute__((noinline)) void convert_and_transpose(dp_matrix to, dp_matrix from,
                                                            int64_t rows, int64_t columns) {
    _Alignas(DP_CACHE_LINE) char buffer[BUFFER_ROWS * BUFFER_PITCH];
    const int64_t pitch = BUFFER_PITCH / to.column_stride;
    const dp_matrix converted = dp_dense_matrix(buffer, to.dtype, pitch);
    for (int64_t column = 0; column < columns; column += BUFFER_ROWS) {
        for (int64_t row = 0; row < rows; row += pitch) {
            const int64_t height = dp_min_i64(rows - row, pitch);
            const int64_t width = dp_min_i64(columns - column, BUFFER_ROWS);
            copy_rows(converted, dp_transposed(dp_matrix_at(from, 0, row, column)), width, height);
            transpose(dp_matrix_at(to, 0, row, column), dp_transposed(converted), height, width);
        }
    }
}

/* For a `to` whose rows are the better way through it. */
DP_INLINE void copy_matrix(dp_matrix to, dp_matrix from, int64_t rows, int64_t columns) {
    const bool transposes = to.column_stride == dp_element_size(to.dtype) &&
                            from.row_stride == dp_element_size(from.dtype) &&
                            from.column_stride != 0;
    if (dp_min_i64(rows, columns) >= LEAST_TO_TRANSPOSE && transposes) {
        if (to.dtype == from.dtype) transpose(to, from, rows, columns);
        else convert_and_transpose(to, from, rows, columns);
    } else {
        copy_rows(to, from, rows, columns);
    }
}

void dp_copy_matrix(dp_matrix to, dp_matrix from, int64_t rows, int64_t columns) {
    const bool by_columns = dp_min_i64(rows, columns) < LEAST_TO_TRANSPOSE
                                ? rows > columns
                                : to.row_stride < to.column_stride;
    // NOLINTNEXTLINE(readability-suspicious-call-argument): both are transposed
    if (by_columns) copy_matrix(dp_transposed(to), dp_transposed(from), columns, rows);
    else copy_matrix(to, from, rows, columns);
}
