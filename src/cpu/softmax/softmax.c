/* softmax, log_softmax and their backwards. */
#include "ops/softmax/softmax.h"

#include "cpu/common/rowwise.h"
#include "ops_kernels.h"

#include <libdispatch/internal/math.h>

#define REAL float
#define NAME(stem) stem##_f32
#include "cpu/softmax/rows.inc"

#define REAL double
#define NAME(stem) stem##_f64
#include "cpu/softmax/rows.inc"

static const dp_row_kernel forward = {forward_f32_variants, forward_f64_variants, 1};
static const dp_row_kernel backward = {backward_f32_variants, backward_f64_variants, 2};

/* Strided rows are transposed first, since the transpose reads memory in a better order than the
 * kernel would. */
static dp_status run_along_dim(const dp_row_kernel *kernel, const dp_softmax_job *job) {
    dp_tensor *out = job->out;
    const dp_tensor *inputs[] = {job->inputs[0], job->inputs[1]};
    const int64_t dim = job->dim;
    const dp_lines rows = dp_lines_along(out->impl, dim);
    if (rows.inner == 1) return dp_cpu_for_each_row(kernel, out, inputs, rows.length, &job->kind);

    for (int i = 0; i < kernel->input_count; i++)
        DP_TRY(dp_status_of(inputs[i] = dp_transpose(inputs[i], dim, -1)));
    dp_tensor *result = dp_new_tensor(dp_shape_of(inputs[0]->impl), out->impl->dtype, dp_cpu());
    DP_TRY(dp_status_of(result));
    DP_TRY(dp_cpu_for_each_row(kernel, result, inputs, rows.length, &job->kind));
    return dp_status_of(dp_copy_(out, dp_transpose(result, dim, -1)));
}

dp_status softmax_cpu(const dp_softmax_job *job) {
    return run_along_dim(&forward, job);
}

dp_status softmax_backward_cpu(const dp_softmax_job *job) {
    return run_along_dim(&backward, job);
}
