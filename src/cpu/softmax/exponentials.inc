/* The passes over a row that softmax and cross entropy share, included once for each compute type.
 * The including file defines REAL and NAME(stem). */
#include "cpu/common/row_sums.inc"

DP_INLINE REAL NAME(max)(REAL a, REAL b) {
    return a > b ? a : b;
}

/* For a row with a NaN, the result is any of the row's elements. */
DP_INLINE REAL NAME(maximum)(const REAL *x, int64_t length) {
    enum { LANES = 16 };
    REAL row_max = -INFINITY;
    if (length < LANES) {
        for (int64_t i = 0; i < length; i++) row_max = NAME(max)(x[i], row_max);
        return row_max;
    }
    /* The lanes start from both ends of the row, so the loops need no remainder. */
    REAL lanes[LANES];
#pragma omp simd
    for (int i = 0; i < LANES; i++) lanes[i] = NAME(max)(x[i], x[length - LANES + i]);
    int64_t done = LANES;
    for (; done + LANES + LANES <= length; done += LANES + LANES) {
#pragma omp simd
        for (int i = 0; i < LANES; i++)
            lanes[i] = NAME(max)(NAME(max)(x[done + i], x[done + LANES + i]), lanes[i]);
    }
    if (done + LANES < length) {
#pragma omp simd
        for (int i = 0; i < LANES; i++) lanes[i] = NAME(max)(x[done + i], lanes[i]);
    }
#pragma GCC unroll 4
    for (int half = LANES / 2; half > 0; half /= 2) {
#pragma omp simd
        for (int i = 0; i < half; i++) lanes[i] = NAME(max)(lanes[half + i], lanes[i]);
    }
    return lanes[0];
}

/* Computes exp(in - row_max) in whole vectors. The last vector overlaps the vector before it. */
DP_INLINE void NAME(exponentiate)(REAL *out, const REAL *in, REAL row_max, int64_t length,
                                  int64_t distance, dp_math_mode mode) {
    enum { LANES = 16 };
    if (length < LANES) {
#pragma omp simd
        for (int64_t i = 0; i < length; i++)
            out[i] = NAME(dp_math_exp_nonpositive)(in[i] - row_max, mode);
        return;
    }
    for (int64_t left = length - LANES;;) {
        dp_prefetch(in, distance, LANES * sizeof(REAL));
        dp_prefetch(out, distance, LANES * sizeof(REAL));
#pragma omp simd
        for (int i = 0; i < LANES; i++)
            out[i] = NAME(dp_math_exp_nonpositive)(in[i] - row_max, mode);
        if (left == 0) return;
        const int64_t step = dp_min_i64(left, LANES);
        in += step;
        out += step;
        left -= step;
    }
}
