/* The loops of matrix_panels.c, for each compute type and instruction set in turn. The includer
 * defines REAL, NAME(stem), TARGET, VECTOR_BYTES, PANEL_DEPTH, and PATCH_VECTORS as a patch's
 * greatest width. */

#define VECTOR NAME(vector)
#define LANES (VECTOR_BYTES / (int64_t)sizeof(REAL))
#define COLUMNS (PATCH_VECTORS * LANES)

typedef REAL VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));

/* `rows` and `vectors` are constants, so that the sums are registers. A patch at the lower edge is
 * computed whole, from a's last row again. */
TARGET DP_INLINE void NAME(sum_patch)(VECTOR (*totals)[PATCH_VECTORS], const strip *part, dp_grid b,
                                      int64_t first_row, int rows, int vectors) {
    VECTOR sums[PATCH_ROWS][PATCH_VECTORS];
    const char *a[PATCH_ROWS];
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
        a[row] = part->a.data + dp_min_i64(first_row + row, part->rows - 1) * part->a.row_stride;
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) sums[row][v] = (VECTOR){0};
    }
    const int64_t step = part->a.column_stride, depth = part->depth;
    for (int64_t i = 0; i < depth; i++) {
        const VECTOR *terms = (const VECTOR *)(b.data + i * b.pitch);
#pragma GCC unroll 6
        for (int row = 0; row < rows; row++) {
            const REAL factor = *(const REAL *)(a[row] + i * step);
#pragma GCC unroll 4
            for (int v = 0; v < vectors; v++) sums[row][v] += factor * terms[v];
        }
    }
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) {
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) totals[row][v] = sums[row][v];
    }
}

/* One row of c = alpha * totals + beta * addend. */
TARGET DP_INLINE void NAME(store_row)(const strip *part, int64_t row, const VECTOR *totals,
                                      int64_t columns) {
    const REAL alpha = (REAL)part->alpha, beta = (REAL)part->beta;
    const dp_grid added = part->addend;
    const REAL *addend = added.data ? (REAL *)(added.data + row * added.pitch) : NULL;
    REAL *c = (REAL *)(part->c.data + row * part->c.pitch);
    int64_t i = 0;
#pragma GCC unroll 4
    for (int v = 0; v < PATCH_VECTORS; v++, i += LANES) {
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

/* The strip's part of b, as rows of whole vectors. If it is that already, and no more spread out
 * than a panel, it is used where it lies. */
TARGET DP_INLINE dp_grid NAME(pack)(VECTOR *panel, const strip *part, int64_t vectors) {
    const dp_submatrix b = part->b;
    const int64_t depth = part->depth, columns = part->columns, whole = columns / LANES;
    const dp_grid packed = {(char *)panel, vectors * VECTOR_BYTES};
    const bool has_rows = b.column_stride == sizeof(REAL);
    if (has_rows && whole == vectors && depth * b.row_stride <= PANEL_BYTES)
        return (dp_grid){b.data, b.row_stride};
    for (int64_t i = 0; whole < vectors && i < depth; i++) panel[i * vectors + whole] = (VECTOR){0};
    if (!has_rows) {
        dp_cpu_transpose(packed, (dp_grid){b.data, b.column_stride}, depth, columns, sizeof(REAL));
        return packed;
    }
    for (int64_t i = 0; i < depth; i++, panel += vectors) {
        const char *row = b.data + i * b.row_stride;
        dp_prefetch(row, ROWS_AHEAD * b.row_stride, packed.pitch);
#pragma GCC unroll 4
        for (int v = 0; v < PATCH_VECTORS; v++)
            if (v < whole) panel[v] = ((const VECTOR *)row)[v];
        if (whole < vectors)
            memcpy(panel + whole, row + whole * VECTOR_BYTES, columns % LANES * sizeof(REAL));
    }
    return packed;
}

/* A patch of full width and a constant height, whose sums go straight from their registers to c. */
TARGET DP_INLINE void NAME(multiply_whole_patch)(const strip *part, dp_grid b, int64_t first,
                                                 int rows) {
    VECTOR totals[PATCH_ROWS][PATCH_VECTORS];
    for (int row = 0; row < rows; row++)
        dp_prefetch(part->c.data, (first + row) * part->c.pitch, COLUMNS * sizeof(REAL));
    NAME(sum_patch)(totals, part, b, first, rows, PATCH_VECTORS);
#pragma GCC unroll 6
    for (int row = 0; row < rows; row++) NAME(store_row)(part, first + row, totals[row], COLUMNS);
}

TARGET DP_INLINE void NAME(multiply_edge_patch)(const strip *part, dp_grid b, int64_t first,
                                                int64_t vectors) {
    _Alignas(DP_CACHE_LINE) VECTOR totals[PATCH_ROWS][PATCH_VECTORS];
    const int64_t end = dp_min_i64(first + PATCH_ROWS, part->rows);
    for (int64_t row = first; vectors > 1 && row < end; row++)
        dp_prefetch(part->c.data, row * part->c.pitch, vectors * VECTOR_BYTES);
    if (vectors == 1) NAME(sum_patch)(totals, part, b, first, PATCH_ROWS, 1);
#if PATCH_VECTORS == 4
    else if (vectors == 2) NAME(sum_patch)(totals, part, b, first, PATCH_ROWS, 2);
    else if (vectors == 3) NAME(sum_patch)(totals, part, b, first, PATCH_ROWS, 3);
#endif
    else NAME(sum_patch)(totals, part, b, first, PATCH_ROWS, PATCH_VECTORS);
    for (int64_t row = first; row < end; row++)
        NAME(store_row)(part, row, totals[row - first], part->columns);
}

TARGET static void NAME(multiply_strip)(const strip *restrict part, void *restrict panel) {
    _Static_assert(sizeof(VECTOR) * PATCH_VECTORS * PANEL_DEPTH <= DP_WORKSPACE_BYTES,
                   "the panel is a workspace");
    const int64_t vectors = (part->columns + LANES - 1) / LANES;
    const dp_grid b = NAME(pack)(panel, part, vectors);
    for (int64_t first = 0, height; first < part->rows; first += height) {
        const int64_t left = part->rows - first;
        const bool is_wide = part->columns == COLUMNS;
        const bool is_low = is_wide && (left == LOW_PATCH_ROWS || left == 2L * LOW_PATCH_ROWS);
        height = is_low ? LOW_PATCH_ROWS : PATCH_ROWS;
        if (is_low) NAME(multiply_whole_patch)(part, b, first, LOW_PATCH_ROWS);
        else if (is_wide && left >= height) NAME(multiply_whole_patch)(part, b, first, PATCH_ROWS);
        else NAME(multiply_edge_patch)(part, b, first, vectors);
    }
}

static const strip_kernel NAME(kernel) = {NAME(multiply_strip), COLUMNS, PANEL_DEPTH};

#undef REAL
#undef NAME
#undef VECTOR
#undef LANES
#undef COLUMNS
