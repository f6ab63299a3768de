#ifndef DP_CUDA_CONVOLUTION_CUDNN_PLAN_H
#define DP_CUDA_CONVOLUTION_CUDNN_PLAN_H

#include "cuda/convolution/cudnn/api.h"
#include "ops/convolution/convolution.h"

/* cuDNN knows a plan's tensors by these numbers. */
enum { DP_CUDNN_INPUT, DP_CUDNN_WEIGHT, DP_CUDNN_OUTPUT, DP_CUDNN_TENSORS };

/* All that a plan depends on. It has no padding, so problems compare as bytes. */
typedef struct dp_cudnn_problem {
    int64_t batch, groups, input_channels, output_channels;
    dp_window window;
    int device, pass, dtype, alignment;
    int channels_last, allows_tf32;
} dp_cudnn_problem;

typedef struct dp_cudnn_plan {
    dp_descriptor descriptor; /* NULL if cuDNN has no engine for the problem */
    int64_t workspace_bytes;
} dp_cudnn_plan;

/* Takes the first engine of cuDNN's heuristics that keeps the dtype's precision. Timing the engines
 * would take hundreds of times as long, and seldom finds a better one. */
dp_status dp_cudnn_make_plan(dp_cudnn_plan *plan, cudnnHandle_t handle,
                             const dp_cudnn_problem *problem);

#endif
