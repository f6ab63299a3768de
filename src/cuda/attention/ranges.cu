/* The pass over a mask that finds its rows' ranges; see Note [Key ranges]. */
#include "cuda/attention/kernels.h"
#include "cuda/common/block_reduce.cuh"
#include <libdispatch/internal/aligned_vector.cuh>
#include <math.h>

namespace {

using namespace dp_gpu;

struct tally {
    int first, end, neutral; /* the last counts the elements that leave a score as it is */
};

template <typename Element>
__global__ void __launch_bounds__(reduce_config::block_size)
    find_key_ranges(const __grid_constant__ dp_attention_job job, const int64_t rows,
                    const reduce_config config) {
    constexpr int width = vector_width<Element>;
    constexpr bool is_bool = std::is_same_v<Element, bool>;
    const int keys = config.row() < rows ? static_cast<int>(job.keys) : 0;
    const char *row = dp_mask_row(&job, dp_min_i64(config.row(), rows - 1));
    tally found = {INT32_MAX, 0, 0};
    pdl_wait();
    for (int key = config.thread_in_row() * width; key < keys;
         key += config.threads_per_row() * width) {
        const int count = min(keys - key, width);
        const auto vector =
            aligned_vector<Element>::load(row + key * job.mask.column, job.mask.column, count);
#pragma unroll
        for (int j = 0; j < width; j++) {
            const float element = vector.elements[j];
            if (j >= count || element == (is_bool ? 0 : -INFINITY)) continue;
            found = {min(found.first, key + j), key + j + 1,
                     found.neutral + (is_bool || element == 0)};
        }
    }
    found = config.block_reduce_to_first(found, [](tally a, tally b) {
        return tally{min(a.first, b.first), max(a.end, b.end), a.neutral + b.neutral};
    });
    const int first = min(found.first, found.end);
    if (keys && config.thread_in_row() == 0)
        job.ranges[config.row()] = {first, found.end, found.neutral < found.end - first};
}

template <typename Element> dp_status find_ranges(const dp_attention_job &job, int64_t rows) {
    const reduce_config config(rows, dp_divide_up(job.keys, vector_width<Element>), false);
    return DP_CUDA_CHECK(launch(find_key_ranges<Element>,
                                config.grid_for(job.device, rows).with_pdl(), job, rows, config));
}

} // namespace

dp_status dp_find_key_ranges_cuda(dp_attention_job *job) {
    const int64_t rows = dp_mask_row_count(job);
    const dp_tensor *ranges =
        dp_new_tensor(DP_INTS(rows, sizeof(dp_key_range)), DP_U8, job->device);
    DP_TRY(dp_status_of(ranges));
    job->ranges = reinterpret_cast<dp_key_range *>(ranges->impl->data);
    switch (job->mask.dtype) {
    case DP_BOOL: return find_ranges<bool>(*job, rows);
    case DP_F16: return find_ranges<f16>(*job, rows);
    case DP_BF16: return find_ranges<bf16>(*job, rows);
    default: return find_ranges<float>(*job, rows);
    }
}
