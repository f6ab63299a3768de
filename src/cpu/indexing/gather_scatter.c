/* Gathering and scattering; see Note [Gather and scatter]. Each loop is written once, for an action
 * and a dtype that the switches around it make constant. */
#include "ops/indexing/gather_scatter.h"

#include "cpu/common/prefetch.h"
#include "cpu/indexing/bounds.h"
#include "cpu/indexing/sorted_scatter.h"
#include "ops_kernels.h"

/* A run of values and their elements. Element `i` is at `base + i * base_stride + index[i] *
 * scale`. Without an index, both the values and the elements are adjacent. */
typedef struct pairs {
    char *values;
    const char *index;
    uintptr_t base;
    int64_t value_stride, index_stride, base_stride, scale, count;
} pairs;

DP_INLINE char *address(uintptr_t base, int64_t offset) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an offset may lead to a sink, in another array
    return (char *)(base + (uintptr_t)offset);
}

DP_INLINE void apply_to_element(dp_index_action action, dp_dtype dtype, char *value, char *element,
                                dp_number alpha) {
    if (action == DP_INDEX_GATHER) memcpy(value, element, dp_element_size(dtype));
    else if (action == DP_INDEX_SCATTER) memcpy(element, value, dp_element_size(dtype));
    else if (dtype == DP_F32)
        *(float *)element = dp_combine_f32(action, *(float *)element, *(float *)value, alpha.f32);
    else if (dtype == DP_F64)
        *(double *)element =
            dp_combine_f64(action, *(double *)element, *(double *)value, alpha.f64);
    else if (dtype == DP_I32)
        *(int32_t *)element =
            dp_combine_i32(action, *(int32_t *)element, *(int32_t *)value, (int32_t)alpha.i64);
    else
        *(int64_t *)element =
            dp_combine_i64(action, *(int64_t *)element, *(int64_t *)value, alpha.i64);
}

DP_INLINE void apply_to_run(dp_index_action action, dp_dtype dtype, pairs run, dp_number alpha) {
    const int64_t size = dp_element_size(dtype);
    char *row = address(run.base, 0);
    if (run.index) {
        for (int64_t i = 0; i < run.count; i++) {
            const int64_t chosen = *(const int64_t *)(run.index + i * run.index_stride);
            apply_to_element(action, dtype, run.values + i * run.value_stride,
                             address(run.base, i * run.base_stride + chosen * run.scale), alpha);
        }
    } else if (action == DP_INDEX_GATHER) {
        memcpy(run.values, row, run.count * size);
    } else if (action == DP_INDEX_SCATTER) {
        memcpy(row, run.values, run.count * size);
    } else {
#pragma omp simd
        for (int64_t i = 0; i < run.count; i++)
            apply_to_element(action, dtype, run.values + i * size, row + i * size, alpha);
    }
}

DP_INLINE void move_run(dp_index_action action, const dp_index_job *job, const pairs *run) {
    switch (dp_element_size(job->iter.operands[0].dtype)) {
    case 1: apply_to_run(action, DP_I8, *run, job->alpha); break;
    case 2: apply_to_run(action, DP_I16, *run, job->alpha); break;
    case 4: apply_to_run(action, DP_I32, *run, job->alpha); break;
    default: apply_to_run(action, DP_I64, *run, job->alpha); break;
    }
}

DP_INLINE void combine_run(dp_index_action action, const dp_index_job *job, const pairs *run) {
    switch (job->iter.operands[0].dtype) {
    case DP_I32: apply_to_run(action, DP_I32, *run, job->alpha); break;
    case DP_I64: apply_to_run(action, DP_I64, *run, job->alpha); break;
    case DP_F32: apply_to_run(action, DP_F32, *run, job->alpha); break;
    default: apply_to_run(action, DP_F64, *run, job->alpha); break;
    }
}

static void apply(const dp_index_job *job, const pairs *run) {
    switch (job->action) {
    case DP_INDEX_GATHER: move_run(DP_INDEX_GATHER, job, run); break;
    case DP_INDEX_SCATTER: move_run(DP_INDEX_SCATTER, job, run); break;
    case DP_INDEX_ADD: combine_run(DP_INDEX_ADD, job, run); break;
    case DP_INDEX_MULTIPLY: combine_run(DP_INDEX_MULTIPLY, job, run); break;
    case DP_INDEX_MAXIMUM: combine_run(DP_INDEX_MAXIMUM, job, run); break;
    default: combine_run(DP_INDEX_MINIMUM, job, run); break;
    }
}

/* One thread's part of a job. It takes only the elements that it owns, which with one owner are
 * all. */
typedef struct share {
    const dp_index_job *job;
    uint32_t owner, owner_count;
} share;

enum { SINKS = 8 }; /* so that additions to them do not wait for one another */

/* Memory is dealt out by pages, with a multiplicative hash. */
DP_INLINE bool owns(share part, uintptr_t element) {
    const uint32_t hash = (uint32_t)(element >> 12) * 0x9e3779b9U;
    return (uint64_t)hash * part.owner_count >> 32 == part.owner;
}

/* The byte offsets from the indexed operand of `count` elements of a run, from `first` on. */
DP_INLINE void locate(const dp_index_job *job, char *const *data, int64_t first, int64_t count,
                      int64_t *offsets) {
    const dp_operand *operands = job->iter.operands;
    const int64_t indexed_stride = operands[DP_OPERAND_INDEXED].strides[0];
    for (int64_t i = 0; i < count; i++) offsets[i] = (first + i) * indexed_stride;
    for (int each = DP_OPERAND_INDEX; each < job->iter.operand_count; each++) {
        const dp_index_range range = job->ranges[each - DP_OPERAND_INDEX];
        const int64_t stride = operands[each].strides[0];
        const char *index = data[each] + first * stride;
        if (stride == sizeof(int64_t))
            for (int64_t i = 0; i < count; i++)
                offsets[i] += dp_offset_in_range(range, ((const int64_t *)index)[i]);
        else
            for (int64_t i = 0; i < count; i++)
                offsets[i] += dp_offset_in_range(range, *(const int64_t *)(index + i * stride));
    }
}

/* As `locate`. The values that another thread owns go to `sinks`, since a branch on the owner could
 * not be predicted. */
DP_INLINE void locate_owned(share part, char *const *data, int64_t first, int64_t count,
                            int64_t *restrict offsets, uintptr_t sinks) {
    const uintptr_t base = (uintptr_t)data[DP_OPERAND_INDEXED];
    locate(part.job, data, first, count, offsets);
    if (part.owner_count == 1) return;
    for (int64_t i = 0; i < count; i++) {
        const int64_t sink = (int64_t)(sinks + (i & (SINKS - 1)) * sizeof(dp_number) - base);
        const int64_t kept = -(int64_t)owns(part, base + (uintptr_t)offsets[i]);
        offsets[i] = (offsets[i] & kept) | (sink & ~kept);
    }
}
DP_CPU_VARIANTS(locate_owned,
                (share part, char *const *data, int64_t first, int64_t count,
                 int64_t *restrict offsets, uintptr_t sinks),
                (part, data, first, count, offsets, sinks));

static void locate_run(const dp_iter *iter, char *const *data, int64_t count, const void *job) {
    const int64_t stride = iter->operands[DP_OPERAND_VALUES].strides[0],
                  size = dp_element_size(iter->operands[DP_OPERAND_INDEXED].dtype);
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = 0;
        locate(job, data, i, 1, &offset);
        *(int64_t *)(data[DP_OPERAND_VALUES] + i * stride) = offset / size;
    }
}

/* For a run that lies along a slice. */
static void process_row(const dp_iter *iter, char *const *data, int64_t count,
                        const void *context) {
    static const int64_t zero = 0;
    const share *part = context;
    int64_t offset = 0;
    locate(part->job, data, 0, 1, &offset);
    pairs run = {.values = data[DP_OPERAND_VALUES],
                 .base = (uintptr_t)(data[DP_OPERAND_INDEXED] + offset),
                 .value_stride = iter->operands[DP_OPERAND_VALUES].strides[0],
                 .base_stride = iter->operands[DP_OPERAND_INDEXED].strides[0],
                 .count = count};
    if (!owns(*part, run.base)) return;
    const int64_t size = dp_element_size(iter->operands[0].dtype);
    if (run.value_stride != size || run.base_stride != size) run.index = (const char *)&zero;
    apply(part->job, &run);
}

/* For one index that can be used as it is. */
static void process_indices(const dp_iter *iter, char *const *data, int64_t count,
                            const void *context) {
    const dp_index_job *job = ((const share *)context)->job;
    const pairs run = {.values = data[DP_OPERAND_VALUES],
                       .index = data[DP_OPERAND_INDEX],
                       .base = (uintptr_t)data[DP_OPERAND_INDEXED],
                       .value_stride = iter->operands[DP_OPERAND_VALUES].strides[0],
                       .index_stride = iter->operands[DP_OPERAND_INDEX].strides[0],
                       .base_stride = iter->operands[DP_OPERAND_INDEXED].strides[0],
                       .scale = job->ranges[0].stride,
                       .count = count};
    apply(job, &run);
}

/* For any other run. Its indices are first turned into offsets. */
static void process_offsets(const dp_iter *iter, char *const *data, int64_t count,
                            const void *context) {
    const share part = *(const share *)context;
    int64_t offsets[DP_RUN_LENGTH];
    dp_number sinks[SINKS] = {0};
    pairs run = {.index = (const char *)offsets,
                 .base = (uintptr_t)data[DP_OPERAND_INDEXED],
                 .value_stride = iter->operands[DP_OPERAND_VALUES].strides[0],
                 .index_stride = sizeof *offsets,
                 .scale = 1};
    for (int64_t first = 0; first < count; first += DP_RUN_LENGTH) {
        run.values = data[DP_OPERAND_VALUES] + first * run.value_stride;
        run.count = dp_min_i64(count - first, DP_RUN_LENGTH);
        locate_owned_variants[dp_cpu_isa()](part, data, first, run.count, offsets,
                                            (uintptr_t)sinks);
        apply(part.job, &run);
    }
}

static dp_run_task *task_for(const dp_index_job *job, int64_t owner_count) {
    if (dp_is_slice_dim(&job->iter, 0)) return process_row;
    const bool is_plain = dp_index_count(&job->iter) == 1 && !job->wraps && owner_count == 1;
    return is_plain ? process_indices : process_offsets;
}

/* Each element takes its values in order, however many threads there are. Two values scatter to the
 * same element only if their positions differ in nothing but the indices' dimensions, so the
 * threads partition another dimension. If none is large enough, they partition the indexed tensor's
 * memory instead, and each of them reads all the indices. */
typedef struct partitioning {
    const dp_index_job *job;
    int dim;
    int64_t length; /* of a partition, along `dim` */
    uint32_t owner_count;
} partitioning;

enum { ROWS_AHEAD = 8 };

/* Prefetches the start of the row that comes ROWS_AHEAD after this one; see Note [Prefetching]. */
static void prefetch_row(const share *part, char *const *data, int64_t count) {
    enum { MOST_BYTES = 4 * DP_CACHE_LINE };
    const dp_index_job *job = part->job;
    const dp_operand *operands = job->iter.operands, *indexed = &operands[DP_OPERAND_INDEXED];
    const char *row = data[DP_OPERAND_INDEXED] + ROWS_AHEAD * indexed->strides[1];
    for (int i = DP_OPERAND_INDEX; i < job->iter.operand_count; i++) {
        const int64_t index = *(const int64_t *)(data[i] + ROWS_AHEAD * operands[i].strides[1]);
        row += dp_offset_in_range(job->ranges[i - DP_OPERAND_INDEX], index);
    }
    if (owns(*part, (uintptr_t)row))
        dp_prefetch(row, 0, dp_min_i64(count * dp_element_size(indexed->dtype), MOST_BYTES));
}

static void scatter_part(const share *part, int split_dim, int64_t first, int64_t end) {
    const dp_iter *iter = &part->job->iter;
    dp_run_task *const task = task_for(part->job, part->owner_count);
    int64_t sizes[DP_MAX_DIMS], position[DP_MAX_DIMS] = {0};
    memcpy(sizes, iter->sizes, iter->ndim * sizeof *sizes);
    sizes[split_dim] = dp_min_i64(end, sizes[split_dim]) - first;
    char *data[DP_MAX_OPERANDS] = {0};
    for (int dim = 0; dim < iter->ndim;) {
        for (int i = 0; i < iter->operand_count; i++) {
            const dp_operand *operand = &iter->operands[i];
            data[i] = operand->data + first * operand->strides[split_dim];
            for (int outer = 1; outer < iter->ndim; outer++)
                data[i] += position[outer] * operand->strides[outer];
        }
        if (task == process_row && iter->ndim > 1 && position[1] + ROWS_AHEAD < sizes[1])
            prefetch_row(part, data, sizes[0]);
        task(iter, data, sizes[0], part);
        for (dim = 1; dim < iter->ndim && ++position[dim] == sizes[dim]; dim++) position[dim] = 0;
    }
}

static void scatter_partitions(int64_t begin, int64_t end, void *context) {
    const partitioning *plan = context;
    scatter_part(&(share){plan->job, 0, 1}, plan->dim, begin * plan->length, end * plan->length);
}

static void scatter_owned(int64_t begin, int64_t end, void *context) {
    const partitioning *plan = context;
    /* A thread that is given all the owners does the job once. */
    if (end - begin == plan->owner_count) scatter_part(&(share){plan->job, 0, 1}, 0, 0, INT64_MAX);
    else
        for (int64_t owner = begin; owner < end; owner++)
            scatter_part(&(share){plan->job, (uint32_t)owner, plan->owner_count}, 0, 0, INT64_MAX);
}

static void scatter_in_parallel(const dp_index_job *job) {
    enum {
        MIN_RUN = 128,            /* so that threads seldom share a cache line */
        MIN_OWNED_BYTES = 1 << 20 /* below this, reading the indices is most of the work */
    };
    const dp_iter *iter = &job->iter;
    partitioning plan = {job, 0, iter->sizes[0], 1};
    int64_t count = 1;
    for (int dim = 0; dim < iter->ndim && iter->numel > DP_GRAIN; dim++) {
        const int64_t size = iter->sizes[dim];
        const int64_t length = dp_max_i64(DP_GRAIN / (iter->numel / size), dim ? 1 : MIN_RUN);
        if (iter->operands[DP_OPERAND_INDEXED].strides[dim] == 0 || size / length <= count)
            continue;
        plan = (partitioning){job, dim, length, 1};
        count = dp_divide_up(size, length);
    }
    const int64_t most_owners =
        dp_min_i64(iter->numel / DP_GRAIN, dp_last_offset(job) / MIN_OWNED_BYTES);
    plan.owner_count = (uint32_t)dp_min_i64(most_owners, dp_num_threads());
    /* Whole rows stream better than the pieces that a partition of the first dimension leaves. */
    if (plan.owner_count > 1 && (plan.owner_count > count || (plan.dim == 0 && iter->ndim > 1 &&
                                                              iter->sizes[1] > iter->sizes[0])))
        dp_parallel_for(plan.owner_count, 1, scatter_owned, &plan);
    else dp_parallel_for(count, 1, scatter_partitions, &plan);
}

dp_status gather_scatter_cpu(const dp_index_job *job) {
    const dp_iter *iter = &job->iter;
    if (job->action == DP_INDEX_CHECK) return dp_cpu_check_indices(job);
    if (job->action >= DP_INDEX_ADD && dp_element_size(iter->operands[0].dtype) < 4)
        return dp_cpu_sorted_scatter(job);
    if (job->action == DP_INDEX_LOCATE) dp_cpu_for_each_run(iter, locate_run, job);
    else if (job->action == DP_INDEX_GATHER)
        dp_cpu_for_each_run(iter, task_for(job, 1), &(share){job, 0, 1});
    else scatter_in_parallel(job);
    return DP_OK;
}
