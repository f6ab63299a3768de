/* copy_ and fill_. */
#include "cuda/common/bits.cuh"
#include "ops/copy/fill.h"
#include "ops_kernels.h"
#include <libdispatch/internal/elementwise.cuh>

namespace {

struct identity {
    template <typename Value> __device__ Value operator()(const Value *inputs) const {
        return inputs[0];
    }
};

template <typename Bits> struct constant {
    Bits bits;

    __device__ Bits operator()(const Bits *) const {
        return bits;
    }
};

/* Casts between float32 and a 16-bit float, which mixed precision does at every step. */
template <typename Half> dp_status cast_vectorized(const dp_iter *iter) {
    if (iter->operands[0].dtype == DP_F32)
        return dp_gpu::launch_vectorized_elementwise<float, Half, 1>(iter, identity());
    return dp_gpu::launch_vectorized_elementwise<Half, float, 1>(iter, identity());
}

/* The source is cast through its compute type, which holds it exactly. */
dp_status cast(const dp_iter *iter) {
    const dp_dtypes both =
        DP_DTYPE_BIT(iter->operands[0].dtype) | DP_DTYPE_BIT(iter->operands[1].dtype);
    const dp_dtypes other = both ^ DP_DTYPE_BIT(DP_F32);
    if (other == DP_DTYPE_BIT(DP_F16)) return cast_vectorized<dp_gpu::f16>(iter);
    if (other == DP_DTYPE_BIT(DP_BF16)) return cast_vectorized<dp_gpu::bf16>(iter);
    switch (dp_compute_dtype(iter->operands[1].dtype)) {
    case DP_F32: return dp_gpu::launch_casting_elementwise<float, 1>(iter, identity());
    case DP_F64: return dp_gpu::launch_casting_elementwise<double, 1>(iter, identity());
    default: return dp_gpu::launch_casting_elementwise<int64_t, 1>(iter, identity());
    }
}

} // namespace

/* Equal dtypes are copied bit for bit. */
dp_status copy_cuda(const dp_iter *iter) {
    const dp_operand &to = iter->operands[0], &from = iter->operands[1];
    if (to.dtype != from.dtype) return cast(iter);
    /* cudaMemcpyAsync is fast at any alignment, but takes longer to start than a kernel. */
    constexpr size_t long_copy = 1 << 20;
    const auto bytes = static_cast<size_t>(iter->numel * dp_element_size(to.dtype));
    if (bytes >= long_copy && dp_iter_is_contiguous(iter))
        return DP_CUDA_CHECK(cudaMemcpyAsync(to.data, from.data, bytes, cudaMemcpyDeviceToDevice,
                                             dp_cuda_stream(iter->device)));
    return dp_gpu::visit_bits(to.dtype, [=](auto bits) {
        using Bits = decltype(bits);
        return dp_gpu::launch_vectorized_elementwise<Bits, Bits, 1>(iter, identity());
    });
}

dp_status fill_cuda(const dp_fill_job *job) {
    const dp_iter *iter = &job->iter;
    return dp_gpu::visit_bits(iter->operands[0].dtype, [&](auto bits) {
        using Bits = decltype(bits);
        memcpy(&bits, &job->element, sizeof bits);
        return dp_gpu::launch_vectorized_elementwise<Bits, Bits, 0>(iter, constant<Bits>{bits});
    });
}
