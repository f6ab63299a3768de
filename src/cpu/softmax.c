/* log_softmax and its backward. */
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

#include <libdispatch/kernel/math.h>

enum { MOST_OPERANDS = 3 };

/* `rows` is the output, then the inputs. */
typedef void row_function(void *const *rows, int64_t length);

#define ROW_VARIANTS(name)                                                                         \
    DP_CPU_VARIANTS(name, (void *const *rows, int64_t length), (rows, length))

#define REAL float
#define NAME(stem) stem##_f32
#define EXP expf
#include "cpu/softmax_rows.inc"

#define REAL double
#define NAME(stem) stem##_f64
#define EXP exp
#include "cpu/softmax_rows.inc"

typedef struct row_job {
    row_function *function;
    char *data[MOST_OPERANDS];
    int operand_count;
    int64_t length, row_bytes;
} row_job;

static void run_rows(int64_t begin, int64_t end, void *context) {
    const row_job *job = context;
    for (int64_t row = begin; row < end; row++) {
        void *rows[MOST_OPERANDS];
        for (int i = 0; i < job->operand_count; i++) rows[i] = job->data[i] + row * job->row_bytes;
        job->function(rows, job->length);
    }
}

/* Rows that are strided or of halves are copied, so that the row functions see neither. */
static dp_status for_each_row(dp_tensor *out, const dp_tensor *const *inputs, int input_count,
                              int64_t dim, row_function *const *f32, row_function *const *f64) {
    const dp_impl *shape = out->impl;
    if (shape->numel == 0) return DP_OK;
    const dp_dtype compute = dp_compute_dtype(shape->dtype);
    const bool is_last = dim == -1 || dim >= shape->ndim - 1;
    const int64_t length = shape->ndim ? dp_size(out, dim) : 1;
    row_job job = {(compute == DP_F32 ? f32 : f64)[dp_cpu_isa()],
                   {NULL},
                   1 + input_count,
                   length,
                   length * dp_element_size(compute)};

    const dp_tensor *rows = NULL;
    for (int i = 0; i < input_count; i++) {
        rows = dp_dense(is_last ? inputs[i] : dp_transpose(inputs[i], dim, -1), compute);
        DP_TRY(dp_status_of(rows));
        job.data[1 + i] = rows->impl->data;
    }
    dp_tensor *result = is_last && shape->dtype == compute ? out : dp_empty_like(rows);
    DP_TRY(dp_status_of(result));
    job.data[0] = result->impl->data;
    dp_parallel_for(shape->numel / length, DP_GRAIN / 4 / length, run_rows, &job);
    if (result == out) return DP_OK;
    return dp_status_of(dp_copy_(out, is_last ? result : dp_transpose(result, dim, -1)));
}

dp_status log_softmax_cpu(dp_tensor *out, const dp_tensor *self, int64_t dim,
                          DP_UNUSED bool half_to_float) {
    return for_each_row(out, &self, 1, dim, forward_f32_variants, forward_f64_variants);
}

dp_status log_softmax_backward_cpu(dp_tensor *out, const dp_tensor *grad_output,
                                   const dp_tensor *output, int64_t dim,
                                   DP_UNUSED dp_dtype input_dtype) {
    const dp_tensor *inputs[] = {grad_output, output};
    return for_each_row(out, inputs, 2, dim, backward_f32_variants, backward_f64_variants);
}
