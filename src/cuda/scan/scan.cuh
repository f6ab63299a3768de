/* The engine of inclusive scans.
 *
 * A group of threads within a warp moves along a line. At each step every thread loads a few
 * elements, and the group does a warp scan. If there are too few lines to fill the device, they are
 * cut into chunks for a reduce-then-scan: one launch reduces each chunk, those totals are scanned
 * in the same way, and a last launch scans each chunk from the total before it. No block waits for
 * another block, so results are deterministic.
 *
 * An Operator has a type `state`, and these static device functions:
 *
 *     state start()                       the state before a line
 *     state merge(earlier, later)         which is associative
 *
 * A Scan has an Operator `op`, the `width` of a thread's step, and these device functions. Each
 * takes `count` elements, at least one, from `offset` on and `stride` elements apart:
 *
 *     void load(states, offset, stride, count, index)   the first has `index` in its line
 *     void store(states, offset, stride, count)
 *
 * The states past `count` may be anything, since no result comes after them. */
#ifndef DP_CUDA_SCAN_SCAN_CUH
#define DP_CUDA_SCAN_SCAN_CUH

#include "tensor/lines.h"
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {
namespace scanning {

constexpr int warp_size = 32, block_size = 256;

/* Groups are numbered like the elements of an array with sizes outer, chunks and inner. */
struct plan {
    int64_t length, chunk_length, group_count;
    fast_divider chunks, inner;
    int group_bits;
};

inline plan plan_for(dp_lines lines, int width) {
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

/* Passes each word of a state through `shuffle`. */
template <typename State, typename Shuffle>
__device__ State shuffled(State state, Shuffle shuffle) {
    uint32_t words[sizeof(State) / sizeof(uint32_t)];
    static_assert(sizeof words == sizeof state);
    memcpy(words, &state, sizeof state);
#pragma unroll
    for (uint32_t &word : words) word = shuffle(word);
    memcpy(&state, words, sizeof state);
    return state;
}

/* If `stores` is false, writes each chunk's total to `totals`. Otherwise scans each chunk, and
 * reads the running totals of the chunks from `totals`. */
template <typename Scan>
__global__ void __launch_bounds__(block_size)
    scan_chunks(const plan work, const Scan scan, typename Scan::op::state *totals, bool stores) {
    using Op = typename Scan::op;
    using State = typename Op::state;
    constexpr int width = Scan::width;
    const int group_size = 1 << work.group_bits, lane_in_group = threadIdx.x & (group_size - 1);
    const int64_t group = thread_index() >> work.group_bits, inner = work.inner.value;
    const int64_t row = work.inner.divide(group), outer = work.chunks.divide(row);
    const int64_t start = (row - outer * work.chunks.value) * work.chunk_length;
    const int64_t first = (outer * work.length + start) * inner + (group - row * inner);
    const auto from_earlier_lane = [=](State state, int distance) {
        return shuffled(
            state, [=](uint32_t word) { return __shfl_up_sync(~0U, word, distance, group_size); });
    };
    const auto from_last_lane = [=](State state) {
        return shuffled(state, [=](uint32_t word) {
            return __shfl_sync(~0U, word, group_size - 1, group_size);
        });
    };

    /* A group with a short chunk, or with no chunk, still takes part in the warp's shuffles. */
    const bool has_chunk = group < work.group_count;
    const int64_t length = has_chunk ? work.length - start : 0;
    State carry = stores && has_chunk && start > 0 ? totals[group - inner] : Op::start();
    for (int64_t at = lane_in_group * width; at < work.chunk_length; at += group_size * width) {
        const int count = static_cast<int>(dp_min_i64(dp_max_i64(length - at, 0), width));
        State states[width];
#pragma unroll
        for (State &state : states) state = Op::start();
        if (count) scan.load(states, first + at * inner, inner, count, start + at);
#pragma unroll
        for (int j = 1; j < width; j++) states[j] = Op::merge(states[j - 1], states[j]);
        State total = states[width - 1];
        for (int distance = 1; distance < group_size; distance *= 2) {
            const State earlier = from_earlier_lane(total, distance);
            if (lane_in_group >= distance) total = Op::merge(earlier, total);
        }
        const State earlier = from_earlier_lane(total, 1);
        const State before = lane_in_group ? Op::merge(carry, earlier) : carry;
        carry = Op::merge(carry, from_last_lane(total));
        if (!stores || !count) continue;
#pragma unroll
        for (State &state : states) state = Op::merge(before, state);
        scan.store(states, first + at * inner, inner, count);
    }
    if (!stores && has_chunk && lane_in_group == 0) totals[group] = carry;
}

/* The Scan of the chunks' totals, in place. */
template <typename Op> struct scan_of_totals {
    using op = Op;
    using state = typename Op::state;
    static constexpr int width = 2;

    state *totals;

    __device__ void load(state (&states)[width], int64_t offset, int64_t stride, int count,
                         int64_t) const {
#pragma unroll
        for (int j = 0; j < width; j++)
            if (j < count) states[j] = totals[offset + j * stride];
    }

    __device__ void store(const state (&states)[width], int64_t offset, int64_t stride,
                          int count) const {
#pragma unroll
        for (int j = 0; j < width; j++)
            if (j < count) totals[offset + j * stride] = states[j];
    }
};

} // namespace scanning

/* Scratch memory belongs to the caller's scope. */
template <typename Scan> dp_status scan_lines(dp_device device, dp_lines lines, Scan scan) {
    using namespace scanning;
    using Op = typename Scan::op;
    using State = typename Op::state;
    const plan work = plan_for(lines, Scan::width);
    const grid threads = grid_for(device, work.group_count << work.group_bits, block_size);
    const auto pass = [&](State *totals, bool stores) {
        return DP_CUDA_CHECK(launch(scan_chunks<Scan>, threads, work, scan, totals, stores));
    };
    if (work.chunks.value == 1) return pass(nullptr, true);

    const dp_tensor *scratch =
        dp_new_tensor(DP_INTS(work.group_count, sizeof(State)), DP_U8, device);
    DP_TRY(dp_status_of(scratch));
    auto *totals = reinterpret_cast<State *>(scratch->impl->data);
    DP_TRY(pass(totals, false));
    DP_TRY(scan_lines(device, {lines.outer, work.chunks.value, lines.inner},
                      scan_of_totals<Op>{totals}));
    return pass(totals, true);
}

} // namespace dp_gpu

#endif
