/* embedding_bag. A thread takes whole bags, and a run of columns at a time. */
#include "ops/indexing/embedding_bag.h"

#include "cpu/common/prefetch.h"
#include "ops_kernels.h"
#include <inttypes.h>

static dp_status check_offsets(const dp_bag_job *job) {
    if (job->offsets[0] != 0)
        return DP_FAIL(DP_ERROR_INDEX, "offsets starts with %" PRId64 "; it must start with 0",
                       job->offsets[0]);
    for (int64_t i = 1; i < job->offset_count; i++)
        if (job->offsets[i] < job->offsets[i - 1] || job->offsets[i] > job->index_count)
            return DP_FAIL(DP_ERROR_INDEX,
                           "offsets holds %" PRId64 " after %" PRId64
                           "; it must ascend to at most %" PRId64 ", the number of indices",
                           job->offsets[i], job->offsets[i - 1], job->index_count);
    return DP_OK;
}

static dp_status check_indices(const dp_bag_job *job, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if ((uint64_t)job->indices[i] >= (uint64_t)job->row_count)
            return DP_FAIL(DP_ERROR_INDEX,
                           "indices holds %" PRId64 ", which is out of range for size %" PRId64,
                           job->indices[i], job->row_count);
    return DP_OK;
}

/* Defines a function that reduces `count` columns of a bag, from `column` on, into `totals`. */
#define DEFINE_REDUCE(name, type, wide)                                                            \
    DP_INLINE void name(const dp_bag_job *job, int64_t bag, int64_t column, int64_t count,         \
                        type totals[restrict]) {                                                   \
        type buffer[DP_RUN_LENGTH];                                                                \
        bool is_first = true;                                                                      \
        for (int64_t at = job->offsets[bag], end = dp_bag_end(job, bag); at < end; at++) {         \
            const int64_t index = job->indices[at];                                                \
            if (index == job->padding_idx) continue;                                               \
            const type *row = load_row(job, at, column, count, dp_dense_span(buffer, wide));       \
            if (job->mode != DP_BAG_MAX) {                                                         \
                const type scale = (type)scale_of(job, at);                                        \
                for (int64_t i = 0; i < count; i++) totals[i] += scale * row[i];                   \
                continue;                                                                          \
            }                                                                                      \
            int64_t *restrict winners = job->max_indices + bag * job->width + column;              \
            for (int64_t i = 0; i < count; i++) {                                                  \
                const bool wins = is_first | DP_EXCEEDS(row[i], totals[i]);                        \
                totals[i] = wins ? row[i] : totals[i];                                             \
                winners[i] = wins ? index : winners[i];                                            \
            }                                                                                      \
            is_first = false;                                                                      \
        }                                                                                          \
        const type size = (type)job->bag_size[bag];                                                \
        if (job->mode == DP_BAG_MEAN && size > 0)                                                  \
            for (int64_t i = 0; i < count; i++) totals[i] /= size;                                 \
    }

/* Returns columns of the row that index `at` names: in place, or converted into the buffer. */
DP_INLINE const void *load_row(const dp_bag_job *job, int64_t at, int64_t column, int64_t count,
                               dp_span buffer) {
    enum { AHEAD = 8, MOST_PREFETCHED = 8 * DP_CACHE_LINE }; /* see Note [Prefetching] */
    const char *columns = job->weight + column * job->column_stride;
    if (at + AHEAD < job->index_count) {
        const uint64_t offset = (uint64_t)job->indices[at + AHEAD] * (uint64_t)job->row_stride;
        dp_prefetch(columns, (int64_t)(offset & INT64_MAX / 2),
                    dp_min_i64(count * dp_element_size(job->dtype), MOST_PREFETCHED));
    }
    const dp_span row = {(char *)columns + job->indices[at] * job->row_stride, job->column_stride,
                         job->dtype};
    if (row.dtype == buffer.dtype && row.stride == buffer.stride) return row.data;
    dp_cpu_convert(&buffer, &row, count);
    return buffer.data;
}

DP_INLINE double scale_of(const dp_bag_job *job, int64_t at) {
    return job->scales ? dp_load_real(job->scales + at * dp_element_size(job->dtype), job->dtype)
                       : 1;
}

DEFINE_REDUCE(reduce_f32, float, DP_F32)
DEFINE_REDUCE(reduce_f64, double, DP_F64)

DP_INLINE void reduce_run(const dp_bag_job *job, int64_t bag, int64_t column, int64_t count) {
    union {
        float f32[DP_RUN_LENGTH];
        double f64[DP_RUN_LENGTH];
    } totals;
    const dp_span wide = dp_dense_span(&totals, dp_compute_dtype(job->dtype));
    const int64_t first = bag * job->width + column;
    memset(&totals, 0, count * wide.stride);
    for (int64_t i = 0; job->mode == DP_BAG_MAX && i < count; i++) job->max_indices[first + i] = -1;
    if (job->dtype == DP_F64) reduce_f64(job, bag, column, count, totals.f64);
    else reduce_f32(job, bag, column, count, totals.f32);
    const dp_span output =
        dp_dense_span(job->output + first * dp_element_size(job->dtype), job->dtype);
    dp_cpu_convert(&output, &wide, count);
}
DP_CPU_VARIANTS(reduce_run, (const dp_bag_job *job, int64_t bag, int64_t column, int64_t count),
                (job, bag, column, count));

static void reduce_bags(int64_t begin, int64_t end, void *context) {
    const dp_bag_job *job = context;
    for (int64_t bag = begin; bag < end; bag++) {
        int64_t size = 0;
        for (int64_t at = job->offsets[bag], last = dp_bag_end(job, bag); at < last; at++) {
            job->offset2bag[at] = bag;
            size += job->indices[at] != job->padding_idx;
        }
        job->bag_size[bag] = size;
        for (int64_t column = 0; column < job->width; column += DP_RUN_LENGTH)
            reduce_run_variants[dp_cpu_isa()](job, bag, column,
                                              dp_min_i64(job->width - column, DP_RUN_LENGTH));
    }
}

dp_status embedding_bag_cpu(const dp_bag_job *job) {
    const int64_t bagged = dp_bag_end(job, job->bag_count - 1);
    DP_TRY(check_offsets(job));
    DP_TRY(check_indices(job, bagged));
    for (int64_t at = bagged; at < job->index_count; at++) job->offset2bag[at] = job->bag_count;
    const int64_t grain = DP_GRAIN / (1 + bagged / job->bag_count) / dp_max_i64(job->width, 1);
    dp_parallel_for(job->bag_count, grain, reduce_bags, (void *)job);
    return DP_OK;
}
