/* layer_norm, rms_norm and their backward; see Note [Moments]. */
#include "ops/norm/layer_norm.h"

#include "cpu/common/rowwise.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>
#include <math.h>

typedef struct norm_rows {
    dp_norm norm;
    const void *weight, *bias; /* in the compute type; NULL if absent */
    char *mean, *rstd;         /* NULL if they are not wanted */
    dp_dtype statistics_dtype;
    double *weight_partials, *bias_partials; /* a row of sums for each group; NULL if not wanted */
} norm_rows;

#define REAL float
#define NAME(stem) stem##_f32
#include "cpu/norm/rows.inc"

#define REAL double
#define NAME(stem) stem##_f64
#include "cpu/norm/rows.inc"

static dp_status widen(const void **elements, const dp_tensor *parameter, const dp_tensor *input) {
    parameter = dp_dense(parameter, dp_compute_dtype(input->impl->dtype));
    DP_TRY(dp_status_of(parameter));
    *elements = dp_elements_if_any(parameter);
    return DP_OK;
}

dp_status norm_cpu(const dp_norm_job *job) {
    static const dp_row_kernel kernel = {forward_f32_variants, forward_f64_variants, 1};
    norm_rows rows = {.norm = job->norm,
                      .mean = dp_elements_if_any(job->mean),
                      .rstd = dp_elements_if_any(job->rstd)};
    if (rows.mean) rows.statistics_dtype = job->mean->impl->dtype;
    DP_TRY(widen(&rows.weight, job->weight, job->input));
    DP_TRY(widen(&rows.bias, job->bias, job->input));
    return dp_cpu_for_each_row(&kernel, job->out, &job->input, job->norm.length, &rows);
}

dp_status norm_backward_cpu(dp_tensor *grad_input, dp_tensor *grad_weight, dp_tensor *grad_bias,
                            const dp_tensor *grad, const dp_tensor *input, dp_ints normalized_shape,
                            const dp_tensor *weight, double eps, bool centers,
                            dp_ints output_mask) {
    static const dp_row_kernel kernel = {backward_f32_variants, backward_f64_variants, 2};
    norm_rows job = {.norm = dp_norm_of(input, normalized_shape, eps, centers)};
    const int64_t length = job.norm.length, groups = dp_row_group_count(job.norm.rows, length);
    const dp_tensor *partials = DP_NONE;
    if (output_mask.ints[1] || output_mask.ints[2]) {
        partials = dp_zeros_ex(DP_INTS(2, groups, length), (dp_options){.dtype = DP_F64});
        DP_TRY(dp_status_of(partials));
    }
    if (input->impl->numel > 0) {
        job.weight_partials = (double *)dp_elements_if_any(partials);
        if (job.weight_partials) job.bias_partials = job.weight_partials + groups * length;
        DP_TRY(widen(&job.weight, weight, input));
        const dp_tensor *const inputs[] = {input, grad};
        DP_TRY(dp_cpu_for_each_row(&kernel, grad_input, inputs, length, &job));
    }
    return dp_sum_norm_partials(grad_weight, grad_bias, partials);
}
