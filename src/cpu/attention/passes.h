/* The CPU's passes of attention, and what they share. */
#ifndef DP_CPU_ATTENTION_PASSES_H
#define DP_CPU_ATTENTION_PASSES_H

#include "cpu/attention/loops.h"
#include "cpu/common/prefetch.h"
#include "cpu/matmul/kernels.h"
#include "ops/attention/job.h"
#include <float.h>

typedef struct dp_attention_plan {
    const dp_attention_job *job;
    dp_dtype compute;
    int64_t element_size; /* of the compute type */
    const dp_matmul_kernels *kernels;
    dp_attention_loops loops;
} dp_attention_plan;

/* Finds the job's ranges, in memory of the caller's scope. */
dp_status dp_find_key_ranges_cpu(dp_attention_job *job);

dp_status dp_attend_in_strips(const dp_attention_plan *plan);
dp_status dp_differentiate_in_strips(const dp_attention_plan *plan);

/* For a few queries, as in decoding. This pass keeps no statistics. */
bool dp_suits_rows(const dp_attention_job *job);
dp_status dp_attend_in_rows(const dp_attention_plan *plan);

/* One head's matrix, from a row on. */
static inline dp_matrix dp_head_matrix(const dp_heads *heads, int64_t batch, int64_t head,
                                       int64_t row) {
    return (dp_matrix){dp_row_at(heads, batch, head, row), heads->dtype, 0, heads->row,
                       heads->column};
}

/* The least range that has both, without regard to holes. */
static inline dp_key_range dp_range_around(dp_key_range a, dp_key_range b) {
    if (a.end == 0 || b.end == 0) return a.end ? a : b;
    return (dp_key_range){dp_min_i64(a.first, b.first), dp_max_i64(a.end, b.end), false};
}

/* The compute type is float or double, so one test moves a number in or out of it. */
static inline double dp_real_at(const dp_attention_plan *plan, const void *reals, int64_t index) {
    return plan->compute == DP_F32 ? ((const float *)reals)[index] : ((const double *)reals)[index];
}

static inline void dp_set_real(const dp_attention_plan *plan, void *reals, int64_t index,
                               double value) {
    if (plan->compute == DP_F32) ((float *)reals)[index] = (float)value;
    else ((double *)reals)[index] = value;
}

/* A running maximum starts finite, so that a score of -inf has the weight 0, and not NaN. */
static inline double dp_first_maximum(const dp_attention_plan *plan) {
    return plan->compute == DP_F32 ? -FLT_MAX : -DBL_MAX;
}

/* How many tasks of this many queries are worth a thread. */
static inline int64_t dp_attention_grain(const dp_attention_job *job, int64_t queries) {
    const double work = (double)queries * (double)job->keys * (double)(job->depth + job->width);
    return (int64_t)(4 * DP_GRAIN / work) + 1;
}

/* Cuts a workspace into buffers. With no workspace it only adds up their sizes. */
typedef struct dp_buffers {
    char *workspace;
    size_t bytes;
} dp_buffers;

static inline void *dp_take_buffer(dp_buffers *buffers, int64_t bytes) {
    char *buffer = buffers->workspace ? buffers->workspace + buffers->bytes : NULL;
    buffers->bytes += (size_t)dp_divide_up(bytes, DP_CACHE_LINE) * DP_CACHE_LINE;
    return buffer;
}

#endif
