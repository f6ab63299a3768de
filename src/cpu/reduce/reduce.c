/* The reduction engine.
 *
 * Values are widened to double or int64_t a run at a time, so a float32 sum keeps growing long past
 * 2^24. Runs follow whichever dimension has the smaller stride. In an inner reduction they follow a
 * reduced dimension, and in an outer reduction they follow a kept dimension.
 *
 * A thread takes a tile of neighbouring outputs. Where tiles are few, the reduced elements are also
 * cut into splits, whose partial results are merged at the end. Tiles and splits depend on the
 * shape alone, so the result never depends on the number of threads. */
#include "cpu/common/thread_pool.h"
#include "cpu/reduce/reducers.h"
#include "cpu/reduce/rescale.h"
#include "ops_kernels.h"

typedef struct plan {
    const dp_reduction *job;
    dp_reducer_loops loops;
    bool is_outer;  /* an outer reduction, whose runs follow the kept dimensions */
    bool is_direct; /* the reducer reads the input in place, with no buffer */
    int64_t max_run;
    int64_t tile_width, tiles_per_row, tile_count; /* a row is the innermost kept dimension */
    int64_t split_length, split_count;
    dp_partials splits; /* with several splits: for each split, a partial for every output */
} plan;

typedef struct tile {
    int64_t first, width;
} tile;

typedef struct buffer {
    _Alignas(64) dp_number numbers[DP_RUN_LENGTH];
} buffer;

/* A thread's workspace: the partials of a tile, and of one block of its rows. */
typedef struct tile_partials {
    dp_number values[DP_MAX_PARTIALS], extras[DP_MAX_PARTIALS];
    dp_number block_values[DP_MAX_PARTIALS], block_extras[DP_MAX_PARTIALS];
} tile_partials;

static tile tile_at(const plan *run, int64_t index) {
    const int64_t row_length = run->job->kept.sizes[0];
    const int64_t column = index % run->tiles_per_row * run->tile_width;
    return (tile){index / run->tiles_per_row * row_length + column,
                  dp_min_i64(run->tile_width, row_length - column)};
}

static dp_partials partials_of(const plan *run, int64_t split, tile outputs) {
    const int64_t offset = split * run->job->kept.count + outputs.first;
    return (dp_partials){run->splits.values + offset, run->splits.extras + offset};
}

/* Widens a run of the input, unless it is usable as it is. */
static const void *load(const plan *run, buffer *room, const char *data, int64_t stride,
                        int64_t count) {
    if (run->is_direct) return data;
    const dp_span to = dp_dense_span(room->numbers, run->loops.input_dtype),
                  from = {(char *)data, stride, run->job->input_dtype};
    dp_cpu_convert(&to, &from, count);
    return to.data;
}

/* How many of the reduced elements from `index` on are evenly spaced, up to `end`. */
static int64_t run_length(const plan *run, int64_t index, int64_t end) {
    const dp_axes *axes = &run->job->reduced;
    const int64_t length = dp_min_i64(end - index, run->max_run);
    return axes->ndim == 1 ? length : dp_min_i64(length, axes->sizes[0] - index % axes->sizes[0]);
}

DP_INLINE void start_partials(const plan *run, dp_partials partials, int64_t width) {
    const dp_partial identity = run->loops.identity;
    for (int64_t i = 0; i < width; i++) {
        partials.values[i] = identity.value;
        partials.extras[i] = identity.extra;
    }
}

/* The next four functions set `width` partials, from the reduced elements between `begin` and
 * `end`. */

static void reduce_inner(const plan *run, dp_partials into, const char *input, int64_t width,
                         int64_t begin, int64_t end) {
    const dp_axes *reduced = &run->job->reduced;
    buffer room;
    for (int64_t i = 0; i < width; i++) {
        dp_partial partial = run->loops.identity;
        for (int64_t index = begin, count; index < end; index += count) {
            count = run_length(run, index, end);
            const char *data =
                input + i * run->job->kept.strides[0] + dp_axes_offset(reduced, index);
            run->loops.inner(&partial, index - begin,
                             load(run, &room, data, reduced->strides[0], count), count);
        }
        into.values[i] = partial.value;
        into.extras[i] = partial.extra;
    }
}

/* An inner reduction in which each output reduces a single run. */
static void reduce_inner_rows(const plan *run, dp_partials into, const char *input, int64_t width,
                              int64_t begin, int64_t end) {
    start_partials(run, into, width);
    run->loops.inner_rows(into, input + begin * run->job->reduced.strides[0],
                          run->job->kept.strides[0], end - begin, width);
}

static void reduce_outer_block(const plan *run, dp_partials into, const char *input, int64_t width,
                               int64_t begin, int64_t end) {
    buffer room;
    start_partials(run, into, width);
    /* Narrow rows that follow on from each other are loaded several at a time. */
    const dp_axes *reduced = &run->job->reduced;
    const int64_t stride = run->job->kept.strides[0];
    int64_t max_rows = reduced->strides[0] == width * stride ? DP_RUN_LENGTH / width : 1;
    int64_t pitch = width * dp_element_size(run->loops.input_dtype);
    if (run->is_direct) {
        max_rows = end - begin;
        pitch = reduced->strides[0];
    }
    for (int64_t index = begin, count; index < end; index += count) {
        count = max_rows > 1 ? dp_min_i64(run_length(run, index, end), max_rows) : 1;
        const char *data = input + dp_axes_offset(reduced, index);
        run->loops.outer(into, index - begin, load(run, &room, data, stride, count * width), pitch,
                         count, width);
    }
}

/* Reduces a block of rows at a time, so that float64 sums round no worse than in an inner
 * reduction. */
static void reduce_outer(const plan *run, dp_partials into, dp_partials block, const char *input,
                         int64_t width, int64_t begin, int64_t end) {
    reduce_outer_block(run, into, input, width, begin, dp_min_i64(begin + DP_RUN_LENGTH, end));
    for (int64_t index = begin + DP_RUN_LENGTH; index < end; index += DP_RUN_LENGTH) {
        const int64_t count = dp_min_i64(end - index, DP_RUN_LENGTH);
        reduce_outer_block(run, block, input, width, index, index + count);
        run->loops.merge(into, index - begin, block, count, width);
    }
}

static void store(const dp_reduction *job, tile outputs, dp_partials results) {
    if (job->indices)
        memcpy(job->indices + outputs.first, results.extras, outputs.width * sizeof(int64_t));
    if (!job->output) return;
    char *first = job->output + outputs.first * dp_element_size(job->output_dtype);
    const dp_span to = dp_dense_span(first, job->output_dtype),
                  from = dp_dense_span(results.values,
                                       dp_finalize_partials(job, results, outputs.width));
    if (outputs.width == 1 && to.dtype == DP_F32 && from.dtype == DP_F64)
        *(float *)first = (float)results.values->f64;
    else dp_cpu_convert(&to, &from, outputs.width);
    if (job->input_dtype == DP_F64 && to.dtype == DP_F64)
        dp_redo_out_of_range(job, outputs.first, outputs.width);
}

/* Each chunk is one split of one tile. */
static void reduce_chunks(int64_t begin, int64_t end, void *context, void *workspace) {
    const plan *run = context;
    const dp_reduction *job = run->job;
    tile_partials *own = workspace;
    const dp_partials block = {own->block_values, own->block_extras};
    for (int64_t chunk = begin; chunk < end; chunk++) {
        const tile outputs = tile_at(run, chunk % run->tile_count);
        const int64_t split = chunk / run->tile_count, start = split * run->split_length;
        const dp_partials into = run->split_count > 1 ? partials_of(run, split, outputs)
                                                      : (dp_partials){own->values, own->extras};
        const char *input = job->input + dp_axes_offset(&job->kept, outputs.first);
        const int64_t stop = dp_min_i64(start + run->split_length, job->reduced.count);
        if (run->is_outer) reduce_outer(run, into, block, input, outputs.width, start, stop);
        else if (run->loops.inner_rows && job->reduced.ndim == 1 && start < stop)
            reduce_inner_rows(run, into, input, outputs.width, start, stop);
        else reduce_inner(run, into, input, outputs.width, start, stop);
        if (run->split_count == 1) store(job, outputs, into);
    }
}

static void merge_splits(const plan *run) {
    const tile all = {0, run->job->kept.count};
    for (int64_t split = 1; split < run->split_count; split++) {
        const int64_t seen = split * run->split_length;
        run->loops.merge(run->splits, seen, partials_of(run, split, all),
                         dp_min_i64(run->split_length, run->job->reduced.count - seen), all.width);
    }
    store(run->job, all, run->splits);
}

/* Chooses the reducer's loops, and an inner or an outer reduction. plan_chunks fills the rest of
 * the plan. */
static void start_plan(plan *run, const dp_reduction *job) {
    enum { SHORT_RUN = 32, SHORT_F32_RUN = 8, NARROW = 8 };
    const dp_axes *kept = &job->kept, *reduced = &job->reduced;
    const int64_t size = dp_element_size(job->input_dtype);
    const bool is_f32 = job->input_dtype == DP_F32 && job->output_dtype == DP_F32 &&
                        !job->indices && dp_has_f32_reducer(job->reducer);
    run->job = job;
    run->loops = dp_reducer_loops_for(job->reducer, dp_is_floating(job->input_dtype));
    /* Starting a run costs as much as gathering dozens of elements, so short runs are avoided. The
     * float32 reducers take many whole rows in one call, and so have no such cost for each row. */
    int64_t min_length = SHORT_RUN;
    if (is_f32 && reduced->strides[0] == size) min_length = reduced->ndim == 1 ? 0 : SHORT_F32_RUN;
    const bool is_short = reduced->sizes[0] < dp_min_i64(min_length, kept->sizes[0]);
    run->is_outer =
        kept->sizes[0] >= NARROW && (kept->strides[0] < reduced->strides[0] || is_short);

    const bool is_adjacent = (run->is_outer ? kept : reduced)->strides[0] == size;
    if (is_adjacent && is_f32) dp_use_f32_reducer(&run->loops, job->reducer);
    run->is_direct = is_adjacent && job->input_dtype == run->loops.input_dtype;
    /* The float32 reducers need no buffer and sum in double, so their runs may have any length. */
    run->max_run = run->loops.input_dtype == DP_F32 ? INT64_MAX : DP_RUN_LENGTH;
}

static void plan_chunks(plan *run) {
    enum { ENOUGH_CHUNKS = 64, MIN_SPLIT = 256 };
    const dp_axes *kept = &run->job->kept;
    const int64_t length = dp_max_i64(run->job->reduced.count, 1);
    const int64_t max_width = run->is_outer && run->is_direct ? DP_MAX_PARTIALS : DP_RUN_LENGTH;
    const int64_t wanted = run->is_outer ? max_width : dp_divide_up(DP_GRAIN, length);
    run->tile_width = dp_min_i64(dp_min_i64(wanted, max_width), kept->sizes[0]);
    run->tiles_per_row = dp_divide_up(kept->sizes[0], run->tile_width);
    run->tile_count = kept->count / kept->sizes[0] * run->tiles_per_row;

    const int64_t min_length = dp_max_i64(DP_GRAIN / run->tile_width, MIN_SPLIT);
    const int64_t splits = dp_min_i64(ENOUGH_CHUNKS / run->tile_count, length / min_length);
    run->split_length = dp_divide_up(length, dp_max_i64(splits, 1));
    run->split_count = dp_divide_up(length, run->split_length);
}

dp_status reduce_cpu(const dp_reduction *job) {
    plan run;
    start_plan(&run, job);
    if (job->kept.count == 1 && job->reduced.count <= DP_RUN_LENGTH) {
        dp_number value, extra;
        const dp_partials only = {&value, &extra};
        reduce_inner(&run, only, job->input, 1, 0, job->reduced.count);
        store(job, (tile){0, 1}, only);
        return DP_OK;
    }
    plan_chunks(&run);
    if (run.split_count == 1)
        return dp_parallel_for_with_workspace(run.tile_count,
                                              DP_GRAIN / run.tile_width / run.split_length,
                                              sizeof(tile_partials), reduce_chunks, &run);
    const int64_t count = run.split_count * job->kept.count;
    const size_t bytes = count * sizeof(dp_partial);
    dp_number *scratch = dp_alloc(bytes);
    DP_TRY(dp_status_of(scratch));
    run.splits = (dp_partials){scratch, scratch + count};
    const dp_status status = dp_parallel_for_with_workspace(
        run.split_count * run.tile_count, 1, sizeof(tile_partials), reduce_chunks, &run);
    if (status == DP_OK) merge_splits(&run);
    dp_free(scratch, bytes);
    return status;
}
