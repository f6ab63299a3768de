/* For meta functions, which check the arguments of a call and describe its results. */
#ifndef LIBDISPATCH_KERNEL_META_H
#define LIBDISPATCH_KERNEL_META_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

/* A meta function's description of one result. */
typedef struct dp_spec {
    dp_dtype dtype;
    int ndim;
    int64_t sizes[DP_MAX_DIMS];
    uint8_t dim_order[DP_MAX_DIMS]; /* for dp_set_dim_order to set; zeros mean row-major */
} dp_spec;

/* Too many sizes are an error once the meta function has returned. */
static inline dp_spec dp_spec_of(dp_ints sizes, dp_dtype dtype) {
    dp_spec spec = {dtype, sizes.count, {0}, {0}};
    for (int dim = 0; dim < sizes.count && dim < DP_MAX_DIMS; dim++)
        spec.sizes[dim] = sizes.ints[dim];
    return spec;
}

/* Asks for a dense result whose dimensions lie in memory in this order, from the outermost in. So
 * DP_INTS(0, 2, 3, 1) is channels-last. A list that does not name each dimension once is an error
 * once the meta function has returned. */
DP_API void dp_set_dim_order(dp_spec *spec, dp_ints order);

/* A spec with the sizes of `model`, whose dimensions lie in memory in the same order as those of
 * `model`. */
DP_API dp_spec dp_spec_like(const dp_tensor *model, dp_dtype dtype);

DP_END_C

#endif
