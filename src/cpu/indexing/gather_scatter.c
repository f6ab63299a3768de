/* Gathering and scattering; see Note [Gather and scatter]. Each loop is written once, for an action
 * and a dtype that the switches around it make constant. */
#include "ops/indexing/gather_scatter.h"

#include "ops_kernels.h"
#include <inttypes.h>

typedef struct bounds {
    int64_t size;
    int64_t *bad_index; /* 0, which is in range, until a bad index is found */
} bounds;

static void check_run(const dp_iter *iter, char *const *data, int64_t count, const void *context) {
    const bounds *allowed = context;
    const int64_t stride = iter->operands[0].strides[0];
    const uint64_t size = allowed->size;
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = *(const int64_t *)(data[0] + i * stride);
        if (DP_LIKELY((uint64_t)index < size)) continue;
        __atomic_store_n(allowed->bad_index, index, __ATOMIC_RELAXED);
        return;
    }
}

/* The indices are checked in a separate pass, so that a bad index leaves the target unchanged. */
static dp_status check_indices(const dp_index_job *job) {
    int64_t bad_index = 0;
    dp_cpu_for_each_run(&job->iter, check_run, &(bounds){job->size, &bad_index});
    if (bad_index == 0) return DP_OK;
    return DP_FAIL(DP_ERROR_INDEX, "%s holds %" PRId64 ", which is out of range for size %" PRId64,
                   job->argument, bad_index, job->size);
}

DP_INLINE void apply_to_element(dp_index_action action, dp_dtype dtype, char *value, char *element,
                                dp_number alpha) {
    if (action == DP_INDEX_GATHER) memcpy(value, element, dp_element_size(dtype));
    else if (action == DP_INDEX_SCATTER) memcpy(element, value, dp_element_size(dtype));
    else if (dtype == DP_F32) *(float *)element += alpha.f32 * *(float *)value;
    else if (dtype == DP_F64) *(double *)element += alpha.f64 * *(double *)value;
    else if (dtype == DP_I32) *(uint32_t *)element += (uint32_t)alpha.i64 * *(uint32_t *)value;
    else *(uint64_t *)element += (uint64_t)alpha.i64 * *(uint64_t *)value;
}

DP_INLINE void apply_to_run(dp_index_action action, dp_dtype dtype, const dp_index_job *job,
                            char *const *data, int64_t count) {
    const dp_operand *operands = job->iter.operands;
    const int64_t size = dp_element_size(dtype), stride = job->stride;
    const int64_t value_stride = operands[DP_OPERAND_VALUES].strides[0],
                  index_stride = operands[DP_OPERAND_INDEX].strides[0],
                  indexed_stride = operands[DP_OPERAND_INDEXED].strides[0];
    char *values = data[DP_OPERAND_VALUES], *index = data[DP_OPERAND_INDEX],
         *indexed = data[DP_OPERAND_INDEXED];
    const dp_number alpha = job->alpha;
    if (index_stride != 0 || value_stride != size || indexed_stride != size) {
        for (int64_t i = 0; i < count; i++) {
            const int64_t chosen = *(const int64_t *)(index + i * index_stride);
            apply_to_element(action, dtype, values + i * value_stride,
                             indexed + i * indexed_stride + chosen * stride, alpha);
        }
        return;
    }
    char *row = indexed + *(const int64_t *)index * stride;
    if (action != DP_INDEX_ADD) {
        memcpy(action == DP_INDEX_GATHER ? values : row, action == DP_INDEX_GATHER ? row : values,
               count * size);
        return;
    }
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        apply_to_element(DP_INDEX_ADD, dtype, values + i * size, row + i * size, alpha);
}

DP_INLINE void move_run(dp_index_action action, const dp_index_job *job, char *const *data,
                        int64_t count) {
    switch (dp_element_size(job->iter.operands[0].dtype)) {
    case 1: apply_to_run(action, DP_I8, job, data, count); break;
    case 2: apply_to_run(action, DP_I16, job, data, count); break;
    case 4: apply_to_run(action, DP_I32, job, data, count); break;
    default: apply_to_run(action, DP_I64, job, data, count); break;
    }
}

static void gather_run(DP_UNUSED const dp_iter *iter, char *const *data, int64_t count,
                       const void *job) {
    move_run(DP_INDEX_GATHER, job, data, count);
}

static void scatter_run(DP_UNUSED const dp_iter *iter, char *const *data, int64_t count,
                        const void *job) {
    move_run(DP_INDEX_SCATTER, job, data, count);
}

static void add_run(const dp_iter *iter, char *const *data, int64_t count, const void *job) {
    switch (iter->operands[0].dtype) {
    case DP_I32: apply_to_run(DP_INDEX_ADD, DP_I32, job, data, count); break;
    case DP_I64: apply_to_run(DP_INDEX_ADD, DP_I64, job, data, count); break;
    case DP_F32: apply_to_run(DP_INDEX_ADD, DP_F32, job, data, count); break;
    default: apply_to_run(DP_INDEX_ADD, DP_F64, job, data, count); break;
    }
}

static dp_status gather(const dp_index_job *job) {
    dp_cpu_for_each_run(&job->iter, gather_run, job);
    return DP_OK;
}

/* Two values scatter to the same element only if their positions differ in nothing but the indexed
 * dimension. So the threads partition another dimension, and each element takes its values in
 * order, however many threads there are. */
typedef struct partitioning {
    const dp_index_job *job;
    dp_run_task *task;
    int dim;
    int64_t length; /* of a partition, along `dim` */
} partitioning;

static void scatter_partitions(int64_t begin, int64_t end, void *context) {
    const partitioning *plan = context;
    const dp_iter *iter = &plan->job->iter;
    int64_t sizes[DP_MAX_DIMS], position[DP_MAX_DIMS] = {0};
    memcpy(sizes, iter->sizes, iter->ndim * sizeof *sizes);
    const int64_t first = begin * plan->length;
    sizes[plan->dim] = dp_min_i64(end * plan->length, sizes[plan->dim]) - first;
    for (int dim = 0; dim < iter->ndim;) {
        char *data[DP_INDEX_OPERAND_COUNT];
        for (int i = 0; i < DP_INDEX_OPERAND_COUNT; i++) {
            const dp_operand *operand = &iter->operands[i];
            data[i] = operand->data + first * operand->strides[plan->dim];
            for (int outer = 1; outer < iter->ndim; outer++)
                data[i] += position[outer] * operand->strides[outer];
        }
        plan->task(iter, data, sizes[0], plan->job);
        for (dim = 1; dim < iter->ndim && ++position[dim] == sizes[dim]; dim++) position[dim] = 0;
    }
}

static dp_status scatter_in_parallel(const dp_index_job *job, dp_run_task *task) {
    enum { MIN_RUN = 128 }; /* so that threads seldom share a cache line */
    const dp_iter *iter = &job->iter;
    partitioning plan = {job, task, 0, iter->sizes[0]};
    int64_t count = 1;
    for (int dim = 0; dim < iter->ndim && iter->numel > DP_GRAIN; dim++) {
        const int64_t size = iter->sizes[dim];
        const int64_t length = dp_max_i64(DP_GRAIN / (iter->numel / size), dim ? 1 : MIN_RUN);
        if (iter->operands[DP_OPERAND_INDEXED].strides[dim] == 0 || size / length <= count)
            continue;
        plan = (partitioning){job, task, dim, length};
        count = dp_divide_up(size, length);
    }
    dp_parallel_for(count, 1, scatter_partitions, &plan);
    return DP_OK;
}

dp_status gather_scatter_cpu(const dp_index_job *job) {
    switch (job->action) {
    case DP_INDEX_CHECK: return check_indices(job);
    case DP_INDEX_GATHER: return gather(job);
    case DP_INDEX_SCATTER: return scatter_in_parallel(job, scatter_run);
    default: return scatter_in_parallel(job, add_run);
    }
}
