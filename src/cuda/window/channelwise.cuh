/* Sliding a window over each channel alone, as pooling does.
 *
 * A thread computes one pixel of a few channels, which share the work of finding its taps.
 * Neighbouring threads take neighbouring addresses in either format: a channels-last thread's
 * channels are one vector, and a row-major thread's are in several planes. */
#ifndef DP_CUDA_WINDOW_CHANNELWISE_CUH
#define DP_CUDA_WINDOW_CHANNELWISE_CUH

#include "cuda/window/pixels.cuh"
#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

constexpr int channels_per_thread = 4;
template <typename Element> using channel_vector = aligned_vector<Element, channels_per_thread>;

/* The planes of a row-major batch count as the channels of one image. */
struct channelwise_layout {
    dp_window window;
    bool is_backward, channels_last;
    image_shape source, target;
    int64_t channels, threads;
    fast_divider vectors; /* of a pixel's channels */

    channelwise_layout(const dp_window &geometry, bool backward, int64_t batch, int64_t count,
                       bool is_channels_last)
        : window(geometry), is_backward(backward), channels_last(is_channels_last),
          source(image_shape::of(geometry, !backward)), target(image_shape::of(geometry, backward)),
          channels(channels_last ? count : batch * count),
          vectors(fast_divider::of(dp_divide_up(channels, channels_per_thread))) {
        threads = (channels_last ? batch : 1) * vectors.value * target.pixels.value;
    }
};

/* The running thread's share of a layout. */
class channelwise_thread {
  public:
    int64_t channel; /* the first of `count` */
    int count, pixel;

    __device__ explicit channelwise_thread(const channelwise_layout &whole) : layout(whole) {
        const int64_t index = thread_index();
        const int64_t pixels = layout.channels_last ? layout.vectors.divide(index) : index;
        const int64_t outer = layout.target.pixels.divide(pixels);
        image = layout.channels_last ? outer : 0;
        pixel = static_cast<int>(pixels - outer * layout.target.pixels.value);
        channel = channels_per_thread *
                  (layout.channels_last ? index - pixels * layout.vectors.value : outer);
        count = static_cast<int>(dp_min_i64(layout.channels - channel, channels_per_thread));
    }

    template <typename Element>
    __device__ channel_vector<Element> load(const Element *source, int from) const {
        const int64_t pixels = layout.source.pixels.value;
        const auto *at = reinterpret_cast<const char *>(source + offset_of(from, pixels));
        return channel_vector<Element>::load(at, stride_in(pixels) * sizeof(Element), count);
    }

    template <typename Element>
    __device__ void store(Element *target, const channel_vector<Element> &vector) const {
        const int64_t pixels = layout.target.pixels.value;
        vector.store(reinterpret_cast<char *>(target + offset_of(pixel, pixels)),
                     stride_in(pixels) * sizeof(Element), count);
    }

    /* Rounds each number. */
    template <typename Element, typename Number>
    __device__ void store(Element *target, const Number (&numbers)[channels_per_thread]) const {
        store(target, raw_vector<Element, channels_per_thread>::of(numbers).unpack());
    }

  private:
    const channelwise_layout &layout;
    int64_t image;

    __device__ int64_t stride_in(int64_t pixels) const {
        return layout.channels_last ? 1 : pixels;
    }

    __device__ int64_t offset_of(int at, int64_t pixels) const {
        const int64_t step = layout.channels_last ? layout.channels : 1;
        return image * pixels * layout.channels + channel * stride_in(pixels) + at * step;
    }
};

constexpr int channelwise_block_size = 256;

inline grid grid_for(dp_device device, const channelwise_layout &layout) {
    return grid_for(device, layout.threads, channelwise_block_size).with_pdl();
}

template <typename Element> Element *elements_of(const dp_tensor *tensor) {
    return dp_is_tensor(tensor) ? reinterpret_cast<Element *>(tensor->impl->data) : nullptr;
}

} // namespace dp_gpu

#endif
