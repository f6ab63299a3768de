/* nonzero. A warp takes a chunk of the mask, 32 elements at a time, and a warp vote tells each
 * thread how many of the elements before its own are set. */
#include "ops/indexing/nonzero.h"

#include "ops_kernels.h"
#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int warp_size = 32, block_size = 256;

/* Calls `visit(element, position)` for each element of the chunk that is set, where `position`
 * counts the set elements before it. Returns the number of set elements. */
template <typename Visitor>
__device__ int for_each_set(const dp_nonzero_mask &mask, int64_t chunk, Visitor visit) {
    const unsigned lane = threadIdx.x % warp_size;
    int count = 0;
    for (int first = 0; first < DP_NONZERO_CHUNK; first += warp_size) {
        const int64_t element = chunk * DP_NONZERO_CHUNK + first + lane;
        const bool is_set = element < mask.numel && mask.data[element];
        const unsigned votes = __ballot_sync(~0U, is_set);
        if (is_set) visit(element, count + __popc(votes & ((1U << lane) - 1)));
        count += __popc(votes);
    }
    return count;
}

__global__ void count_nonzero_kernel(const __grid_constant__ dp_nonzero_mask mask,
                                     int64_t *counts) {
    const int64_t chunk = dp_gpu::thread_index() / warp_size;
    if (chunk >= mask.chunk_count) return;
    const int count = for_each_set(mask, chunk, [](int64_t, int) {});
    if (threadIdx.x % warp_size == 0) counts[chunk] = count;
}

__global__ void write_indices_kernel(const __grid_constant__ dp_nonzero_mask mask,
                                     const int64_t *ends, int64_t *rows) {
    const int64_t chunk = dp_gpu::thread_index() / warp_size;
    if (chunk >= mask.chunk_count) return;
    const int64_t start = chunk ? ends[chunk - 1] : 0;
    if (start == ends[chunk]) return;
    for_each_set(mask, chunk, [&](int64_t element, int position) {
        dp_unravel_flat_index(&mask, element, rows + (start + position) * mask.ndim);
    });
}

} // namespace

dp_status nonzero_cuda(const dp_nonzero_job *job) {
    const dp_nonzero_mask &mask = job->mask;
    const dp_gpu::grid warps =
        dp_gpu::grid_for(mask.device, mask.chunk_count * warp_size, block_size);
    if (!job->rows)
        return DP_CUDA_CHECK(dp_gpu::launch(count_nonzero_kernel, warps, mask, job->counts));
    return DP_CUDA_CHECK(dp_gpu::launch(write_indices_kernel, warps, mask, job->counts, job->rows));
}
