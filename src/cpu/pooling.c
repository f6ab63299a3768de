/* Pooling and its gradients. */
#include "ops/pooling/pooling.h"

#include "cpu/window/channelwise.h"
#include "ops_kernels.h"

/* The tensor as batch x channels x pixels, or with the last two exchanged if it is channels-last.
 */
static dp_tensor *with_flat_images(const dp_tensor *images, const dp_pooling_job *job) {
    const int64_t pixels = images->impl->numel / (job->batch * job->channels);
    const dp_geometry flat =
        dp_row_major(job->channels_last ? DP_INTS(job->batch, pixels, job->channels)
                                        : DP_INTS(job->batch, job->channels, pixels));
    return dp_new_view(images, &flat, 0);
}

/* One addition for each output is less work than looking through each input's windows, and on the
 * CPU the additions have a fixed order. */
static dp_status scatter_to_maxima(const dp_pooling_job *job) {
    return dp_status_of(
        dp_scatter_add_(dp_zero_(with_flat_images(job->input, job)), job->channels_last ? 1 : 2,
                        with_flat_images(job->indices, job), with_flat_images(job->output, job)));
}

dp_status pooling_cpu(const dp_pooling_job *job) {
    if (job->is_max && job->is_backward) return scatter_to_maxima(job);
    const dp_fold maximum = job->indices ? DP_FOLD_MAX_WITH_INDEX : DP_FOLD_MAX;
    const dp_fold mean = job->is_backward ? DP_FOLD_MEAN_BACKWARD : DP_FOLD_MEAN;
    return dp_cpu_run_channelwise(
        &(dp_channelwise){.fold = job->is_max ? maximum : mean,
                          .window = &job->window,
                          .is_backward = job->is_backward,
                          .batch = job->batch,
                          .channels = job->channels,
                          .channels_last = job->channels_last,
                          .source = (job->is_backward ? job->output : job->input)->impl,
                          .target = (job->is_backward ? job->input : job->output)->impl,
                          .indices = job->indices ? job->indices->impl : NULL,
                          .divisor = job->divisor});
}
