/* A strip of one head's queries, as forward and backward hold it.
 *
 * The strip is transposed: each query has a lane, and the scores are a row for each key. A softmax
 * then runs down the lanes with no horizontal sum. And keys and values are the left operands of the
 * gemm's microkernel, which reads any strides in place, so only the strip is ever packed. */
#ifndef DP_CPU_ATTENTION_STRIP_H
#define DP_CPU_ATTENTION_STRIP_H

#include "cpu/attention/passes.h"

enum {
    DP_STRIP_QUERIES = 64, /* the widest microtile */
    DP_BLOCK_KEYS = 96,    /* whose scores stay in the L1 cache, beside the strip */
};

typedef struct dp_strip {
    const dp_attention_plan *plan;
    int64_t batch, head, group, first, count; /* `first` and `count` are of its queries */
    int64_t lanes;                            /* `count`, rounded up to whole groups of lanes */
    dp_key_range seen;                        /* by any of the queries */

    dp_key_range *ranges;
    uint32_t *seeds[2];
    char *queries, *scores, *mask;
    char *widened[2]; /* a block of 16-bit keys and values, in the compute type */
} dp_strip;

/* A block of keys and values, in the compute type. */
typedef struct dp_key_block {
    int64_t first, count;
    dp_matrix keys, values;
} dp_key_block;

/* A buffer of `rows` rows, for the lanes of any strip of the job. */
void *dp_take_lanes(dp_buffers *buffers, const dp_attention_plan *plan, int64_t rows);

static inline int64_t dp_block_rows(const dp_attention_job *job) {
    return dp_min_i64(job->keys, DP_BLOCK_KEYS);
}

static inline int64_t dp_strip_count(const dp_attention_job *job) {
    return dp_divide_up(job->queries, DP_STRIP_QUERIES);
}

/* A strip with its buffers, for dp_move_strip to fill. */
dp_strip dp_new_strip(const dp_attention_plan *plan, dp_buffers *buffers);

/* Loads strip number `index` of a head. */
void dp_move_strip(dp_strip *strip, int64_t batch, int64_t head, int64_t index);

/* Copies `columns` columns of the strip's rows of `heads`, from `column` on, to rows of lanes. */
void dp_load_lanes(const dp_strip *strip, void *lanes, const dp_heads *heads, int64_t column,
                   int64_t columns);
void dp_store_lanes(const dp_strip *strip, const dp_heads *heads, void *lanes, int64_t columns);

/* Takes the block of keys that starts at `first`, and leaves its masked scores in the strip. */
dp_key_block dp_score_block(const dp_strip *strip, int64_t first);

/* Sets to 0 what dropout drops from a block of rows of lanes. */
void dp_drop_lanes(const dp_strip *strip, const dp_key_block *block, void *lanes);

/* to = scale * left @ right, or with `adds`, to += that. `left` is rows x depth, and the others are
 * rows of lanes. */
void dp_multiply_lanes(const dp_strip *strip, void *to, bool adds, double scale, dp_matrix left,
                       void *right, int64_t rows, int64_t depth);

#endif
