/* See Note [Sorted scatter]. */
#include "cpu/indexing/sorted_scatter.h"

#include "ops_kernels.h"

typedef struct segments {
    const dp_index_job *job;
    dp_iter starts, slice;
    const int64_t *targets; /* the byte offset to which each slice goes, in ascending order */
    const int64_t *order;   /* which slice that is */
} segments;

/* The byte offset of an operand's element, given its number in the iterator's order. */
static int64_t offset_of(const dp_iter *iter, int operand, int64_t element) {
    const int64_t *strides = iter->operands[operand].strides;
    int64_t offset = 0;
    for (int dim = 0; dim + 1 < iter->ndim; element /= iter->sizes[dim++])
        offset += element % iter->sizes[dim] * strides[dim];
    return offset + element * strides[iter->ndim - 1];
}

/* Reduces `count` neighbouring elements, from `element` on, of the slices `first` to below `end`.
 */
static void reduce_run(const segments *work, int64_t first, int64_t end, int64_t element,
                       int64_t count) {
    const dp_index_action action = work->job->action;
    const dp_number alpha = work->job->alpha;
    const dp_operand *values = &work->slice.operands[DP_OPERAND_VALUES],
                     *indexed = &work->slice.operands[DP_OPERAND_INDEXED];
    const dp_dtype dtype = indexed->dtype, wide = dp_compute_dtype(dtype);
    union {
        float f32[DP_RUN_LENGTH];
        int64_t i64[DP_RUN_LENGTH];
    } totals, terms;
    const dp_span total_span = dp_dense_span(&totals, wide),
                  term_span = dp_dense_span(&terms, wide);
    const dp_span target = {indexed->data + work->targets[first] +
                                offset_of(&work->slice, DP_OPERAND_INDEXED, element),
                            indexed->strides[0], dtype};
    char *const run = values->data + offset_of(&work->slice, DP_OPERAND_VALUES, element);

    dp_cpu_convert(&total_span, &target, count);
    for (int64_t at = first; at < end; at++) {
        const dp_span source = {run + offset_of(&work->starts, DP_OPERAND_VALUES, work->order[at]),
                                values->strides[0], dtype};
        dp_cpu_convert(&term_span, &source, count);
        if (wide == DP_F32)
            for (int64_t i = 0; i < count; i++)
                totals.f32[i] = dp_combine_f32(action, totals.f32[i], terms.f32[i], alpha.f32);
        else
            for (int64_t i = 0; i < count; i++)
                totals.i64[i] = dp_combine_i64(action, totals.i64[i], terms.i64[i], alpha.i64);
    }
    dp_cpu_convert(&target, &total_span, count);
}

/* Reduces the segments that start in the range. */
static void reduce_segments(int64_t begin, int64_t end, void *context) {
    const segments *work = context;
    const int64_t *targets = work->targets, width = work->slice.sizes[0];
    for (int64_t first = begin; first < end; first++) {
        if (first > 0 && targets[first] == targets[first - 1]) continue;
        int64_t next = first + 1;
        while (next < work->starts.numel && targets[next] == targets[first]) next++;
        for (int64_t row = 0; row < work->slice.numel; row += width)
            for (int64_t column = 0; column < width; column += DP_RUN_LENGTH)
                reduce_run(work, first, next, row + column,
                           dp_min_i64(width - column, DP_RUN_LENGTH));
    }
}

static int64_t target_of(const segments *work, int64_t slice) {
    const dp_iter *starts = &work->starts;
    int64_t offset = offset_of(starts, DP_OPERAND_INDEXED, slice);
    for (int i = 0; i < dp_index_count(starts); i++) {
        const int operand = DP_OPERAND_INDEX + i;
        const char *index = starts->operands[operand].data + offset_of(starts, operand, slice);
        offset += dp_offset_in_range(work->job->ranges[i], *(const int64_t *)index);
    }
    return offset;
}

dp_status dp_cpu_sorted_scatter(const dp_index_job *job) {
    segments work = {.job = job,
                     .starts = dp_part_of_iter(&job->iter, false),
                     .slice = dp_part_of_iter(&job->iter, true)};
    const int64_t count = work.starts.numel;
    const dp_tensor *unsorted = dp_new_tensor(DP_INTS(count), DP_I64, dp_cpu());
    DP_TRY(dp_status_of(unsorted));
    int64_t *targets = dp_data(unsorted);
    for (int64_t slice = 0; slice < count; slice++) targets[slice] = target_of(&work, slice);
    const dp_sort_result sorted = dp_sort(unsorted);
    DP_TRY(dp_status_of(sorted.values));
    work.targets = dp_data(sorted.values);
    work.order = dp_data(sorted.indices);
    dp_parallel_for(count, DP_GRAIN / work.slice.numel, reduce_segments, &work);
    return DP_OK;
}
