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
 */
#ifndef DP_CUDA_REDUCE_CUH
#define DP_CUDA_REDUCE_CUH

#include "cuda/team.cuh"
#include "ops/reduce.h"
#include <libdispatch/kernel/element.cuh>
#include <libdispatch/kernel/walk.cuh>

namespace dp_gpu {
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
    return team.reduce(state, [&](auto a, auto b) { return reducer.merge(a, b); });
}

/* With more than one layer, leaves each row's states side by side in `partials`. */
template <typename Element, typename Reducer>
__global__ void __launch_bounds__(teams::block_size)
    reduce_rows(const __grid_constant__ reduction_input<pack_width<Element>> input,
                const teams team, const Reducer reducer, typename Reducer::state *partials) {
    const int64_t row = team.row();
    const bool has_row = row < input.rows.pack_count;
    auto state = reducer.start();
    if (has_row) {
        const char *first = input.data + input.rows.find(row).offsets[0];
        const int64_t stride = input.row.strides[0][row_bytes], step = gridDim.y * team.size();
        for (int64_t index = blockIdx.y * team.size() + team.member(); index < input.row.pack_count;
             index += step) {
            const auto at = input.row.find(index);
            const auto values =
                pack<Element>::load(first + at.offsets[row_bytes], stride, at.count);
            state = reducer.add(state, values, at.count, at.offsets[row_indices]);
        }
    }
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
    if (row < row_count)
        for (int layer = team.member(); layer < layers; layer += team.size())
            state = reducer.merge(state, partials[row * layers + layer]);
    state = merge_team(team, reducer, state);
    if (row < row_count && team.member() == 0) reducer.finish(state, row);
}

/* Enough blocks to fill a large device several times over, while each thread has enough to read to
 * be worth a second launch. This depends on the shape alone, and so do the results. */
inline int layers_for(int64_t blocks, int64_t packs_per_thread) {
    constexpr int64_t enough_blocks = 2048, least_packs = 16;
    return static_cast<int>(
        dp_greater(1, dp_lesser(enough_blocks / blocks, packs_per_thread / least_packs)));
}

} // namespace detail

/* `Element` is the type of the input. Scratch memory belongs to the caller's scope. */
template <typename Element, typename Reducer>
dp_status reduce(const dp_reduction *reduction, Reducer reducer) {
    using state = typename Reducer::state;
    const detail::reduction_input<pack_width<Element>> input(reduction);
    const dp_device device = reduction->device;
    const int64_t rows = reduction->kept.count, packs = input.row.pack_count;

    const bool interleaved = rows > 1 && reduction->kept.strides[0] < reduction->reduced.strides[0];
    const teams readers(rows, packs, interleaved);
    const int64_t blocks = readers.blocks_for(rows);
    const int layers = detail::layers_for(blocks, packs / readers.size());

    state *partials = nullptr;
    if (layers > 1) {
        const dp_tensor *scratch =
            dp_new_tensor(DP_INTS(rows, layers, sizeof(state)), DP_U8, device);
        DP_TRY(dp_status_of(scratch));
        partials = reinterpret_cast<state *>(scratch->impl->data);
    }
    DP_TRY(DP_CUDA_CHECK(launch(detail::reduce_rows<Element, Reducer>,
                                {device, blocks, teams::block_size, layers}, input, readers,
                                reducer, partials)));
    if (layers == 1) return DP_OK;

    const teams mergers(rows, layers, false);
    return DP_CUDA_CHECK(launch(detail::merge_layers<Reducer>,
                                {device, mergers.blocks_for(rows), teams::block_size}, partials,
                                rows, layers, mergers, reducer));
}

} // namespace dp_gpu

#endif
