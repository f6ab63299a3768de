/* layer_norm, rms_norm and their backward; see Note [Moments]. A team takes a row. The gradients of
 * weight and bias are sums down the columns, and have a kernel of their own. */
#include "ops/norm/layer_norm.h"

#include "cuda/common/row_in_registers.cuh"
#include "cuda/common/row_streamed.cuh"
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

namespace {

using namespace dp_gpu;

/* What a row's deviations are measured from. */
template <typename Number> struct origin {
    Number shrink, pivot;

    __device__ Number deviation(Number x) const {
        return x * shrink - pivot;
    }
};

template <typename Number> struct moments {
    origin<Number> from;
    Number drift, scale; /* of the shrunk row */

    __device__ Number unit(Number x) const {
        return (from.deviation(x) - drift) * scale;
    }

    __device__ void store(Number *mean, Number *rstd) const {
        *mean = (from.pivot + drift) / from.shrink;
        *rstd = scale * from.shrink;
    }
};

/* Says whether the row needs no further shrink. */
template <bool shrinks, typename Number>
__device__ bool complete(moments<Number> &row, const dp_norm &norm, origin<Number> from,
                         Number deviations, Number squares) {
    using Spread = std::conditional_t<shrinks, double, Number>; /* eps may be too small a float */
    const auto length = static_cast<Number>(norm.length);
    const Number drift = norm.centers ? deviations / length : 0;
    const Number variance = squares / length - drift * drift;
    const Spread spread =
        (variance < 0 ? 0 : variance) + static_cast<Spread>(norm.eps) * from.shrink * from.shrink;
    row = {from, drift, static_cast<Number>(1 / sqrt(spread))};
    return dp_is_safe_spread(spread, sizeof(Number));
}

template <bool shrinks, typename Element, int width, typename Number = number_of<Element>>
__device__ origin<Number> origin_of(const share<width> &mine, const teams &team,
                                    const Element *input, const dp_norm &norm) {
    struct extremes {
        Number least, most;
    };
    extremes ends = {INFINITY, -INFINITY};
    Number shrink = 1;
    if constexpr (shrinks) {
        const auto widen = [](extremes a, extremes b) {
            return extremes{fmin(a.least, b.least), fmax(a.most, b.most)};
        };
        mine.for_each([&](auto each) {
            const auto x = each.load(input);
            for (const Number value : x.lanes) ends = widen(ends, {value, value});
        });
        ends = team.reduce(ends, widen);
        shrink = static_cast<Number>(dp_shrink_for(&norm, ends.least, ends.most, sizeof(Number)));
    }
    if (!norm.centers) return {shrink, 0};
    const auto total = mine.template sum<Number, 1>([&](auto each) {
        return
            [=, x = each.load(input)](int lane) { return sums<Number, 1>{x.lanes[lane] * shrink}; };
    });
    if (shrinks && dp_is_flat_row(&norm, ends.least, ends.most)) return {shrink, ends.most};
    return {shrink, total.of[0] / static_cast<Number>(norm.length)};
}

/* Each kernel goes over its rows unshrunk. If any in the block turns out to need a shrink, all its
 * threads go over them again, since teams meet at the block's barriers; but only those with such a
 * row are `wanted`, and write. */
__device__ bool any_in_block(bool needs_shrink) {
    return __syncthreads_or(needs_shrink) != 0;
}

/* Says whether the row needs a shrink. */
template <bool shrinks, typename Element, typename Parameter, typename Number>
__device__ bool normalize_row(Element *output, Number *mean, Number *rstd, const Element *input,
                              const Parameter *weight, const Parameter *bias, const dp_norm &norm,
                              const dp_lines &rows, const teams &team, bool is_wanted) {
    const share<pack_width<Parameter>> mine(rows, team);
    const origin<Number> from = origin_of<shrinks>(mine, team, input, norm);
    const auto total = mine.template sum<Number, 2>([&](auto each) {
        return [=, x = each.load(input)](int lane) {
            const Number deviation = from.deviation(x.lanes[lane]);
            return sums<Number, 2>{deviation, deviation * deviation};
        };
    });
    moments<Number> row;
    const bool is_safe = complete<shrinks>(row, norm, from, total.of[0], total.of[1]);
    if (!is_wanted) return false;
    if (mean && mine.leads()) row.store(mean + team.row(), rstd + team.row());
    mine.for_each([&](auto each) {
        const auto x = each.load(input);
        const auto weights = each.load_shared(weight, 1), biases = each.load_shared(bias, -0.0F);
        each.store(output, [&](int lane) {
            return row.unit(x.lanes[lane]) * weights.lanes[lane] + biases.lanes[lane];
        });
    });
    return !is_safe;
}

/* Out of line, so that it takes no registers from the rows that do not need it. */
template <typename Element, typename Parameter, typename Number>
__device__ __noinline__ void
normalize_shrunk(Element *output, Number *mean, Number *rstd, const Element *input,
                 const Parameter *weight, const Parameter *bias, const dp_norm norm,
                 const dp_lines rows, const teams team, bool is_wanted) {
    normalize_row<true>(output, mean, rstd, input, weight, bias, norm, rows, team, is_wanted);
}

template <typename Element, typename Parameter, typename Number = number_of<Element>>
__global__ void __launch_bounds__(teams::block_size, sizeof(Parameter) == 2 ? 2 : 3)
    forward(Element *output, Number *mean, Number *rstd, const Element *input,
            const Parameter *weight, const Parameter *bias, const dp_norm norm, const dp_lines rows,
            const teams team) {
    const bool needs_shrink =
        normalize_row<false>(output, mean, rstd, input, weight, bias, norm, rows, team, true);
    if (any_in_block(needs_shrink))
        normalize_shrunk(output, mean, rstd, input, weight, bias, norm, rows, team, needs_shrink);
}

/* The same, with the row in registers between its three passes. */
template <typename Element, typename Parameter, typename Number = number_of<Element>>
__global__ void __launch_bounds__(teams::block_size, 2)
    forward_held(Element *output, Number *mean, Number *rstd, const Element *input,
                 const Parameter *weight, const Parameter *bias, const dp_norm norm,
                 const dp_lines rows, const teams team) {
    constexpr int width = pack_width<Parameter>;
    held_row<Element, width> mine(input, rows, team, static_cast<int>(rows.length));
    Number pivot = 0;
    if (norm.centers) {
        mine.for_each([&](auto &values, int64_t) {
            for (const Number value : values) pivot += value;
        });
        pivot = team.reduce(pivot, plus()) / static_cast<Number>(norm.length);
    }
    mine.subtract(pivot);
    sums<Number, 2> total = {};
    mine.for_each([&](auto &deviations, int64_t) {
        sums<Number, 2> part = {};
        for (const Number deviation : deviations)
            part = part + sums<Number, 2>{deviation, deviation * deviation};
        total = total + part;
    });
    total = team.reduce(total, plus());
    moments<Number> row;
    const bool needs_shrink =
        !complete<false>(row, norm, origin<Number>{1, pivot}, total.of[0], total.of[1]);
    if (mean && mine.leads()) row.store(mean + team.row(), rstd + team.row());
    mine.for_each([&](auto &deviations, int64_t column) {
        auto raw_weights = raw_pack<Parameter>::of(pack_of<Parameter>(1));
        auto raw_biases = raw_pack<Parameter>::of(pack_of<Parameter>(-0.0F));
        if (weight) raw_weights = raw_weights.load(weight + column);
        if (bias) raw_biases = raw_biases.load(bias + column);
        const auto weights = raw_weights.unpack(), biases = raw_biases.unpack();
        mine.store(output, column, [&](int lane) {
            return (deviations[lane] - row.drift) * row.scale * weights.lanes[lane] +
                   biases.lanes[lane];
        });
    });
    if (any_in_block(needs_shrink))
        normalize_shrunk(output, mean, rstd, input, weight, bias, norm, rows, team, needs_shrink);
}

/* The input's gradient is the pull on the unit row, less what of it would only shift or scale x.
 * Either output may be NULL. Says whether the row needs a shrink. */
template <bool shrinks, typename Element, typename Parameter, typename Number>
__device__ bool pull_back(Element *grad_input, moments<Number> *measured, const Element *grad,
                          const Element *input, const Parameter *weight, const dp_norm &norm,
                          const dp_lines &rows, const teams &team, bool is_wanted) {
    const share<pack_width<Parameter>> mine(rows, team);
    const auto pulls_of = [&](auto each) {
        return [grads = each.load(grad), weights = each.load_shared(weight, 1)](int lane) {
            return static_cast<Number>(grads.lanes[lane]) * weights.lanes[lane];
        };
    };
    const origin<Number> from = origin_of<shrinks>(mine, team, input, norm);
    const auto total = mine.template sum<Number, 4>([&](auto each) {
        return [=, x = each.load(input), pulls = pulls_of(each)](int lane) {
            const Number deviation = from.deviation(x.lanes[lane]), pull = pulls(lane);
            return sums<Number, 4>{deviation, deviation * deviation, pull, pull * deviation};
        };
    });
    moments<Number> row;
    const bool is_safe = complete<shrinks>(row, norm, from, total.of[0], total.of[1]);
    if (!is_wanted) return false;
    if (measured && mine.leads()) measured[team.row()] = row;
    if (!grad_input) return !is_safe;

    const auto length = static_cast<Number>(norm.length);
    const Number shift = norm.centers ? total.of[2] / length : 0;
    const Number stretch = (total.of[3] / length - row.drift * shift) * row.scale;
    mine.for_each([&](auto each) {
        const auto x = each.load(input);
        const auto pulls = pulls_of(each);
        each.store(grad_input, [&](int lane) {
            return (pulls(lane) - shift - row.unit(x.lanes[lane]) * stretch) * row.scale *
                   from.shrink;
        });
    });
    return !is_safe || !isfinite(stretch);
}

template <typename Element, typename Parameter, typename Number = number_of<Element>>
__global__ void __launch_bounds__(teams::block_size)
    backward(Element *grad_input, moments<Number> *measured, const Element *grad,
             const Element *input, const Parameter *weight, const dp_norm norm, const dp_lines rows,
             const teams team) {
    const bool needs_shrink =
        pull_back<false>(grad_input, measured, grad, input, weight, norm, rows, team, true);
    if (any_in_block(needs_shrink))
        pull_back<true>(grad_input, measured, grad, input, weight, norm, rows, team, needs_shrink);
}

/* A team takes a pack of columns, through the rows that fall to its layer of the grid. `parts` is
 * 2 x layers x length. */
template <typename Element, typename Number = number_of<Element>>
__global__ void __launch_bounds__(teams::block_size)
    sum_columns(Number *parts, const Element *grad, const Element *input,
                const moments<Number> *measured, const dp_norm norm, const teams team) {
    constexpr int width = pack_width<Element>;
    const int64_t column = team.row() * width, layer = blockIdx.y, layers = gridDim.y;
    const auto count = static_cast<int>(dp_max_i64(dp_min_i64(norm.length - column, width), 0));
    sums<Number, 2 *width> total = {};
    for (int64_t row = layer * team.size() + team.member(); count > 0 && row < norm.rows;
         row += layers * team.size()) {
        const piece<width> each = {row * norm.length + column, 1, column, count};
        const auto grads = each.load(grad), x = each.load(input);
        const moments<Number> its = measured[row];
#pragma unroll
        for (int lane = 0; lane < width; lane++) {
            total.of[lane] += grads.lanes[lane] * its.unit(x.lanes[lane]);
            total.of[width + lane] += grads.lanes[lane];
        }
    }
    total = team.collect(total, plus());
    if (team.member() != 0) return;
#pragma unroll
    for (int lane = 0; lane < width; lane++) {
        if (lane >= count) continue;
        parts[layer * norm.length + column + lane] = total.of[lane];
        parts[(layers + layer) * norm.length + column + lane] = total.of[width + lane];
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
                                  const dp_tensor *measured, dp_norm norm) {
    using Number = number_of<Element>;
    constexpr int64_t rows_per_layer = 128, most_layers = 1024;
    const int64_t layers = dp_min_i64(dp_divide_up(norm.rows, rows_per_layer), most_layers);
    const dp_device device = input->impl->device;
    const dp_tensor *parts =
        dp_new_tensor(DP_INTS(2, layers, norm.length), measured->impl->dtype, device);
    DP_TRY(dp_status_of(parts));
    if (parts->impl->numel > 0) {
        const int64_t packs = dp_divide_up(norm.length, pack_width<Element>);
        const teams team(packs, dp_divide_up(norm.rows, layers), true);
        const grid shape = {device, team.blocks_for(packs), teams::block_size,
                            static_cast<int>(layers)};
        DP_TRY(DP_CUDA_CHECK(launch(sum_columns<Element>, shape, elements_of<Number>(parts),
                                    elements_of<Element>(grad), elements_of<Element>(input),
                                    elements_of<moments<Number>>(measured), norm, team)));
    }
    return dp_sum_norm_parts(grad_weight, grad_bias, parts);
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
    return visit_pair(dtype_or(weight, dtype_or(bias, dtype)), dtype, [=](auto wide, auto narrow) {
        using Parameter = decltype(wide);
        using Element = decltype(narrow);
        using Number = number_of<Element>;
        constexpr int width = pack_width<Parameter>;
        const dp_device device = input->impl->device;
        const dp_lines rows = {norm.rows, norm.length, 1};
        Element *output = elements_of<Element>(out);
        Number *means = elements_of<Number>(mean), *scales = elements_of<Number>(rstd);
        const Element *x = elements_of<Element>(input);
        const Parameter *weights = elements_of<Parameter>(weight),
                        *biases = elements_of<Parameter>(bias);
        if (can_hold<width>(rows, {output, x, weights, biases}))
            return launch_on_held_rows<width>(forward_held<Element, Parameter>, device, rows,
                                              output, means, scales, x, weights, biases, norm);
        return launch_on_rows<width>(forward<Element, Parameter>, device, rows, output, means,
                                     scales, x, weights, biases, norm);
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
    const bool sums_columns = output_mask.ints[1] || output_mask.ints[2];
    const dp_tensor *measured =
        sums_columns ? dp_new_tensor(DP_INTS(norm.rows, 4), dp_compute_dtype(dtype), device)
                     : DP_NONE;
    DP_TRY(dp_status_of(measured));

    return visit_pair(dtype_or(weight, dtype), dtype, [=](auto wide, auto narrow) {
        using Parameter = decltype(wide);
        using Element = decltype(narrow);
        if (input->impl->numel > 0)
            DP_TRY(launch_on_rows<pack_width<Parameter>>(
                backward<Element, Parameter>, device, {norm.rows, norm.length, 1},
                elements_of<Element>(grad_input),
                elements_of<moments<number_of<Element>>>(measured), elements_of<Element>(grad),
                elements_of<Element>(input), elements_of<Parameter>(weight), norm));
        if (!sums_columns) return DP_OK;
        return sum_parameter_gradients<Element>(grad_weight, grad_bias, grad, input, measured,
                                                norm);
    });
}
