/* The geometry of a window that slides over an image, for convolution, pooling, im2col and col2im.
 *
 * Note [Sliding windows]
 * Along each axis, tap t of output o reads the input at o * stride - padding + t * dilation, if
 * that is inside the image. An adaptive window instead covers its output's share of the input. The
 * axes are independent, so every kernel is three nested loops over runs of taps, which
 * dp_inputs_of gives. A backward pass is the same loops over dp_outputs_of: each element of its
 * result gathers its own terms, so no threads write to one place and no sum depends on their order.
 *
 * An image has 1 to 3 dimensions. Its window always has three axes, of which the first may have
 * size 1. */
#ifndef DP_OPS_WINDOW_WINDOW_H
#define DP_OPS_WINDOW_WINDOW_H

#include <libdispatch/kernel/meta.h>

DP_BEGIN_C

enum {
    DP_AXES = 3,
    /* The most pixels in a padded image or in a result, and the largest stride or dilation. So the
     * sum of any two fits an int, which a GPU divides several times as fast as an int64_t. */
    DP_MAX_PIXELS = (1 << 30) - 1,
};

typedef struct dp_axis {
    int input, output;
    int kernel; /* 0 for an adaptive window */
    int stride, padding, dilation;
    int period; /* outputs this far apart read some of the same inputs */
} dp_axis;

typedef struct dp_window {
    int dims; /* the last this many axes are the image's */
    dp_axis axes[DP_AXES];
} dp_window;

/* The positions `first + i * step` for i below `count`, and the tap that each goes through. */
typedef struct dp_taps {
    int first, count, step;
    int tap, tap_step;
} dp_taps;

/* The least count of `step`s that reaches `distance`; 0 if that is not positive. */
DP_INLINE int dp_steps_to(int distance, int step) {
    if (distance <= 0) return 0;
    return step == 1 ? distance : (distance - 1) / step + 1;
}

DP_INLINE int dp_min_int(int a, int b) {
    return a < b ? a : b;
}

/* Which of `parts` overlap part `position` of another division of a line, into `among`. */
DP_INLINE dp_taps dp_share_of(int position, int among, int parts) {
    const int first = (int)((int64_t)position * parts / among);
    const int end = (int)dp_divide_up((int64_t)(position + 1) * parts, among);
    const dp_taps taps = {first, end - first, 1, 0, 0};
    return taps;
}

/* Where an output reads through a tap, which may be outside the image. */
DP_INLINE int dp_input_through(const dp_axis *axis, int output, int tap) {
    return output * axis->stride - axis->padding + tap * axis->dilation;
}

/* The inputs that an output reads. */
DP_INLINE dp_taps dp_inputs_of(const dp_axis *axis, int output) {
    if (!axis->kernel) return dp_share_of(output, axis->output, axis->input);
    const int start = dp_input_through(axis, output, 0);
    const int end = dp_min_int(dp_steps_to(axis->input - start, axis->dilation), axis->kernel);
    const int tap = dp_min_int(dp_steps_to(-start, axis->dilation), end);
    const dp_taps taps = {start + tap * axis->dilation, end - tap, axis->dilation, tap, 1};
    return taps;
}

/* Taps this far apart land on one input, from outputs that are a period apart. */
DP_INLINE int dp_tap_period(const dp_axis *axis) {
    return axis->stride / (axis->dilation / axis->period);
}

/* The outputs that read an input. */
DP_INLINE dp_taps dp_outputs_of(const dp_axis *axis, int input) {
    if (!axis->kernel) return dp_share_of(input, axis->input, axis->output);
    const int padded = input + axis->padding, stride = axis->stride, dilation = axis->dilation;
    if (dilation == 1) {
        const int end = dp_min_int(dp_steps_to(padded + 1, stride), axis->output);
        const int first = dp_min_int(dp_steps_to(padded - axis->kernel + 1, stride), end);
        const dp_taps taps = {first, end - first, 1, padded - first * stride, -stride};
        return taps;
    }
    /* The first output reads it through the last tap that lands on it. */
    const int tap_step = dp_tap_period(axis);
    int tap = dp_min_int(padded / dilation, axis->kernel - 1);
    const int limit = tap >= tap_step ? tap - tap_step : -1;
    while (tap > limit && (padded - tap * dilation) % stride) tap--;
    dp_taps taps = {0, 0, axis->period, tap, -tap_step};
    if (tap == limit) return taps;
    taps.first = (padded - tap * dilation) / stride;
    taps.count =
        dp_min_int(tap / tap_step + 1, dp_steps_to(axis->output - taps.first, axis->period));
    return taps;
}

/* The outputs that read the image, and not its padding, through a tap. */
DP_INLINE dp_taps dp_outputs_through(const dp_axis *axis, int tap) {
    const int start = dp_input_through(axis, 0, tap);
    const int end = dp_min_int(dp_steps_to(axis->input - start, axis->stride), axis->output);
    const int first = dp_min_int(dp_steps_to(-start, axis->stride), end);
    const dp_taps taps = {first, end - first, 1, tap, 0};
    return taps;
}

DP_INLINE int64_t dp_input_pixels(const dp_window *window) {
    return (int64_t)window->axes[0].input * window->axes[1].input * window->axes[2].input;
}

DP_INLINE int64_t dp_output_pixels(const dp_window *window) {
    return (int64_t)window->axes[0].output * window->axes[1].output * window->axes[2].output;
}

DP_INLINE int64_t dp_tap_count(const dp_window *window) {
    return (int64_t)window->axes[0].kernel * window->axes[1].kernel * window->axes[2].kernel;
}

/* A window as a caller gives it. Each list has one item for all dimensions, or one for each. */
typedef struct dp_window_arguments {
    dp_ints kernel_size, stride, padding, dilation;
    bool ceil_mode; /* keeps a last window that hangs over the end of the padding */
} dp_window_arguments;

/* Expands such a list to `dims` values, each from `least` to DP_MAX_PIXELS. */
dp_status dp_per_dimension(int64_t *values, int dims, const char *name, dp_ints given, int least);

/* These check a window over an image of 1 to 3 sizes, and work out the rest of it. */
dp_status dp_describe_window(dp_window *window, dp_ints image, const dp_window_arguments *given);
dp_status dp_describe_adaptive_window(dp_window *window, dp_ints image, dp_ints output_size);

/* The last `count` sizes of a tensor. */
static inline dp_ints dp_last_sizes(const dp_tensor *tensor, int count) {
    return dp_int_list(tensor->impl->sizes + tensor->impl->ndim - count, count);
}

/* Appends the sizes of the window's outputs to `leading`, in `sizes`. */
dp_ints dp_with_output_sizes(int64_t sizes[DP_MAX_DIMS], dp_ints leading, const dp_window *window);

DP_END_C

#endif
