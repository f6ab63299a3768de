/* grid_sampler and its transpose. The transpose adds with no atomics, so that it is deterministic:
 * it lists every tap, sorts the list by pixel, and lets each pixel gather its own part. */
#include "ops/resample/grid.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/launch.cuh>

using namespace dp_gpu;

namespace {

constexpr int block_size = 128, channels_per_thread = 16;

/* A thread has a few channels of one point or one pixel, of which each item has `count`. */
struct share {
    int64_t item, first_channel, place;
    int channels;

    static grid grid_of(const dp_grid_job &job, int64_t count) {
        const int64_t parts = dp_divide_up(job.channels, channels_per_thread);
        return grid_for(job.device, job.batch * parts * count, block_size);
    }

    __device__ share(const dp_grid_job &job, int64_t count) {
        const int64_t parts = dp_divide_up(job.channels, channels_per_thread),
                      thread = thread_index();
        item = thread / (parts * count);
        place = (job.channels_last ? thread / parts : thread) % count;
        first_channel = (job.channels_last ? thread : thread / count) % parts * channels_per_thread;
        channels = static_cast<int>(dp_min_i64(job.channels - first_channel, channels_per_thread));
    }
};

/* Sums of places of one tensor, which are stored at the thread's own place in the other. */
template <typename Number> struct weighted_sums {
    const dp_grid_job &job;
    const share &own;
    Number totals[channels_per_thread] = {};

    __device__ void add(const char *data, int64_t count, int64_t place, Number weight) {
        const Number *first = reinterpret_cast<const Number *>(data) +
                              dp_grid_offset(&job, count, own.item, own.first_channel, place);
#pragma unroll
        for (int i = 0; i < channels_per_thread; i++)
            if (i < own.channels) totals[i] += weight * first[i * (job.channels_last ? 1 : count)];
    }

    __device__ void store(char *data, int64_t count) const {
        Number *first = reinterpret_cast<Number *>(data) +
                        dp_grid_offset(&job, count, own.item, own.first_channel, own.place);
#pragma unroll
        for (int i = 0; i < channels_per_thread; i++)
            if (i < own.channels) first[i * (job.channels_last ? 1 : count)] = totals[i];
    }
};

template <typename Number>
__global__ void __launch_bounds__(block_size)
    grid_sample_kernel(const __grid_constant__ dp_grid_job job) {
    const share own(job, job.points);
    if (own.item >= job.batch) return;
    dp_grid_taps taps;
    dp_find_grid_taps(&taps, &job, own.item * job.points + own.place);
    weighted_sums<Number> sums = {job, own};
    for (int i = 0; i < taps.count; i++)
        sums.add(job.images, job.pixels, taps.pixels[i], static_cast<Number>(taps.weights[i]));
    sums.store(job.samples, job.points);
}

/* Each point has 2^tap_bits entries. Those that it does not need name a pixel past the last. */
template <typename Number>
__global__ void __launch_bounds__(block_size)
    list_taps_kernel(int64_t *pixels, Number *weights, int tap_bits,
                     const __grid_constant__ dp_grid_job job) {
    const int64_t point = thread_index();
    if (point >= job.batch * job.points) return;
    dp_grid_taps taps;
    dp_find_grid_taps(&taps, &job, point);
    for (int i = 0; i < 1 << tap_bits; i++) {
        pixels[(point << tap_bits) + i] = i < taps.count ? taps.pixels[i] : job.pixels;
        weights[(point << tap_bits) + i] =
            i < taps.count ? static_cast<Number>(taps.weights[i]) : 0;
    }
}

/* `pixels` is sorted within each item, and `entries` says where each came from. */
template <typename Number>
__global__ void __launch_bounds__(block_size)
    grid_scatter_kernel(const int64_t *pixels, const int64_t *entries, const Number *weights,
                        int tap_bits, const __grid_constant__ dp_grid_job job) {
    const share own(job, job.pixels);
    if (own.item >= job.batch) return;
    const int64_t length = job.points << tap_bits, start = own.item * length;
    int64_t low = start;
    for (int64_t high = start + length; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (pixels[middle] < own.place) low = middle + 1;
        else high = middle;
    }
    weighted_sums<Number> sums = {job, own};
    for (int64_t i = low; i < start + length && pixels[i] == own.place; i++)
        sums.add(job.samples, job.points, entries[i] >> tap_bits, weights[start + entries[i]]);
    sums.store(job.images, job.pixels);
}

template <typename Element> Element *elements_of(const dp_tensor *tensor) {
    return reinterpret_cast<Element *>(tensor->impl->data);
}

template <typename Number> dp_status run(const dp_grid_job &job) {
    if (!job.scatters)
        return DP_CUDA_CHECK(
            launch(grid_sample_kernel<Number>, share::grid_of(job, job.points), job));

    const int tap_bits = job.axes * __builtin_ctz(dp_taps_per_axis(&job));
    const int64_t sizes[] = {job.batch, job.points << tap_bits};
    const dp_tensor *pixels = dp_new_tensor(dp_int_list(sizes, 2), DP_I64, job.device);
    DP_TRY(dp_status_of(pixels));
    const dp_tensor *weights = dp_new_tensor(dp_int_list(sizes, 2), job.dtype, job.device);
    DP_TRY(dp_status_of(weights));
    DP_TRY(DP_CUDA_CHECK(
        launch(list_taps_kernel<Number>, grid_for(job.device, job.batch * job.points, block_size),
               elements_of<int64_t>(pixels), elements_of<Number>(weights), tap_bits, job)));
    const auto sorted = dp_sort(pixels);
    DP_TRY(dp_status_of(sorted.values));
    return DP_CUDA_CHECK(launch(grid_scatter_kernel<Number>, share::grid_of(job, job.pixels),
                                elements_of<int64_t>(sorted.values),
                                elements_of<int64_t>(sorted.indices), elements_of<Number>(weights),
                                tap_bits, job));
}

} // namespace

dp_status grid_sample_cuda(const dp_grid_job *job) {
    return job->dtype == DP_F64 ? run<double>(*job) : run<float>(*job);
}
