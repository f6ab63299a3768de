/* Sums, norms and extrema of adjacent float32, the commonest reductions.
 *
 * The general reducers read doubles from a buffer, and memory is idle while they do. These reducers
 * read the input itself and widen in registers, so they take about as long as reading the input
 * does. A total is still a double. Extrema keep no index. */
#include "cpu/reduce/reducers.h"

#include "cpu/common/rowwise.h"
#include <math.h>

enum { ROWS_AT_ONCE = 8, FEW = 8 };

#define REAL float
#define NAME(stem) stem##_f32
#include "cpu/common/row_sums.inc"

DP_INLINE double sum_of(const float *values, int64_t count) {
    double total = row_sum_f32(DP_ELEMENTS, values, NULL, count);
    if (DP_LIKELY(isfinite(total))) return total;
    total = 0; /* four floats may have overflowed where doubles do not */
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < count; i++) total += values[i];
    return total;
}

DP_INLINE double sum_of_squares(const float *values, int64_t count) {
    double total = row_sum_f32(DP_PRODUCTS, values, values, count);
    if (DP_LIKELY(total >= 0x1p-64 && isfinite(total))) return total;
    total = 0; /* squares may have overflowed or underflowed where doubles do not */
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < count; i++) total += (double)values[i] * values[i];
    return total;
}

DP_INLINE bool is_total(dp_reducer reducer) {
    return reducer == DP_REDUCE_SUM || reducer == DP_REDUCE_NORM;
}

/* Either zero may stand for the other. Floats of one sign are ordered as their bits are, and the
 * extrema of integers, unlike the extrema of floats, may be taken in any order and so vectorise.
 *
 * The result is the largest value of the sign that is sought, or else the smallest value of the
 * other sign. To find the smallest, a bias is added to the bits, so that the other sign's NaNs wrap
 * round and come first. */
DP_INLINE float extremum_of(dp_reducer reducer, const float *values, int64_t count) {
    const bool seeks_negative = reducer == DP_REDUCE_MIN;
    const uint32_t bias = ~dp_bits_of(seeks_negative ? INFINITY : -INFINITY);
    int32_t most_positive = INT32_MIN;
    uint32_t most_negative = 0, min_biased = UINT32_MAX;
#ifndef __clang__ /* which would unroll the loop in place of vectorising it */
#pragma GCC unroll 4
#endif
    for (int64_t i = 0; i < count; i++) {
        const uint32_t bits = dp_bits_of(values[i]);
        most_positive = (int32_t)bits > most_positive ? (int32_t)bits : most_positive;
        most_negative = bits > most_negative ? bits : most_negative;
        min_biased = bits + bias < min_biased ? bits + bias : min_biased;
    }
    const float largest = dp_float_of(seeks_negative ? most_negative : (uint32_t)most_positive);
    const float smallest = dp_float_of(min_biased - bias);
    if (isnan(largest) || isnan(smallest)) return NAN;
    return (signbit(largest) != 0) == seeks_negative ? largest : smallest;
}

/* For fewer elements than a vector holds. Of equal elements, the first is kept. A loop that calls
 * `beats` takes four times as long. */
DP_INLINE float extremum_of_few(dp_reducer reducer, float best, const float *values,
                                int64_t count) {
    bool has_nan = false;
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) {
        best = (reducer == DP_REDUCE_MAX ? values[i] > best : values[i] < best) ? values[i] : best;
        has_nan |= isnan(values[i]);
    }
    return has_nan ? NAN : best;
}

DP_INLINE bool beats(dp_reducer reducer, float next, float best) {
    return (reducer == DP_REDUCE_MAX ? next > best : next < best) | (isnan(next) != 0);
}

DP_INLINE void inner(dp_reducer reducer, double *partial, const float *values, int64_t count) {
    if (is_total(reducer)) {
        *partial +=
            reducer == DP_REDUCE_SUM ? sum_of(values, count) : sum_of_squares(values, count);
        return;
    }
    if (count < FEW) {
        *partial = extremum_of_few(reducer, (float)*partial, values, count);
        return;
    }
    const float best = extremum_of(reducer, values, count);
    if (!beats(reducer, best, (float)*partial)) return;
    while (best == 0 && *values != 0) values++; /* the first zero gives the sign */
    *partial = best == 0 ? *values : best;
}

/* `count` is a constant. Each partial is loaded and stored once for that many rows. */
DP_INLINE void accumulate_rows(dp_reducer reducer, double *partials, const char *rows,
                               int64_t pitch, int count, int64_t width) {
#pragma omp simd
    for (int64_t i = 0; i < width; i++) {
        double total = partials[i];
        float best = (float)partials[i];
#pragma GCC unroll 8
        for (int row = 0; row < count; row++) {
            const float next = ((const float *)(rows + row * pitch))[i];
            total += reducer == DP_REDUCE_NORM ? (double)next * next : next;
            best = beats(reducer, next, best) ? next : best;
        }
        partials[i] = is_total(reducer) ? total : best;
    }
}

DP_INLINE float sum_of_four(const char *column, int64_t pitch) {
    return (*(const float *)column + *(const float *)(column + pitch)) +
           (*(const float *)(column + 2 * pitch) + *(const float *)(column + 3 * pitch));
}

/* Adds rows in fours before widening, as row_sums.inc does. If that may have overflowed, it changes
 * nothing and returns false. `count` is a multiple of ROWS_AT_ONCE. */
DP_INLINE bool add_in_fours(double *partials, const char *rows, int64_t pitch, int64_t count,
                            int64_t width) {
    double totals[DP_MAX_PARTIALS];
    for (int64_t i = 0; i < width; i++) totals[i] = partials[i];
    for (int64_t row = 0; row < count; row += ROWS_AT_ONCE) {
#pragma omp simd
        for (int64_t i = 0; i < width; i++) {
            const char *column = rows + row * pitch + i * sizeof(float);
            totals[i] +=
                (double)sum_of_four(column, pitch) + sum_of_four(column + 4 * pitch, pitch);
        }
    }
    for (int64_t i = 0; i < width; i++)
        if (!isfinite(totals[i])) return false;
    for (int64_t i = 0; i < width; i++) partials[i] = totals[i];
    return true;
}

DP_INLINE void outer(dp_reducer reducer, double *partials, const char *rows, int64_t pitch,
                     int64_t count, int64_t width) {
    int64_t row = count - count % ROWS_AT_ONCE;
    if (reducer != DP_REDUCE_SUM || row == 0 || !add_in_fours(partials, rows, pitch, row, width))
        row = 0;
    for (; row + ROWS_AT_ONCE <= count; row += ROWS_AT_ONCE)
        accumulate_rows(reducer, partials, rows + row * pitch, pitch, ROWS_AT_ONCE, width);
    for (; row < count; row++)
        accumulate_rows(reducer, partials, rows + row * pitch, pitch, 1, width);
}

#define DEFINE_REDUCER(name, reducer)                                                              \
    DP_INLINE void name##_inner DP_INNER_PARAMS {                                                  \
        inner(reducer, &into->value.f64, from, count);                                             \
    }                                                                                              \
    DP_INLINE void name##_inner_rows DP_INNER_ROWS_PARAMS {                                        \
        for (int64_t i = 0; i < width; i++)                                                        \
            inner(reducer, &into.values[i].f64, (const float *)(from + i * pitch), count);         \
    }                                                                                              \
    DP_INLINE void name##_outer DP_OUTER_PARAMS {                                                  \
        outer(reducer, &into.values->f64, from, pitch, count, width);                              \
    }                                                                                              \
    DP_CPU_VARIANTS(name##_inner, DP_INNER_PARAMS, (into, seen, from, count));                     \
    DP_CPU_VARIANTS(name##_inner_rows, DP_INNER_ROWS_PARAMS, (into, from, pitch, count, width));   \
    DP_CPU_VARIANTS(name##_outer, DP_OUTER_PARAMS, (into, seen, from, pitch, count, width));       \
    static void use_##name(dp_reducer_loops *loops) {                                              \
        loops->input_dtype = DP_F32;                                                               \
        loops->inner = name##_inner_variants[dp_cpu_isa()];                                        \
        loops->inner_rows = name##_inner_rows_variants[dp_cpu_isa()];                              \
        loops->outer = name##_outer_variants[dp_cpu_isa()];                                        \
    }

DEFINE_REDUCER(sums, DP_REDUCE_SUM)
DEFINE_REDUCER(norms, DP_REDUCE_NORM)
DEFINE_REDUCER(maxima, DP_REDUCE_MAX)
DEFINE_REDUCER(minima, DP_REDUCE_MIN)

void dp_use_f32_reducer(dp_reducer_loops *loops, dp_reducer reducer) {
    if (reducer == DP_REDUCE_MAX) use_maxima(loops);
    else if (reducer == DP_REDUCE_MIN) use_minima(loops);
    else if (reducer == DP_REDUCE_NORM) use_norms(loops);
    else use_sums(loops);
}
