/* The internal operators under batch, instance and group norm; see Note [Channel norms]. Their
 * `groups` is absent for batch norm. */
#include "ops/norm/channel_norm.h"

#include "ops/common/memory_format.h"
#include "ops/norm/layer_norm.h"
#include "ops/norm/parameters.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

/* Checks the input, and describes the result and one of its statistics. */
static dp_status describe(dp_spec *out, dp_spec *statistic, const dp_tensor *input,
                          dp_scalar groups) {
    const dp_impl *x = input->impl;
    DP_TRY(dp_check_channel_input(input));
    *out = dp_spec_in_format(dp_shape_of(x), x->dtype, dp_suggests_channels_last(x));
    if (dp_is_absent(groups)) {
        *statistic = dp_spec_of(DP_INTS(x->sizes[1]), DP_F64);
        return DP_OK;
    }
    *statistic = dp_spec_of(DP_INTS(x->sizes[0], groups.integer), DP_F64);
    return dp_check_groups(input, groups.integer);
}

dp_status channel_norm_meta(dp_spec *out, dp_spec *mean, dp_spec *rstd, dp_spec *variance,
                            const dp_tensor *input, const dp_tensor *weight, const dp_tensor *bias,
                            const dp_tensor *running_mean, const dp_tensor *running_var,
                            dp_scalar groups, DP_UNUSED double momentum, DP_UNUSED double eps) {
    DP_TRY(describe(out, mean, input, groups));
    *rstd = *variance = *mean;
    DP_TRY(dp_check_channel_parameters(input, weight, bias, running_mean, running_var));
    if (running_mean == DP_NONE) return DP_OK;
    if (!dp_is_absent(groups))
        return DP_FAIL(DP_ERROR_ARGUMENT, "running statistics cannot be kept for groups");
    return dp_check_unbiased_count(input, dp_size(input, 0) * dp_pixel_count(input));
}

dp_status batch_norm_inference_meta(dp_spec *out, dp_spec *mean, dp_spec *rstd,
                                    const dp_tensor *input, const dp_tensor *weight,
                                    const dp_tensor *bias, const dp_tensor *running_mean,
                                    const dp_tensor *running_var, DP_UNUSED double eps) {
    DP_TRY(describe(out, mean, input, DP_ABSENT));
    *rstd = *mean;
    return dp_check_channel_parameters(input, weight, bias, running_mean, running_var);
}

static dp_status check_statistic(const char *name, const dp_tensor *tensor, const dp_spec *spec) {
    const dp_ints shape = dp_int_list(spec->sizes, spec->ndim);
    if (dp_same_ints(dp_shape_of(tensor->impl), shape)) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s; it must have shape %s", name, DP_SHAPE(tensor),
                   dp_shape_text(shape).text);
}

dp_status channel_norm_backward_meta(dp_spec *grad_input, dp_spec *grad_weight, dp_spec *grad_bias,
                                     const dp_tensor *grad, const dp_tensor *input,
                                     const dp_tensor *mean, const dp_tensor *rstd,
                                     const dp_tensor *weight, dp_scalar groups,
                                     DP_UNUSED bool uses_input_stats, dp_ints output_mask) {
    dp_spec statistic;
    DP_TRY(describe(grad_input, &statistic, input, groups));
    DP_TRY(dp_check_channel_parameters(input, weight, DP_NONE, DP_NONE, DP_NONE));
    DP_TRY(dp_check_norm_gradient(grad, input, output_mask));
    DP_TRY(check_statistic("mean", mean, &statistic));
    DP_TRY(check_statistic("rstd", rstd, &statistic));
    const dp_impl *x = input->impl;
    /* Gradients that are still to be summed over samples are not yet rounded to 16 bits. */
    const dp_dtype dtype = dp_is_absent(groups) && weight != DP_NONE ? weight->impl->dtype
                                                                     : dp_compute_dtype(x->dtype);
    if (!output_mask.ints[0]) *grad_input = dp_spec_of(DP_INTS(0), x->dtype);
    *grad_weight = dp_spec_of(DP_INTS(output_mask.ints[1] ? x->sizes[1] : 0), dtype);
    *grad_bias = dp_spec_of(DP_INTS(output_mask.ints[2] ? x->sizes[1] : 0), dtype);
    return DP_OK;
}

static dp_channel_vector vector_of(const dp_tensor *tensor) {
    if (!dp_elements_if_any(tensor)) return (dp_channel_vector){0};
    const dp_impl *impl = tensor->impl;
    return (dp_channel_vector){impl->data, impl->strides[0] * dp_element_size(impl->dtype),
                               impl->dtype};
}

static dp_status dense_elements(const char **elements, const dp_tensor *tensor,
                                const dp_tensor *input) {
    tensor = dp_dense_in_format(tensor, input->impl->dtype, dp_suggests_channels_last(input->impl));
    DP_TRY(dp_status_of(tensor));
    *elements = tensor->impl->data;
    return DP_OK;
}

/* The part of a job that all three operators have. */
static dp_status start_job(dp_channel_norm_job *job, dp_tensor *out, const dp_tensor *mean,
                           const dp_tensor *rstd, const dp_tensor *input, const dp_tensor *weight,
                           dp_scalar groups) {
    const dp_impl *x = input->impl;
    const bool is_batch_norm = dp_is_absent(groups);
    const int64_t pixels = dp_pixel_count(input);
    *job = (dp_channel_norm_job){.device = x->device,
                                 .dtype = x->dtype,
                                 .channels_last = pixels == 1 || dp_suggests_channels_last(x),
                                 .samples = is_batch_norm ? 1 : x->sizes[0],
                                 .images = is_batch_norm ? x->sizes[0] : 1,
                                 .channels = x->sizes[1],
                                 .pixels = pixels,
                                 .group_size = is_batch_norm ? 1 : x->sizes[1] / groups.integer,
                                 .out = dp_elements_if_any(out),
                                 .mean = (double *)mean->impl->data,
                                 .rstd = (double *)rstd->impl->data,
                                 .weight = vector_of(weight)};
    return dense_elements(&job->input, input, input);
}

static dp_status zero_both(dp_tensor *a, dp_tensor *b) {
    DP_TRY(dp_status_of(dp_zero_(a)));
    return dp_status_of(dp_zero_(b));
}

dp_status channel_norm_impl(dp_tensor *out, dp_tensor *mean, dp_tensor *rstd, dp_tensor *variance,
                            const dp_tensor *input, const dp_tensor *weight, const dp_tensor *bias,
                            dp_tensor *running_mean, dp_tensor *running_var, dp_scalar groups,
                            double momentum, double eps, channel_norm_stub *kernel) {
    if (input->impl->numel == 0) {
        DP_TRY(zero_both(mean, rstd));
        return dp_status_of(dp_zero_(variance));
    }
    dp_channel_norm_job job;
    DP_TRY(start_job(&job, out, mean, rstd, input, weight, groups));
    job.uses_input_stats = true;
    job.variance = (double *)variance->impl->data;
    job.eps = eps;
    if (job.dtype == DP_F64) {
        const dp_tensor *centres = dp_new_like_contiguous(mean->impl, DP_F64);
        DP_TRY(dp_status_of(centres));
        dp_channel_norm_job first_pass = job;
        first_pass.out = NULL;
        job.centres = first_pass.mean = (double *)centres->impl->data;
        DP_TRY(kernel(&first_pass));
    }
    job.bias = vector_of(bias);
    job.running_mean = vector_of(running_mean);
    job.running_var = vector_of(running_var);
    job.momentum = momentum;
    return kernel(&job);
}

dp_status batch_norm_inference_impl(dp_tensor *out, dp_tensor *mean, dp_tensor *rstd,
                                    const dp_tensor *input, const dp_tensor *weight,
                                    const dp_tensor *bias, const dp_tensor *running_mean,
                                    const dp_tensor *running_var, double eps,
                                    channel_norm_stub *kernel) {
    if (input->impl->numel == 0) return zero_both(mean, rstd);
    dp_channel_norm_job job;
    DP_TRY(start_job(&job, out, mean, rstd, input, weight, DP_ABSENT));
    job.bias = vector_of(bias);
    job.running_mean = vector_of(running_mean);
    job.running_var = vector_of(running_var);
    job.eps = eps;
    return kernel(&job);
}

dp_status channel_norm_backward_impl(dp_tensor *grad_input, dp_tensor *grad_weight,
                                     dp_tensor *grad_bias, const dp_tensor *grad,
                                     const dp_tensor *input, const dp_tensor *mean,
                                     const dp_tensor *rstd, const dp_tensor *weight,
                                     dp_scalar groups, bool uses_input_stats, dp_ints output_mask,
                                     channel_norm_stub *kernel) {
    if (input->impl->numel == 0) return zero_both(grad_weight, grad_bias);
    DP_TRY(dp_status_of(mean = dp_dense(mean, DP_F64)));
    DP_TRY(dp_status_of(rstd = dp_dense(rstd, DP_F64)));
    dp_channel_norm_job job;
    DP_TRY(start_job(&job, grad_input, mean, rstd, input, weight, groups));
    DP_TRY(dense_elements(&job.grad, grad, input));
    job.uses_input_stats = uses_input_stats;
    job.centres = job.mean;
    job.grad_weight = vector_of(grad_weight);
    job.grad_bias = vector_of(grad_bias);
    if (job.samples == 1 || !(output_mask.ints[1] || output_mask.ints[2])) return kernel(&job);

    const dp_dtype dtype = grad_weight->impl->dtype;
    const dp_tensor *partials =
        dp_new_tensor(DP_INTS(2, job.samples, job.channels), dtype, job.device);
    DP_TRY(dp_status_of(partials));
    job.grad_weight = job.grad_bias =
        (dp_channel_vector){partials->impl->data, dp_element_size(dtype), dtype};
    job.grad_bias.data += job.samples * job.channels * job.grad_bias.stride;
    DP_TRY(kernel(&job));
    return dp_sum_norm_partials(grad_weight, grad_bias, partials);
}
