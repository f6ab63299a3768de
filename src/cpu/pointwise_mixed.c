/* Feeding a loop that computes in floats, but in which tensors of integers may meet; see
 * Note [Integers among floats]. */
#include "cpu/pointwise_mixed.h"

#include "cpu/copy.h"

enum { STEP = 128 };

/* Elements as a loop takes them: where they lie, or else in `buffer`. */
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

static void run_step(const dp_pointwise_call *call, dp_span *spans, int64_t count) {
    static const int64_t no_integers[STEP];
    const dp_loops *loops = call->loops;
    const int input_count = call->iter.operand_count - 1;
    _Alignas(64) dp_number buffers[2 * DP_MAX_OPERANDS - 1][STEP];
    char *data[2 * DP_MAX_OPERANDS - 1];
    for (int i = 1; i <= input_count; i++) {
        const int exact = input_count + i;
        data[i] = as_dense(&spans[i], call->compute, count, buffers[i]);
        data[exact] = dp_is_floating(spans[i].dtype)
                          ? (char *)no_integers
                          : as_dense(&spans[i], DP_I64, count, buffers[exact]);
    }
    const dp_span results = dp_dense_span(buffers[0], loops->gives_bool ? DP_BOOL : call->compute);
    const bool is_direct = spans[0].dtype == results.dtype && spans[0].stride == results.stride;
    data[0] = is_direct ? spans[0].data : results.data;
    dp_loop *const *variants = call->compute == DP_F32 ? loops->mixed_f32 : loops->mixed_f64;
    variants[dp_cpu_isa()](count, data, &call->uniforms);
    if (!is_direct) dp_cpu_convert(&spans[0], &results, count);
}

static void run(const dp_iter *iter, char *const *data, int64_t count, const void *context) {
    for (int64_t done = 0; done < count; done += STEP) {
        dp_span spans[DP_MAX_OPERANDS] = {{0}};
        for (int i = 0; i < iter->operand_count; i++) {
            spans[i] = dp_run_span(iter, data, i);
            spans[i].data += done * spans[i].stride;
        }
        run_step(context, spans, dp_lesser(count - done, STEP));
    }
}

dp_status dp_cpu_mixed_pointwise(const dp_pointwise_call *call) {
    dp_note_path("buffered, with integers");
    dp_cpu_for_each_run(&call->iter, run, call);
    return DP_OK;
}
