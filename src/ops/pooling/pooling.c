/* Max and average pooling, fixed or adaptive, in 1 to 3 dimensions: their checks and their jobs. */
#include "ops/pooling/pooling.h"

#include "ops/common/memory_format.h"
#include "ops_kernels.h"
#include <inttypes.h>

typedef struct arguments {
    const dp_tensor *self;
    int64_t dims;
    dp_window_arguments window; /* whose kernel_size is the output's size, if it is adaptive */
    bool is_adaptive;
} arguments;

static dp_status check_windows_reach_image(const dp_window *window, dp_ints padding) {
    for (const dp_axis *axis = window->axes; axis < window->axes + DP_AXES; axis++) {
        bool reaches = axis->padding <= axis->kernel / 2;
        if (!reaches)
            return DP_FAIL(DP_ERROR_ARGUMENT,
                           "padding is %s; it can be at most half of the kernel's size",
                           dp_value_text(padding).text);
        /* Only so large a dilation can step over the whole image. */
        for (int i = 0; reaches && axis->dilation > axis->input && i < axis->output; i++)
            reaches = dp_inputs_of(axis, i).count > 0;
        if (!reaches)
            return DP_FAIL(DP_ERROR_SHAPE,
                           "with a dilation of %d over %d pixels, a window has only padding",
                           axis->dilation, axis->input);
    }
    return DP_OK;
}

/* Checks a call, and gives its result and its job, but for the job's tensors. */
static dp_status describe(dp_spec *out, dp_pooling_job *job, arguments given) {
    const dp_impl *self = given.self->impl;
    if (given.dims < 1 || given.dims > DP_AXES)
        return DP_FAIL(DP_ERROR_ARGUMENT, "dims is %" PRId64 "; it must be 1, 2 or 3", given.dims);
    const int dims = (int)given.dims, leading = self->ndim - dims;
    if (leading != 1 && leading != 2)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "self has shape %s; it must have %d dimensions, or %d with a batch",
                       DP_SHAPE(given.self), dims + 1, dims + 2);
    *job = (dp_pooling_job){.batch = leading == 2 ? self->sizes[0] : 1,
                            .channels = self->sizes[leading - 1],
                            .channels_last = leading == 2 && dp_suggests_channels_last(self)};
    const dp_ints image = dp_last_sizes(given.self, dims);
    if (given.is_adaptive) {
        DP_TRY(dp_describe_adaptive_window(&job->window, image, given.window.kernel_size));
    } else {
        if (given.window.stride.count == 0) given.window.stride = given.window.kernel_size;
        DP_TRY(dp_describe_window(&job->window, image, &given.window));
        DP_TRY(check_windows_reach_image(&job->window, given.window.padding));
    }
    int64_t sizes[DP_MAX_DIMS];
    *out = dp_spec_in_format(
        dp_with_output_sizes(sizes, dp_int_list(self->sizes, leading), &job->window), self->dtype,
        job->channels_last);
    return DP_OK;
}

/* The same for a gradient, whose result is like `self`. */
static dp_status describe_backward(dp_spec *out, dp_pooling_job *job, const dp_tensor *grad_output,
                                   arguments given) {
    DP_TRY(describe(out, job, given));
    const dp_ints sizes = dp_int_list(out->sizes, out->ndim);
    if (!dp_same_ints(dp_shape_of(grad_output->impl), sizes))
        return DP_FAIL(DP_ERROR_SHAPE, "grad_output has shape %s, but the result has shape %s",
                       DP_SHAPE(grad_output), dp_shape_text(sizes).text);
    job->is_backward = true;
    *out = dp_spec_in_format(dp_shape_of(given.self->impl), out->dtype, job->channels_last);
    return dp_check_same_dtype("grad_output", grad_output, "self", given.self);
}

/* Gives the job its result, and the tensor that it reads. */
static dp_status run(dp_pooling_job *job, dp_tensor *out, const dp_tensor *from,
                     pooling_stub *kernel) {
    if (out->impl->numel == 0) return DP_OK;
    if (from->impl->numel == 0) return dp_status_of(dp_zero_(out));
    dp_tensor *dense = (dp_tensor *)dp_dense_in_format(from, from->impl->dtype, job->channels_last);
    DP_TRY(dp_status_of(dense));
    job->input = job->is_backward ? out : dense;
    job->output = job->is_backward ? dense : out;
    return kernel(job);
}

dp_status max_pool_meta(dp_spec *out, dp_spec *indices, const dp_tensor *self, int64_t dims,
                        dp_ints size, dp_ints stride, dp_ints padding, dp_ints dilation,
                        bool ceil_mode, bool adaptive, bool with_indices) {
    dp_pooling_job job;
    DP_TRY(
        describe(out, &job,
                 (arguments){self, dims, {size, stride, padding, dilation, ceil_mode}, adaptive}));
    *indices = with_indices ? *out : dp_spec_of(DP_INTS(0), DP_I64);
    indices->dtype = DP_I64;
    return dp_check_dtype("self", out->dtype, DP_FLOATING_DTYPES | DP_INTEGER_DTYPES);
}

dp_status max_pool_impl(dp_tensor *out, dp_tensor *indices, const dp_tensor *self, int64_t dims,
                        dp_ints size, dp_ints stride, dp_ints padding, dp_ints dilation,
                        bool ceil_mode, bool adaptive, bool with_indices, pooling_stub *kernel) {
    dp_spec spec;
    dp_pooling_job job;
    DP_TRY(
        describe(&spec, &job,
                 (arguments){self, dims, {size, stride, padding, dilation, ceil_mode}, adaptive}));
    job.is_max = true;
    job.indices = with_indices ? indices : NULL;
    return run(&job, out, self, kernel);
}

dp_status max_pool_backward_meta(dp_spec *out, const dp_tensor *grad_output, const dp_tensor *self,
                                 const dp_tensor *indices, int64_t dims, dp_ints size,
                                 dp_ints stride, dp_ints padding, dp_ints dilation, bool ceil_mode,
                                 bool adaptive) {
    dp_pooling_job job;
    DP_TRY(describe_backward(
        out, &job, grad_output,
        (arguments){self, dims, {size, stride, padding, dilation, ceil_mode}, adaptive}));
    if (!dp_same_shape(indices->impl, grad_output->impl))
        return DP_FAIL(DP_ERROR_SHAPE, "indices has shape %s, but grad_output has shape %s",
                       DP_SHAPE(indices), DP_SHAPE(grad_output));
    DP_TRY(dp_check_dtype("indices", indices->impl->dtype, DP_DTYPE_BIT(DP_I64)));
    return dp_check_dtype("self", out->dtype, DP_FLOATING_DTYPES);
}

dp_status max_pool_backward_impl(dp_tensor *out, const dp_tensor *grad_output,
                                 const dp_tensor *self, const dp_tensor *indices, int64_t dims,
                                 dp_ints size, dp_ints stride, dp_ints padding, dp_ints dilation,
                                 bool ceil_mode, bool adaptive, pooling_stub *kernel) {
    dp_spec spec;
    dp_pooling_job job;
    DP_TRY(describe_backward(
        &spec, &job, grad_output,
        (arguments){self, dims, {size, stride, padding, dilation, ceil_mode}, adaptive}));
    job.is_max = true;
    job.indices = (dp_tensor *)dp_dense_in_format(indices, DP_I64, job.channels_last);
    DP_TRY(dp_status_of(job.indices));
    return run(&job, out, grad_output, kernel);
}

/* Checks either direction of an average: backward, if there is a `grad_output`. */
static dp_status describe_average(dp_spec *out, dp_pooling_job *job, const dp_tensor *grad_output,
                                  arguments given, bool count_include_pad, dp_scalar divisor) {
    given.window.dilation = DP_INTS(1);
    DP_TRY(grad_output ? describe_backward(out, job, grad_output, given)
                       : describe(out, job, given));
    if (!dp_is_absent(divisor) && divisor.integer == 0)
        return DP_FAIL(DP_ERROR_ARGUMENT, "divisor_override cannot be 0");
    job->divisor =
        (dp_mean_divisor){dp_is_absent(divisor) ? 0 : divisor.integer, count_include_pad};
    const dp_dtypes integers = given.is_adaptive || grad_output ? 0 : DP_DTYPE_BIT(DP_I64);
    return dp_check_dtype("self", out->dtype, DP_FLOATING_DTYPES | integers);
}

static arguments average_over(const dp_tensor *self, int64_t dims, dp_ints size, dp_ints stride,
                              dp_ints padding, bool ceil_mode, bool adaptive) {
    return (arguments){self, dims, {size, stride, padding, DP_ABSENT, ceil_mode}, adaptive};
}

dp_status avg_pool_meta(dp_spec *out, const dp_tensor *self, int64_t dims, dp_ints size,
                        dp_ints stride, dp_ints padding, bool ceil_mode, bool adaptive,
                        bool count_include_pad, dp_scalar divisor_override) {
    dp_pooling_job job;
    return describe_average(out, &job, NULL,
                            average_over(self, dims, size, stride, padding, ceil_mode, adaptive),
                            count_include_pad, divisor_override);
}

dp_status avg_pool_impl(dp_tensor *out, const dp_tensor *self, int64_t dims, dp_ints size,
                        dp_ints stride, dp_ints padding, bool ceil_mode, bool adaptive,
                        bool count_include_pad, dp_scalar divisor_override, pooling_stub *kernel) {
    dp_spec spec;
    dp_pooling_job job;
    DP_TRY(describe_average(&spec, &job, NULL,
                            average_over(self, dims, size, stride, padding, ceil_mode, adaptive),
                            count_include_pad, divisor_override));
    return run(&job, out, self, kernel);
}

dp_status avg_pool_backward_meta(dp_spec *out, const dp_tensor *grad_output, const dp_tensor *self,
                                 int64_t dims, dp_ints size, dp_ints stride, dp_ints padding,
                                 bool ceil_mode, bool adaptive, bool count_include_pad,
                                 dp_scalar divisor_override) {
    dp_pooling_job job;
    return describe_average(out, &job, grad_output,
                            average_over(self, dims, size, stride, padding, ceil_mode, adaptive),
                            count_include_pad, divisor_override);
}

dp_status avg_pool_backward_impl(dp_tensor *out, const dp_tensor *grad_output,
                                 const dp_tensor *self, int64_t dims, dp_ints size, dp_ints stride,
                                 dp_ints padding, bool ceil_mode, bool adaptive,
                                 bool count_include_pad, dp_scalar divisor_override,
                                 pooling_stub *kernel) {
    dp_spec spec;
    dp_pooling_job job;
    DP_TRY(describe_average(&spec, &job, grad_output,
                            average_over(self, dims, size, stride, padding, ceil_mode, adaptive),
                            count_include_pad, divisor_override));
    return run(&job, out, grad_output, kernel);
}
