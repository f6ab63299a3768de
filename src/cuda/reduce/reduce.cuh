/* The reduction engine. A team reduces the row of elements behind each output. If that leaves most
 * of the device idle, rows are split among layers of the grid, and a second kernel merges their
 * states. No atomics are involved, so a call gives the same bits every time.
 *
 * A Reducer has a `state`, and these device functions:
 *
 *     state start()
 *     state add(state, pack, count, index)   takes in `count` lanes, from `index` in the row
 *     state merge(state, state)
 *     void finish(state, index)              writes the output with that index
 *
 * One whose `add` is short may specialise `read_ahead`.
 */
#ifndef DP_CUDA_REDUCE_REDUCE_CUH
#define DP_CUDA_REDUCE_REDUCE_CUH

#include "cuda/common/row_reduce.cuh"
#include "ops/reduce/reduce.h"
#include <libdispatch/internal/element.cuh>
#include <libdispatch/internal/offset_calculator.cuh>

namespace dp_gpu {

/* How many packs a thread loads before it adds any. One is not enough to keep memory busy, but each
 * costs a copy of the reducer's code. */
template <typename Reducer> inline constexpr int read_ahead = 1;

namespace detail {

/* A row is walked as two operands: its bytes, and its indices. */
enum { row_bytes, row_indices };

template <int width> struct reduction_input {
    const char *data;
    walk<1, 1> rows;
    walk<2, width> row;

    explicit reduction_input(const dp_reduction *reduction) : data(reduction->input) {
        const dp_axes &kept = reduction->kept, &reduced = reduction->reduced;
        rows = rows.over(kept.ndim, kept.sizes, [&](int, int dim) { return kept.strides[dim]; });
        int64_t index_strides[DP_MAX_DIMS] = {1};
        for (int dim = 1; dim < reduced.ndim; dim++)
            index_strides[dim] = index_strides[dim - 1] * reduced.sizes[dim - 1];
        row = row.over(reduced.ndim, reduced.sizes, [&](int operand, int dim) {
            return operand == row_bytes ? reduced.strides[dim] : index_strides[dim];
        });
    }
};

template <typename Reducer>
__device__ typename Reducer::state merge_team(const teams &team, const Reducer &reducer,
                                              typename Reducer::state state) {
    return team.collect(state, [&](auto a, auto b) { return reducer.merge(a, b); });
}

/* Tells the cache to drop the line first, so that a long row does not push everything else out. */
template <typename Element> __device__ raw_pack<Element> load_once(const char *at) {
    const uint4 words = __ldcs(reinterpret_cast<const uint4 *>(at));
    raw_pack<Element> raw;
    memcpy(&raw, &words, sizeof raw);
    return raw;
}

/* With more than one layer, leaves each row's states side by side in `partials`. */
template <typename Element, typename Reducer>
__global__ void __launch_bounds__(teams::block_size)
    reduce_rows(const __grid_constant__ reduction_input<pack_width<Element>> input,
                const teams team, const Reducer reducer, typename Reducer::state *partials) {
    const int64_t row = team.row();
    const bool has_row = row < input.rows.pack_count;
    await_earlier_kernel();
    auto state = reducer.start();
    if (has_row) {
        const char *first = input.data + input.rows.find(row).offsets[0];
        const int64_t stride = input.row.strides[0][row_bytes], step = gridDim.y * team.size();
        int64_t index = blockIdx.y * team.size() + team.member();
        if constexpr (constexpr int ahead = read_ahead<Reducer>; ahead > 1) {
            constexpr int width = pack_width<Element>;
            const bool is_plain =
                input.row.ndim == 1 && pack<Element>::moves_at_once(first, stride, width);
            const int64_t plain_packs = is_plain ? input.row.row_length / width : 0;
#pragma unroll 1
            while (index + (ahead - 1) * step < plain_packs) {
                raw_pack<Element> raw[ahead];
#pragma unroll
                for (int i = 0; i < ahead; i++)
                    raw[i] = load_once<Element>(first + (index + i * step) * sizeof raw[i]);
#pragma unroll
                for (int i = 0; i < ahead; i++, index += step)
                    state = reducer.add(state, raw[i].unpack(), width, index * width);
            }
        }
#pragma unroll 1
        for (; index < input.row.pack_count; index += step) {
            const auto at = input.row.find(index);
            const auto values =
                pack<Element>::load(first + at.offsets[row_bytes], stride, at.count);
            state = reducer.add(state, values, at.count, at.offsets[row_indices]);
        }
    }
    admit_next_kernel();
    state = merge_team(team, reducer, state);
    if (!has_row || team.member() != 0) return;
    if (gridDim.y == 1) reducer.finish(state, row);
    else partials[row * gridDim.y + blockIdx.y] = state;
}

template <typename Reducer>
__global__ void __launch_bounds__(teams::block_size)
    merge_layers(const typename Reducer::state *partials, int64_t row_count, int layers,
                 const teams team, const Reducer reducer) {
    const int64_t row = team.row();
    auto state = reducer.start();
    await_earlier_kernel();
    if (row < row_count)
        for (int layer = team.member(); layer < layers; layer += team.size())
            state = reducer.merge(state, partials[row * layers + layer]);
    state = merge_team(team, reducer, state);
    if (row < row_count && team.member() == 0) reducer.finish(state, row);
}

/* Makes up `enough_blocks`, while each thread has the packs that make a second launch worth it.
 * This depends on the shape alone, and so do the results. */
inline int layers_for(int64_t blocks, int64_t packs_per_thread, int64_t least_packs,
                      int64_t enough_blocks) {
    return static_cast<int>(
        dp_max_i64(1, dp_min_i64(enough_blocks / blocks, packs_per_thread / least_packs)));
}

/* `launch_first(partials)` launches the kernel that reads the input. */
template <typename Reducer, typename Launch>
dp_status reduce_in_layers(const dp_reduction *reduction, int layers, Reducer reducer,
                           Launch launch_first) {
    using state = typename Reducer::state;
    const dp_device device = reduction->device;
    const int64_t rows = reduction->kept.count;
    state *partials = nullptr;
    if (layers > 1) {
        const dp_tensor *scratch =
            dp_new_tensor(DP_INTS(rows, layers, sizeof(state)), DP_U8, device);
        DP_TRY(dp_status_of(scratch));
        partials = reinterpret_cast<state *>(scratch->impl->data);
    }
    DP_TRY(DP_CUDA_CHECK(launch_first(partials)));
    if (layers == 1) return DP_OK;

    const teams mergers = teams::of_neighbours(layers);
    return DP_CUDA_CHECK(launch(merge_layers<Reducer>,
                                mergers.grid_for(device, rows).starting(kernel_start::early),
                                partials, rows, layers, mergers, reducer));
}

} // namespace detail

/* `Element` is the type of the input. Scratch memory belongs to the caller's scope. */
template <typename Element, typename Reducer>
dp_status reduce(const dp_reduction *reduction, Reducer reducer) {
    const detail::reduction_input<pack_width<Element>> input(reduction);
    const dp_device device = reduction->device;
    const int64_t rows = reduction->kept.count, packs = input.row.pack_count;

    const bool interleaved = rows > 1 && reduction->kept.strides[0] < reduction->reduced.strides[0];
    const teams readers(rows, packs, interleaved);
    const int64_t blocks = readers.blocks_for(rows);
    /* A few rows that are read ahead need fill a large device only once; others, several times. */
    constexpr int64_t few_blocks = 64, one_wave = 384, many_waves = 2048;
    const bool reads_ahead = read_ahead<Reducer> > 1 && input.row.ndim == 1 &&
                             reduction->reduced.strides[0] == sizeof(Element);
    const bool has_few = blocks < few_blocks;
    const int64_t least_packs = has_few && !reads_ahead ? 6 : 16; /* each is then waited for */
    const int layers = detail::layers_for(blocks, packs / readers.size(), least_packs,
                                          has_few && reads_ahead ? one_wave : many_waves);

    return detail::reduce_in_layers(reduction, layers, reducer, [&](auto *partials) {
        return launch(detail::reduce_rows<Element, Reducer>,
                      readers.grid_for(device, rows, layers).starting(kernel_start::early), input,
                      readers, reducer, partials);
    });
}

} // namespace dp_gpu

#endif
