/* layer_norm and rms_norm: their shapes and dtypes, and a backward that can be differentiated. */
#include "ops/norm/layer_norm.h"

#include "ops/norm/parameters.h"
#include "ops_kernels.h"
#include <float.h>
#include <math.h>

static dp_status check_parameter(const char *name, const dp_tensor *parameter, dp_ints shape,
                                 dp_dtype dtype) {
    if (parameter == DP_NONE) return DP_OK;
    if (!dp_same_ints(dp_shape_of(parameter->impl), shape))
        return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s, but normalized_shape is %s", name,
                       DP_SHAPE(parameter), dp_value_text(shape).text);
    return dp_check_dtype(name, parameter->impl->dtype,
                          DP_DTYPE_BIT(dtype) | DP_DTYPE_BIT(dp_compute_dtype(dtype)));
}

static dp_status norm_spec(dp_spec *out, const dp_tensor *input, dp_ints shape,
                           const dp_tensor *weight) {
    const dp_impl *x = input->impl;
    if (shape.count == 0 || shape.count > x->ndim ||
        !dp_same_ints(dp_int_list(x->sizes + x->ndim - shape.count, shape.count), shape))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "input has shape %s and normalized_shape is %s; it must be one or more of "
                       "input's last sizes",
                       DP_SHAPE(input), dp_value_text(shape).text);
    DP_TRY(dp_check_dtype("input", x->dtype, DP_FLOATING_DTYPES));
    *out = dp_spec_of(dp_shape_of(x), x->dtype);
    return check_parameter("weight", weight, shape, x->dtype);
}

dp_status layer_norm_meta(dp_spec *out, dp_spec *mean, dp_spec *rstd, const dp_tensor *input,
                          dp_ints normalized_shape, const dp_tensor *weight, const dp_tensor *bias,
                          DP_UNUSED double eps) {
    DP_TRY(norm_spec(out, input, normalized_shape, weight));
    DP_TRY(check_parameter("bias", bias, normalized_shape, out->dtype));
    if (weight != DP_NONE && bias != DP_NONE)
        DP_TRY(dp_check_same_dtype("weight", weight, "bias", bias));

    *mean = *out;
    for (int dim = out->ndim - normalized_shape.count; dim < out->ndim; dim++) mean->sizes[dim] = 1;
    /* As in PyTorch, only the CPU rounds the statistics, and to the parameters' dtype. */
    const dp_tensor *parameter = weight != DP_NONE ? weight : bias;
    if (input->impl->device.type != DP_CPU) mean->dtype = dp_compute_dtype(out->dtype);
    else if (parameter != DP_NONE) mean->dtype = parameter->impl->dtype;
    *rstd = *mean;
    return DP_OK;
}

dp_status rms_norm_meta(dp_spec *out, const dp_tensor *input, dp_ints normalized_shape,
                        const dp_tensor *weight, DP_UNUSED double eps) {
    return norm_spec(out, input, normalized_shape, weight);
}

static dp_status check_backward(dp_spec *spec, const dp_tensor *grad, const dp_tensor *input,
                                dp_ints shape, const dp_tensor *weight, dp_ints mask) {
    DP_TRY(norm_spec(spec, input, shape, weight));
    return dp_check_norm_gradient(grad, input, mask);
}

dp_status norm_backward_meta(dp_spec *grad_input, dp_spec *grad_weight, dp_spec *grad_bias,
                             const dp_tensor *grad, const dp_tensor *input,
                             dp_ints normalized_shape, const dp_tensor *weight,
                             DP_UNUSED double eps, DP_UNUSED bool centers, dp_ints output_mask) {
    DP_TRY(check_backward(grad_input, grad, input, normalized_shape, weight, output_mask));
    const dp_dtype compute = dp_compute_dtype(input->impl->dtype);
    if (!output_mask.ints[0]) *grad_input = dp_spec_of(DP_INTS(0), input->impl->dtype);
    *grad_weight = dp_spec_of(output_mask.ints[1] ? normalized_shape : DP_INTS(0), compute);
    *grad_bias = dp_spec_of(output_mask.ints[2] ? normalized_shape : DP_INTS(0), compute);
    return DP_OK;
}

dp_status layer_norm_impl(dp_tensor *out, dp_tensor *mean, dp_tensor *rstd, const dp_tensor *input,
                          dp_ints normalized_shape, const dp_tensor *weight, const dp_tensor *bias,
                          double eps, norm_stub *kernel) {
    if (input->impl->numel == 0) {
        DP_TRY(dp_status_of(dp_zero_(mean)));
        return dp_status_of(dp_fill_(rstd, dp_float(NAN)));
    }
    const dp_norm norm = dp_norm_of(input, normalized_shape, eps, true);
    return kernel(&(dp_norm_job){out, mean, rstd, input, weight, bias, norm});
}

dp_status rms_norm_impl(dp_tensor *out, const dp_tensor *input, dp_ints normalized_shape,
                        const dp_tensor *weight, double eps, norm_stub *kernel) {
    if (input->impl->numel == 0) return DP_OK;
    const dp_norm norm = dp_norm_of(input, normalized_shape, eps, false);
    return kernel(&(dp_norm_job){out, DP_NONE, DP_NONE, input, weight, DP_NONE, norm});
}

dp_status dp_sum_norm_partials(dp_tensor *grad_weight, dp_tensor *grad_bias,
                               const dp_tensor *partials) {
    dp_tensor *const sums[] = {grad_weight, grad_bias};
    for (int i = 0; i < DP_COUNT(sums); i++) {
        if (sums[i]->impl->numel == 0) continue;
        DP_TRY(
            dp_status_of(dp_sum_dim_out_ex(dp_view(sums[i], DP_INTS(-1)), dp_select(partials, 0, i),
                                           DP_INTS(0), false, sums[i]->impl->dtype)));
    }
    return DP_OK;
}

static dp_tensor *row_means(const dp_tensor *rows) {
    return dp_mean_dim_ex(rows, DP_INTS(1), true, DP_ANY_DTYPE);
}

static const dp_tensor *centered(const dp_tensor *rows, bool centers) {
    return centers ? dp_sub(rows, row_means(rows)) : rows;
}

/* For each row, a constant scale that brings the row's elements, and `sqrt_eps`, to about 1; see
 * Note [Moments]. */
static dp_tensor *input_scales(const dp_tensor *rows, double sqrt_eps) {
    if (dp_numel(rows) <= 0) return dp_ones_like(row_means(rows));
    const double limit = dp_max_norm_scale(dp_element_size(rows->impl->dtype));
    const dp_tensor *largest = dp_amax_ex(dp_abs(dp_detach(rows)), DP_INTS(1), true);
    return dp_reciprocal(dp_clamp(largest, dp_float(fmax(sqrt_eps, 1 / limit)), dp_float(limit)));
}

/* The fused kernels' mathematics, written in operators, for a backward that autograd records. */
dp_norm_backward_result norm_backward_autograd(const dp_tensor *grad, const dp_tensor *input,
                                               dp_ints normalized_shape, const dp_tensor *weight,
                                               double eps, bool centers, dp_ints output_mask) {
    dp_spec spec;
    if (check_backward(&spec, grad, input, normalized_shape, weight, output_mask) != DP_OK)
        return (dp_norm_backward_result){0};
    const dp_norm norm = dp_norm_of(input, normalized_shape, eps, centers);
    const dp_options wide = {.dtype = dp_compute_dtype(spec.dtype)};
    const dp_tensor *dy = dp_reshape(dp_to(grad, wide), DP_INTS(norm.rows, norm.length));
    /* The elements are halved, since the difference of two elements may overflow the dtype. */
    const dp_tensor *rows = dp_reshape(dp_to(input, wide), DP_INTS(norm.rows, norm.length));
    const dp_tensor *halves = centered(dp_mul_scalar(rows, dp_float(0.5)), centers);
    const double sqrt_eps = sqrt(fabs(eps)) / 2;
    const dp_tensor *scales = input_scales(halves, sqrt_eps), *x = dp_mul(halves, scales);
    const dp_tensor *scaled_sqrt_eps = dp_mul_scalar(scales, dp_float(sqrt_eps));
    const dp_tensor *deviation = dp_sqrt(dp_addcmul_ex(row_means(dp_mul(x, x)), scaled_sqrt_eps,
                                                       scaled_sqrt_eps, dp_int(eps < 0 ? -1 : 1)));
    const dp_tensor *x_hat = dp_div(x, deviation);
    const dp_tensor *dy_gamma =
        weight == DP_NONE ? dy : dp_mul(dy, dp_reshape(weight, DP_INTS(norm.length)));
    const dp_tensor *projected =
        dp_sub(centered(dy_gamma, centers), dp_mul(x_hat, row_means(dp_mul(dy_gamma, x_hat))));
    const dp_tensor *dx =
        dp_mul(dp_div(projected, deviation), dp_mul_scalar(scales, dp_float(0.5)));
    return (dp_norm_backward_result){
        dp_to(dp_reshape(dx, dp_shape_of(input->impl)), (dp_options){.dtype = spec.dtype}),
        dp_reshape(dp_sum_dim(dp_mul(dy, x_hat), DP_INTS(0)), normalized_shape),
        dp_reshape(dp_sum_dim(dy, DP_INTS(0)), normalized_shape)};
}

dp_rms_norm_backward_result rms_norm_backward(const dp_tensor *grad, const dp_tensor *input,
                                              dp_ints normalized_shape, const dp_tensor *weight,
                                              double eps, dp_ints output_mask) {
    if (output_mask.count != 2) {
        dp_set_error(DP_ERROR_ARGUMENT, "output_mask has %d items; it must have 2",
                     output_mask.count);
        return (dp_rms_norm_backward_result){0};
    }
    const dp_norm_backward_result all =
        dp_norm_backward(grad, input, normalized_shape, weight, eps, false,
                         DP_INTS(output_mask.ints[0], output_mask.ints[1], false));
    return (dp_rms_norm_backward_result){all.grad_input, all.grad_weight};
}

dp_tensor *rms_norm(const dp_tensor *input, dp_ints normalized_shape, const dp_tensor *weight,
                    dp_scalar eps) {
    const dp_dtype dtype = input->impl->dtype;
    if (weight != DP_NONE && weight->impl->dtype != dtype)
        weight = dp_to(weight, (dp_options){.dtype = dp_compute_dtype(dtype)});
    const double least = dtype == DP_F64 ? DBL_EPSILON : FLT_EPSILON;
    return dp_rms_norm_kernel(input, normalized_shape, weight,
                              dp_is_absent(eps) ? least : dp_as_double(eps));
}
