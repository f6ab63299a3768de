/* The reduction engine.
 *
 * Values are widened to double or int64_t a run at a time, so a float32 sum keeps growing long past
 * 2^24. Runs follow whichever of the reduced and the kept dimensions is closer together in memory.
 *
 * A thread takes a tile of neighbouring outputs. Where tiles are few, the reduced elements are cut
 * into parts too, which are merged at the end. Both depend on the shape alone, never on the number
 * of threads, and so does the result. */
#include "cpu/common/thread_pool.h"
#include "cpu/reduce/reducers.h"
#include "cpu/reduce/rescale.h"
#include "ops_kernels.h"

typedef struct plan {
    const dp_reduction *job;
    dp_folds folds;
    bool is_across; /* runs follow the kept dimensions */
    bool is_direct; /* the folds take them as they lie */
    int64_t longest_run;
    int64_t tile_width, tiles_per_row, tile_count; /* a row is the innermost kept dimension */
    int64_t part_length, part_count;
    dp_partials parts; /* if there are several: for each in turn, a partial for every output */
} plan;

typedef struct tile {
    int64_t first, width;
} tile;

typedef struct buffer {
    _Alignas(64) dp_number numbers[DP_RUN_LENGTH];
} buffer;

/* A thread's workspace: the partials of a tile, and of one block of its rows. */
typedef struct tile_partials {
    dp_number values[DP_MOST_PARTIALS], extras[DP_MOST_PARTIALS];
    dp_number block_values[DP_MOST_PARTIALS], block_extras[DP_MOST_PARTIALS];
} tile_partials;
_Static_assert(sizeof(tile_partials) <= DP_WORKSPACE_BYTES, "they are in a workspace");

static tile tile_at(const plan *run, int64_t index) {
    const int64_t row_length = run->job->kept.sizes[0];
    const int64_t column = index % run->tiles_per_row * run->tile_width;
    return (tile){index / run->tiles_per_row * row_length + column,
                  dp_min_i64(run->tile_width, row_length - column)};
}

static dp_partials partials_of(const plan *run, int64_t part, tile outputs) {
    const int64_t offset = part * run->job->kept.count + outputs.first;
    return (dp_partials){run->parts.values + offset, run->parts.extras + offset};
}

/* Widens a run of the input, unless it is usable as it is. */
static const void *load(const plan *run, buffer *room, const char *data, int64_t stride,
                        int64_t count) {
    if (run->is_direct) return data;
    const dp_span to = dp_dense_span(room->numbers, run->folds.wide),
                  from = {(char *)data, stride, run->job->input_dtype};
    dp_cpu_convert(&to, &from, count);
    return to.data;
}

/* How many of the reduced elements from `index` on are evenly spaced, up to `end`. */
static int64_t run_length(const plan *run, int64_t index, int64_t end) {
    const dp_axes *axes = &run->job->reduced;
    const int64_t length = dp_min_i64(end - index, run->longest_run);
    return axes->ndim == 1 ? length : dp_min_i64(length, axes->sizes[0] - index % axes->sizes[0]);
}

DP_INLINE void start_partials(const plan *run, dp_partials partials, int64_t width) {
    const dp_partial identity = run->folds.identity;
    for (int64_t i = 0; i < width; i++) {
        partials.values[i] = identity.value;
        partials.extras[i] = identity.extra;
    }
}

/* The next four set `width` partials, from the reduced elements between `begin` and `end`. */

static void fold_along(const plan *run, dp_partials into, const char *input, int64_t width,
                       int64_t begin, int64_t end) {
    const dp_axes *reduced = &run->job->reduced;
    buffer room;
    for (int64_t i = 0; i < width; i++) {
        dp_partial partial = run->folds.identity;
        for (int64_t index = begin, count; index < end; index += count) {
            count = run_length(run, index, end);
            const char *data =
                input + i * run->job->kept.strides[0] + dp_axes_offset(reduced, index);
            run->folds.along(&partial, index - begin,
                             load(run, &room, data, reduced->strides[0], count), count);
        }
        into.values[i] = partial.value;
        into.extras[i] = partial.extra;
    }
}

/* For rows that are one run each. */
static void fold_rows(const plan *run, dp_partials into, const char *input, int64_t width,
                      int64_t begin, int64_t end) {
    start_partials(run, into, width);
    run->folds.rows(into, input + begin * run->job->reduced.strides[0], run->job->kept.strides[0],
                    end - begin, width);
}

static void fold_block_across(const plan *run, dp_partials into, const char *input, int64_t width,
                              int64_t begin, int64_t end) {
    buffer room;
    start_partials(run, into, width);
    /* Narrow rows that follow on from each other are loaded several at a time. */
    const dp_axes *reduced = &run->job->reduced;
    const int64_t stride = run->job->kept.strides[0];
    int64_t most = reduced->strides[0] == width * stride ? DP_RUN_LENGTH / width : 1;
    int64_t pitch = width * dp_element_size(run->folds.wide);
    if (run->is_direct) {
        most = end - begin;
        pitch = reduced->strides[0];
    }
    for (int64_t index = begin, count; index < end; index += count) {
        count = most > 1 ? dp_min_i64(run_length(run, index, end), most) : 1;
        const char *data = input + dp_axes_offset(reduced, index);
        run->folds.across(into, index - begin, load(run, &room, data, stride, count * width), pitch,
                          count, width);
    }
}

/* A block at a time, which keeps the rounding of float64 as small as runs do along a row. */
static void fold_across(const plan *run, dp_partials into, dp_partials block, const char *input,
                        int64_t width, int64_t begin, int64_t end) {
    fold_block_across(run, into, input, width, begin, dp_min_i64(begin + DP_RUN_LENGTH, end));
    for (int64_t index = begin + DP_RUN_LENGTH; index < end; index += DP_RUN_LENGTH) {
        const int64_t count = dp_min_i64(end - index, DP_RUN_LENGTH);
        fold_block_across(run, block, input, width, index, index + count);
        run->folds.merge(into, index - begin, block, count, width);
    }
}

static void store(const dp_reduction *job, tile outputs, dp_partials results) {
    if (job->indices)
        memcpy(job->indices + outputs.first, results.extras, outputs.width * sizeof(int64_t));
    if (!job->output) return;
    char *first = job->output + outputs.first * dp_element_size(job->output_dtype);
    const dp_span to = dp_dense_span(first, job->output_dtype),
                  from =
                      dp_dense_span(results.values, dp_finish_folds(job, results, outputs.width));
    if (outputs.width == 1 && to.dtype == DP_F32 && from.dtype == DP_F64)
        *(float *)first = (float)results.values->f64;
    else dp_cpu_convert(&to, &from, outputs.width);
    if (job->input_dtype == DP_F64) dp_redo_overflowed(job, outputs.first, outputs.width);
}

/* Each piece is one part of one tile. */
static void fold_pieces(int64_t begin, int64_t end, void *context, void *workspace) {
    const plan *run = context;
    const dp_reduction *job = run->job;
    tile_partials *own = workspace;
    const dp_partials block = {own->block_values, own->block_extras};
    for (int64_t piece = begin; piece < end; piece++) {
        const tile outputs = tile_at(run, piece % run->tile_count);
        const int64_t part = piece / run->tile_count, start = part * run->part_length;
        const dp_partials into = run->part_count > 1 ? partials_of(run, part, outputs)
                                                     : (dp_partials){own->values, own->extras};
        const char *input = job->input + dp_axes_offset(&job->kept, outputs.first);
        const int64_t stop = dp_min_i64(start + run->part_length, job->reduced.count);
        if (run->is_across) fold_across(run, into, block, input, outputs.width, start, stop);
        else if (run->folds.rows && job->reduced.ndim == 1 && start < stop)
            fold_rows(run, into, input, outputs.width, start, stop);
        else fold_along(run, into, input, outputs.width, start, stop);
        if (run->part_count == 1) store(job, outputs, into);
    }
}

static void merge_parts(const plan *run) {
    const tile all = {0, run->job->kept.count};
    for (int64_t part = 1; part < run->part_count; part++) {
        const int64_t seen = part * run->part_length;
        run->folds.merge(run->parts, seen, partials_of(run, part, all),
                         dp_min_i64(run->part_length, run->job->reduced.count - seen), all.width);
    }
    store(run->job, all, run->parts);
}

/* Fills all but what share_out does. */
static void start_plan(plan *run, const dp_reduction *job) {
    enum { SHORT_RUN = 32, SHORT_RUN_OF_FLOATS = 8, NARROW = 8 };
    const dp_axes *kept = &job->kept, *reduced = &job->reduced;
    const int64_t size = dp_element_size(job->input_dtype);
    const bool takes_floats = job->input_dtype == DP_F32 && job->output_dtype == DP_F32 &&
                              !job->indices && dp_has_float_folds(job->reducer);
    run->job = job;
    run->folds = dp_folds_for(job->reducer, dp_is_floating(job->input_dtype));
    /* Starting a run costs as much as gathering dozens of elements, so short ones are avoided.
     * Whole rows of floats share a start. */
    int64_t least = SHORT_RUN;
    if (takes_floats && reduced->strides[0] == size)
        least = reduced->ndim == 1 ? 0 : SHORT_RUN_OF_FLOATS;
    const bool is_short = reduced->sizes[0] < dp_min_i64(least, kept->sizes[0]);
    run->is_across =
        kept->sizes[0] >= NARROW && (kept->strides[0] < reduced->strides[0] || is_short);

    const bool is_adjacent = (run->is_across ? kept : reduced)->strides[0] == size;
    if (is_adjacent && takes_floats) dp_use_float_folds(&run->folds, job->reducer);
    run->is_direct = is_adjacent && job->input_dtype == run->folds.wide;
    /* Floats need no buffer, and their sums no help against rounding. */
    run->longest_run = run->folds.wide == DP_F32 ? INT64_MAX : DP_RUN_LENGTH;
}

static void share_out(plan *run) {
    enum { ENOUGH_PIECES = 64, LEAST_PART = 256 };
    const dp_axes *kept = &run->job->kept;
    const int64_t length = dp_max_i64(run->job->reduced.count, 1);
    const int64_t widest = run->is_across && run->is_direct ? DP_MOST_PARTIALS : DP_RUN_LENGTH;
    const int64_t wanted = run->is_across ? widest : dp_divide_up(DP_GRAIN, length);
    run->tile_width = dp_min_i64(dp_min_i64(wanted, widest), kept->sizes[0]);
    run->tiles_per_row = dp_divide_up(kept->sizes[0], run->tile_width);
    run->tile_count = kept->count / kept->sizes[0] * run->tiles_per_row;

    const int64_t least = dp_max_i64(DP_GRAIN / run->tile_width, LEAST_PART);
    const int64_t parts = dp_min_i64(ENOUGH_PIECES / run->tile_count, length / least);
    run->part_length = dp_divide_up(length, dp_max_i64(parts, 1));
    run->part_count = dp_divide_up(length, run->part_length);
}

dp_status reduce_cpu(const dp_reduction *job) {
    plan run;
    start_plan(&run, job);
    if (job->kept.count == 1 && job->reduced.count <= DP_RUN_LENGTH) {
        dp_number value, extra;
        const dp_partials only = {&value, &extra};
        fold_along(&run, only, job->input, 1, 0, job->reduced.count);
        store(job, (tile){0, 1}, only);
        return DP_OK;
    }
    share_out(&run);
    if (run.part_count == 1)
        return dp_parallel_for_with_workspace(
            run.tile_count, DP_GRAIN / run.tile_width / run.part_length, fold_pieces, &run);
    const int64_t count = run.part_count * job->kept.count;
    const size_t bytes = count * sizeof(dp_partial);
    dp_number *scratch = dp_alloc(bytes);
    DP_TRY(dp_status_of(scratch));
    run.parts = (dp_partials){scratch, scratch + count};
    const dp_status status =
        dp_parallel_for_with_workspace(run.part_count * run.tile_count, 1, fold_pieces, &run);
    if (status == DP_OK) merge_parts(&run);
    dp_free(scratch, bytes);
    return status;
}
