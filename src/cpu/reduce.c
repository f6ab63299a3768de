/* The reduction engine.
 *
 * Values are widened to double or int64_t a run at a time, so a float32 sum keeps growing long past
 * 2^24. Runs follow whichever of the reduced and the kept dimensions is closer together in memory.
 * How the work is cut up never depends on the number of threads, and so nor does the result. */
#include "cpu/folds.h"
#include "ops_kernels.h"

enum { MOST_PARTS = 64 };

typedef struct engine {
    const dp_reduction *job;
    dp_folds folds;
    dp_dtype wide;

    /* While one long reduction is shared among threads: */
    const char *input;
    int64_t part_length;
    dp_partial *parts;
} engine;

static const dp_partial nothing_yet = {{.i64 = 0}, -1};

/* Widens a run of the input, unless it is usable as it is. */
static const dp_number *load(const engine *run, dp_number *buffer, const char *data, int64_t stride,
                             int64_t count) {
    if (run->job->input_dtype == run->wide && stride == sizeof *buffer)
        return (const dp_number *)data;
    const dp_span to = dp_dense_span(buffer, run->wide),
                  from = {(char *)data, stride, run->job->input_dtype};
    dp_cpu_convert(&to, &from, count);
    return buffer;
}

static void store(const engine *run, int64_t output_index, dp_partial result) {
    const dp_reduction *job = run->job;
    char *element = job->output + output_index * dp_element_size(job->output_dtype);
    if (job->reducer == DP_REDUCE_ARGMAX) dp_store_integer(element, DP_I64, result.index);
    else if (run->wide == DP_I64) dp_store_integer(element, job->output_dtype, result.value.i64);
    else if (job->reducer == DP_REDUCE_SUM)
        dp_store_real(element, job->output_dtype, result.value.f64);
    else dp_store_real(element, job->output_dtype, result.value.f64 / (double)job->reduced.count);
}

/* How many elements from `index` on are evenly spaced, up to `end` and to a buffer's worth. */
static int64_t run_length(const dp_axes *axes, int64_t index, int64_t end) {
    const int64_t length = dp_lesser(end - index, DP_RUN_LENGTH);
    return axes->ndim == 1 ? length : dp_lesser(length, axes->sizes[0] - index % axes->sizes[0]);
}

static dp_partial fold_range(const engine *run, const char *input, int64_t begin, int64_t end) {
    const dp_axes *reduced = &run->job->reduced;
    _Alignas(64) dp_number buffer[DP_RUN_LENGTH];
    dp_partial partial = nothing_yet;
    for (int64_t index = begin, count; index < end; index += count) {
        count = run_length(reduced, index, end);
        const char *data = input + dp_axes_offset(reduced, index);
        run->folds.along(&partial, load(run, buffer, data, reduced->strides[0], count), count,
                         index);
    }
    return partial;
}

static void fold_parts(int64_t begin, int64_t end, void *context) {
    const engine *run = context;
    for (int64_t part = begin; part < end; part++)
        run->parts[part] =
            fold_range(run, run->input, part * run->part_length,
                       dp_lesser((part + 1) * run->part_length, run->job->reduced.count));
}

static dp_partial fold_all(const engine *shared, const char *input) {
    const int64_t count = shared->job->reduced.count;
    if (count <= DP_GRAIN) return fold_range(shared, input, 0, count);
    dp_partial parts[MOST_PARTS], total = nothing_yet;
    engine run = *shared;
    run.input = input;
    run.part_length = dp_greater(DP_GRAIN, dp_divide_up(count, MOST_PARTS));
    run.parts = parts;
    const int64_t part_count = dp_divide_up(count, run.part_length);
    dp_parallel_for(part_count, 1, fold_parts, &run);
    for (int64_t part = 0; part < part_count; part++)
        run.folds.along(&total, &parts[part].value, 1, parts[part].index);
    return total;
}

static void reduce_along(int64_t begin, int64_t end, void *context) {
    const engine *run = context;
    for (int64_t index = begin; index < end; index++)
        store(run, index, fold_all(run, run->job->input + dp_axes_offset(&run->job->kept, index)));
}

static void reduce_across(int64_t begin, int64_t end, void *context) {
    const engine *run = context;
    const dp_axes *kept = &run->job->kept, *reduced = &run->job->reduced;
    _Alignas(64) dp_number buffer[DP_RUN_LENGTH], totals[DP_RUN_LENGTH];
    int64_t indices[DP_RUN_LENGTH];
    for (int64_t first = begin, count; first < end; first += count) {
        count = run_length(kept, first, end);
        for (int64_t i = 0; i < count; i++) {
            totals[i] = nothing_yet.value;
            indices[i] = nothing_yet.index;
        }
        const char *input = run->job->input + dp_axes_offset(kept, first);
        for (int64_t index = 0; index < reduced->count; index++) {
            const char *data = input + dp_axes_offset(reduced, index);
            run->folds.across(totals, indices, load(run, buffer, data, kept->strides[0], count),
                              count, index);
        }
        for (int64_t i = 0; i < count; i++)
            store(run, first + i, (dp_partial){totals[i], indices[i]});
    }
}

static dp_status reduce(const dp_reduction *job) {
    enum { SHORT_RUN = 8, LEAST_SHARE = 64 };
    const bool is_floating = dp_is_floating(job->input_dtype);
    engine run = {.job = job,
                  .folds = dp_folds_for(job->reducer, is_floating),
                  .wide = is_floating ? DP_F64 : DP_I64};
    const dp_axes *kept = &job->kept, *reduced = &job->reduced;
    const int64_t grain = reduced->count < DP_GRAIN / kept->count
                              ? kept->count
                              : DP_GRAIN / dp_greater(reduced->count, 1);

    if (kept->sizes[0] >= SHORT_RUN &&
        (kept->strides[0] < reduced->strides[0] || reduced->sizes[0] < SHORT_RUN))
        dp_parallel_for(kept->count, dp_greater(grain, LEAST_SHARE), reduce_across, &run);
    else if (reduced->count > DP_GRAIN) reduce_along(0, kept->count, &run);
    else dp_parallel_for(kept->count, grain, reduce_along, &run);
    return DP_OK;
}

dp_status sum_cpu(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                  DP_UNUSED dp_dtype dtype) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_SUM, reduce);
}

dp_status mean_cpu(dp_tensor *out, const dp_tensor *self, dp_ints dim, DP_UNUSED bool keepdim,
                   DP_UNUSED dp_dtype dtype) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_MEAN, reduce);
}

dp_status argmax_cpu(dp_tensor *out, const dp_tensor *self, dp_scalar dim, DP_UNUSED bool keepdim) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_ARGMAX, reduce);
}
