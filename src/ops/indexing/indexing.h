/* What the operators that index along one dimension share; see Note [Gather and scatter]. Temporary
 * tensors belong to the caller's scope. */
#ifndef DP_OPS_INDEXING_INDEXING_H
#define DP_OPS_INDEXING_INDEXING_H

#include "ops/indexing/selection.h"

typedef struct dp_indexing {
    gather_scatter_stub *kernel;
    const char *op_name, *argument;
    int dim;
} dp_indexing;

/* In the next three functions, `index` is not empty, and broadcasts to `values`. `values` is no
 * larger than `indexed` in any dimension but the indexed dimension. Any of the three tensors may be
 * NULL after a failure. */

dp_status dp_select_along_dim(dp_selection *selection, const dp_indexing *how,
                              const dp_tensor *indexed, const dp_tensor *index);

dp_status dp_run_gather(const dp_indexing *how, const dp_tensor *indexed, const dp_tensor *index,
                        dp_tensor *values);

/* Adds `alpha * values` to the elements that `index` selects, or with DP_ABSENT replaces those
 * elements. Neither `index` nor `values` overlaps `indexed`. */
dp_status dp_run_scatter(const dp_indexing *how, dp_tensor *indexed, const dp_tensor *index,
                         const dp_tensor *values, dp_scalar alpha);

/* To these operators, a tensor without dimensions is a vector of one element. */
static inline dp_ints dp_indexed_shape(const dp_tensor *tensor) {
    static const int64_t one = 1;
    return tensor->impl->ndim ? dp_shape_of(tensor->impl) : dp_int_list(&one, 1);
}

/* Fails unless `index` has as many dimensions as `other`, and is no larger in any but `exempt`. */
dp_status dp_check_index_fits(const dp_tensor *index, const char *name, const dp_tensor *other,
                              int exempt);

/* Fails if `dim` of the tensor has size 0, and so no index is in range. */
dp_status dp_check_indexable(const char *index_name, const dp_tensor *tensor, int dim);

/* `dim` has passed dp_wrap_dim. */
static inline int dp_indexed_dim(int64_t dim, const dp_tensor *tensor) {
    return (int)(dim < 0 ? dim + dp_indexed_shape(tensor).count : dim);
}

/* Fails unless `index` is a vector of indices, or a single index. */
dp_status dp_check_index_vector(const dp_tensor *index);

/* A view of a vector that lies along `dim`, and broadcasts in the other dimensions of `model`. */
dp_tensor *dp_view_along_dim(const dp_tensor *vector, int dim, const dp_tensor *model);

/* A view of the part of `tensor` that starts where it does, and has these sizes. */
dp_tensor *dp_leading_view(const dp_tensor *tensor, dp_ints sizes);

/* The part of a scatter's `src` that its index covers, as a view that autograd records. */
dp_tensor *dp_covered_part(const dp_tensor *src, const dp_tensor *index);

/* Pads the gradient of that part with zeros, to the sizes of `src`. */
dp_tensor *dp_pad_to_src(const dp_tensor *covered, dp_ints sizes, const dp_tensor *index);

/* One element, with the dtype and device of `model`, expanded to these sizes. */
static inline dp_tensor *dp_constant_like(const dp_tensor *model, dp_ints sizes, dp_scalar value) {
    return dp_expand(dp_full_ex(DP_INTS(), value, dp_options_of(model)), sizes);
}

#endif
