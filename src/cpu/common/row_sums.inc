/* Sums over a row, included once for each compute type. The including file defines REAL and
 * NAME(stem).
 *
 * Widening to double costs more than adding. So terms are added in fours, in their own type, and
 * only those sums are widened: the error is that of three additions, however long the row is. After
 * the start of the row, the four terms come one from each quarter of the row, since memory serves
 * several streams faster than one. */

/* `y` is read only for a product. */
DP_INLINE REAL NAME(term)(dp_row_term kind, const REAL *x, const REAL *y, REAL centre, int64_t i) {
    switch (kind) {
    case DP_QUARTERS: return x[i] * (REAL)0.25;
    case DP_DEVIATIONS: return x[i] - centre;
    case DP_PRODUCTS: return x[i] * y[i];
    default: return x[i];
    }
}

/* Sums the terms, and the squares too if the terms are deviations. Unless
 * `prefetch_distance` is 0, the loop also prefetches that many bytes ahead of x. */
DP_INLINE dp_row_totals NAME(row_totals)(dp_row_term kind, const REAL *x, const REAL *y,
                                         REAL centre, int64_t length, int64_t prefetch_distance) {
    enum { LANES = DP_ROW_LANES, STEP = 4 * LANES };
    const bool has_squares = kind == DP_DEVIATIONS;
    if (length < LANES) {
        dp_row_totals totals = {0, 0};
        for (int64_t i = 0; i < length; i++) {
            const REAL term = NAME(term)(kind, x, y, centre, i);
            totals.terms += term;
            if (has_squares) totals.squares += term * term;
        }
        return totals;
    }
    /* The lanes first take enough elements to leave a multiple of STEP: a partial vector, and up to
     * three whole vectors. */
    int64_t done = ((length - 1) & (LANES - 1)) + 1;
    REAL first_terms[LANES], first_squares[LANES];
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        const REAL term = NAME(term)(kind, x, y, centre, lane), a = lane < (int)done ? term : 0;
        first_terms[lane] = a;
        first_squares[lane] = a * a;
    }
#pragma GCC unroll 1
    for (; (length - done) & (STEP - 1); done += LANES) {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++) {
            const REAL a = NAME(term)(kind, x, y, centre, done + lane);
            first_terms[lane] += a;
            if (has_squares) first_squares[lane] += a * a;
        }
    }
    /* Without the zeros gcc copies doubles in half vectors, and a later load of a whole vector
     * stalls. */
    double terms[LANES], squares[LANES];
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        terms[lane] = 0.0 + first_terms[lane];
        squares[lane] = 0.0 + first_squares[lane];
    }
    const int64_t quarter = (length - done) / 4, end = done + quarter;
#ifdef __clang__
    /* Clang would keep the lanes of the loop below in memory, which bounds a plain sum. */
    if (kind == DP_ELEMENTS && !prefetch_distance) {
        typedef REAL reals __attribute__((ext_vector_type(LANES), aligned(sizeof(REAL))));
        typedef double doubles __attribute__((ext_vector_type(LANES), aligned(sizeof(double))));
        doubles sums = *(doubles *)terms;
        for (const REAL *at = x + done; at < x + end; at += LANES)
            sums += __builtin_convertvector(
                (*(const reals *)at + *(const reals *)(at + quarter)) +
                    (*(const reals *)(at + 2 * quarter) + *(const reals *)(at + 3 * quarter)),
                doubles);
        *(doubles *)terms = sums;
        return (dp_row_totals){dp_horizontal_sum(terms), 0};
    }
#endif
    for (int64_t start = done; start < end; start += LANES, done += STEP) {
        if (prefetch_distance) dp_prefetch(x + done, prefetch_distance, STEP * sizeof(REAL));
        DP_SIMD_LANES
        for (int lane = 0; lane < LANES; lane++) {
            const int64_t first = start + lane, second = first + quarter, third = second + quarter;
            const REAL a = NAME(term)(kind, x, y, centre, first),
                       b = NAME(term)(kind, x, y, centre, second),
                       c = NAME(term)(kind, x, y, centre, third),
                       d = NAME(term)(kind, x, y, centre, third + quarter);
            terms[lane] += (a + b) + (c + d);
            if (has_squares) squares[lane] += (a * a + b * b) + (c * c + d * d);
        }
    }
    return (dp_row_totals){dp_horizontal_sum(terms), has_squares ? dp_horizontal_sum(squares) : 0};
}

DP_INLINE double NAME(row_sum)(dp_row_term kind, const REAL *x, const REAL *y, int64_t length) {
    return NAME(row_totals)(kind, x, y, 0, length, 0).terms;
}
