/* Cuts a channelwise job into bands, and brings each band's operands into the kernels' layout. */
#include "cpu/window/channelwise.h"

#include "cpu/common/thread_pool.h"
#include "cpu/window/images.h"

enum {
    FEW_CHANNELS = 4, /* with fewer, most of a vector would be padding */
    BLOCK_CHANNELS = 64,
    BUFFERED_BYTES = 128 << 10, /* of a band of the larger operand */
    IN_PLACE_BYTES = 32 << 10,
};

typedef struct plan {
    dp_band whole; /* what all bands have in common */
    dp_dtype compute;
    int64_t lanes;
    bool is_in_place; /* the source and the target need no workspace */
    int axis;         /* that is cut into bands; those before it have one position */
    int rows, bands;
    int64_t block_channels, blocks;
    int64_t pitch; /* of a pixel in the workspace */
    int64_t source_bytes, target_bytes, index_bytes;
} plan;

static int64_t pixels_after(const int *sizes, int axis) {
    int64_t pixels = 1;
    while (++axis < DP_AXES) pixels *= sizes[axis];
    return pixels;
}

static dp_status tabulate_axes(dp_band *whole, const dp_channelwise *job) {
    const bool counts_pixels = job->fold == DP_FOLD_MEAN && !job->divisor.fixed;
    for (int i = 0; i < DP_AXES; i++) {
        const dp_axis *axis = &job->window->axes[i];
        whole->source_sizes[i] = job->is_backward ? axis->output : axis->input;
        whole->end[i] = whole->target_sizes[i] = job->is_backward ? axis->input : axis->output;
        dp_taps *taps = dp_scratch(whole->end[i], sizeof *taps);
        DP_TRY(dp_status_of(taps));
        for (int at = 0; at < whole->end[i]; at++)
            taps[at] = job->is_backward ? dp_outputs_of(axis, at) : dp_inputs_of(axis, at);
        whole->taps[i] = taps;
        if (!counts_pixels) continue;
        int *counts = dp_scratch(axis->output, sizeof *counts);
        DP_TRY(dp_status_of(counts));
        for (int at = 0; at < axis->output; at++)
            counts[at] = dp_counted_along(axis, at, job->divisor.counts_padding);
        whole->counts[i] = counts;
    }
    return DP_OK;
}

typedef struct range {
    int begin, end;
} range;

static range target_rows(const plan *cut, int64_t band) {
    const int begin = (int)band * cut->rows;
    return (range){begin, dp_min_int(begin + cut->rows, cut->whole.target_sizes[cut->axis])};
}

static range source_rows(const plan *cut, range target) {
    range source = {INT32_MAX, 0};
    for (int at = target.begin; at < target.end; at++) {
        const dp_taps taps = cut->whole.taps[cut->axis][at];
        if (taps.count == 0) continue;
        source.begin = dp_min_int(source.begin, taps.first);
        source.end = (int)dp_max_i64(source.end, taps.first + (taps.count - 1) * taps.step + 1);
    }
    return source.end ? source : (range){0, 0};
}

/* The cut depends on the shapes alone, so a correlation's sums do not depend on the threads. */
static void cut_into_bands(plan *cut, const dp_channelwise *job) {
    const int *source = cut->whole.source_sizes, *target = cut->whole.target_sizes;
    const bool correlates = job->fold == DP_FOLD_CORRELATION;
    cut->lanes = job->channels < FEW_CHANNELS ? 1 : DP_MOST_LANES;
    /* A correlation adds to its sums, so its last vector cannot overlap the one before. */
    cut->is_in_place = (job->channels_last || cut->lanes == 1) &&
                       job->source->dtype == cut->compute && job->target->dtype == cut->compute &&
                       job->channels >= cut->lanes &&
                       (!correlates || job->channels % cut->lanes == 0);
    const bool streams = cut->is_in_place && !correlates;
    if (job->channels_last)
        cut->block_channels = streams ? job->channels : dp_min_i64(job->channels, BLOCK_CHANNELS);
    else cut->block_channels = cut->lanes == 1 ? 1 : dp_min_i64(job->channels, BLOCK_CHANNELS / 2);
    cut->blocks = dp_divide_up(job->channels, cut->block_channels);
    cut->pitch =
        dp_divide_up(cut->block_channels, cut->lanes) * cut->lanes * dp_element_size(cut->compute);

    while (cut->axis < DP_AXES - 1 && source[cut->axis] == 1 && target[cut->axis] == 1) cut->axis++;
    const int extent = target[cut->axis];
    const int64_t pixels =
        dp_max_i64(pixels_after(source, -1), pixels_after(target, -1)); /* of the larger image */
    const int64_t bands =
        dp_divide_up(pixels * cut->pitch, streams ? IN_PLACE_BYTES : BUFFERED_BYTES);
    /* Neighbouring bands both copy the rows that they share. */
    const dp_axis *axis = &job->window->axes[cut->axis];
    const int64_t shared = streams || !axis->kernel ? 0 : (axis->kernel - 1) * axis->dilation;
    const int64_t most_bands = shared ? dp_max_i64(axis->input / (2 * shared), 1) : extent;
    cut->rows = (int)dp_divide_up(extent, dp_min_i64(bands, most_bands));
    cut->bands = (int)dp_divide_up(extent, cut->rows);
}

static void size_workspace(plan *cut, const dp_channelwise *job) {
    const int64_t band_bytes =
        cut->rows * pixels_after(cut->whole.target_sizes, cut->axis) * cut->pitch;
    cut->index_bytes = job->fold == DP_FOLD_MAX_WITH_INDEX ? band_bytes : 0;
    if (cut->is_in_place) return;
    cut->target_bytes = band_bytes;
    const int64_t row_bytes = pixels_after(cut->whole.source_sizes, cut->axis) * cut->pitch;
    for (int band = 0; band < cut->bands; band++) {
        const range rows = source_rows(cut, target_rows(cut, band));
        cut->source_bytes = dp_max_i64(cut->source_bytes, (rows.end - rows.begin) * row_bytes);
    }
}

static dp_matrix by_pixel(const dp_impl *images, const dp_channelwise *job) {
    return dp_images_as_matrices(images, job->batch, job->channels, job->channels_last);
}

static dp_matrix as_matrix(dp_span_2d rows, dp_dtype dtype) {
    return (dp_matrix){rows.data, dtype, 0, rows.pitch, dp_element_size(dtype)};
}

/* Where the kernel finds a tile of an operand. */
static dp_span_2d place(const plan *cut, const dp_impl *images, dp_matrix_tile tile, char *buffer,
                        bool is_read) {
    const dp_matrix matrix = dp_tile_of(by_pixel(images, cut->whole.job), tile);
    if (cut->is_in_place) return (dp_span_2d){matrix.data, matrix.row_stride};
    const dp_span_2d rows = {buffer, cut->pitch};
    if (!is_read || tile.rows == 0) return rows;
    if (tile.columns % cut->lanes) memset(buffer, 0, (size_t)(tile.rows * rows.pitch));
    dp_copy_matrix(as_matrix(rows, cut->compute), matrix, tile.rows, tile.columns);
    return rows;
}

static void store(const dp_channelwise *job, const dp_impl *images, dp_matrix_tile tile,
                  dp_matrix from) {
    dp_copy_matrix(dp_tile_of(by_pixel(images, job), tile), from, tile.rows, tile.columns);
}

static void run_band(const plan *cut, int64_t image, int64_t block, int64_t number,
                     char *workspace) {
    dp_band band = cut->whole;
    const dp_channelwise *job = band.job;
    const bool correlates = job->fold == DP_FOLD_CORRELATION;
    const range to = target_rows(cut, number), from = source_rows(cut, to);
    const int64_t source_row = pixels_after(band.source_sizes, cut->axis);
    const int64_t target_row = pixels_after(band.target_sizes, cut->axis);
    const int64_t channel = block * cut->block_channels;
    const int64_t channels = dp_min_i64(job->channels - channel, cut->block_channels);
    const dp_matrix_tile source = {image, from.begin * source_row, channel,
                                   (from.end - from.begin) * source_row, channels};
    const dp_matrix_tile target = {image, to.begin * target_row, channel,
                                   (to.end - to.begin) * target_row, channels};
    band.begin[cut->axis] = to.begin;
    band.end[cut->axis] = to.end;
    band.channels = cut->is_in_place ? channels : dp_divide_up(channels, cut->lanes) * cut->lanes;
    band.first_source = source.row;
    band.first_target = target.row;
    band.source = place(cut, job->source, source, workspace, true);
    band.target = place(cut, job->target, target, workspace + cut->source_bytes, correlates);
    band.indices = (dp_span_2d){workspace + cut->source_bytes + cut->target_bytes, cut->pitch};
    if (band.weights.data) band.weights.data += channel * dp_element_size(cut->compute);
    if (correlates)
        band.weights.data +=
            (image * cut->bands + number) * dp_tap_count(job->window) * band.weights.pitch;

    dp_band_kernel_for(cut->compute, cut->lanes)(&band);
    if (!cut->is_in_place && !correlates)
        store(job, job->target, target, as_matrix(band.target, cut->compute));
    if (cut->index_bytes)
        store(job, job->indices, target,
              as_matrix(band.indices, cut->compute == DP_F32 ? DP_I32 : DP_I64));
}

static void run_bands(int64_t begin, int64_t end, void *context, void *workspace) {
    const plan *cut = context;
    for (int64_t task = begin; task < end; task++) {
        const int64_t image = task / (cut->blocks * cut->bands);
        const int64_t within = task % (cut->blocks * cut->bands);
        /* In the order of memory. */
        if (cut->whole.job->channels_last)
            run_band(cut, image, within % cut->blocks, within / cut->blocks, workspace);
        else run_band(cut, image, within / cut->bands, within % cut->bands, workspace);
    }
}

static dp_status make_partial_sums(plan *cut, dp_channelwise *job) {
    const int64_t width = job->channels + DP_MOST_LANES;
    const dp_tensor *sums = dp_new_tensor(
        DP_INTS(job->batch * cut->bands, dp_tap_count(job->window), width), cut->compute, dp_cpu());
    DP_TRY(dp_status_of(sums));
    cut->whole.weights = (dp_span_2d){sums->impl->data, width * dp_element_size(cut->compute)};
    dp_geometry used = dp_geometry_of(sums->impl);
    used.sizes[2] = job->channels;
    job->partial_sums = dp_new_view(sums, &used, 0);
    return dp_status_of(job->partial_sums);
}

dp_status dp_cpu_run_channelwise(dp_channelwise *job) {
    plan cut = {.whole = {.job = job, .weights = job->weights},
                .compute = dp_compute_dtype(job->source->dtype)};
    DP_TRY(tabulate_axes(&cut.whole, job));
    cut_into_bands(&cut, job);
    size_workspace(&cut, job);
    if (job->fold == DP_FOLD_CORRELATION) DP_TRY(make_partial_sums(&cut, job));
    const int64_t tasks = job->batch * cut.blocks * cut.bands;
    const int64_t elements = (job->source->numel + job->target->numel) / tasks;
    return dp_parallel_for_with_workspace(
        tasks, dp_max_i64(DP_GRAIN / dp_max_i64(elements, 1), 1),
        (size_t)(cut.source_bytes + cut.target_bytes + cut.index_bytes), run_bands, &cut);
}
