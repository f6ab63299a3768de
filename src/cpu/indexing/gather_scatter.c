/* Gathering and scattering; see Note [Lookups]. Each loop is written once, for an action and a
 * dtype that the switches around it make constant. */
#include "ops/indexing/gather_scatter.h"

#include "ops_kernels.h"
#include <inttypes.h>

typedef struct bounds {
    int64_t size;
    int64_t *culprit; /* 0, which is in range, until a bad index is found */
} bounds;

static void check_run(const dp_iter *iter, char *const *data, int64_t count, const void *context) {
    const bounds *allowed = context;
    const int64_t stride = iter->operands[0].strides[0];
    const uint64_t size = allowed->size;
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = *(const int64_t *)(data[0] + i * stride);
        if (DP_LIKELY((uint64_t)index < size)) continue;
        __atomic_store_n(allowed->culprit, index, __ATOMIC_RELAXED);
        return;
    }
}

/* A pass of its own, so that a bad index leaves the target as it was. */
static dp_status check(const dp_index_job *job) {
    int64_t culprit = 0;
    dp_cpu_for_each_run(&job->iter, check_run, &(bounds){job->size, &culprit});
    if (culprit == 0) return DP_OK;
    return DP_FAIL(DP_ERROR_INDEX, "%s holds %" PRId64 ", which is out of range for size %" PRId64,
                   job->argument, culprit, job->size);
}

DP_INLINE void act(dp_index_action what, dp_dtype dtype, char *value, char *entry,
                   dp_number alpha) {
    if (what == DP_INDEX_GATHER) memcpy(value, entry, dp_element_size(dtype));
    else if (what == DP_INDEX_SCATTER) memcpy(entry, value, dp_element_size(dtype));
    else if (dtype == DP_F32) *(float *)entry += alpha.f32 * *(float *)value;
    else if (dtype == DP_F64) *(double *)entry += alpha.f64 * *(double *)value;
    else if (dtype == DP_I32) *(uint32_t *)entry += (uint32_t)alpha.i64 * *(uint32_t *)value;
    else *(uint64_t *)entry += (uint64_t)alpha.i64 * *(uint64_t *)value;
}

DP_INLINE void act_on_run(dp_index_action what, dp_dtype dtype, const dp_index_job *lookup,
                          char *const *data, int64_t count) {
    const dp_operand *operands = lookup->iter.operands;
    const int64_t size = dp_element_size(dtype), stride = lookup->stride;
    const int64_t value_stride = operands[DP_OPERAND_VALUES].strides[0],
                  index_stride = operands[DP_OPERAND_INDEX].strides[0],
                  entry_stride = operands[DP_OPERAND_INDEXED].strides[0];
    char *values = data[DP_OPERAND_VALUES], *index = data[DP_OPERAND_INDEX],
         *table = data[DP_OPERAND_INDEXED];
    const dp_number alpha = lookup->alpha;
    if (index_stride != 0 || value_stride != size || entry_stride != size) {
        for (int64_t i = 0; i < count; i++) {
            const int64_t chosen = *(const int64_t *)(index + i * index_stride);
            act(what, dtype, values + i * value_stride, table + i * entry_stride + chosen * stride,
                alpha);
        }
        return;
    }
    char *row = table + *(const int64_t *)index * stride;
    if (what != DP_INDEX_ADD) {
        memcpy(what == DP_INDEX_GATHER ? values : row, what == DP_INDEX_GATHER ? row : values,
               count * size);
        return;
    }
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        act(DP_INDEX_ADD, dtype, values + i * size, row + i * size, alpha);
}

DP_INLINE void move_run(dp_index_action what, const dp_index_job *lookup, char *const *data,
                        int64_t count) {
    switch (dp_element_size(lookup->iter.operands[0].dtype)) {
    case 1: act_on_run(what, DP_I8, lookup, data, count); break;
    case 2: act_on_run(what, DP_I16, lookup, data, count); break;
    case 4: act_on_run(what, DP_I32, lookup, data, count); break;
    default: act_on_run(what, DP_I64, lookup, data, count); break;
    }
}

static void gather_run(DP_UNUSED const dp_iter *iter, char *const *data, int64_t count,
                       const void *lookup) {
    move_run(DP_INDEX_GATHER, lookup, data, count);
}

static void scatter_run(DP_UNUSED const dp_iter *iter, char *const *data, int64_t count,
                        const void *lookup) {
    move_run(DP_INDEX_SCATTER, lookup, data, count);
}

static void add_run(const dp_iter *iter, char *const *data, int64_t count, const void *lookup) {
    switch (iter->operands[0].dtype) {
    case DP_I32: act_on_run(DP_INDEX_ADD, DP_I32, lookup, data, count); break;
    case DP_I64: act_on_run(DP_INDEX_ADD, DP_I64, lookup, data, count); break;
    case DP_F32: act_on_run(DP_INDEX_ADD, DP_F32, lookup, data, count); break;
    default: act_on_run(DP_INDEX_ADD, DP_F64, lookup, data, count); break;
    }
}

static dp_status gather(const dp_index_job *lookup) {
    dp_cpu_for_each_run(&lookup->iter, gather_run, lookup);
    return DP_OK;
}

/* Values meet at an entry only if they differ in nothing but the indexed dimension. So threads
 * share out another one, and each entry takes its values in order, however many threads there are.
 */
typedef struct shares {
    const dp_index_job *lookup;
    dp_run_task *task;
    int dim;
    int64_t length; /* of a share, along `dim` */
} shares;

static void write_shares(int64_t begin, int64_t end, void *context) {
    const shares *plan = context;
    const dp_iter *iter = &plan->lookup->iter;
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
        plan->task(iter, data, sizes[0], plan->lookup);
        for (dim = 1; dim < iter->ndim && ++position[dim] == sizes[dim]; dim++) position[dim] = 0;
    }
}

static dp_status write_in_shares(const dp_index_job *lookup, dp_run_task *task) {
    enum { SHORTEST_RUN = 128 }; /* so that threads seldom share a cache line */
    const dp_iter *iter = &lookup->iter;
    shares plan = {lookup, task, 0, iter->sizes[0]};
    int64_t count = 1;
    for (int dim = 0; dim < iter->ndim && iter->numel > DP_GRAIN; dim++) {
        const int64_t size = iter->sizes[dim];
        const int64_t length = dp_max_i64(DP_GRAIN / (iter->numel / size), dim ? 1 : SHORTEST_RUN);
        if (iter->operands[DP_OPERAND_INDEXED].strides[dim] == 0 || size / length <= count)
            continue;
        plan = (shares){lookup, task, dim, length};
        count = dp_divide_up(size, length);
    }
    dp_parallel_for(count, 1, write_shares, &plan);
    return DP_OK;
}

dp_status gather_scatter_cpu(const dp_index_job *job) {
    switch (job->action) {
    case DP_INDEX_CHECK: return check(job);
    case DP_INDEX_GATHER: return gather(job);
    case DP_INDEX_SCATTER: return write_in_shares(job, scatter_run);
    default: return write_in_shares(job, add_run);
    }
}
