/* Sliding a window over each channel alone, for pooling and depthwise convolution.
 *
 * Every channel has the same taps, so the kernels put channels in the lanes of a vector, and need
 * no masks at the image's edges. They see only channels-last images in the compute type. Any other
 * operand passes through a workspace, a band of rows at a time, which stays in the cache. */
#ifndef DP_CPU_WINDOW_CHANNELWISE_H
#define DP_CPU_WINDOW_CHANNELWISE_H

#include "cpu/common/transpose.h"
#include "ops/pooling/pooling.h"

/* No vector has more lanes. Rows of weights and of partial sums end with this many spare ones. */
enum { DP_MOST_LANES = 16 };

/* What each pixel of the target makes of its taps in the source. */
typedef enum dp_fold {
    DP_FOLD_WEIGHTED_SUM,
    DP_FOLD_MEAN,
    DP_FOLD_MAX,
    DP_FOLD_MAX_WITH_INDEX,
    /* Reads the target too, and sums the products of both for each tap. */
    DP_FOLD_CORRELATION,
} dp_fold;

typedef struct dp_channelwise {
    dp_fold fold;
    const dp_window *window;
    bool is_backward; /* the source is the window's output, and the target its input */
    int64_t batch, channels;
    bool channels_last;
    const dp_impl *source, *target, *indices; /* dense, and not empty */
    dp_mean_divisor divisor;
    /* In the compute type: a row for each tap, and then a row of biases. */
    dp_span_2d weights;
    /* A correlation sets this: parts x taps x channels, whose sum over the parts is its result. */
    const dp_tensor *partial_sums;
} dp_channelwise;

dp_status dp_cpu_run_channelwise(dp_channelwise *job);

/* A task's part of the job, as its kernel sees it: some channels of a box of the target's pixels.
 */
typedef struct dp_band {
    const dp_channelwise *job;
    int begin[DP_AXES], end[DP_AXES];
    int source_sizes[DP_AXES], target_sizes[DP_AXES];
    const dp_taps *taps[DP_AXES]; /* for each position of the target */
    const int *counts[DP_AXES];   /* dp_counted_along, for each output of a mean */
    int64_t channels;             /* at least the lanes that its kernel was chosen for */
    /* Each has a row of channels for each pixel, from these pixels on. */
    int64_t first_source, first_target;
    dp_span_2d source, target;
    dp_span_2d indices; /* integers as wide as the compute type */
    dp_span_2d weights; /* or the partial sums, from the band's first channel on */
} dp_band;

typedef void dp_band_kernel(const dp_band *band);

/* `lanes` is 1 or DP_MOST_LANES. */
dp_band_kernel *dp_band_kernel_for(dp_dtype compute, int64_t lanes);

#endif
