/* tril_ and triu_. */
#include "cuda/common/bits.cuh"
#include "ops_kernels.h"
#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int block_size = 256;

/* The offset calculator gives an element's diagonal too, as an operand with a stride of 1 for each
 * column and -1 for each row. */
enum { OFFSET, DIAGONAL };
template <typename Bits>
using calculator_for = dp_gpu::offset_calculator<2, dp_gpu::vector_width<Bits>>;

/* A thread zeroes the elements of its vector that lie on the diagonals from `first` to `last`; see
 * Note [Vectorised loads]. */
template <typename Bits>
__global__ void __launch_bounds__(block_size)
    zero_diagonals_kernel(char *data, const __grid_constant__ calculator_for<Bits> calculator,
                          int64_t first, int64_t last) {
    if (dp_gpu::thread_index() >= calculator.vector_count) return;
    const auto location = calculator.find(dp_gpu::thread_index());
    const int64_t diagonal = location.offsets[DIAGONAL], stride = calculator.strides[0][OFFSET];
    const int64_t start = dp_max_i64(first - diagonal, 0);
    const int64_t end = dp_min_i64(last - diagonal + 1, location.count);
    if (start >= end) return;
    dp_gpu::aligned_vector<Bits>{}.store(data + location.offsets[OFFSET] + start * stride, stride,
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
        const auto calculator = calculator_for<Bits>::make(ndim, sizes, stride_of);
        const dp_gpu::grid shape =
            dp_gpu::grid_for(matrices->device, calculator.vector_count, block_size);
        return DP_CUDA_CHECK(dp_gpu::launch(zero_diagonals_kernel<Bits>, shape, matrices->data,
                                            calculator, first, last));
    });
}
