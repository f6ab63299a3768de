/* The job that each backend's pooling kernel takes; see Note [Sliding windows]. */
#ifndef DP_OPS_POOLING_POOLING_H
#define DP_OPS_POOLING_POOLING_H

#include "ops/window/window.h"

DP_BEGIN_C

/* What the sum over a window is divided by. */
typedef struct dp_mean_divisor {
    int64_t fixed;       /* or 0, to count the window's pixels */
    bool counts_padding; /* but never what ceil_mode lets hang over the padding */
} dp_mean_divisor;

/* The factor that one axis adds to an output's count of pixels. */
DP_INLINE int dp_counted_along(const dp_axis *axis, int output, bool counts_padding) {
    if (!counts_padding || !axis->kernel) return dp_inputs_of(axis, output).count;
    return dp_min_int(axis->kernel, axis->input + 2 * axis->padding - output * axis->stride);
}

/* The tensors are dense in the job's format, and none is empty. Every window has a pixel of the
 * image. A backward job writes the input's gradient to `input`, from the gradient in `output`.
 *
 * The maximum is the first of the largest elements, or the last NaN. Its index counts the pixels of
 * the image in row-major order. */
typedef struct dp_pooling_job {
    bool is_max, is_backward;
    dp_window window;
    int64_t batch, channels;
    bool channels_last;
    dp_tensor *input, *output;
    dp_tensor *indices; /* like the output; NULL if there are none */
    dp_mean_divisor divisor;
} dp_pooling_job;

DP_END_C

#endif
