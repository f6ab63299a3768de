/* Runs a generated pointwise loop over an iterator.
 *
 * A loop takes only adjacent elements of its compute type, so each operator has few loops, and they
 * all vectorise. An operand that is strided, broadcast or of another dtype passes through a buffer
 * that stays in the L1 cache. */
#include "cpu/common/loops.h"
#include "cpu/common/prefetch.h"
#include "cpu/common/transposed_loops.h"
#include "cpu/pointwise/mixed.h"

#include <libdispatch/internal/pointwise.h>

typedef struct loop_plan {
    const dp_pointwise_call *call;
    dp_loop *loop;
    dp_dtype dtypes[DP_MAX_OPERANDS]; /* the dtype in which the loop takes each operand */
} loop_plan;

static bool needs_buffer(const loop_plan *plan, const dp_iter *iter, int index) {
    const dp_operand *operand = &iter->operands[index];
    return operand->dtype != plan->dtypes[index] ||
           operand->strides[0] != dp_element_size(operand->dtype);
}

enum { BUFFER_BYTES = 3 * sizeof(dp_number) * DP_RUN_LENGTH }; /* what the stack can spare */

static int64_t buffer_bytes(int64_t count, dp_dtype dtype) {
    return (count * dp_element_size(dtype) + DP_CACHE_LINE - 1) & -(int64_t)DP_CACHE_LINE;
}

static void run_buffered(const dp_iter *iter, char *const *data, int64_t count,
                         const void *context) {
    const loop_plan *plan = context;
    _Alignas(DP_CACHE_LINE) char buffers[BUFFER_BYTES];
    char *operands[DP_MAX_OPERANDS], *spare = buffers;
    for (int i = 0; i < iter->operand_count; i++) {
        const bool is_buffered = needs_buffer(plan, iter, i);
        operands[i] = is_buffered ? spare : data[i];
        if (is_buffered) spare += buffer_bytes(count, plan->dtypes[i]);
        if (i == 0 || !is_buffered) continue;
        const dp_span to = dp_dense_span(operands[i], plan->dtypes[i]),
                      from = dp_run_span(iter, data, i);
        dp_cpu_convert(&to, &from, count);
    }
    plan->loop(count, operands, &plan->call->uniforms);
    if (needs_buffer(plan, iter, 0)) {
        const dp_span to = dp_run_span(iter, data, 0),
                      from = dp_dense_span(operands[0], plan->dtypes[0]);
        dp_cpu_convert(&to, &from, count);
    }
}

static void run_buffered_in_chunks(const dp_iter *iter, char *const *data, int64_t count,
                                   const void *context) {
    enum { STEP = BUFFER_BYTES / DP_MAX_OPERANDS / sizeof(dp_number) };
    for (int64_t done = 0; done < count; done += STEP) {
        char *chunk[DP_MAX_OPERANDS];
        for (int i = 0; i < iter->operand_count; i++)
            chunk[i] = data[i] + done * iter->operands[i].strides[0];
        run_buffered(iter, chunk, dp_min_i64(count - done, STEP), context);
    }
}

/* Whole runs of many wide operands do not fit in the buffers. */
static dp_run_task *buffered_task(const loop_plan *plan) {
    const dp_iter *iter = &plan->call->iter;
    int64_t bytes = 0;
    for (int i = 0; i < iter->operand_count; i++)
        if (needs_buffer(plan, iter, i)) bytes += buffer_bytes(DP_RUN_LENGTH, plan->dtypes[i]);
    return bytes <= BUFFER_BYTES ? run_buffered : run_buffered_in_chunks;
}

static void run_direct(DP_UNUSED const dp_iter *iter, char *const *data, int64_t count,
                       const void *context) {
    const loop_plan *plan = context;
    plan->loop(count, data, &plan->call->uniforms);
}

static void run_contiguous(int64_t begin, int64_t end, void *context) {
    const loop_plan *plan = context;
    const dp_iter *iter = &plan->call->iter;
    char *data[DP_MAX_OPERANDS];
    for (int i = 0; i < iter->operand_count; i++)
        data[i] = iter->operands[i].data + begin * iter->operands[i].strides[0];
    plan->loop(end - begin, data, &plan->call->uniforms);
}

static dp_loop *loop_for(const dp_loops *loops, dp_dtype compute) {
    if (compute == DP_F32) return loops->f32[dp_cpu_isa()];
    return (compute == DP_F64 ? loops->f64 : loops->i64)[dp_cpu_isa()];
}

dp_status dp_cpu_pointwise(const dp_pointwise_call *call) {
    if (call->is_mixed) return dp_cpu_mixed_pointwise(call);
    const dp_iter *iter = &call->iter;
    const dp_loops *loops = call->loops;
    loop_plan plan = {call, loop_for(loops, call->compute), {0}};
    bool is_buffered = false;
    for (int i = 0; i < iter->operand_count; i++) {
        plan.dtypes[i] = i == 0 && loops->gives_bool ? DP_BOOL : call->compute;
        is_buffered |= needs_buffer(&plan, iter, i);
    }
    if (is_buffered) dp_note_path("buffered");
    if (iter->ndim == 1 && !is_buffered)
        dp_parallel_for(iter->numel, DP_GRAIN, run_contiguous, &plan);
    else if (!is_buffered) dp_cpu_for_each_run(iter, run_direct, &plan);
    else return dp_cpu_for_each_run_transposing(iter, buffered_task(&plan), &plan);
    return DP_OK;
}
