/* A tiled transpose in registers.
 *
 * A square block of elements is loaded as rows of 16 bytes, a vector that every processor has.
 * Interleaving the block's upper half with its lower half, log2(side) times, transposes the block.
 * So each load and each store moves a whole vector, where a gather would move one element. With
 * AVX2, elements of four bytes use a block of twice the side. */
#include "cpu/common/transpose.h"

#include "cpu/common/prefetch.h"
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { VECTOR_BYTES = 16, ROWS_AHEAD = 16 };

typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

/* The shuffle index for byte `i` of the low or high half of two interleaved vectors. */
#define INTERLEAVED(i, size, half)                                                                 \
    ((i) / (size) % 2 * VECTOR_BYTES + 8 * (half) + (i) / (2 * (size)) * (size) + (i) % (size))
#define FOUR(i, ...)                                                                               \
    INTERLEAVED(i, __VA_ARGS__), INTERLEAVED((i) + 1, __VA_ARGS__),                                \
        INTERLEAVED((i) + 2, __VA_ARGS__), INTERLEAVED((i) + 3, __VA_ARGS__)
#define ORDER(...)                                                                                 \
    FOUR(0, __VA_ARGS__), FOUR(4, __VA_ARGS__), FOUR(8, __VA_ARGS__), FOUR(12, __VA_ARGS__)
#ifdef __clang__
#define INTERLEAVE(a, b, size, half) __builtin_shufflevector(a, b, ORDER(size, half))
#else
#define INTERLEAVE(a, b, size, half) __builtin_shuffle(a, b, (vector){ORDER(size, half)})
#endif

/* Sets a pair of vectors to the elements of `a` and `b`, interleaved. */
DP_INLINE void interleave(vector *pair, vector a, vector b, int size) {
    switch (size) {
    case 1: pair[0] = INTERLEAVE(a, b, 1, 0), pair[1] = INTERLEAVE(a, b, 1, 1); break;
    case 2: pair[0] = INTERLEAVE(a, b, 2, 0), pair[1] = INTERLEAVE(a, b, 2, 1); break;
    case 4: pair[0] = INTERLEAVE(a, b, 4, 0), pair[1] = INTERLEAVE(a, b, 4, 1); break;
    default: pair[0] = INTERLEAVE(a, b, 8, 0), pair[1] = INTERLEAVE(a, b, 8, 1); break;
    }
}

DP_INLINE dp_span_2d offset_2d(dp_span_2d span, int64_t i, int64_t j, int size) {
    return (dp_span_2d){span.data + i * span.pitch + j * size, span.pitch};
}

DP_INLINE void transpose_block(dp_span_2d to, dp_span_2d from, int size) {
    const int64_t side = VECTOR_BYTES / size;
    vector rows[VECTOR_BYTES], interleaved[VECTOR_BYTES];
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) memcpy(&rows[i], from.data + i * from.pitch, VECTOR_BYTES);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctzll(side); round++) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < side / 2; i++)
            interleave(&interleaved[2 * i], rows[i], rows[side / 2 + i], size);
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++) rows[i] = interleaved[i];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) memcpy(to.data + i * to.pitch, &rows[i], VECTOR_BYTES);
}

typedef void block_transpose_function(dp_span_2d to, dp_span_2d from, int size);

/* The last block of a row or a column overlaps the block before it, so there is no remainder
 * loop. */
DP_INLINE void transpose_blocks(block_transpose_function *transpose_one, int64_t side,
                                dp_span_2d to, dp_span_2d from, int64_t rows, int64_t columns,
                                int size) {
    for (int64_t next_column = 0; next_column < columns; next_column += side) {
        const int64_t column = dp_min_i64(next_column, columns - side);
        for (int64_t next_row = 0; next_row < rows; next_row += side) {
            const int64_t row = dp_min_i64(next_row, rows - side);
            const dp_span_2d block = offset_2d(from, column, row, size);
            transpose_one(offset_2d(to, row, column, size), block, size);
            /* Prefetch once for each cache line, and only after using the line; see
             * Note [Prefetching]. */
            if ((next_row + side) * size % DP_CACHE_LINE != 0 && next_row + side < rows) continue;
#pragma GCC unroll 8
            for (int64_t next = ROWS_AHEAD; next < ROWS_AHEAD + side; next++)
                dp_prefetch_line(block.data, next * block.pitch);
        }
    }
}

DP_INLINE void transpose(dp_span_2d to, dp_span_2d from, int64_t rows, int64_t columns, int size) {
    const int64_t side = VECTOR_BYTES / size;
    if (rows >= side && columns >= side) {
        transpose_blocks(transpose_block, side, to, from, rows, columns, size);
        return;
    }
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            memcpy(offset_2d(to, row, column, size).data, offset_2d(from, column, row, size).data,
                   size);
}

#ifdef __x86_64__
enum { AVX2_SIDE = 8 };

/* AVX2 interleaves the two halves of a vector separately, and so transposes two 4x4 blocks at
 * once. */
DP_TARGET_AVX2 DP_INLINE void transpose_block_avx2(dp_span_2d to, dp_span_2d from, int size) {
#pragma GCC unroll 2
    for (int first = 0; first < AVX2_SIDE; first += 4) {
        __m256 rows[4];
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            rows[i] =
                _mm256_set_m128(_mm_loadu_ps((float *)offset_2d(from, i + 4, first, size).data),
                                _mm_loadu_ps((float *)offset_2d(from, i, first, size).data));
#pragma GCC unroll 2
        for (int round = 0; round < 2; round++) {
            const __m256 a = rows[0], b = rows[1], c = rows[2], d = rows[3];
            rows[0] = _mm256_unpacklo_ps(a, c), rows[1] = _mm256_unpackhi_ps(a, c);
            rows[2] = _mm256_unpacklo_ps(b, d), rows[3] = _mm256_unpackhi_ps(b, d);
        }
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            _mm256_storeu_ps((float *)offset_2d(to, first + i, 0, size).data, rows[i]);
    }
}

DP_TARGET_AVX2 static void transpose_avx2(dp_span_2d to, dp_span_2d from, int64_t rows,
                                          int64_t columns) {
    transpose_blocks(transpose_block_avx2, AVX2_SIDE, to, from, rows, columns, sizeof(float));
}
#endif

void dp_cpu_transpose(dp_span_2d to, dp_span_2d from, int64_t rows, int64_t columns, int64_t size) {
#ifdef __x86_64__
    if (size == 4 && dp_min_i64(rows, columns) >= AVX2_SIDE && dp_cpu_isa() >= DP_ISA_AVX2) {
        transpose_avx2(to, from, rows, columns);
        return;
    }
#endif
    switch (size) {
    case 1: transpose(to, from, rows, columns, 1); break;
    case 2: transpose(to, from, rows, columns, 2); break;
    case 4: transpose(to, from, rows, columns, 4); break;
    default: transpose(to, from, rows, columns, 8); break;
    }
}
