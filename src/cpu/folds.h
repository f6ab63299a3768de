/* The arithmetic of each reducer, over values in double or in int64_t. */
#ifndef DP_CPU_FOLDS_H
#define DP_CPU_FOLDS_H

#include "ops/reduce.h"

/* A reduction so far. `index` is for argmax, where -1 means that there is no value yet. */
typedef struct dp_partial {
    dp_number value;
    int64_t index;
} dp_partial;

/* Takes `count` values, the first with `index`, into one partial. */
typedef void dp_fold_along(dp_partial *partial, const dp_number *values, int64_t count,
                           int64_t index);

/* Takes one value, with `index`, into each of `count` partials, which are held as two arrays. */
typedef void dp_fold_across(dp_number *totals, int64_t *indices, const dp_number *values,
                            int64_t count, int64_t index);

typedef struct dp_folds {
    dp_fold_along *along;
    dp_fold_across *across;
} dp_folds;

dp_folds dp_folds_for(dp_reducer reducer, bool is_floating);

#endif
