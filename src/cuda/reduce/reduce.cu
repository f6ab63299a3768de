/* Chooses the reducer for each reduction and dtype. */
#include "cuda/reduce/reduce.cuh"

#include "cuda/common/bits.cuh"
#include "cuda/reduce/outer_sum.cuh"
#include "cuda/reduce/reducers.cuh"
#include "ops_kernels.h"

template <> inline constexpr int dp_gpu::unroll_factor<dp_gpu::summation<double>> = 4;
template <>
inline constexpr int dp_gpu::unroll_factor<dp_gpu::summation<dp_gpu::overflow_safe_sum>> = 4;
template <> inline constexpr int dp_gpu::unroll_factor<dp_gpu::norm_reducer<double>> = 4;

namespace {

using namespace dp_gpu;

dp_status any_or_all(const dp_reduction *job) {
    const uint64_t all = UINT64_MAX >> (64 - 8 * dp_element_size(job->input_dtype));
    const any_all_reducer reducer = {reinterpret_cast<uint8_t *>(job->output),
                                     dp_is_floating(job->input_dtype) ? all / 2 : all,
                                     job->reducer == DP_REDUCE_ANY};
    return visit_bits(job->input_dtype,
                      [=](auto bits) { return reduce<decltype(bits)>(job, reducer); });
}

template <typename Element> dp_status reduce_elements(const dp_reduction *job) {
    const reduce_output output = {job->output, job->output_dtype};
    if constexpr (!std::is_integral_v<Element>) {
        using Squares = squares_acc_t<Element>;
        const bool is_std = job->reducer == DP_REDUCE_STD;
        if (job->reducer == DP_REDUCE_VAR || is_std)
            return reduce<Element>(job, welford_reducer<Squares>{output, job->divisor, is_std});
        if (job->reducer == DP_REDUCE_NORM)
            return reduce<Element>(job, norm_reducer<Squares>{output});
    }
    if (job->reducer == DP_REDUCE_MAX || job->reducer == DP_REDUCE_MIN)
        return reduce<Element>(job, min_max_reducer<compare_t<Element>>{
                                        output, job->indices, job->reducer == DP_REDUCE_MIN});
    if (job->reducer == DP_REDUCE_PROD)
        return reduce<Element>(job, prod_reducer<acc_t<Element>>{output});
    const summation<sum_acc_t<Element>> sum = {output, job->divisor};
    if constexpr (!std::is_integral_v<Element>) {
        if (suits_outer_sum<Element>(job)) return launch_outer_sum<Element>(job, sum);
    }
    return reduce<Element>(job, sum);
}

} // namespace

dp_status reduce_cuda(const dp_reduction *job) {
    if (job->reducer == DP_REDUCE_ANY || job->reducer == DP_REDUCE_ALL) return any_or_all(job);
    return visit_dtype(job->input_dtype,
                       [=](auto element) { return reduce_elements<decltype(element)>(job); });
}
