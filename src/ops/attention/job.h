/* A call of attention as the tiled kernels of each backend see it; see Note [Tiled attention]. */
#ifndef DP_OPS_ATTENTION_JOB_H
#define DP_OPS_ATTENTION_JOB_H

#include "ops/attention/attention.h"
#include "ops/attention/dropout.h"

DP_BEGIN_C

/* A matrix for each head of each item of a batch. Strides are in bytes, and 0 where it broadcasts.
 */
typedef struct dp_heads {
    char *data; /* NULL if there is no such tensor */
    dp_dtype dtype;
    int64_t batch, head, row, column;
} dp_heads;

DP_INLINE char *dp_row_at(const dp_heads *heads, int64_t batch, int64_t head, int64_t row) {
    return heads->data + batch * heads->batch + head * heads->head + row * heads->row;
}

/* Note [Key ranges]
 * Most masks let a query see one stretch of keys: those before it, those of a window, those that
 * are not padding, or the filled part of a static cache. So one pass over the mask finds the range
 * of each of its rows. A kernel then visits no key outside the ranges of its queries, and reads
 * the mask again only for a range that has holes. A causal query simply has a range. */
typedef struct dp_key_range {
    int64_t first, end; /* both are 0 if the query sees nothing */
    int64_t
        has_holes; /* a bool with no padding: within the range, the mask is not all true or all 0 */
} dp_key_range;

/* No size is 0. With one query for each head, the heads of a group are given as the queries of one
 * head, so that their keys are read once. */
typedef struct dp_attention_job {
    dp_device device;
    int64_t batch, heads, groups, queries, keys, depth, width;
    dp_heads query, key, value, mask, output;
    /* For each query, in the compute type: its greatest score, in a unit of the backend's choice,
     * and the reciprocal of its sum of exponentials, or 0 if it sees nothing. */
    void *statistics;
    bool is_causal;
    double scale;
    dp_key_range *ranges; /* with a mask, the backend makes one for each of dp_mask_row_count */

    const int64_t *seeds; /* for each query; NULL without dropout */
    uint32_t threshold;
    double kept_scale;

    /* Backward adds to `grad_mask`, which is zeros in the compute type. It writes the others. */
    dp_heads grad_output, grad_query, grad_key, grad_value, grad_mask;
} dp_attention_job;

/* A query's place among the statistics and the seeds. */
DP_INLINE int64_t dp_query_index(const dp_attention_job *job, int64_t batch, int64_t head,
                                 int64_t query) {
    return (batch * job->heads + head) * job->queries + query;
}

/* The rows of the mask, where a dimension that broadcasts counts once. */
DP_INLINE int64_t dp_mask_row_count(const dp_attention_job *job) {
    return (job->mask.batch ? job->batch : 1) * (job->mask.head ? job->heads : 1) *
           (job->mask.row ? job->queries : 1);
}

DP_INLINE const char *dp_mask_row(const dp_attention_job *job, int64_t index) {
    const int64_t heads = job->mask.head ? job->heads : 1, rows = job->mask.row ? job->queries : 1;
    return dp_row_at(&job->mask, index / rows / heads, index / rows % heads, index % rows);
}

DP_INLINE dp_key_range dp_keys_seen_unmasked(const dp_attention_job *job, int64_t query) {
    const dp_key_range range = {0, job->is_causal ? dp_min_i64(query + 1, job->keys) : job->keys,
                                false};
    return range;
}

DP_INLINE dp_key_range dp_keys_seen(const dp_attention_job *job, int64_t batch, int64_t head,
                                    int64_t query) {
    const dp_heads *mask = &job->mask;
    if (!mask->data) return dp_keys_seen_unmasked(job, query);
    int64_t index = mask->batch ? batch : 0;
    if (mask->head) index = index * job->heads + head;
    return job->ranges[mask->row ? index * job->queries + query : index];
}

/* Fills in the job's sizes, operands and options from a checked call. Returns false if a size is 0,
 * and the call is then no job. */
DP_API bool dp_describe_attention(dp_attention_job *job, const dp_attention_call *call);

/* These make the results, in the caller's scope, and complete the job. Forward leaves the
 * statistics empty unless `keeps_statistics`. `dtype` is that of grad_key and grad_value. */
DP_API dp_status dp_begin_attention(dp_attention_job *job, const dp_attention_call *call,
                                    bool keeps_statistics, dp_attention_result *results);
DP_API dp_status dp_begin_attention_backward(dp_attention_job *job, const dp_attention_call *call,
                                             const dp_attention_saved *saved, dp_dtype dtype,
                                             dp_attention_backward_result *results);

/* Rounds the gradients that the kernels have left in the compute type. */
DP_API dp_status dp_end_attention_backward(const dp_attention_job *job,
                                           dp_attention_backward_result *results);

DP_END_C

#endif
