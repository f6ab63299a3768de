#include "cpu/folds.h"

#include <libdispatch/kernel/cpu.h>
#include <math.h>

/* Lanes of fixed number, so that the sum is the same in every instruction set. */
DP_INLINE void sum_reals_along(dp_partial *partial, const dp_number *values, int64_t count,
                               DP_UNUSED int64_t index) {
    enum { LANES = 32 };
    double total = 0;
    int64_t done = 0;
    if (count >= LANES) {
        double lanes[LANES] = {0};
        for (; done + LANES <= count; done += LANES) {
#pragma GCC unroll 32
            for (int lane = 0; lane < LANES; lane++) lanes[lane] += values[done + lane].f64;
        }
#pragma GCC unroll 5
        for (int width = LANES / 2; width > 0; width /= 2)
            for (int lane = 0; lane < width; lane++) lanes[lane] += lanes[lane + width];
        total = lanes[0];
    }
    for (; done < count; done++) total += values[done].f64;
    partial->value.f64 += total;
}

DP_INLINE void sum_integers_along(dp_partial *partial, const dp_number *values, int64_t count,
                                  DP_UNUSED int64_t index) {
    uint64_t total = (uint64_t)partial->value.i64;
    for (int64_t i = 0; i < count; i++) total += (uint64_t)values[i].i64;
    partial->value.i64 = (int64_t)total;
}

DP_INLINE void sum_reals_across(dp_number *totals, DP_UNUSED int64_t *indices,
                                const dp_number *values, int64_t count, DP_UNUSED int64_t index) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) totals[i].f64 += values[i].f64;
}

DP_INLINE void sum_integers_across(dp_number *totals, DP_UNUSED int64_t *indices,
                                   const dp_number *values, int64_t count,
                                   DP_UNUSED int64_t index) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        totals[i].i64 = (int64_t)((uint64_t)totals[i].i64 + (uint64_t)values[i].i64);
}

#define ALONG(name)                                                                                \
    DP_CPU_VARIANTS(name,                                                                          \
                    (dp_partial * partial, const dp_number *values, int64_t count, int64_t index), \
                    (partial, values, count, index))
#define ACROSS(name)                                                                               \
    DP_CPU_VARIANTS(name,                                                                          \
                    (dp_number * totals, int64_t * indices, const dp_number *values,               \
                     int64_t count, int64_t index),                                                \
                    (totals, indices, values, count, index))

ALONG(sum_reals_along);
ALONG(sum_integers_along);
ACROSS(sum_reals_across);
ACROSS(sum_integers_across);

/* Values come in order of index, so the first NaN stays, and else the first of equal maxima. */
DP_INLINE void keep_greater(dp_number *best, int64_t *best_index, dp_number value, int64_t index,
                            bool is_floating) {
    const bool beats =
        is_floating ? !isnan(best->f64) && !(value.f64 <= best->f64) : value.i64 > best->i64;
    if (*best_index >= 0 && !beats) return;
    *best = value;
    *best_index = index;
}

static void argmax_reals_along(dp_partial *partial, const dp_number *values, int64_t count,
                               int64_t index) {
    for (int64_t i = 0; i < count; i++)
        keep_greater(&partial->value, &partial->index, values[i], index + i, true);
}

static void argmax_integers_along(dp_partial *partial, const dp_number *values, int64_t count,
                                  int64_t index) {
    for (int64_t i = 0; i < count; i++)
        keep_greater(&partial->value, &partial->index, values[i], index + i, false);
}

static void argmax_reals_across(dp_number *totals, int64_t *indices, const dp_number *values,
                                int64_t count, int64_t index) {
    for (int64_t i = 0; i < count; i++)
        keep_greater(&totals[i], &indices[i], values[i], index, true);
}

static void argmax_integers_across(dp_number *totals, int64_t *indices, const dp_number *values,
                                   int64_t count, int64_t index) {
    for (int64_t i = 0; i < count; i++)
        keep_greater(&totals[i], &indices[i], values[i], index, false);
}

dp_folds dp_folds_for(dp_reducer reducer, bool is_floating) {
    const dp_isa isa = dp_cpu_isa();
    if (reducer == DP_REDUCE_ARGMAX)
        return is_floating ? (dp_folds){argmax_reals_along, argmax_reals_across}
                           : (dp_folds){argmax_integers_along, argmax_integers_across};
    return is_floating
               ? (dp_folds){sum_reals_along_variants[isa], sum_reals_across_variants[isa]}
               : (dp_folds){sum_integers_along_variants[isa], sum_integers_across_variants[isa]};
}
