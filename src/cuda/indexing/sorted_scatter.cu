/* See Note [Sorted scatter]. A thread takes one vector of a slice. If its slice is the first of a
 * segment, the thread walks the segment. So that a long segment is not left to a few threads, an
 * earlier kernel reduces each aligned chunk of slices that lies wholly within a segment. */
#include "cuda/indexing/gather_scatter.cuh"

#include "ops_kernels.h"
#include <cub/device/device_radix_sort.cuh>
#include <libdispatch/internal/aligned_vector.cuh>

namespace {

using namespace dp_gpu;
using namespace dp_gpu::indexing;

constexpr int chunk_length = 128;

/* For each slice, the byte offsets of where it goes and of where it is. */
struct routes {
    uint64_t *targets;
    int64_t *sources;
    int64_t count;
    uint64_t nowhere; /* the target for a bad index: a power of 2 above all the others */
};

struct record_route {
    routes found;
    const char *values, *indexed;

    __device__ void operator()(strided_span value, strided_span element, int /* count */) const {
        found.targets[thread_index()] =
            element.data ? static_cast<uint64_t>(element.data - indexed) : found.nowhere;
        found.sources[thread_index()] = value.data - values;
    }
};

/* The lowest bit in which two targets can differ. */
int lowest_bit(const dp_index_job &starts, uint64_t nowhere) {
    uint64_t strides = nowhere;
    for (int dim = 0; dim < starts.iter.ndim; dim++)
        strides |= starts.iter.operands[DP_OPERAND_INDEXED].strides[dim];
    for (int i = 0; i < dp_index_count(&starts.iter); i++) strides |= starts.ranges[i].stride;
    return __builtin_ctzll(strides);
}

dp_status find_sorted_routes(const dp_index_job *job, routes *sorted) {
    dp_index_job starts = *job;
    starts.iter = dp_part_of_iter(&job->iter, false);
    const dp_device device = job->iter.device;
    const int64_t count = starts.iter.numel;
    const dp_tensor *buffers = dp_new_tensor(DP_INTS(4, count), DP_I64, device);
    DP_TRY(dp_status_of(buffers));
    auto *keys = reinterpret_cast<uint64_t *>(buffers->impl->data);
    auto *items = reinterpret_cast<int64_t *>(keys + 2 * count);
    const int top_bit = 64 - __builtin_clzll(static_cast<uint64_t>(dp_last_offset(&starts)) | 1);
    *sorted = {keys, items, count, uint64_t{1} << top_bit};
    DP_TRY(
        launch_pairs<1>(&starts, record_route{*sorted, job->iter.operands[DP_OPERAND_VALUES].data,
                                              job->iter.operands[DP_OPERAND_INDEXED].data}));
    if (count == 1) return DP_OK;

    cub::DoubleBuffer<uint64_t> targets(keys, keys + count);
    cub::DoubleBuffer<int64_t> sources(items, items + count);
    size_t bytes = 0;
    const auto sort = [&](void *workspace) {
        return DP_CUDA_CHECK(cub::DeviceRadixSort::SortPairs(
            workspace, bytes, targets, sources, count, lowest_bit(starts, sorted->nowhere),
            top_bit + 1, dp_cuda_stream(device)));
    };
    DP_TRY(sort(nullptr));
    const dp_tensor *workspace = dp_new_workspace(static_cast<int64_t>(bytes), device);
    DP_TRY(dp_status_of(workspace));
    DP_TRY(sort(workspace->impl->data));
    sorted->targets = targets.Current();
    sorted->sources = sources.Current();
    return DP_OK;
}

template <typename Element> struct segments {
    using Number = compute_t<Element>;
    static constexpr int width = std::is_integral_v<Element> ? 2 : vector_width<Element>;
    using calculator = offset_calculator<DP_OPERAND_INDEX, width>;
    using location = typename calculator::location;

    struct totals {
        Number numbers[width];
    };

    routes sorted;
    char *values, *indexed;
    calculator slice;
    fast_divider vectors; /* in a slice */
    totals *chunk_totals; /* for each vector of each chunk */
    dp_index_action action;
    Number alpha;

    __device__ totals load(const char *start, int operand, const location &place) const {
        const auto loaded = aligned_vector<Element, width>::load(
            start + place.offsets[operand], slice.strides[0][operand], place.count);
        totals widened;
#pragma unroll
        for (int j = 0; j < width; j++)
            widened.numbers[j] = static_cast<Number>(loaded.elements[j]);
        return widened;
    }

    __device__ totals load_values(int64_t at, const location &place) const {
        return load(values + sorted.sources[at], DP_OPERAND_VALUES, place);
    }

    __device__ void combine(totals &total, const totals &term, Number scale) const {
#pragma unroll
        for (int j = 0; j < width; j++) {
            Number &number = total.numbers[j];
            if constexpr (std::is_same_v<Number, float>)
                number = dp_combine_f32(action, number, term.numbers[j], scale);
            else if constexpr (std::is_same_v<Number, double>)
                number = dp_combine_f64(action, number, term.numbers[j], scale);
            else number = dp_combine_i64(action, number, term.numbers[j], scale);
        }
    }

    __device__ bool starts_whole_chunk(int64_t at) const {
        return at % chunk_length == 0 && at + chunk_length <= sorted.count &&
               sorted.targets[at] == sorted.targets[at + chunk_length - 1];
    }
};

template <typename Element>
__global__ void __launch_bounds__(block_size)
    reduce_chunks(const __grid_constant__ segments<Element> work) {
    pdl_wait();
    const int64_t chunk = work.vectors.divide(thread_index()), first = chunk * chunk_length;
    if (!work.starts_whole_chunk(first)) return;
    const auto place = work.slice.find(thread_index() - chunk * work.vectors.value);
    auto total = work.load_values(first, place);
#pragma unroll 4
    for (int i = 1; i < chunk_length; i++)
        work.combine(total, work.load_values(first + i, place), 1);
    work.chunk_totals[thread_index()] = total;
}

template <typename Element>
__global__ void __launch_bounds__(block_size)
    reduce_segments(const __grid_constant__ segments<Element> work) {
    pdl_wait();
    const routes &sorted = work.sorted;
    int64_t at = work.vectors.divide(thread_index());
    if (at >= sorted.count) return;
    const uint64_t target = sorted.targets[at];
    if (target == sorted.nowhere || (at > 0 && sorted.targets[at - 1] == target)) return;

    const int64_t vector = thread_index() - at * work.vectors.value;
    const auto place = work.slice.find(vector);
    auto total = work.load(work.indexed + target, DP_OPERAND_INDEXED, place);
    do {
        if (work.starts_whole_chunk(at)) {
            work.combine(total, work.chunk_totals[at / chunk_length * work.vectors.value + vector],
                         work.alpha);
            at += chunk_length;
        } else {
            work.combine(total, work.load_values(at++, place), work.alpha);
        }
    } while (at < sorted.count && sorted.targets[at] == target);

    aligned_vector<Element, segments<Element>::width> rounded;
#pragma unroll
    for (int j = 0; j < segments<Element>::width; j++)
        rounded.elements[j] = static_cast<Element>(total.numbers[j]);
    rounded.store(work.indexed + target + place.offsets[DP_OPERAND_INDEXED],
                  work.slice.strides[0][DP_OPERAND_INDEXED], place.count);
}

template <typename Element> dp_status reduce(const dp_index_job *job, const routes &sorted) {
    using work_type = segments<Element>;
    const dp_iter slice = dp_part_of_iter(&job->iter, true);
    work_type work = {};
    work.sorted = sorted;
    work.values = slice.operands[DP_OPERAND_VALUES].data;
    work.indexed = slice.operands[DP_OPERAND_INDEXED].data;
    work.slice = calculator_for<DP_OPERAND_INDEX, work_type::width>(slice);
    work.vectors = fast_divider::of(work.slice.vector_count);
    work.action = job->action;
    memcpy(&work.alpha, &job->alpha, sizeof work.alpha);

    if (const int64_t threads = sorted.count / chunk_length * work.vectors.value) {
        const dp_tensor *totals =
            dp_new_tensor(DP_INTS(threads, sizeof *work.chunk_totals), DP_U8, slice.device);
        DP_TRY(dp_status_of(totals));
        work.chunk_totals = reinterpret_cast<typename work_type::totals *>(totals->impl->data);
        DP_TRY(DP_CUDA_CHECK(launch(reduce_chunks<Element>,
                                    grid_for(slice.device, threads, block_size).with_pdl(), work)));
    }
    const grid shape = grid_for(slice.device, sorted.count * work.vectors.value, block_size);
    return DP_CUDA_CHECK(launch(reduce_segments<Element>, shape.with_pdl(), work));
}

} // namespace

dp_status dp_gpu::indexing::sorted_scatter(const dp_index_job *job) {
    routes sorted;
    DP_TRY(find_sorted_routes(job, &sorted));
    return visit_dtype(job->iter.operands[DP_OPERAND_VALUES].dtype,
                       [&](auto element) { return reduce<decltype(element)>(job, sorted); });
}
