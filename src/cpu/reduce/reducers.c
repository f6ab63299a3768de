/* The reducers. Each loop is written once, for a reducer_kind that is a constant wherever the loop
 * is compiled. */
#include "cpu/reduce/reducers.h"

#include <libdispatch/kernel/cpu.h>
#include <math.h>

typedef enum reducer_kind {
    REAL_SUM,
    REAL_PRODUCT,
    REAL_MAXIMUM,
    REAL_MINIMUM,
    INTEGER_SUM,
    INTEGER_PRODUCT,
    INTEGER_MAXIMUM,
    INTEGER_MINIMUM,
    WELFORD,
    SUM_OF_SQUARES,
    ANY,
    ALL,
} reducer_kind;

DP_INLINE bool is_logical(reducer_kind kind) {
    return kind == ANY || kind == ALL;
}

DP_INLINE bool is_real_extremum(reducer_kind kind) {
    return kind == REAL_MAXIMUM || kind == REAL_MINIMUM;
}

DP_INLINE bool is_extremum(reducer_kind kind) {
    return is_real_extremum(kind) || kind == INTEGER_MAXIMUM || kind == INTEGER_MINIMUM;
}

/* NaN beats every number, and ties with itself. */
DP_INLINE bool beats(reducer_kind kind, dp_number a, dp_number b) {
    switch (kind) {
    case REAL_MAXIMUM: return !(a.f64 <= b.f64) & !__builtin_isnan(b.f64);
    case REAL_MINIMUM: return !(a.f64 >= b.f64) & !__builtin_isnan(b.f64);
    case INTEGER_MAXIMUM: return a.i64 > b.i64;
    default: return a.i64 < b.i64;
    }
}

/* Merges a partial of `count` values into the partial of the `seen` values before them. Integers
 * wrap. */
DP_INLINE void accumulate(reducer_kind kind, dp_number *value, dp_number *extra, int64_t seen,
                          const dp_number *next, const dp_number *next_extra, int64_t count) {
    if (is_extremum(kind)) {
        const bool wins = beats(kind, *next, *value);
        value->i64 = wins ? next->i64 : value->i64;
        extra->i64 = wins ? seen + next_extra->i64 : extra->i64;
    } else if (kind == WELFORD) {
        /* Only differences are squared, so a large mean cancels nothing. */
        const double delta = next->f64 - value->f64,
                     fraction = (double)count / (double)(seen + count);
        value->f64 += delta * fraction;
        extra->f64 += next_extra->f64 + delta * (fraction * (double)seen) * delta;
    }
    if (kind == REAL_SUM || kind == SUM_OF_SQUARES) value->f64 += next->f64;
    if (kind == REAL_PRODUCT) value->f64 *= next->f64;
    if (kind == INTEGER_SUM) value->i64 += next->i64;
    if (kind == INTEGER_PRODUCT) value->i64 *= next->i64;
    if (kind == ANY) value->i64 |= next->i64;
    if (kind == ALL) value->i64 &= next->i64;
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

/* The number of lanes is fixed, so that the total is the same in every instruction set. */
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

DP_INLINE double real_extremum(reducer_kind kind, const double *values, int64_t count) {
    const double sign = kind == REAL_MAXIMUM ? 1 : -1;
    double maximum = -INFINITY;
    int64_t nans = 0;
#ifndef __clang__ /* Clang's max reduction starts from the least finite number, not -inf */
#pragma omp simd reduction(max : maximum) reduction(+ : nans)
#endif
    for (int64_t i = 0; i < count; i++) {
        maximum = sign * values[i] > maximum ? sign * values[i] : maximum;
        nans += isnan(values[i]) ? 1 : 0;
    }
    return nans ? NAN : sign * maximum;
}

DP_INLINE int64_t integer_total(reducer_kind kind, const int64_t *values, int64_t count) {
    int64_t total = values[0];
    for (int64_t i = 1; i < count; i++) {
        if (kind == INTEGER_SUM) total += values[i];
        if (kind == INTEGER_PRODUCT) total *= values[i];
        if (kind == INTEGER_MAXIMUM) total = dp_max_i64(total, values[i]);
        if (kind == INTEGER_MINIMUM) total = dp_min_i64(total, values[i]);
    }
    return total;
}

DP_INLINE bool contains_bool(bool truth, const uint8_t *values, int64_t count) {
    uint8_t found = 0;
    for (int64_t i = 0; i < count; i++) found |= (values[i] != 0) == truth;
    return found;
}

DP_INLINE dp_partial welford_partial(const double *values, int64_t count) {
    const double mean = values[0] + total_of(DEVIATION, values, count, values[0]) / (double)count;
    return (dp_partial){{.f64 = mean}, {.f64 = total_of(SQUARED_DEVIATION, values, count, mean)}};
}

DP_INLINE void reduce_inner(reducer_kind kind, dp_partial *partial, int64_t seen,
                            const void *inputs, int64_t count) {
    dp_partial run = {{.i64 = 0}, {.i64 = 0}};
    if (kind == REAL_SUM) run.value.f64 = total_of(ADDEND, inputs, count, 0);
    else if (kind == REAL_PRODUCT) run.value.f64 = total_of(FACTOR, inputs, count, 0);
    else if (kind == WELFORD) run = welford_partial(inputs, count);
    else if (kind == SUM_OF_SQUARES) run.value.f64 = total_of(SQUARED_DEVIATION, inputs, count, 0);
    else if (kind == ANY) run.value.i64 = contains_bool(true, inputs, count);
    else if (kind == ALL) run.value.i64 = !contains_bool(false, inputs, count);
    else if (is_real_extremum(kind)) run.value.f64 = real_extremum(kind, inputs, count);
    else run.value.i64 = integer_total(kind, inputs, count);

    /* Few runs of a long row hold a new extremum, and only those runs are searched for its
     * index. */
    if (is_extremum(kind) && beats(kind, run.value, partial->value)) {
        const dp_number *numbers = inputs;
        while (beats(kind, run.value, numbers[run.extra.i64])) run.extra.i64++;
        run.value = numbers[run.extra.i64];
    }
    accumulate(kind, &partial->value, &partial->extra, seen, &run.value, &run.extra, count);
}

DP_INLINE void accumulate_bools(reducer_kind kind, dp_number *values, const uint8_t *row,
                                int64_t width) {
#pragma omp simd
    for (int64_t i = 0; i < width; i++) {
        const int64_t truth = row[i] != 0;
        values[i].i64 = kind == ANY ? values[i].i64 | truth : values[i].i64 & truth;
    }
}

DP_INLINE void accumulate_row(reducer_kind kind, dp_partials partials, int64_t seen,
                              const dp_number *row, int64_t width) {
    static const dp_number zero = {.i64 = 0}; /* the extra of a single value */
#pragma omp simd
    for (int64_t i = 0; i < width; i++) {
        if (kind == SUM_OF_SQUARES) partials.values[i].f64 += row[i].f64 * row[i].f64;
        else accumulate(kind, &partials.values[i], &partials.extras[i], seen, &row[i], &zero, 1);
    }
}

DP_INLINE void reduce_outer(reducer_kind kind, dp_partials partials, int64_t seen, const char *rows,
                            int64_t pitch, int64_t count, int64_t width) {
    for (int64_t row = 0; row < count; row++) {
        const void *inputs = rows + row * pitch;
        if (is_logical(kind)) accumulate_bools(kind, partials.values, inputs, width);
        else accumulate_row(kind, partials, seen + row, inputs, width);
    }
}

DP_INLINE void merge(reducer_kind kind, dp_partials partials, int64_t seen, dp_partials next,
                     int64_t count, int64_t width) {
    for (int64_t i = 0; i < width; i++)
        accumulate(kind, &partials.values[i], &partials.extras[i], seen, &next.values[i],
                   &next.extras[i], count);
}

/* Defines `name()`, which returns one reducer's loops for this processor. */
#define DEFINE_REDUCER(name, kind, input_dtype, identity)                                          \
    DP_INLINE void name##_inner DP_INNER_PARAMS {                                                  \
        reduce_inner(kind, into, seen, from, count);                                               \
    }                                                                                              \
    DP_INLINE void name##_outer DP_OUTER_PARAMS {                                                  \
        reduce_outer(kind, into, seen, from, pitch, count, width);                                 \
    }                                                                                              \
    static void name##_merge DP_MERGE_PARAMS {                                                     \
        merge(kind, into, seen, from, count, width);                                               \
    }                                                                                              \
    DP_CPU_VARIANTS(name##_inner, DP_INNER_PARAMS, (into, seen, from, count));                     \
    DP_CPU_VARIANTS(name##_outer, DP_OUTER_PARAMS, (into, seen, from, pitch, count, width));       \
    static dp_reducer_loops name(void) {                                                           \
        const dp_partial start = {{identity}, {.i64 = 0}};                                         \
        const dp_isa isa = dp_cpu_isa();                                                           \
        return (dp_reducer_loops){input_dtype, start, name##_inner_variants[isa],                  \
                                  name##_outer_variants[isa], .merge = name##_merge};              \
    }

DEFINE_REDUCER(real_sum_reducer, REAL_SUM, DP_F64, .f64 = 0)
DEFINE_REDUCER(real_prod_reducer, REAL_PRODUCT, DP_F64, .f64 = 1)
DEFINE_REDUCER(real_max_reducer, REAL_MAXIMUM, DP_F64, .f64 = -INFINITY)
DEFINE_REDUCER(real_min_reducer, REAL_MINIMUM, DP_F64, .f64 = INFINITY)
DEFINE_REDUCER(integer_sum_reducer, INTEGER_SUM, DP_I64, .i64 = 0)
DEFINE_REDUCER(integer_prod_reducer, INTEGER_PRODUCT, DP_I64, .i64 = 1)
DEFINE_REDUCER(integer_max_reducer, INTEGER_MAXIMUM, DP_I64, .i64 = INT64_MIN)
DEFINE_REDUCER(integer_min_reducer, INTEGER_MINIMUM, DP_I64, .i64 = INT64_MAX)
DEFINE_REDUCER(welford_reducer, WELFORD, DP_F64, .f64 = 0)
DEFINE_REDUCER(norm_reducer, SUM_OF_SQUARES, DP_F64, .f64 = 0)
DEFINE_REDUCER(any_reducer, ANY, DP_BOOL, .i64 = 0)
DEFINE_REDUCER(all_reducer, ALL, DP_BOOL, .i64 = 1)

dp_reducer_loops dp_reducer_loops_for(dp_reducer reducer, bool is_floating) {
    switch (reducer) {
    case DP_REDUCE_PROD: return is_floating ? real_prod_reducer() : integer_prod_reducer();
    case DP_REDUCE_VAR:
    case DP_REDUCE_STD: return welford_reducer();
    case DP_REDUCE_NORM: return norm_reducer();
    case DP_REDUCE_MAX: return is_floating ? real_max_reducer() : integer_max_reducer();
    case DP_REDUCE_MIN: return is_floating ? real_min_reducer() : integer_min_reducer();
    case DP_REDUCE_ANY: return any_reducer();
    case DP_REDUCE_ALL: return all_reducer();
    default: return is_floating ? real_sum_reducer() : integer_sum_reducer();
    }
}

dp_dtype dp_finalize_partials(const dp_reduction *job, dp_partials partials, int64_t width) {
    dp_number *values = partials.values;
    const dp_number *extras = partials.extras;
    const double divisor = job->divisor;
    if (job->reducer == DP_REDUCE_MEAN)
        for (int64_t i = 0; i < width; i++) values[i].f64 /= divisor;
    if (job->reducer == DP_REDUCE_VAR || job->reducer == DP_REDUCE_STD)
        for (int64_t i = 0; i < width; i++) /* an infinite mean always gives NaN */
            values[i].f64 = extras[i].f64 / divisor + 0 * values[i].f64;
    if (job->reducer == DP_REDUCE_STD || job->reducer == DP_REDUCE_NORM)
        for (int64_t i = 0; i < width; i++) values[i].f64 = sqrt(values[i].f64);
    return dp_is_floating(job->output_dtype) ? DP_F64 : DP_I64;
}
