/* Sums over a row, for each compute type in turn. The includer defines REAL and NAME(stem).
 *
 * Widening costs more than adding. So terms are added in fours, pairwise, in their own type, and
 * only those sums are widened: the error is that of two additions, however long the row. */

/* `y` is read only for a product. */
DP_INLINE REAL NAME(term)(dp_row_term kind, const REAL *x, const REAL *y, REAL centre, int64_t i) {
    switch (kind) {
    case DP_QUARTERS: return x[i] * (REAL)0.25;
    case DP_DEVIATIONS: return x[i] - centre;
    case DP_SQUARED_DEVIATIONS: return (x[i] - centre) * (x[i] - centre);
    case DP_PRODUCTS: return x[i] * y[i];
    default: return x[i];
    }
}

/* Meanwhile it prefetches as many bytes, from `ahead` past x, unless that is 0. */
DP_INLINE double NAME(row_sum)(dp_row_term kind, const REAL *x, const REAL *y, REAL centre,
                               int64_t length, int64_t ahead) {
    enum { LANES = 16, STEP = 4 * LANES };
    if (length < LANES) {
        double total = 0;
        for (int64_t i = 0; i < length; i++) total += NAME(term)(kind, x, y, centre, i);
        return total;
    }
    /* The lanes start with the row's last vector, less the part that the loops will reach. */
    const int64_t last = length - LANES;
    const int reached = (int)(-length & (LANES - 1));
    double lanes[LANES];
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        const REAL term = NAME(term)(kind, x, y, centre, last + lane);
        lanes[lane] = lane < reached ? 0 : term;
    }
    int64_t done = 0;
    for (; done + STEP - LANES < last; done += STEP) {
        if (ahead) dp_prefetch(x + done, ahead, STEP * sizeof(REAL));
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++) {
            const int64_t i = done + lane, second = i + LANES, third = second + LANES;
            lanes[lane] +=
                (NAME(term)(kind, x, y, centre, i) + NAME(term)(kind, x, y, centre, second)) +
                (NAME(term)(kind, x, y, centre, third) +
                 NAME(term)(kind, x, y, centre, third + LANES));
        }
    }
#pragma GCC unroll 1
    for (; done < last; done += LANES) {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += NAME(term)(kind, x, y, centre, done + lane);
    }
#pragma GCC unroll 4
    for (int half = LANES / 2; half > 0; half /= 2) {
#pragma omp simd
        for (int lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
    }
    return lanes[0];
}
