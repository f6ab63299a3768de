/* Sums down the columns of a matrix. The engine would give a thread one column, and so read 2 or 4
 * bytes at a time. Here it takes a pack of columns, and several rows of it are in flight at once.
 */
#ifndef DP_CUDA_REDUCE_COL_REDUCE_CUH
#define DP_CUDA_REDUCE_COL_REDUCE_CUH

#include "cuda/reduce/reduce.cuh"
#include "cuda/reduce/reducers.cuh"

namespace dp_gpu {
namespace detail {

/* As reduce_rows. The rows that are read together are summed as a pack's lanes are. */
template <typename Element, typename Total = sum_of<Element>, int width = pack_width<Element>>
__global__ void __launch_bounds__(teams::block_size, 1)
    sum_column_packs(const char *input, const int64_t rows, const int64_t row_stride,
                     const __grid_constant__ walk<1, width> columns, const teams team,
                     const summation<Total> reducer, Total *partials) {
    constexpr int ahead = 8;
    const bool has_columns = team.row() < columns.pack_count;
    await_earlier_kernel();
    sums<Total, width> total = {};
    if (has_columns) {
        input += columns.find(team.row()).offsets[0];
        const int64_t step = gridDim.y * team.size();
#pragma unroll 1
        for (int64_t row = blockIdx.y * team.size() + team.member(); row < rows;) {
            raw_pack<Element> raw[ahead] = {};
#pragma unroll
            for (int i = 0; i < ahead; i++, row += step)
                if (row < rows) raw[i] = raw[i].load(input + row * row_stride);
#pragma unroll
            for (int lane = 0; lane < width; lane++) {
                const auto term = [&](int i) { return raw[i].unpack().lanes[lane]; };
                total.of[lane] = total.of[lane] + sum_of_few<Total, ahead>(ahead, false, term);
            }
        }
    }
    if (gridDim.y > 1) admit_next_kernel(); /* which is then the merge, and short */
    total = team.collect(total, plus());
    if (!has_columns || team.member() != 0) return;
#pragma unroll
    for (int lane = 0; lane < width; lane++) {
        const int64_t column = team.row() * width + lane;
        if (gridDim.y == 1) reducer.finish(total.of[lane], column);
        else partials[column * gridDim.y + blockIdx.y] = total.of[lane];
    }
}

} // namespace detail

/* Whether the outputs lie side by side in the input, in whole and aligned packs. */
template <typename Element> bool has_column_packs(const dp_reduction *job) {
    const dp_axes &kept = job->kept, &reduced = job->reduced;
    auto offsets = reinterpret_cast<uintptr_t>(job->input) | reduced.strides[0];
    for (int dim = 1; dim < kept.ndim; dim++) offsets |= kept.strides[dim];
    const bool needs_more_bits = job->output_dtype == DP_F64 && job->input_dtype != DP_F64;
    return reduced.ndim == 1 && kept.strides[0] == sizeof(Element) &&
           kept.sizes[0] % pack_width<Element> == 0 && offsets % sizeof(pack<Element>) == 0 &&
           !needs_more_bits;
}

template <typename Element>
dp_status sum_column_packs(const dp_reduction *job, summation<sum_of<Element>> reducer) {
    const dp_axes &kept = job->kept;
    const auto columns = walk<1, pack_width<Element>>::over(
        kept.ndim, kept.sizes, [&](int, int dim) { return kept.strides[dim]; });
    const int64_t rows = job->reduced.count, packs = columns.pack_count;
    /* Strips of a cache line or more are read at full speed. If there are enough of them, or the
     * matrix is short, they save a second launch. Otherwise wide strips are split among layers. */
    constexpr int64_t enough_strips = 128, line_packs = 8, few_rows = 4096, least_packs = 16;
    const bool is_split = packs < enough_strips * line_packs && rows > few_rows;
    const teams team = teams::across(packs, rows, is_split ? 1 : enough_strips);
    const int layers = detail::layers_for(team.blocks_for(packs), rows / team.size(), least_packs,
                                          is_split ? enough_strips : 1);
    return detail::reduce_in_layers(job, layers, reducer, [&](sum_of<Element> *partials) {
        return launch(detail::sum_column_packs<Element>,
                      team.grid_for(job->device, packs, layers).starting(kernel_start::early),
                      job->input, rows, job->reduced.strides[0], columns, team, reducer, partials);
    });
}

} // namespace dp_gpu

#endif
