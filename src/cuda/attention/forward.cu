/* Attention's forward kernel, which is FlashAttention's; see Note [Tiled attention]. Each warpgroup
 * keeps 64 queries in shared memory and their results in registers, while the block streams tiles
 * of keys and values past them. Several warpgroups share a multiprocessor, and the softmax of one
 * runs during the products of another.
 *
 * With too few queries to fill the GPU, as in decoding, several blocks each take a split of the
 * keys that the queries see, and a second kernel merges their softmaxes. */
#include "cuda/attention/scores.cuh"
#include <libdispatch/device.h>

namespace {

using namespace dp_gpu;

template <int panels> constexpr int warpgroups_for = panels <= 2 ? 2 : 1;

constexpr int most_splits = 64;

/* A record for each query and split: its maximum, its total, and then its sums. */
struct split_results {
    float *data;
    int count;

    __device__ float *at(const attention &job, int64_t query, int split) const {
        return data + (query * count + split) * (2 + job.width);
    }
};

__device__ float reciprocal_of(float total) {
    return total == 0 ? 0 : 1 / total;
}

__device__ void store_statistics(const attention &job, int64_t query, float maximum, float total) {
    static_cast<float2 *>(job.statistics)[query] = {maximum, reciprocal_of(total)};
}

/* A thread's two rows. Its totals are of its own columns, until the end. */
template <int panels> struct online_softmax {
    /* The maxima start finite, so that a score of -inf has the weight 0, and not NaN. */
    float maxima[2] = {-FLT_MAX, -FLT_MAX}, totals[2] = {};
    fragment sums[panels] = {};

    /* Turns scores into weights, and moves the sums so far to the same maxima. */
    __device__ void take(fragment &scores) {
        float most[2] = {maxima[0], maxima[1]}, factors[2], parts[2] = {};
        scores.for_each([&](float score, int half, int) { most[half] = fmaxf(most[half], score); });
#pragma unroll
        for (int half = 0; half < 2; half++) {
            most[half] = quad_max(most[half]);
            factors[half] = fast_exp2(maxima[half] - most[half]);
            maxima[half] = most[half];
        }
        scores.for_each([&](float &score, int half, int) {
            score = fast_exp2(score - most[half]);
            parts[half] += score;
        });
#pragma unroll
        for (int half = 0; half < 2; half++)
            totals[half] = totals[half] * factors[half] + parts[half];
#pragma unroll
        for (fragment &panel : sums)
            panel.for_each([&](float &sum, int half, int) { sum *= factors[half]; });
    }

    __device__ void store_split(float *record, int half, int width) {
        if (lane() % 4 == 0) record[0] = maxima[half], record[1] = totals[half];
#pragma unroll
        for (int i = 0; i < panels * 16; i++) {
            const int column = i / 16 * panel_columns + fragment::column(i % 16);
            if (column < width) record[2 + column] = sums[i / 16].at(half, i % 16);
        }
    }
};

/* This block's share of the keys, which is whole tiles but for the last. */
__device__ key_range split_of(key_range seen) {
    const int tiles = (seen.end - seen.first + tile_rows - 1) / tile_rows;
    const int splits = static_cast<int>(gridDim.y),
              length = (tiles + splits - 1) / splits * tile_rows;
    const int first = min(seen.first + static_cast<int>(blockIdx.y) * length, seen.end);
    return {first, min(first + length, seen.end), false};
}

template <typename Half, int panels, bool is_plain>
__global__ void __launch_bounds__(warpgroups_for<panels> *warpgroup_size, 2)
    attention_forward(const __grid_constant__ attention job, const split_results splits) {
    constexpr int warpgroups = warpgroups_for<panels>;
    const auto tile_at = [](int index) {
        return tile<panels>{shared_memory() + index * tile<panels>::bytes};
    };
    const auto keys_in = [&](int stage) { return tile_at(warpgroups + 2 * stage); };
    const auto values_in = [&](int stage) { return tile_at(warpgroups + 2 * stage + 1); };
    const tile<panels> queries = tile_at(warpgroup<warpgroups>());

    pdl_wait();
    const query_block<warpgroups, is_plain> block(job);
    queries.load(block.rows(job.query, job.depth));
    if (splits.data) pdl_launch_dependents(); /* all its blocks are running, and end together */
    const key_range ranges[] = {block.range(0), block.range(1)}, own = split_of(block.seen);
    online_softmax<panels> softmax;
    stream_tiles<stages_for<panels>>(
        (own.end - own.first + tile_rows - 1) / tile_rows,
        [&](int index, int stage) {
            block.load(keys_in(stage), values_in(stage), own.first + index * tile_rows, own.end);
        },
        [&](int index, int stage) {
            const int first_key = own.first + index * tile_rows;
            if (!block.seen_by_warpgroup.meets_tile(first_key)) return;
            fragment scores;
            start_dots<Half>(scores, queries, keys_in(stage));
            finish_products(scores);
            prepare_scores<Half>(scores, job, block, ranges, first_key);
            softmax.take(scores);
            drop(scores, job, block, first_key, 1);
            start_product(softmax.sums, rounded_fragment<Half>(scores, weight_unit<Half>),
                          values_in(stage));
            finish_products(softmax.sums);
        });

    float scales[2];
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const float total = softmax.totals[half] = quad_sum(softmax.totals[half]);
        scales[half] = reciprocal_of(total) * (job.weight_scale / weight_unit<Half>);
        if (!block.has_query(half)) continue;
        if (splits.data)
            softmax.store_split(splits.at(job, block.index(half), static_cast<int>(blockIdx.y)),
                                half, static_cast<int>(job.width));
        else if (lane() % 4 == 0)
            store_statistics(job, block.index(half), softmax.maxima[half], total);
    }
    if (splits.data) return;
    queries.template write<Half>(softmax.sums, scales);
    __syncthreads();
    queries.store(block.rows(job.output, job.width));
}

/* A block takes a query, and a thread takes a column. The time is that of waiting for loads, so no
 * load depends on another: each warp gets the splits' statistics at once, two for each lane. */
template <typename Half>
__global__ void __launch_bounds__(DP_WIDEST_HEAD, 1)
    merge_splits(const __grid_constant__ attention job, const split_results splits) {
    const int query = static_cast<int>(blockIdx.x);
    const int column = min(static_cast<int>(threadIdx.x), static_cast<int>(job.width) - 1);
    const auto load = [&](int split, int index, float absent) {
        return split < splits.count ? splits.at(job, query, split)[index] : absent;
    };
    pdl_wait();
    const float maxima[] = {load(lane(), 0, -FLT_MAX), load(lane() + 32, 0, -FLT_MAX)};
    const float totals[] = {load(lane(), 1, 0), load(lane() + 32, 1, 0)};
    float sums[most_splits];
#pragma unroll
    for (int split = 0; split < most_splits; split++) sums[split] = load(split, 2 + column, 0);

    float maximum = fmaxf(maxima[0], maxima[1]);
    for (int step = 1; step < 32; step *= 2)
        maximum = fmaxf(maximum, __shfl_xor_sync(~0U, maximum, step));
    const float factors[] = {fast_exp2(maxima[0] - maximum), fast_exp2(maxima[1] - maximum)};
    float total = totals[0] * factors[0] + totals[1] * factors[1], sum = 0;
    for (int step = 1; step < 32; step *= 2) total += __shfl_xor_sync(~0U, total, step);
#pragma unroll
    for (int split = 0; split < most_splits; split++)
        sum += sums[split] * __shfl_sync(~0U, factors[split / 32], split % 32);
    if (column != static_cast<int>(threadIdx.x)) return;

    const auto queries = static_cast<int>(job.queries), heads = static_cast<int>(job.heads);
    char *row =
        dp_row_at(&job.output, query / queries / heads, query / queries % heads, query % queries);
    reinterpret_cast<Half *>(row)[column] =
        Half(sum * reciprocal_of(total) * (job.weight_scale / weight_unit<Half>));
    if (column == 0) store_statistics(job, query, maximum, total);
}

/* As many as give each multiprocessor two blocks, if each still has enough keys to repay merging.
 */
int split_count(const dp_attention_job &job, int64_t blocks) {
    constexpr int64_t least_keys = 2 * tile_rows;
    const int64_t keys = job.is_causal ? dp_min_i64(job.keys, job.queries) : job.keys;
    const int64_t useful = keys / dp_max_i64(least_keys, job.queries);
    if (useful < 2) return 1;
    const int64_t room = 2 * dp_device_property(job.device, DP_PROCESSOR_COUNT) / blocks;
    return static_cast<int>(dp_max_i64(dp_min_i64(dp_min_i64(room, useful), most_splits), 1));
}

template <typename Half, int panels, bool is_plain> dp_status launch_forward(const attention &job) {
    constexpr int warpgroups = warpgroups_for<panels>;
    constexpr int shared_bytes = (warpgroups + 2 * stages_for<panels>)*tile<panels>::bytes;
    const int64_t heads = job.batch * job.heads, queries = heads * job.queries;
    const int64_t blocks = heads * dp_divide_up(job.queries, warpgroups * tile_rows);
    split_results splits = {nullptr, split_count(job, blocks)};
    if (splits.count > 1) {
        const dp_tensor *records =
            dp_new_tensor(DP_INTS(queries, splits.count, 2 + job.width), DP_F32, job.device);
        DP_TRY(dp_status_of(records));
        splits.data = reinterpret_cast<float *>(records->impl->data);
    }
    dp_note_path(splits.data ? "tensor cores, split keys" : "tensor cores");
    DP_TRY(launch_tiles(attention_forward<Half, panels, is_plain>,
                        {job.device, blocks, warpgroups * warpgroup_size, splits.count},
                        shared_bytes, job, splits));
    if (!splits.data) return DP_OK;
    const grid shape = {job.device, queries, static_cast<int>(dp_divide_up(job.width, 32)) * 32};
    return DP_CUDA_CHECK(launch(merge_splits<Half>, shape.with_pdl(), job, splits));
}

} // namespace

dp_status dp_launch_attention(const dp_attention_job *job) {
    return visit_kernels(*job, [&](auto half, auto panels, auto is_plain) {
        return launch_forward<decltype(half), panels, is_plain>(attention(*job));
    });
}
