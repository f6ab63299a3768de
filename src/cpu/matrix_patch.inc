/* One small product of row-major buffers, for each compute type in turn. The includer defines REAL
 * and NAME(stem). A patch at the edge is computed whole, from a's last row again and from whatever
 * follows a row of b, and only what lies within c is kept. */

DP_INLINE void NAME(multiply_patch)(const dp_gemm *gemm, REAL *c, const REAL *a, const REAL *b,
                                    int64_t rows, int64_t columns) {
    const int64_t n = gemm->n, k = gemm->k;
    REAL sums[PATCH_ROWS][PATCH_COLUMNS] = {{0}};
    for (int64_t i = 0; i < k; i++) {
#pragma GCC unroll 4
        for (int row = 0; row < PATCH_ROWS; row++) {
            const REAL factor = a[dp_lesser(row, rows - 1) * k + i];
#pragma omp simd
            for (int lane = 0; lane < PATCH_COLUMNS; lane++)
                sums[row][lane] += factor * b[i * n + lane];
        }
    }
    const REAL alpha = (REAL)dp_as_double(gemm->alpha), beta = (REAL)dp_as_double(gemm->beta);
    for (int64_t row = 0; row < rows; row++, c += n) {
#pragma omp simd
        for (int64_t lane = 0; lane < columns; lane++)
            c[lane] =
                beta == 0 ? alpha * sums[row][lane] : alpha * sums[row][lane] + beta * c[lane];
    }
}

DP_INLINE void NAME(multiply)(const dp_gemm *gemm, void *c, const void *a, const void *b) {
    const int64_t m = gemm->m, n = gemm->n;
    for (int64_t row = 0; row < m; row += PATCH_ROWS)
        for (int64_t column = 0; column < n; column += PATCH_COLUMNS) NAME(multiply_patch)
    (gemm, (REAL *)c + row * n + column, (const REAL *)a + row * gemm->k, (const REAL *)b + column,
     dp_lesser(m - row, PATCH_ROWS), dp_lesser(n - column, PATCH_COLUMNS));
}

#undef REAL
#undef NAME
