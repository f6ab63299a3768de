/* The backward of layer_norm and rms_norm. A group of threads takes each row. The gradients of
 * weight (gamma) and bias (beta) are sums down the columns, and have a kernel of their own. */
#include "cuda/norm/moments.cuh"
#include "ops_kernels.h"

namespace {

using namespace dp_gpu;

/* What backward sums over a row. */
template <typename Number>
__device__ sums<Number, 4> backward_terms(Number deviation, Number dy_gamma) {
    return {deviation, deviation * deviation, dy_gamma, dy_gamma * deviation};
}

/* With g = dy * gamma, the gradient of the input is (g - mean(g) - x_hat * mean(g * x_hat)) * rstd;
 * rms_norm leaves out mean(g). */
template <typename Number> struct input_gradient {
    const moments<Number> &stats;
    Number mean_dy_gamma, projection;

    __device__ input_gradient(const moments<Number> &of_row, const dp_norm &norm,
                              const sums<Number, 4> &total)
        : stats(of_row) {
        const auto length = static_cast<Number>(norm.length);
        mean_dy_gamma = norm.centers ? total.of[2] / length : 0;
        projection = (total.of[3] / length - stats.correction * mean_dy_gamma) * stats.inv_std;
    }

    __device__ Number at(Number deviation, Number dy_gamma) const {
        const Number x_hat = (deviation - stats.correction) * stats.inv_std;
        return (dy_gamma - mean_dy_gamma - x_hat * projection) * stats.inv_std *
               stats.center.prescale;
    }
};

/* Either output may be NULL. Returns whether the row needs prescaling. */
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
            return backward_terms(center.deviation(x.elements[j]), dy_gamma_at(j));
        };
    });
    moments<Number> stats;
    const bool is_safe = finish_moments<prescales>(stats, norm, center, total.of[0], total.of[1]);
    if (!is_active) return false;
    if (saved_moments && my_row.is_first_thread()) saved_moments[config.row()] = stats;
    if (!grad_input) return !is_safe;

    const input_gradient<Number> gradient(stats, norm, total);
    my_row.for_each([&](auto chunk) {
        const auto x = chunk.load(input);
        const auto dy_gamma_at = load_dy_gamma(chunk);
        chunk.store(grad_input, [&](int j) {
            return gradient.at(center.deviation(x.elements[j]), dy_gamma_at(j));
        });
    });
    return !is_safe || !isfinite(gradient.projection);
}

/* Not inlined, so that it takes no registers from the rows that need no prescaling. */
template <typename Element, typename Parameter, typename Number>
__device__ __noinline__ void
backward_prescaled(Element *grad_input, moments<Number> *saved_moments, const Element *grad,
                   const Element *input, const Parameter *weight, const dp_norm norm,
                   const dp_lines rows, const reduce_config config, bool is_active) {
    backward_row<true>(grad_input, saved_moments, grad, input, weight, norm, rows, config,
                       is_active);
}

template <typename Element, typename Parameter, typename Number = compute_t<Element>>
__global__ void __launch_bounds__(reduce_config::block_size)
    norm_backward_input(Element *grad_input, moments<Number> *saved_moments, const Element *grad,
                        const Element *input, const Parameter *weight, const dp_norm norm,
                        const dp_lines rows, const reduce_config config) {
    const bool needs_prescale = backward_row<false>(grad_input, saved_moments, grad, input, weight,
                                                    norm, rows, config, true);
    if (any_in_block(needs_prescale))
        backward_prescaled(grad_input, saved_moments, grad, input, weight, norm, rows, config,
                           needs_prescale);
}

/* As norm_backward_input, but the row and its gradient stay in registers between the passes. */
template <typename Element, typename Parameter, typename Number = compute_t<Element>>
__global__ void __launch_bounds__(reduce_config::block_size, 1)
    norm_backward_in_registers(Element *grad_input, moments<Number> *saved_moments,
                               const Element *grad, const Element *input, const Parameter *weight,
                               const dp_norm norm, const dp_lines rows,
                               const reduce_config config) {
    constexpr int width = vector_width<Parameter>;
    row_in_registers<Element, width> my_row(input, rows, config, static_cast<int>(rows.length));
    row_in_registers<Element, width> my_grads(grad, rows, config, static_cast<int>(rows.length));
    const Number shifted_mean = subtract_mean(my_row, norm, config);
    sums<Number, 4> total = {};
    my_row.for_each_with(my_grads, [&](auto &deviations, auto &dy_gamma, int64_t column) {
        const auto weights = load_parameter(weight, column, 1);
        sums<Number, 4> part = {};
#pragma unroll
        for (int j = 0; j < width; j++)
            part = part + backward_terms(deviations[j], dy_gamma[j] *= weights.elements[j]);
        total = total + part;
    });
    total = config.block_reduce(total, plus());
    moments<Number> stats;
    const bool is_safe = finish_moments<false>(stats, norm, centering<Number>{1, shifted_mean},
                                               total.of[0], total.of[1]);
    if (saved_moments && my_row.is_first_thread()) saved_moments[config.row()] = stats;
    const input_gradient<Number> gradient(stats, norm, total);
    if (grad_input)
        my_row.for_each_with(my_grads, [&](auto &deviations, auto &dy_gamma, int64_t column) {
            my_row.store(grad_input, column,
                         [&](int j) { return gradient.at(deviations[j], dy_gamma[j]); });
        });
    const bool needs_prescale = !is_safe || !isfinite(gradient.projection);
    if (any_in_block(needs_prescale))
        backward_prescaled(grad_input, saved_moments, grad, input, weight, norm, rows, config,
                           needs_prescale);
}

/* Partial sums for the gradients of gamma and beta. A group of threads takes one vector of columns,
 * and the rows are split along the grid's y axis. Each result is splits x length, or NULL. */
template <typename Element, typename Number = compute_t<Element>>
__global__ void __launch_bounds__(reduce_config::block_size)
    gamma_beta_backward(Number *for_gamma, Number *for_beta, const Element *grad,
                        const Element *input, const moments<Number> *saved_moments,
                        const dp_norm norm, const reduce_config config) {
    constexpr int width = vector_width<Element>;
    const int64_t column = config.row() * width, split = blockIdx.y, splits = gridDim.y;
    const auto count = static_cast<int>(dp_max_i64(dp_min_i64(norm.length - column, width), 0));
    sums<Number, 2 *width> total = {};
    pdl_wait();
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
        if (for_gamma) for_gamma[split * norm.length + column + j] = total.of[j];
        if (for_beta) for_beta[split * norm.length + column + j] = total.of[width + j];
    }
}

template <typename Element>
dp_status sum_parameter_gradients(dp_tensor *grad_weight, dp_tensor *grad_bias,
                                  const dp_tensor *grad, const dp_tensor *input,
                                  const dp_tensor *saved_moments, dp_norm norm) {
    using Number = compute_t<Element>;
    constexpr int64_t rows_per_split = 128, max_splits = 1024;
    const int64_t splits = dp_min_i64(dp_divide_up(norm.rows, rows_per_split), max_splits);
    const dp_device device = input->impl->device;
    const auto sum_into = [&](Number *for_gamma, Number *for_beta) {
        if (input->impl->numel == 0) return DP_OK;
        const int64_t vectors = dp_divide_up(norm.length, vector_width<Element>);
        const reduce_config config(vectors, dp_divide_up(norm.rows, splits), true);
        const grid shape = {device, config.blocks_for(vectors), reduce_config::block_size,
                            static_cast<int>(splits)};
        return DP_CUDA_CHECK(launch(gamma_beta_backward<Element>, shape.with_pdl(), for_gamma,
                                    for_beta, elements_of<Element>(grad),
                                    elements_of<Element>(input),
                                    elements_of<moments<Number>>(saved_moments), norm, config));
    };
    if (splits == 1)
        return sum_into(elements_of<Number>(grad_weight), elements_of<Number>(grad_bias));
    const dp_tensor *partials =
        dp_new_tensor(DP_INTS(2, splits, norm.length), saved_moments->impl->dtype, device);
    DP_TRY(dp_status_of(partials));
    Number *sums = elements_of<Number>(partials);
    DP_TRY(sum_into(sums, sums + splits * norm.length));
    return dp_sum_norm_partials(grad_weight, grad_bias, partials);
}

} // namespace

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
        constexpr int width = vector_width<Parameter>;
        const dp_lines rows = {norm.rows, norm.length, 1};
        Element *dx = elements_of<Element>(grad_input);
        auto *stats = elements_of<moments<compute_t<Element>>>(saved_moments);
        const Element *dy = elements_of<Element>(grad), *x = elements_of<Element>(input);
        const Parameter *weights = elements_of<Parameter>(weight);
        if (x && fits_in_registers<width>(rows, {dx, dy, x, weights}))
            DP_TRY(launch_rows_in_registers<width>(norm_backward_in_registers<Element, Parameter>,
                                                   device, rows, dx, stats, dy, x, weights, norm));
        else if (x)
            DP_TRY(launch_block_stride<width>(norm_backward_input<Element, Parameter>, device, rows,
                                              dx, stats, dy, x, weights, norm));
        if (!needs_gamma_beta) return DP_OK;
        return sum_parameter_gradients<Element>(grad_weight, grad_bias, grad, input, saved_moments,
                                                norm);
    });
}
