/* Vectorised outer sums, down the columns of a matrix. The general engine would give a thread one
 * column, and so load 2 or 4 bytes at a time. Here a thread takes a vector of columns, and has the
 * loads of several rows in flight at once. */
#ifndef DP_CUDA_REDUCE_OUTER_SUM_CUH
#define DP_CUDA_REDUCE_OUTER_SUM_CUH

#include "cuda/reduce/reduce.cuh"
#include "cuda/reduce/reducers.cuh"

namespace dp_gpu {
namespace detail {

/* Writes the output or `partials`, as reduce_rows does. The rows that are loaded together are
 * summed by sum_of_few, so the precision is that of an inner sum. */
template <typename Element, typename Total = sum_acc_t<Element>, int width = vector_width<Element>>
__global__ void __launch_bounds__(reduce_config::block_size, 1)
    outer_sum(const char *input, const int64_t rows, const int64_t row_stride,
              const __grid_constant__ offset_calculator<1, width> columns,
              const reduce_config config, const summation<Total> reducer, Total *partials) {
    constexpr int unroll = 8;
    const bool has_columns = config.row() < columns.vector_count;
    pdl_wait();
    sums<Total, width> total = {};
    if (has_columns) {
        input += columns.find(config.row()).offsets[0];
        const int64_t step = gridDim.y * config.threads_per_row();
#pragma unroll 1
        for (int64_t row = blockIdx.y * config.threads_per_row() + config.thread_in_row();
             row < rows;) {
            raw_vector<Element> raw[unroll] = {};
#pragma unroll
            for (int i = 0; i < unroll; i++, row += step)
                if (row < rows) raw[i] = raw[i].load(input + row * row_stride);
#pragma unroll
            for (int j = 0; j < width; j++) {
                const auto term = [&](int i) { return raw[i].unpack().elements[j]; };
                total.of[j] = total.of[j] + sum_of_few<Total, unroll>(unroll, false, term);
            }
        }
    }
    if (gridDim.y > 1) pdl_launch_dependents(); /* the next kernel is the short merge_splits */
    total = config.block_reduce_to_first(total, plus());
    if (!has_columns || config.thread_in_row() != 0) return;
#pragma unroll
    for (int j = 0; j < width; j++) {
        const int64_t column = config.row() * width + j;
        if (gridDim.y == 1) reducer.finish(total.of[j], column);
        else partials[column * gridDim.y + blockIdx.y] = total.of[j];
    }
}

} // namespace detail

/* Whether the dimension that is kept is contiguous in the input, in full and aligned vectors. */
template <typename Element> bool suits_outer_sum(const dp_reduction *job) {
    const dp_axes &kept = job->kept, &reduced = job->reduced;
    auto offsets = reinterpret_cast<uintptr_t>(job->input) | reduced.strides[0];
    for (int dim = 1; dim < kept.ndim; dim++) offsets |= kept.strides[dim];
    const bool needs_more_bits = job->output_dtype == DP_F64 && job->input_dtype != DP_F64;
    return reduced.ndim == 1 && kept.strides[0] == sizeof(Element) &&
           kept.sizes[0] % vector_width<Element> == 0 &&
           offsets % sizeof(aligned_vector<Element>) == 0 && !needs_more_bits;
}

template <typename Element>
dp_status launch_outer_sum(const dp_reduction *job, summation<sum_acc_t<Element>> reducer) {
    const dp_axes &kept = job->kept;
    const auto columns = offset_calculator<1, vector_width<Element>>::make(
        kept.ndim, kept.sizes, [&](int, int dim) { return kept.strides[dim]; });
    const int64_t rows = job->reduced.count, vectors = columns.vector_count;
    /* A block reads at full speed if its strip of columns is at least a cache line wide. If there
     * are enough such strips, or the matrix is short, one launch does the whole sum. Otherwise the
     * strips are wide, and their rows are split along the grid's y axis. */
    constexpr int64_t enough_strips = 128, vectors_per_cache_line = 8, few_rows = 4096,
                      min_vectors = 16;
    const bool is_split = vectors < enough_strips * vectors_per_cache_line && rows > few_rows;
    const reduce_config config =
        reduce_config::for_outer(vectors, rows, is_split ? 1 : enough_strips);
    const int splits =
        detail::splits_for(config.blocks_for(vectors), rows / config.threads_per_row(), min_vectors,
                           is_split ? enough_strips : 1);
    return detail::reduce_with_splits(job, splits, reducer, [&](sum_acc_t<Element> *partials) {
        return launch(detail::outer_sum<Element>,
                      config.grid_for(job->device, vectors, splits).with_pdl(), job->input, rows,
                      job->reduced.strides[0], columns, config, reducer, partials);
    });
}

} // namespace dp_gpu

#endif
