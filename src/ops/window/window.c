/* Checking a sliding window; see Note [Sliding windows]. */
#include "ops/window/window.h"

#include <inttypes.h>

dp_status dp_per_dimension(int64_t *values, int dims, const char *name, dp_ints given, int least) {
    if (given.count != 1 && given.count != dims)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "%s is %s; it must have one item, or one for each of the image's %d "
                       "dimensions",
                       name, dp_value_text(given).text, dims);
    for (int dim = 0; dim < dims; dim++) {
        values[dim] = given.ints[given.count == 1 ? 0 : dim];
        if (values[dim] < least || values[dim] > DP_MAX_PIXELS)
            return DP_FAIL(DP_ERROR_ARGUMENT, "%s is %s; each item must be from %d to %d", name,
                           dp_value_text(given).text, least, DP_MAX_PIXELS);
    }
    return DP_OK;
}

static dp_status check_pixels(const char *what, dp_ints sizes) {
    int64_t pixels = 1;
    for (int dim = 0; dim < sizes.count; dim++) {
        pixels *= dp_min_i64(dp_max_i64(sizes.ints[dim], 1), DP_MAX_PIXELS + 1);
        if (pixels > DP_MAX_PIXELS)
            return DP_FAIL(DP_ERROR_UNSUPPORTED, "%s is %s; it can have at most %d pixels", what,
                           dp_shape_text(sizes).text, DP_MAX_PIXELS);
    }
    return DP_OK;
}

static dp_status start_window(dp_window *window, dp_ints image) {
    for (int dim = 0; dim < image.count; dim++)
        if (image.ints[dim] <= 0)
            return DP_FAIL(DP_ERROR_SHAPE, "the image is %s; each of its sizes must be positive",
                           dp_shape_text(image).text);
    window->dims = image.count;
    for (int axis = 0; axis < DP_AXES; axis++) window->axes[axis] = (dp_axis){1, 1, 1, 1, 0, 1, 1};
    return check_pixels("the image", image);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b) {
        const int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

dp_status dp_describe_window(dp_window *window, dp_ints image, const dp_window_arguments *given) {
    const int dims = image.count;
    int64_t kernel[DP_AXES], stride[DP_AXES], padding[DP_AXES], dilation[DP_AXES];
    DP_TRY(dp_per_dimension(kernel, dims, "kernel_size", given->kernel_size, 1));
    DP_TRY(dp_per_dimension(stride, dims, "stride", given->stride, 1));
    DP_TRY(dp_per_dimension(padding, dims, "padding", given->padding, 0));
    DP_TRY(dp_per_dimension(dilation, dims, "dilation", given->dilation, 1));
    DP_TRY(start_window(window, image));

    int64_t padded[DP_AXES], spans[DP_AXES];
    for (int dim = 0; dim < dims; dim++) {
        padded[dim] = image.ints[dim] + 2 * padding[dim];
        spans[dim] = (kernel[dim] - 1) * dilation[dim] + 1;
    }
    DP_TRY(check_pixels("with its padding, the image", dp_int_list(padded, dims)));
    for (int dim = 0; dim < dims; dim++) {
        const int64_t room = padded[dim] - spans[dim] + (given->ceil_mode ? stride[dim] - 1 : 0);
        if (room < 0 || spans[dim] > DP_MAX_PIXELS)
            return DP_FAIL(DP_ERROR_SHAPE,
                           "the kernel spans %s, which is more than the %s of the padded image",
                           dp_shape_text(dp_int_list(spans, dims)).text,
                           dp_shape_text(dp_int_list(padded, dims)).text);
        int64_t last = room / stride[dim];
        /* A window that ceil_mode adds must start before the image ends. */
        if (given->ceil_mode && last * stride[dim] >= image.ints[dim] + padding[dim]) last--;
        window->axes[DP_AXES - dims + dim] = (dp_axis){
            .input = (int)image.ints[dim],
            .output = (int)last + 1,
            .kernel = (int)kernel[dim],
            .stride = (int)stride[dim],
            .padding = (int)padding[dim],
            .dilation = (int)dilation[dim],
            .period = (int)(dilation[dim] / greatest_common_divisor(stride[dim], dilation[dim]))};
    }
    return check_pixels("the kernel", dp_int_list(kernel, dims));
}

dp_status dp_describe_adaptive_window(dp_window *window, dp_ints image, dp_ints output_size) {
    const int dims = image.count;
    int64_t outputs[DP_AXES];
    if (output_size.count != dims)
        return DP_FAIL(DP_ERROR_ARGUMENT, "output_size is %s; it must have %d items",
                       dp_value_text(output_size).text, dims);
    DP_TRY(dp_per_dimension(outputs, dims, "output_size", output_size, 0));
    DP_TRY(start_window(window, image));
    for (int dim = 0; dim < dims; dim++)
        window->axes[DP_AXES - dims + dim] =
            (dp_axis){.input = (int)image.ints[dim], .output = (int)outputs[dim]};
    return check_pixels("output_size", output_size);
}

dp_ints dp_with_output_sizes(int64_t sizes[DP_MAX_DIMS], dp_ints leading, const dp_window *window) {
    int count = 0;
    for (; count < leading.count; count++) sizes[count] = leading.ints[count];
    for (int axis = DP_AXES - window->dims; axis < DP_AXES; axis++)
        sizes[count++] = window->axes[axis].output;
    return dp_int_list(sizes, count);
}
