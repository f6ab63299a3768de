/* A norm's gradients from its saved statistics, written in operators so that autograd can record
 * them. */
#include "ops/norm/layer_norm.h"
#include "ops/norm/parameters.h"
#include "ops_kernels.h"

static dp_tensor *converted(const dp_tensor *tensor, dp_dtype dtype) {
    return dp_to(tensor, (dp_options){.dtype = dtype});
}

static dp_tensor *unwanted(const dp_tensor *input, dp_dtype dtype) {
    return dp_empty_ex(DP_INTS(0), (dp_options){.dtype = dtype, .device = input->impl->device},
                       DP_ANY_FORMAT);
}

/* `shape` is images x groups x group size x pixels, and the statistics are over `dims` of it. The
 * parameters' gradients are of `dtype` and `parameter_shape`. */
typedef struct norm_layout {
    dp_ints shape, dims, parameter_shape;
    dp_dtype dtype;
    bool uses_input_stats;
} norm_layout;

static dp_tensor *parameter_gradient(const dp_tensor *terms, const norm_layout *layout) {
    return converted(dp_reshape(dp_sum_dim(terms, DP_INTS(0, 3)), layout->parameter_shape),
                     layout->dtype);
}

static dp_tensor *group_means(const dp_tensor *terms, const norm_layout *layout) {
    return dp_mean_dim_ex(terms, layout->dims, true, DP_ANY_DTYPE);
}

static dp_channel_norm_backward_result gradients(const dp_tensor *grad, const dp_tensor *input,
                                                 const dp_tensor *mean, const dp_tensor *rstd,
                                                 const dp_tensor *weight, const norm_layout *layout,
                                                 dp_ints output_mask) {
    const int64_t *sizes = layout->shape.ints;
    const dp_dtype dtype = input->impl->dtype, wide = dp_compute_dtype(dtype);
    const dp_ints each_group = DP_INTS(layout->dims.ints[0] == 0 ? 1 : sizes[0], sizes[1], 1, 1);
    const dp_tensor *x = dp_reshape(converted(input, wide), layout->shape);
    const dp_tensor *dy = dp_reshape(converted(grad, wide), layout->shape);
    /* The mean stays as wide as it is, for the digits that x - mean needs. */
    mean = dp_reshape(converted(mean, dp_promote(mean->impl->dtype, wide)), each_group);
    rstd = dp_reshape(converted(rstd, wide), each_group);
    if (layout->uses_input_stats) {
        const dp_norm_statistics_result known = dp_norm_statistics(x, mean, rstd);
        mean = known.mean;
        rstd = known.rstd;
    }
    const dp_tensor *x_hat = dp_mul(converted(dp_sub(x, mean), wide), rstd);
    dp_channel_norm_backward_result all = {
        unwanted(input, dtype),
        output_mask.ints[1] ? parameter_gradient(dp_mul(dy, x_hat), layout)
                            : unwanted(input, layout->dtype),
        output_mask.ints[2] ? parameter_gradient(dy, layout) : unwanted(input, layout->dtype)};
    if (!output_mask.ints[0]) return all;

    if (weight != DP_NONE) dy = dp_mul(dy, dp_reshape(weight, DP_INTS(sizes[1], sizes[2], 1)));
    if (layout->uses_input_stats)
        dy = dp_addcmul_ex(dp_sub(dy, group_means(dy, layout)), x_hat,
                           group_means(dp_mul(dy, x_hat), layout), dp_int(-1));
    all.grad_input = converted(dp_reshape(dp_mul(dy, rstd), dp_shape_of(input->impl)), dtype);
    return all;
}

dp_channel_norm_backward_result
channel_norm_backward_autograd(const dp_tensor *grad, const dp_tensor *input, const dp_tensor *mean,
                               const dp_tensor *rstd, const dp_tensor *weight, dp_scalar groups,
                               bool uses_input_stats, dp_ints output_mask) {
    dp_spec specs[3];
    if (channel_norm_backward_meta(&specs[0], &specs[1], &specs[2], grad, input, mean, rstd, weight,
                                   groups, uses_input_stats, output_mask) != DP_OK)
        return (dp_channel_norm_backward_result){0};
    const bool is_batch_norm = dp_is_absent(groups);
    const int64_t channels = dp_size(input, 1);
    const norm_layout layout = {
        DP_INTS(dp_size(input, 0), is_batch_norm ? channels : groups.integer,
                is_batch_norm ? 1 : channels / groups.integer, dp_pixel_count(input)),
        DP_INTS(is_batch_norm ? 0 : 2, 3), DP_INTS(channels), specs[1].dtype, uses_input_stats};
    return gradients(grad, input, mean, rstd, weight, &layout, output_mask);
}

static dp_status check_row_statistic(const char *name, const dp_tensor *statistic, int64_t rows) {
    DP_TRY(dp_check_dtype(name, statistic->impl->dtype, DP_FLOATING_DTYPES));
    if (statistic->impl->numel == rows) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s, but input has %lld rows", name,
                   DP_SHAPE(statistic), (long long)rows);
}

dp_native_layer_norm_backward_result
native_layer_norm_backward(const dp_tensor *grad_out, const dp_tensor *input,
                           dp_ints normalized_shape, const dp_tensor *mean, const dp_tensor *rstd,
                           const dp_tensor *weight, const dp_tensor *bias, dp_ints output_mask) {
    const dp_norm norm = dp_norm_of(input, normalized_shape, 0, true);
    dp_spec specs[3];
    if (layer_norm_meta(&specs[0], &specs[1], &specs[2], input, normalized_shape, weight, bias,
                        0) != DP_OK ||
        dp_check_norm_gradient(grad_out, input, output_mask) != DP_OK ||
        check_row_statistic("mean", mean, norm.rows) != DP_OK ||
        check_row_statistic("rstd", rstd, norm.rows) != DP_OK)
        return (dp_native_layer_norm_backward_result){0};
    const norm_layout layout = {DP_INTS(norm.rows, 1, norm.length, 1), DP_INTS(2, 3),
                                normalized_shape,
                                dp_parameter_dtype(input, DP_TENSORS(weight, bias)), true};
    const dp_channel_norm_backward_result all =
        gradients(grad_out, input, mean, rstd, weight, &layout, output_mask);
    return (dp_native_layer_norm_backward_result){all.grad_input, all.grad_weight, all.grad_bias};
}
