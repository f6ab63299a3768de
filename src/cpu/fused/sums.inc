/* Sums across the rows of a block, included once for each compute type. The including file defines
 * REAL, NAME(stem) and VARIANTS. */

DP_INLINE void NAME(add_rows)(REAL *sums, const dp_block *from) {
    const int64_t count = from->columns;
    for (int64_t row = 0; row < from->rows; row++) {
        const REAL *terms = (const REAL *)(from->data + row * from->pitch);
#pragma omp simd
        for (int64_t i = 0; i < count; i++) sums[i] += terms[i];
    }
}
VARIANTS(NAME(add_rows), (char *sums, const dp_block *from), ((REAL *)sums, from));

DP_INLINE void NAME(flush)(double *totals, REAL *sums, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        totals[i] += sums[i];
        sums[i] = 0;
    }
}
VARIANTS(NAME(flush), (double *totals, char *sums, int64_t count), (totals, (REAL *)sums, count));

#undef REAL
#undef NAME
