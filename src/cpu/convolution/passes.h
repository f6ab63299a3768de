/* The CPU's ways to run a convolution's job. All but the first need it in a compute type. */
#ifndef DP_CPU_CONVOLUTION_PASSES_H
#define DP_CPU_CONVOLUTION_PASSES_H

#include "cpu/matmul/gemm.h"
#include "cpu/window/im2col.h"
#include "cpu/window/images.h"
#include "ops/convolution/convolution.h"

/* Any pass of a job whose groups have one input and one output channel. */
dp_status dp_run_depthwise(const dp_convolution_job *job);

dp_status dp_run_output_pass(const dp_convolution_job *job);
dp_status dp_run_input_pass(const dp_convolution_job *job);
dp_status dp_run_weight_pass(const dp_convolution_job *job);

/* Another way to run the input's pass, which adds to what the input holds. */
dp_status dp_add_by_col2im(const dp_convolution_job *job);

/* The job's input or output, as matrices of pixels x channels. */
static inline dp_matrix dp_by_pixel(const dp_tensor *images, const dp_convolution_job *job) {
    return dp_images_as_matrices(images->impl, job->batch, images->impl->sizes[1],
                                 job->channels_last);
}

/* Whether the im2col matrix is the image itself. */
static inline bool dp_is_one_by_one(const dp_window *window) {
    for (const dp_axis *axis = window->axes; axis < window->axes + DP_AXES; axis++)
        if (axis->kernel != 1 || axis->padding != 0 || axis->input != axis->output ||
            (axis->stride != 1 && axis->input != 1))
            return false;
    return true;
}

#endif
