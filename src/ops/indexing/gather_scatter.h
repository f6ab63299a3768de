/* The job that each backend's gather and scatter kernel takes.
 *
 * Note [Gather and scatter]
 * Every indexing operator pairs each element of `values` with an element of the `indexed` tensor.
 * The two elements have the same position, except along one dimension, where `index` gives the
 * position in the indexed tensor. A gather copies from the indexed tensor to the values. A scatter
 * copies or adds the values to the indexed tensor. Operators that take whole slices, as embedding
 * does, differ only in that their index is broadcast. So a backend needs just these three loops,
 * and moves whole rows wherever the index has a stride of 0. */
#ifndef DP_OPS_INDEXING_GATHER_SCATTER_H
#define DP_OPS_INDEXING_GATHER_SCATTER_H

#include <libdispatch/kernel/iter.h>

DP_BEGIN_C

#define DP_INDEX_DTYPES (DP_DTYPE_BIT(DP_I32) | DP_DTYPE_BIT(DP_I64))

enum { DP_OPERAND_VALUES, DP_OPERAND_INDEX, DP_OPERAND_INDEXED, DP_INDEX_OPERAND_COUNT };

typedef enum dp_index_action {
    /* Fails unless each index is in range; the iterator has the index alone. A backend may skip
     * this action if its other actions report a bad index. For a bad index they must then gather 0
     * and scatter nothing. */
    DP_INDEX_CHECK,
    DP_INDEX_GATHER,
    DP_INDEX_SCATTER,
    DP_INDEX_ADD, /* for dtypes of 4 and 8 bytes */
} dp_index_action;

typedef struct dp_index_job {
    dp_index_action action;
    /* Not empty. The index is int64, and the indexed operand has a stride of 0 along the indexed
     * dimension. */
    dp_iter iter;
    int64_t size, stride;           /* of the indexed dimension; the stride is in bytes */
    dp_number alpha;                /* scales the values as they are added; in the compute type */
    const char *op_name, *argument; /* for a fault that is reported later */
} dp_index_job;

DP_END_C

#endif
