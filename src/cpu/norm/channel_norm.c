/* Batch, instance and group norm; see Note [Channel norms].
 *
 * A sample is rows x channels x inner. In channels-last a row is a pixel, and inner is 1. Otherwise
 * a row is an image, and inner counts its pixels. Samples are cut into tiles by their sizes alone,
 * so no sum depends on the number of threads. */
#include "ops/norm/channel_norm.h"

#include "cpu/common/rowwise.h"
#include "cpu/common/thread_pool.h"
#include "ops_kernels.h"

/* A tile's rows are runs of about MIN_RUN elements or more, for the hardware prefetcher. Each of
 * its channels has at least MIN_TERMS elements, so that its sums are much smaller than it is. */
enum { TILE_ELEMENTS = 16384, MIN_RUN = 1024, MIN_TERMS = 128 };

typedef struct extent {
    int64_t rows, channels, inner;
} extent;

/* A tile's elements, in the compute type. Its rows are dense, and `stride` apart. */
typedef struct tile {
    void *out;
    const void *x, *dy; /* dy is NULL if only x is read */
    extent size;
    int64_t stride;
} tile;

/* gcc makes a branch of a conditional here, and then leaves the loop around it scalar. */
DP_INLINE double zero_if_negative(double value, int64_t sign) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= ~(sign >> 63);
    memcpy(&value, &bits, sizeof value);
    return value;
}

#define SUM_TILE_VARIANTS(name)                                                                    \
    DP_CPU_VARIANTS(name,                                                                          \
                    (double *terms, double *products, const tile *at, const double *centres),      \
                    (terms, products, at, centres))
#define SCALE_TILE_VARIANTS(name)                                                                  \
    DP_CPU_VARIANTS(name, (const tile *at, const void *table, int64_t pitch), (at, table, pitch))

#define REAL float
#define NAME(stem) stem##_f32
#include "cpu/norm/tiles.inc"

#define REAL double
#define NAME(stem) stem##_f64
#include "cpu/norm/tiles.inc"

/* A strip is the tiles of some whole groups: the fewest that are at least as wide as a tile. */
typedef struct tiling {
    const dp_channel_norm_job *job;
    extent sample, tile, counts; /* `counts` is of the tiles in a strip */
    int64_t strip_channels, strips_per_sample, tiles_per_strip;
    int64_t channels; /* of all samples */
    int64_t parts;    /* how many tiles add to each channel; 0 if no sums are needed */
    double *partials; /* parts x 2 x channels */
    void *coefficients;
} tiling;

typedef struct workspace {
    double centres[MIN_RUN];
    float widened[]; /* two tiles, for a 16-bit input */
} workspace;

typedef struct place {
    extent size;
    int64_t offset, sample, channel, part;
} place;

static int64_t volume_of(extent size) {
    return size.rows * size.channels * size.inner;
}

static int64_t first_channel(const tiling *plan, int64_t strip) {
    return strip / plan->strips_per_sample * plan->sample.channels +
           strip % plan->strips_per_sample * plan->strip_channels;
}

static place place_of(const tiling *plan, int64_t index) {
    const extent whole = plan->sample, step = plan->tile, counts = plan->counts;
    const int64_t strip = index / plan->tiles_per_strip, sample = strip / plan->strips_per_sample;
    const extent at = {index / counts.inner / counts.channels % counts.rows,
                       index / counts.inner % counts.channels, index % counts.inner};
    const extent first = {at.rows * step.rows,
                          first_channel(plan, strip) + at.channels * step.channels,
                          at.inner * step.inner};
    return (place){{dp_min_i64(step.rows, whole.rows - first.rows),
                    dp_min_i64(step.channels, first_channel(plan, strip + 1) - first.channels),
                    dp_min_i64(step.inner, whole.inner - first.inner)},
                   dp_channel_offset(plan->job, sample, first.channels) +
                       first.rows * whole.channels * whole.inner + first.inner,
                   sample,
                   first.channels,
                   at.rows * counts.inner + at.inner};
}

static bool is_narrow(const tiling *plan) {
    return dp_element_size(plan->job->dtype) == 2;
}

/* Converts a tile of a 16-bit operand to or from a dense buffer. */
static void convert(const tiling *plan, const place *at, char *operand, float *buffer,
                    bool widens) {
    const int64_t stride = plan->sample.channels * plan->sample.inner;
    const int64_t runs = at->size.channels * at->size.inner == stride ? 1 : at->size.rows;
    const int64_t length = volume_of(at->size) / runs;
    for (int64_t run = 0; run < runs; run++) {
        const dp_span narrow =
            dp_dense_span(operand + 2 * (at->offset + run * stride), plan->job->dtype);
        const dp_span wide = dp_dense_span(buffer + run * length, DP_F32);
        dp_cpu_convert(widens ? &wide : &narrow, widens ? &narrow : &wide, length);
    }
}

static tile load_tile(const tiling *plan, const place *at, const char *x, const char *dy,
                      workspace *space) {
    const dp_channel_norm_job *job = plan->job;
    if (!is_narrow(plan)) {
        const int64_t bytes = at->offset * dp_element_size(job->dtype);
        return (tile){job->out ? job->out + bytes : NULL, x + bytes, dy ? dy + bytes : NULL,
                      at->size, plan->sample.channels * plan->sample.inner};
    }
    float *first = space->widened, *second = dy ? first + volume_of(at->size) : NULL;
    convert(plan, at, (char *)x, first, true);
    if (dy) convert(plan, at, (char *)dy, second, true);
    return (tile){first, first, second, at->size, at->size.channels * at->size.inner};
}

static void sum_tiles(int64_t begin, int64_t end, void *context, void *memory) {
    const tiling *plan = context;
    const dp_channel_norm_job *job = plan->job;
    workspace *space = memory;
    for (int64_t index = begin; index < end; index++) {
        const place at = place_of(plan, index);
        const int64_t count = at.size.channels;
        for (int64_t i = 0, group = at.channel / job->group_size; i < count; group++) {
            const double centre = dp_group_centre(job, at.sample, group);
            const int64_t last = dp_min_i64((group + 1) * job->group_size - at.channel, count);
            while (i < last) space->centres[i++] = centre;
        }
        const tile elements = load_tile(plan, &at, job->input, job->grad, space);
        double *terms = plan->partials + 2 * at.part * plan->channels + at.channel;
        (job->dtype == DP_F64 ? sum_tile_f64_variants : sum_tile_f32_variants)[dp_cpu_isa()](
            terms, terms + plan->channels, &elements, space->centres);
    }
}

static dp_channel_sums sums_of(const tiling *plan, int64_t channel) {
    dp_channel_sums sums = {0, 0};
    for (int64_t part = 0; part < plan->parts; part++) {
        sums.terms += plan->partials[2 * part * plan->channels + channel];
        sums.products += plan->partials[(2 * part + 1) * plan->channels + channel];
    }
    return sums;
}

static void finish_groups(int64_t begin, int64_t end, void *context) {
    const tiling *plan = context;
    const dp_channel_norm_job *job = plan->job;
    for (int64_t group = begin; group < end; group++) {
        const int64_t first = group * job->group_size, last = first + job->group_size;
        const int64_t sample = job->samples == 1 ? 0 : first / job->channels;
        dp_channel_sums totals = {0, 0};
        for (int64_t channel = first; channel < last; channel++) {
            const dp_channel_sums sums = sums_of(plan, channel);
            const double share = dp_channel_share(job, sample, channel);
            totals.terms += share * sums.terms;
            totals.products += share * sums.products;
        }
        const dp_group_moments moments = dp_finish_group(job, sample, group, totals, true);
        for (int64_t channel = first; channel < last; channel++)
            dp_finish_channel(job, plan->coefficients, sample, channel, moments,
                              job->grad ? sums_of(plan, channel) : totals);
    }
}

static void scale_tiles(int64_t begin, int64_t end, void *context, void *memory) {
    const tiling *plan = context;
    const dp_channel_norm_job *job = plan->job;
    const int64_t size = dp_element_size(dp_compute_dtype(job->dtype));
    for (int64_t index = begin; index < end; index++) {
        const place at = place_of(plan, index);
        const tile elements = load_tile(plan, &at, dp_scaled_operand(job),
                                        dp_projects_gradient(job) ? job->grad : NULL, memory);
        (job->dtype == DP_F64 ? scale_tile_f64_variants : scale_tile_f32_variants)[dp_cpu_isa()](
            &elements, (char *)plan->coefficients + at.channel * size, plan->channels);
        if (is_narrow(plan)) convert(plan, &at, job->out, elements.out, false);
    }
}

/* Takes each strip through all three steps, so that the last step finds it in the cache. */
static void normalize_strips(int64_t begin, int64_t end, void *context, void *memory) {
    const tiling *plan = context;
    const int64_t tiles = plan->tiles_per_strip, group_size = plan->job->group_size;
    for (int64_t strip = begin; strip < end; strip++) {
        if (plan->parts) sum_tiles(strip * tiles, (strip + 1) * tiles, context, memory);
        finish_groups(first_channel(plan, strip) / group_size,
                      first_channel(plan, strip + 1) / group_size, context);
        if (plan->job->out) scale_tiles(strip * tiles, (strip + 1) * tiles, context, memory);
    }
}

static tiling tiling_for(const dp_channel_norm_job *job) {
    const extent whole = job->channels_last ? (extent){job->images * job->pixels, job->channels, 1}
                                            : (extent){job->images, job->channels, job->pixels};
    /* With nothing to sum, tiles are best taken in the order of memory, as one strip. */
    const bool sums = dp_needs_channel_sums(job);
    const int64_t run = sums ? dp_max_i64(MIN_RUN, TILE_ELEMENTS / whole.rows) : TILE_ELEMENTS;
    extent step = {.inner = dp_min_i64(whole.inner, TILE_ELEMENTS)};
    step.channels = dp_min_i64(dp_divide_up(run, step.inner), dp_min_i64(whole.channels, MIN_RUN));
    const int64_t strip_channels =
        sums ? dp_max_i64(step.channels / job->group_size, 1) * job->group_size : whole.channels;
    step.channels = dp_min_i64(step.channels, strip_channels);
    step.rows = dp_min_i64(whole.rows, dp_max_i64(TILE_ELEMENTS / (step.channels * step.inner),
                                                  dp_divide_up(MIN_TERMS, step.inner)));
    const extent counts = {dp_divide_up(whole.rows, step.rows),
                           dp_divide_up(strip_channels, step.channels),
                           dp_divide_up(whole.inner, step.inner)};
    return (tiling){.job = job,
                    .sample = whole,
                    .tile = step,
                    .counts = counts,
                    .strip_channels = strip_channels,
                    .strips_per_sample = dp_divide_up(whole.channels, strip_channels),
                    .tiles_per_strip = volume_of(counts),
                    .channels = job->samples * job->channels,
                    .parts = sums ? counts.rows * counts.inner : 0};
}

dp_status channel_norm_cpu(const dp_channel_norm_job *job) {
    tiling plan = tiling_for(job);
    plan.partials =
        dp_scratch((2 * plan.parts + DP_COEFFICIENT_COUNT) * plan.channels, sizeof(double));
    DP_TRY(dp_status_of(plan.partials));
    plan.coefficients = plan.partials + 2 * plan.parts * plan.channels;

    const int64_t strips = job->samples * plan.strips_per_sample;
    const int64_t tiles = strips * plan.tiles_per_strip, tile_size = volume_of(plan.tile);
    const int64_t grain = dp_divide_up(DP_GRAIN, tile_size);
    const size_t bytes = sizeof(workspace) + (is_narrow(&plan) ? 2 * tile_size * sizeof(float) : 0);
    if (strips > 4 * (int64_t)(dp_num_threads() - 1))
        return dp_parallel_for_with_workspace(strips, dp_divide_up(grain, plan.tiles_per_strip),
                                              bytes, normalize_strips, &plan);

    if (plan.parts) DP_TRY(dp_parallel_for_with_workspace(tiles, grain, bytes, sum_tiles, &plan));
    dp_parallel_for(plan.channels / job->group_size,
                    dp_divide_up(DP_GRAIN, job->group_size * (plan.parts + 16)), finish_groups,
                    &plan);
    if (!job->out) return DP_OK;
    return dp_parallel_for_with_workspace(tiles, grain, bytes, scale_tiles, &plan);
}
