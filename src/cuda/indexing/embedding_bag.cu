/* embedding_bag. A thread takes one vector of a bag's result, and walks the bag. */
#include "ops/indexing/embedding_bag.h"

#include "cuda/runtime/device_errors.h"
#include "ops_kernels.h"
#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

using namespace dp_gpu;

constexpr int block_size = 128, width = 4;

struct bags {
    dp_bag_job job;
    fast_divider vectors; /* in a row; at least one, since even rows without columns are counted */
    dp_cuda_bounds rows, offsets;

    /* Whether the bag's offsets are in order, and within the indices. */
    __device__ bool check_offsets(int64_t bag, int64_t begin, int64_t end) const {
        dp_cuda_bounds starts = offsets;
        if (!dp_cuda_check_index(offsets, end)) return false;
        starts.size = bag == 0 ? 1 : end + 1;
        return dp_cuda_check_index(starts, begin);
    }

    /* The threads of a bag share this work. The last bag's also mark the indices after it. */
    __device__ void number_indices(int64_t bag, int64_t begin, int64_t end, int64_t vector) const {
        const int64_t last = bag + 1 == job.bag_count ? job.index_count : end;
        for (int64_t at = begin + vector; at < last; at += vectors.value)
            job.offset2bag[at] = at < end ? bag : job.bag_count;
    }
};

template <typename Element, bool is_max>
__global__ void __launch_bounds__(block_size) reduce_bags(const __grid_constant__ bags work) {
    using Number = compute_t<Element>;
    using vector_type = aligned_vector<Element, width>;
    pdl_wait();
    const dp_bag_job &job = work.job;
    const int64_t bag = work.vectors.divide(thread_index());
    if (bag >= job.bag_count) return;
    const int64_t vector = thread_index() - bag * work.vectors.value, column = vector * width;
    const int count = static_cast<int>(dp_min_i64(job.width - column, width));
    int64_t begin = job.offsets[bag], end = dp_bag_end(&job, bag);
    if (work.check_offsets(bag, begin, end)) work.number_indices(bag, begin, end, vector);
    else begin = end = 0;

    Number totals[width] = {};
    int64_t winners[width] = {-1, -1, -1, -1}, size = 0;
    for (int64_t at = begin; at < end; at++) {
        const int64_t index = job.indices[at];
        if (!dp_cuda_check_index(work.rows, index) || index == job.padding_idx) continue;
        size++;
        if (count == 0) continue;
        const vector_type row =
            vector_type::load(job.weight + index * job.row_stride + column * job.column_stride,
                              job.column_stride, count);
        const Number scale =
            job.scales ? static_cast<Number>(reinterpret_cast<const Element *>(job.scales)[at]) : 1;
#pragma unroll
        for (int j = 0; j < width; j++) {
            const auto value = static_cast<Number>(row.elements[j]);
            if constexpr (!is_max) {
                totals[j] += scale * value;
            } else if (size == 1 || DP_EXCEEDS(value, totals[j])) {
                totals[j] = value;
                winners[j] = index;
            }
        }
    }

    if (vector == 0) job.bag_size[bag] = size;
    const int64_t first = bag * job.width + column;
    const auto divisor = static_cast<Number>(job.mode == DP_BAG_MEAN && size > 0 ? size : 1);
    vector_type result;
#pragma unroll
    for (int j = 0; j < width; j++) {
        result.elements[j] = Element(totals[j] / divisor);
        if (is_max && j < count) job.max_indices[first + j] = winners[j];
    }
    result.store(job.output + first * sizeof(Element), sizeof(Element), count);
}

} // namespace

dp_status embedding_bag_cuda(const dp_bag_job *job) {
    constexpr const char *name = "aten::_embedding_bag";
    bags work = {*job, fast_divider::of(dp_max_i64(dp_divide_up(job->width, width), 1)), {}, {}};
    DP_TRY(dp_cuda_make_bounds(&work.rows, job->device, name, "indices", job->row_count));
    DP_TRY(dp_cuda_make_bounds(&work.offsets, job->device, name,
                               "offsets must ascend from 0 to at most the number of indices, but",
                               job->index_count + 1));
    const grid shape = grid_for(job->device, job->bag_count * work.vectors.value, block_size);
    return visit_floating(job->dtype, [&](auto element) {
        using Element = decltype(element);
        const auto kernel =
            job->mode == DP_BAG_MAX ? reduce_bags<Element, true> : reduce_bags<Element, false>;
        return DP_CUDA_CHECK(launch(kernel, shape.with_pdl(), work));
    });
}
