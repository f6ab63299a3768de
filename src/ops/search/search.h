/* The job that each backend's binary search takes. It compares the keys of Note [Sort keys], so it
 * agrees with sort on NaN and the two zeros, and one loop serves every dtype. */
#ifndef DP_OPS_SEARCH_SEARCH_H
#define DP_OPS_SEARCH_SEARCH_H

#include "ops/sort/sort.h"

DP_BEGIN_C

/* Each line of the values is looked up in the matching line of the sequence. All three tensors are
 * contiguous, and none is empty. */
typedef struct dp_search_job {
    dp_device device;
    const char *sequence, *values;
    char *positions;
    int64_t element_size;
    int64_t length;               /* of a line of the sequence */
    int64_t count, count_in_line; /* of the values */
    dp_dtype position_dtype;
    dp_sort_order order;
    bool right; /* whether a value goes after the elements that equal it */
} dp_search_job;

enum { DP_MOST_SEARCHES = 8 };

DP_INLINE uint64_t dp_search_key(dp_sort_order order, const char *elements, int64_t size,
                                 int64_t index) {
    return dp_sort_key(order, dp_load_bits(elements + index * size, size));
}

/* Looks up `count` values of one line, from `first` on. The searches take their steps together and
 * without branches, so that their loads overlap. `size` is the job's element size. */
DP_INLINE void dp_search(const dp_search_job *job, int64_t size, int64_t line, int64_t first,
                         int count) {
    const dp_sort_order order = job->order;
    const char *sequence = job->sequence + line * job->length * size;
    uint64_t keys[DP_MOST_SEARCHES];
    int64_t positions[DP_MOST_SEARCHES];
    for (int i = 0; i < count; i++) {
        keys[i] = dp_search_key(order, job->values, size, first + i);
        positions[i] = 0;
    }
    /* Each result is from its position to `left` after that. */
    for (int64_t left = job->length; left > 0; left /= 2) {
        const int64_t step = left - left / 2;
        for (int i = 0; i < count; i++) {
            const uint64_t key = dp_search_key(order, sequence, size, positions[i] + step - 1);
            positions[i] += step & -(int64_t)(job->right ? key <= keys[i] : key < keys[i]);
        }
    }
    for (int i = 0; i < count; i++) {
        if (job->position_dtype == DP_I64) ((int64_t *)job->positions)[first + i] = positions[i];
        else ((int32_t *)job->positions)[first + i] = (int32_t)positions[i];
    }
}

DP_END_C

#endif
