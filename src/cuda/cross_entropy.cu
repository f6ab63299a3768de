/* The cross entropy of rows of logits, and its backward. A group of threads takes each row, and
 * reads it once. */
#include "cuda/common/block_stride.cuh"
#include "cuda/common/fast_exp2.cuh"
#include "cuda/runtime/device_errors.h"
#include "ops/loss/cross_entropy_rows.h"
#include "ops_kernels.h"
#include <float.h>

namespace {

using namespace dp_gpu;

/* For 16-bit logits the exact function would take longer than memory does, and the fast one errs
 * by a thousandth of their rounding. */
template <typename Element> __device__ compute_t<Element> exponential(compute_t<Element> x) {
    if constexpr (sizeof(Element) == 2) return fast_exp2(x * static_cast<float>(M_LOG2E));
    else return exp(x);
}

template <typename Element>
__global__ void __launch_bounds__(reduce_config::block_size)
    cross_entropy_forward(const dp_cross_entropy_job job, const dp_cuda_bounds classes,
                          const dp_lines rows, const reduce_config config) {
    using Number = compute_t<Element>;
    constexpr int width = vector_width<Element>;
    const block_stride_loop<width> row(rows, config);
    const Number share = 1 / static_cast<Number>(job.classes);
    /* The maximum starts finite, so that a logit of -inf adds 0, and not NaN. */
    Number maximum = std::is_same_v<Number, float> ? -FLT_MAX : -DBL_MAX;
    /* Of the exponentials, and of the logits' shares of their mean. A thread has few enough terms
     * for floats to be far more precise than 16-bit logits are. */
    sums<std::conditional_t<sizeof(Element) == 2, float, double>, 2> own = {};
    row.for_each([&](auto chunk) {
        const auto logits = chunk.load(reinterpret_cast<const Element *>(job.logits));
        const Number previous = maximum;
        for (const Number logit : logits.elements) maximum = fmax(maximum, logit);
        sums<Number, 2> parts = {};
        const auto add = [&](int count) {
#pragma unroll
            for (int j = 0; j < width; j++) {
                if (j >= count) break;
                parts.of[0] += exponential<Element>(logits.elements[j] - maximum);
                parts.of[1] += logits.elements[j] * share;
            }
        };
        if (chunk.count == width) add(width);
        else add(chunk.count);
        own.of[0] *= exponential<Element>(previous - maximum);
        own = own + parts;
    });
    sums<double, 2> totals = {own.of[0], own.of[1]};
    const Number greatest =
        config.block_reduce(maximum, [](Number a, Number b) { return fmax(a, b); });
    totals.of[0] *= exp(maximum - greatest);
    totals = config.block_reduce_to_first(totals, plus());
    if (!row.is_first_thread()) return;
    const int64_t target = job.targets[config.row()];
    if (target != job.ignore_index) dp_cuda_check_index(classes, target);
    dp_finish_cross_entropy(&job, config.row(), {greatest, totals.of[0], totals.of[1]});
}

template <typename Element>
__global__ void __launch_bounds__(reduce_config::block_size)
    cross_entropy_backward(const dp_cross_entropy_job job, const dp_lines rows,
                           const reduce_config config) {
    using Number = compute_t<Element>;
    constexpr int width = vector_width<Element>;
    const block_stride_loop<width> row(rows, config);
    if (config.row() >= job.rows) return;
    const dp_row_gradient of_row = dp_cross_entropy_gradient(&job, config.row());
    const Number maximum = of_row.maximum, reciprocal = of_row.reciprocal, scale = of_row.scale;
    const Number label = of_row.label, target_label = of_row.target_label;
    const uint64_t target = job.targets[config.row()];
    row.for_each([&](auto chunk) {
        const auto logits = chunk.load(reinterpret_cast<const Element *>(job.logits));
        const int place =
            target - chunk.column < width ? static_cast<int>(target - chunk.column) : -1;
        chunk.store(reinterpret_cast<Element *>(job.grad_logits), [&](int j) {
            const Number weight = exponential<Element>(logits.elements[j] - maximum) * reciprocal;
            return scale * (weight - (j == place ? target_label : label));
        });
    });
}

} // namespace

dp_status cross_entropy_cuda(const dp_cross_entropy_job *job) {
    return visit_floating(job->dtype, [&](auto element) {
        using Element = decltype(element);
        constexpr int width = vector_width<Element>;
        const dp_lines rows = {job->rows, job->classes, 1};
        if (job->grad_logits)
            return launch_block_stride<width>(cross_entropy_backward<Element>, job->device, rows,
                                              *job);
        dp_cuda_bounds classes;
        DP_TRY(dp_cuda_make_bounds(&classes, job->device, "aten::cross_entropy_loss", "target",
                                   job->classes));
        return launch_block_stride<width>(cross_entropy_forward<Element>, job->device, rows, *job,
                                          classes);
    });
}
