/* softmax, log_softmax and their backwards. A team takes a row. */
#include "cuda/common/row_in_registers.cuh"
#include "cuda/common/row_streamed.cuh"
#include "ops_kernels.h"
#include <float.h>
#include <libdispatch/kernel/copy.h>

namespace {

using namespace dp_gpu;

/* A peak starts finite, so that a stretch of -inf adds exp(-inf) = 0 where -inf - -inf would give
 * NaN. */
template <typename Number> __device__ Number least_peak() {
    return std::is_same_v<Number, float> ? -FLT_MAX : -DBL_MAX;
}

template <typename Number> __device__ Number scale_for(const dp_softmax_kind &kind, Number total) {
    return kind.allows_masked_rows && total == 0 ? 0 : 1 / total;
}

/* Takes one exponential for each element, which in 16 bits is all that memory leaves time for. */
template <typename Output, typename Input>
__global__ void __launch_bounds__(teams::block_size, 2)
    forward_held(Output *output, const Input *input, const dp_softmax_kind kind,
                 const dp_lines rows, const teams team) {
    using Number = number_of<Input>;
    constexpr int width = common_width<Output, Input>;
    const auto visible = static_cast<int>(dp_visible_length(&kind, team.row(), rows.length));
    held_row<Input, width> mine(input, rows, team, visible);
    if (kind.causal_rows)
        mine.for_each([&](auto &values, int64_t column) {
#pragma unroll
            for (int lane = 0; lane < width; lane++)
                if (column + lane >= visible) values[lane] = -INFINITY;
        });

    Number peak = least_peak<Number>(), total = 0;
    mine.for_each([&](auto &values, int64_t) {
        for (const Number value : values) peak = fmax(peak, value);
    });
    peak = team.reduce(peak, [](Number a, Number b) { return fmax(a, b); });
    mine.for_each([&](auto &values, int64_t) {
        Number part = 0;
#pragma unroll
        for (Number &value : values) {
            const Number gap = value - peak, weight = exp(gap);
            part += weight;
            value = kind.is_log ? gap : weight;
        }
        total += part;
    });
    total = team.reduce(total, plus());

    const Number scale = kind.is_log ? 1 : scale_for(kind, total);
    const Number shift = kind.is_log ? log(total) : 0;
    mine.for_each([&](auto &values, int64_t column) {
        mine.store(output, column, [&](int lane) { return values[lane] * scale - shift; });
    });
}

/* Reads a row twice. The first pass keeps the sum of exp(x - peak), and rescales it as the peak
 * rises. */
template <typename Output, typename Input>
__global__ void __launch_bounds__(teams::block_size)
    forward(Output *output, const Input *input, const dp_softmax_kind kind, const dp_lines rows,
            const teams team) {
    using Number = number_of<Input>;
    constexpr int width = common_width<Output, Input>;
    const share<width> mine(rows, team);
    const int64_t visible = dp_visible_length(&kind, team.row(), rows.length);
    const auto load = [&](const piece<width> &each) {
        const auto count =
            static_cast<int>(dp_max_i64(dp_min_i64(visible - each.column, width), 0));
        pack<Input, width> stored = {};
        if (count > 0) stored = each.load(input);
        sums<Number, width> values;
#pragma unroll
        for (int lane = 0; lane < width; lane++)
            values.of[lane] = lane < count ? static_cast<Number>(stored.lanes[lane]) : -INFINITY;
        return values;
    };

    Number peak = least_peak<Number>();
    double total = 0;
    mine.for_each([&](auto each) {
        const auto values = load(each);
        const Number previous = peak;
        for (const Number value : values.of) peak = fmax(peak, value);
        Number part = 0;
        for (const Number value : values.of) part += exp(value - peak);
        total = total * exp(previous - peak) + part;
    });
    const Number row_peak = team.reduce(peak, [](Number a, Number b) { return fmax(a, b); });
    const Number row_total = team.reduce(static_cast<Number>(total) * exp(peak - row_peak), plus());

    if (kind.is_log) {
        const Number shift = log(row_total);
        mine.for_each([&](auto each) {
            const auto values = load(each);
            each.store(output, [&](int lane) { return values.of[lane] - row_peak - shift; });
        });
        return;
    }
    const Number scale = scale_for(kind, row_total);
    mine.for_each([&](auto each) {
        const auto values = load(each);
        each.store(output, [&](int lane) { return exp(values.of[lane] - row_peak) * scale; });
    });
}

/* (grad - sum(grad * output)) * output, or for the logarithm grad - exp(output) * sum(grad). */
template <typename Output, typename Input>
__global__ void __launch_bounds__(teams::block_size)
    backward(Input *grad_input, const Output *grad, const Output *output, const bool is_log,
             const dp_lines rows, const teams team) {
    using Number = number_of<Output>;
    const share<pack_width<Output>> mine(rows, team);

    const auto total = mine.template sum<Number, 1>([&](auto each) {
        const auto grads = each.load(grad), outputs = is_log ? grads : each.load(output);
        return [=](int lane) {
            const Number term = grads.lanes[lane];
            return sums<Number, 1>{is_log ? term : term * outputs.lanes[lane]};
        };
    });
    mine.for_each([&](auto each) {
        const auto grads = each.load(grad), outputs = each.load(output);
        each.store(grad_input, [&](int lane) {
            const Number term = grads.lanes[lane], result = outputs.lanes[lane];
            return is_log ? term - exp(result) * total.of[0] : (term - total.of[0]) * result;
        });
    });
}

template <typename Output, typename Input>
dp_status run_forward(dp_tensor *out, const dp_tensor *self, int64_t dim, dp_softmax_kind kind) {
    DP_TRY(dp_status_of(self = dp_dense(self, self->impl->dtype)));
    constexpr int width = common_width<Output, Input>;
    const dp_device device = out->impl->device;
    const dp_lines rows = dp_lines_along(out->impl, dim);
    Output *output = elements_of<Output>(out);
    const Input *input = elements_of<Input>(self);
    if (can_hold<width>(rows, {output, input}))
        return launch_on_held_rows<width>(forward_held<Output, Input>, device, rows, output, input,
                                          kind);
    return launch_on_rows<width>(forward<Output, Input>, device, rows, output, input, kind);
}

} // namespace

dp_status softmax_cuda(const dp_softmax_job *job) {
    const dp_tensor *self = job->inputs[0];
    const dp_dtype from = self->impl->dtype, to = job->out->impl->dtype;
    if (dp_element_size(to) <
        dp_element_size(from)) /* attention's scores are in the compute type */
        return visit_floating(to, [=](auto element) {
            using Output = decltype(element);
            return run_forward<Output, number_of<Output>>(job->out, self, job->dim, job->kind);
        });
    return visit_pair(to, from, [=](auto wide, auto narrow) {
        return run_forward<decltype(wide), decltype(narrow)>(job->out, self, job->dim, job->kind);
    });
}

dp_status softmax_backward_cuda(const dp_softmax_job *job) {
    dp_tensor *out = job->out;
    const dp_dtype dtype = job->inputs[1]->impl->dtype;
    const dp_tensor *grad_output = dp_dense(job->inputs[0], dtype);
    const dp_tensor *output = grad_output ? dp_dense(job->inputs[1], dtype) : nullptr;
    DP_TRY(dp_status_of(output));
    return visit_pair(dtype, out->impl->dtype, [=](auto wide, auto narrow) {
        using Output = decltype(wide);
        using Input = decltype(narrow);
        return launch_on_rows<pack_width<Output>>(
            backward<Output, Input>, out->impl->device, dp_lines_along(out->impl, job->dim),
            elements_of<Input>(out), elements_of<Output>(grad_output), elements_of<Output>(output),
            job->kind.is_log);
    });
}
