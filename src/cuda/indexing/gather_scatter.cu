/* Gathering and scattering; see Note [Lookups]. Where a row has one index, a thread moves a whole
 * pack of it; elsewhere, one element. */
#include "ops/indexing/gather_scatter.h"

#include "cuda/common/bits.cuh"
#include "cuda/runtime/device_errors.h"
#include "ops_kernels.h"
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int block_size = 256;

/* A pack of values or of entries, where it lies in memory. */
struct span {
    char *data;
    int64_t stride;
};

template <int width> struct operands {
    using walk = dp_gpu::walk<DP_INDEX_OPERAND_COUNT, width>;

    char *values, *index, *table;
    walk layout;
    int64_t stride;
    dp_cuda_bounds bounds;
};

/* `action(values, entries, count)` gets no entries for a bad index. */
template <int width, typename Action>
__global__ void __launch_bounds__(block_size)
    look_up(const __grid_constant__ operands<width> all, const Action action) {
    dp_gpu::await_earlier_kernel();
    if (dp_gpu::thread_index() >= all.layout.pack_count) return;
    const auto place = all.layout.find(dp_gpu::thread_index());
    const int64_t *strides = all.layout.strides[0];
    const auto index =
        *reinterpret_cast<const int64_t *>(all.index + place.offsets[DP_OPERAND_INDEX]);
    span entries = {nullptr, strides[DP_OPERAND_INDEXED]};
    if (dp_cuda_check_index(all.bounds, index))
        entries.data = all.table + place.offsets[DP_OPERAND_INDEXED] + index * all.stride;
    action(span{all.values + place.offsets[DP_OPERAND_VALUES], strides[DP_OPERAND_VALUES]}, entries,
           place.count);
}

template <int width, typename Action> dp_status launch(const dp_index_job *lookup, Action action) {
    const dp_iter &iter = lookup->iter;
    const auto stride_of = [&](int operand, int dim) {
        return iter.operands[operand].strides[dim];
    };
    operands<width> all = {iter.operands[DP_OPERAND_VALUES].data,
                           iter.operands[DP_OPERAND_INDEX].data,
                           iter.operands[DP_OPERAND_INDEXED].data,
                           operands<width>::walk::over(iter.ndim, iter.sizes, stride_of),
                           lookup->stride,
                           {}};
    DP_TRY(dp_cuda_make_bounds(&all.bounds, iter.device, lookup->op_name, lookup->argument,
                               lookup->size));
    const dp_gpu::grid shape = dp_gpu::grid_for(iter.device, all.layout.pack_count, block_size);
    return DP_CUDA_CHECK(dp_gpu::launch(look_up<width, Action>,
                                        shape.starting(dp_gpu::kernel_start::early), all, action));
}

template <typename Bits, int width> struct read_entries {
    __device__ void operator()(span values, span entries, int count) const {
        using pack = dp_gpu::pack<Bits, width>;
        const pack found = entries.data ? pack::load(entries.data, entries.stride, count) : pack{};
        found.store(values.data, values.stride, count);
    }
};

template <typename Bits, int width> struct write_entries {
    __device__ void operator()(span values, span entries, int count) const {
        if (!entries.data) return;
        dp_gpu::pack<Bits, width>::load(values.data, values.stride, count)
            .store(entries.data, entries.stride, count);
    }
};

template <template <typename, int> typename Action> dp_status move(const dp_index_job *lookup) {
    const dp_operand *operands = lookup->iter.operands;
    return dp_gpu::visit_bits(operands[DP_OPERAND_VALUES].dtype, [=](auto bits) {
        using Bits = decltype(bits);
        constexpr int width = dp_gpu::pack_width<Bits>;
        if (operands[DP_OPERAND_INDEX].strides[0] == 0)
            return launch<width>(lookup, Action<Bits, width>());
        return launch<1>(lookup, Action<Bits, 1>());
    });
}

/* Takes one element, so that a warp's additions to a row fall in one cache line. */
template <typename Number> struct add_to_entry {
    Number alpha;

    __device__ void operator()(span value, span entry, int /* count */) const {
        if (!entry.data) return;
        atomicAdd(reinterpret_cast<Number *>(entry.data),
                  alpha * *reinterpret_cast<const Number *>(value.data));
    }
};

template <typename Number, typename Alpha>
dp_status add_as(const dp_index_job *lookup, Alpha alpha) {
    return launch<1>(lookup, add_to_entry<Number>{static_cast<Number>(alpha)});
}

dp_status add(const dp_index_job *lookup) {
    switch (lookup->iter.operands[DP_OPERAND_VALUES].dtype) {
    case DP_I32: return add_as<unsigned>(lookup, lookup->alpha.i64);
    case DP_I64: return add_as<unsigned long long>(lookup, lookup->alpha.i64);
    case DP_F32: return add_as<float>(lookup, lookup->alpha.f32);
    default: return add_as<double>(lookup, lookup->alpha.f64);
    }
}

} // namespace

dp_status gather_scatter_cuda(const dp_index_job *job) {
    switch (job->action) {
    case DP_INDEX_CHECK: return DP_OK; /* see Note [Deferred faults] */
    case DP_INDEX_GATHER: return move<read_entries>(job);
    case DP_INDEX_SCATTER: return move<write_entries>(job);
    default: return add(job);
    }
}
