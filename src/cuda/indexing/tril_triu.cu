/* tril_ and triu_. */
#include "cuda/common/bits.cuh"
#include "ops_kernels.h"
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int block_size = 256;

/* An element's diagonal is an offset like any other: 1 for each column, and -1 for each row. */
enum { OFFSET, DIAGONAL };
template <typename Bits> using walk = dp_gpu::walk<2, dp_gpu::pack_width<Bits>>;

/* A thread clears the part of its pack that is in the band; see Note [Packs]. */
template <typename Bits>
__global__ void __launch_bounds__(block_size)
    clear_band(char *data, const __grid_constant__ walk<Bits> layout, int64_t first, int64_t last) {
    if (dp_gpu::thread_index() >= layout.pack_count) return;
    const auto place = layout.find(dp_gpu::thread_index());
    const int64_t diagonal = place.offsets[DIAGONAL], stride = layout.strides[0][OFFSET];
    const int64_t start = dp_max_i64(first - diagonal, 0);
    const int64_t end = dp_min_i64(last - diagonal + 1, place.count);
    if (start >= end) return;
    dp_gpu::pack<Bits>{}.store(data + place.offsets[OFFSET] + start * stride, stride,
                               static_cast<int>(end - start));
}

} // namespace

dp_status zero_diagonals_cuda(dp_tensor *self, int64_t first, int64_t last) {
    const dp_impl *matrices = self->impl;
    const int ndim = matrices->ndim;
    int64_t sizes[DP_MAX_DIMS] = {};
    const int64_t diagonal_strides[DP_MAX_DIMS] = {1, -1};
    for (int dim = 0; dim < ndim; dim++) sizes[dim] = matrices->sizes[ndim - 1 - dim];
    const auto stride_of = [&](int operand, int dim) {
        if (operand == DIAGONAL) return diagonal_strides[dim];
        return sizes[dim] == 1
                   ? 0
                   : matrices->strides[ndim - 1 - dim] * dp_element_size(matrices->dtype);
    };
    return dp_gpu::visit_bits(matrices->dtype, [&](auto bits) {
        using Bits = decltype(bits);
        const auto layout = walk<Bits>::over(ndim, sizes, stride_of);
        const dp_gpu::grid shape =
            dp_gpu::grid_for(matrices->device, layout.pack_count, block_size);
        return DP_CUDA_CHECK(
            dp_gpu::launch(clear_band<Bits>, shape, matrices->data, layout, first, last));
    });
}
