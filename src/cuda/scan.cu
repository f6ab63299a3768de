/* Inclusive scan (cumsum), accumulated in double or in 64-bit integers that wrap.
 *
 * A group of threads within a warp moves along a line. At each step every thread loads one vector,
 * and the group does a warp scan. If there are too few lines to fill the device, they are cut into
 * chunks for a reduce-then-scan: one launch sums each chunk, those sums are scanned in the same
 * way, and a last launch scans each chunk from the total before it. No block waits for another
 * block, so results are deterministic. */
#include "cuda/common/bits.cuh"
#include "cuda/reduce/reducers.cuh"
#include "ops_kernels.h"
#include "tensor/lines.h"
#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

using namespace dp_gpu;

constexpr int warp_size = 32, block_size = 256;

/* Groups are numbered like the elements of an array with sizes outer, chunks and inner. */
struct plan {
    int64_t length, chunk_length, group_count;
    fast_divider chunks, inner;
    int group_bits;
};

plan plan_for(dp_lines lines, int width) {
    constexpr int64_t enough_threads = 1 << 18, min_steps = 8;
    /* Where lines are adjacent in memory, a warp's loads are coalesced across lines, so groups are
     * smaller. */
    int group_bits = 0;
    while (lines.inner << (group_bits + 1) <= warp_size && width << group_bits < lines.length)
        group_bits++;

    const int64_t line_count = lines.outer * lines.inner, step = width << group_bits;
    const int64_t steps = dp_divide_up(lines.length, step);
    const int64_t wanted =
        dp_min_i64(enough_threads / (line_count << group_bits), steps / min_steps);
    const int64_t chunk_length = dp_divide_up(steps, dp_max_i64(wanted, 1)) * step;
    const int64_t chunks = dp_divide_up(lines.length, chunk_length);
    return {lines.length,
            chunk_length,
            line_count * chunks,
            fast_divider::of(chunks),
            fast_divider::of(lines.inner),
            group_bits};
}

/* If `output` is NULL, writes each chunk's sum to `totals`. Otherwise scans each chunk, and reads
 * the running sums of the chunks from `totals`. */
template <typename Element>
__global__ void __launch_bounds__(block_size)
    scan_chunks(const plan work, const Element *input, Element *output, acc_t<Element> *totals) {
    using Total = acc_t<Element>;
    using Rounded = std::conditional_t<std::is_integral_v<Element>, Total, compute_t<Element>>;
    constexpr int width = vector_width<Element>;
    const int group_size = 1 << work.group_bits, lane_in_group = threadIdx.x & (group_size - 1);
    const int64_t group = thread_index() >> work.group_bits, inner = work.inner.value;
    const int64_t row = work.inner.divide(group), outer = work.chunks.divide(row);
    const int64_t start = (row - outer * work.chunks.value) * work.chunk_length;
    const int64_t first = (outer * work.length + start) * inner + (group - row * inner);
    const int64_t stride = inner * sizeof(Element);

    /* A group with a short chunk, or with no chunk, still takes part in the warp's shuffles. */
    const bool has_chunk = group < work.group_count;
    const int64_t length = has_chunk ? work.length - start : 0;
    Total carry = output && has_chunk && start > 0 ? totals[group - inner] : 0;
    for (int64_t at = lane_in_group * width; at < work.chunk_length; at += group_size * width) {
        const int count = static_cast<int>(dp_min_i64(dp_max_i64(length - at, 0), width));
        aligned_vector<Element> values = {};
        if (count)
            values = values.load(reinterpret_cast<const char *>(input + first + at * inner), stride,
                                 count);
        Total sums[width], sum = 0;
#pragma unroll
        for (int j = 0; j < width; j++) {
            if (j < count) sum += static_cast<Total>(values.elements[j]);
            sums[j] = sum;
        }
        for (int distance = 1; distance < group_size; distance *= 2) {
            const Total earlier = __shfl_up_sync(~0U, sum, distance, group_size);
            if (lane_in_group >= distance) sum += earlier;
        }
        const Total earlier = __shfl_up_sync(~0U, sum, 1, group_size);
        const Total before = lane_in_group ? carry + earlier : carry;
        carry += __shfl_sync(~0U, sum, group_size - 1, group_size);
        if (!output || !count) continue;
#pragma unroll
        for (int j = 0; j < width; j++)
            values.elements[j] = Element(static_cast<Rounded>(before + sums[j]));
        values.store(reinterpret_cast<char *>(output + first + at * inner), stride, count);
    }
    if (!output && has_chunk && lane_in_group == 0) totals[group] = carry;
}

template <typename Element>
dp_status scan_lines(dp_device device, dp_lines lines, const void *input, void *output) {
    using Total = acc_t<Element>;
    const plan work = plan_for(lines, vector_width<Element>);
    const auto pass = [&](void *to, Total *totals) {
        return DP_CUDA_CHECK(launch(
            scan_chunks<Element>, grid_for(device, work.group_count << work.group_bits, block_size),
            work, static_cast<const Element *>(input), static_cast<Element *>(to), totals));
    };
    if (work.chunks.value == 1) return pass(output, nullptr);

    const dp_tensor *scratch =
        dp_new_tensor(DP_INTS(work.group_count, sizeof(Total)), DP_U8, device);
    DP_TRY(dp_status_of(scratch));
    auto *totals = reinterpret_cast<Total *>(scratch->impl->data);
    DP_TRY(pass(nullptr, totals));
    DP_TRY(
        scan_lines<Total>(device, {lines.outer, work.chunks.value, lines.inner}, totals, totals));
    return pass(output, totals);
}

} // namespace

dp_status scan_cuda(dp_tensor *out, const dp_tensor *self, int64_t dim) {
    const dp_impl *output = out->impl;
    const auto run = [=](auto element) {
        return scan_lines<decltype(element)>(output->device, dp_lines_along(output, dim),
                                             self->impl->data, output->data);
    };
    if (dp_is_floating(output->dtype)) return visit_floating(output->dtype, run);
    /* Sums that wrap have the same bits for signed and unsigned integers. */
    return visit_bits(output->dtype, run);
}
