/* Attention's backward kernels. The first keeps a tile of queries and streams the keys, as forward
 * does, and sums grad_query. The second keeps a tile of keys and streams the queries of all their
 * heads, and sums grad_key and grad_value. Each computes the weights again, which makes seven
 * products where one kernel would need five. In return no two blocks add to one gradient, so there
 * are no atomic additions and no float32 copies, and the results are reproducible. */
#include "cuda/attention/scores.cuh"
#include <libdispatch/internal/aligned_vector.cuh>

namespace {

using namespace dp_gpu;

/* What the first kernel leaves the second about a query. Each head has whole tiles of these, whose
 * spare queries see nothing. At this size, the four that a quad reads are in different banks. */
struct query_record {
    float2 statistics;
    float delta; /* the sum of its weights times their gradients */
    key_range seen;
};
constexpr int record_chunks = tile_rows * sizeof(query_record) / 16; /* of a tile */
static_assert(record_chunks <= warpgroup_size, "a thread copies one chunk");

__host__ __device__ int64_t padded_queries(const attention &job) {
    return (job.queries + tile_rows - 1) & -tile_rows;
}

__device__ int64_t record_index(const attention &job, int batch, int head, int query) {
    return (batch * job.heads + head) * padded_queries(job) + query;
}

/* Two tiles that a block keeps, and for each stage two tiles and their records. */
template <int panels> struct shared_tiles {
    static constexpr int stages = stages_for<panels>;
    static constexpr int tile_bytes = 2 * (1 + stages) * tile<panels>::bytes;
    static constexpr int bytes = tile_bytes + stages * tile_rows * sizeof(query_record);

    __device__ static tile<panels> kept(int which) {
        return {shared_memory() + which * tile<panels>::bytes};
    }
    __device__ static tile<panels> streamed(int stage, int which) {
        return {shared_memory() + (2 * (1 + stage) + which) * tile<panels>::bytes};
    }
    __device__ static query_record *records(int stage) {
        return reinterpret_cast<query_record *>(shared_memory() + tile_bytes) + stage * tile_rows;
    }
};

/* A query's delta is its output times that output's gradient. A quad computes it together. */
template <typename Half, int panels>
__device__ float delta_of(tile<panels> output, tile<panels> grad_output, int row) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 2 * panels; i++) {
        const int column = i * 32 + lane() % 4 * 8;
        const auto own = raw_vector<Half>::load(output.at(row, column)).unpack();
        const auto grad = raw_vector<Half>::load(grad_output.at(row, column)).unpack();
#pragma unroll
        for (int j = 0; j < 8; j++) sum += own.elements[j] * grad.elements[j];
    }
    return quad_sum(sum);
}

/* The gradients of the scores may be of any size, and float16 has a narrow range. So each of a
 * thread's two rows counts them in a power of two that follows the largest so far, as the online
 * softmax does. bfloat16 needs none. */
template <typename Half> struct row_units {
    static constexpr bool is_needed = std::is_same_v<Half, f16>;
    float largest[2] = {0x1p-100F, 0x1p-100F}; /* rounded down to a power of two */

    /* Puts the gradients in the present units, and moves the sums so far to them. */
    template <int panels> __device__ void fit(fragment &grads, fragment (&sums)[panels]) {
        if constexpr (is_needed) {
            float most[2] = {largest[0], largest[1]}, scales[2], factors[2];
            grads.for_each(
                [&](float grad, int half, int) { most[half] = fmaxf(most[half], fabsf(grad)); });
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const uint32_t exponent = __float_as_uint(quad_max(most[half])) & 0x7F800000;
                const float reciprocal = __uint_as_float(0x7F000000 - exponent);
                scales[half] = reciprocal * weight_unit<Half>;
                factors[half] = largest[half] * reciprocal;
                largest[half] = __uint_as_float(exponent);
            }
            grads.for_each([&](float &grad, int half, int) { grad *= scales[half]; });
#pragma unroll
            for (fragment &panel : sums)
                panel.for_each([&](float &sum, int half, int) { sum *= factors[half]; });
        }
    }

    __device__ float of(int half) const {
        return is_needed ? largest[half] / weight_unit<Half> : 1;
    }
};

/* A mask that broadcasts gets sums from several blocks, in no fixed order. */
template <typename Block>
__device__ void add_to_mask(fragment &grads, const attention &job, const Block &block,
                            const key_range (&ranges)[2], const float2 (&statistics)[2],
                            int first_key) {
    grads.for_each([&](float grad, int half, int index) {
        const int key = first_key + fragment::column(index);
        char *row = dp_row_at(&job.grad_mask, block.batch, block.head, block.query(half));
        if (block.has_query(half) && ranges[half].has(key))
            atomicAdd(reinterpret_cast<float *>(row + key * job.grad_mask.column),
                      grad * statistics[half].y);
    });
}

/* The weights are not normalised until the end. */
template <typename Half, int panels, bool is_plain>
__global__ void __launch_bounds__(warpgroup_size, panels == 1 ? 3 : 1)
    attention_grad_query(const __grid_constant__ attention job, query_record *records) {
    using shared = shared_tiles<panels>;
    const tile<panels> queries = shared::kept(0), grad_output = shared::kept(1);
    pdl_wait();
    const query_block<1, is_plain> block(job);
    queries.load(block.rows(job.query, job.depth));
    grad_output.load(block.rows(job.grad_output, job.width));
    const key_range ranges[] = {block.range(0), block.range(1)}, seen = block.seen;
    const tile<panels> output = shared::streamed(0, 0);
    output.load(block.rows(job.output, job.width));
    const auto *saved = static_cast<const float2 *>(job.statistics);
    const float2 statistics[] = {saved[block.index(0)], saved[block.index(1)]};
    wait_for_copies();
    __syncthreads();
    const float deltas[] = {delta_of<Half>(output, grad_output, fragment::row(0)),
                            delta_of<Half>(output, grad_output, fragment::row(1))};
    float errors[2] = {};
    __syncthreads();

    fragment sums[panels] = {};
    row_units<Half> units;
    stream_tiles<shared::stages>(
        (seen.end - seen.first + tile_rows - 1) / tile_rows,
        [&](int index, int stage) {
            block.load(shared::streamed(stage, 0), shared::streamed(stage, 1),
                       seen.first + index * tile_rows, seen.end);
        },
        [&](int index, int stage) {
            const int first_key = seen.first + index * tile_rows;
            fragment weights, grads;
            start_dots<Half>(weights, queries, shared::streamed(stage, 0));
            start_dots<Half>(grads, grad_output, shared::streamed(stage, 1));
            finish_products<1>(weights);
            prepare_scores<Half>(weights, job, block, ranges, first_key);
            weights.for_each([&](float &score, int half, int) {
                score = fast_exp2(score - statistics[half].x);
            });
            finish_products(grads);
            drop(grads, job, block, first_key, job.weight_scale);
            grads.for_each([&](float &grad, int half, int column) {
                grad = weights.at(half, column) * (grad - deltas[half]);
                errors[half] += grad;
            });
            if (!is_plain && job.grad_mask.data)
                add_to_mask(grads, job, block, ranges, statistics, first_key);
            units.fit(grads, sums);
            start_product(sums, rounded_fragment<Half>(grads), shared::streamed(stage, 0));
            finish_products(sums);
        });

    /* A query's gradients of scores sum to 0, but for the rounding of the output in its delta. */
    float scales[2];
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const float reciprocal = statistics[half].y;
        const float delta = deltas[half] + quad_sum(errors[half]) * reciprocal;
        if (lane() % 4 == 0)
            records[record_index(job, block.batch, block.head, block.first + fragment::row(half))] =
                block.has_query(half) ? query_record{statistics[half], delta, ranges[half]}
                                      : query_record{};
        scales[half] = reciprocal * job.query_scale * units.of(half);
    }
    queries.template write<Half>(sums, scales);
    __syncthreads();
    queries.store(block.rows(job.grad_query, job.depth));
}

/* A tile of one head's queries, as the second kernel streams it. Its fragments are transposed: a
 * row is a key, and a column is a query. */
template <bool is_plain> struct query_tile {
    int batch, head, first;
    const query_record *records;

    __device__ const query_record &record(int index) const {
        return records[fragment::column(index)];
    }

    /* Whether a test holds for any of the queries. Each warp finds this for itself. */
    template <typename Test> __device__ bool any(Test test) const {
        return __any_sync(~0U, test(records[lane()].seen) || test(records[lane() + 32].seen));
    }

    template <typename Half>
    __device__ void weigh(fragment &scores, const attention &job, int first_key) const {
        scale_scores(scores, job);
        if (any([&](key_range seen) { return !seen.fills_tile(first_key); }))
            mask_scores<Half>(scores, job, batch, head,
                              !is_plain && any([](key_range seen) { return seen.has_holes; }),
                              [&](int half, int index) {
                                  return score_place{first + fragment::column(index),
                                                     first_key + fragment::row(half),
                                                     record(index).seen};
                              });
        scores.for_each([&](float &score, int, int index) {
            const float2 statistics = record(index).statistics;
            score = fast_exp2(score - statistics.x) * statistics.y;
        });
    }

    /* Turns the gradients of the weights into those of the scores, and applies dropout to both. */
    __device__ void differentiate(fragment &grads, fragment &weights, const attention &job,
                                  int first_key) const {
        if (!is_plain && job.seeds)
            grads.for_each([&](float &grad, int half, int index) {
                float &weight = weights.at(half, index);
                const int64_t query = dp_min_i64(first + fragment::column(index), job.queries - 1);
                const bool keeps = is_kept(job, job.seeds[dp_query_index(&job, batch, head, query)],
                                           first_key + fragment::row(half));
                grad = weight * ((keeps ? grad * job.weight_scale : 0) - record(index).delta);
                if (!keeps) weight = 0;
            });
        else
            grads.for_each([&](float &grad, int half, int index) {
                grad = weights.at(half, index) * (grad - record(index).delta);
            });
    }
};

/* Registers hold two panels of each gradient, so the widest heads take a block for each half. */
template <int panels> constexpr int summed_panels = panels < 2 ? panels : 2;

template <typename Half, int panels, bool is_plain>
__global__ void __launch_bounds__(warpgroup_size, panels == 1 ? 3 : 1)
    attention_grad_key_value(const __grid_constant__ attention job, const query_record *records) {
    using shared = shared_tiles<panels>;
    constexpr int summed = summed_panels<panels>;
    const block_place place(job.batch, job.groups);
    const int first_panel = static_cast<int>(blockIdx.y) * summed;
    const int first_key = place.tile * tile_rows;
    const auto rows_of = [&](const dp_heads &heads, int64_t columns) {
        return head_rows(heads, place.batch, place.head, first_key, job.keys, columns);
    };
    const tile<panels> keys = shared::kept(0), values = shared::kept(1);
    pdl_wait();
    keys.load(rows_of(job.key, job.depth));
    values.load(rows_of(job.value, job.width));

    const auto queries = static_cast<int>(job.queries);
    const int heads = static_cast<int>(job.heads) / static_cast<int>(job.groups);
    const int first_query = job.is_causal ? min(first_key, queries) : 0;
    const auto tile_at = [&](int index, int stage) {
        const int down = heads == 1 ? index : index / heads;
        return query_tile<is_plain>{place.batch, place.head * heads + index - down * heads,
                                    first_query + down * tile_rows, shared::records(stage)};
    };
    fragment key_sums[summed] = {}, value_sums[summed] = {};
    row_units<Half> units;
    stream_tiles<shared::stages>(
        (queries - first_query + tile_rows - 1) / tile_rows * heads,
        [&](int index, int stage) {
            const auto at = tile_at(index, stage);
            shared::streamed(stage, 0).load(
                {job.query, at.batch, at.head, at.first, queries, job.depth});
            shared::streamed(stage, 1).load(
                {job.grad_output, at.batch, at.head, at.first, queries, job.width});
            const query_record *from = records + record_index(job, at.batch, at.head, at.first);
            if (const int chunk = thread_in_warpgroup(); chunk < record_chunks)
                copy_async(reinterpret_cast<uint4 *>(shared::records(stage)) + chunk,
                           reinterpret_cast<const uint4 *>(from) + chunk, true);
        },
        [&](int index, int stage) {
            const auto at = tile_at(index, stage);
            if (!at.any([&](key_range seen) { return seen.meets_tile(first_key); })) return;
            const tile<panels> query = shared::streamed(stage, 0),
                               grad = shared::streamed(stage, 1);
            fragment weights, grads;
            start_dots<Half>(weights, keys, query);
            start_dots<Half>(grads, values, grad);
            finish_products<1>(weights);
            at.template weigh<Half>(weights, job, first_key);
            finish_products(grads);
            at.differentiate(grads, weights, job, first_key);
            units.fit(grads, key_sums);
            const rounded_fragment<Half> for_values(weights, weight_unit<Half>), for_keys(grads);
            start_product(value_sums, for_values, grad.template panels_from<summed>(first_panel));
            start_product(key_sums, for_keys, query.template panels_from<summed>(first_panel));
            finish_products(value_sums);
            finish_products(key_sums);
        });

    const float value_scale = job.weight_scale / weight_unit<Half>;
    const auto for_keys = keys.template panels_from<summed>(0);
    const auto for_values = values.template panels_from<summed>(0);
    for_keys.template write<Half>(key_sums,
                                  {job.query_scale * units.of(0), job.query_scale * units.of(1)});
    for_values.template write<Half>(value_sums, {value_scale, value_scale});
    __syncthreads();
    const auto store = [&](tile<summed> from, head_rows to) {
        to.data += first_panel * from.row_bytes;
        to.columns -= first_panel * panel_columns;
        from.store(to);
    };
    store(for_keys, rows_of(job.grad_key, job.depth));
    store(for_values, rows_of(job.grad_value, job.width));
}

template <typename Half, int panels, bool is_plain>
dp_status launch_backward(const attention &job) {
    using shared = shared_tiles<panels>;
    const dp_tensor *memory =
        dp_new_tensor(DP_INTS(job.batch, job.heads, padded_queries(job), sizeof(query_record)),
                      DP_U8, job.device);
    DP_TRY(dp_status_of(memory));
    auto *records = reinterpret_cast<query_record *>(memory->impl->data);
    DP_TRY(launch_tiles(
        attention_grad_query<Half, panels, is_plain>,
        {job.device, job.batch * job.heads * dp_divide_up(job.queries, tile_rows), warpgroup_size},
        shared::tile_bytes, job, records));
    return launch_tiles(attention_grad_key_value<Half, panels, is_plain>,
                        {job.device, job.batch * job.groups * dp_divide_up(job.keys, tile_rows),
                         warpgroup_size, panels / summed_panels<panels>},
                        shared::bytes, job, records);
}

} // namespace

int dp_attention_backward_bytes(const dp_attention_job *job) {
    const int panels = dp_attention_panels(job);
    return panels == 1   ? shared_tiles<1>::bytes
           : panels == 2 ? shared_tiles<2>::bytes
                         : shared_tiles<4>::bytes;
}

dp_status dp_launch_attention_backward(const dp_attention_job *job) {
    return visit_kernels(*job, [&](auto half, auto panels, auto is_plain) {
        return launch_backward<decltype(half), panels, is_plain>(attention(*job));
    });
}
