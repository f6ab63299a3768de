/* sort and topk, by a segmented merge sort of keys; see Note [Sort keys].
 *
 * Each pass cuts every line into segments, sorts each segment, and keeps no more of a segment than
 * the length of the result. The first pass is a bitonic sort of tiles in shared memory, and is the
 * only pass for a short line. If few items are kept, as in topk, later passes run the same kernel
 * on the remaining candidates; otherwise they merge neighbouring runs. The pass that has one
 * segment for each line writes the results. */
#include "ops/sort/sort.h"

#include "ops_kernels.h"
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

using namespace dp_gpu;

constexpr int tile_bits = 11, tile_size = 1 << tile_bits, block_size = 512;

/* What is left of each line between passes: the keys, and the indices of their elements in the
 * line. */
template <typename Key> struct candidates {
    Key *keys; /* NULL for the input, and for the results */
    int64_t *indices;
    int64_t length;
};

template <typename Key> struct pass {
    dp_sort_job job;
    fast_divider inner;
    candidates<Key> from, to;
    int64_t segment_length; /* a line's last segment may be shorter */
    int64_t kept;           /* items of each segment */
    fast_divider segments;  /* in a line */
    int64_t segment_count;  /* in all */

    struct segment {
        int64_t line, number, start, length;
    };

    __device__ segment find(int64_t index) const {
        const int64_t line = segments.divide(index), number = index - line * segments.value;
        const int64_t start = number * segment_length;
        const int64_t length = dp_min_i64(from.length - start, segment_length);
        return {line, number, start, index < segment_count ? length : 0};
    }

    __device__ Key key(const segment &current, int64_t slot) const {
        if (from.keys) return from.keys[current.line * from.length + current.start + slot];
        return static_cast<Key>(
            dp_sort_key(job.order, element(current.line, current.start + slot)));
    }

    /* Writes the item at `slot` of a segment to `position` in the segment's sorted output. */
    __device__ void keep(const segment &current, int64_t slot, Key key, int64_t position) const {
        const int64_t source = current.start + slot;
        const int64_t index =
            from.keys ? from.indices[current.line * from.length + source] : source;
        if (to.keys) {
            const int64_t target = current.line * to.length + current.number * kept + position;
            to.keys[target] = key;
            to.indices[target] = index;
            return;
        }
        const int64_t target = offset(current.line, job.count, position);
        const uint64_t bits = element(current.line, index);
        job.indices[target] = index;
        switch (job.element_size) {
        case 1: reinterpret_cast<uint8_t *>(job.values)[target] = bits; break;
        case 2: reinterpret_cast<uint16_t *>(job.values)[target] = bits; break;
        case 4: reinterpret_cast<uint32_t *>(job.values)[target] = bits; break;
        default: reinterpret_cast<uint64_t *>(job.values)[target] = bits; break;
        }
    }

  private:
    /* The offset of an element in a tensor whose lines have the given `length`. */
    __device__ int64_t offset(int64_t line, int64_t length, int64_t index) const {
        const int64_t outer = inner.divide(line);
        return (outer * length + index) * inner.value + (line - outer * inner.value);
    }

    __device__ uint64_t element(int64_t line, int64_t index) const {
        const int64_t source = offset(line, job.lines.length, index);
        return dp_load_bits(job.input + source * job.element_size, job.element_size);
    }
};

/* The slot breaks ties between equal keys, which makes any sort of the items stable. */
template <typename Key> struct alignas(2 * sizeof(Key)) item {
    Key key;
    int slot;
};

template <typename Key> __device__ void compare_exchange(item<Key> &first, item<Key> &second) {
    const item<Key> a = first, b = second;
    if (a.key < b.key || (a.key == b.key && a.slot < b.slot)) return;
    first = b;
    second = a;
}

/* A bitonic sorting network, which puts the smallest 2^kept_bits items of each segment of
 * 2^segment_bits items at the start of the segment, in order. Once runs are longer than
 * 2^kept_bits, the network skips their tails. */
template <typename Key>
__device__ void bitonic_sort(item<Key> *items, int segment_bits, int kept_bits) {
    for (int bits = 1; bits <= segment_bits; bits++) {
        /* Comparing a run with the reverse of the next run leaves the smaller half of their items
         * in the first run. */
        const int run_bits = min(bits - 1, kept_bits), run = 1 << run_bits;
        for (int pair = threadIdx.x; pair < tile_size >> bits << run_bits; pair += block_size) {
            item<Key> *first = items + (pair >> run_bits << bits);
            const int slot = pair & (run - 1);
            compare_exchange(first[slot], first[(1 << (bits - 1)) + run - 1 - slot]);
        }
        __syncthreads();

        /* Each half is now a bitonic sequence. A bitonic merge, with halving strides, sorts it. */
        const int pair_bits = max(min(bits, kept_bits) - 1, 0);
        for (int stride = run / 2; stride > 0; stride /= 2) {
            for (int pair = threadIdx.x; pair < tile_size >> bits << pair_bits;
                 pair += block_size) {
                item<Key> *first = items + (pair >> pair_bits << bits);
                const int number = pair & ((1 << pair_bits) - 1);
                const int slot = 2 * number - (number & (stride - 1));
                compare_exchange(first[slot], first[slot + stride]);
            }
            __syncthreads();
        }
    }
}

/* A block sorts as many segments as fill a tile. Padding has the largest key and the last slots, so
 * it sorts last. */
template <typename Key>
__global__ void __launch_bounds__(block_size)
    sort_tiles(const __grid_constant__ pass<Key> work, int segment_bits, int kept_bits) {
    __shared__ item<Key> items[tile_size];
    const int64_t first_segment = int64_t{blockIdx.x} << (tile_bits - segment_bits);
    const int last_slot = (1 << segment_bits) - 1;
#pragma unroll
    for (int step = 0; step < tile_size; step += block_size) {
        const int i = step + threadIdx.x, slot = i & last_slot;
        const auto segment = work.find(first_segment + (i >> segment_bits));
        items[i] = {slot < segment.length ? work.key(segment, slot) : ~Key{0}, slot};
    }
    __syncthreads();
    bitonic_sort(items, segment_bits, kept_bits);
    for (int i = threadIdx.x; i < tile_size; i += block_size) {
        const int position = i & last_slot;
        if (position >= work.kept) continue;
        const auto segment = work.find(first_segment + (i >> segment_bits));
        if (position < segment.length) work.keep(segment, items[i].slot, items[i].key, position);
    }
}

/* A binary search for the first index in [low, high) that fails the test. Every later index must
 * fail the test too. */
template <typename Index, typename Test>
__device__ Index partition_point(Index low, Index high, Test test) {
    while (low < high) {
        const Index middle = low + (high - low) / 2;
        if (test(middle)) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* A merge-path merge. A segment is a left run and a right run, and a block writes one tile of the
 * merged output. The block first finds the range of each run that belongs in its tile. An item's
 * position is then its index in its own range, plus the number of items in the other range that
 * come before it. The left run wins ties. */
template <typename Key>
__global__ void __launch_bounds__(block_size)
    merge_runs(const __grid_constant__ pass<Key> work, const fast_divider tiles) {
    __shared__ Key keys[tile_size];
    /* How many outputs come from the left run, before this tile's start and before its end. */
    __shared__ int64_t from_left[2];
    const int64_t index = tiles.divide(blockIdx.x);
    const auto segment = work.find(index);
    const int64_t begin = (blockIdx.x - index * tiles.value) * tile_size;
    const int64_t end = dp_min_i64(begin + tile_size, dp_min_i64(segment.length, work.kept));
    if (begin >= end) return;

    const Key *runs = work.from.keys + segment.line * work.from.length + segment.start;
    const int64_t left = dp_min_i64(segment.length, work.segment_length / 2),
                  right = segment.length - left;
    if (threadIdx.x < 2) {
        const int64_t diagonal = threadIdx.x ? end : begin;
        from_left[threadIdx.x] =
            partition_point(dp_max_i64(diagonal - right, 0), dp_min_i64(diagonal, left),
                            [=](int64_t i) { return runs[i] <= runs[left + diagonal - 1 - i]; });
    }
    __syncthreads();

    const int count = static_cast<int>(end - begin);
    const int lefts = static_cast<int>(from_left[1] - from_left[0]);
    const auto slot_of = [&](int i) {
        return i < lefts ? from_left[0] + i : left + (begin - from_left[0]) + (i - lefts);
    };
    for (int i = threadIdx.x; i < count; i += block_size) keys[i] = runs[slot_of(i)];
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += block_size) {
        const Key key = keys[i];
        const int other = i < lefts
                              ? partition_point(lefts, count, [&](int j) { return keys[j] < key; })
                              : partition_point(0, lefts, [&](int j) { return keys[j] <= key; });
        work.keep(segment, slot_of(i), key, begin + i + other - lefts);
    }
}

/* The base-2 logarithm of `count`, rounded up, and at most `tile_bits`. */
int ceil_log2(int64_t count) {
    int bits = 0;
    while (bits < tile_bits && int64_t{1} << bits < count) bits++;
    return bits;
}

template <typename Key> dp_status launch_pass(const pass<Key> &work, bool merges) {
    const dp_device device = work.job.device;
    if (merges) {
        const int64_t tiles = dp_divide_up(work.kept, tile_size);
        return DP_CUDA_CHECK(launch(merge_runs<Key>,
                                    {device, work.segment_count * tiles, block_size}, work,
                                    fast_divider::of(tiles)));
    }
    const int64_t blocks = dp_divide_up(work.segment_count, tile_size / work.segment_length);
    return DP_CUDA_CHECK(launch(sort_tiles<Key>, {device, blocks, block_size}, work,
                                ceil_log2(work.segment_length), ceil_log2(work.kept)));
}

template <typename Key> dp_status sort_by(const dp_sort_job *job) {
    const int64_t lines = job->lines.outer * job->lines.inner;
    pass<Key> work = {};
    work.job = *job;
    work.inner = fast_divider::of(job->lines.inner);
    work.from.length = job->lines.length;
    for (dp_tensor *source = nullptr;;) {
        const int64_t length = work.from.length;
        const bool merges = source && job->count > tile_size / 4;
        work.segment_length = merges ? 2 * work.kept : int64_t{1} << ceil_log2(length);
        work.kept = dp_min_i64(work.segment_length, job->count);
        work.segments = fast_divider::of(dp_divide_up(length, work.segment_length));
        work.segment_count = lines * work.segments.value;
        work.to = {};
        if (work.segments.value == 1) return launch_pass(work, merges);

        work.to.length = length / work.segment_length * work.kept +
                         dp_min_i64(length % work.segment_length, work.kept);
        dp_tensor *target = dp_new_tensor(
            DP_INTS(lines, work.to.length, sizeof(int64_t) + sizeof(Key)), DP_U8, job->device);
        DP_TRY(dp_status_of(target));
        work.to.indices = reinterpret_cast<int64_t *>(target->impl->data);
        work.to.keys = reinterpret_cast<Key *>(work.to.indices + lines * work.to.length);
        DP_TRY(launch_pass(work, merges));
        dp_release(source);
        source = target;
        work.from = work.to;
    }
}

} // namespace

dp_status sort_cuda(const dp_sort_job *job) {
    return job->element_size == 8 ? sort_by<uint64_t>(job) : sort_by<uint32_t>(job);
}
