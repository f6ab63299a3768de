/* ATen's forms of batch norm, and instance norm. */
#include "ops/common/outputs.h"
#include "ops/norm/parameters.h"
#include "ops_kernels.h"

static dp_batch_norm_inference_result normalize(const dp_tensor *input, const dp_tensor *weight,
                                                const dp_tensor *bias,
                                                const dp_tensor *running_mean,
                                                const dp_tensor *running_var, bool training,
                                                double momentum, double eps) {
    if (training) {
        /* Most of ATen's schemas do not declare that they write the running statistics. */
        const dp_channel_norm_result all =
            dp_channel_norm(input, weight, bias, (dp_tensor *)running_mean,
                            (dp_tensor *)running_var, DP_ABSENT, momentum, eps);
        return (dp_batch_norm_inference_result){all.out, all.mean, all.rstd};
    }
    if (running_mean != DP_NONE && running_var != DP_NONE)
        return dp_batch_norm_inference(input, weight, bias, running_mean, running_var, eps);
    dp_set_error(DP_ERROR_ARGUMENT,
                 "running_mean and running_var must be given, unless the input's own statistics "
                 "are used");
    return (dp_batch_norm_inference_result){0};
}

dp_tensor *batch_norm(const dp_tensor *input, const dp_tensor *weight, const dp_tensor *bias,
                      const dp_tensor *running_mean, const dp_tensor *running_var, bool training,
                      double momentum, double eps, DP_UNUSED bool cudnn_enabled) {
    return normalize(input, weight, bias, running_mean, running_var, training, momentum, eps).out;
}

dp_native_batch_norm_result native_batch_norm(const dp_tensor *input, const dp_tensor *weight,
                                              const dp_tensor *bias, const dp_tensor *running_mean,
                                              const dp_tensor *running_var, bool training,
                                              double momentum, double eps) {
    if (training && input->impl->numel == 0) {
        dp_set_error(DP_ERROR_SHAPE, "input has shape %s, and so has no statistics",
                     DP_SHAPE(input));
        return (dp_native_batch_norm_result){0};
    }
    const dp_batch_norm_inference_result all =
        normalize(input, weight, bias, running_mean, running_var, training, momentum, eps);
    if (!all.out) return (dp_native_batch_norm_result){0};
    /* As in PyTorch, only the CPU rounds the statistics, and to the parameters' dtype. */
    dp_options options = {.dtype = dp_compute_dtype(input->impl->dtype),
                          .device = input->impl->device};
    if (options.device.type == DP_CPU)
        options.dtype = dp_parameter_dtype(input, DP_TENSORS(weight, bias, running_mean));
    if (training)
        return (dp_native_batch_norm_result){all.out, dp_to(all.mean, options),
                                             dp_to(all.rstd, options)};
    return (dp_native_batch_norm_result){all.out, dp_empty_ex(DP_INTS(0), options, DP_ANY_FORMAT),
                                         dp_empty_ex(DP_INTS(0), options, DP_ANY_FORMAT)};
}

/* Works on copies of the running statistics, so that a call that fails has written nothing. */
static dp_status normalize_into(dp_tensor *out, dp_tensor *save_mean, dp_tensor *save_invstd,
                                const dp_tensor *input, const dp_tensor *weight,
                                const dp_tensor *bias, const dp_tensor *running_mean,
                                const dp_tensor *running_var, bool training, double momentum,
                                double eps) {
    const bool updates = training && running_mean != DP_NONE && running_var != DP_NONE;
    dp_tensor *const targets[] = {(dp_tensor *)running_mean, (dp_tensor *)running_var, out,
                                  save_mean, save_invstd};
    dp_tensor *mean = updates ? dp_clone(running_mean) : targets[0];
    dp_tensor *variance = updates ? dp_clone(running_var) : targets[1];
    const dp_native_batch_norm_result all =
        dp_native_batch_norm(input, weight, bias, mean, variance, training, momentum, eps);
    dp_tensor *const results[] = {mean, variance, all.result0, all.result1, all.result2};
    const int first = updates ? 0 : 2;
    return dp_deliver_all(targets + first, results + first, DP_COUNT(targets) - first);
}

dp_native_batch_norm_out_result
native_batch_norm_out(dp_tensor *out, dp_tensor *save_mean, dp_tensor *save_invstd,
                      const dp_tensor *input, const dp_tensor *weight, const dp_tensor *bias,
                      const dp_tensor *running_mean, const dp_tensor *running_var, bool training,
                      double momentum, double eps) {
    if (normalize_into(out, save_mean, save_invstd, input, weight, bias, running_mean, running_var,
                       training, momentum, eps) != DP_OK)
        return (dp_native_batch_norm_out_result){0};
    return (dp_native_batch_norm_out_result){out, save_mean, save_invstd};
}

static const dp_tensor *converted(const dp_tensor *running, dp_dtype dtype) {
    return running == DP_NONE ? running : dp_to(running, (dp_options){.dtype = dtype});
}

/* The running statistic after a step towards the mean, over the batch, of `values`. */
static dp_tensor *stepped(const dp_tensor *running, const dp_tensor *values, double momentum) {
    return dp_add_ex(dp_mul_scalar(dp_mean_dim(values, DP_INTS(0)), dp_float(momentum)), running,
                     dp_float(1 - momentum));
}

dp_tensor *instance_norm(const dp_tensor *input, const dp_tensor *weight, const dp_tensor *bias,
                         const dp_tensor *running_mean, const dp_tensor *running_var,
                         bool use_input_stats, double momentum, double eps,
                         DP_UNUSED bool cudnn_enabled) {
    /* As in PyTorch, these running statistics may have any dtype. */
    const dp_dtype dtype = weight == DP_NONE && bias == DP_NONE
                               ? dp_compute_dtype(input->impl->dtype)
                               : dp_parameter_dtype(input, DP_TENSORS(weight, bias));
    const dp_tensor *mean = converted(running_mean, dtype),
                    *variance = converted(running_var, dtype);
    if (!mean || !variance) return NULL;
    if (!use_input_stats) return normalize(input, weight, bias, mean, variance, false, 0, eps).out;
    const int64_t pixels = dp_pixel_count(input);
    const bool updates = running_mean != DP_NONE && input->impl->numel > 0;
    if (dp_check_channel_input(input) != DP_OK ||
        dp_check_channel_parameters(input, DP_NONE, DP_NONE, mean, variance) != DP_OK ||
        (updates && dp_check_unbiased_count(input, pixels) != DP_OK))
        return NULL;
    const dp_channel_norm_result all = dp_channel_norm(
        input, weight, bias, DP_NONE, DP_NONE, dp_int(dp_max_i64(dp_size(input, 1), 1)), 0, eps);
    if (!all.out || !updates) return all.out;

    const double correction = (double)pixels / (double)(pixels - 1);
    dp_tensor *const targets[] = {(dp_tensor *)running_mean, (dp_tensor *)running_var};
    dp_tensor *const results[] = {
        stepped(running_mean, all.mean, momentum),
        stepped(running_var, dp_mul_scalar(all.variance, dp_float(correction)), momentum)};
    return dp_deliver_all(targets, results, DP_COUNT(targets)) == DP_OK ? all.out : NULL;
}
