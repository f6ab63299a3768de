/* arange and linspace. */
#include "ops/factory/arange.h"

#include "ops_kernels.h"
#include "tensor/tensor.h"

typedef struct arange_task {
    dp_arange_job sequence;
    dp_span out;
} arange_task;

static void write_elements(int64_t begin, int64_t end, void *context) {
    const arange_task task = *(const arange_task *)context;
    dp_number numbers[DP_RUN_LENGTH];
    const dp_span from = dp_dense_span(numbers, task.sequence.dtype);
    for (int64_t first = begin; first < end; first += DP_RUN_LENGTH) {
        const int64_t count = dp_min_i64(end - first, DP_RUN_LENGTH);
        for (int64_t i = 0; i < count; i++)
            if (from.dtype == DP_F64)
                numbers[i].f64 = dp_arange_element_f64(&task.sequence, first + i);
            else numbers[i].i64 = dp_arange_element_i64(&task.sequence, first + i);
        const dp_span to = dp_dense_span(task.out.data + first * task.out.stride, task.out.dtype);
        dp_cpu_convert(&to, &from, count);
    }
}

/* The generated code allocates results in pageable memory, so a pinned result needs new storage. */
static dp_status move_to_pinned(dp_tensor *out) {
    const dp_geometry geometry = dp_geometry_of(out->impl);
    const dp_tensor *pinned = dp_new_with_options(
        &geometry, (dp_options){.dtype = out->impl->dtype, .device = dp_cpu(), .pin_memory = true});
    if (pinned) dp_set_storage_from(out->impl, pinned->impl);
    return dp_status_of(pinned);
}

static dp_status write_sequence(dp_tensor *out, dp_arange_job sequence, dp_options options) {
    if (options.pin_memory) DP_TRY(move_to_pinned(out));
    const dp_impl *impl = out->impl;
    arange_task task = {sequence, dp_dense_span(impl->data, impl->dtype)};
    dp_parallel_for(impl->numel, DP_GRAIN, write_elements, &task);
    return DP_OK;
}

dp_status arange_cpu(dp_tensor *out, dp_scalar start, DP_UNUSED dp_scalar end, dp_scalar step,
                     dp_options options) {
    return write_sequence(out, dp_arange_job_of(start, step, out->impl->dtype), options);
}

dp_status linspace_cpu(dp_tensor *out, dp_scalar start, dp_scalar end, int64_t steps,
                       dp_options options) {
    return write_sequence(out, dp_linspace_job_of(start, end, steps, out->impl->dtype), options);
}
