/* The arithmetic of each reducer, over values that have been widened. */
#ifndef DP_CPU_REDUCE_REDUCERS_H
#define DP_CPU_REDUCE_REDUCERS_H

#include "ops/reduce/reduce.h"

/* A reduction so far.
 *
 *     reducer      value          extra
 *     max, min     the extremum   its index among the values taken
 *     var          the mean       the sum of squared deviations from it
 *     logsumexp    the maximum    the sum of exp(x - maximum)
 *     the others   the result
 */
typedef struct dp_partial {
    dp_number value, extra;
} dp_partial;

/* Several, as two arrays, so that loops over them vectorise. */
typedef struct dp_partials {
    dp_number *values, *extras;
} dp_partials;

/* The most partials that a function takes at once. Memory is fastest in whole pages of floats. */
enum { DP_MOST_PARTIALS = 1024 };

/* In each function, the partials have taken `seen` values so far. */

/* Takes `count` inputs, at least one, into one partial. */
#define DP_ALONG (dp_partial * into, DP_UNUSED int64_t seen, const void *from, int64_t count)

/* Likewise into each of `width` partials, from rows that are `pitch` bytes apart. */
#define DP_ROWS (dp_partials into, const char *from, int64_t pitch, int64_t count, int64_t width)

/* Takes `count` rows of `width` inputs, `pitch` bytes apart, a column into each partial. */
#define DP_ACROSS                                                                                  \
    (dp_partials into, DP_UNUSED int64_t seen, const void *from, int64_t pitch, int64_t count,     \
     int64_t width)

/* Takes into each of `width` partials one that is of the next `count` values. */
#define DP_MERGE (dp_partials into, int64_t seen, dp_partials from, int64_t count, int64_t width)

typedef struct dp_folds {
    dp_dtype wide; /* of the inputs */
    dp_partial identity;
    void(*along) DP_ALONG;
    void(*across) DP_ACROSS;
    void(*merge) DP_MERGE;
    void(*rows) DP_ROWS; /* only the folds of float32 have it */
} dp_folds;

dp_folds dp_folds_for(dp_reducer reducer, bool is_floating);

static inline bool dp_has_float_folds(dp_reducer reducer) {
    return reducer == DP_REDUCE_SUM || reducer == DP_REDUCE_MEAN || reducer == DP_REDUCE_MAX ||
           reducer == DP_REDUCE_MIN;
}

/* Makes the floating folds of such a reducer take float32. They then find no indices. */
void dp_use_float_folds(dp_folds *folds, dp_reducer reducer);

/* Turns the values of `width` complete partials into results, and gives their dtype. */
dp_dtype dp_finish_folds(const dp_reduction *job, dp_partials partials, int64_t width);

#endif
