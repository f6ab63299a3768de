#include "cpu/common/rowwise.h"

#include <libdispatch/kernel/copy.h>

enum { MAX_GROUPS = 64, OPERANDS = 1 + DP_MAX_ROW_INPUTS };

typedef struct row_job {
    dp_row_function *function;
    const void *context;
    dp_span operands[OPERANDS]; /* the output, then the inputs; `data` is NULL if absent */
    dp_dtype compute;
    char *buffers; /* groups x OPERANDS x rows_at_once x length, if any operand is not of the
                      compute type */
    int64_t row_count, group_count, rows_at_once, length;
} row_job;

int64_t dp_row_group_count(int64_t row_count, int64_t length) {
    const int64_t worthwhile = dp_divide_up(row_count * length, DP_GRAIN / 4);
    return dp_min_i64(dp_min_i64(worthwhile, row_count), MAX_GROUPS);
}

static dp_span buffer_for(const row_job *job, int64_t group, int operand) {
    const int64_t place = (group * OPERANDS + operand) * job->rows_at_once * job->length;
    return dp_dense_span(job->buffers + place * dp_element_size(job->compute), job->compute);
}

static void run_converted_rows(const row_job *job, dp_row_batch rows) {
    const int64_t count = rows.count * rows.length;
    for (int i = 0; i < DP_MAX_ROW_INPUTS; i++) {
        const dp_span stored = dp_dense_span((void *)rows.inputs[i], job->operands[1 + i].dtype);
        if (!stored.data || stored.dtype == job->compute) continue;
        const dp_span widened = buffer_for(job, rows.group, 1 + i);
        dp_cpu_convert(&widened, &stored, count);
        rows.inputs[i] = widened.data;
    }
    const dp_span stored = dp_dense_span(rows.out, job->operands[0].dtype);
    const dp_span computed = buffer_for(job, rows.group, 0);
    if (stored.data && stored.dtype != job->compute) rows.out = computed.data;
    job->function(&rows, job->context);
    if (rows.out != stored.data) dp_cpu_convert(&stored, &computed, count);
}

DP_INLINE char *row_in(const row_job *job, int operand, int64_t index) {
    const dp_span *span = &job->operands[operand];
    return span->data ? span->data + index * job->length * span->stride : NULL;
}

static void run_groups(int64_t begin, int64_t end, void *context) {
    const row_job *job = context;
    for (int64_t group = begin; group < end; group++) {
        const int64_t last = (group + 1) * job->row_count / job->group_count;
        for (int64_t i = group * job->row_count / job->group_count; i < last;
             i += job->rows_at_once) {
            const dp_row_batch rows = {.out = row_in(job, 0, i),
                                       .inputs = {row_in(job, 1, i), row_in(job, 2, i)},
                                       .length = job->length,
                                       .first = i,
                                       .count = dp_min_i64(job->rows_at_once, last - i),
                                       .group = group};
            if (job->buffers) run_converted_rows(job, rows);
            else job->function(&rows, job->context);
        }
    }
}

dp_status dp_cpu_for_each_row(const dp_row_kernel *kernel, dp_tensor *out,
                              const dp_tensor *const *inputs, int64_t length, const void *context) {
    const dp_impl *model = inputs[0]->impl;
    row_job job = {.context = context,
                   .compute = dp_compute_dtype(model->dtype),
                   .row_count = model->numel / length,
                   .length = length};
    job.function = (job.compute == DP_F32 ? kernel->f32 : kernel->f64)[dp_cpu_isa()];
    job.group_count = dp_row_group_count(job.row_count, length);
    const int64_t row_bytes = length * dp_element_size(job.compute);
    job.rows_at_once = dp_min_i64(dp_divide_up(DP_BATCH_BYTES, row_bytes), DP_MAX_BATCH_ROWS);

    bool converts = out->impl->dtype != job.compute;
    if (out->impl->numel > 0) job.operands[0] = dp_dense_span(out->impl->data, out->impl->dtype);
    for (int i = 0; i < kernel->input_count && i < DP_MAX_ROW_INPUTS; i++) {
        const dp_tensor *input = dp_dense(inputs[i], inputs[i]->impl->dtype);
        DP_TRY(dp_status_of(input));
        job.operands[1 + i] = dp_dense_span(input->impl->data, input->impl->dtype);
        converts |= input->impl->dtype != job.compute;
    }
    if (converts) {
        const dp_tensor *buffers =
            dp_new_tensor(DP_INTS(job.group_count, OPERANDS, job.rows_at_once, length), job.compute,
                          model->device);
        DP_TRY(dp_status_of(buffers));
        job.buffers = buffers->impl->data;
    }
    dp_parallel_for(job.group_count, 1, run_groups, &job);
    return DP_OK;
}
