/* Depthwise convolution, which has too little arithmetic for each element to repay im2col. */
#include "cpu/convolution/passes.h"

#include "cpu/window/channelwise.h"
#include "ops_kernels.h"

static dp_status arrange_weights(dp_span_2d *rows, const dp_convolution_job *job) {
    const dp_dtype compute = dp_compute_dtype(job->weight->impl->dtype);
    const int64_t taps = dp_tap_count(&job->window), channels = job->groups;
    const int64_t width = dp_divide_up(channels, DP_MOST_LANES) * DP_MOST_LANES;
    const dp_tensor *weight = dp_reshape(job->weight, DP_INTS(channels, taps));
    void *memory = dp_scratch((taps + 1) * width, (size_t)dp_element_size(compute));
    if (!weight || !memory) return dp_status_of(NULL);

    const dp_matrix arranged = dp_dense_matrix(memory, compute, width);
    memset(memory, 0, (size_t)((taps + 1) * arranged.row_stride));
    dp_copy_matrix(arranged, dp_transposed(dp_matrix_of(weight->impl)), taps, channels);
    if (job->bias != DP_NONE)
        dp_copy_matrix(dp_matrix_at(arranged, 0, taps, 0), dp_matrix_of(job->bias->impl), 1,
                       channels);
    *rows = (dp_span_2d){memory, arranged.row_stride};
    return DP_OK;
}

dp_status dp_run_depthwise(const dp_convolution_job *job) {
    const bool is_backward = job->pass == DP_INPUT_PASS, correlates = job->pass == DP_WEIGHT_PASS;
    dp_channelwise slide = {.fold = correlates ? DP_FOLD_CORRELATION : DP_FOLD_WEIGHTED_SUM,
                            .window = &job->window,
                            .is_backward = is_backward,
                            .batch = job->batch,
                            .channels = job->groups,
                            .channels_last = job->channels_last,
                            .source = (is_backward ? job->output : job->input)->impl,
                            .target = (is_backward ? job->input : job->output)->impl};
    if (!correlates) DP_TRY(arrange_weights(&slide.weights, job));
    DP_TRY(dp_cpu_run_channelwise(&slide));
    if (!correlates) return DP_OK;
    const dp_tensor *sums = dp_t(dp_sum_dim(slide.partial_sums, DP_INTS(0)));
    return dp_status_of(dp_copy_(dp_view(job->weight, dp_peek_sizes(sums)), sums));
}
