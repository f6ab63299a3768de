/* arange. */
#include "ops/sequence.h"

#include "ops_kernels.h"

typedef struct terms {
    dp_sequence sequence;
    dp_span out;
} terms;

static void write_terms(int64_t begin, int64_t end, void *context) {
    const terms all = *(const terms *)context;
    dp_number numbers[DP_RUN_LENGTH];
    const dp_span from = dp_dense_span(numbers, all.sequence.dtype);
    for (int64_t first = begin; first < end; first += DP_RUN_LENGTH) {
        const int64_t count = dp_lesser(end - first, DP_RUN_LENGTH);
        for (int64_t i = 0; i < count; i++)
            if (from.dtype == DP_F64) numbers[i].f64 = dp_real_term(&all.sequence, first + i);
            else numbers[i].i64 = dp_integer_term(&all.sequence, first + i);
        const dp_span to = dp_dense_span(all.out.data + first * all.out.stride, all.out.dtype);
        dp_cpu_convert(&to, &from, count);
    }
}

dp_status arange_cpu(dp_tensor *out, dp_scalar start, DP_UNUSED dp_scalar end, dp_scalar step,
                     DP_UNUSED dp_options options) {
    const dp_impl *impl = out->impl;
    terms all = {dp_sequence_of(start, step, impl->dtype), dp_dense_span(impl->data, impl->dtype)};
    dp_parallel_for(impl->numel, DP_GRAIN, write_terms, &all);
    return DP_OK;
}
