/* layer_norm, rms_norm and their backward; see Note [Moments]. A group of threads takes each row.
 * The gradients of weight (gamma) and bias (beta) are sums down the columns, and have a kernel of
 * their own. */
#include "ops/norm/layer_norm.h"

#include "cuda/common/block_stride.cuh"
#include "cuda/common/row_in_registers.cuh"
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

namespace {

using namespace dp_gpu;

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
__device__ bool any_in_block(bool needs_prescale) {
    return __syncthreads_or(needs_prescale) != 0;
}

/* Returns whether the row needs prescaling. */
template <bool prescales, typename Element, typename Parameter, typename Number>
__device__ bool normalize_row(Element *output, Number *mean, Number *rstd, const Element *input,
                              const Parameter *weight, const Parameter *bias, const dp_norm &norm,
                              const dp_lines &rows, const reduce_config &config, bool is_active) {
    const block_stride_loop<vector_width<Parameter>> my_row(rows, config);
    const centering<Number> center = find_centering<prescales>(my_row, config, input, norm);
    const auto total = my_row.template sum<Number, 2>([&](auto chunk) {
        return [=, x = chunk.load(input)](int j) {
            const Number deviation = center.deviation(x.elements[j]);
            return sums<Number, 2>{deviation, deviation * deviation};
        };
    });
    moments<Number> stats;
    const bool is_safe = finish_moments<prescales>(stats, norm, center, total.of[0], total.of[1]);
    if (!is_active) return false;
    if (mean && my_row.is_first_thread()) stats.store(mean + config.row(), rstd + config.row());
    my_row.for_each([&](auto chunk) {
        const auto x = chunk.load(input);
        const auto weights = chunk.load_broadcast(weight, 1),
                   biases = chunk.load_broadcast(bias, -0.0F);
        chunk.store(output, [&](int j) {
            return stats.x_hat(x.elements[j]) * weights.elements[j] + biases.elements[j];
        });
    });
    return !is_safe;
}

/* This function is not inlined, so that it takes no registers from the rows that need no
 * prescaling. */
template <typename Element, typename Parameter, typename Number>
__device__ __noinline__ void
normalize_prescaled(Element *output, Number *mean, Number *rstd, const Element *input,
                    const Parameter *weight, const Parameter *bias, const dp_norm norm,
                    const dp_lines rows, const reduce_config config, bool is_active) {
    normalize_row<true>(output, mean, rstd, input, weight, bias, norm, rows, config, is_active);
}

template <typename Element, typename Parameter, typename Number = compute_t<Element>>
__global__ void __launch_bounds__(reduce_config::block_size, sizeof(Parameter) == 2 ? 2 : 3)
    norm_forward(Element *output, Number *mean, Number *rstd, const Element *input,
                 const Parameter *weight, const Parameter *bias, const dp_norm norm,
                 const dp_lines rows, const reduce_config config) {
    const bool needs_prescale =
        normalize_row<false>(output, mean, rstd, input, weight, bias, norm, rows, config, true);
    if (any_in_block(needs_prescale))
        normalize_prescaled(output, mean, rstd, input, weight, bias, norm, rows, config,
                            needs_prescale);
}

/* As norm_forward, but the row stays in registers between the three passes. */
template <typename Element, typename Parameter, typename Number = compute_t<Element>>
__global__ void __launch_bounds__(reduce_config::block_size, 2)
    norm_in_registers(Element *output, Number *mean, Number *rstd, const Element *input,
                      const Parameter *weight, const Parameter *bias, const dp_norm norm,
                      const dp_lines rows, const reduce_config config) {
    constexpr int width = vector_width<Parameter>;
    row_in_registers<Element, width> my_row(input, rows, config, static_cast<int>(rows.length));
    Number shifted_mean = 0;
    if (norm.centers) {
        my_row.for_each([&](auto &values, int64_t) {
            for (const Number value : values) shifted_mean += value;
        });
        shifted_mean = config.block_reduce(shifted_mean, plus()) / static_cast<Number>(norm.length);
    }
    my_row.subtract(shifted_mean);
    sums<Number, 2> total = {};
    my_row.for_each([&](auto &deviations, int64_t) {
        sums<Number, 2> part = {};
        for (const Number deviation : deviations)
            part = part + sums<Number, 2>{deviation, deviation * deviation};
        total = total + part;
    });
    total = config.block_reduce(total, plus());
    moments<Number> stats;
    const bool needs_prescale = !finish_moments<false>(
        stats, norm, centering<Number>{1, shifted_mean}, total.of[0], total.of[1]);
    if (mean && my_row.is_first_thread()) stats.store(mean + config.row(), rstd + config.row());
    my_row.for_each([&](auto &deviations, int64_t column) {
        auto raw_weights = raw_vector<Parameter>::of(splat<Parameter>(1));
        auto raw_biases = raw_vector<Parameter>::of(splat<Parameter>(-0.0F));
        if (weight) raw_weights = raw_weights.load(weight + column);
        if (bias) raw_biases = raw_biases.load(bias + column);
        const auto weights = raw_weights.unpack(), biases = raw_biases.unpack();
        my_row.store(output, column, [&](int j) {
            return (deviations[j] - stats.correction) * stats.inv_std * weights.elements[j] +
                   biases.elements[j];
        });
    });
    if (any_in_block(needs_prescale))
        normalize_prescaled(output, mean, rstd, input, weight, bias, norm, rows, config,
                            needs_prescale);
}

/* With g = dy * gamma, the gradient of the input is (g - mean(g) - x_hat * mean(g * x_hat)) * rstd;
 * rms_norm leaves out mean(g). Either output may be NULL. Returns whether the row needs
 * prescaling. */
template <bool prescales, typename Element, typename Parameter, typename Number>
__device__ bool backward_row(Element *grad_input, moments<Number> *saved_moments,
                             const Element *grad, const Element *input, const Parameter *weight,
                             const dp_norm &norm, const dp_lines &rows, const reduce_config &config,
                             bool is_active) {
    const block_stride_loop<vector_width<Parameter>> my_row(rows, config);
    const auto load_dy_gamma = [&](auto chunk) {
        return [grads = chunk.load(grad), weights = chunk.load_broadcast(weight, 1)](int j) {
            return static_cast<Number>(grads.elements[j]) * weights.elements[j];
        };
    };
    const centering<Number> center = find_centering<prescales>(my_row, config, input, norm);
    const auto total = my_row.template sum<Number, 4>([&](auto chunk) {
        return [=, x = chunk.load(input), dy_gamma_at = load_dy_gamma(chunk)](int j) {
            const Number deviation = center.deviation(x.elements[j]), dy_gamma = dy_gamma_at(j);
            return sums<Number, 4>{deviation, deviation * deviation, dy_gamma,
                                   dy_gamma * deviation};
        };
    });
    moments<Number> stats;
    const bool is_safe = finish_moments<prescales>(stats, norm, center, total.of[0], total.of[1]);
    if (!is_active) return false;
    if (saved_moments && my_row.is_first_thread()) saved_moments[config.row()] = stats;
    if (!grad_input) return !is_safe;

    const auto length = static_cast<Number>(norm.length);
    const Number mean_dy_gamma = norm.centers ? total.of[2] / length : 0;
    const Number projection =
        (total.of[3] / length - stats.correction * mean_dy_gamma) * stats.inv_std;
    my_row.for_each([&](auto chunk) {
        const auto x = chunk.load(input);
        const auto dy_gamma_at = load_dy_gamma(chunk);
        chunk.store(grad_input, [&](int j) {
            return (dy_gamma_at(j) - mean_dy_gamma - stats.x_hat(x.elements[j]) * projection) *
                   stats.inv_std * center.prescale;
        });
    });
    return !is_safe || !isfinite(projection);
}

template <typename Element, typename Parameter, typename Number = compute_t<Element>>
__global__ void __launch_bounds__(reduce_config::block_size)
    norm_backward_input(Element *grad_input, moments<Number> *saved_moments, const Element *grad,
                        const Element *input, const Parameter *weight, const dp_norm norm,
                        const dp_lines rows, const reduce_config config) {
    const bool needs_prescale = backward_row<false>(grad_input, saved_moments, grad, input, weight,
                                                    norm, rows, config, true);
    if (any_in_block(needs_prescale))
        backward_row<true>(grad_input, saved_moments, grad, input, weight, norm, rows, config,
                           needs_prescale);
}

/* Partial sums for the gradients of gamma and beta. A group of threads takes one vector of columns,
 * and the rows are split along the grid's y axis. `partials` is 2 x splits x length. */
template <typename Element, typename Number = compute_t<Element>>
__global__ void __launch_bounds__(reduce_config::block_size)
    gamma_beta_backward(Number *partials, const Element *grad, const Element *input,
                        const moments<Number> *saved_moments, const dp_norm norm,
                        const reduce_config config) {
    constexpr int width = vector_width<Element>;
    const int64_t column = config.row() * width, split = blockIdx.y, splits = gridDim.y;
    const auto count = static_cast<int>(dp_max_i64(dp_min_i64(norm.length - column, width), 0));
    sums<Number, 2 *width> total = {};
    for (int64_t row = split * config.threads_per_row() + config.thread_in_row();
         count > 0 && row < norm.rows; row += splits * config.threads_per_row()) {
        const row_chunk<width> chunk = {row * norm.length + column, 1, column, count};
        const auto grads = chunk.load(grad), x = chunk.load(input);
        const moments<Number> stats = saved_moments[row];
#pragma unroll
        for (int j = 0; j < width; j++) {
            total.of[j] += grads.elements[j] * stats.x_hat(x.elements[j]);
            total.of[width + j] += grads.elements[j];
        }
    }
    total = config.block_reduce_to_first(total, plus());
    if (config.thread_in_row() != 0) return;
#pragma unroll
    for (int j = 0; j < width; j++) {
        if (j >= count) continue;
        partials[split * norm.length + column + j] = total.of[j];
        partials[(splits + split) * norm.length + column + j] = total.of[width + j];
    }
}

dp_status make_dense(const dp_tensor **tensor) {
    return *tensor == DP_NONE ? DP_OK
                              : dp_status_of(*tensor = dp_dense(*tensor, (*tensor)->impl->dtype));
}

dp_dtype dtype_or(const dp_tensor *parameter, dp_dtype otherwise) {
    return parameter == DP_NONE ? otherwise : parameter->impl->dtype;
}

template <typename Element>
dp_status sum_parameter_gradients(dp_tensor *grad_weight, dp_tensor *grad_bias,
                                  const dp_tensor *grad, const dp_tensor *input,
                                  const dp_tensor *saved_moments, dp_norm norm) {
    using Number = compute_t<Element>;
    constexpr int64_t rows_per_split = 128, max_splits = 1024;
    const int64_t splits = dp_min_i64(dp_divide_up(norm.rows, rows_per_split), max_splits);
    const dp_device device = input->impl->device;
    const dp_tensor *partials =
        dp_new_tensor(DP_INTS(2, splits, norm.length), saved_moments->impl->dtype, device);
    DP_TRY(dp_status_of(partials));
    if (partials->impl->numel > 0) {
        const int64_t vectors = dp_divide_up(norm.length, vector_width<Element>);
        const reduce_config config(vectors, dp_divide_up(norm.rows, splits), true);
        const grid shape = {device, config.blocks_for(vectors), reduce_config::block_size,
                            static_cast<int>(splits)};
        DP_TRY(
            DP_CUDA_CHECK(launch(gamma_beta_backward<Element>, shape, elements_of<Number>(partials),
                                 elements_of<Element>(grad), elements_of<Element>(input),
                                 elements_of<moments<Number>>(saved_moments), norm, config)));
    }
    return dp_sum_norm_partials(grad_weight, grad_bias, partials);
}

} // namespace

dp_status norm_cuda(const dp_norm_job *job) {
    dp_tensor *out = job->out, *mean = job->mean, *rstd = job->rstd;
    const dp_tensor *input = job->input, *weight = job->weight, *bias = job->bias;
    const dp_norm norm = job->norm;
    DP_TRY(make_dense(&input));
    DP_TRY(make_dense(&weight));
    DP_TRY(make_dense(&bias));
    const dp_dtype dtype = input->impl->dtype;
    const dp_dtype parameter_dtype = dtype_or(weight, dtype_or(bias, dtype));
    return visit_mixed_precision(parameter_dtype, dtype, [=](auto wide, auto narrow) {
        using Parameter = decltype(wide);
        using Element = decltype(narrow);
        using Number = compute_t<Element>;
        constexpr int width = vector_width<Parameter>;
        const dp_device device = input->impl->device;
        const dp_lines rows = {norm.rows, norm.length, 1};
        Element *output = elements_of<Element>(out);
        Number *means = elements_of<Number>(mean), *rstds = elements_of<Number>(rstd);
        const Element *x = elements_of<Element>(input);
        const Parameter *weights = elements_of<Parameter>(weight),
                        *biases = elements_of<Parameter>(bias);
        if (fits_in_registers<width>(rows, {output, x, weights, biases}))
            return launch_rows_in_registers<width>(norm_in_registers<Element, Parameter>, device,
                                                   rows, output, means, rstds, x, weights, biases,
                                                   norm);
        return launch_block_stride<width>(norm_forward<Element, Parameter>, device, rows, output,
                                          means, rstds, x, weights, biases, norm);
    });
}

dp_status norm_backward_cuda(dp_tensor *grad_input, dp_tensor *grad_weight, dp_tensor *grad_bias,
                             const dp_tensor *grad, const dp_tensor *input,
                             dp_ints normalized_shape, const dp_tensor *weight, double eps,
                             bool centers, dp_ints output_mask) {
    DP_TRY(make_dense(&grad));
    DP_TRY(make_dense(&input));
    DP_TRY(make_dense(&weight));
    const dp_norm norm = dp_norm_of(input, normalized_shape, eps, centers);
    const dp_dtype dtype = input->impl->dtype;
    const dp_device device = input->impl->device;
    const bool needs_gamma_beta = output_mask.ints[1] || output_mask.ints[2];
    const dp_tensor *saved_moments =
        needs_gamma_beta ? dp_new_tensor(DP_INTS(norm.rows, 4), dp_compute_dtype(dtype), device)
                         : DP_NONE;
    DP_TRY(dp_status_of(saved_moments));

    return visit_mixed_precision(dtype_or(weight, dtype), dtype, [=](auto wide, auto narrow) {
        using Parameter = decltype(wide);
        using Element = decltype(narrow);
        if (input->impl->numel > 0)
            DP_TRY(launch_block_stride<vector_width<Parameter>>(
                norm_backward_input<Element, Parameter>, device, {norm.rows, norm.length, 1},
                elements_of<Element>(grad_input),
                elements_of<moments<compute_t<Element>>>(saved_moments), elements_of<Element>(grad),
                elements_of<Element>(input), elements_of<Parameter>(weight), norm));
        if (!needs_gamma_beta) return DP_OK;
        return sum_parameter_gradients<Element>(grad_weight, grad_bias, grad, input, saved_moments,
                                                norm);
    });
}
