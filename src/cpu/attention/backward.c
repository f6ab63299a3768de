/* Attention's backward pass. All the strips that add to one gradient of key, value or mask are in
 * one task, so no sum depends on the number of threads. */
#include "cpu/attention/strip.h"

#include "cpu/common/thread_pool.h"

typedef struct backward_task {
    dp_strip strip;
    void *maxima, *reciprocals, *deltas;
    void *grad_output, *grad_scores, *grad_query; /* in lanes */
    void *query_rows, *grad_output_rows;          /* in rows of whole vectors */
} backward_task;

static int64_t pitch_for(int64_t columns) {
    return dp_divide_up(columns, DP_LANE_GROUP) * DP_LANE_GROUP;
}

static backward_task new_task(const dp_attention_plan *plan, dp_buffers *buffers) {
    const dp_attention_job *job = plan->job;
    backward_task task = {.strip = dp_new_strip(plan, buffers)};
    task.maxima = dp_take_lanes(buffers, plan, 1);
    task.reciprocals = dp_take_lanes(buffers, plan, 1);
    task.deltas = dp_take_lanes(buffers, plan, 1);
    task.grad_output = dp_take_lanes(buffers, plan, job->width);
    task.grad_scores = dp_take_lanes(buffers, plan, dp_block_rows(job));
    task.grad_query = dp_take_lanes(buffers, plan, dp_max_i64(job->depth, job->width));
    task.query_rows = dp_take_lanes(buffers, plan, pitch_for(job->depth));
    task.grad_output_rows = dp_take_lanes(buffers, plan, pitch_for(job->width));
    return task;
}

static void load_rows(const dp_strip *strip, void *rows, const dp_heads *heads, int64_t columns) {
    const dp_matrix to = dp_dense_matrix(rows, strip->plan->compute, pitch_for(columns));
    if (columns % DP_LANE_GROUP) memset(rows, 0, (size_t)(strip->count * to.row_stride));
    dp_copy_matrix(to, dp_head_matrix(heads, strip->batch, strip->head, strip->first), strip->count,
                   columns);
}

static void begin_strip(const backward_task *task) {
    const dp_strip *strip = &task->strip;
    const dp_attention_plan *plan = strip->plan;
    const dp_attention_job *job = plan->job;
    const int64_t first = dp_query_index(job, strip->batch, strip->head, strip->first);
    for (int64_t lane = 0; lane < strip->lanes; lane++) {
        const int64_t at = 2 * (first + dp_min_i64(lane, strip->count - 1));
        dp_set_real(plan, task->maxima, lane, dp_real_at(plan, job->statistics, at));
        dp_set_real(plan, task->reciprocals, lane, dp_real_at(plan, job->statistics, at + 1));
    }
    load_rows(strip, task->query_rows, &job->query, job->depth);
    load_rows(strip, task->grad_output_rows, &job->grad_output, job->width);
    dp_load_lanes(strip, task->grad_output, &job->grad_output, 0, job->width);

    /* A query's weights times their gradients sum to its output times that output's gradient. */
    void *output = task->grad_query;
    dp_load_lanes(strip, output, &job->output, 0, job->width);
    plan->loops.dot_lanes(task->deltas, (dp_scores){output, job->width, strip->lanes},
                          task->grad_output);
    memset(task->grad_query, 0, (size_t)(job->depth * strip->lanes * plan->element_size));
}

/* Adds scale * lanes @ rows to the block's rows of a gradient. */
static void add_to_keys(const dp_strip *strip, const dp_key_block *block, const dp_heads *gradient,
                        double scale, void *lanes, void *rows, int64_t columns) {
    const dp_attention_plan *plan = strip->plan;
    const dp_span_2d sums = {dp_row_at(gradient, strip->batch, strip->group, block->first),
                             gradient->row};
    plan->kernels->macrokernel(
        &(dp_gemm_block){.a = dp_dense_matrix(lanes, plan->compute, strip->lanes),
                         .b = {rows, pitch_for(columns) * plan->element_size, DP_PANEL_BYTES},
                         .c = sums,
                         .addend = sums,
                         .rows = block->count,
                         .columns = columns,
                         .depth = strip->count,
                         .alpha = dp_coefficient(dp_float(scale), plan->compute),
                         .beta = dp_coefficient(dp_int(1), plan->compute)});
}

static void add_to_mask(const backward_task *task, const dp_key_block *block) {
    const dp_strip *strip = &task->strip;
    const dp_attention_plan *plan = strip->plan;
    const dp_heads *gradient = &plan->job->grad_mask;
    for (int64_t lane = 0; lane < strip->count; lane++) {
        char *sum = dp_row_at(gradient, strip->batch, strip->head, strip->first + lane) +
                    block->first * gradient->column;
        for (int64_t key = 0; key < block->count; key++, sum += gradient->column) {
            const double term = dp_real_at(plan, task->grad_scores, key * strip->lanes + lane);
            dp_set_real(plan, sum, 0, dp_real_at(plan, sum, 0) + term);
        }
    }
}

static void add_block(const backward_task *task, int64_t first) {
    const dp_strip *strip = &task->strip;
    const dp_attention_job *job = strip->plan->job;
    const dp_key_block block = dp_score_block(strip, first);
    dp_multiply_lanes(strip, task->grad_scores, false, job->kept_scale, block.values,
                      task->grad_output, block.count, job->width);
    dp_drop_lanes(strip, &block, task->grad_scores);
    strip->plan->loops.differentiate((dp_scores){strip->scores, block.count, strip->lanes},
                                     task->grad_scores, task->maxima, task->reciprocals,
                                     task->deltas);
    dp_drop_lanes(strip, &block, strip->scores);
    add_to_keys(strip, &block, &job->grad_value, job->kept_scale, strip->scores,
                task->grad_output_rows, job->width);
    add_to_keys(strip, &block, &job->grad_key, job->scale, task->grad_scores, task->query_rows,
                job->depth);
    dp_multiply_lanes(strip, task->grad_query, true, job->scale, dp_transposed(block.keys),
                      task->grad_scores, job->depth, block.count);
    if (job->grad_mask.data) add_to_mask(task, &block);
}

static void differentiate_head(backward_task *task, int64_t batch, int64_t head) {
    dp_strip *strip = &task->strip;
    const dp_attention_job *job = strip->plan->job;
    for (int64_t index = 0; index < dp_strip_count(job); index++) {
        dp_move_strip(strip, batch, head, index);
        begin_strip(task);
        for (int64_t key = strip->seen.first; key < strip->seen.end; key += DP_BLOCK_KEYS)
            add_block(task, key);
        dp_store_lanes(strip, &job->grad_query, task->grad_query, job->depth);
    }
}

/* How many items of the batch, and how many of their heads, are one task. */
typedef struct task_size {
    int64_t batch, heads;
} task_size;

static task_size task_size_of(const dp_attention_job *job) {
    const dp_heads *mask = &job->grad_mask;
    return (task_size){mask->data && !mask->batch ? job->batch : 1,
                       mask->data && !mask->head ? job->heads : job->heads / job->groups};
}

static void differentiate(int64_t begin, int64_t end, void *context, void *workspace) {
    const dp_attention_plan *plan = context;
    backward_task task = new_task(plan, &(dp_buffers){.workspace = workspace});
    const task_size size = task_size_of(plan->job);
    const int64_t across = plan->job->heads / size.heads;
    for (int64_t number = begin; number < end; number++)
        for (int64_t i = 0; i < size.batch * size.heads; i++)
            differentiate_head(&task, number / across * size.batch + i / size.heads,
                               number % across * size.heads + i % size.heads);
}

dp_status dp_differentiate_in_strips(const dp_attention_plan *plan) {
    const dp_attention_job *job = plan->job;
    const task_size size = task_size_of(job);
    dp_buffers needed = {0};
    new_task(plan, &needed);
    return dp_parallel_for_with_workspace(
        job->batch / size.batch * (job->heads / size.heads),
        dp_attention_grain(job, size.batch * size.heads * job->queries), needed.bytes,
        differentiate, (void *)plan);
}
