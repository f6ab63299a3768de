/* The kernel that pairs each value with its element; see Note [Gather and scatter]. */
#ifndef DP_CUDA_INDEXING_GATHER_SCATTER_CUH
#define DP_CUDA_INDEXING_GATHER_SCATTER_CUH

#include "cuda/runtime/device_errors.h"
#include "ops/indexing/gather_scatter.h"
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu::indexing {

constexpr int block_size = 256;

/* Where the elements of one vector are in memory. */
struct strided_span {
    char *data;
    int64_t stride;
};

/* Operands that the iterator lacks get strides of 0. */
template <int operand_count, int width>
offset_calculator<operand_count, width> calculator_for(const dp_iter &iter) {
    return offset_calculator<operand_count, width>::make(
        iter.ndim, iter.sizes, [&](int operand, int dim) -> int64_t {
            return operand < iter.operand_count ? iter.operands[operand].strides[dim] : 0;
        });
}

template <int most_indices, int width> struct operands {
    static constexpr int count = DP_OPERAND_INDEX + most_indices;

    char *data[count];
    offset_calculator<count, width> calculator;
    int64_t strides[most_indices];
    dp_cuda_bounds bounds[most_indices];
    int index_count;
    bool wraps;
};

/* Calls `action(values, indexed, count)`. If an index is out of range, `indexed.data` is NULL. */
template <int most_indices, int width, typename Action>
__global__ void __launch_bounds__(block_size)
    gather_scatter_kernel(const __grid_constant__ operands<most_indices, width> args,
                          const Action action) {
    pdl_wait();
    if (thread_index() >= args.calculator.vector_count) return;
    const auto location = args.calculator.find(thread_index());
    const auto element_of = [&](int operand) {
        return args.data[operand] + location.offsets[operand];
    };
    /* All the loads are issued before the first of them is tested. */
    int64_t indices[most_indices] = {};
#pragma unroll
    for (int i = 0; i < most_indices; i++)
        if (i == 0 || i < args.index_count)
            indices[i] = *reinterpret_cast<const int64_t *>(element_of(DP_OPERAND_INDEX + i));

    char *element = element_of(DP_OPERAND_INDEXED);
    bool is_in_range = true;
#pragma unroll
    for (int i = 0; i < most_indices; i++) {
        if (i > 0 && i >= args.index_count) break;
        const int64_t size = args.bounds[i].size;
        if (args.wraps && indices[i] < 0 && indices[i] >= -size) indices[i] += size;
        if (dp_cuda_check_index(args.bounds[i], indices[i]))
            element += indices[i] * args.strides[i];
        else is_in_range = false;
    }
    const int64_t *strides = args.calculator.strides[0];
    action(strided_span{element_of(DP_OPERAND_VALUES), strides[DP_OPERAND_VALUES]},
           strided_span{is_in_range ? element : nullptr, strides[DP_OPERAND_INDEXED]},
           location.count);
}

template <int most_indices, int width, typename Action>
dp_status launch_with(const dp_index_job *job, Action action) {
    const dp_iter &iter = job->iter;
    operands<most_indices, width> args = {};
    args.calculator = calculator_for<DP_OPERAND_INDEX + most_indices, width>(iter);
    args.index_count = dp_index_count(&iter);
    args.wraps = job->wraps;
    args.data[DP_OPERAND_VALUES] = iter.operands[DP_OPERAND_VALUES].data;
    args.data[DP_OPERAND_INDEXED] = iter.operands[DP_OPERAND_INDEXED].data;
    for (int i = 0; i < most_indices && i < args.index_count; i++) {
        const dp_index_range &range = job->ranges[i];
        args.data[DP_OPERAND_INDEX + i] = iter.operands[DP_OPERAND_INDEX + i].data;
        args.strides[i] = range.stride;
        DP_TRY(dp_cuda_make_bounds(&args.bounds[i], iter.device, job->op_name, range.argument,
                                   range.size));
    }
    const grid shape = grid_for(iter.device, args.calculator.vector_count, block_size);
    return DP_CUDA_CHECK(
        launch(gather_scatter_kernel<most_indices, width, Action>, shape.with_pdl(), args, action));
}

/* Gives each thread a vector of `width` values, in the iterator's order. With a width above 1, the
 * iterator's first dimension must run along a slice. */
template <int width, typename Action>
dp_status launch_pairs(const dp_index_job *job, Action action) {
    if (dp_index_count(&job->iter) == 1) return launch_with<1, width>(job, action);
    return launch_with<DP_MAX_INDICES, width>(job, action);
}

/* Runs a job that combines values with elements; see Note [Sorted scatter]. */
dp_status sorted_scatter(const dp_index_job *job);

} // namespace dp_gpu::indexing

#endif
