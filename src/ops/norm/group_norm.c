/* group_norm, and ATen's forms of it that expose the statistics. */
#include "ops/norm/parameters.h"
#include "ops_kernels.h"

static dp_status check_group_norm(const dp_tensor *input, const dp_tensor *weight,
                                  const dp_tensor *bias, int64_t groups) {
    DP_TRY(dp_status_of(input));
    DP_TRY(dp_check_channel_input(input));
    if (dp_size(input, 1) == 0 || dp_pixel_count(input) == 0)
        return DP_FAIL(DP_ERROR_SHAPE, "input has shape %s; only its batch may be empty",
                       DP_SHAPE(input));
    DP_TRY(dp_check_groups(input, groups));
    return dp_check_channel_parameters(input, weight, bias, DP_NONE, DP_NONE);
}

/* With one element in each channel, the engine's sums and coefficients would be several times the
 * size of the input. So each group is given to it as one channel, and the parameters follow. */
static dp_channel_norm_result normalize_vectors(const dp_tensor *input, const dp_tensor *weight,
                                                const dp_tensor *bias, int64_t groups, double eps) {
    const dp_dtype dtype = input->impl->dtype;
    const int64_t batch = dp_size(input, 0), channels = dp_size(input, 1);
    const dp_tensor *wide = dp_to(input, (dp_options){.dtype = dp_compute_dtype(dtype)});
    dp_channel_norm_result all =
        dp_channel_norm(dp_reshape(wide, DP_INTS(batch, groups, channels / groups)), DP_NONE,
                        DP_NONE, DP_NONE, DP_NONE, dp_int(groups), 0, eps);
    const dp_tensor *out = dp_view(all.out, DP_INTS(batch, channels));
    if (weight != DP_NONE) out = dp_mul(out, weight);
    if (bias != DP_NONE) out = dp_add(out, bias);
    all.out = dp_to(dp_view(out, dp_shape_of(input->impl)), (dp_options){.dtype = dtype});
    return all;
}

static dp_channel_norm_result normalize(const dp_tensor *input, const dp_tensor *weight,
                                        const dp_tensor *bias, int64_t groups, double eps) {
    if (check_group_norm(input, weight, bias, groups) != DP_OK) return (dp_channel_norm_result){0};
    if (dp_pixel_count(input) == 1) return normalize_vectors(input, weight, bias, groups, eps);
    return dp_channel_norm(input, weight, bias, DP_NONE, DP_NONE, dp_int(groups), 0, eps);
}

dp_tensor *group_norm(const dp_tensor *input, int64_t num_groups, const dp_tensor *weight,
                      const dp_tensor *bias, double eps, DP_UNUSED bool cudnn_enabled) {
    return normalize(input, weight, bias, num_groups, eps).out;
}

/* The native forms take a tensor of any shape that has N x C x HxW elements. */
static const dp_tensor *as_images(const char *name, const dp_tensor *tensor, int64_t batch,
                                  int64_t channels, int64_t pixels) {
    const dp_impl *impl = tensor->impl;
    int64_t numel;
    if (dp_check_sizes(DP_INTS(batch, channels, pixels), &numel) != DP_OK) return NULL;
    if (numel != impl->numel)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "%s has shape %s, but N, C and HxW are %s", name,
                            DP_SHAPE(tensor), dp_value_text(DP_INTS(batch, channels, pixels)).text);
    if (impl->ndim >= 2 && impl->sizes[0] == batch && impl->sizes[1] == channels) return tensor;
    return dp_reshape(tensor, DP_INTS(batch, channels, pixels));
}

dp_native_group_norm_result native_group_norm(const dp_tensor *input, const dp_tensor *weight,
                                              const dp_tensor *bias, int64_t N, int64_t C,
                                              int64_t HxW, int64_t group, double eps) {
    const dp_tensor *images = as_images("input", input, N, C, HxW);
    const dp_channel_norm_result all = normalize(images, weight, bias, group, eps);
    if (!all.out) return (dp_native_group_norm_result){0};
    const dp_ints each_group = DP_INTS(N, group, 1, 1);
    const dp_norm_statistics_result known =
        dp_norm_statistics(dp_reshape(images, DP_INTS(N, group, C / group, HxW)),
                           dp_view(all.mean, each_group), dp_view(all.rstd, each_group));
    const dp_options options = {.dtype = dp_parameter_dtype(input, DP_TENSORS(weight, bias))};
    return (dp_native_group_norm_result){
        images == input ? all.out : dp_view(all.out, dp_shape_of(input->impl)),
        dp_to(dp_view(known.mean, DP_INTS(N, group)), options),
        dp_to(dp_view(known.rstd, DP_INTS(N, group)), options)};
}

dp_native_group_norm_backward_result
native_group_norm_backward(const dp_tensor *grad_out, const dp_tensor *input, const dp_tensor *mean,
                           const dp_tensor *rstd, const dp_tensor *weight, int64_t N, int64_t C,
                           int64_t HxW, int64_t group, dp_ints output_mask) {
    const dp_tensor *images = as_images("input", input, N, C, HxW);
    if (check_group_norm(images, weight, DP_NONE, group) != DP_OK ||
        dp_check_norm_gradient(grad_out, input, output_mask) != DP_OK)
        return (dp_native_group_norm_backward_result){0};
    const dp_channel_norm_backward_result all =
        dp_channel_norm_backward(as_images("grad_out", grad_out, N, C, HxW), images, mean, rstd,
                                 weight, dp_int(group), true, output_mask);
    const dp_options options = {.dtype = dp_parameter_dtype(input, DP_TENSORS(weight, mean))};
    const bool is_reshaped = images != input && output_mask.ints[0];
    return (dp_native_group_norm_backward_result){
        is_reshaped ? dp_reshape(all.grad_input, dp_shape_of(input->impl)) : all.grad_input,
        dp_to(all.grad_weight, options), dp_to(all.grad_bias, options)};
}
