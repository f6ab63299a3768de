/* The gemm microkernel of packed.c and the loops around it, included once for each compute type and
 * instruction set. The including file defines REAL, NAME(stem), TARGET, VECTOR_BYTES, KC, and
 * NR_VECTORS, which is the width of a microtile in vectors. */

#define VECTOR NAME(vector)
#define LANES (VECTOR_BYTES / (int64_t)sizeof(REAL))
#define NR (NR_VECTORS * LANES)

typedef REAL VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));

/* Computes one microtile of a @ b. `rows` and `vectors` are constants, so that the sums stay in
 * registers. A microtile at the lower edge is computed whole, by repeating the last row of a. */
TARGET DP_INLINE void NAME(microkernel)(VECTOR (*totals)[NR_VECTORS], const gemm_block *block,
                                        dp_span_2d b, int64_t first_row, int rows, int vectors) {
    VECTOR sums[MR][NR_VECTORS];
    const char *a[MR];
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
        a[row] = block->a.data + dp_min_i64(first_row + row, block->rows - 1) * block->a.row_stride;
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) sums[row][v] = (VECTOR){0};
    }
    const int64_t step = block->a.column_stride, depth = block->depth;
    for (int64_t i = 0; i < depth; i++) {
        const VECTOR *b_row = (const VECTOR *)(b.data + i * b.pitch);
#pragma GCC unroll 6
        for (int row = 0; row < rows; row++) {
            const REAL a_element = *(const REAL *)(a[row] + i * step);
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++) sums[row][v] += a_element * b_row[v];
        }
    }
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) totals[row][v] = sums[row][v];
    }
}

/* One row of c = alpha * totals + beta * addend. */
TARGET DP_INLINE void NAME(store_row)(const gemm_block *block, int64_t row, const VECTOR *totals,
                                      int64_t columns) {
    const REAL alpha = (REAL)block->alpha, beta = (REAL)block->beta;
    const dp_span_2d added = block->addend;
    const REAL *addend = added.data ? (REAL *)(added.data + row * added.pitch) : NULL;
    REAL *c = (REAL *)(block->c.data + row * block->c.pitch);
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

/* Packs the block's part of b into a panel, as rows of whole vectors. If b has that layout already,
 * and spans no more memory than a panel, b is used in place. */
TARGET DP_INLINE dp_span_2d NAME(pack_b)(VECTOR *panel, const gemm_block *block, int64_t vectors) {
    const dp_submatrix b = block->b;
    const int64_t depth = block->depth, columns = block->columns, whole = columns / LANES;
    const dp_span_2d packed = {(char *)panel, vectors * VECTOR_BYTES};
    const bool has_rows = b.column_stride == sizeof(REAL);
    if (has_rows && whole == vectors && depth * b.row_stride <= PANEL_BYTES)
        return (dp_span_2d){b.data, b.row_stride};
    for (int64_t i = 0; whole < vectors && i < depth; i++) panel[i * vectors + whole] = (VECTOR){0};
    if (!has_rows) {
        dp_cpu_transpose(packed, (dp_span_2d){b.data, b.column_stride}, depth, columns,
                         sizeof(REAL));
        return packed;
    }
    for (int64_t i = 0; i < depth; i++, panel += vectors) {
        const char *row = b.data + i * b.row_stride;
        dp_prefetch(row, ROWS_AHEAD * b.row_stride, packed.pitch);
#pragma GCC unroll 4
        for (int v = 0; v < NR_VECTORS; v++)
            if (v < whole) panel[v] = ((const VECTOR *)row)[v];
        if (whole < vectors)
            memcpy(panel + whole, row + whole * VECTOR_BYTES, columns % LANES * sizeof(REAL));
    }
    return packed;
}

/* A microtile of full width and constant height, whose sums go straight from registers to c. */
TARGET DP_INLINE void NAME(full_microtile)(const gemm_block *block, dp_span_2d b, int64_t first,
                                           int rows) {
    VECTOR totals[MR][NR_VECTORS];
    for (int row = 0; row < rows; row++)
        dp_prefetch(block->c.data, (first + row) * block->c.pitch, NR * sizeof(REAL));
    NAME(microkernel)(totals, block, b, first, rows, NR_VECTORS);
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) NAME(store_row)(block, first + row, totals[row], NR);
}

TARGET DP_INLINE void NAME(edge_microtile)(const gemm_block *block, dp_span_2d b, int64_t first,
                                           int64_t vectors) {
    _Alignas(DP_CACHE_LINE) VECTOR totals[MR][NR_VECTORS];
    const int64_t end = dp_min_i64(first + MR, block->rows);
    for (int64_t row = first; vectors > 1 && row < end; row++)
        dp_prefetch(block->c.data, row * block->c.pitch, vectors * VECTOR_BYTES);
    if (vectors == 1) NAME(microkernel)(totals, block, b, first, MR, 1);
#if NR_VECTORS == 4
    else if (vectors == 2) NAME(microkernel)(totals, block, b, first, MR, 2);
    else if (vectors == 3) NAME(microkernel)(totals, block, b, first, MR, 3);
#endif
    else NAME(microkernel)(totals, block, b, first, MR, NR_VECTORS);
    for (int64_t row = first; row < end; row++)
        NAME(store_row)(block, row, totals[row - first], block->columns);
}

TARGET static void NAME(macrokernel)(const gemm_block *restrict block, void *restrict panel) {
    _Static_assert(sizeof(VECTOR) * NR_VECTORS * KC <= DP_WORKSPACE_BYTES,
                   "the panel is a workspace");
    const int64_t vectors = (block->columns + LANES - 1) / LANES;
    const dp_span_2d b = NAME(pack_b)(panel, block, vectors);
    for (int64_t first = 0, height; first < block->rows; first += height) {
        const int64_t left = block->rows - first;
        const bool is_wide = block->columns == NR;
        const bool is_short = is_wide && (left == SHORT_MR || left == 2L * SHORT_MR);
        height = is_short ? SHORT_MR : MR;
        if (is_short) NAME(full_microtile)(block, b, first, SHORT_MR);
        else if (is_wide && left >= height) NAME(full_microtile)(block, b, first, MR);
        else NAME(edge_microtile)(block, b, first, vectors);
    }
}

static const gemm_kernel NAME(kernel) = {NAME(macrokernel), NR, KC};

#undef REAL
#undef NAME
#undef VECTOR
#undef LANES
#undef NR
