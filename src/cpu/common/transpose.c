/* Transposing in registers.
 *
 * A square of elements is loaded as rows of 16 bytes, a vector that every processor has. Zipping
 * its upper half with its lower half, once for each doubling of its side, turns it over. So each
 * load and each store moves a whole vector, where a gather would move one element. With
 * AVX2, elements of four bytes have a square of twice the side. */
#include "cpu/common/transpose.h"

#include "cpu/common/prefetch.h"
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { VECTOR_BYTES = 16, ROWS_AHEAD = 16 };

typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

/* Byte `i` of one half of the zip of two vectors, as an index into them both. */
#define ZIPPED(i, size, half)                                                                      \
    ((i) / (size) % 2 * VECTOR_BYTES + 8 * (half) + (i) / (2 * (size)) * (size) + (i) % (size))
#define FOUR(i, ...)                                                                               \
    ZIPPED(i, __VA_ARGS__), ZIPPED((i) + 1, __VA_ARGS__), ZIPPED((i) + 2, __VA_ARGS__),            \
        ZIPPED((i) + 3, __VA_ARGS__)
#define ORDER(...)                                                                                 \
    FOUR(0, __VA_ARGS__), FOUR(4, __VA_ARGS__), FOUR(8, __VA_ARGS__), FOUR(12, __VA_ARGS__)
#ifdef __clang__
#define ZIP(a, b, size, half) __builtin_shufflevector(a, b, ORDER(size, half))
#else
#define ZIP(a, b, size, half) __builtin_shuffle(a, b, (vector){ORDER(size, half)})
#endif

/* Sets a pair of vectors to the elements of `a` and `b` in turn. */
DP_INLINE void zip(vector *pair, vector a, vector b, int size) {
    switch (size) {
    case 1: pair[0] = ZIP(a, b, 1, 0), pair[1] = ZIP(a, b, 1, 1); break;
    case 2: pair[0] = ZIP(a, b, 2, 0), pair[1] = ZIP(a, b, 2, 1); break;
    case 4: pair[0] = ZIP(a, b, 4, 0), pair[1] = ZIP(a, b, 4, 1); break;
    default: pair[0] = ZIP(a, b, 8, 0), pair[1] = ZIP(a, b, 8, 1); break;
    }
}

DP_INLINE dp_grid grid_at(dp_grid grid, int64_t i, int64_t j, int size) {
    return (dp_grid){grid.data + i * grid.pitch + j * size, grid.pitch};
}

DP_INLINE void turn_square(dp_grid to, dp_grid from, int size) {
    const int64_t side = VECTOR_BYTES / size;
    vector rows[VECTOR_BYTES], zipped[VECTOR_BYTES];
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) memcpy(&rows[i], from.data + i * from.pitch, VECTOR_BYTES);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctzll(side); round++) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < side / 2; i++)
            zip(&zipped[2 * i], rows[i], rows[side / 2 + i], size);
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++) rows[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) memcpy(to.data + i * to.pitch, &rows[i], VECTOR_BYTES);
}

typedef void square_turner(dp_grid to, dp_grid from, int size);

/* The last square of a row or a column overlaps the one before it, so there is no rest. */
DP_INLINE void turn_squares(square_turner *turn, int64_t side, dp_grid to, dp_grid from,
                            int64_t rows, int64_t columns, int size) {
    for (int64_t across = 0; across < columns; across += side) {
        const int64_t column = dp_min_i64(across, columns - side);
        for (int64_t down = 0; down < rows; down += side) {
            const int64_t row = dp_min_i64(down, rows - side);
            const dp_grid square = grid_at(from, column, row, size);
            turn(grid_at(to, row, column, size), square, size);
            /* Once for each cache line, and only after using it; see Note [Prefetching]. */
            if ((down + side) * size % DP_CACHE_LINE != 0 && down + side < rows) continue;
#pragma GCC unroll 8
            for (int64_t next = ROWS_AHEAD; next < ROWS_AHEAD + side; next++)
                dp_prefetch_line(square.data, next * square.pitch);
        }
    }
}

DP_INLINE void transpose(dp_grid to, dp_grid from, int64_t rows, int64_t columns, int size) {
    const int64_t side = VECTOR_BYTES / size;
    if (rows >= side && columns >= side) {
        turn_squares(turn_square, side, to, from, rows, columns, size);
        return;
    }
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            memcpy(grid_at(to, row, column, size).data, grid_at(from, column, row, size).data,
                   size);
}

#ifdef __x86_64__
enum { WIDE_SIDE = 8 };

/* AVX2 zips the two halves of a vector separately, and so turns two small squares at once. */
DP_TARGET_AVX2 DP_INLINE void turn_wide_square(dp_grid to, dp_grid from, int size) {
#pragma GCC unroll 2
    for (int first = 0; first < WIDE_SIDE; first += 4) {
        __m256 rows[4];
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            rows[i] = _mm256_set_m128(_mm_loadu_ps((float *)grid_at(from, i + 4, first, size).data),
                                      _mm_loadu_ps((float *)grid_at(from, i, first, size).data));
#pragma GCC unroll 2
        for (int round = 0; round < 2; round++) {
            const __m256 a = rows[0], b = rows[1], c = rows[2], d = rows[3];
            rows[0] = _mm256_unpacklo_ps(a, c), rows[1] = _mm256_unpackhi_ps(a, c);
            rows[2] = _mm256_unpacklo_ps(b, d), rows[3] = _mm256_unpackhi_ps(b, d);
        }
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            _mm256_storeu_ps((float *)grid_at(to, first + i, 0, size).data, rows[i]);
    }
}

DP_TARGET_AVX2 static void transpose_wide(dp_grid to, dp_grid from, int64_t rows, int64_t columns) {
    turn_squares(turn_wide_square, WIDE_SIDE, to, from, rows, columns, sizeof(float));
}
#endif

void dp_cpu_transpose(dp_grid to, dp_grid from, int64_t rows, int64_t columns, int64_t size) {
#ifdef __x86_64__
    if (size == 4 && dp_min_i64(rows, columns) >= WIDE_SIDE && dp_cpu_isa() >= DP_ISA_AVX2) {
        transpose_wide(to, from, rows, columns);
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
