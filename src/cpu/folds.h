/* The arithmetic of each reducer, over values that have been widened. */
#ifndef DP_CPU_FOLDS_H
#define DP_CPU_FOLDS_H

#include "ops/reduce.h"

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

/* In each function, the partials have taken `seen` values so far. */
typedef struct dp_folds {
    dp_dtype wide; /* of the inputs */
    dp_partial identity;

    /* Takes `count` inputs, at least one, into one partial. */
    void (*along)(dp_partial *partial, int64_t seen, const void *inputs, int64_t count);

    /* Takes `count` rows of `width` inputs, a column into each partial. */
    void (*across)(dp_partials partials, int64_t seen, const void *inputs, int64_t count,
                   int64_t width);

    /* Takes into each of `width` partials one that is of the next `count` values. */
    void (*merge)(dp_partials partials, int64_t seen, dp_partials next, int64_t count,
                  int64_t width);
} dp_folds;

dp_folds dp_folds_for(dp_reducer reducer, bool is_floating);

/* Turns the values of `width` complete partials into results, and gives their dtype. */
dp_dtype dp_finish_folds(const dp_reduction *job, dp_partials partials, int64_t width);

#endif
