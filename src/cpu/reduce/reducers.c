/* Each loop is written once, for a `fold` that is a constant wherever the loop is compiled. */
#include "cpu/reduce/reducers.h"

#include <libdispatch/internal/math.h>
#include <libdispatch/kernel/cpu.h>

typedef enum fold {
    REAL_SUM,
    REAL_PRODUCT,
    REAL_MAXIMUM,
    REAL_MINIMUM,
    INTEGER_SUM,
    INTEGER_PRODUCT,
    INTEGER_MAXIMUM,
    INTEGER_MINIMUM,
    MOMENTS,
    EXPONENTIALS,
    DISJUNCTION,
    CONJUNCTION,
} fold;

DP_INLINE bool is_logical(fold kind) {
    return kind == DISJUNCTION || kind == CONJUNCTION;
}

DP_INLINE bool is_real_extremum(fold kind) {
    return kind == REAL_MAXIMUM || kind == REAL_MINIMUM;
}

DP_INLINE bool is_extremum(fold kind) {
    return is_real_extremum(kind) || kind == INTEGER_MAXIMUM || kind == INTEGER_MINIMUM;
}

/* NaN beats every number, and ties with itself. */
DP_INLINE bool beats(fold kind, dp_number a, dp_number b) {
    switch (kind) {
    case REAL_MAXIMUM: return !(a.f64 <= b.f64) & !isnan(b.f64);
    case REAL_MINIMUM: return !(a.f64 >= b.f64) & !isnan(b.f64);
    case INTEGER_MAXIMUM: return a.i64 > b.i64;
    default: return a.i64 < b.i64;
    }
}

/* exp(value - most), but 1 where both are the same infinity. */
DP_INLINE double weight(double value, double most) {
    return exp(value == most ? 0 : value - most);
}

/* Takes a partial of `count` values into one of the `seen` before them. Integers wrap. */
DP_INLINE void take(fold kind, dp_number *value, dp_number *extra, int64_t seen,
                    const dp_number *next, const dp_number *next_extra, int64_t count) {
    if (is_extremum(kind)) {
        const bool wins = beats(kind, *next, *value);
        value->i64 = wins ? next->i64 : value->i64;
        extra->i64 = wins ? seen + next_extra->i64 : extra->i64;
    } else if (kind == MOMENTS) {
        /* Only differences are squared, so a large mean cancels nothing. */
        const double gap = next->f64 - value->f64, share = (double)count / (double)(seen + count);
        value->f64 += gap * share;
        extra->f64 += next_extra->f64 + gap * (share * (double)seen) * gap;
    } else if (kind == EXPONENTIALS) {
        const bool rises = next->f64 > value->f64;
        const double most = rises ? next->f64 : value->f64, least = rises ? value->f64 : next->f64;
        const double kept = rises ? next_extra->f64 : extra->f64;
        extra->f64 = kept + (rises ? extra->f64 : next_extra->f64) * weight(least, most);
        value->f64 = most;
    }
    if (kind == REAL_SUM) value->f64 += next->f64;
    if (kind == REAL_PRODUCT) value->f64 *= next->f64;
    if (kind == INTEGER_SUM) value->i64 += next->i64;
    if (kind == INTEGER_PRODUCT) value->i64 *= next->i64;
    if (kind == DISJUNCTION) value->i64 |= next->i64;
    if (kind == CONJUNCTION) value->i64 &= next->i64;
}

/* What a floating total is made of. */
typedef enum term { ADDEND, FACTOR, DEVIATION, SQUARED_DEVIATION } term;

DP_INLINE double combine(term kind, double a, double b) {
    return kind == FACTOR ? a * b : a + b;
}

DP_INLINE double term_of(term kind, double value, double centre) {
    if (kind == SQUARED_DEVIATION) return (value - centre) * (value - centre);
    return kind == DEVIATION ? value - centre : value;
}

/* Lanes of fixed number, so that the total is the same in every instruction set. */
DP_INLINE double total_of(term kind, const double *values, int64_t count, double centre) {
    enum { LANES = 32 };
    double total = kind == FACTOR;
    int64_t done = 0;
    if (count >= LANES) {
        double lanes[LANES];
#pragma GCC unroll 32
        for (int lane = 0; lane < LANES; lane++) lanes[lane] = total;
        for (; done + LANES <= count; done += LANES) {
#pragma GCC unroll 32
            for (int lane = 0; lane < LANES; lane++)
                lanes[lane] =
                    combine(kind, lanes[lane], term_of(kind, values[done + lane], centre));
        }
#pragma GCC unroll 5
        for (int width = LANES / 2; width > 0; width /= 2)
            for (int lane = 0; lane < width; lane++)
                lanes[lane] = combine(kind, lanes[lane], lanes[lane + width]);
        total = lanes[0];
    }
    for (; done < count; done++) total = combine(kind, total, term_of(kind, values[done], centre));
    return total;
}

DP_INLINE double real_extremum(fold kind, const double *values, int64_t count) {
    const double sign = kind == REAL_MAXIMUM ? 1 : -1;
    double most = -INFINITY;
    int64_t nans = 0;
#ifndef __clang__ /* whose maximum starts from the least finite number */
#pragma omp simd reduction(max : most) reduction(+ : nans)
#endif
    for (int64_t i = 0; i < count; i++) {
        most = sign * values[i] > most ? sign * values[i] : most;
        nans += isnan(values[i]) ? 1 : 0;
    }
    return nans ? NAN : sign * most;
}

DP_INLINE int64_t integer_total(fold kind, const int64_t *values, int64_t count) {
    int64_t total = values[0];
    for (int64_t i = 1; i < count; i++) {
        if (kind == INTEGER_SUM) total += values[i];
        if (kind == INTEGER_PRODUCT) total *= values[i];
        if (kind == INTEGER_MAXIMUM) total = dp_max_i64(total, values[i]);
        if (kind == INTEGER_MINIMUM) total = dp_min_i64(total, values[i]);
    }
    return total;
}

DP_INLINE bool has_truth(bool truth, const uint8_t *values, int64_t count) {
    uint8_t found = 0;
    for (int64_t i = 0; i < count; i++) found |= (values[i] != 0) == truth;
    return found;
}

DP_INLINE dp_partial moments(const double *values, int64_t count) {
    const double mean = values[0] + total_of(DEVIATION, values, count, values[0]) / (double)count;
    return (dp_partial){{.f64 = mean}, {.f64 = total_of(SQUARED_DEVIATION, values, count, mean)}};
}

DP_INLINE dp_partial exponentials(const double *values, int64_t count) {
    const double most = real_extremum(REAL_MAXIMUM, values, count);
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < count; i++) total += weight(values[i], most);
    return (dp_partial){{.f64 = most}, {.f64 = total}};
}

DP_INLINE void along(fold kind, dp_partial *partial, int64_t seen, const void *inputs,
                     int64_t count) {
    dp_partial run = {{.i64 = 0}, {.i64 = 0}};
    if (kind == REAL_SUM) run.value.f64 = total_of(ADDEND, inputs, count, 0);
    else if (kind == REAL_PRODUCT) run.value.f64 = total_of(FACTOR, inputs, count, 0);
    else if (kind == MOMENTS) run = moments(inputs, count);
    else if (kind == EXPONENTIALS) run = exponentials(inputs, count);
    else if (kind == DISJUNCTION) run.value.i64 = has_truth(true, inputs, count);
    else if (kind == CONJUNCTION) run.value.i64 = !has_truth(false, inputs, count);
    else if (is_real_extremum(kind)) run.value.f64 = real_extremum(kind, inputs, count);
    else run.value.i64 = integer_total(kind, inputs, count);

    /* Few runs of a long row hold a new extremum, and only those are searched for it. */
    if (is_extremum(kind) && beats(kind, run.value, partial->value)) {
        const dp_number *numbers = inputs;
        while (beats(kind, run.value, numbers[run.extra.i64])) run.extra.i64++;
        run.value = numbers[run.extra.i64];
    }
    take(kind, &partial->value, &partial->extra, seen, &run.value, &run.extra, count);
}

DP_INLINE void take_truths(fold kind, dp_number *values, const uint8_t *row, int64_t width) {
#pragma omp simd
    for (int64_t i = 0; i < width; i++) {
        const int64_t truth = row[i] != 0;
        values[i].i64 = kind == DISJUNCTION ? values[i].i64 | truth : values[i].i64 & truth;
    }
}

DP_INLINE void take_row(fold kind, dp_partials partials, int64_t seen, const dp_number *row,
                        int64_t width) {
    static const dp_number zero = {.i64 = 0}, one = {.f64 = 1};
    const dp_number *extra = kind == EXPONENTIALS ? &one : &zero; /* of a value on its own */
#pragma omp simd
    for (int64_t i = 0; i < width; i++)
        take(kind, &partials.values[i], &partials.extras[i], seen, &row[i], extra, 1);
}

DP_INLINE void across(fold kind, dp_partials partials, int64_t seen, const char *rows,
                      int64_t pitch, int64_t count, int64_t width) {
    for (int64_t row = 0; row < count; row++) {
        const void *inputs = rows + row * pitch;
        if (is_logical(kind)) take_truths(kind, partials.values, inputs, width);
        else take_row(kind, partials, seen + row, inputs, width);
    }
}

DP_INLINE void merge(fold kind, dp_partials partials, int64_t seen, dp_partials next, int64_t count,
                     int64_t width) {
    for (int64_t i = 0; i < width; i++)
        take(kind, &partials.values[i], &partials.extras[i], seen, &next.values[i], &next.extras[i],
             count);
}

/* Defines `name()`, which gives the folds of one kind for this processor. */
#define DEFINE_FOLDS(name, kind, wide, identity)                                                   \
    DP_INLINE void name##_along DP_ALONG {                                                         \
        along(kind, into, seen, from, count);                                                      \
    }                                                                                              \
    DP_INLINE void name##_across DP_ACROSS {                                                       \
        across(kind, into, seen, from, pitch, count, width);                                       \
    }                                                                                              \
    static void name##_merge DP_MERGE {                                                            \
        merge(kind, into, seen, from, count, width);                                               \
    }                                                                                              \
    DP_CPU_VARIANTS(name##_along, DP_ALONG, (into, seen, from, count));                            \
    DP_CPU_VARIANTS(name##_across, DP_ACROSS, (into, seen, from, pitch, count, width));            \
    static dp_folds name(void) {                                                                   \
        const dp_partial start = {{identity}, {.i64 = 0}};                                         \
        const dp_isa isa = dp_cpu_isa();                                                           \
        return (dp_folds){wide, start, name##_along_variants[isa], name##_across_variants[isa],    \
                          .merge = name##_merge};                                                  \
    }

DEFINE_FOLDS(real_sums, REAL_SUM, DP_F64, .f64 = 0)
DEFINE_FOLDS(real_products, REAL_PRODUCT, DP_F64, .f64 = 1)
DEFINE_FOLDS(real_maxima, REAL_MAXIMUM, DP_F64, .f64 = -INFINITY)
DEFINE_FOLDS(real_minima, REAL_MINIMUM, DP_F64, .f64 = INFINITY)
DEFINE_FOLDS(integer_sums, INTEGER_SUM, DP_I64, .i64 = 0)
DEFINE_FOLDS(integer_products, INTEGER_PRODUCT, DP_I64, .i64 = 1)
DEFINE_FOLDS(integer_maxima, INTEGER_MAXIMUM, DP_I64, .i64 = INT64_MIN)
DEFINE_FOLDS(integer_minima, INTEGER_MINIMUM, DP_I64, .i64 = INT64_MAX)
DEFINE_FOLDS(variances, MOMENTS, DP_F64, .f64 = 0)
DEFINE_FOLDS(log_sums, EXPONENTIALS, DP_F64, .f64 = -INFINITY)
DEFINE_FOLDS(disjunctions, DISJUNCTION, DP_BOOL, .i64 = 0)
DEFINE_FOLDS(conjunctions, CONJUNCTION, DP_BOOL, .i64 = 1)

dp_folds dp_folds_for(dp_reducer reducer, bool is_floating) {
    switch (reducer) {
    case DP_REDUCE_PROD: return is_floating ? real_products() : integer_products();
    case DP_REDUCE_VAR: return variances();
    case DP_REDUCE_LOGSUMEXP: return log_sums();
    case DP_REDUCE_MAX: return is_floating ? real_maxima() : integer_maxima();
    case DP_REDUCE_MIN: return is_floating ? real_minima() : integer_minima();
    case DP_REDUCE_ANY: return disjunctions();
    case DP_REDUCE_ALL: return conjunctions();
    default: return is_floating ? real_sums() : integer_sums();
    }
}

dp_dtype dp_finish_folds(const dp_reduction *job, dp_partials partials, int64_t width) {
    dp_number *values = partials.values;
    const dp_number *extras = partials.extras;
    const double divisor = job->divisor;
    if (job->reducer == DP_REDUCE_MEAN)
        for (int64_t i = 0; i < width; i++) values[i].f64 /= divisor;
    if (job->reducer == DP_REDUCE_VAR) /* an infinite mean makes it NaN, whichever term came last */
        for (int64_t i = 0; i < width; i++)
            values[i].f64 = extras[i].f64 / divisor + 0 * values[i].f64;
    if (job->reducer == DP_REDUCE_LOGSUMEXP)
        for (int64_t i = 0; i < width; i++) values[i].f64 += log(extras[i].f64);
    return dp_is_floating(job->output_dtype) ? DP_F64 : DP_I64;
}
