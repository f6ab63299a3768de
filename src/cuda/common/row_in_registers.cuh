/* For kernels in which a team holds its row in registers. The row is read once, with all of a
 * thread's loads in flight together, and nothing is computed twice. Rows that are too long for
 * that, or are not made of whole and aligned packs, are left to share.cuh. */
#ifndef DP_CUDA_COMMON_ROW_IN_REGISTERS_CUH
#define DP_CUDA_COMMON_ROW_IN_REGISTERS_CUH

#include "cuda/common/row_reduce.cuh"
#include "ops/softmax/softmax.h"
#include <initializer_list>
#include <libdispatch/internal/element.cuh>

namespace dp_gpu {

constexpr int line_packs = 8; /* in a cache line */

/* By each thread: 32 registers of numbers. */
template <int width> constexpr int most_held_packs = width == 8 ? 4 : 8;

/* `tensors` are all that the kernel reads or writes in packs. Any may be NULL. */
template <int width> bool can_hold(dp_lines rows, std::initializer_list<const void *> tensors) {
    for (const void *tensor : tensors)
        if (reinterpret_cast<uintptr_t>(tensor) % 16 != 0) return false;
    return rows.inner == 1 && rows.length % width == 0 &&
           rows.length / width <= most_held_packs<width> * teams::block_size;
}

/* Launches `kernel(arguments..., rows, team)`, which makes its held_row before it touches
 * memory; see Note [Early starts]. */
template <int width, typename Kernel, typename... Arguments>
dp_status launch_on_held_rows(Kernel kernel, dp_device device, dp_lines rows,
                              Arguments... arguments) {
    const int64_t packs = rows.length / width;
    /* Threads hold less where it takes more of them to read a cache line, or to fill the device. */
    constexpr int64_t enough_threads = 1 << 16;
    const int64_t wanted = dp_min_i64(packs, dp_max_i64(line_packs, enough_threads / rows.outer));
    const teams team =
        teams::of_neighbours(dp_max_i64(dp_divide_up(packs, most_held_packs<width>), wanted));
    return DP_CUDA_CHECK(launch(kernel,
                                team.grid_for(device, rows.outer).starting(kernel_start::early),
                                arguments..., rows, team));
}

/* One thread's part of a row, in its compute type. Eight neighbours take a stretch of the row, a
 * cache line at a time, so a thread's packs are a constant distance apart and share one address. */
template <typename Element, int width> class held_row {
    static constexpr int held_packs = most_held_packs<width>, step = line_packs * width;

  public:
    using Number = number_of<Element>;
    using numbers = Number[width];

    /* Packs that start at column `visible` or later are not read, and hold zeros. */
    __device__ held_row(const Element *tensor, const dp_lines &rows, const teams &team,
                        int visible) {
        const int length = team.row() < rows.outer ? static_cast<int>(rows.length) : 0;
        const int stretch = team.share_of(length / width) * step;
        const int stretch_start = team.member() / line_packs * stretch;
        first = stretch_start + team.member() % line_packs * width;
        end = min(length, stretch_start + stretch);
        start = team.row() * rows.length + first;

        raw_pack<Element, width> raw[held_packs] = {};
        const Element *mine = tensor + start;
        await_earlier_kernel();
#pragma unroll
        for (int i = 0; i < held_packs; i++)
            if (i * step < min(end, visible) - first) raw[i] = raw[i].load(mine + i * step);
#pragma unroll
        for (int i = 0; i < held_packs; i++)
#pragma unroll
            for (int lane = 0; lane < width; lane++) values[i][lane] = raw[i].unpack().lanes[lane];
    }

    /* True for one thread of each row. */
    __device__ bool leads() const {
        return end > 0 && first == 0;
    }

    __device__ void subtract(Number amount) {
#pragma unroll
        for (numbers &each : values)
#pragma unroll
            for (Number &value : each) value -= amount;
    }

    /* Calls `visitor(numbers, column)` for each pack. It may change the numbers. */
    template <typename Visitor> __device__ void for_each(Visitor visitor) {
#pragma unroll
        for (int i = 0; i < held_packs; i++)
            if (i * step < end - first) visitor(values[i], int64_t{first} + i * step);
    }

    /* Stores `value_of(lane)` in each lane of a pack, in a tensor that is laid out like the row's.
     */
    template <typename Output, typename Values>
    __device__ void store(Output *tensor, int64_t column, Values value_of) const {
        numbers results;
#pragma unroll
        for (int lane = 0; lane < width; lane++) results[lane] = value_of(lane);
        using raw = raw_pack<Output, width>;
        *reinterpret_cast<raw *>(tensor + start + (column - first)) = raw::of(results);
    }

  private:
    numbers values[held_packs];
    int64_t start;  /* of the first pack, in the tensor */
    int first, end; /* columns */
};

} // namespace dp_gpu

#endif
