/* Pooling and its gradients. */
#include "ops/pooling/pooling.h"

#include "cpu/window/channelwise.h"
#include "ops/common/memory_format.h"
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

/* The output's gradient over each window's divisor, in the compute type. Each input then only adds.
 */
static const dp_tensor *shares_of_means(const dp_pooling_job *job) {
    const dp_axis *axes = job->window.axes;
    const dp_dtype compute = dp_compute_dtype(job->output->impl->dtype);
    const dp_tensor *divisors =
        dp_new_tensor(dp_last_sizes(job->output, job->window.dims), compute, dp_cpu());
    if (!divisors) return NULL;
    char *to = divisors->impl->data;
    const bool counts_padding = job->divisor.counts_padding;
    for (int row = 0; row < axes[0].output * axes[1].output; row++) {
        const int64_t rows =
            (int64_t)dp_counted_along(&axes[0], row / axes[1].output, counts_padding) *
            dp_counted_along(&axes[1], row % axes[1].output, counts_padding);
        for (int at = 0; at < axes[2].output; at++, to += dp_element_size(compute))
            dp_store_integer(to, compute,
                             job->divisor.fixed
                                 ? job->divisor.fixed
                                 : rows * dp_counted_along(&axes[2], at, counts_padding));
    }
    return dp_dense_in_format(dp_div(job->output, divisors), compute, job->channels_last);
}

dp_status pooling_cpu(const dp_pooling_job *job) {
    if (job->is_max && job->is_backward) return scatter_to_maxima(job);
    const dp_tensor *source = job->is_backward ? shares_of_means(job) : job->input;
    DP_TRY(dp_status_of(source));
    const dp_fold maximum = job->indices ? DP_FOLD_MAX_WITH_INDEX : DP_FOLD_MAX;
    /* The planes of a row-major batch count as the channels of one image. */
    const int64_t images = job->channels_last ? job->batch : 1;
    return dp_cpu_run_channelwise(&(dp_channelwise){
        .fold = job->is_max ? maximum : DP_FOLD_MEAN,
        .window = &job->window,
        .is_backward = job->is_backward,
        .batch = images,
        .channels = job->batch / images * job->channels,
        .channels_last = job->channels_last,
        .source = source->impl,
        .target = (job->is_backward ? job->input : job->output)->impl,
        .indices = job->indices ? job->indices->impl : NULL,
        .divisor = job->is_backward ? (dp_mean_divisor){.fixed = 1} : job->divisor});
}
