/* Random numbers; see Note [Draws]. A thread takes one block, and stores its numbers as a pack. */
#include "ops/random/distributions.h"

#include "ops_kernels.h"
#include <libdispatch/internal/element.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int block_size = 256;

template <typename Element, typename Number, dp_distribution distribution>
__global__ void __launch_bounds__(block_size)
    draw_blocks(Element *out, int64_t count, const __grid_constant__ dp_random_job draw) {
    constexpr int width = std::is_integral_v<Number> ? 1 : dp_gpu::pack_width<Number>;
    const int64_t first = dp_gpu::thread_index() * width;
    if (first >= count) return;
    Number numbers[width];
    dp_sample_block(&draw, distribution, dp_gpu::thread_index(), numbers);
    dp_gpu::pack<Element, width> elements;
#pragma unroll
    for (int lane = 0; lane < width; lane++)
        elements.lanes[lane] = Element(static_cast<dp_gpu::number_of<Element>>(numbers[lane]));
    elements.store(reinterpret_cast<char *>(out + first), sizeof(Element),
                   static_cast<int>(dp_min_i64(count - first, width)));
}

template <typename Element, typename Number, dp_distribution distribution>
dp_status launch(const dp_impl *self, const dp_random_job *draw) {
    const int64_t blocks = dp_divide_up(self->numel, dp_numbers_per_block(distribution));
    return DP_CUDA_CHECK(dp_gpu::launch(draw_blocks<Element, Number, distribution>,
                                        dp_gpu::grid_for(self->device, blocks, block_size),
                                        reinterpret_cast<Element *>(self->data), self->numel,
                                        *draw));
}

} // namespace

dp_status random_fill_cuda(const dp_random_job *draw) {
    const dp_impl *self = draw->output;
    if (draw->distribution == DP_BERNOULLI) return launch<bool, float, DP_BERNOULLI>(self, draw);
    if (draw->distribution == DP_INTEGERS)
        return dp_gpu::visit_dtype(self->dtype, [=](auto element) {
            return launch<decltype(element), int64_t, DP_INTEGERS>(self, draw);
        });
    return dp_gpu::visit_floating(self->dtype, [=](auto element) {
        using Element = decltype(element);
        using Number = dp_gpu::number_of<Element>;
        constexpr bool is_wide = std::is_same_v<Number, double>;
        constexpr dp_distribution uniform = is_wide ? DP_UNIFORM_F64 : DP_UNIFORM_F32;
        constexpr dp_distribution normal = is_wide ? DP_NORMAL_F64 : DP_NORMAL_F32;
        return draw->distribution == uniform ? launch<Element, Number, uniform>(self, draw)
                                             : launch<Element, Number, normal>(self, draw);
    });
}
