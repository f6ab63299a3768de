/* im2col and col2im. A thread takes one pixel of one plane, and goes through its taps. */
#include "cuda/window/pixels.cuh"
#include "ops/convolution/convolution.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/launch.cuh>

namespace {

using namespace dp_gpu;

constexpr int block_size = 256;

struct geometry {
    dp_window window;
    image_shape input, output;
    int64_t threads;
};

template <typename Real>
__global__ void __launch_bounds__(block_size)
    im2col_kernel(const __grid_constant__ geometry whole, const Real *images, Real *columns) {
    if (thread_index() >= whole.threads) return;
    const dp_axis *axes = whole.window.axes;
    const int64_t outputs = whole.output.pixels.value;
    const int64_t plane = whole.output.pixels.divide(thread_index());
    const int pixel = static_cast<int>(thread_index() - plane * outputs);
    const int3 at = whole.output.position_of(pixel);
    const Real *image = images + plane * whole.input.pixels.value;
    Real *to = columns + plane * dp_tap_count(&whole.window) * outputs + pixel;
    for (int i = 0; i < axes[0].kernel; i++) {
        for (int j = 0; j < axes[1].kernel; j++) {
            for (int k = 0; k < axes[2].kernel; k++, to += outputs) {
                const int3 read = {dp_input_through(&axes[0], at.x, i),
                                   dp_input_through(&axes[1], at.y, j),
                                   dp_input_through(&axes[2], at.z, k)};
                *to = is_in_image(whole.window, read) ? image[whole.input.pixel_at(read)] : 0;
            }
        }
    }
}

template <typename Real>
__global__ void __launch_bounds__(block_size)
    col2im_kernel(const __grid_constant__ geometry whole, Real *images, const Real *columns) {
    if (thread_index() >= whole.threads) return;
    const int64_t outputs = whole.output.pixels.value;
    const int64_t plane = whole.input.pixels.divide(thread_index());
    const int pixel = static_cast<int>(thread_index() - plane * whole.input.pixels.value);
    const Real *rows = columns + plane * dp_tap_count(&whole.window) * outputs;
    Real sum = 0;
    window_taps(whole.window, whole.input.position_of(pixel), true)
        .for_each(whole.window, [&](int3 at, int tap) {
            sum += rows[tap * outputs + whole.output.pixel_at(at)];
        });
    images[thread_index()] = sum;
}

template <typename Real> dp_status move_columns(const dp_columns_job &job) {
    const int64_t pixels =
        job.is_col2im ? dp_input_pixels(&job.window) : dp_output_pixels(&job.window);
    const geometry whole = {job.window, image_shape::of(job.window, true),
                            image_shape::of(job.window, false), job.planes * pixels};
    const grid shape = grid_for(job.images->device, whole.threads, block_size);
    auto *images = reinterpret_cast<Real *>(job.images->data);
    auto *columns = reinterpret_cast<Real *>(job.columns->data);
    return DP_CUDA_CHECK(job.is_col2im
                             ? launch(col2im_kernel<Real>, shape, whole, images, columns)
                             : launch(im2col_kernel<Real>, shape, whole, images, columns));
}

} // namespace

dp_status im2col_cuda(const dp_columns_job *job) {
    return job->images->dtype == DP_F64 ? move_columns<double>(*job) : move_columns<float>(*job);
}
