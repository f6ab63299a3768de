/* A pixel's position and its window, on the device; see Note [Sliding windows]. */
#ifndef DP_CUDA_WINDOW_PIXELS_CUH
#define DP_CUDA_WINDOW_PIXELS_CUH

#include "ops/window/window.h"
#include <libdispatch/internal/offset_calculator.cuh>

namespace dp_gpu {

/* One side of a window: its inputs, or its outputs. */
struct image_shape {
    int height, width;
    fast_divider pixels;

    static image_shape of(const dp_window &window, bool is_input) {
        const dp_axis *axes = window.axes;
        if (is_input)
            return {axes[1].input, axes[2].input, fast_divider::of(dp_input_pixels(&window))};
        return {axes[1].output, axes[2].output, fast_divider::of(dp_output_pixels(&window))};
    }

    __device__ int3 position_of(int pixel) const {
        const int row = static_cast<unsigned>(pixel) / width;
        const int depth = row < height ? 0 : static_cast<unsigned>(row) / height;
        return {depth, row - depth * height, pixel - row * width};
    }

    __device__ int pixel_at(int3 at) const {
        return (at.x * height + at.y) * width + at.z;
    }
};

__device__ inline bool is_in_image(const dp_window &window, int3 input) {
    return static_cast<unsigned>(input.x) < static_cast<unsigned>(window.axes[0].input) &&
           static_cast<unsigned>(input.y) < static_cast<unsigned>(window.axes[1].input) &&
           static_cast<unsigned>(input.z) < static_cast<unsigned>(window.axes[2].input);
}

/* The taps of one output, or backward those of one input. */
struct window_taps {
    dp_taps deep, down, across;

    __device__ window_taps(const dp_window &window, int3 at, bool is_backward) {
        const auto along = [&](int axis, int position) {
            if (axis < DP_AXES - window.dims) return dp_taps{0, 1, 1, 0, 0};
            return is_backward ? dp_outputs_of(&window.axes[axis], position)
                               : dp_inputs_of(&window.axes[axis], position);
        };
        deep = along(0, at.x), down = along(1, at.y), across = along(2, at.z);
    }

    __device__ int3 first() const {
        return {deep.first, down.first, across.first};
    }

    /* Calls `visit(position, tap)` for each, in row-major order of the positions. */
    template <typename Visitor>
    __device__ void for_each(const dp_window &window, Visitor visit) const {
#pragma unroll 1
        for (int i = 0; i < deep.count; i++) {
#pragma unroll 1
            for (int j = 0; j < down.count; j++) {
                const int tap_row = (deep.tap + i * deep.tap_step) * window.axes[1].kernel +
                                    down.tap + j * down.tap_step;
#pragma unroll 1
                for (int k = 0; k < across.count; k++)
                    visit(int3{deep.first + i * deep.step, down.first + j * down.step,
                               across.first + k * across.step},
                          tap_row * window.axes[2].kernel + across.tap + k * across.tap_step);
            }
        }
    }
};

} // namespace dp_gpu

#endif
