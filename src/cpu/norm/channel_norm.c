/* Batch, instance and group norm; see Note [Channel norms].
 *
 * The input is a stack of matrices. Channels-last, each sample is a matrix with a column for each
 * channel. Otherwise each channel of each sample is a matrix, with a row for each image. Matrices
 * are cut into tiles by their sizes alone, so no sum depends on the number of threads. */
#include "ops/norm/channel_norm.h"

#include "cpu/common/rowwise.h"
#include "cpu/common/thread_pool.h"
#include "ops_kernels.h"

enum { TILE_ELEMENTS = 16384, MAX_TILE_CHANNELS = 1024, MIN_TILE_PIXELS = 32 };

/* A tile's elements, in the compute type. */
typedef struct tile {
    void *out;
    const void *x, *dy; /* dy is NULL if only x is read */
    int64_t rows, columns, stride;
    bool channels_last;
} tile;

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

typedef struct tiling {
    const dp_channel_norm_job *job;
    int64_t rows, columns, stride; /* of a matrix */
    int64_t tile_rows, tile_columns, tiles_across, tiles_per_matrix;
    int64_t channels; /* of all samples */
    int64_t parts;    /* how many tiles add to each channel */
    double *partials; /* parts x 2 x channels */
    void *coefficients;
    /* A bundle is the fewest tiles that hold whole groups. */
    int64_t tiles_per_bundle, groups_per_bundle;
} tiling;

typedef struct workspace {
    double centres[MAX_TILE_CHANNELS];
    float widened[]; /* two tiles, for a 16-bit input */
} workspace;

typedef struct place {
    int64_t offset, rows, columns, sample, channel, part;
} place;

static place place_of(const tiling *plan, int64_t index) {
    const dp_channel_norm_job *job = plan->job;
    const int64_t matrix = index / plan->tiles_per_matrix, part = index % plan->tiles_per_matrix;
    const int64_t row = part / plan->tiles_across * plan->tile_rows;
    const int64_t column = part % plan->tiles_across * plan->tile_columns;
    const int64_t sample = job->channels_last ? matrix : matrix / job->channels;
    const int64_t first = job->channels_last ? matrix * job->channels : matrix;
    return (place){dp_channel_offset(job, sample, first) + row * plan->stride + column,
                   dp_min_i64(plan->tile_rows, plan->rows - row),
                   dp_min_i64(plan->tile_columns, plan->columns - column),
                   sample,
                   job->channels_last ? first + column : first,
                   job->channels_last ? part / plan->tiles_across : part};
}

static bool is_narrow(const tiling *plan) {
    return dp_element_size(plan->job->dtype) == 2;
}

/* Converts a tile of a 16-bit operand to or from a dense buffer. */
static void convert(const tiling *plan, const place *at, char *operand, float *buffer,
                    bool widens) {
    const bool is_dense = at->columns == plan->stride;
    const int64_t runs = is_dense ? 1 : at->rows, length = at->rows / runs * at->columns;
    for (int64_t run = 0; run < runs; run++) {
        const dp_span narrow =
            dp_dense_span(operand + 2 * (at->offset + run * plan->stride), plan->job->dtype);
        const dp_span wide = dp_dense_span(buffer + run * length, DP_F32);
        dp_cpu_convert(widens ? &wide : &narrow, widens ? &narrow : &wide, length);
    }
}

static tile load_tile(const tiling *plan, const place *at, const char *x, const char *dy,
                      workspace *space) {
    const dp_channel_norm_job *job = plan->job;
    if (!is_narrow(plan)) {
        const int64_t bytes = at->offset * dp_element_size(job->dtype);
        return (tile){job->out ? job->out + bytes : NULL,
                      x + bytes,
                      dy ? dy + bytes : NULL,
                      at->rows,
                      at->columns,
                      plan->stride,
                      job->channels_last};
    }
    float *first = space->widened, *second = dy ? first + at->rows * at->columns : NULL;
    convert(plan, at, (char *)x, first, true);
    if (dy) convert(plan, at, (char *)dy, second, true);
    return (tile){first, first, second, at->rows, at->columns, at->columns, job->channels_last};
}

static void sum_tiles(int64_t begin, int64_t end, void *context, void *memory) {
    const tiling *plan = context;
    const dp_channel_norm_job *job = plan->job;
    workspace *space = memory;
    for (int64_t index = begin; index < end; index++) {
        const place at = place_of(plan, index);
        const int64_t count = job->channels_last ? at.columns : 1;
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

/* Takes each bundle through all three steps, so that the last step finds it in the cache. */
static void normalize_bundles(int64_t begin, int64_t end, void *context, void *memory) {
    const tiling *plan = context;
    const int64_t tiles = plan->tiles_per_bundle, groups = plan->groups_per_bundle;
    const int64_t step = dp_divide_up(TILE_ELEMENTS, tiles * plan->tile_rows * plan->tile_columns);
    for (int64_t first = begin; first < end; first += step) {
        const int64_t last = dp_min_i64(first + step, end);
        if (plan->parts) sum_tiles(first * tiles, last * tiles, context, memory);
        finish_groups(first * groups, last * groups, context);
        if (plan->job->out) scale_tiles(first * tiles, last * tiles, context, memory);
    }
}

static tiling tiling_for(const dp_channel_norm_job *job) {
    const bool by_column = job->channels_last;
    tiling plan = {.job = job,
                   .rows = by_column ? job->images * job->pixels : job->images,
                   .columns = by_column ? job->channels : job->pixels,
                   .stride = by_column ? job->channels : job->channels * job->pixels,
                   .channels = job->samples * job->channels,
                   .groups_per_bundle = by_column ? job->channels / job->group_size : 1};
    plan.tile_columns = dp_min_i64(plan.columns, by_column ? MAX_TILE_CHANNELS : TILE_ELEMENTS);
    plan.tile_rows = dp_min_i64(
        plan.rows, dp_max_i64(TILE_ELEMENTS / plan.tile_columns, by_column ? MIN_TILE_PIXELS : 1));
    const int64_t tiles_down = dp_divide_up(plan.rows, plan.tile_rows);
    plan.tiles_across = dp_divide_up(plan.columns, plan.tile_columns);
    plan.tiles_per_matrix = tiles_down * plan.tiles_across;
    plan.tiles_per_bundle = plan.tiles_per_matrix * (by_column ? 1 : job->group_size);
    if (dp_needs_channel_sums(job)) plan.parts = by_column ? tiles_down : plan.tiles_per_matrix;
    return plan;
}

dp_status channel_norm_cpu(const dp_channel_norm_job *job) {
    tiling plan = tiling_for(job);
    plan.partials =
        dp_scratch((2 * plan.parts + DP_COEFFICIENT_COUNT) * plan.channels, sizeof(double));
    DP_TRY(dp_status_of(plan.partials));
    plan.coefficients = plan.partials + 2 * plan.parts * plan.channels;

    const int64_t groups = plan.channels / job->group_size;
    const int64_t bundles = groups / plan.groups_per_bundle;
    const int64_t tiles = bundles * plan.tiles_per_bundle;
    const int64_t tile_size = plan.tile_rows * plan.tile_columns;
    const int64_t grain = dp_divide_up(DP_GRAIN, tile_size);
    const size_t bytes = sizeof(workspace) + (is_narrow(&plan) ? 2 * tile_size * sizeof(float) : 0);
    if (bundles > 4 * (int64_t)(dp_num_threads() - 1))
        return dp_parallel_for_with_workspace(bundles, dp_divide_up(grain, plan.tiles_per_bundle),
                                              bytes, normalize_bundles, &plan);

    if (plan.parts) DP_TRY(dp_parallel_for_with_workspace(tiles, grain, bytes, sum_tiles, &plan));
    dp_parallel_for(groups, dp_divide_up(DP_GRAIN, job->group_size * (plan.parts + 16)),
                    finish_groups, &plan);
    if (!job->out) return DP_OK;
    return dp_parallel_for_with_workspace(tiles, grain, bytes, scale_tiles, &plan);
}
