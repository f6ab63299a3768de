/* One tile of a gemv, included once for each compute type. The including file defines REAL and
 * NAME(stem). `dtype` is the dtype of b, and is a constant. `sums` is rows x columns, and
 * `packed_a` is rows x depth. */

DP_INLINE REAL NAME(element)(const char *line, int64_t index, dp_dtype dtype) {
    return (REAL)dp_load_real(line + index * dp_element_size(dtype), dtype);
}

DP_INLINE REAL NAME(horizontal_sum)(REAL *lanes) {
#pragma GCC unroll 4
    for (int half = LANES / 2; half > 0; half /= 2) {
#pragma omp simd
        for (int lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
    }
    return lanes[0];
}

/* The dot products of `x` with each of `lines`. */
DP_INLINE void NAME(dots)(REAL *dots, const REAL *x, const char *const *lines, int64_t depth,
                          dp_dtype dtype) {
    int64_t i = 0;
    if (depth >= LANES) {
        REAL lanes[STREAMS][LANES] = {{0}};
        for (; i + LANES <= depth; i += LANES) {
#pragma omp simd
            for (int lane = 0; lane < LANES; lane++) {
#pragma GCC unroll 4
                for (int line = 0; line < STREAMS; line++)
                    lanes[line][lane] += x[i + lane] * NAME(element)(lines[line], i + lane, dtype);
            }
        }
#pragma GCC unroll 4
        for (int line = 0; line < STREAMS; line++) dots[line] = NAME(horizontal_sum)(lanes[line]);
    }
    for (; i < depth; i++)
        for (int line = 0; line < STREAMS; line++)
            dots[line] += x[i] * NAME(element)(lines[line], i, dtype);
}

DP_INLINE void NAME(gemv_dot)(REAL *sums, const REAL *packed_a, dp_submatrix b, const tile *part,
                              int64_t depth, dp_dtype dtype) {
    for (int64_t column = 0; column < part->columns; column += STREAMS) {
        const int64_t count = dp_min_i64(part->columns - column, STREAMS);
        const char *lines[STREAMS]; /* the last column repeats if there are too few */
        for (int line = 0; line < STREAMS; line++)
            lines[line] = b.data + (column + dp_min_i64(line, count - 1)) * b.column_stride;
        for (int64_t row = 0; row < part->rows; row++) {
            REAL dots[STREAMS] = {0};
            NAME(dots)(dots, packed_a + row * depth, lines, depth, dtype);
            for (int line = 0; line < count; line++)
                sums[row * part->columns + column + line] += dots[line];
        }
    }
}

/* Adds `count` scaled rows of b to each row of `sums`. `count` is a constant. */
DP_INLINE void NAME(axpy_rows)(REAL *sums, const REAL *packed_a, dp_submatrix b, const tile *part,
                               int64_t depth, int count, dp_dtype dtype) {
    const int64_t columns = part->columns;
    for (int64_t row = 0; row < part->rows; row++, sums += columns, packed_a += depth) {
        REAL x[STREAMS];
        for (int line = 0; line < count; line++) x[line] = packed_a[line];
#pragma omp simd
        for (int64_t column = 0; column < columns; column++) {
            REAL sum = x[0] * NAME(element)(b.data, column, dtype);
#pragma GCC unroll 4
            for (int line = 1; line < count; line++)
                sum += x[line] * NAME(element)(b.data + line * b.row_stride, column, dtype);
            sums[column] += sum;
        }
    }
}

DP_INLINE void NAME(gemv_axpy)(REAL *sums, const REAL *packed_a, dp_submatrix b, const tile *part,
                               int64_t depth, dp_dtype dtype) {
    int64_t i = 0;
    for (; i + STREAMS <= depth; i += STREAMS)
        NAME(axpy_rows)(sums, packed_a + i, dp_block_at(b, 0, i, 0), part, depth, STREAMS, dtype);
    for (; i < depth; i++)
        NAME(axpy_rows)(sums, packed_a + i, dp_block_at(b, 0, i, 0), part, depth, 1, dtype);
}

/* c = alpha * sums + beta * c. `spare` is as large as `sums`. */
static void NAME(epilogue)(const gemv_job *job, const tile *part, REAL *sums, REAL *spare) {
    const dp_dtype compute = dp_compute_dtype(part->c.dtype);
    const int64_t count = part->rows * part->columns;
    const REAL alpha = (REAL)job->alpha, beta = (REAL)job->beta;
    if (alpha != 1)
        for (int64_t i = 0; i < count; i++) sums[i] *= alpha;
    if (job->beta != 0) {
        dp_convert_block(dp_dense_block(spare, compute, part->columns), part->c, part->rows,
                         part->columns);
        for (int64_t i = 0; i < count; i++) sums[i] += beta * spare[i];
    }
    dp_convert_block(part->c, dp_dense_block(sums, compute, part->columns), part->rows,
                     part->columns);
}

DP_INLINE void NAME(gemv_tile)(const gemv_job *job, const tile *part, dp_dtype dtype) {
    const int64_t room = BUFFER_BYTES / sizeof(REAL);
    REAL *sums = __builtin_assume_aligned(part->workspace, 64), *packed_a = sums + room;
    memset(sums, 0, (size_t)(part->rows * part->columns) * sizeof(REAL));
    const int64_t max_depth = room / part->rows / LANES * LANES;
    for (int64_t done = 0; done < job->k; done += max_depth) {
        const int64_t depth = dp_min_i64(job->k - done, max_depth);
        dp_convert_block(dp_dense_block(packed_a, dp_compute_dtype(dtype), depth),
                         dp_block_at(part->a, 0, 0, done), part->rows, depth);
        const dp_submatrix b = dp_block_at(part->b, 0, done, 0);
        if (job->reads_columns) NAME(gemv_dot)(sums, packed_a, b, part, depth, dtype);
        else NAME(gemv_axpy)(sums, packed_a, b, part, depth, dtype);
    }
    NAME(epilogue)(job, part, sums, packed_a);
}

#undef REAL
#undef NAME
