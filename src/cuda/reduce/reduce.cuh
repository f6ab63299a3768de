/* The reduction engine. The elements that are reduced to one output are called a row, and a group
 * of threads reduces each row. If that would leave most of the device idle, each row is split along
 * the grid's y axis, and a second kernel merges the partial states. No atomics are involved, so
 * results are deterministic.
 *
 * A Reducer has a type `state`, and these device functions:
 *
 *     state identity()
 *     state add(state, vector, count, index)   adds `count` elements, from `index` in the row
 *     state merge(state, state)
 *     void finish(state, index)                writes the output with that index
 *
 * A Reducer whose `add` is short may specialise `unroll_factor`. */
#ifndef DP_CUDA_REDUCE_REDUCE_CUH
#define DP_CUDA_REDUCE_REDUCE_CUH

#include "cuda/common/block_reduce.cuh"
#include "ops/reduce/reduce.h"
#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/internal/offset_calculator.cuh>

namespace dp_gpu {

/* How many vectors a thread loads before it adds any of them. A single load does not keep memory
 * busy, but each further load costs a copy of the reducer's code. */
template <typename Reducer> inline constexpr int unroll_factor = 1;

namespace detail {

/* A row's offset calculator has two operands: the offset in bytes, and the index in the row. */
enum { row_bytes, row_indices };

template <int width> struct reduction_input {
    const char *data;
    offset_calculator<1, 1> rows;
    offset_calculator<2, width> row;

    explicit reduction_input(const dp_reduction *reduction) : data(reduction->input) {
        const dp_axes &kept = reduction->kept, &reduced = reduction->reduced;
        rows = rows.make(kept.ndim, kept.sizes, [&](int, int dim) { return kept.strides[dim]; });
        int64_t index_strides[DP_MAX_DIMS] = {1};
        for (int dim = 1; dim < reduced.ndim; dim++)
            index_strides[dim] = index_strides[dim - 1] * reduced.sizes[dim - 1];
        row = row.make(reduced.ndim, reduced.sizes, [&](int operand, int dim) {
            return operand == row_bytes ? reduced.strides[dim] : index_strides[dim];
        });
    }
};

template <typename Reducer>
__device__ typename Reducer::state merge_row(const reduce_config &config, const Reducer &reducer,
                                             typename Reducer::state state) {
    return config.block_reduce_to_first(state, [&](auto a, auto b) { return reducer.merge(a, b); });
}

/* A streaming load, whose cache line is evicted first, so that a long row does not push everything
 * else out of the cache. */
template <typename Element> __device__ raw_vector<Element> load_streaming(const char *at) {
    const uint4 words = __ldcs(reinterpret_cast<const uint4 *>(at));
    raw_vector<Element> raw;
    memcpy(&raw, &words, sizeof raw);
    return raw;
}

/* If rows are split, leaves each row's partial states side by side in `partials`. */
template <typename Element, typename Reducer>
__global__ void __launch_bounds__(reduce_config::block_size)
    reduce_rows(const __grid_constant__ reduction_input<vector_width<Element>> input,
                const reduce_config config, const Reducer reducer,
                typename Reducer::state *partials) {
    const int64_t row = config.row();
    const bool has_row = row < input.rows.vector_count;
    pdl_wait();
    auto state = reducer.identity();
    if (has_row) {
        const char *first = input.data + input.rows.find(row).offsets[0];
        const int64_t stride = input.row.strides[0][row_bytes],
                      step = gridDim.y * config.threads_per_row();
        int64_t index = blockIdx.y * config.threads_per_row() + config.thread_in_row();
        if constexpr (constexpr int unroll = unroll_factor<Reducer>; unroll > 1) {
            constexpr int width = vector_width<Element>;
            const bool is_contiguous =
                input.row.ndim == 1 && aligned_vector<Element>::can_vectorize(first, stride, width);
            const int64_t contiguous_vectors = is_contiguous ? input.row.row_length / width : 0;
#pragma unroll 1
            while (index + (unroll - 1) * step < contiguous_vectors) {
                raw_vector<Element> raw[unroll];
#pragma unroll
                for (int i = 0; i < unroll; i++)
                    raw[i] = load_streaming<Element>(first + (index + i * step) * sizeof raw[i]);
#pragma unroll
                for (int i = 0; i < unroll; i++, index += step)
                    state = reducer.add(state, raw[i].unpack(), width, index * width);
            }
        }
#pragma unroll 1
        for (; index < input.row.vector_count; index += step) {
            const auto at = input.row.find(index);
            const auto values =
                aligned_vector<Element>::load(first + at.offsets[row_bytes], stride, at.count);
            state = reducer.add(state, values, at.count, at.offsets[row_indices]);
        }
    }
    pdl_launch_dependents();
    state = merge_row(config, reducer, state);
    if (!has_row || config.thread_in_row() != 0) return;
    if (gridDim.y == 1) reducer.finish(state, row);
    else partials[row * gridDim.y + blockIdx.y] = state;
}

template <typename Reducer>
__global__ void __launch_bounds__(reduce_config::block_size)
    merge_splits(const typename Reducer::state *partials, int64_t row_count, int splits,
                 const reduce_config config, const Reducer reducer) {
    const int64_t row = config.row();
    auto state = reducer.identity();
    pdl_wait();
    if (row < row_count)
        for (int split = config.thread_in_row(); split < splits; split += config.threads_per_row())
            state = reducer.merge(state, partials[row * splits + split]);
    state = merge_row(config, reducer, state);
    if (row < row_count && config.thread_in_row() == 0) reducer.finish(state, row);
}

/* How many ways to split each row. Aims at `enough_blocks` in all, but leaves each thread at least
 * `min_vectors`, so that the second launch pays. The number depends only on the shape, and so does
 * the order of the additions. */
inline int splits_for(int64_t blocks, int64_t vectors_per_thread, int64_t min_vectors,
                      int64_t enough_blocks) {
    return static_cast<int>(
        dp_max_i64(1, dp_min_i64(enough_blocks / blocks, vectors_per_thread / min_vectors)));
}

/* `launch_first(partials)` launches the kernel that reads the input. */
template <typename Reducer, typename Launch>
dp_status reduce_with_splits(const dp_reduction *reduction, int splits, Reducer reducer,
                             Launch launch_first) {
    using state = typename Reducer::state;
    const dp_device device = reduction->device;
    const int64_t rows = reduction->kept.count;
    state *partials = nullptr;
    if (splits > 1) {
        const dp_tensor *scratch =
            dp_new_tensor(DP_INTS(rows, splits, sizeof(state)), DP_U8, device);
        DP_TRY(dp_status_of(scratch));
        partials = reinterpret_cast<state *>(scratch->impl->data);
    }
    DP_TRY(DP_CUDA_CHECK(launch_first(partials)));
    if (splits == 1) return DP_OK;

    const reduce_config config = reduce_config::for_inner(splits);
    return DP_CUDA_CHECK(launch(merge_splits<Reducer>, config.grid_for(device, rows).with_pdl(),
                                partials, rows, splits, config, reducer));
}

} // namespace detail

/* `Element` is the type of the input. Scratch memory belongs to the caller's scope. */
template <typename Element, typename Reducer>
dp_status reduce(const dp_reduction *reduction, Reducer reducer) {
    const detail::reduction_input<vector_width<Element>> input(reduction);
    const dp_device device = reduction->device;
    const int64_t rows = reduction->kept.count, vectors = input.row.vector_count;

    const bool is_outer = rows > 1 && reduction->kept.strides[0] < reduction->reduced.strides[0];
    const reduce_config config(rows, vectors, is_outer);
    const int64_t blocks = config.blocks_for(rows);
    /* With few rows and unrolled loads, one wave of blocks is enough for a large device. Other
     * reductions need several waves. */
    constexpr int64_t few_blocks = 64, one_wave = 384, many_waves = 2048;
    const bool is_unrolled = unroll_factor<Reducer> > 1 && input.row.ndim == 1 &&
                             reduction->reduced.strides[0] == sizeof(Element);
    const bool has_few_blocks = blocks < few_blocks;
    /* Without unrolling, a thread waits for each load in turn, so it gets fewer vectors. */
    const int64_t min_vectors = has_few_blocks && !is_unrolled ? 6 : 16;
    const int splits = detail::splits_for(blocks, vectors / config.threads_per_row(), min_vectors,
                                          has_few_blocks && is_unrolled ? one_wave : many_waves);

    return detail::reduce_with_splits(reduction, splits, reducer, [&](auto *partials) {
        return launch(detail::reduce_rows<Element, Reducer>,
                      config.grid_for(device, rows, splits).with_pdl(), input, config, reducer,
                      partials);
    });
}

} // namespace dp_gpu

#endif
