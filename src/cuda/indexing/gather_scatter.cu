/* Gather and scatter; see Note [Gather and scatter]. If a whole row has one index, a thread moves a
 * vector of the row. Otherwise a thread moves one element. */
#include "ops/indexing/gather_scatter.h"

#include "cuda/common/bits.cuh"
#include "cuda/runtime/device_errors.h"
#include "ops_kernels.h"
#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int block_size = 256;

/* Where the elements of one vector are in memory. */
struct strided_span {
    char *data;
    int64_t stride;
};

template <int width> struct operands {
    using calculator_type = dp_gpu::offset_calculator<DP_INDEX_OPERAND_COUNT, width>;

    char *values, *index, *indexed;
    calculator_type calculator;
    int64_t stride;
    dp_cuda_bounds bounds;
};

/* Calls `action(values, indexed, count)`. If the index is out of range, `indexed.data` is NULL. */
template <int width, typename Action>
__global__ void __launch_bounds__(block_size)
    gather_scatter_kernel(const __grid_constant__ operands<width> args, const Action action) {
    dp_gpu::pdl_wait();
    if (dp_gpu::thread_index() >= args.calculator.vector_count) return;
    const auto location = args.calculator.find(dp_gpu::thread_index());
    const int64_t *strides = args.calculator.strides[0];
    const auto index =
        *reinterpret_cast<const int64_t *>(args.index + location.offsets[DP_OPERAND_INDEX]);
    strided_span indexed = {nullptr, strides[DP_OPERAND_INDEXED]};
    if (dp_cuda_check_index(args.bounds, index))
        indexed.data = args.indexed + location.offsets[DP_OPERAND_INDEXED] + index * args.stride;
    action(
        strided_span{args.values + location.offsets[DP_OPERAND_VALUES], strides[DP_OPERAND_VALUES]},
        indexed, location.count);
}

template <int width, typename Action> dp_status launch(const dp_index_job *job, Action action) {
    const dp_iter &iter = job->iter;
    const auto stride_of = [&](int operand, int dim) {
        return iter.operands[operand].strides[dim];
    };
    operands<width> args = {
        iter.operands[DP_OPERAND_VALUES].data,
        iter.operands[DP_OPERAND_INDEX].data,
        iter.operands[DP_OPERAND_INDEXED].data,
        operands<width>::calculator_type::make(iter.ndim, iter.sizes, stride_of),
        job->stride,
        {}};
    DP_TRY(dp_cuda_make_bounds(&args.bounds, iter.device, job->op_name, job->argument, job->size));
    const dp_gpu::grid shape =
        dp_gpu::grid_for(iter.device, args.calculator.vector_count, block_size);
    return DP_CUDA_CHECK(
        dp_gpu::launch(gather_scatter_kernel<width, Action>, shape.with_pdl(), args, action));
}

template <typename Bits, int width> struct gather {
    __device__ void operator()(strided_span values, strided_span indexed, int count) const {
        using vector = dp_gpu::aligned_vector<Bits, width>;
        const vector found =
            indexed.data ? vector::load(indexed.data, indexed.stride, count) : vector{};
        found.store(values.data, values.stride, count);
    }
};

template <typename Bits, int width> struct scatter {
    __device__ void operator()(strided_span values, strided_span indexed, int count) const {
        if (!indexed.data) return;
        dp_gpu::aligned_vector<Bits, width>::load(values.data, values.stride, count)
            .store(indexed.data, indexed.stride, count);
    }
};

template <template <typename, int> typename Action> dp_status launch_copy(const dp_index_job *job) {
    const dp_operand *operands = job->iter.operands;
    return dp_gpu::visit_bits(operands[DP_OPERAND_VALUES].dtype, [=](auto bits) {
        using Bits = decltype(bits);
        constexpr int width = dp_gpu::vector_width<Bits>;
        if (operands[DP_OPERAND_INDEX].strides[0] == 0)
            return launch<width>(job, Action<Bits, width>());
        return launch<1>(job, Action<Bits, 1>());
    });
}

/* A thread adds one element, so that a warp's atomic additions to a row fall in one cache line. */
template <typename Number> struct scatter_add {
    Number alpha;

    __device__ void operator()(strided_span value, strided_span indexed, int /* count */) const {
        if (!indexed.data) return;
        atomicAdd(reinterpret_cast<Number *>(indexed.data),
                  alpha * *reinterpret_cast<const Number *>(value.data));
    }
};

template <typename Number, typename Alpha>
dp_status launch_add_as(const dp_index_job *job, Alpha alpha) {
    return launch<1>(job, scatter_add<Number>{static_cast<Number>(alpha)});
}

dp_status launch_add(const dp_index_job *job) {
    switch (job->iter.operands[DP_OPERAND_VALUES].dtype) {
    case DP_I32: return launch_add_as<unsigned>(job, job->alpha.i64);
    case DP_I64: return launch_add_as<unsigned long long>(job, job->alpha.i64);
    case DP_F32: return launch_add_as<float>(job, job->alpha.f32);
    default: return launch_add_as<double>(job, job->alpha.f64);
    }
}

} // namespace

dp_status gather_scatter_cuda(const dp_index_job *job) {
    switch (job->action) {
    case DP_INDEX_CHECK: return DP_OK; /* see Note [Deferred faults] */
    case DP_INDEX_GATHER: return launch_copy<gather>(job);
    case DP_INDEX_SCATTER: return launch_copy<scatter>(job);
    default: return launch_add(job);
    }
}
