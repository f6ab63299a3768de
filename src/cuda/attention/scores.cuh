/* What attention's kernels share: a block's place, the ranges of its queries, and masking.
 *
 * Scores are in units of log2(e), so that a weight is one subtraction and one exp2. */
#ifndef DP_CUDA_ATTENTION_SCORES_CUH
#define DP_CUDA_ATTENTION_SCORES_CUH

#include "cuda/attention/kernels.h"
#include "cuda/attention/tile.cuh"
#include <float.h>
#include <libdispatch/kernel/launch.cuh>
#include <math.h>

namespace dp_gpu {

/* The job, and its numbers as floats. */
struct attention : dp_attention_job {
    float score_scale, query_scale, weight_scale;

    explicit attention(const dp_attention_job &job)
        : dp_attention_job(job), score_scale(static_cast<float>(scale * M_LOG2E)),
          query_scale(static_cast<float>(scale)), weight_scale(static_cast<float>(kept_scale)) {}
};

/* Weights are at most 1, and in a long row most would be subnormal as float16. So they are rounded
 * as multiples of this, and the product is scaled back. */
template <typename Half> constexpr float weight_unit = std::is_same_v<Half, f16> ? 0x1p14F : 1;

/* The widest heads leave shared memory for only one stage. */
template <int panels> constexpr int stages_for = panels <= 2 ? 2 : 1;

/* Which tile of which head a block takes. Causal tiles differ in length, so each few heads start
 * their first tiles together, and the grid ends with short ones. Those heads fit in the L2 cache.
 */
struct block_place {
    int batch, head, tile;

    __device__ block_place(int64_t batch_size, int64_t head_count) {
        constexpr unsigned together = 8;
        const auto heads = static_cast<unsigned>(head_count);
        const unsigned all = static_cast<unsigned>(batch_size) * heads, tiles = gridDim.x / all;
        const unsigned first = blockIdx.x / tiles / together * together;
        const unsigned count = min(together, all - first), within = blockIdx.x - first * tiles;
        batch = static_cast<int>((first + within % count) / heads);
        head = static_cast<int>((first + within % count) % heads);
        tile = static_cast<int>(within / count);
    }
};

struct key_range {
    int first, end, has_holes;

    __device__ bool has(int key) const {
        return key >= first && key < end;
    }
    __device__ bool meets_tile(int first_key) const {
        return first < first_key + tile_rows && end > first_key;
    }
    __device__ bool fills_tile(int first_key) const {
        return first <= first_key && end >= first_key + tile_rows && !has_holes;
    }
};

/* The queries of a block that takes `warpgroups` tiles of them past the keys. A plain kernel is for
 * calls with no mask and no dropout, whose code would otherwise make its loop spill registers. */
template <int warpgroups, bool is_plain> class query_block {
    const attention &job;

  public:
    int batch, head, group;
    int first; /* of this warpgroup's queries */
    key_range seen, seen_by_warpgroup;

    __device__ explicit query_block(const attention &of) : job(of) {
        const block_place place(job.batch, job.heads);
        constexpr int rows = warpgroups * tile_rows;
        const int first_of_block = ((static_cast<int>(job.queries) - 1) / rows - place.tile) * rows;
        batch = place.batch;
        head = place.head;
        group = head / (static_cast<int>(job.heads) / static_cast<int>(job.groups));
        first = first_of_block + warpgroup<warpgroups>() * tile_rows;
        seen = seen_by(first_of_block, rows);
        seen_by_warpgroup = warpgroups == 1 ? seen : seen_by(first, tile_rows);
    }

    /* One of this thread's two queries. Past the last query, it is that one again. */
    __device__ int query(int half) const {
        return min(first + fragment::row(half), static_cast<int>(job.queries) - 1);
    }
    __device__ bool has_query(int half) const {
        return first + fragment::row(half) < static_cast<int>(job.queries);
    }
    __device__ int64_t index(int half) const {
        return dp_query_index(&job, batch, head, query(half));
    }
    __device__ key_range range(int half) const {
        return range_of(query(half));
    }

    __device__ head_rows rows(const dp_heads &heads, int64_t columns) const {
        return {heads, batch, head, first, job.queries, columns};
    }

    /* With two warpgroups, one loads the keys and the other the values. */
    template <int panels>
    __device__ void load(tile<panels> keys, tile<panels> values, int first_key, int end) const {
        const int own = warpgroup<warpgroups>();
        if (own == 0) keys.load({job.key, batch, group, first_key, end, job.depth});
        if (own == warpgroups - 1)
            values.load({job.value, batch, group, first_key, end, job.width});
    }

  private:
    __device__ key_range range_of(int row) const {
        const dp_key_range range =
            is_plain ? dp_keys_seen_unmasked(&job, row) : dp_keys_seen(&job, batch, head, row);
        return {static_cast<int>(range.first), static_cast<int>(range.end),
                static_cast<int>(range.has_holes)};
    }

    /* Each warp finds this for itself. */
    __device__ key_range seen_by(int first_row, int rows) const {
        int first_key = INT32_MAX, end = 0;
        for (int row = first_row + lane(); row < first_row + rows && row < job.queries; row += 32) {
            const key_range range = range_of(row);
            if (range.end) first_key = min(first_key, range.first), end = max(end, range.end);
        }
        end = __reduce_max_sync(~0U, end);
        return {min(__reduce_min_sync(~0U, first_key), end), end, false};
    }
};

/* Adds an element of a mask to a score. A finite element stays finite in the scores' unit, since
 * the least float is a common way to mask, and a row of those weighs all its keys alike. */
template <typename Element> __device__ float with_mask(float score, Element element) {
    if constexpr (std::is_same_v<Element, bool>) {
        return element ? score : -INFINITY;
    } else {
        constexpr auto log2e = static_cast<float>(M_LOG2E);
        const float bias = element, scaled = __fmul_rn(bias, log2e);
        if (bias == -INFINITY) return bias;
        return score + (isinf(scaled) && bias != INFINITY ? copysignf(FLT_MAX, bias) : scaled);
    }
}

/* Where an element of a fragment lies among a head's scores. */
struct score_place {
    int query, key;
    key_range seen; /* by the query */
};

/* Masks a fragment whose elements are at `place_of(half, index)`. */
template <typename Half, typename Places>
__device__ void mask_scores(fragment &scores, const attention &job, int batch, int head,
                            bool has_holes, Places place_of) {
    const auto apply = [&](auto zero) {
        using Element = decltype(zero);
        const char *mask = dp_row_at(&job.mask, batch, head, 0);
        /* Strides that seem to change keep the compiler from holding 32 addresses all along. */
        int64_t row = job.mask.row, column = job.mask.column;
        scores.for_each([&](float &score, int half, int index) {
            if (half == 0 && index % 4 == 0) pin(row), pin(column);
            const score_place at = place_of(half, index);
            const char *element = mask + at.query * row + at.key * column;
            score = with_mask(
                score, at.seen.has(at.key) ? *reinterpret_cast<const Element *>(element) : zero);
        });
    };
    if (has_holes) {
        if (job.mask.dtype == DP_BOOL) apply(bool());
        else if (job.mask.dtype == DP_F32) apply(float());
        else apply(Half());
    }
    scores.for_each([&](float &score, int half, int index) {
        const score_place at = place_of(half, index);
        if (!at.seen.has(at.key)) score = -INFINITY;
    });
}

/* The product is rounded by itself. Fused with the subtraction of a large maximum, it could leave
 * an exponent that overflows. */
__device__ inline void scale_scores(fragment &scores, const attention &job) {
    scores.for_each([&](float &score, int, int) { score = __fmul_rn(score, job.score_scale); });
}

/* Scales and masks the scores of a query_block's warpgroup, whose queries have these ranges. */
template <typename Half, int warpgroups, bool is_plain>
__device__ void prepare_scores(fragment &scores, const attention &job,
                               const query_block<warpgroups, is_plain> &block,
                               const key_range (&ranges)[2], int first_key) {
    scale_scores(scores, job);
    if (ranges[0].fills_tile(first_key) && ranges[1].fills_tile(first_key)) return;
    mask_scores<Half>(scores, job, block.batch, block.head,
                      ranges[0].has_holes || ranges[1].has_holes, [&](int half, int index) {
                          return score_place{block.query(half), first_key + fragment::column(index),
                                             ranges[half]};
                      });
}

__device__ inline bool is_kept(const attention &job, int64_t seed, int key) {
    return dp_dropout_hash(static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32), key) >=
           job.threshold;
}

/* Sets to 0 what dropout drops from a warpgroup's fragment, and scales the rest. */
template <int warpgroups, bool is_plain>
__device__ void drop(fragment &weights, const attention &job,
                     const query_block<warpgroups, is_plain> &block, int first_key, float scale) {
    if (is_plain || !job.seeds) return;
    const int64_t seeds[] = {job.seeds[block.index(0)], job.seeds[block.index(1)]};
    weights.for_each([&](float &weight, int half, int index) {
        weight =
            is_kept(job, seeds[half], first_key + fragment::column(index)) ? weight * scale : 0;
    });
}

/* Returns `visitor(Half(), panels, is_plain)`, where the last two are constants. */
template <typename Visitor> dp_status visit_kernels(const dp_attention_job &job, Visitor visitor) {
    const auto with_panels = [&](auto half, auto panels) {
        if (job.mask.data || job.seeds) return visitor(half, panels, std::false_type());
        return visitor(half, panels, std::true_type());
    };
    const auto with_half = [&](auto half) {
        switch (dp_attention_panels(&job)) {
        case 1: return with_panels(half, std::integral_constant<int, 1>());
        case 2: return with_panels(half, std::integral_constant<int, 2>());
        default: return with_panels(half, std::integral_constant<int, 4>());
        }
    };
    return job.query.dtype == DP_F16 ? with_half(f16()) : with_half(bf16());
}

/* Launches a kernel that calls pdl_wait, and may need more shared memory than the default allows.
 */
template <typename Kernel, typename... Arguments>
dp_status launch_tiles(Kernel kernel, grid shape, int shared_bytes, const Arguments &...arguments) {
    DP_TRY(DP_CUDA_CHECK(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes)));
    shape.shared_bytes = shared_bytes;
    return DP_CUDA_CHECK(launch(kernel, shape.with_pdl(), arguments...));
}

} // namespace dp_gpu

#endif
