/* searchsorted. */
#include "ops/search/search.h"

#include "ops_kernels.h"

DP_INLINE void search_range(const dp_search_job *job, int64_t size, int64_t begin, int64_t end) {
    for (int64_t line = begin / job->count_in_line; begin < end; line++) {
        const int64_t line_end = dp_min_i64(end, (line + 1) * job->count_in_line);
        for (; begin + DP_MOST_SEARCHES <= line_end; begin += DP_MOST_SEARCHES)
            dp_search(job, size, line, begin, DP_MOST_SEARCHES);
        for (; begin < line_end; begin++) dp_search(job, size, line, begin, 1);
    }
}

static void search_values(int64_t begin, int64_t end, void *context) {
    const dp_search_job job = *(const dp_search_job *)context;
    switch (job.element_size) {
    case 4: search_range(&job, 4, begin, end); break;
    case 8: search_range(&job, 8, begin, end); break;
    default: search_range(&job, job.element_size, begin, end); break;
    }
}

dp_status search_cpu(const dp_search_job *job) {
    dp_parallel_for(job->count, DP_GRAIN / 16, search_values, (void *)job);
    return DP_OK;
}
