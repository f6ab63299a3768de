/* Sums along and across the rows of a block, included once for each compute type. The including
 * file defines REAL, NAME(stem) and VARIANTS. */
#include "cpu/common/row_sums.inc"

DP_INLINE void NAME(add_products)(dp_number *totals, const dp_block *a, const dp_block *b) {
    for (int64_t row = 0; row < a->rows; row++) {
        const REAL *x = (const REAL *)(a->data + row * a->pitch),
                   *y = (const REAL *)(b->data + row * b->pitch);
        double total = NAME(row_sum)(DP_PRODUCTS, x, y, a->columns);
        if (DP_UNLIKELY(!isfinite(total))) { /* four floats may overflow where doubles do not */
            total = 0;
            for (int64_t i = 0; i < a->columns; i++) total += x[i] * y[i];
        }
        totals[row].f64 += total;
    }
}
VARIANTS(NAME(add_products), (dp_number * totals, const dp_block *a, const dp_block *b),
         (totals, a, b));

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
