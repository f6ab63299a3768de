/* gemv: a matrix times a vector. Each element of the matrix is used once, so the kernels are bound
 * by memory. They use vectorised loads, with several in flight from each thread and with blocks on
 * every multiprocessor. */
#include "cuda/common/block_reduce.cuh"
#include "cuda/matmul/gemm_kernels.cuh"

namespace {

using namespace dp_gpu;

template <typename Element> struct operands {
    gemm_operand<Element> matrix, vector;
    int64_t depth;
    gemm_epilogue<Element> epilogue;
    bool result_is_row;

    /* Whether the launch latency is a large part of the kernel's time. */
    __device__ bool is_short() const {
        return matrix.rows * depth <= 1 << 22;
    }

    __device__ Element addend(int64_t row) const {
        return epilogue.addend(result_is_row ? 0 : row, result_is_row ? row : 0);
    }

    __device__ void store(int64_t row, float sum, Element loaded_addend) const {
        epilogue.store(result_is_row ? 0 : row, result_is_row ? row : 0, sum, loaded_addend);
    }
};

constexpr int inner_unroll = 4; /* vectors of each operand that a thread has in flight */

/* For a matrix whose rows are contiguous. A group of threads takes one row. */
template <typename Element>
__global__ void __launch_bounds__(reduce_config::block_size, 2)
    gemv_inner(const __grid_constant__ operands<Element> args, const reduce_config config) {
    constexpr int width = vector_width<Element>;
    const int64_t row = config.row(), depth = row < args.matrix.rows ? args.depth : 0;
    const bool is_first_thread = depth > 0 && config.thread_in_row() == 0;
    pdl_wait();
    const Element addend = is_first_thread ? args.addend(row) : Element{};
    const Element *matrix = args.matrix.at(row, 0), *vector = args.vector.at(0, 0);
    float total = 0;
#pragma unroll 1
    for (int64_t k = config.thread_in_row() * width; k < depth;) {
        raw_vector<Element> a[inner_unroll] = {}, b[inner_unroll] = {};
#pragma unroll
        for (int i = 0; i < inner_unroll; i++, k += config.threads_per_row() * width)
            if (k < depth) a[i] = a[i].load(matrix + k), b[i] = b[i].load(vector + k);
        float part = 0;
#pragma unroll
        for (int i = 0; i < inner_unroll; i++)
#pragma unroll
            for (int j = 0; j < width; j++)
                part += a[i].unpack().elements[j] * b[i].unpack().elements[j];
        total += part;
    }
    if (args.is_short()) pdl_launch_dependents();
    total = config.block_reduce_to_first(total, plus());
    if (is_first_thread) args.store(row, total, addend);
}

/* For a matrix whose columns are contiguous. A group of threads takes as many rows as a vector has
 * elements. */
template <typename Element>
__global__ void __launch_bounds__(reduce_config::block_size, 2)
    gemv_outer(const __grid_constant__ operands<Element> args, const reduce_config config) {
    constexpr int width = vector_width<Element>, outer_unroll = 32 / width;
    const int64_t row = config.row() * width, depth = row < args.matrix.rows ? args.depth : 0;
    const bool is_first_thread = depth > 0 && config.thread_in_row() == 0;
    pdl_wait();
    Element addends[width] = {};
    if (is_first_thread)
#pragma unroll
        for (int j = 0; j < width; j++) addends[j] = args.addend(row + j);

    const Element *matrix = args.matrix.at(row, config.thread_in_row());
    const Element *vector = args.vector.at(0, config.thread_in_row());
    sums<float, width> total = {};
#pragma unroll 1
    for (int64_t k = config.thread_in_row(); k < depth;) {
        raw_vector<Element> a[outer_unroll] = {};
        Element b[outer_unroll] = {};
#pragma unroll
        for (int i = 0; i < outer_unroll; i++, k += config.threads_per_row()) {
            if (k < depth) a[i] = a[i].load(matrix), b[i] = *vector;
            matrix += config.threads_per_row() * args.matrix.depth_stride;
            vector += config.threads_per_row() * args.vector.depth_stride;
        }
#pragma unroll
        for (int i = 0; i < outer_unroll; i++)
#pragma unroll
            for (int j = 0; j < width; j++) total.of[j] += a[i].unpack().elements[j] * b[i];
    }
    if (args.is_short()) pdl_launch_dependents();
    total = config.block_reduce_to_first(total, plus());
    if (!is_first_thread) return;
#pragma unroll
    for (int j = 0; j < width; j++) args.store(row + j, total.of[j], addends[j]);
}

/* Whether an operand is made of full and aligned vectors: along each row, or if `is_outer`, across
 * its rows. */
template <typename Element>
bool is_vectorizable(const gemm_operand<Element> &operand, int64_t depth, bool is_outer) {
    const int64_t inner = is_outer ? operand.row_stride : operand.depth_stride;
    const int64_t row_stride = operand.rows > 1 ? operand.row_stride : 0;
    const int64_t outer = is_outer ? operand.depth_stride : row_stride;
    const int64_t length = is_outer ? operand.rows : depth;
    return inner == 1 &&
           reinterpret_cast<uintptr_t>(operand.data) % sizeof(aligned_vector<Element>) == 0 &&
           (length | outer | operand.batch_stride) % vector_width<Element> == 0;
}

template <typename Element> operands<Element> operands_of(const dp_blas_gemm *gemm) {
    const auto left = gemm_operand<Element>::left(gemm), right = gemm_operand<Element>::right(gemm);
    const bool result_is_row = gemm->m == 1;
    return {result_is_row ? right : left, result_is_row ? left : right, gemm->k,
            gemm_epilogue<Element>(gemm), result_is_row};
}

constexpr int64_t enough_blocks = 96;

struct launch_plan {
    bool is_inner; /* which of the two kernels */
    reduce_config config;
    grid shape;
};

template <typename Element>
launch_plan plan_for(const dp_blas_gemm *gemm, const operands<Element> &args) {
    constexpr int width = vector_width<Element>;
    const bool is_inner = is_vectorizable(args.matrix, args.depth, false) &&
                          is_vectorizable(args.vector, args.depth, false);
    const int64_t groups = is_inner ? args.matrix.rows : args.matrix.rows / width;
    /* With many rows, each row gets half the threads, which shortens the block reduce. */
    constexpr int64_t many_rows = 8192;
    const int rounds = groups * gemm->batch >= many_rows ? 2 : 1;
    const reduce_config config =
        is_inner ? reduce_config::for_inner(dp_divide_up(args.depth / width, rounds * inner_unroll))
                 : reduce_config::for_outer(groups, args.depth,
                                            dp_divide_up(enough_blocks, gemm->batch));
    return {is_inner, config, config.grid_for(gemm->device, groups, static_cast<int>(gemm->batch))};
}

template <typename Element> bool suits_gemv(const dp_blas_gemm *gemm) {
    const auto args = operands_of<Element>(gemm);
    const launch_plan plan = plan_for(gemm, args);
    if (!plan.is_inner && !is_vectorizable(args.matrix, args.depth, true)) return false;

    /* A row is never split among blocks, so a few long rows would leave the device idle. */
    constexpr int64_t max_loads_per_thread = 64;
    const int64_t loads_per_row = plan.is_inner ? args.depth / vector_width<Element> : args.depth;
    return plan.shape.blocks * gemm->batch >= enough_blocks ||
           loads_per_row / plan.config.threads_per_row() <= max_loads_per_thread;
}

template <typename Element> dp_status launch_gemv(const dp_blas_gemm *gemm) {
    const auto args = operands_of<Element>(gemm);
    const launch_plan plan = plan_for(gemm, args);
    return DP_CUDA_CHECK(launch(plan.is_inner ? gemv_inner<Element> : gemv_outer<Element>,
                                plan.shape.with_pdl(), args, plan.config));
}

} // namespace

bool dp_cuda_suits_gemv(const dp_blas_gemm *gemm) {
    if ((gemm->m != 1 && gemm->n != 1) || !has_gemm_kernels(gemm)) return false;
    return visit_gemm_dtype(gemm,
                            [=](auto element) { return suits_gemv<decltype(element)>(gemm); });
}

dp_status dp_cuda_gemv(const dp_blas_gemm *gemm) {
    dp_note_path("gemv");
    return visit_gemm_dtype(gemm,
                            [=](auto element) { return launch_gemv<decltype(element)>(gemm); });
}
