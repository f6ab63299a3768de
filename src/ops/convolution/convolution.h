/* The jobs that each backend's convolution and im2col kernels take.
 *
 * Note [Three passes]
 * A convolution ties three tensors together: its input, its weight and its output. Any two give a
 * third, by the forward pass or by one of the two backward passes. Each pass is linear in both of
 * its operands, so its derivatives are the other two passes, to any order. A transposed convolution
 * is the pass that gives the input. */
#ifndef DP_OPS_CONVOLUTION_CONVOLUTION_H
#define DP_OPS_CONVOLUTION_CONVOLUTION_H

#include "ops/window/window.h"

DP_BEGIN_C

/* Each is named for the tensor that it writes. */
typedef enum dp_convolution_pass {
    DP_OUTPUT_PASS,
    DP_INPUT_PASS,
    DP_WEIGHT_PASS,
} dp_convolution_pass;

/* No tensor is empty, and all have one dtype. The input, the output and a weight that is written
 * are dense in the job's format. A weight that is read has any strides. */
typedef struct dp_convolution_job {
    dp_convolution_pass pass;
    dp_window window;
    int64_t batch, groups;
    int64_t input_channels, output_channels; /* of one group */
    bool channels_last;
    dp_tensor *input, *weight, *output;
    const dp_tensor *bias; /* contiguous, and added to the channels that are written; or DP_NONE */
} dp_convolution_job;

static inline dp_tensor *dp_written_by(const dp_convolution_job *job) {
    if (job->pass == DP_WEIGHT_PASS) return job->weight;
    return job->pass == DP_INPUT_PASS ? job->input : job->output;
}

/* `images` is planes x pixels, and `columns` is planes x taps x outputs. Both are contiguous, not
 * empty, and float32 or float64. im2col writes the columns; col2im sums them into the images. */
typedef struct dp_columns_job {
    dp_window window;
    int64_t planes;
    const dp_impl *images, *columns;
    bool is_col2im;
} dp_columns_job;

DP_END_C

#endif
