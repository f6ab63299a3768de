#include "cpu/attention/strip.h"

static int64_t lanes_for(int64_t queries) {
    return dp_divide_up(dp_min_i64(queries, DP_STRIP_QUERIES), DP_LANE_GROUP) * DP_LANE_GROUP;
}

void *dp_take_lanes(dp_buffers *buffers, const dp_attention_plan *plan, int64_t rows) {
    return dp_take_buffer(buffers, rows * lanes_for(plan->job->queries) * plan->element_size);
}

dp_strip dp_new_strip(const dp_attention_plan *plan, dp_buffers *buffers) {
    const dp_attention_job *job = plan->job;
    const int64_t keys = dp_block_rows(job);
    const int64_t widened_bytes = job->key.dtype == plan->compute ? 0 : keys * plan->element_size;
    dp_strip strip = {.plan = plan};
    strip.ranges = dp_take_buffer(buffers, DP_STRIP_QUERIES * sizeof(dp_key_range));
    for (int half = 0; half < 2; half++) strip.seeds[half] = dp_take_lanes(buffers, plan, 1);
    strip.queries = dp_take_lanes(buffers, plan, job->depth);
    strip.scores = dp_take_lanes(buffers, plan, keys);
    strip.mask = dp_take_lanes(buffers, plan, job->mask.data ? keys : 0);
    strip.widened[0] = dp_take_buffer(buffers, job->depth * widened_bytes);
    strip.widened[1] = dp_take_buffer(buffers, job->width * widened_bytes);
    return strip;
}

static dp_matrix rows_of(const dp_strip *strip, const dp_heads *heads) {
    return dp_head_matrix(heads, strip->batch, strip->head, strip->first);
}

void dp_load_lanes(const dp_strip *strip, void *lanes, const dp_heads *heads, int64_t column,
                   int64_t columns) {
    const dp_matrix to = dp_dense_matrix(lanes, strip->plan->compute, strip->lanes);
    if (strip->count < strip->lanes) memset(lanes, 0, (size_t)(columns * to.row_stride));
    dp_copy_matrix(to, dp_transposed(dp_matrix_at(rows_of(strip, heads), 0, 0, column)), columns,
                   strip->count);
}

void dp_store_lanes(const dp_strip *strip, const dp_heads *heads, void *lanes, int64_t columns) {
    const dp_matrix from = dp_dense_matrix(lanes, strip->plan->compute, strip->lanes);
    dp_copy_matrix(rows_of(strip, heads), dp_transposed(from), strip->count, columns);
}

void dp_move_strip(dp_strip *strip, int64_t batch, int64_t head, int64_t index) {
    const dp_attention_job *job = strip->plan->job;
    strip->batch = batch;
    strip->head = head;
    strip->group = head / (job->heads / job->groups);
    strip->first = index * DP_STRIP_QUERIES;
    strip->count = dp_min_i64(job->queries - strip->first, DP_STRIP_QUERIES);
    strip->lanes = lanes_for(strip->count);
    strip->seen = (dp_key_range){0};
    for (int64_t lane = 0; lane < strip->lanes; lane++) {
        const int64_t query = strip->first + dp_min_i64(lane, strip->count - 1);
        strip->ranges[lane] = dp_keys_seen(job, batch, head, query);
        strip->seen = dp_range_around(strip->seen, strip->ranges[lane]);
        if (!job->seeds) continue;
        const uint64_t seed = (uint64_t)job->seeds[dp_query_index(job, batch, head, query)];
        strip->seeds[0][lane] = (uint32_t)seed;
        strip->seeds[1][lane] = (uint32_t)(seed >> 32);
    }
    dp_load_lanes(strip, strip->queries, &job->query, 0, job->depth);
}

void dp_multiply_lanes(const dp_strip *strip, void *to, bool adds, double scale, dp_matrix left,
                       void *right, int64_t rows, int64_t depth) {
    const dp_attention_plan *plan = strip->plan;
    const int64_t pitch = strip->lanes * plan->element_size;
    plan->kernels->macrokernel(
        &(dp_gemm_block){.a = left,
                         .b = {right, pitch, DP_PANEL_BYTES},
                         .c = {to, pitch},
                         .addend = {adds ? to : NULL, pitch},
                         .rows = rows,
                         .columns = strip->lanes,
                         .depth = depth,
                         .alpha = dp_coefficient(dp_float(scale), plan->compute),
                         .beta = dp_coefficient(dp_int(1), plan->compute)});
}

static dp_matrix in_compute_type(const dp_strip *strip, const dp_key_block *block,
                                 const dp_heads *heads, int64_t columns, void *buffer) {
    const dp_matrix stored = dp_head_matrix(heads, strip->batch, strip->group, block->first);
    if (stored.dtype == strip->plan->compute) return stored;
    const dp_matrix widened = dp_dense_matrix(buffer, strip->plan->compute, columns);
    dp_copy_matrix(widened, stored, block->count, columns);
    return widened;
}

static void mask_scores(const dp_strip *strip, const dp_key_block *block) {
    const dp_attention_plan *plan = strip->plan;
    int32_t first[DP_STRIP_QUERIES], end[DP_STRIP_QUERIES];
    bool has_holes = false, has_edges = false;
    for (int64_t lane = 0; lane < strip->lanes; lane++) {
        const dp_key_range range = strip->ranges[lane];
        first[lane] = (int32_t)dp_min_i64(dp_max_i64(range.first - block->first, 0), block->count);
        end[lane] = (int32_t)dp_min_i64(dp_max_i64(range.end - block->first, 0), block->count);
        has_holes |= range.has_holes != 0;
        has_edges |= end[lane] - first[lane] < block->count;
    }
    if (has_holes) {
        dp_load_lanes(strip, strip->mask, &plan->job->mask, block->first, block->count);
        plan->loops.apply_mask(strip->scores, strip->mask, block->count * strip->lanes,
                               plan->job->mask.dtype == DP_BOOL);
    } else if (has_edges) {
        plan->loops.hide((dp_scores){strip->scores, block->count, strip->lanes}, first, end);
    }
}

dp_key_block dp_score_block(const dp_strip *strip, int64_t first) {
    const dp_attention_job *job = strip->plan->job;
    dp_key_block block = {.first = first,
                          .count = dp_min_i64(strip->seen.end - first, DP_BLOCK_KEYS)};
    block.keys = in_compute_type(strip, &block, &job->key, job->depth, strip->widened[0]);
    block.values = in_compute_type(strip, &block, &job->value, job->width, strip->widened[1]);
    dp_multiply_lanes(strip, strip->scores, false, job->scale, block.keys, strip->queries,
                      block.count, job->depth);
    mask_scores(strip, &block);
    return block;
}

void dp_drop_lanes(const dp_strip *strip, const dp_key_block *block, void *lanes) {
    const dp_attention_job *job = strip->plan->job;
    if (!job->seeds) return;
    strip->plan->loops.drop(
        (dp_scores){lanes, block->count, strip->lanes},
        (dp_lane_seeds){strip->seeds[0], strip->seeds[1], (uint32_t)block->first, job->threshold});
}
