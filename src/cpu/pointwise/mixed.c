/* Runs a mixed loop, which computes in floats but also takes integer tensors as int64; see
 * Note [Integers among floats]. */
#include "cpu/pointwise/mixed.h"

#include "cpu/common/loops.h"

enum { STEP = 128 };

/* Returns the elements as a contiguous array of `dtype`: in place if they are that already, or else
 * in `buffer`. */
static char *as_dense(const dp_span *from, dp_dtype dtype, int64_t count, dp_number *buffer) {
    const dp_span to = dp_dense_span(buffer, dtype);
    if (from->dtype == dtype && from->stride == to.stride) return from->data;
    if (from->stride == 0 && from->dtype != dtype) { /* converted once, and then repeated */
        dp_number one;
        dp_convert(&one, dtype, from->data, from->dtype);
        dp_cpu_convert(&to, &(dp_span){(char *)&one, 0, dtype}, count);
    } else {
        dp_cpu_convert(&to, from, count);
    }
    return to.data;
}

/* An operand's run, from its element `first` on. */
static dp_span span_from(const dp_iter *iter, char *const *runs, int operand, int64_t first) {
    dp_span span = dp_run_span(iter, runs, operand);
    span.data += first * span.stride;
    return span;
}

static void run_step(const dp_pointwise_call *call, char *const *runs, int64_t first,
                     int64_t count) {
    static const int64_t no_integers[STEP];
    const dp_loops *loops = call->loops;
    const int input_count = call->iter.operand_count - 1;
    _Alignas(64) dp_number buffers[2 * DP_MAX_OPERANDS - 1][STEP];
    char *data[2 * DP_MAX_OPERANDS - 1];
    for (int i = 1; i <= input_count; i++) {
        const dp_span input = span_from(&call->iter, runs, i, first);
        const int exact = input_count + i;
        data[i] = as_dense(&input, call->compute, count, buffers[i]);
        data[exact] = dp_is_floating(input.dtype) ? (char *)no_integers
                                                  : as_dense(&input, DP_I64, count, buffers[exact]);
    }
    const dp_span output = span_from(&call->iter, runs, 0, first);
    const dp_span results = dp_dense_span(buffers[0], loops->gives_bool ? DP_BOOL : call->compute);
    const bool is_direct = output.dtype == results.dtype && output.stride == results.stride;
    data[0] = is_direct ? output.data : results.data;
    dp_loop *const *variants = call->compute == DP_F32 ? loops->mixed_f32 : loops->mixed_f64;
    variants[dp_cpu_isa()](count, data, &call->uniforms);
    if (!is_direct) dp_cpu_convert(&output, &results, count);
}

static void run(DP_UNUSED const dp_iter *iter, char *const *data, int64_t count,
                const void *context) {
    for (int64_t done = 0; done < count; done += STEP)
        run_step(context, data, done, dp_min_i64(count - done, STEP));
}

dp_status dp_cpu_mixed_pointwise(const dp_pointwise_call *call) {
    dp_note_path("buffered, with integers");
    dp_cpu_for_each_run(&call->iter, run, call);
    return DP_OK;
}
