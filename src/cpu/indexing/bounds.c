/* Indices are checked in a pass of their own, so that a bad index leaves the target unchanged. */
#include "cpu/indexing/bounds.h"

#include <inttypes.h>
#include <libdispatch/kernel/cpu.h>

typedef struct bounds {
    int64_t least, greatest;
    int64_t *bad_index; /* 0, which is in range, until a bad index is found */
} bounds;

/* The sign bit is set if the index is out of range. A test without a comparison vectorises with
 * every instruction set. */
DP_INLINE uint64_t excess(bounds allowed, uint64_t index) {
    return (index - (uint64_t)allowed.least) | ((uint64_t)allowed.greatest - index);
}

DP_INLINE void find_excess(uint64_t *found, bounds allowed, const int64_t *indices, int64_t count) {
    uint64_t any = 0;
    for (int64_t i = 0; i < count; i++) any |= excess(allowed, indices[i]);
    *found = any;
}
DP_CPU_VARIANTS(find_excess,
                (uint64_t * found, bounds allowed, const int64_t *indices, int64_t count),
                (found, allowed, indices, count));

static void check_run(const dp_iter *iter, char *const *data, int64_t count, const void *context) {
    const bounds allowed = *(const bounds *)context;
    const int64_t stride = iter->operands[0].strides[0];
    if (stride == sizeof(int64_t)) {
        uint64_t any;
        find_excess_variants[dp_cpu_isa()](&any, allowed, (const int64_t *)data[0], count);
        if (any >> 63 == 0) return;
    }
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = *(const int64_t *)(data[0] + i * stride);
        if (DP_LIKELY(excess(allowed, index) >> 63 == 0)) continue;
        __atomic_store_n(allowed.bad_index, index, __ATOMIC_RELAXED);
        return;
    }
}

dp_status dp_cpu_check_indices(const dp_index_job *job) {
    const dp_index_range range = job->ranges[0];
    int64_t bad_index = 0;
    const bounds allowed = {job->wraps ? -range.size : 0, range.size - 1, &bad_index};
    dp_cpu_for_each_run(&job->iter, check_run, &allowed);
    if (bad_index == 0) return DP_OK;
    return DP_FAIL(DP_ERROR_INDEX, "%s holds %" PRId64 ", which is out of range for size %" PRId64,
                   range.argument, bad_index, range.size);
}
