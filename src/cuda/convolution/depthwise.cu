/* Depthwise convolution, which has too little arithmetic for each element to repay im2col. */
#include "cuda/convolution/passes.h"
#include "cuda/window/channelwise.cuh"
#include "ops_kernels.h"

namespace {

using namespace dp_gpu;

constexpr int width = channels_per_thread;

/* The pass that gives the output or the input. */
template <typename Element>
__global__ void __launch_bounds__(channelwise_block_size)
    slide_kernel(const __grid_constant__ channelwise_layout layout, const Element *source,
                 Element *target, const Element *weight, const Element *bias, fast_divider groups) {
    using Number = compute_t<Element>;
    pdl_wait();
    if (thread_index() >= layout.threads) return;
    const channelwise_thread thread(layout);
    const Element *filters[width];
    Number sums[width];
    int64_t group = thread.channel - groups.divide(thread.channel) * groups.value;
#pragma unroll
    for (int i = 0; i < width; i++, group = group + 1 == groups.value ? 0 : group + 1) {
        filters[i] = weight + group * dp_tap_count(&layout.window);
        sums[i] = bias ? static_cast<Number>(bias[group]) : 0;
    }
    window_taps(layout.window, layout.target.position_of(thread.pixel), layout.is_backward)
        .for_each(layout.window, [&](int3 at, int tap) {
            const auto values = thread.load(source, layout.source.pixel_at(at));
#pragma unroll
            for (int i = 0; i < width; i++)
                sums[i] += static_cast<Number>(values.elements[i]) * filters[i][tap];
        });
    thread.store(target, sums);
}

constexpr int warp_size = 32, warps_per_block = 4, taps_per_warp = 9;

/* A warp sums a few taps of one channel, over a part of the batch's pixels. */
struct correlation {
    dp_window window;
    image_shape input, output;
    int64_t channels, pixels, part_pixels;
    int64_t tap_sets, warps;
};

template <typename Element>
__global__ void __launch_bounds__(warp_size *warps_per_block)
    correlate_kernel(const __grid_constant__ correlation whole, const Element *input,
                     const Element *output, compute_t<Element> *partial_sums) {
    using Number = compute_t<Element>;
    const int64_t warp = thread_index() / warp_size;
    if (warp >= whole.warps) return;
    const dp_axis *axes = whole.window.axes;
    const int taps = static_cast<int>(dp_tap_count(&whole.window));
    const int first_tap = static_cast<int>(warp % whole.tap_sets) * taps_per_warp;
    const int64_t row = warp / whole.tap_sets; /* of the partial sums */
    const int64_t channel = row % whole.channels, first = row / whole.channels * whole.part_pixels;
    const image_shape kernel = {axes[1].kernel, axes[2].kernel, {}};

    int3 shifts[taps_per_warp];
    Number sums[taps_per_warp] = {};
#pragma unroll
    for (int t = 0; t < taps_per_warp; t++) {
        const int3 tap = kernel.position_of(dp_min_int(first_tap + t, taps - 1));
        shifts[t] = {dp_input_through(&axes[0], 0, tap.x), dp_input_through(&axes[1], 0, tap.y),
                     dp_input_through(&axes[2], 0, tap.z)};
    }
    const int64_t end = dp_min_i64(first + whole.part_pixels, whole.pixels);
    for (int64_t index = first + threadIdx.x % warp_size; index < end; index += warp_size) {
        const int64_t image = whole.output.pixels.divide(index);
        const int64_t plane = image * whole.channels + channel;
        const int pixel = static_cast<int>(index - image * whole.output.pixels.value);
        const int3 at = whole.output.position_of(pixel);
        const Number gradient = output[plane * whole.output.pixels.value + pixel];
        const Element *elements = input + plane * whole.input.pixels.value;
#pragma unroll
        for (int t = 0; t < taps_per_warp; t++) {
            const int3 read = {at.x * axes[0].stride + shifts[t].x,
                               at.y * axes[1].stride + shifts[t].y,
                               at.z * axes[2].stride + shifts[t].z};
            if (is_in_image(whole.window, read))
                sums[t] += gradient * elements[whole.input.pixel_at(read)];
        }
    }
#pragma unroll
    for (int t = 0; t < taps_per_warp; t++) {
        for (int lanes = warp_size / 2; lanes > 0; lanes /= 2)
            sums[t] += __shfl_xor_sync(~0U, sums[t], lanes);
        if (threadIdx.x % warp_size == 0 && first_tap + t < taps)
            partial_sums[row * taps + first_tap + t] = sums[t];
    }
}

template <typename Element> dp_status correlate(const dp_convolution_job &job) {
    constexpr int64_t enough_warps = 8192, least_pixels = 4 * warp_size;
    const dp_impl *weight = job.weight->impl;
    const int64_t pixels = job.batch * dp_output_pixels(&job.window);
    const int64_t tap_sets = dp_divide_up(dp_tap_count(&job.window), taps_per_warp);
    const int64_t parts = dp_min_i64(dp_divide_up(enough_warps, job.groups * tap_sets),
                                     dp_divide_up(pixels, least_pixels));
    const correlation whole = {job.window,
                               image_shape::of(job.window, true),
                               image_shape::of(job.window, false),
                               job.groups,
                               pixels,
                               dp_divide_up(pixels, parts),
                               tap_sets,
                               parts * job.groups * tap_sets};
    const dp_tensor *partial_sums = dp_new_tensor(DP_INTS(parts, weight->numel),
                                                  dp_compute_dtype(weight->dtype), weight->device);
    DP_TRY(dp_status_of(partial_sums));
    DP_TRY(DP_CUDA_CHECK(
        launch(correlate_kernel<Element>,
               grid_for(weight->device, whole.warps * warp_size, warp_size * warps_per_block),
               whole, elements_of<Element>(job.input), elements_of<Element>(job.output),
               elements_of<compute_t<Element>>(partial_sums))));
    dp_tensor *flat = dp_view(job.weight, DP_INTS(-1));
    if (partial_sums->impl->dtype == weight->dtype)
        return dp_status_of(dp_sum_dim_out(flat, partial_sums, DP_INTS(0)));
    return dp_status_of(dp_copy_(flat, dp_sum_dim(partial_sums, DP_INTS(0))));
}

template <typename Element> dp_status slide(const dp_convolution_job &job) {
    const bool is_backward = job.pass == DP_INPUT_PASS;
    const channelwise_layout layout(job.window, is_backward, job.batch, job.groups,
                                    job.channels_last);
    return DP_CUDA_CHECK(launch(slide_kernel<Element>, grid_for(job.input->impl->device, layout),
                                layout, elements_of<Element>(is_backward ? job.output : job.input),
                                elements_of<Element>(dp_written_by(&job)),
                                elements_of<Element>(job.weight), elements_of<Element>(job.bias),
                                fast_divider::of(job.groups)));
}

} // namespace

dp_status dp_cuda_depthwise(const dp_convolution_job *job) {
    return visit_floating(job->input->impl->dtype, [&](auto element) {
        using Element = decltype(element);
        return job->pass == DP_WEIGHT_PASS ? correlate<Element>(*job) : slide<Element>(*job);
    });
}
