/* The loops of loops.h, included once for each compute type. The including file defines REAL and
 * NAME(stem). Each loop takes a group of lanes down all the rows, with its state in registers. */

DP_INLINE void NAME(hide)(dp_scores scores, const int32_t *first, const int32_t *end) {
    REAL *x = scores.data;
    for (int32_t row = 0; row < scores.rows; row++, x += scores.lanes) {
#pragma omp simd
        for (int64_t i = 0; i < scores.lanes; i++)
            x[i] = ((row >= first[i]) & (row < end[i])) ? x[i] : -INFINITY;
    }
}
VARIANTS(NAME(hide), (dp_scores scores, const int32_t *first, const int32_t *end),
         (scores, first, end));

DP_INLINE void NAME(apply_mask)(REAL *x, const REAL *mask, int64_t count, bool is_bool) {
    const REAL hidden = is_bool ? 0 : -INFINITY, neutral = is_bool;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        const REAL sum = x[i] + (mask[i] - neutral);
        x[i] = mask[i] == hidden ? -INFINITY : sum;
    }
}
VARIANTS(NAME(apply_mask), (void *x, const void *mask, int64_t count, bool is_bool),
         (x, mask, count, is_bool));

/* A NaN is passed over here, and reaches the total. */
DP_INLINE void NAME(raise_maxima)(dp_scores scores, REAL *maxima) {
    const REAL *x = scores.data;
    const int64_t last = (scores.rows - 1) * scores.lanes;
    for (int64_t lane = 0; lane < scores.lanes; lane += GROUP) {
        REAL most[GROUP];
        memcpy(most, maxima + lane, sizeof most);
        /* Rows go in pairs, from both ends, which halves the chain of comparisons. */
        for (int64_t at = 0; at <= last - at; at += scores.lanes) {
#pragma omp simd
            for (int i = 0; i < GROUP; i++) {
                const REAL a = x[at + lane + i], b = x[last - at + lane + i], pair = a > b ? a : b;
                most[i] = pair > most[i] ? pair : most[i];
            }
        }
        memcpy(maxima + lane, most, sizeof most);
    }
}
VARIANTS(NAME(raise_maxima), (dp_scores scores, void *maxima), (scores, maxima));

DP_INLINE void NAME(exponentiate)(dp_scores scores, dp_running_softmax softmax, dp_math_mode mode) {
    for (int64_t lane = 0; lane < scores.lanes; lane += GROUP) {
        REAL most[GROUP], sums[GROUP] = {0}, *x = (REAL *)scores.data + lane;
        memcpy(most, (const REAL *)softmax.maxima + lane, sizeof most);
        for (int64_t row = 0; row < scores.rows; row++, x += scores.lanes) {
#pragma omp simd
            for (int i = 0; i < GROUP; i++) {
                x[i] = NAME(dp_math_exp_nonpositive)(x[i] - most[i], mode);
                sums[i] += x[i];
            }
        }
#pragma omp simd
        for (int i = 0; i < GROUP; i++) softmax.totals[lane + i] += sums[i];
    }
}
VARIANTS(NAME(exponentiate), (dp_scores scores, dp_running_softmax softmax),
         (scores, softmax, DP_MATH_MODE));

DP_INLINE void NAME(rebase)(REAL *factors, dp_running_softmax softmax, int64_t lanes,
                            dp_math_mode mode) {
    const REAL *maxima = softmax.maxima;
#pragma omp simd
    for (int64_t i = 0; i < lanes; i++) {
        factors[i] = NAME(dp_math_exp_nonpositive)(factors[i] - maxima[i], mode);
        softmax.totals[i] *= factors[i];
    }
}
VARIANTS(NAME(rebase), (void *factors, dp_running_softmax softmax, int64_t lanes),
         (factors, softmax, lanes, DP_MATH_MODE));

DP_INLINE void NAME(scale_lanes)(dp_scores sums, const REAL *factors) {
    for (int64_t lane = 0; lane < sums.lanes; lane += GROUP) {
        REAL own[GROUP], *x = (REAL *)sums.data + lane;
        memcpy(own, factors + lane, sizeof own);
        for (int64_t row = 0; row < sums.rows; row++, x += sums.lanes) {
#pragma omp simd
            for (int i = 0; i < GROUP; i++) x[i] *= own[i];
        }
    }
}
VARIANTS(NAME(scale_lanes), (dp_scores sums, const void *factors), (sums, factors));

DP_INLINE void NAME(drop)(dp_scores weights, dp_lane_seeds seeds) {
    REAL *x = weights.data;
    for (uint32_t row = 0; row < weights.rows; row++, x += weights.lanes) {
#pragma omp simd
        for (int64_t i = 0; i < weights.lanes; i++) {
            const uint32_t hash =
                dp_dropout_hash(seeds.low[i], seeds.high[i], seeds.first_key + row);
            x[i] = hash >= seeds.threshold ? x[i] : 0;
        }
    }
}
VARIANTS(NAME(drop), (dp_scores weights, dp_lane_seeds seeds), (weights, seeds));

DP_INLINE void NAME(dot_lanes)(REAL *sums, dp_scores left, const REAL *y) {
    const REAL *x = left.data;
    memset(sums, 0, (size_t)left.lanes * sizeof *sums);
    for (int64_t row = 0; row < left.rows; row++, x += left.lanes, y += left.lanes) {
#pragma omp simd
        for (int64_t i = 0; i < left.lanes; i++) sums[i] += x[i] * y[i];
    }
}
VARIANTS(NAME(dot_lanes), (void *sums, dp_scores left, const void *right), (sums, left, right));

DP_INLINE void NAME(differentiate)(dp_scores scores, REAL *grads, const REAL *maxima,
                                   const REAL *reciprocals, const REAL *deltas, dp_math_mode mode) {
    for (int64_t lane = 0; lane < scores.lanes; lane += GROUP) {
        REAL *x = (REAL *)scores.data + lane, *dx = grads + lane;
        for (int64_t row = 0; row < scores.rows; row++, x += scores.lanes, dx += scores.lanes) {
#pragma omp simd
            for (int i = 0; i < GROUP; i++) {
                const REAL weight = NAME(dp_math_exp_nonpositive)(x[i] - maxima[lane + i], mode) *
                                    reciprocals[lane + i];
                x[i] = weight;
                dx[i] = weight * (dx[i] - deltas[lane + i]);
            }
        }
    }
}
VARIANTS(NAME(differentiate),
         (dp_scores scores, void *grads, const void *maxima, const void *reciprocals,
          const void *deltas),
         (scores, grads, maxima, reciprocals, deltas, DP_MATH_MODE));

static dp_attention_loops NAME(loops_for)(dp_isa isa) {
    return (dp_attention_loops){VARIANT(hide),         VARIANT(apply_mask), VARIANT(raise_maxima),
                                VARIANT(exponentiate), VARIANT(rebase),     VARIANT(scale_lanes),
                                VARIANT(drop),         VARIANT(dot_lanes),  VARIANT(differentiate)};
}

#undef REAL
#undef NAME
#undef VARIANT
