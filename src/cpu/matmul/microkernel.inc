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
    UNROLLED
    for (int v = 0; v < vectors; v++)
        b_row[v] = ((const VECTOR *)(b[v - v % PER_PANEL] + b_offset))[v % PER_PANEL];
    UNROLLED
    for (int row = 0; row < rows; row++) {
        const VECTOR a_element = NAME(splat)(*(const REAL *)(a[row] + a_offset));
        UNROLLED
        for (int v = 0; v < vectors; v++) MULTIPLY_ADD(sums[row][v], a_element, b_row[v]);
    }
}

/* Adds a's rows from `first_row` on, times b's columns from `column` on, to `sums`. A microtile at
 * the lower edge is computed whole, by repeating the last row. */
TARGET DP_INLINE void NAME(accumulate)(VECTOR (*sums)[NR_VECTORS], const dp_gemm_block *block,
                                       int64_t first_row, int64_t column, int rows, int vectors,
                                       bool fetches_b) {
    const char *a[MR], *b[NR_VECTORS];
    const char *a_row = block->a.data + first_row * block->a.row_stride;
    UNROLLED
    for (int row = 0; row < rows; row++) {
        if (row > 0 && first_row + row < block->rows) a_row += block->a.row_stride;
        a[row] = a_row;
        OPAQUE(a[row]);
    }
    const size_t bytes = column * sizeof(REAL);
    const char *panel =
        block->b.data + bytes / DP_PANEL_BYTES * block->b.panel_stride + bytes % DP_PANEL_BYTES;
    UNROLLED
    for (int v = 0; v < vectors; v += PER_PANEL, panel += block->b.panel_stride) {
        b[v] = panel;
        OPAQUE(b[v]);
    }

    const int64_t a_step = block->a.column_stride, b_step = block->b.row_stride;
    int64_t a_offset = 0, b_offset = 0, left = block->depth;
    /* Most work is in whole microtiles, with dense rows of a and a packed b. Their loop is
     * unrolled. Each also prefetches its share of the next MR rows of a, or else of the next block
     * of b; see Note [Prefetching]. */
    if (IS_FLOATING && rows == MR && vectors == NR_VECTORS && a_step == sizeof(REAL) &&
        b_step == DP_PANEL_BYTES) {
        enum { UNROLL = 4 };
        const int64_t next =
            fetches_b ? block->next_b + first_row / MR * SHARE * block->b.panel_stride
                      : (first_row + MR + column / NR * SHARE % MR) * block->a.row_stride;
        for (const int64_t b_end = left / UNROLL * UNROLL * DP_PANEL_BYTES; b_offset != b_end;) {
            UNROLLED
            for (int64_t i = 0; i < UNROLL; i++) {
                const int64_t a_at = a_offset + i * (int64_t)sizeof(REAL);
                NAME(rank_1_update)(sums, a, a_at, b, b_offset + i * DP_PANEL_BYTES, rows, vectors);
            }
            UNROLLED
            for (int64_t i = 0; i < SHARE; i++) {
                if (fetches_b)
                    dp_prefetch_to_l2(block->b.data, next + i * block->b.panel_stride + b_offset,
                                      UNROLL);
                else dp_prefetch_to_l2(block->a.data, next + i * block->a.row_stride + a_offset, 1);
            }
            a_offset += UNROLL * sizeof(REAL);
            b_offset += (int64_t)UNROLL * DP_PANEL_BYTES;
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
}

/* Computes the first `height` rows of the microtile at `first_row` and `column`. `rows` and
 * `vectors` are constants, so that the sums stay in registers until they go to c. */
TARGET DP_INLINE void NAME(microkernel)(const dp_gemm_block *block, int64_t first_row,
                                        int64_t height, int64_t column, int rows, int vectors,
                                        bool fetches_b) {
    VECTOR sums[MR][NR_VECTORS];
    const int64_t c_offset = first_row * block->c.pitch + column * (int64_t)sizeof(REAL);
    UNROLLED
    for (int row = 0; row < rows; row++) {
        if (vectors > 1)
            dp_prefetch(block->c.data, c_offset + row * block->c.pitch,
                        (int64_t)vectors * VECTOR_BYTES);
        UNROLLED
        for (int v = 0; v < vectors; v++) sums[row][v] = (VECTOR){0};
    }
    NAME(accumulate)(sums, block, first_row, column, rows, vectors, fetches_b);

    const REAL alpha = NAME(from_number)(block->alpha), beta = NAME(from_number)(block->beta);
    const dp_span_2d c = block->c, addend = block->addend;
    const int64_t last_lanes = block->columns - column - (vectors - 1) * LANES;
    UNROLLED
    for (int row = 0; row < rows; row++) {
        if (row >= height) break;
        char *to = c.data + c_offset + row * c.pitch;
        const int64_t added = (first_row + row) * addend.pitch + column * (int64_t)sizeof(REAL);
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            const int64_t lanes = v == vectors - 1 ? last_lanes : LANES;
            VECTOR result = alpha * sums[row][v];
            if (addend.data)
                result += beta * NAME(load_first)(addend.data + added + v * VECTOR_BYTES, lanes);
            NAME(store_first)(to + v * VECTOR_BYTES, result, lanes);
        }
    }
}

/* Each microkernel is a function of its own, and so has all the registers. */
_Static_assert(MR == 6, "the microkernels have 6 rows or 4");
#define MICROKERNEL(rows, vectors) NAME(microkernel_##rows##x##vectors)
#define DEFINE_MICROKERNEL(rows, vectors)                                                          \
    TARGET static void MICROKERNEL(rows, vectors)(const dp_gemm_block *restrict block,             \
                                                  int64_t row, int64_t height, int64_t column) {   \
        NAME(microkernel)(block, row, height, column, rows, vectors, false);                       \
    }
DEFINE_MICROKERNEL(6, 1)
DEFINE_MICROKERNEL(4, 1)
DEFINE_MICROKERNEL(6, 2)
DEFINE_MICROKERNEL(4, 2)
#if NR_VECTORS == 4
DEFINE_MICROKERNEL(6, 3)
DEFINE_MICROKERNEL(6, 4)
DEFINE_MICROKERNEL(4, 4)
#endif

/* Where a microtile is several panels wide, it computes faster than the hardware can fetch a packed
 * b from memory. So the first rows of a block that is one microtile wide prefetch the next block.
 */
TARGET static void NAME(fetching_microkernel)(const dp_gemm_block *restrict block, int64_t row) {
    NAME(microkernel)(block, row, MR, 0, MR, NR_VECTORS, true);
}

static void NAME(macrokernel)(const dp_gemm_block *restrict block) {
    static void (*const microkernels[][2])(const dp_gemm_block *, int64_t, int64_t, int64_t) = {
        {MICROKERNEL(6, 1), MICROKERNEL(4, 1)},
        {MICROKERNEL(6, 2), MICROKERNEL(4, 2)},
#if NR_VECTORS == 4
        {MICROKERNEL(6, 3), MICROKERNEL(6, 3)},
        {MICROKERNEL(6, 4), MICROKERNEL(4, 4)},
#endif
    };
    const int64_t last = (block->columns - 1) & -NR;
    const size_t last_vector = (size_t)(block->columns - 1 - last) / LANES;
    for (int64_t row = 0, height; row < block->rows; row += height) {
        /* One or two microtiles of 4 rows make any even number of rows fit. */
        const int64_t left = block->rows - row;
        const bool is_short = left <= 4 || (left > MR && left <= 8);
        height = dp_min_i64(left, is_short ? 4 : MR);
        if (PER_PANEL == 1 && block->next_b && block->columns == NR && height == MR &&
            row < (int64_t)MR * NR_VECTORS / SHARE) {
            NAME(fetching_microkernel)(block, row);
            continue;
        }
        for (int64_t column = 0; column < last; column += NR)
            microkernels[NR_VECTORS - 1][is_short](block, row, height, column);
        microkernels[last_vector][is_short](block, row, height, last);
    }
}
