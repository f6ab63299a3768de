/* The elements of a tensor that index tensors select; see Note [Gather and scatter]. */
#ifndef DP_OPS_INDEXING_SELECTION_H
#define DP_OPS_INDEXING_SELECTION_H

#include "ops/indexing/gather_scatter.h"
#include "ops_kernels.h"

typedef struct dp_index_tensor {
    const dp_tensor *tensor; /* not empty; it broadcasts to the values */
    const char *argument;
    int64_t size, stride; /* of the dimension that it indexes, which is not empty */
} dp_index_tensor;

typedef struct dp_selection {
    gather_scatter_stub *kernel;
    const char *op_name;
    bool wraps, is_deterministic; /* as in dp_index_job */
    /* The indexed tensor's stride along each dimension of the values. It is 0 along the dimensions
     * that the indices take the place of. */
    int64_t strides[DP_MAX_DIMS];
    int count;
    dp_index_tensor indices[2 * DP_MAX_DIMS]; /* a mask without dimensions indexes none */
} dp_selection;

/* Checks the indices, and runs the action. `alpha` scales the values of DP_INDEX_ADD. What is
 * written overlaps nothing that is read. Either tensor may be NULL after a failure. Temporary
 * tensors belong to the caller's scope, and the selection is used up. */
dp_status dp_run_selection(dp_selection *selection, dp_index_action action,
                           const dp_tensor *indexed, const dp_tensor *values, dp_scalar alpha);

#endif
