/* What the kernels of layer_norm and rms_norm share with their backward; see Note [Moments]. */
#ifndef DP_CUDA_NORM_MOMENTS_CUH
#define DP_CUDA_NORM_MOMENTS_CUH

#include "cuda/common/block_stride.cuh"
#include "cuda/common/row_in_registers.cuh"
#include "ops/norm/layer_norm.h"
#include <libdispatch/kernel/copy.h>

namespace dp_gpu {

/* How a row's deviations are computed. `prescale` is a power of two that keeps their squares in
 * range, and is usually 1. `shifted_mean` is the first pass's estimate of the prescaled row's
 * mean. */
template <typename Number> struct centering {
    Number prescale, shifted_mean;

    __device__ Number deviation(Number x) const {
        return x * prescale - shifted_mean;
    }
};

template <typename Number> struct moments {
    centering<Number> center;
    Number correction, inv_std; /* of the prescaled row; the correction is the mean deviation */

    __device__ Number x_hat(Number x) const {
        return (center.deviation(x) - correction) * inv_std;
    }

    __device__ void store(Number *mean, Number *rstd) const {
        *mean = (center.shifted_mean + correction) / center.prescale;
        *rstd = inv_std * center.prescale;
    }
};

/* Computes the moments from the sums of the deviations and of their squares. Returns false if the
 * squares may have overflowed or underflowed, so that the row needs prescaling. */
template <bool prescales, typename Number>
__device__ bool finish_moments(moments<Number> &stats, const dp_norm &norm,
                               centering<Number> center, Number deviations, Number squares) {
    using Variance = std::conditional_t<prescales, double, Number>; /* eps may underflow a float */
    const auto length = static_cast<Number>(norm.length);
    const Number correction = norm.centers ? deviations / length : 0;
    const Number variance = squares / length - correction * correction;
    const Variance variance_plus_eps =
        (variance < 0 ? 0 : variance) +
        static_cast<Variance>(norm.eps) * center.prescale * center.prescale;
    stats = {center, correction, static_cast<Number>(1 / sqrt(variance_plus_eps))};
    return dp_is_safe_variance(variance_plus_eps, sizeof(Number));
}

template <bool prescales, typename Element, int width, typename Number = compute_t<Element>>
__device__ centering<Number> find_centering(const block_stride_loop<width> &my_row,
                                            const reduce_config &config, const Element *input,
                                            const dp_norm &norm) {
    struct min_max {
        Number low, high;
    };
    min_max range = {INFINITY, -INFINITY};
    Number prescale = 1;
    if constexpr (prescales) {
        const auto widen = [](min_max a, min_max b) {
            return min_max{fmin(a.low, b.low), fmax(a.high, b.high)};
        };
        my_row.for_each([&](auto chunk) {
            const auto x = chunk.load(input);
            for (const Number value : x.elements) range = widen(range, {value, value});
        });
        range = config.block_reduce(range, widen);
        prescale =
            static_cast<Number>(dp_norm_scale_for(&norm, range.low, range.high, sizeof(Number)));
    }
    if (!norm.centers) return {prescale, 0};
    const auto total = my_row.template sum<Number, 1>([&](auto chunk) {
        return
            [=, x = chunk.load(input)](int j) { return sums<Number, 1>{x.elements[j] * prescale}; };
    });
    if (prescales && dp_is_constant_row(&norm, range.low, range.high))
        return {prescale, range.high};
    return {prescale, total.of[0] / static_cast<Number>(norm.length)};
}

/* Each kernel first computes its rows without prescaling. If any row of the block turns out to need
 * prescaling, all the block's threads make a second pass, because every thread must reach the
 * barriers of a block reduce. In the second pass, only the threads of such rows are active, and
 * write. */
__device__ inline bool any_in_block(bool needs_prescale) {
    return __syncthreads_or(needs_prescale) != 0;
}

/* Centres a row, if the norm does, and returns what it subtracted. */
template <typename Row, typename Number = typename Row::Number>
__device__ Number subtract_mean(Row &my_row, const dp_norm &norm, const reduce_config &config) {
    if (!norm.centers) return 0;
    Number total = 0;
    my_row.for_each([&](auto &values, int64_t) {
        for (const Number value : values) total += value;
    });
    const Number mean = config.block_reduce(total, plus()) / static_cast<Number>(norm.length);
    my_row.subtract(mean);
    return mean;
}

/* A whole, aligned vector of a parameter. If the parameter is NULL, every element is `absent`. */
template <typename Parameter>
__device__ aligned_vector<Parameter> load_parameter(const Parameter *parameter, int64_t column,
                                                    float absent) {
    auto raw = raw_vector<Parameter>::of(splat<Parameter>(absent));
    if (parameter) raw = raw.load(parameter + column);
    return raw.unpack();
}

inline dp_status make_dense(const dp_tensor **tensor) {
    return *tensor == DP_NONE ? DP_OK
                              : dp_status_of(*tensor = dp_dense(*tensor, (*tensor)->impl->dtype));
}

inline dp_dtype dtype_or(const dp_tensor *parameter, dp_dtype otherwise) {
    return parameter == DP_NONE ? otherwise : parameter->impl->dtype;
}

} // namespace dp_gpu

#endif
