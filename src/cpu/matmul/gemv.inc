/* The loops of gemv; a part of kernels_of_type.inc.
 *
 * They read b once, two vectors at a time, along whichever dimension is adjacent. They read STREAMS
 * lines side by side, taken from equal parts of b. If b is contiguous, each stream is then one long
 * run of memory, which the hardware prefetcher follows best. One stream alone is a quarter slower.
 */
#define STREAMS DP_GEMV_STREAMS
#define PAIR (2 * LANES)

/* 16-bit floats are prefetched. Widening them fills the reorder buffer, so the processor does not
 * load far enough ahead by itself. */
#define GEMV_BYTES_AHEAD 512

/* The cheapest way to widen bfloat16 is a shift for the even elements and a mask for the odd ones.
 * So such a pair holds the even elements and then the odd ones, and any other pair is in order. */
TARGET DP_INLINE void NAME(load_pair)(VECTOR *pair, const char *elements, dp_dtype dtype) {
    typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES), aligned(2), may_alias));
    if (dtype != COMPUTE) dp_prefetch_line(elements, GEMV_BYTES_AHEAD);
    if (dtype == DP_BF16) {
        words both = *(const words *)elements;
#ifdef KEEP_IN_REGISTER
        KEEP_IN_REGISTER(both);
#endif
        pair[0] = (VECTOR)(both << 16), pair[1] = (VECTOR)(both & 0xffff0000);
    } else {
        pair[0] = NAME(load)(elements, dtype);
        pair[1] = NAME(load)(elements + LANES * dp_element_size(dtype), dtype);
    }
}

/* Puts a pair into the order of bfloat16's pairs, or back. Each compiler has its own way to make
 * shuffles of this. */
TARGET DP_INLINE void NAME(reorder_pair)(VECTOR *pair, bool splits) {
    typedef __typeof__((pair[0] < pair[1])[0]) indices __attribute__((vector_size(VECTOR_BYTES)));
    const VECTOR old[2] = {pair[0], pair[1]};
    UNROLLED
    for (int half = 0; half < 2; half++) {
        indices from = {0};
        UNROLLED
        for (int i = 0; i < LANES; i++)
            from[i] = splits ? 2 * i + half : (i % 2 * 2 + half) * (int)LANES / 2 + i / 2;
#ifdef __clang__
        UNROLLED
        for (int i = 0; i < LANES; i++) pair[half][i] = old[from[i] / LANES][from[i] % LANES];
#else
        pair[half] = __builtin_shuffle(old[0], old[1], from);
#endif
    }
}

TARGET DP_INLINE void NAME(reorder)(REAL *row, int64_t rows, int64_t length, bool splits) {
    for (; rows > 0; rows--, row += length)
        for (int64_t i = 0; i + PAIR <= length; i += PAIR)
            NAME(reorder_pair)((VECTOR *)(row + i), splits);
}

TARGET DP_INLINE REAL NAME(horizontal_sum)(VECTOR vector) {
    typedef REAL part __attribute__((vector_size(16)));
    const union {
        VECTOR whole;
        part parts[VECTOR_BYTES / 16];
    } split = {vector};
    part sums = split.parts[0];
    UNROLLED
    for (int i = 1; i < VECTOR_BYTES / 16; i++) sums += split.parts[i];
    REAL sum = sums[0];
    UNROLLED
    for (size_t i = 1; i < sizeof sums / sizeof sum; i++) sum += sums[i];
    return sum;
}

/* Adds to each row of the sums its dot products with `count` columns of b, which are `apart` from
 * each other. `count` is a constant, and the last column repeats if there are too few. */
TARGET DP_INLINE void NAME(dots)(dp_gemv_block block, int64_t first, int64_t apart, int count,
                                 dp_dtype dtype) {
    const int64_t size = dp_element_size(dtype), depth = block.depth, paired = depth / PAIR * PAIR;
    const int second = count == 1; /* a column by itself has a sum for each vector of the pair */
    const char *lines[STREAMS];
    UNROLLED
    for (int line = 0; line < count; line++)
        lines[line] = block.b.data +
                      dp_min_i64(first + line * apart, block.columns - 1) * block.b.column_stride;
    for (int64_t row = 0; row < block.rows; row++) {
        const REAL *x = (REAL *)block.x + row * depth;
        VECTOR sums[STREAMS];
        UNROLLED
        for (int line = 0; line < count + second; line++) sums[line] = (VECTOR){0};
        for (int64_t i = 0; i != paired; i += PAIR) {
            const VECTOR low = *(const VECTOR *)(x + i), high = *(const VECTOR *)(x + i + LANES);
            UNROLLED
            for (int line = 0; line < count; line++) {
                VECTOR pair[2];
                NAME(load_pair)(pair, lines[line] + i * size, dtype);
                MULTIPLY_ADD(sums[line], low, pair[0]);
                MULTIPLY_ADD(sums[line + second], high, pair[1]);
            }
        }
        if (second) sums[0] += sums[1];
        const int64_t whole = depth / LANES * LANES;
        REAL dots[STREAMS];
        UNROLLED
        for (int line = 0; line < count; line++) {
            if (whole > paired)
                MULTIPLY_ADD(sums[line], *(const VECTOR *)(x + paired),
                             NAME(load)(lines[line] + paired * size, dtype));
            dots[line] = whole ? NAME(horizontal_sum)(sums[line]) : 0;
        }
        for (int64_t i = whole; i < depth; i++) {
            UNROLLED
            for (int line = 0; line < count; line++)
                dots[line] += x[i] * NAME(load_element)(lines[line] + i * size, dtype);
        }
        UNROLLED
        for (int line = 0; line < count; line++)
            if (first + line * apart < block.columns)
                ((REAL *)block.sums)[row * block.columns + first + line * apart] += dots[line];
    }
}

TARGET DP_INLINE void NAME(gemv_dot_of)(dp_gemv_block block, dp_dtype dtype) {
    if (dtype == DP_BF16) NAME(reorder)(block.x, block.rows, block.depth, true);
    if (block.is_one_column) {
        NAME(dots)(block, 0, 0, 1, dtype);
        return;
    }
    const int64_t part = dp_divide_up(block.columns, STREAMS);
    for (int64_t first = 0; first < part; first++) NAME(dots)(block, first, part, STREAMS, dtype);
}

/* Adds `count` scaled rows of b, which are `apart` from each other, to each row of the sums.
 * `count` is a constant. */
TARGET DP_INLINE void NAME(axpy)(dp_gemv_block block, int64_t first, int64_t apart, int count,
                                 dp_dtype dtype) {
    const int64_t size = dp_element_size(dtype);
    for (int64_t row = 0; row < block.rows; row++) {
        REAL x[STREAMS], *sums = (REAL *)block.sums + row * block.columns;
        const char *lines[STREAMS];
        UNROLLED
        for (int line = 0; line < count; line++) {
            x[line] = ((REAL *)block.x)[row * block.depth + first + line * apart];
            lines[line] = block.b.data + (first + line * apart) * block.b.row_stride;
        }
        int64_t i = 0;
        for (const int64_t paired = block.columns / PAIR * PAIR; i != paired; i += PAIR) {
            VECTOR *both = (VECTOR *)(sums + i), low = both[0], high = both[1];
            UNROLLED
            for (int line = 0; line < count; line++) {
                VECTOR pair[2];
                NAME(load_pair)(pair, lines[line] + i * size, dtype);
                MULTIPLY_ADD(low, NAME(splat)(x[line]), pair[0]);
                MULTIPLY_ADD(high, NAME(splat)(x[line]), pair[1]);
            }
            both[0] = low, both[1] = high;
        }
        if (i + LANES <= block.columns) {
            VECTOR sum = *(VECTOR *)(sums + i);
            UNROLLED
            for (int line = 0; line < count; line++)
                MULTIPLY_ADD(sum, NAME(splat)(x[line]), NAME(load)(lines[line] + i * size, dtype));
            *(VECTOR *)(sums + i) = sum;
            i += LANES;
        }
        for (; i < block.columns; i++) {
            REAL sum = x[0] * NAME(load_element)(lines[0] + i * size, dtype);
            UNROLLED
            for (int line = 1; line < count; line++)
                sum += x[line] * NAME(load_element)(lines[line] + i * size, dtype);
            sums[i] += sum;
        }
    }
}

TARGET DP_INLINE void NAME(gemv_axpy_of)(dp_gemv_block block, dp_dtype dtype) {
    if (dtype == DP_BF16) NAME(reorder)(block.sums, block.rows, block.columns, true);
    const int64_t part = block.depth / STREAMS;
    for (int64_t first = 0; first < part; first++) NAME(axpy)(block, first, part, STREAMS, dtype);
    for (int64_t i = part * STREAMS; i < block.depth; i++) NAME(axpy)(block, i, 0, 1, dtype);
    if (dtype == DP_BF16) NAME(reorder)(block.sums, block.rows, block.columns, false);
}

/* A packed b is read several panels at a time, whose sums stay in registers. */
TARGET DP_INLINE void NAME(gemv_panels_of)(dp_gemv_block block, dp_dtype dtype) {
    enum { COUNT = PER_PANEL > 2 ? STREAMS / 2 : STREAMS, WIDTH = PER_PANEL * LANES };
    const int64_t size = dp_element_size(dtype);
    const int64_t panels = dp_divide_up(block.columns, WIDTH), part = dp_divide_up(panels, COUNT);
    for (int64_t number = 0; number < part * block.rows; number++) {
        const int64_t first = number / block.rows, row = number % block.rows;
        const REAL *x = (REAL *)block.x + row * block.depth;
        const char *lines[COUNT]; /* the last panel repeats if there are too few */
        VECTOR sums[COUNT * PER_PANEL] = {0};
        UNROLLED
        for (int line = 0; line < COUNT; line++)
            lines[line] =
                block.b.data + dp_min_i64(first + line * part, panels - 1) * block.panel_stride;
        for (int64_t i = 0; i < block.depth; i++) {
            UNROLLED
            for (int v = 0; v < COUNT * PER_PANEL; v++) {
                const char *elements =
                    lines[v / PER_PANEL] + (i * WIDTH + v % PER_PANEL * LANES) * size;
                if (dtype != COMPUTE && v % PER_PANEL == 0)
                    dp_prefetch_line(elements, GEMV_BYTES_AHEAD);
                MULTIPLY_ADD(sums[v], NAME(splat)(x[i]), NAME(load)(elements, dtype));
            }
        }
        UNROLLED
        for (int v = 0; v < COUNT * PER_PANEL; v++) {
            const int64_t column = (first + v / PER_PANEL * part) * WIDTH + v % PER_PANEL * LANES;
            const int64_t count = block.columns - column;
            if (count <= 0) continue;
            char *to = (char *)((REAL *)block.sums + row * block.columns + column);
            NAME(store_first)(to, NAME(load_first)(to, count) + sums[v], count);
        }
    }
}

TARGET static void NAME(gemv_panels)(const dp_gemv_block *block) {
    WITH_DTYPE(block->b.dtype, NAME(gemv_panels_of), *block);
}

TARGET static void NAME(gemv_dot)(const dp_gemv_block *block) {
    WITH_DTYPE(block->b.dtype, NAME(gemv_dot_of), *block);
}

TARGET static void NAME(gemv_axpy)(const dp_gemv_block *block) {
    WITH_DTYPE(block->b.dtype, NAME(gemv_axpy_of), *block);
}

TARGET static void NAME(scale_and_add)(void *sums, const void *addend, int64_t count,
                                       dp_number alpha, dp_number beta) {
    REAL *sum = sums;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) sum[i] *= NAME(from_number)(alpha);
    if (!addend) return;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        sum[i] += NAME(from_number)(beta) * ((const REAL *)addend)[i];
}
