/* sort and topk, by a merge sort of keys; see Note [Sort keys].
 *
 * Each pass cuts every line into groups, orders each group, and keeps only as much of it as the
 * result is long. The first pass sorts tiles in shared memory, and is the only one for a short
 * line. Where it keeps little, as topk does, the same pass thins out the survivors; otherwise
 * neighbouring runs are merged. The pass with one group to a line writes the results. */
#include "ops/sort/sort.h"

#include "ops_kernels.h"
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace {

using namespace dp_gpu;

constexpr int tile_bits = 11, tile_size = 1 << tile_bits, block_size = 512;

/* What is left of each line between passes: keys, and where in the line their elements are. */
template <typename Key> struct survivors {
    Key *keys; /* NULL for the input, and for the results */
    int64_t *indices;
    int64_t length;
};

template <typename Key> struct pass {
    dp_sort_job job;
    divisor inner;
    survivors<Key> from, to;
    int64_t group_length, kept; /* of a group; the last one of a line may be shorter */
    divisor groups;             /* in a line */
    int64_t group_count;        /* in all */

    struct group {
        int64_t line, number, start, length;
    };

    __device__ group find(int64_t index) const {
        const int64_t line = groups.quotient(index), number = index - line * groups.value;
        const int64_t start = number * group_length;
        const int64_t length = dp_min_i64(from.length - start, group_length);
        return {line, number, start, index < group_count ? length : 0};
    }

    __device__ Key key(const group &its, int64_t place) const {
        if (from.keys) return from.keys[its.line * from.length + its.start + place];
        return static_cast<Key>(dp_sort_key(job.order, element(its.line, its.start + place)));
    }

    /* Makes what is at `place` in a group the one of that `rank` among its survivors. */
    __device__ void keep(const group &its, int64_t place, Key key, int64_t rank) const {
        const int64_t source = its.start + place;
        const int64_t index = from.keys ? from.indices[its.line * from.length + source] : source;
        if (to.keys) {
            const int64_t target = its.line * to.length + its.number * kept + rank;
            to.keys[target] = key;
            to.indices[target] = index;
            return;
        }
        const int64_t target = offset(its.line, job.count, rank);
        const uint64_t bits = element(its.line, index);
        job.indices[target] = index;
        switch (job.element_size) {
        case 1: reinterpret_cast<uint8_t *>(job.values)[target] = bits; break;
        case 2: reinterpret_cast<uint16_t *>(job.values)[target] = bits; break;
        case 4: reinterpret_cast<uint32_t *>(job.values)[target] = bits; break;
        default: reinterpret_cast<uint64_t *>(job.values)[target] = bits; break;
        }
    }

  private:
    /* In a tensor whose lines have that `length`. */
    __device__ int64_t offset(int64_t line, int64_t length, int64_t index) const {
        const int64_t slab = inner.quotient(line);
        return (slab * length + index) * inner.value + (line - slab * inner.value);
    }

    __device__ uint64_t element(int64_t line, int64_t index) const {
        const int64_t source = offset(line, job.lines.length, index);
        switch (job.element_size) {
        case 1: return reinterpret_cast<const uint8_t *>(job.input)[source];
        case 2: return reinterpret_cast<const uint16_t *>(job.input)[source];
        case 4: return reinterpret_cast<const uint32_t *>(job.input)[source];
        default: return reinterpret_cast<const uint64_t *>(job.input)[source];
        }
    }
};

/* No two items of a group are equal, which makes any sort of them stable. */
template <typename Key> struct alignas(2 * sizeof(Key)) item {
    Key key;
    int place;
};

template <typename Key> __device__ void put_in_order(item<Key> &first, item<Key> &second) {
    const item<Key> a = first, b = second;
    if (a.key < b.key || (a.key == b.key && a.place < b.place)) return;
    first = b;
    second = a;
}

/* A bitonic network, which puts the least 2^kept_bits items of each group of 2^group_bits at its
 * start, in order. Once runs are longer than that, it spends nothing on the rest of them. */
template <typename Key>
__device__ void sort_groups(item<Key> *items, int group_bits, int kept_bits) {
    for (int bits = 1; bits <= group_bits; bits++) {
        /* Comparing one run with the mirror image of the next leaves the lesser half in the first.
         */
        const int run_bits = min(bits - 1, kept_bits), run = 1 << run_bits;
        for (int pair = threadIdx.x; pair < tile_size >> bits << run_bits; pair += block_size) {
            item<Key> *first = items + (pair >> run_bits << bits);
            const int place = pair & (run - 1);
            put_in_order(first[place], first[(1 << (bits - 1)) + run - 1 - place]);
        }
        __syncthreads();

        /* Each half now rises and then falls, and halving strides put such a sequence in order. */
        const int pair_bits = max(min(bits, kept_bits) - 1, 0);
        for (int stride = run / 2; stride > 0; stride /= 2) {
            for (int pair = threadIdx.x; pair < tile_size >> bits << pair_bits;
                 pair += block_size) {
                item<Key> *first = items + (pair >> pair_bits << bits);
                const int number = pair & ((1 << pair_bits) - 1);
                const int place = 2 * number - (number & (stride - 1));
                put_in_order(first[place], first[place + stride]);
            }
            __syncthreads();
        }
    }
}

/* A block takes as many groups as fill a tile. Padding sorts last, by its place if not its key. */
template <typename Key>
__global__ void __launch_bounds__(block_size)
    sort_tiles(const __grid_constant__ pass<Key> work, int group_bits, int kept_bits) {
    __shared__ item<Key> items[tile_size];
    const int64_t first_group = int64_t{blockIdx.x} << (tile_bits - group_bits);
    const int last_place = (1 << group_bits) - 1;
#pragma unroll
    for (int step = 0; step < tile_size; step += block_size) {
        const int i = step + threadIdx.x, place = i & last_place;
        const auto group = work.find(first_group + (i >> group_bits));
        items[i] = {place < group.length ? work.key(group, place) : ~Key{0}, place};
    }
    __syncthreads();
    sort_groups(items, group_bits, kept_bits);
    for (int i = threadIdx.x; i < tile_size; i += block_size) {
        const int rank = i & last_place;
        if (rank >= work.kept) continue;
        const auto group = work.find(first_group + (i >> group_bits));
        if (rank < group.length) work.keep(group, items[i].place, items[i].key, rank);
    }
}

/* The first number from `low` up to `high` that fails the test, which no later one passes. */
template <typename Index, typename Test>
__device__ Index first_to_fail(Index low, Index high, Test test) {
    while (low < high) {
        const Index middle = low + (high - low) / 2;
        if (test(middle)) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* A group is a left and a right run, and a block makes one tile of their merger. It finds the
 * stretch of each run that goes there; an item's rank is then its place in its own stretch, plus
 * the number in the other that come before it. The left run wins ties. */
template <typename Key>
__global__ void __launch_bounds__(block_size)
    merge_runs(const __grid_constant__ pass<Key> work, const divisor tiles) {
    __shared__ Key keys[tile_size];
    __shared__ int64_t from_left[2]; /* of the ranks below this tile's first, and below its end */
    const int64_t index = tiles.quotient(blockIdx.x);
    const auto group = work.find(index);
    const int64_t begin = (blockIdx.x - index * tiles.value) * tile_size;
    const int64_t end = dp_min_i64(begin + tile_size, dp_min_i64(group.length, work.kept));
    if (begin >= end) return;

    const Key *runs = work.from.keys + group.line * work.from.length + group.start;
    const int64_t left = dp_min_i64(group.length, work.group_length / 2),
                  right = group.length - left;
    if (threadIdx.x < 2) {
        const int64_t ranks = threadIdx.x ? end : begin;
        from_left[threadIdx.x] =
            first_to_fail(dp_max_i64(ranks - right, 0), dp_min_i64(ranks, left),
                          [=](int64_t i) { return runs[i] <= runs[left + ranks - 1 - i]; });
    }
    __syncthreads();

    const int count = static_cast<int>(end - begin);
    const int lefts = static_cast<int>(from_left[1] - from_left[0]);
    const auto place_of = [&](int i) {
        return i < lefts ? from_left[0] + i : left + (begin - from_left[0]) + (i - lefts);
    };
    for (int i = threadIdx.x; i < count; i += block_size) keys[i] = runs[place_of(i)];
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += block_size) {
        const Key key = keys[i];
        const int other = i < lefts
                              ? first_to_fail(lefts, count, [&](int j) { return keys[j] < key; })
                              : first_to_fail(0, lefts, [&](int j) { return keys[j] <= key; });
        work.keep(group, place_of(i), key, begin + i + other - lefts);
    }
}

/* The least power of two that covers `count`, as an exponent, and no more than a tile. */
int bits_for(int64_t count) {
    int bits = 0;
    while (bits < tile_bits && int64_t{1} << bits < count) bits++;
    return bits;
}

template <typename Key> dp_status launch_pass(const pass<Key> &work, bool merges) {
    const dp_device device = work.job.device;
    if (merges) {
        const int64_t tiles = dp_divide_up(work.kept, tile_size);
        return DP_CUDA_CHECK(launch(merge_runs<Key>, {device, work.group_count * tiles, block_size},
                                    work, divisor::of(tiles)));
    }
    const int64_t blocks = dp_divide_up(work.group_count, tile_size / work.group_length);
    return DP_CUDA_CHECK(launch(sort_tiles<Key>, {device, blocks, block_size}, work,
                                bits_for(work.group_length), bits_for(work.kept)));
}

template <typename Key> dp_status sort_by(const dp_sort_job *job) {
    const int64_t lines = job->lines.outer * job->lines.inner;
    pass<Key> work = {};
    work.job = *job;
    work.inner = divisor::of(job->lines.inner);
    work.from.length = job->lines.length;
    for (dp_tensor *source = nullptr;;) {
        const int64_t length = work.from.length;
        const bool merges = source && job->count > tile_size / 4;
        work.group_length = merges ? 2 * work.kept : int64_t{1} << bits_for(length);
        work.kept = dp_min_i64(work.group_length, job->count);
        work.groups = divisor::of(dp_divide_up(length, work.group_length));
        work.group_count = lines * work.groups.value;
        work.to = {};
        if (work.groups.value == 1) return launch_pass(work, merges);

        work.to.length = length / work.group_length * work.kept +
                         dp_min_i64(length % work.group_length, work.kept);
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
