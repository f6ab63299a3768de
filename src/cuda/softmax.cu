/* softmax, log_softmax and their backwards. A team takes a row and reads it twice. */
#include "cuda/share.cuh"

#include "ops_kernels.h"
#include <float.h>
#include <libdispatch/kernel/copy.h>

namespace {

using namespace dp_gpu;

/* The first pass keeps the sum of exp(x - peak), and rescales it as the peak rises. The peak starts
 * finite, so that a stretch of -inf adds exp(-inf) = 0 where -inf - -inf would give NaN. */
template <typename Output, typename Input>
__global__ void __launch_bounds__(teams::block_size)
    forward(Output *output, const Input *input, const dp_softmax_kind kind, const dp_rows rows,
            const teams team) {
    using Number = number_of<Input>;
    constexpr int width = common_width<Output, Input>;
    const share<width> mine(rows, team);
    const int64_t visible = dp_visible_length(&kind, team.row(), rows.length);
    const auto load = [&](const piece<width> &each) {
        const auto count = static_cast<int>(dp_greater(dp_lesser(visible - each.column, width), 0));
        pack<Input, width> stored = {};
        if (count > 0) stored = each.load(input);
        sums<Number, width> values;
#pragma unroll
        for (int lane = 0; lane < width; lane++)
            values.of[lane] = lane < count ? static_cast<Number>(stored.lanes[lane]) : -INFINITY;
        return values;
    };

    Number peak = std::is_same_v<Number, float> ? -FLT_MAX : -DBL_MAX;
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
    const Number scale = kind.allows_masked_rows && row_total == 0 ? 0 : 1 / row_total;
    mine.for_each([&](auto each) {
        const auto values = load(each);
        each.store(output, [&](int lane) { return exp(values.of[lane] - row_peak) * scale; });
    });
}

/* (grad - sum(grad * output)) * output, or for the logarithm grad - exp(output) * sum(grad). */
template <typename Output, typename Input>
__global__ void __launch_bounds__(teams::block_size)
    backward(Input *grad_input, const Output *grad, const Output *output, const bool is_log,
             const dp_rows rows, const teams team) {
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
    if (out->impl->numel == 0) return DP_OK;
    DP_TRY(dp_status_of(self = dp_dense(self, self->impl->dtype)));
    return launch_on_rows<common_width<Output, Input>>(
        forward<Output, Input>, out->impl->device, dp_rows_along(out->impl, dim),
        elements_of<Output>(out), elements_of<Input>(self), kind);
}

dp_status run_widening(dp_tensor *out, const dp_tensor *self, int64_t dim, bool is_log) {
    return visit_pair(out->impl->dtype, self->impl->dtype, [=](auto wide, auto narrow) {
        return run_forward<decltype(wide), decltype(narrow)>(out, self, dim, {is_log, false, 0});
    });
}

dp_status run_backward(dp_tensor *out, const dp_tensor *grad_output, const dp_tensor *output,
                       int64_t dim, bool is_log) {
    if (out->impl->numel == 0) return DP_OK;
    const dp_dtype dtype = output->impl->dtype;
    DP_TRY(dp_status_of(grad_output = dp_dense(grad_output, dtype)));
    DP_TRY(dp_status_of(output = dp_dense(output, dtype)));
    return visit_pair(dtype, out->impl->dtype, [=](auto wide, auto narrow) {
        using Output = decltype(wide);
        using Input = decltype(narrow);
        return launch_on_rows<pack_width<Output>>(
            backward<Output, Input>, out->impl->device, dp_rows_along(out->impl, dim),
            elements_of<Input>(out), elements_of<Output>(grad_output), elements_of<Output>(output),
            is_log);
    });
}

} // namespace

dp_status softmax_cuda(dp_tensor *out, const dp_tensor *self, int64_t dim, bool) {
    return run_widening(out, self, dim, false);
}

dp_status log_softmax_cuda(dp_tensor *out, const dp_tensor *self, int64_t dim, bool) {
    return run_widening(out, self, dim, true);
}

dp_status attention_softmax_cuda(dp_tensor *out, const dp_tensor *self, bool is_causal,
                                 dp_dtype dtype) {
    return visit_floating(dtype, [=](auto element) {
        using Output = decltype(element);
        return run_forward<Output, number_of<Output>>(out, self, -1,
                                                      dp_attention_kind(self->impl, is_causal));
    });
}

dp_status softmax_backward_cuda(dp_tensor *out, const dp_tensor *grad_output,
                                const dp_tensor *output, int64_t dim, dp_dtype) {
    return run_backward(out, grad_output, output, dim, false);
}

dp_status log_softmax_backward_cuda(dp_tensor *out, const dp_tensor *grad_output,
                                    const dp_tensor *output, int64_t dim, dp_dtype) {
    return run_backward(out, grad_output, output, dim, true);
}
