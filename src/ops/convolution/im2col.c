/* im2col and col2im, which PyTorch's users know as unfold and fold. */
#include "ops/convolution/convolution.h"

#include "ops_kernels.h"
#include <inttypes.h>

static dp_status describe(dp_window *window, const dp_tensor *self, dp_ints image,
                          const dp_window_arguments *given) {
    const dp_ints lists[] = {image, given->kernel_size, given->dilation, given->padding,
                             given->stride};
    const char *const names[] = {"output_size", "kernel_size", "dilation", "padding", "stride"};
    for (int i = 0; i < DP_COUNT(lists); i++)
        if (lists[i].count != 2)
            return DP_FAIL(DP_ERROR_ARGUMENT, "%s is %s; it must have 2 items", names[i],
                           dp_value_text(lists[i]).text);
    DP_TRY(dp_check_dtype("self", self->impl->dtype, DP_FLOATING_DTYPES | DP_DTYPE_BIT(DP_BOOL)));
    return dp_describe_window(window, image, given);
}

dp_status im2col_meta(dp_spec *out, const dp_tensor *self, dp_ints kernel_size, dp_ints dilation,
                      dp_ints padding, dp_ints stride) {
    const dp_impl *images = self->impl;
    if ((images->ndim != 3 && images->ndim != 4) || images->sizes[images->ndim - 3] == 0)
        return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s; it must be NxCxHxW or CxHxW, with C > 0",
                       DP_SHAPE(self));
    dp_window window;
    DP_TRY(describe(&window, self, dp_last_sizes(self, 2),
                    &(dp_window_arguments){kernel_size, stride, padding, dilation, false}));
    *out = dp_spec_of(dp_int_list(images->sizes, images->ndim - 1), images->dtype);
    out->sizes[out->ndim - 1] = dp_output_pixels(&window);
    return dp_check_sizes(DP_INTS(out->sizes[out->ndim - 2], dp_tap_count(&window)),
                          &out->sizes[out->ndim - 2]);
}

dp_status col2im_meta(dp_spec *out, const dp_tensor *self, dp_ints output_size, dp_ints kernel_size,
                      dp_ints dilation, dp_ints padding, dp_ints stride) {
    const dp_impl *columns = self->impl;
    if (columns->ndim != 2 && columns->ndim != 3)
        return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s; it must have 2 or 3 dimensions",
                       DP_SHAPE(self));
    dp_window window;
    DP_TRY(describe(&window, self, output_size,
                    &(dp_window_arguments){kernel_size, stride, padding, dilation, false}));
    const int64_t *sizes = dp_last_sizes(self, 2).ints, taps = dp_tap_count(&window);
    if (sizes[0] == 0 || sizes[0] % taps || sizes[1] != dp_output_pixels(&window))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "self has shape %s; it must have %" PRId64
                       " rows for each channel, and a column for each of the %" PRId64 " windows",
                       DP_SHAPE(self), taps, dp_output_pixels(&window));
    const int64_t image[] = {columns->sizes[0], sizes[0] / taps, output_size.ints[0],
                             output_size.ints[1]};
    *out = dp_spec_of(dp_int_list(image + 3 - columns->ndim, columns->ndim + 1), columns->dtype);
    return DP_OK;
}

static dp_status run(dp_tensor *out, const dp_tensor *self, const dp_window_arguments *given,
                     bool is_col2im, im2col_stub *kernel) {
    const dp_impl *result = out->impl;
    if (result->numel == 0) return DP_OK;
    const dp_dtype wide = result->dtype == DP_F64 ? DP_F64 : DP_F32;
    const dp_tensor *from = dp_dense(self, wide);
    const dp_tensor *to =
        result->dtype == wide ? out : dp_new_tensor(dp_shape_of(result), wide, result->device);
    if (!from || !to) return dp_status_of(NULL);

    const dp_tensor *images = is_col2im ? to : from, *columns = is_col2im ? from : to;
    dp_columns_job job = {.images = images->impl, .columns = columns->impl, .is_col2im = is_col2im};
    DP_TRY(dp_describe_window(&job.window, dp_last_sizes(images, 2), given));
    job.planes = job.images->numel / dp_input_pixels(&job.window);
    DP_TRY(kernel(&job));
    return to == out ? DP_OK : dp_status_of(dp_copy_(out, to));
}

dp_status im2col_impl(dp_tensor *out, const dp_tensor *self, dp_ints kernel_size, dp_ints dilation,
                      dp_ints padding, dp_ints stride, im2col_stub *kernel) {
    return run(out, self, &(dp_window_arguments){kernel_size, stride, padding, dilation, false},
               false, kernel);
}

dp_status col2im_impl(dp_tensor *out, const dp_tensor *self, DP_UNUSED dp_ints output_size,
                      dp_ints kernel_size, dp_ints dilation, dp_ints padding, dp_ints stride,
                      im2col_stub *kernel) {
    return run(out, self, &(dp_window_arguments){kernel_size, stride, padding, dilation, false},
               true, kernel);
}
