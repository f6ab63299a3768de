/* The pass over a mask that finds its rows' ranges; see Note [Key ranges]. */
#include "cpu/attention/passes.h"

#include <math.h>

/* Elements are compared by their bits, in which -0 counts as a hole. That only costs time. */
typedef struct mask_bits {
    uint64_t hidden, neutral;
} mask_bits;

DP_INLINE uint64_t bits_at(const char *element, int size) {
    dp_number bits = {0};
    memcpy(&bits, element, (size_t)size);
    return (uint64_t)bits.i64;
}

/* How many of the first `count` elements, `step` bytes apart, have these bits before one has not.
 */
DP_INLINE int64_t run_length(const char *elements, int64_t step, int64_t count, uint64_t bits,
                             int size) {
    enum { CHUNK = 64 };
    int64_t length = 0;
    /* A dense chunk is all one value if it equals itself when shifted by an element. */
    for (; (step == size || step == -size) && length + CHUNK <= count; length += CHUNK) {
        const char *chunk = elements + (step > 0 ? length : length + CHUNK - 1) * step;
        if (bits_at(chunk, size) != bits ||
            memcmp(chunk, chunk + size, (size_t)(CHUNK - 1) * size) != 0)
            break;
    }
    while (length < count && bits_at(elements + length * step, size) == bits) length++;
    return length;
}

/* `size` is a constant. */
DP_INLINE dp_key_range range_of(const char *row, int64_t step, int64_t keys, mask_bits bits,
                                int size) {
    const int64_t first = run_length(row, step, keys, bits.hidden, size);
    if (first == keys) return (dp_key_range){0};
    const int64_t end = keys - run_length(row + (keys - 1) * step, -step, keys, bits.hidden, size);
    const int64_t solid = run_length(row + first * step, step, end - first, bits.neutral, size);
    return (dp_key_range){first, end, solid < end - first};
}

static mask_bits bits_for(dp_dtype dtype) {
    if (dtype == DP_BOOL) return (mask_bits){.hidden = 0, .neutral = 1};
    dp_number hidden = {0};
    dp_store_real((char *)&hidden, dtype, -INFINITY);
    return (mask_bits){.hidden = (uint64_t)hidden.i64, .neutral = 0};
}

static void find_ranges(int64_t begin, int64_t end, void *context) {
    const dp_attention_job *job = context;
    const mask_bits bits = bits_for(job->mask.dtype);
    const int64_t step = job->mask.column, size = dp_element_size(job->mask.dtype);
    for (int64_t index = begin; index < end; index++) {
        const char *row = dp_mask_row(job, index);
        job->ranges[index] = size == 1   ? range_of(row, step, job->keys, bits, 1)
                             : size == 2 ? range_of(row, step, job->keys, bits, 2)
                             : size == 4 ? range_of(row, step, job->keys, bits, 4)
                                         : range_of(row, step, job->keys, bits, 8);
    }
}

dp_status dp_find_key_ranges_cpu(dp_attention_job *job) {
    const int64_t count = dp_mask_row_count(job);
    DP_TRY(dp_status_of(job->ranges = dp_scratch(count, sizeof(dp_key_range))));
    dp_parallel_for(count, dp_divide_up(8 * (int64_t)DP_GRAIN, job->keys), find_ranges, job);
    return DP_OK;
}
