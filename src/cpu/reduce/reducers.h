/* The arithmetic of each reducer, over values that have been widened. */
#ifndef DP_CPU_REDUCE_REDUCERS_H
#define DP_CPU_REDUCE_REDUCERS_H

#include "ops/reduce/reduce.h"

/* A partial result, which is the accumulator of a reduction.
 *
 *     reducer      value          extra
 *     max, min     the extremum   its index among the values so far
 *     var, std     the mean       the sum of squared deviations from it
 *     norm         its square
 *     the others   the result
 */
typedef struct dp_partial {
    dp_number value, extra;
} dp_partial;

/* Several partials, as two arrays, so that loops over them vectorise. */
typedef struct dp_partials {
    dp_number *values, *extras;
} dp_partials;

/* The most partials that a function takes at once. Memory is fastest in whole pages of floats. */
enum { DP_MAX_PARTIALS = 1024 };

/* In each function below, the partials have accumulated `seen` values so far. */

/* An inner reduction: accumulates `count` inputs, at least one, into one partial. */
#define DP_INNER_PARAMS (dp_partial * into, DP_UNUSED int64_t seen, const void *from, int64_t count)

/* An inner reduction of `width` rows that are `pitch` bytes apart: accumulates the `count` inputs
 * of each row into that row's partial. */
#define DP_INNER_ROWS_PARAMS                                                                       \
    (dp_partials into, const char *from, int64_t pitch, int64_t count, int64_t width)

/* An outer reduction of `count` rows that are `pitch` bytes apart: accumulates each of the `width`
 * columns into that column's partial. */
#define DP_OUTER_PARAMS                                                                            \
    (dp_partials into, DP_UNUSED int64_t seen, const void *from, int64_t pitch, int64_t count,     \
     int64_t width)

/* Merges `width` partials, each of the next `count` values, into the partials of `into`. */
#define DP_MERGE_PARAMS                                                                            \
    (dp_partials into, int64_t seen, dp_partials from, int64_t count, int64_t width)

typedef struct dp_reducer_loops {
    dp_dtype input_dtype; /* the dtype that the loops read */
    dp_partial identity;
    void(*inner) DP_INNER_PARAMS;
    void(*outer) DP_OUTER_PARAMS;
    void(*merge) DP_MERGE_PARAMS;
    void(*inner_rows) DP_INNER_ROWS_PARAMS; /* only the float32 reducers have this loop */
} dp_reducer_loops;

dp_reducer_loops dp_reducer_loops_for(dp_reducer reducer, bool is_floating);

static inline bool dp_has_f32_reducer(dp_reducer reducer) {
    return reducer == DP_REDUCE_SUM || reducer == DP_REDUCE_MEAN || reducer == DP_REDUCE_NORM ||
           reducer == DP_REDUCE_MAX || reducer == DP_REDUCE_MIN;
}

/* Replaces the float64 loops of such a reducer with loops that read float32. Those loops find no
 * indices. */
void dp_use_f32_reducer(dp_reducer_loops *loops, dp_reducer reducer);

/* Turns the values of `width` complete partials into results, and returns the dtype of the
 * results. */
dp_dtype dp_finalize_partials(const dp_reduction *job, dp_partials partials, int64_t width);

#endif
