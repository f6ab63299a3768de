/* softmax, log_softmax and their backwards. A group of threads takes each row. */
#include "cuda/common/block_stride.cuh"
#include "cuda/common/row_in_registers.cuh"
#include "ops_kernels.h"
#include <float.h>
#include <libdispatch/kernel/copy.h>

namespace {

using namespace dp_gpu;

/* The running maximum starts finite, so that an element of -inf adds exp(-inf) = 0. Starting at
 * -inf would give exp(-inf - -inf), which is NaN. */
template <typename Number> __device__ Number initial_maximum() {
    return std::is_same_v<Number, float> ? -FLT_MAX : -DBL_MAX;
}

template <typename Number> __device__ Number scale_for(const dp_softmax_kind &kind, Number total) {
    return kind.allows_masked_rows && total == 0 ? 0 : 1 / total;
}

/* Computes one exponential for each element. In 16-bit dtypes, a second exponential would make the
 * kernel slower than memory. */
template <typename Output, typename Input>
__global__ void __launch_bounds__(reduce_config::block_size, 2)
    softmax_in_registers(Output *output, const Input *input, const dp_softmax_kind kind,
                         const dp_lines rows, const reduce_config config) {
    using Number = compute_t<Input>;
    constexpr int width = common_width<Output, Input>;
    const auto visible = static_cast<int>(dp_unmasked_length(&kind, config.row(), rows.length));
    row_in_registers<Input, width> row(input, rows, config, visible);
    if (kind.causal_rows)
        row.for_each([&](auto &values, int64_t column) {
#pragma unroll
            for (int j = 0; j < width; j++)
                if (column + j >= visible) values[j] = -INFINITY;
        });

    Number maximum = initial_maximum<Number>(), total = 0;
    row.for_each([&](auto &values, int64_t) {
        for (const Number value : values) maximum = fmax(maximum, value);
    });
    maximum = config.block_reduce(maximum, [](Number a, Number b) { return fmax(a, b); });
    row.for_each([&](auto &values, int64_t) {
        Number part = 0;
#pragma unroll
        for (Number &value : values) {
            const Number shifted = value - maximum, exponential = exp(shifted);
            part += exponential;
            value = kind.is_log ? shifted : exponential;
        }
        total += part;
    });
    total = config.block_reduce(total, plus());

    const Number scale = kind.is_log ? 1 : scale_for(kind, total);
    const Number shift = kind.is_log ? log(total) : 0;
    row.for_each([&](auto &values, int64_t column) {
        row.store(output, column, [&](int j) { return values[j] * scale - shift; });
    });
}

/* Online softmax, which reads a row twice. The first pass keeps the sum of exp(x - maximum), and
 * rescales the sum as the maximum rises. */
template <typename Output, typename Input>
__global__ void __launch_bounds__(reduce_config::block_size)
    online_softmax(Output *output, const Input *input, const dp_softmax_kind kind,
                   const dp_lines rows, const reduce_config config) {
    using Number = compute_t<Input>;
    constexpr int width = common_width<Output, Input>;
    const block_stride_loop<width> row(rows, config);
    const int64_t visible = dp_unmasked_length(&kind, config.row(), rows.length);
    const auto load = [&](const row_chunk<width> &chunk) {
        const auto count =
            static_cast<int>(dp_max_i64(dp_min_i64(visible - chunk.column, width), 0));
        aligned_vector<Input, width> stored = {};
        if (count > 0) stored = chunk.load(input);
        sums<Number, width> values;
#pragma unroll
        for (int j = 0; j < width; j++)
            values.of[j] = j < count ? static_cast<Number>(stored.elements[j]) : -INFINITY;
        return values;
    };

    Number maximum = initial_maximum<Number>();
    double total = 0;
    row.for_each([&](auto chunk) {
        const auto values = load(chunk);
        const Number previous = maximum;
        for (const Number value : values.of) maximum = fmax(maximum, value);
        Number part = 0;
        for (const Number value : values.of) part += exp(value - maximum);
        total = total * exp(previous - maximum) + part;
    });
    const Number row_maximum =
        config.block_reduce(maximum, [](Number a, Number b) { return fmax(a, b); });
    const Number row_total =
        config.block_reduce(static_cast<Number>(total) * exp(maximum - row_maximum), plus());

    if (kind.is_log) {
        const Number shift = log(row_total);
        row.for_each([&](auto chunk) {
            const auto values = load(chunk);
            chunk.store(output, [&](int j) { return values.of[j] - row_maximum - shift; });
        });
        return;
    }
    const Number scale = scale_for(kind, row_total);
    row.for_each([&](auto chunk) {
        const auto values = load(chunk);
        chunk.store(output, [&](int j) { return exp(values.of[j] - row_maximum) * scale; });
    });
}

/* softmax:     (grad - sum(grad * output)) * output
 * log_softmax: grad - exp(output) * sum(grad) */
template <typename Output, typename Input>
__global__ void __launch_bounds__(reduce_config::block_size)
    softmax_backward(Input *grad_input, const Output *grad, const Output *output, const bool is_log,
                     const dp_lines rows, const reduce_config config) {
    using Number = compute_t<Output>;
    const block_stride_loop<vector_width<Output>> row(rows, config);

    const auto total = row.template sum<Number, 1>([&](auto chunk) {
        const auto grads = chunk.load(grad), outputs = is_log ? grads : chunk.load(output);
        return [=](int j) {
            const Number term = grads.elements[j];
            return sums<Number, 1>{is_log ? term : term * outputs.elements[j]};
        };
    });
    row.for_each([&](auto chunk) {
        const auto grads = chunk.load(grad), outputs = chunk.load(output);
        chunk.store(grad_input, [&](int j) {
            const Number term = grads.elements[j], result = outputs.elements[j];
            return is_log ? term - exp(result) * total.of[0] : (term - total.of[0]) * result;
        });
    });
}

template <typename Output, typename Input>
dp_status launch_softmax(dp_tensor *out, const dp_tensor *self, int64_t dim, dp_softmax_kind kind) {
    DP_TRY(dp_status_of(self = dp_dense(self, self->impl->dtype)));
    constexpr int width = common_width<Output, Input>;
    const dp_device device = out->impl->device;
    const dp_lines rows = dp_lines_along(out->impl, dim);
    Output *output = elements_of<Output>(out);
    const Input *input = elements_of<Input>(self);
    if (fits_in_registers<width>(rows, {output, input}))
        return launch_rows_in_registers<width>(softmax_in_registers<Output, Input>, device, rows,
                                               output, input, kind);
    return launch_block_stride<width>(online_softmax<Output, Input>, device, rows, output, input,
                                      kind);
}

} // namespace

dp_status softmax_cuda(const dp_softmax_job *job) {
    const dp_tensor *self = job->inputs[0];
    const dp_dtype from = self->impl->dtype, to = job->out->impl->dtype;
    return visit_mixed_precision(to, from, [=](auto wide, auto narrow) {
        return launch_softmax<decltype(wide), decltype(narrow)>(job->out, self, job->dim,
                                                                job->kind);
    });
}

dp_status softmax_backward_cuda(const dp_softmax_job *job) {
    dp_tensor *out = job->out;
    const dp_dtype dtype = job->inputs[1]->impl->dtype;
    const dp_tensor *grad_output = dp_dense(job->inputs[0], dtype);
    const dp_tensor *output = grad_output ? dp_dense(job->inputs[1], dtype) : nullptr;
    DP_TRY(dp_status_of(output));
    return visit_mixed_precision(dtype, out->impl->dtype, [=](auto wide, auto narrow) {
        using Output = decltype(wide);
        using Input = decltype(narrow);
        return launch_block_stride<vector_width<Output>>(
            softmax_backward<Output, Input>, out->impl->device, dp_lines_along(out->impl, job->dim),
            elements_of<Input>(out), elements_of<Output>(grad_output), elements_of<Output>(output),
            job->kind.is_log);
    });
}
