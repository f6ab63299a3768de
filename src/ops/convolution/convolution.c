/* Convolution and its gradients: their checks, and their jobs; see Note [Three passes]. */
#include "ops/convolution/convolution.h"

#include "ops/common/memory_format.h"
#include "ops_kernels.h"
#include <inttypes.h>

typedef struct arguments {
    const dp_tensor *input, *weight;
    dp_ints stride, padding, dilation;
    bool transposed;
    dp_ints output_padding;
    int64_t groups;
} arguments;

static dp_status check_operands(const arguments *given) {
    const dp_impl *input = given->input->impl, *weight = given->weight->impl;
    const int64_t groups = given->groups;
    if (weight->ndim < 3 || weight->ndim > 2 + DP_AXES || input->ndim != weight->ndim)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "input has shape %s and weight has shape %s; both must have 3, 4 or 5 "
                       "dimensions",
                       DP_SHAPE(given->input), DP_SHAPE(given->weight));
    if (groups <= 0)
        return DP_FAIL(DP_ERROR_ARGUMENT, "groups is %" PRId64 "; it must be positive", groups);
    if (weight->sizes[0] < groups || weight->sizes[0] % groups)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "weight has shape %s; its first size must be a positive multiple of groups, "
                       "which is %" PRId64,
                       DP_SHAPE(given->weight), groups);
    const int64_t channels = given->transposed ? weight->sizes[0] : weight->sizes[1] * groups;
    if (input->sizes[1] != channels)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "input has shape %s; for a weight of shape %s and groups=%" PRId64
                       ", it must have %" PRId64 " channels",
                       DP_SHAPE(given->input), DP_SHAPE(given->weight), groups, channels);
    DP_TRY(dp_check_same_dtype("input", given->input, "weight", given->weight));
    const dp_dtypes integers = input->device.type == DP_CUDA ? 0 : DP_INTEGER_DTYPES;
    return dp_check_dtype("input", input->dtype, DP_FLOATING_DTYPES | integers);
}

/* The image that a transposed convolution gives. */
static dp_status find_transposed_image(int64_t *image, const arguments *given, int dims) {
    int64_t kernel[DP_AXES], stride[DP_AXES], padding[DP_AXES], dilation[DP_AXES];
    int64_t extra[DP_AXES], sizes[DP_AXES];
    DP_TRY(dp_per_dimension(sizes, dims, "input's image", dp_last_sizes(given->input, dims), 1));
    DP_TRY(dp_per_dimension(kernel, dims, "kernel_size", dp_last_sizes(given->weight, dims), 1));
    DP_TRY(dp_per_dimension(stride, dims, "stride", given->stride, 1));
    DP_TRY(dp_per_dimension(padding, dims, "padding", given->padding, 0));
    DP_TRY(dp_per_dimension(dilation, dims, "dilation", given->dilation, 1));
    DP_TRY(dp_per_dimension(extra, dims, "output_padding", given->output_padding, 0));
    for (int dim = 0; dim < dims; dim++) {
        if (extra[dim] >= dp_max_i64(stride[dim], dilation[dim]))
            return DP_FAIL(DP_ERROR_ARGUMENT,
                           "output_padding is %s; it must be less than the stride or the dilation",
                           dp_value_text(given->output_padding).text);
        image[dim] = (sizes[dim] - 1) * stride[dim] + (kernel[dim] - 1) * dilation[dim] + 1 +
                     extra[dim] - 2 * padding[dim];
        if (image[dim] <= 0)
            return DP_FAIL(DP_ERROR_SHAPE, "padding is %s, which crops the whole result away",
                           dp_value_text(given->padding).text);
    }
    return DP_OK;
}

/* Checks a call, and gives its result and its job, but for the job's tensors. */
static dp_status describe(dp_spec *out, dp_convolution_job *job, const arguments *given) {
    DP_TRY(check_operands(given));
    const dp_impl *input = given->input->impl, *weight = given->weight->impl;
    const int dims = weight->ndim - 2;
    *job = (dp_convolution_job){.pass = given->transposed ? DP_INPUT_PASS : DP_OUTPUT_PASS,
                                .batch = input->sizes[0],
                                .groups = given->groups,
                                .input_channels = weight->sizes[1],
                                .output_channels = weight->sizes[0] / given->groups,
                                .channels_last = dp_suggests_channels_last(input) ||
                                                 dp_suggests_channels_last(weight),
                                .bias = DP_NONE};
    const dp_window_arguments window = {dp_last_sizes(given->weight, dims), given->stride,
                                        given->padding, given->dilation, false};
    int64_t sizes[DP_MAX_DIMS] = {job->batch, job->input_channels * job->groups};
    if (given->transposed) {
        DP_TRY(find_transposed_image(sizes + 2, given, dims));
        DP_TRY(dp_describe_window(&job->window, dp_int_list(sizes + 2, dims), &window));
    } else {
        DP_TRY(dp_describe_window(&job->window, dp_last_sizes(given->input, dims), &window));
        dp_with_output_sizes(sizes, DP_INTS(job->batch, weight->sizes[0]), &job->window);
    }
    *out = dp_spec_in_format(dp_int_list(sizes, 2 + dims), input->dtype, job->channels_last);
    return DP_OK;
}

dp_status convolution_meta(dp_spec *out, const dp_tensor *input, const dp_tensor *weight,
                           const dp_tensor *bias, dp_ints stride, dp_ints padding, dp_ints dilation,
                           bool transposed, dp_ints output_padding, int64_t groups) {
    dp_convolution_job job;
    DP_TRY(describe(out, &job,
                    &(arguments){input, weight, stride, padding, dilation, transposed,
                                 output_padding, groups}));
    if (bias == DP_NONE) return DP_OK;
    if (!dp_same_ints(dp_shape_of(bias->impl), DP_INTS(out->sizes[1])))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "bias has shape %s; it must be a vector for the result's %" PRId64
                       " channels",
                       DP_SHAPE(bias), out->sizes[1]);
    return dp_check_same_dtype("input", input, "bias", bias);
}

/* An output_padding as large as the stride makes room for more windows than a transposed
 * convolution's input has pixels. This appends zeros for them. */
static const dp_tensor *with_all_outputs(const dp_tensor *output, const dp_window *window) {
    int64_t pad[2 * DP_AXES] = {0}, missing = 0;
    for (int i = 0; i < window->dims; i++) {
        const int64_t size = output->impl->sizes[output->impl->ndim - 1 - i];
        missing += pad[2 * i + 1] = window->axes[DP_AXES - 1 - i].output - size;
    }
    return missing ? dp_constant_pad_nd(output, dp_int_list(pad, 2 * window->dims)) : output;
}

/* The job only reads these. */
static dp_tensor *as_operand(const dp_tensor *tensor, const dp_convolution_job *job) {
    if (!tensor) return NULL;
    return (dp_tensor *)dp_dense_in_format(tensor, tensor->impl->dtype, job->channels_last);
}

dp_status convolution_impl(dp_tensor *out, const dp_tensor *input, const dp_tensor *weight,
                           const dp_tensor *bias, dp_ints stride, dp_ints padding, dp_ints dilation,
                           bool transposed, dp_ints output_padding, int64_t groups,
                           convolution_stub *kernel) {
    if (out->impl->numel == 0) return DP_OK;
    if (input->impl->numel == 0) { /* which has no channels */
        if (bias == DP_NONE) return dp_status_of(dp_zero_(out));
        return dp_status_of(dp_copy_(dp_transpose(out, 1, -1), bias));
    }
    dp_spec spec;
    dp_convolution_job job;
    DP_TRY(describe(&spec, &job,
                    &(arguments){input, weight, stride, padding, dilation, transposed,
                                 output_padding, groups}));
    job.input = transposed ? out : as_operand(input, &job);
    job.output = transposed ? as_operand(with_all_outputs(input, &job.window), &job) : out;
    job.weight = (dp_tensor *)weight;
    job.bias = dp_dense(bias, out->impl->dtype);
    if (!job.input || !job.output || !job.bias) return dp_status_of(NULL);
    return kernel(&job);
}

/* Checks the convolution, and that `grad_output` fits its result. */
static dp_status describe_backward(dp_convolution_job *job, const dp_tensor *grad_output,
                                   const arguments *given) {
    dp_spec result;
    DP_TRY(describe(&result, job, given));
    const dp_ints sizes = dp_int_list(result.sizes, result.ndim);
    if (!dp_same_ints(dp_shape_of(grad_output->impl), sizes))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "grad_output has shape %s, but the convolution's result has shape %s",
                       DP_SHAPE(grad_output), dp_shape_text(sizes).text);
    return dp_check_same_dtype("grad_output", grad_output, "input", given->input);
}

dp_status convolution_weight_meta(dp_spec *out, const dp_tensor *grad_output,
                                  const dp_tensor *input, const dp_tensor *weight, dp_ints stride,
                                  dp_ints padding, dp_ints dilation, int64_t groups) {
    dp_convolution_job job;
    DP_TRY(describe_backward(
        &job, grad_output,
        &(arguments){input, weight, stride, padding, dilation, false, DP_ABSENT, groups}));
    *out = dp_spec_in_format(dp_shape_of(weight->impl), weight->impl->dtype, job.channels_last);
    return DP_OK;
}

dp_status convolution_weight_impl(dp_tensor *out, const dp_tensor *grad_output,
                                  const dp_tensor *input, const dp_tensor *weight, dp_ints stride,
                                  dp_ints padding, dp_ints dilation, int64_t groups,
                                  convolution_stub *kernel) {
    if (input->impl->numel == 0) return dp_status_of(dp_zero_(out));
    dp_convolution_job job;
    DP_TRY(describe_backward(
        &job, grad_output,
        &(arguments){input, weight, stride, padding, dilation, false, DP_ABSENT, groups}));
    job.pass = DP_WEIGHT_PASS;
    job.input = as_operand(input, &job);
    job.output = as_operand(grad_output, &job);
    job.weight = out;
    return job.input && job.output ? kernel(&job) : dp_status_of(NULL);
}

/* The opposite convolution, with the sizes of the input. */
static dp_tensor *input_gradient(const dp_tensor *grad_output, const arguments *given,
                                 const dp_window *window) {
    if (given->input->impl->numel == 0) return dp_zeros_like(given->input);
    int64_t unread[DP_AXES]; /* the pixels beyond the last window */
    for (int dim = 0; dim < window->dims; dim++) {
        const dp_axis *axis = &window->axes[DP_AXES - window->dims + dim];
        const int span = (axis->kernel - 1) * axis->dilation + 1;
        unread[dim] = (axis->input + 2 * axis->padding - span) % axis->stride;
    }
    dp_tensor *gradient = dp_convolution(grad_output, given->weight, DP_NONE, given->stride,
                                         given->padding, given->dilation, !given->transposed,
                                         dp_int_list(unread, window->dims), given->groups);
    for (int dim = 2; gradient && dim < gradient->impl->ndim; dim++) {
        const int64_t size = given->input->impl->sizes[dim];
        if (gradient->impl->sizes[dim] != size) gradient = dp_narrow(gradient, dim, 0, size);
    }
    return gradient;
}

static dp_tensor *weight_gradient(const dp_tensor *grad_output, const arguments *given,
                                  const dp_window *window) {
    const dp_tensor *output =
        given->transposed ? with_all_outputs(given->input, window) : grad_output;
    return dp_convolution_weight(output, given->transposed ? grad_output : given->input,
                                 given->weight, given->stride, given->padding, given->dilation,
                                 given->groups);
}

dp_convolution_backward_result convolution_backward(const dp_tensor *grad_output,
                                                    const dp_tensor *input, const dp_tensor *weight,
                                                    DP_UNUSED dp_ints bias_sizes, dp_ints stride,
                                                    dp_ints padding, dp_ints dilation,
                                                    bool transposed, dp_ints output_padding,
                                                    int64_t groups, dp_ints output_mask) {
    const dp_convolution_backward_result failed = {0};
    const arguments given = {input,    weight,     stride,         padding,
                             dilation, transposed, output_padding, groups};
    if (output_mask.count != 3) {
        dp_set_error(DP_ERROR_ARGUMENT, "output_mask has %d items; it must have 3",
                     output_mask.count);
        return failed;
    }
    dp_convolution_job job;
    if (describe_backward(&job, grad_output, &given) != DP_OK) return failed;
    const dp_options options = dp_options_of(input);
    const int64_t *wants = output_mask.ints, all_but_channels[] = {0, 2, 3, 4};
    /* Both passes then find it in their format. */
    grad_output = as_operand(grad_output, &job);
    if (!grad_output) return failed;
    return (dp_convolution_backward_result){
        wants[0] ? input_gradient(grad_output, &given, &job.window)
                 : dp_zeros_ex(DP_INTS(0), options),
        wants[1] ? weight_gradient(grad_output, &given, &job.window)
                 : dp_zeros_ex(DP_INTS(0), options),
        wants[2] ? dp_sum_dim_ex(grad_output, dp_int_list(all_but_channels, 1 + job.window.dims),
                                 false, options.dtype)
                 : dp_zeros_ex(DP_INTS(0), options)};
}
