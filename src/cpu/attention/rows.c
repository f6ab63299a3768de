/* Attention for a few queries, which would leave most of a strip's lanes idle. Each query's scores
 * are a row, and its two products are gemv's, which widen 16-bit keys and values in registers. A
 * task is a head. */
#include "cpu/attention/passes.h"

#include "cpu/common/thread_pool.h"
#include <math.h>

enum { MOST_QUERIES = 8, BLOCK_KEYS = 512, GROUP = DP_LANE_GROUP };

/* A row of scores is folded into a group of lanes, which share one maximum. */
typedef struct query_row {
    dp_key_range seen;
    double maximum, totals[GROUP];
    char *sums;
} query_row;

typedef struct row_task {
    const dp_attention_plan *plan;
    int64_t batch, head, group;
    query_row rows[MOST_QUERIES];
    char *query, *scores, *mask, *terms, *maxima;
} row_task;

bool dp_suits_rows(const dp_attention_job *job) {
    const int64_t size = dp_element_size(job->key.dtype);
    return job->queries <= MOST_QUERIES && job->key.column == size && job->value.column == size;
}

static void take_buffers(row_task *task, const dp_attention_plan *plan, dp_buffers *buffers) {
    const int64_t size = plan->element_size;
    task->plan = plan;
    for (int64_t i = 0; i < plan->job->queries; i++)
        task->rows[i].sums = dp_take_buffer(buffers, plan->job->width * size);
    task->query = dp_take_buffer(buffers, plan->job->depth * size);
    task->scores = dp_take_buffer(buffers, BLOCK_KEYS * size);
    task->mask = dp_take_buffer(buffers, BLOCK_KEYS * size);
    task->terms = dp_take_buffer(buffers, plan->job->width * size);
    task->maxima = dp_take_buffer(buffers, GROUP * size);
}

static void load_row(const row_task *task, void *to, const dp_heads *heads, int64_t query,
                     int64_t column, int64_t count) {
    const dp_span target = dp_dense_span(to, task->plan->compute);
    char *row = dp_row_at(heads, task->batch, task->head, query);
    dp_cpu_convert(&target, &(dp_span){row + column * heads->column, heads->column, heads->dtype},
                   count);
}

/* sums = scale * sums + addend, where the addend may be NULL. */
static void scale_and_add(const dp_attention_plan *plan, void *sums, double scale,
                          const void *addend, int64_t count) {
    plan->kernels->scale_and_add(sums, addend, count,
                                 dp_coefficient(dp_float(scale), plan->compute),
                                 dp_coefficient(dp_int(1), plan->compute));
}

/* to = x @ b */
static void multiply(const dp_attention_plan *plan, void (*gemv)(const dp_gemv_block *), void *to,
                     void *x, dp_matrix b, int64_t depth, int64_t columns) {
    memset(to, 0, (size_t)(columns * plan->element_size));
    gemv(&(dp_gemv_block){
        .sums = to, .x = x, .b = b, .rows = 1, .columns = columns, .depth = depth});
}

static dp_scores score(const row_task *task, int64_t query, int64_t first, int64_t count) {
    const dp_attention_plan *plan = task->plan;
    const dp_attention_job *job = plan->job;
    load_row(task, task->query, &job->query, query, 0, job->depth);
    multiply(plan, plan->kernels->gemv_dot, task->scores, task->query,
             dp_transposed(dp_head_matrix(&job->key, task->batch, task->group, first)), job->depth,
             count);
    scale_and_add(plan, task->scores, job->scale, NULL, count);
    if (task->rows[query].seen.has_holes) {
        load_row(task, task->mask, &job->mask, query, first, count);
        plan->loops.apply_mask(task->scores, task->mask, count, job->mask.dtype == DP_BOOL);
    }
    for (; count % GROUP; count++) dp_set_real(plan, task->scores, count, -INFINITY);
    return (dp_scores){task->scores, count / GROUP, GROUP};
}

static void set_maxima(const row_task *task, double maximum) {
    for (int lane = 0; lane < GROUP; lane++) dp_set_real(task->plan, task->maxima, lane, maximum);
}

static void add_block(row_task *task, int64_t query, int64_t first) {
    const dp_attention_plan *plan = task->plan;
    const dp_attention_job *job = plan->job;
    query_row *row = &task->rows[query];
    const int64_t count = dp_min_i64(row->seen.end - first, BLOCK_KEYS);
    const dp_scores scores = score(task, query, first, count);
    const double before = row->maximum;
    set_maxima(task, before);
    plan->loops.raise_maxima(scores, task->maxima);
    for (int lane = 0; lane < GROUP; lane++) {
        const double most = dp_real_at(plan, task->maxima, lane);
        if (most > row->maximum) row->maximum = most;
    }
    set_maxima(task, row->maximum);
    const double factor = first == row->seen.first ? 1 : exp(before - row->maximum);
    for (int lane = 0; lane < GROUP; lane++) row->totals[lane] *= factor;
    plan->loops.exponentiate(scores, (dp_running_softmax){task->maxima, row->totals});
    multiply(plan, plan->kernels->gemv_axpy, task->terms, task->scores,
             dp_head_matrix(&job->value, task->batch, task->group, first), count, job->width);
    scale_and_add(plan, row->sums, factor, task->terms, job->width);
}

static void finish(const row_task *task, int64_t query) {
    const dp_attention_job *job = task->plan->job;
    const query_row *row = &task->rows[query];
    double total = 0;
    for (int lane = 0; lane < GROUP; lane++) total += row->totals[lane];
    scale_and_add(task->plan, row->sums, total == 0 ? 0 : 1 / total, NULL, job->width);
    const dp_span sums = dp_dense_span(row->sums, task->plan->compute);
    const dp_span output =
        dp_dense_span(dp_row_at(&job->output, task->batch, task->head, query), job->output.dtype);
    dp_cpu_convert(&output, &sums, job->width);
}

/* The queries take each block in turn, while it is in the cache. */
static void attend_head(row_task *task) {
    const dp_attention_job *job = task->plan->job;
    int64_t longest = 0;
    for (int64_t query = 0; query < job->queries; query++) {
        query_row *row = &task->rows[query];
        *row = (query_row){.seen = dp_keys_seen(job, task->batch, task->head, query),
                           .maximum = dp_first_maximum(task->plan),
                           .sums = row->sums};
        memset(row->sums, 0, (size_t)(job->width * task->plan->element_size));
        longest = dp_max_i64(longest, row->seen.end - row->seen.first);
    }
    for (int64_t done = 0; done < longest; done += BLOCK_KEYS) {
        for (int64_t query = 0; query < job->queries; query++) {
            const dp_key_range seen = task->rows[query].seen;
            if (seen.first + done < seen.end) add_block(task, query, seen.first + done);
        }
    }
    for (int64_t query = 0; query < job->queries; query++) finish(task, query);
}

static void attend(int64_t begin, int64_t end, void *context, void *workspace) {
    row_task task;
    take_buffers(&task, context, &(dp_buffers){.workspace = workspace});
    const dp_attention_job *job = task.plan->job;
    for (int64_t number = begin; number < end; number++) {
        task.batch = number / job->heads;
        task.head = number % job->heads;
        task.group = task.head / (job->heads / job->groups);
        attend_head(&task);
    }
}

dp_status dp_attend_in_rows(const dp_attention_plan *plan) {
    const dp_attention_job *job = plan->job;
    row_task task;
    dp_buffers needed = {0};
    take_buffers(&task, plan, &needed);
    /* Memory bounds it, so a key costs as much as it would for several queries. */
    return dp_parallel_for_with_workspace(job->batch * job->heads,
                                          dp_attention_grain(job, MOST_QUERIES), needed.bytes,
                                          attend, (void *)plan);
}
