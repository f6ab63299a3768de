/* log_softmax and its backward. A team takes a row and reads it twice, the second time from the
 * cache unless it is very long. Nothing of a row is held in between, so it may have any length. */
#include "ops/softmax.h"

#include "cuda/team.cuh"
#include "ops_kernels.h"
#include <float.h>
#include <libdispatch/kernel/copy.h>
#include <libdispatch/kernel/element.cuh>

namespace {

using dp_gpu::teams;

/* One thread's share of a row, in packs of `width`, in tensors that are laid out alike. */
template <int width> class share {
  public:
    __device__ share(const dp_rows &rows, const teams &team)
        : inner(rows.inner), begin(team.member() * width), step(team.size() * width) {
        if (team.row() >= rows.outer * rows.inner) return;
        start = inner == 1 ? team.row() * rows.length : dp_row_start(&rows, team.row());
        length = rows.length;
    }

    struct piece {
        int64_t first, stride; /* in elements */
        int count;

        template <typename Element>
        __device__ dp_gpu::pack<Element, width> load(const Element *tensor) const {
            const auto *at = reinterpret_cast<const char *>(tensor + first);
            return dp_gpu::pack<Element, width>::load(at, stride * sizeof(Element), count);
        }

        template <typename Element>
        __device__ void store(Element *tensor, const dp_gpu::pack<Element, width> &values) const {
            values.store(reinterpret_cast<char *>(tensor + first), stride * sizeof(Element), count);
        }
    };

    template <typename Visitor> __device__ void for_each(Visitor visitor) const {
        for (int64_t column = begin; column < length; column += step)
            visitor(piece{start + column * inner, inner,
                          static_cast<int>(dp_lesser(length - column, width))});
    }

  private:
    int64_t inner, start = 0, length = 0;
    int begin, step;
};

/* The first pass keeps the sum of exp(x - peak), and rescales it as the peak rises. The peak starts
 * finite, so that a stretch of -inf adds exp(-inf) = 0 where -inf - -inf would give NaN. */
template <typename Output, typename Input>
__global__ void __launch_bounds__(teams::block_size)
    forward(Output *output, const Input *input, const dp_rows rows, const teams team) {
    using Number = dp_gpu::number_of<Output>;
    constexpr int width = dp_gpu::pack_width<Output>;
    const share<width> mine(rows, team);

    Number peak = std::is_same_v<Number, float> ? -FLT_MAX : -DBL_MAX;
    double total = 0;
    mine.for_each([&](auto piece) {
        const auto values = piece.load(input);
        const Number previous = peak;
        for (const Number value : values.lanes) peak = fmax(peak, value);
        Number part = 0;
#pragma unroll
        for (int lane = 0; lane < width; lane++)
            if (lane < piece.count) part += exp(values.lanes[lane] - peak);
        total = total * exp(previous - peak) + part;
    });
    const Number row_peak = team.reduce(peak, [](Number a, Number b) { return fmax(a, b); });
    const auto rescaled = static_cast<Number>(total) * exp(peak - row_peak);
    const Number log_total = log(team.reduce(rescaled, dp_gpu::plus()));

    mine.for_each([&](auto piece) {
        const auto values = piece.load(input);
        dp_gpu::pack<Output> results;
#pragma unroll
        for (int lane = 0; lane < width; lane++)
            results.lanes[lane] = Output(values.lanes[lane] - row_peak - log_total);
        piece.store(output, results);
    });
}

/* grad_input = grad - exp(output) * sum(grad) */
template <typename Output, typename Input>
__global__ void __launch_bounds__(teams::block_size)
    backward(Input *grad_input, const Output *grad, const Output *output, const dp_rows rows,
             const teams team) {
    using Number = dp_gpu::number_of<Output>;
    constexpr int width = dp_gpu::pack_width<Output>;
    const share<width> mine(rows, team);

    double total = 0;
    mine.for_each([&](auto piece) {
        const auto grads = piece.load(grad);
        Number part = 0;
#pragma unroll
        for (int lane = 0; lane < width; lane++)
            if (lane < piece.count) part += grads.lanes[lane];
        total += part;
    });
    const Number row_total = team.reduce(static_cast<Number>(total), dp_gpu::plus());

    mine.for_each([&](auto piece) {
        const auto grads = piece.load(grad), outputs = piece.load(output);
        dp_gpu::pack<Input, width> results;
#pragma unroll
        for (int lane = 0; lane < width; lane++) {
            const Number probability = exp(static_cast<Number>(outputs.lanes[lane]));
            results.lanes[lane] = Input(grads.lanes[lane] - probability * row_total);
        }
        piece.store(grad_input, results);
    });
}

/* Returns `visitor(Output(), Input())`, where the output has the input's type or its compute type.
 */
template <typename Visitor> dp_status visit_pair(dp_dtype output, dp_dtype input, Visitor visitor) {
    return dp_gpu::visit_floating(input, [&](auto element) {
        if (output == input) return visitor(element, element);
        return visitor(dp_gpu::number_of<decltype(element)>(), element);
    });
}

template <typename Element> Element *elements_of(const dp_tensor *tensor) {
    return reinterpret_cast<Element *>(tensor->impl->data);
}

template <typename Output, typename Kernel, typename... Tensors>
dp_status launch_on_rows(Kernel kernel, const dp_impl *model, int64_t dim, Tensors... tensors) {
    const dp_rows rows = dp_rows_along(model, dim);
    const int64_t count = rows.outer * rows.inner;
    const teams team(rows.inner, dp_divide_up(rows.length, dp_gpu::pack_width<Output>),
                     rows.inner > 1);
    const dp_gpu::grid shape = {model->device, team.blocks_for(count), teams::block_size};
    return DP_CUDA_CHECK(dp_gpu::launch(kernel, shape, tensors..., rows, team));
}

} // namespace

dp_status log_softmax_cuda(dp_tensor *out, const dp_tensor *self, int64_t dim, bool) {
    if (out->impl->numel == 0) return DP_OK;
    self = dp_dense(self, self->impl->dtype);
    DP_TRY(dp_status_of(self));
    return visit_pair(out->impl->dtype, self->impl->dtype, [=](auto wide, auto narrow) {
        using Output = decltype(wide);
        using Input = decltype(narrow);
        return launch_on_rows<Output>(forward<Output, Input>, out->impl, dim,
                                      elements_of<Output>(out), elements_of<Input>(self));
    });
}

dp_status log_softmax_backward_cuda(dp_tensor *out, const dp_tensor *grad_output,
                                    const dp_tensor *output, int64_t dim, dp_dtype input_dtype) {
    if (out->impl->numel == 0) return DP_OK;
    const dp_dtype dtype = output->impl->dtype;
    DP_TRY(dp_status_of(grad_output = dp_dense(grad_output, dtype)));
    DP_TRY(dp_status_of(output = dp_dense(output, dtype)));
    return visit_pair(dtype, input_dtype, [=](auto wide, auto narrow) {
        using Output = decltype(wide);
        using Input = decltype(narrow);
        return launch_on_rows<Output>(backward<Output, Input>, out->impl, dim,
                                      elements_of<Input>(out), elements_of<Output>(grad_output),
                                      elements_of<Output>(output));
    });
}
