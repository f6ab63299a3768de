/* The gemm microkernel and the two loops around it; a part of kernels_of_type.inc.
 *
 * The microkernel sums a microtile of c, MR rows by NR columns, in registers. Each vector of b that
 * it loads serves MR multiplications, and each element of a serves a row of the microtile. The
 * elements of a are loaded singly, so a may have any strides. Its MR rows stay in the L1 cache
 * while the panels of b stream past from the L2 cache, and c is written along its rows. */

/* Hides where a value came from. Each load of the microkernel is then a base plus an offset, all in
 * registers; left alone, GCC rearranges those sums, and spills. */
#define OPAQUE(value) __asm__("" : "+r"(value))

/* Adds the outer product of the column of a and the row of b that are at these offsets. */
TARGET DP_INLINE void NAME(rank_1_update)(VECTOR (*sums)[NR_VECTORS], const char *const *a,
                                          int64_t a_offset, const char *const *b, int64_t b_offset,
                                          int rows, int vectors) {
    VECTOR b_row[NR_VECTORS];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; v++)
        b_row[v] = ((const VECTOR *)(b[v - v % PER_PANEL] + b_offset))[v % PER_PANEL];
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
        const VECTOR a_element = NAME(splat)(*(const REAL *)(a[row] + a_offset));
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) MULTIPLY_ADD(sums[row][v], a_element, b_row[v]);
    }
}

/* Computes the microtile of a @ b at `corner`. `rows` and `vectors` are constants, so that the sums
 * stay in registers. A microtile at the lower edge is computed whole, by repeating the last row. */
TARGET DP_INLINE void NAME(microkernel)(VECTOR (*totals)[NR_VECTORS], const dp_gemm_block *block,
                                        dp_tile corner, int rows, int vectors) {
    VECTOR sums[MR][NR_VECTORS];
    const char *a[MR], *b[NR_VECTORS];
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
        a[row] =
            block->a.data + dp_min_i64(corner.row + row, block->rows - 1) * block->a.row_stride;
        OPAQUE(a[row]);
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) sums[row][v] = (VECTOR){0};
    }
    const size_t first = corner.column * sizeof(REAL);
    const char *panel =
        block->b.data + first / DP_PANEL_BYTES * block->b.panel_stride + first % DP_PANEL_BYTES;
#pragma GCC unroll 4
    for (int v = 0; v < vectors; v += PER_PANEL, panel += block->b.panel_stride) {
        b[v] = panel;
        OPAQUE(b[v]);
    }

    const int64_t a_step = block->a.column_stride, b_step = block->b.row_stride;
    int64_t a_offset = 0, b_offset = 0, left = block->depth;
    /* Most work is in whole microtiles with dense rows of a, and a packed b. Their loop is
     * unrolled. Each of them also prefetches its share of the next MR rows of a; see Note
     * [Prefetching]. */
    if (COMPUTE != DP_I64 && rows == MR && vectors == NR_VECTORS && a_step == sizeof(REAL) &&
        b_step == DP_PANEL_BYTES) {
        enum { UNROLL = 4, SHARE = NR_VECTORS / 2 };
        const int64_t next_row = corner.row + MR + corner.column / NR * SHARE % MR;
        const int64_t next = next_row * block->a.row_stride;
        for (const int64_t b_end = left / UNROLL * UNROLL * DP_PANEL_BYTES; b_offset != b_end;) {
#pragma GCC unroll 4
            for (int64_t i = 0; i < UNROLL; i++) NAME(rank_1_update)
            (sums, a, a_offset + i * (int64_t)sizeof(REAL), b, b_offset + i * DP_PANEL_BYTES, rows,
             vectors);
#pragma GCC unroll 2
            for (int64_t i = 0; i < SHARE; i++)
                dp_prefetch_line_to_l2(block->a.data, next + i * block->a.row_stride + a_offset);
            a_offset += UNROLL * sizeof(REAL);
            b_offset += UNROLL * DP_PANEL_BYTES;
            OPAQUE(a_offset);
            OPAQUE(b_offset);
        }
        left %= UNROLL;
    }
    for (; left > 0; left--) {
        NAME(rank_1_update)(sums, a, a_offset, b, b_offset, rows, vectors);
        a_offset += a_step;
        b_offset += b_step;
        OPAQUE(a_offset);
        OPAQUE(b_offset);
    }
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) totals[row][v] = sums[row][v];
    }
}

/* One row of c = alpha * totals + beta * addend. */
TARGET DP_INLINE void NAME(store_row)(const dp_gemm_block *block, int64_t row, int64_t column,
                                      const VECTOR *totals, int64_t columns) {
    const REAL alpha = NAME(from_number)(block->alpha), beta = NAME(from_number)(block->beta);
    const dp_span_2d added = block->addend;
    const REAL *addend = added.data ? (REAL *)(added.data + row * added.pitch) + column : NULL;
    REAL *c = (REAL *)(block->c.data + row * block->c.pitch) + column;
    int64_t i = 0;
#pragma GCC unroll 4
    for (int v = 0; v < NR_VECTORS; v++, i += LANES) {
        if (i + LANES > columns) break;
        VECTOR result = alpha * totals[v];
        if (addend) result += beta * *(const VECTOR *)(addend + i);
        *(VECTOR *)(c + i) = result;
    }
    for (; i < columns; i++) {
        REAL result = alpha * ((const REAL *)totals)[i];
        if (addend) result += beta * addend[i];
        c[i] = result;
    }
}

/* A microtile of full width, whose sums go straight from registers to c. */
TARGET DP_INLINE void NAME(wide_microtile)(const dp_gemm_block *block, dp_tile tile, int rows) {
    VECTOR totals[MR][NR_VECTORS];
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++)
        dp_prefetch(block->c.data + tile.column * sizeof(REAL), (tile.row + row) * block->c.pitch,
                    NR * sizeof(REAL));
    NAME(microkernel)(totals, block, tile, rows, NR_VECTORS);
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++)
        if (row < tile.rows) NAME(store_row)(block, tile.row + row, tile.column, totals[row], NR);
}

TARGET DP_INLINE void NAME(narrow_microtile)(const dp_gemm_block *block, dp_tile tile) {
    _Alignas(DP_CACHE_LINE) VECTOR totals[MR][NR_VECTORS];
    if (tile.columns <= LANES) NAME(microkernel)(totals, block, tile, MR, 1);
#if NR_VECTORS == 4
    else if (tile.columns <= 2 * LANES) NAME(microkernel)(totals, block, tile, MR, 2);
    else if (tile.columns <= 3 * LANES) NAME(microkernel)(totals, block, tile, MR, 3);
#endif
    else NAME(microkernel)(totals, block, tile, MR, NR_VECTORS);
    for (int64_t row = 0; row < tile.rows; row++)
        NAME(store_row)(block, tile.row + row, tile.column, totals[row], tile.columns);
}

/* These are functions of their own, so that each microkernel has all the registers. */
#define MICROTILE(name)                                                                            \
    TARGET static __attribute__((noinline)) void NAME(name)(                                       \
        const dp_gemm_block *restrict block, int64_t row, int64_t rows, int64_t column)

MICROTILE(full_microtile) {
    NAME(wide_microtile)(block, (dp_tile){0, row, column, rows, NR}, MR);
}

MICROTILE(short_microtile) {
    NAME(wide_microtile)(block, (dp_tile){0, row, column, rows, NR}, SHORT_MR);
}

MICROTILE(last_microtile) {
    NAME(narrow_microtile)(block, (dp_tile){0, row, column, rows, block->columns - column});
}

static void NAME(macrokernel)(const dp_gemm_block *restrict block) {
    for (int64_t row = 0, rows; row < block->rows; row += rows) {
        const int64_t left = block->rows - row;
        const bool is_short = left <= SHORT_MR || (left > MR && left <= 2L * SHORT_MR);
        rows = dp_min_i64(left, is_short ? SHORT_MR : MR);
        int64_t column = 0;
        for (; column + NR <= block->columns; column += NR)
            (is_short ? NAME(short_microtile) : NAME(full_microtile))(block, row, rows, column);
        if (column < block->columns) NAME(last_microtile)(block, row, rows, column);
    }
}
