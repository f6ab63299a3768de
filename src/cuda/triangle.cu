/* tril_ and triu_. */
#include "ops/triangle.h"

#include "cuda/bits.cuh"
#include "ops_kernels.h"
#include <libdispatch/kernel/launch.cuh>
#include <libdispatch/kernel/walk.cuh>

namespace {

constexpr int block_size = 256;

/* An element's diagonal is an offset like any other: 1 for each column, and -1 for each row. */
enum { OFFSET, DIAGONAL };
using walk = dp_gpu::walk<2, 1>;

template <typename Bits>
__global__ void __launch_bounds__(block_size)
    clear_band(Bits *data, const __grid_constant__ walk layout, int64_t first, int64_t last) {
    if (dp_gpu::thread_index() >= layout.pack_count) return;
    const auto place = layout.find(dp_gpu::thread_index());
    const int64_t diagonal = place.offsets[DIAGONAL];
    if (diagonal >= first && diagonal <= last) data[place.offsets[OFFSET]] = 0;
}

dp_status clear(const dp_impl *matrices, int64_t first, int64_t last) {
    const int ndim = matrices->ndim;
    int64_t sizes[DP_MAX_DIMS] = {};
    const int64_t diagonal_strides[DP_MAX_DIMS] = {1, -1};
    for (int dim = 0; dim < ndim; dim++) sizes[dim] = matrices->sizes[ndim - 1 - dim];
    const walk layout = walk::over(ndim, sizes, [&](int operand, int dim) {
        return operand == OFFSET ? matrices->strides[ndim - 1 - dim] : diagonal_strides[dim];
    });
    const dp_gpu::grid shape = dp_gpu::grid_for(matrices->device, matrices->numel, block_size);
    return dp_gpu::visit_bits(matrices->dtype, [&](auto bits) {
        using Bits = decltype(bits);
        auto *data = reinterpret_cast<Bits *>(matrices->data);
        return DP_CUDA_CHECK(dp_gpu::launch(clear_band<Bits>, shape, data, layout, first, last));
    });
}

} // namespace

dp_tensor *tril_cuda(dp_tensor *self, int64_t diagonal) {
    return dp_run_tril(self, diagonal, clear);
}

dp_tensor *triu_cuda(dp_tensor *self, int64_t diagonal) {
    return dp_run_triu(self, diagonal, clear);
}
