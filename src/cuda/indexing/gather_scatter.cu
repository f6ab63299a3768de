/* Gather and scatter; see Note [Gather and scatter]. If a whole row has one index, a thread moves a
 * vector of the row. Otherwise a thread moves one element. */
#include "cuda/indexing/gather_scatter.cuh"

#include "cuda/common/bits.cuh"
#include "ops_kernels.h"
#include <libdispatch/internal/aligned_vector.cuh>

namespace {

using namespace dp_gpu::indexing;

struct locate {
    const char *base;
    int64_t element_size;

    __device__ void operator()(strided_span value, strided_span indexed, int /* count */) const {
        *reinterpret_cast<int64_t *>(value.data) =
            indexed.data ? (indexed.data - base) / element_size : INT64_MIN;
    }
};

dp_status launch_locate(const dp_index_job *job) {
    const dp_operand &indexed = job->iter.operands[DP_OPERAND_INDEXED];
    return launch_with<DP_MAX_INDICES, 1>(job,
                                          locate{indexed.data, dp_element_size(indexed.dtype)});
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
    return dp_gpu::visit_bits(job->iter.operands[DP_OPERAND_VALUES].dtype, [=](auto bits) {
        using Bits = decltype(bits);
        constexpr int width = dp_gpu::vector_width<Bits>;
        if (dp_is_slice_dim(&job->iter, 0)) return launch_pairs<width>(job, Action<Bits, width>());
        return launch_pairs<1>(job, Action<Bits, 1>());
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
    return launch_pairs<1>(job, scatter_add<Number>{static_cast<Number>(alpha)});
}

dp_status launch_add(const dp_index_job *job) {
    const dp_dtype dtype = job->iter.operands[DP_OPERAND_VALUES].dtype;
    if (job->is_deterministic && dp_is_floating(dtype)) return sorted_scatter(job);
    switch (dtype) {
    case DP_I32: return launch_add_as<unsigned>(job, job->alpha.i64);
    case DP_I64: return launch_add_as<unsigned long long>(job, job->alpha.i64);
    case DP_F32: return launch_add_as<float>(job, job->alpha.f32);
    case DP_F64: return launch_add_as<double>(job, job->alpha.f64);
    default: return sorted_scatter(job);
    }
}

} // namespace

dp_status gather_scatter_cuda(const dp_index_job *job) {
    switch (job->action) {
    case DP_INDEX_CHECK: return DP_OK; /* see Note [Deferred faults] */
    case DP_INDEX_LOCATE: return launch_locate(job);
    case DP_INDEX_GATHER: return launch_copy<gather>(job);
    case DP_INDEX_SCATTER: return launch_copy<scatter>(job);
    case DP_INDEX_ADD: return launch_add(job);
    default: return sorted_scatter(job);
    }
}
