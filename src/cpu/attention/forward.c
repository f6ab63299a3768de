/* Attention's forward pass. A task is a strip of queries. */
#include "cpu/attention/strip.h"

#include "cpu/common/thread_pool.h"

typedef struct forward_task {
    dp_strip strip;
    dp_running_softmax softmax;
    void *sums, *factors;
} forward_task;

static forward_task new_task(const dp_attention_plan *plan, dp_buffers *buffers) {
    forward_task task = {.strip = dp_new_strip(plan, buffers)};
    task.softmax.maxima = dp_take_lanes(buffers, plan, 1);
    task.softmax.totals = dp_take_buffer(buffers, DP_STRIP_QUERIES * sizeof(double));
    task.sums = dp_take_lanes(buffers, plan, plan->job->width);
    task.factors = dp_take_lanes(buffers, plan, 1);
    return task;
}

static void add_block(const forward_task *task, int64_t first) {
    const dp_strip *strip = &task->strip;
    const dp_attention_plan *plan = strip->plan;
    const dp_key_block block = dp_score_block(strip, first);
    const dp_scores scores = {strip->scores, block.count, strip->lanes};
    const bool has_sums = first > strip->seen.first;
    memcpy(task->factors, task->softmax.maxima, (size_t)(strip->lanes * plan->element_size));
    plan->loops.raise_maxima(scores, task->softmax.maxima);
    if (has_sums) {
        plan->loops.rebase(task->factors, task->softmax, strip->lanes);
        plan->loops.scale_lanes((dp_scores){task->sums, plan->job->width, strip->lanes},
                                task->factors);
    }
    plan->loops.exponentiate(scores, task->softmax);
    dp_drop_lanes(strip, &block, strip->scores);
    dp_multiply_lanes(strip, task->sums, has_sums, 1, dp_transposed(block.values), strip->scores,
                      plan->job->width, block.count);
}

static void finish(const forward_task *task) {
    const dp_strip *strip = &task->strip;
    const dp_attention_plan *plan = strip->plan;
    const dp_attention_job *job = plan->job;
    const int64_t first = dp_query_index(job, strip->batch, strip->head, strip->first);
    for (int64_t lane = 0; lane < strip->lanes; lane++) {
        const double total = task->softmax.totals[lane], reciprocal = total == 0 ? 0 : 1 / total;
        dp_set_real(plan, task->factors, lane, reciprocal * job->kept_scale);
        if (lane >= strip->count) continue;
        dp_set_real(plan, job->statistics, 2 * (first + lane),
                    dp_real_at(plan, task->softmax.maxima, lane));
        dp_set_real(plan, job->statistics, 2 * (first + lane) + 1, reciprocal);
    }
    plan->loops.scale_lanes((dp_scores){task->sums, job->width, strip->lanes}, task->factors);
    dp_store_lanes(strip, &job->output, task->sums, job->width);
}

static void attend(int64_t begin, int64_t end, void *context, void *workspace) {
    const dp_attention_plan *plan = context;
    const dp_attention_job *job = plan->job;
    forward_task task = new_task(plan, &(dp_buffers){.workspace = workspace});
    dp_strip *strip = &task.strip;
    const int64_t strips = dp_strip_count(job);
    for (int64_t number = begin; number < end; number++) {
        /* A causal head's last strips take the longest, and so are claimed first. */
        const int64_t head = number / strips;
        dp_move_strip(strip, head / job->heads, head % job->heads, strips - 1 - number % strips);
        for (int64_t lane = 0; lane < strip->lanes; lane++) {
            dp_set_real(plan, task.softmax.maxima, lane, dp_first_maximum(plan));
            task.softmax.totals[lane] = 0;
        }
        if (strip->seen.end == 0)
            memset(task.sums, 0, (size_t)(job->width * strip->lanes * plan->element_size));
        for (int64_t key = strip->seen.first; key < strip->seen.end; key += DP_BLOCK_KEYS)
            add_block(&task, key);
        finish(&task);
    }
}

dp_status dp_attend_in_strips(const dp_attention_plan *plan) {
    const dp_attention_job *job = plan->job;
    dp_buffers needed = {0};
    new_task(plan, &needed);
    return dp_parallel_for_with_workspace(
        job->batch * job->heads * dp_strip_count(job),
        dp_attention_grain(job, dp_min_i64(job->queries, DP_STRIP_QUERIES)), needed.bytes, attend,
        (void *)plan);
}
