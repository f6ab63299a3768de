/* Pooling and its gradients. */
#include "ops/pooling/pooling.h"

#include "cuda/window/channelwise.cuh"
#include "ops_kernels.h"
#include <math.h>

namespace {

using namespace dp_gpu;

constexpr int width = channels_per_thread;

template <typename Element>
__global__ void __launch_bounds__(channelwise_block_size)
    max_kernel(const __grid_constant__ channelwise_layout layout, const Element *input,
               Element *output, int64_t *indices) {
    using Number = compute_t<Element>;
    pdl_wait();
    if (thread_index() >= layout.threads) return;
    const channelwise_thread thread(layout);
    const window_taps taps(layout.window, layout.target.position_of(thread.pixel), false);
    Number largest[width];
    int where[width];
#pragma unroll
    for (int i = 0; i < width; i++) {
        if constexpr (std::is_integral_v<Number>) largest[i] = INT64_MIN;
        else largest[i] = -INFINITY;
        where[i] = layout.source.pixel_at(taps.first());
    }
    taps.for_each(layout.window, [&](int3 at, int) {
        const int pixel = layout.source.pixel_at(at);
        const auto values = thread.load(input, pixel);
#pragma unroll
        for (int i = 0; i < width; i++) {
            const Number value = values.elements[i];
            if (value > largest[i] || value != value) largest[i] = value, where[i] = pixel;
        }
    });
    thread.store(output, largest);
    if (indices) thread.store(indices, where);
}

template <typename Element>
__global__ void __launch_bounds__(channelwise_block_size)
    max_backward_kernel(const __grid_constant__ channelwise_layout layout, const Element *output,
                        Element *input, const int64_t *indices) {
    pdl_wait();
    if (thread_index() >= layout.threads) return;
    const channelwise_thread thread(layout);
    const window_taps taps(layout.window, layout.target.position_of(thread.pixel), true);
    compute_t<Element> sums[width] = {};
    taps.for_each(layout.window, [&](int3 at, int) {
        const auto gradients = thread.load(output, layout.source.pixel_at(at));
        const auto where = thread.load(indices, layout.source.pixel_at(at));
#pragma unroll
        for (int i = 0; i < width; i++)
            if (where.elements[i] == thread.pixel) sums[i] += gradients.elements[i];
    });
    thread.store(input, sums);
}

__device__ int64_t divisor_at(const dp_window &window, dp_mean_divisor divisor, int3 output) {
    if (divisor.fixed) return divisor.fixed;
    return dp_counted_along(&window.axes[0], output.x, divisor.counts_padding) *
           dp_counted_along(&window.axes[1], output.y, divisor.counts_padding) *
           dp_counted_along(&window.axes[2], output.z, divisor.counts_padding);
}

template <typename Element, bool is_backward>
__global__ void __launch_bounds__(channelwise_block_size)
    mean_kernel(const __grid_constant__ channelwise_layout layout, const Element *source,
                Element *target, dp_mean_divisor divisor) {
    using Number = compute_t<Element>;
    pdl_wait();
    if (thread_index() >= layout.threads) return;
    const channelwise_thread thread(layout);
    const int3 position = layout.target.position_of(thread.pixel);
    Number sums[width] = {};
    window_taps(layout.window, position, is_backward).for_each(layout.window, [&](int3 at, int) {
        const auto values = thread.load(source, layout.source.pixel_at(at));
        const Number count = is_backward ? divisor_at(layout.window, divisor, at) : 1;
#pragma unroll
        for (int i = 0; i < width; i++) sums[i] += static_cast<Number>(values.elements[i]) / count;
    });
    const Number count = is_backward ? 1 : divisor_at(layout.window, divisor, position);
#pragma unroll
    for (int i = 0; i < width; i++) sums[i] /= count;
    thread.store(target, sums);
}

template <typename Element> dp_status pool(const dp_pooling_job &job) {
    const channelwise_layout layout(job.window, job.is_backward, job.batch, job.channels,
                                    job.channels_last);
    const grid shape = grid_for(job.input->impl->device, layout);
    Element *input = elements_of<Element>(job.input), *output = elements_of<Element>(job.output);
    int64_t *indices = elements_of<int64_t>(job.indices);
    if (job.is_max && !job.is_backward)
        return DP_CUDA_CHECK(launch(max_kernel<Element>, shape, layout, input, output, indices));
    if constexpr (!std::is_integral_v<Element>) {
        if (job.is_max)
            return DP_CUDA_CHECK(
                launch(max_backward_kernel<Element>, shape, layout, output, input, indices));
        if (job.is_backward)
            return DP_CUDA_CHECK(
                launch(mean_kernel<Element, true>, shape, layout, output, input, job.divisor));
    }
    return DP_CUDA_CHECK(
        launch(mean_kernel<Element, false>, shape, layout, input, output, job.divisor));
}

/* The maximum of narrower integers, whose copies keep their format. */
dp_status pool_widened(dp_pooling_job job) {
    dp_options options = {};
    options.dtype = DP_I64;
    dp_tensor *const result = job.output;
    job.input = dp_to(job.input, options);
    job.output = dp_empty_like_ex(result, options, DP_PRESERVE_FORMAT);
    if (!job.input || !job.output) return dp_status_of(nullptr);
    DP_TRY(pool<int64_t>(job));
    return dp_status_of(dp_copy_(result, job.output));
}

} // namespace

dp_status pooling_cuda(const dp_pooling_job *job) {
    const dp_dtype dtype = job->input->impl->dtype;
    if (!dp_is_floating(dtype)) return dtype == DP_I64 ? pool<int64_t>(*job) : pool_widened(*job);
    return visit_floating(dtype, [&](auto element) { return pool<decltype(element)>(*job); });
}
