/* The job that each backend's gather and scatter kernel takes.
 *
 * Note [Gather and scatter]
 * Every indexing operator pairs each element of `values` with an element of the `indexed` tensor.
 * The two elements have the same position, except along the indexed dimensions, each of which has
 * an index tensor that gives the position in the indexed tensor. A gather copies from the indexed
 * tensor to the values. A scatter copies the values to the indexed tensor, or combines them with
 * it. Operators that take whole slices, as embedding does, differ only in that their indices are
 * broadcast. So a backend needs just these few loops, and moves whole rows wherever the indices
 * have a stride of 0.
 *
 * Note [Sorted scatter]
 * A scatter cannot always combine one value at a time with its element. A bfloat16 sum would stop
 * growing after 256 values, and a GPU's atomic additions come in any order. In those cases the
 * kernel sorts the slices of values by where they go, with a stable sort. Each segment of slices
 * that go to one place is then reduced in the compute type, and is rounded once. The work depends
 * on the number of values, and not on the size of the indexed tensor. */
#ifndef DP_OPS_INDEXING_GATHER_SCATTER_H
#define DP_OPS_INDEXING_GATHER_SCATTER_H

#include <libdispatch/kernel/iter.h>
#include <math.h>

DP_BEGIN_C

#define DP_INDEX_DTYPES (DP_DTYPE_BIT(DP_I32) | DP_DTYPE_BIT(DP_I64))

enum { DP_MAX_INDICES = 4 };

/* Any further indices follow the first. */
enum { DP_OPERAND_VALUES, DP_OPERAND_INDEXED, DP_OPERAND_INDEX };

typedef enum dp_index_action {
    /* Fails unless each index is in the first range; the iterator has the index alone. A backend
     * may skip this action if its other actions report a bad index. For a bad index they must then
     * locate INT64_MIN, gather 0 and scatter nothing. */
    DP_INDEX_CHECK,
    DP_INDEX_LOCATE, /* sets each value, an int64, to its element's offset in elements */
    DP_INDEX_GATHER,
    DP_INDEX_SCATTER,
    /* The rest combine each value with its element. */
    DP_INDEX_ADD,
    DP_INDEX_MULTIPLY,
    DP_INDEX_MAXIMUM,
    DP_INDEX_MINIMUM,
} dp_index_action;

/* An indexed dimension. */
typedef struct dp_index_range {
    int64_t size, stride; /* the stride is in bytes */
    const char *argument; /* that holds the index, for an error */
} dp_index_range;

typedef struct dp_index_job {
    dp_index_action action;
    /* Not empty. The indices are int64, and the indexed operand has a stride of 0 along the
     * dimensions that they take the place of. */
    dp_iter iter;
    dp_index_range ranges[DP_MAX_INDICES];
    bool wraps;            /* whether a negative index counts from the end */
    bool is_deterministic; /* whether sums of floats must be reproducible */
    dp_number alpha;       /* scales the values as they are combined; in the compute type */
    const char *op_name;   /* for a fault that is reported later */
} dp_index_job;

static inline int dp_index_count(const dp_iter *iter) {
    return iter->operand_count - DP_OPERAND_INDEX;
}

/* Whether `dim` of the iterator runs along a slice: the indices stay, and the element moves on. */
static inline bool dp_is_slice_dim(const dp_iter *iter, int dim) {
    for (int i = DP_OPERAND_INDEX; i < iter->operand_count; i++)
        if (iter->operands[i].strides[dim] != 0) return false;
    return iter->operands[DP_OPERAND_INDEXED].strides[dim] != 0;
}

/* With `within_slice`, the iterator over one slice. Otherwise the iterator over the first elements
 * of all the slices. */
static inline dp_iter dp_part_of_iter(const dp_iter *iter, bool within_slice) {
    dp_iter part = *iter;
    part.ndim = 0;
    part.numel = part.sizes[0] = 1;
    for (int dim = 0; dim < iter->ndim; dim++) {
        if (dp_is_slice_dim(iter, dim) != within_slice) continue;
        for (int i = 0; i < iter->operand_count; i++)
            part.operands[i].strides[part.ndim] = iter->operands[i].strides[dim];
        part.numel *= part.sizes[part.ndim++] = iter->sizes[dim];
    }
    if (part.ndim == 0) part.ndim = 1;
    return part;
}

/* The greatest offset of any element that the job can reach, in bytes. */
static inline int64_t dp_last_offset(const dp_index_job *job) {
    const dp_iter *iter = &job->iter;
    int64_t offset = 0;
    for (int dim = 0; dim < iter->ndim; dim++)
        offset += (iter->sizes[dim] - 1) * iter->operands[DP_OPERAND_INDEXED].strides[dim];
    for (int i = 0; i < dp_index_count(iter); i++)
        offset += (job->ranges[i].size - 1) * job->ranges[i].stride;
    return offset;
}

/* The byte offset for an index that has been checked. */
DP_INLINE int64_t dp_offset_in_range(dp_index_range range, int64_t index) {
    return (index < 0 ? index + range.size : index) * range.stride;
}

/* Defines what an action makes of an element and a value. NaN propagates, and integers wrap. */
#define DP_DEFINE_COMBINE(name, type, wrapping_type, is_nan)                                       \
    DP_INLINE type name(dp_index_action action, type element, type value, type alpha) {            \
        const wrapping_type total = (wrapping_type)element, term = (wrapping_type)value;           \
        if (action == DP_INDEX_ADD) return (type)(total + (wrapping_type)alpha * term);            \
        if (action == DP_INDEX_MULTIPLY) return (type)(total * term);                              \
        const bool wins = action == DP_INDEX_MAXIMUM ? value > element : value < element;          \
        return wins || is_nan(value) ? value : element;                                            \
    }

#define DP_NEVER(value) false

DP_DEFINE_COMBINE(dp_combine_f32, float, float, isnan)
DP_DEFINE_COMBINE(dp_combine_f64, double, double, isnan)
DP_DEFINE_COMBINE(dp_combine_i32, int32_t, uint32_t, DP_NEVER)
DP_DEFINE_COMBINE(dp_combine_i64, int64_t, uint64_t, DP_NEVER)

DP_END_C

#endif
