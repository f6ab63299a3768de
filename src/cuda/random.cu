/* Fills a tensor with samples of a distribution; see Note [Random sampling]. A thread computes one
 * Philox block, and stores its samples as one vector. */
#include "ops/random/distributions.h"

#include "ops_kernels.h"
#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int block_size = 256;

template <typename Element, typename Number, dp_distribution distribution>
__global__ void __launch_bounds__(block_size)
    distribution_kernel(Element *out, int64_t count, const __grid_constant__ dp_random_job job) {
    constexpr int width = std::is_integral_v<Number> ? 1 : dp_gpu::vector_width<Number>;
    const int64_t first = dp_gpu::thread_index() * width;
    if (first >= count) return;
    Number numbers[width];
    dp_sample_block(&job, distribution, dp_gpu::thread_index(), numbers);
    dp_gpu::aligned_vector<Element, width> samples;
#pragma unroll
    for (int j = 0; j < width; j++)
        samples.elements[j] = Element(static_cast<dp_gpu::compute_t<Element>>(numbers[j]));
    samples.store(reinterpret_cast<char *>(out + first), sizeof(Element),
                  static_cast<int>(dp_min_i64(count - first, width)));
}

template <typename Element, typename Number, dp_distribution distribution>
dp_status launch(const dp_impl *self, const dp_random_job *job) {
    const int64_t blocks = dp_divide_up(self->numel, dp_samples_per_block(distribution));
    return DP_CUDA_CHECK(dp_gpu::launch(distribution_kernel<Element, Number, distribution>,
                                        dp_gpu::grid_for(self->device, blocks, block_size),
                                        reinterpret_cast<Element *>(self->data), self->numel,
                                        *job));
}

} // namespace

dp_status random_fill_cuda(const dp_random_job *job) {
    const dp_impl *self = job->output;
    if (job->distribution == DP_BERNOULLI) return launch<bool, float, DP_BERNOULLI>(self, job);
    if (job->distribution == DP_INTEGERS)
        return dp_gpu::visit_dtype(self->dtype, [=](auto element) {
            return launch<decltype(element), int64_t, DP_INTEGERS>(self, job);
        });
    return dp_gpu::visit_floating(self->dtype, [=](auto element) {
        using Element = decltype(element);
        using Number = dp_gpu::compute_t<Element>;
        constexpr bool is_wide = std::is_same_v<Number, double>;
        constexpr dp_distribution uniform = is_wide ? DP_UNIFORM_F64 : DP_UNIFORM_F32;
        constexpr dp_distribution normal = is_wide ? DP_NORMAL_F64 : DP_NORMAL_F32;
        constexpr dp_distribution exponential = is_wide ? DP_EXPONENTIAL_F64 : DP_EXPONENTIAL_F32;
        if (job->distribution == uniform) return launch<Element, Number, uniform>(self, job);
        if (job->distribution == normal) return launch<Element, Number, normal>(self, job);
        return launch<Element, Number, exponential>(self, job);
    });
}
