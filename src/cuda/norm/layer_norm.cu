/* layer_norm and rms_norm. A group of threads takes each row. */
#include "cuda/norm/moments.cuh"
#include "ops_kernels.h"

namespace {

using namespace dp_gpu;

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
    const Number shifted_mean = subtract_mean(my_row, norm, config);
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
        const auto weights = load_parameter(weight, column, 1),
                   biases = load_parameter(bias, column, -0.0F);
        my_row.store(output, column, [&](int j) {
            return (deviations[j] - stats.correction) * stats.inv_std * weights.elements[j] +
                   biases.elements[j];
        });
    });
    if (any_in_block(needs_prescale))
        normalize_prescaled(output, mean, rstd, input, weight, bias, norm, rows, config,
                            needs_prescale);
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
