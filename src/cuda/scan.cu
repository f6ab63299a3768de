/* Running sums, kept in double or in 64 bits that wrap.
 *
 * A team of threads within a warp walks along a line, a pack each at a time. If lines are too few
 * to fill the device, they are cut into chunks: one launch sums the chunks, those sums are scanned
 * in the same way, and a last launch starts each chunk from the total before it. No block waits
 * for another, so a call gives the same bits every time. */
#include "cuda/common/bits.cuh"
#include "cuda/reduce/reducers.cuh"
#include "ops_kernels.h"
#include "tensor/lines.h"
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

using namespace dp_gpu;

constexpr int warp_size = 32, block_size = 256;

/* Teams are numbered as the elements of an array with sizes outer, chunks and inner. */
struct plan {
    int64_t length, chunk_length, team_count;
    divisor chunks, inner;
    int team_bits;
};

plan plan_for(dp_lines lines, int width) {
    constexpr int64_t enough_threads = 1 << 18, least_steps = 8;
    /* Where lines lie side by side, it is they that make a warp's reads adjacent. */
    int team_bits = 0;
    while (lines.inner << (team_bits + 1) <= warp_size && width << team_bits < lines.length)
        team_bits++;

    const int64_t line_count = lines.outer * lines.inner, step = width << team_bits;
    const int64_t steps = dp_divide_up(lines.length, step);
    const int64_t wanted =
        dp_min_i64(enough_threads / (line_count << team_bits), steps / least_steps);
    const int64_t chunk_length = dp_divide_up(steps, dp_max_i64(wanted, 1)) * step;
    const int64_t chunks = dp_divide_up(lines.length, chunk_length);
    return {lines.length,
            chunk_length,
            line_count * chunks,
            divisor::of(chunks),
            divisor::of(lines.inner),
            team_bits};
}

/* Without an output, sets each chunk's sum in `totals`. With one, reads their running sums. */
template <typename Element>
__global__ void __launch_bounds__(block_size)
    scan_chunks(const plan work, const Element *input, Element *output, total_of<Element> *totals) {
    using Total = total_of<Element>;
    using Rounded = std::conditional_t<std::is_integral_v<Element>, Total, number_of<Element>>;
    constexpr int width = pack_width<Element>;
    const int team_size = 1 << work.team_bits, member = threadIdx.x & (team_size - 1);
    const int64_t team = thread_index() >> work.team_bits, inner = work.inner.value;
    const int64_t row = work.inner.quotient(team), slab = work.chunks.quotient(row);
    const int64_t start = (row - slab * work.chunks.value) * work.chunk_length;
    const int64_t first = (slab * work.length + start) * inner + (team - row * inner);
    const int64_t stride = inner * sizeof(Element);

    /* A team with less to do, or nothing, still takes part in the warp's shuffles. */
    const bool has_chunk = team < work.team_count;
    const int64_t length = has_chunk ? work.length - start : 0;
    Total carried = output && has_chunk && start > 0 ? totals[team - inner] : 0;
    for (int64_t at = member * width; at < work.chunk_length; at += team_size * width) {
        const int count = static_cast<int>(dp_min_i64(dp_max_i64(length - at, 0), width));
        pack<Element> values = {};
        if (count)
            values = values.load(reinterpret_cast<const char *>(input + first + at * inner), stride,
                                 count);
        Total sums[width], sum = 0;
#pragma unroll
        for (int lane = 0; lane < width; lane++) {
            if (lane < count) sum += static_cast<Total>(values.lanes[lane]);
            sums[lane] = sum;
        }
        for (int distance = 1; distance < team_size; distance *= 2) {
            const Total earlier = __shfl_up_sync(~0U, sum, distance, team_size);
            if (member >= distance) sum += earlier;
        }
        const Total earlier = __shfl_up_sync(~0U, sum, 1, team_size);
        const Total before = member ? carried + earlier : carried;
        carried += __shfl_sync(~0U, sum, team_size - 1, team_size);
        if (!output || !count) continue;
#pragma unroll
        for (int lane = 0; lane < width; lane++)
            values.lanes[lane] = Element(static_cast<Rounded>(before + sums[lane]));
        values.store(reinterpret_cast<char *>(output + first + at * inner), stride, count);
    }
    if (!output && has_chunk && member == 0) totals[team] = carried;
}

template <typename Element>
dp_status scan_lines(dp_device device, dp_lines lines, const void *input, void *output) {
    using Total = total_of<Element>;
    const plan work = plan_for(lines, pack_width<Element>);
    const auto pass = [&](void *to, Total *totals) {
        return DP_CUDA_CHECK(launch(
            scan_chunks<Element>, grid_for(device, work.team_count << work.team_bits, block_size),
            work, static_cast<const Element *>(input), static_cast<Element *>(to), totals));
    };
    if (work.chunks.value == 1) return pass(output, nullptr);

    const dp_tensor *scratch =
        dp_new_tensor(DP_INTS(work.team_count, sizeof(Total)), DP_U8, device);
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
    /* Sums that wrap are the same with a sign as without. */
    return visit_bits(output->dtype, run);
}
