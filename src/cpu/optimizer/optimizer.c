/* An optimiser's step, and clipping; see Note [Tensor lists]. */
#include "ops/optimizer/optimizer.h"

#include "ops_kernels.h"
#include <libdispatch/kernel/cpu.h>

/* Expands the name before DP_CPU_VARIANTS pastes it. */
#define VARIANTS(name, parameters, arguments) DP_CPU_VARIANTS(name, parameters, arguments)

#define REAL float
#define NAME(stem) stem##_f32
#include "cpu/optimizer/loops.inc"

#define REAL double
#define NAME(stem) stem##_f64
#include "cpu/optimizer/loops.inc"

enum { GRAIN = DP_GRAIN / DP_CHUNK_LENGTH };

/* A part of a chunk, in the compute type. 16-bit floats pass through the buffers. */
typedef struct run {
    const dp_list_item *item;
    int64_t first, count, end;
    void *operands[DP_LIST_OPERANDS];
    float buffers[DP_LIST_OPERANDS][DP_RUN_LENGTH];
} run;

static void begin_chunk(run *at, const dp_item_list *list, int64_t chunk) {
    at->item = dp_item_of_chunk(list->items, list->count, chunk);
    at->first = (chunk - at->item->first_chunk) * DP_CHUNK_LENGTH;
    at->count = 0;
    at->end = dp_min_i64(at->first + DP_CHUNK_LENGTH, at->item->numel);
}

static dp_span stored_part(const run *at, int operand) {
    const dp_dtype dtype = at->item->dtype;
    return dp_dense_span(at->item->data[operand] + at->first * dp_element_size(dtype), dtype);
}

/* Returns false at the end of the chunk. */
static bool load_next(run *at) {
    const bool widens = dp_element_size(at->item->dtype) == 2;
    at->first += at->count;
    at->count = dp_min_i64(at->end - at->first, widens ? DP_RUN_LENGTH : DP_CHUNK_LENGTH);
    if (at->count == 0) return false;
    for (int i = 0; i < DP_LIST_OPERANDS && at->item->data[i]; i++) {
        const dp_span stored = stored_part(at, i), buffer = dp_dense_span(at->buffers[i], DP_F32);
        if (widens) dp_cpu_convert(&buffer, &stored, at->count);
        at->operands[i] = widens ? buffer.data : stored.data;
    }
    return true;
}

static void store_from(const run *at, int first_operand) {
    for (int i = first_operand; i < DP_LIST_OPERANDS && at->item->data[i]; i++) {
        const dp_span stored = stored_part(at, i),
                      computed = dp_dense_span(at->operands[i], DP_F32);
        if (computed.data != stored.data) dp_cpu_convert(&stored, &computed, at->count);
    }
}

static void update_chunks(int64_t begin, int64_t end, void *context) {
    const dp_step_job *job = context;
    const int moments = dp_moment_count(&job->options);
    const dp_isa isa = dp_cpu_isa();
    run at = {0};
    for (int64_t chunk = begin; chunk < end; chunk++) {
        begin_chunk(&at, &job->list, chunk);
        const int64_t step = *at.item->steps;
        if (at.item->dtype == DP_F64) {
            const dp_step_factors_f64 by = dp_factors_for_f64(&job->options, *job->lr, step);
            while (load_next(&at)) update_f64_variants[isa](at.operands, at.count, &by, moments);
            continue;
        }
        const dp_step_factors_f32 by = dp_factors_for_f32(&job->options, *job->lr, step);
        for (; load_next(&at); store_from(&at, DP_PARAMETER))
            update_f32_variants[isa](at.operands, at.count, &by, moments);
    }
}

dp_status optimizer_step_cpu(const dp_step_job *job) {
    for (int i = 0; i < job->list.count; i++) dp_count_step(job->list.items[i].steps);
    dp_parallel_for(job->list.chunks, GRAIN, update_chunks, (void *)job);
    return DP_OK;
}

static void sum_chunks(int64_t begin, int64_t end, void *context) {
    const dp_clip_job *job = context;
    run at = {0};
    for (int64_t chunk = begin; chunk < end; chunk++) {
        job->partial_sums[chunk] = 0;
        for (begin_chunk(&at, &job->list, chunk); load_next(&at);)
            (at.item->dtype == DP_F64 ? add_squares_f64_variants
                                      : add_squares_f32_variants)[dp_cpu_isa()](
                &job->partial_sums[chunk], at.operands[DP_GRADIENT], at.count);
    }
}

static void scale_chunks(int64_t begin, int64_t end, void *context) {
    const dp_clip_job *job = context;
    run at = {0};
    for (int64_t chunk = begin; chunk < end; chunk++)
        for (begin_chunk(&at, &job->list, chunk); load_next(&at); store_from(&at, DP_GRADIENT))
            (at.item->dtype == DP_F64 ? scale_f64_variants : scale_f32_variants)[dp_cpu_isa()](
                at.operands[DP_GRADIENT], job->partial_sums[job->list.chunks], at.count);
}

dp_status clip_by_norm_cpu(const dp_clip_job *job) {
    const int64_t chunks = job->list.chunks;
    dp_parallel_for(chunks, GRAIN, sum_chunks, (void *)job);
    double sum = 0;
    for (int64_t chunk = 0; chunk < chunks; chunk++) sum += job->partial_sums[chunk];
    if (dp_finish_norm(job, sum) != 1) dp_parallel_for(chunks, GRAIN, scale_chunks, (void *)job);
    return DP_OK;
}
