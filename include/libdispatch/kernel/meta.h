/* For meta functions, which check the arguments of a call and describe its results. */
#ifndef LIBDISPATCH_KERNEL_META_H
#define LIBDISPATCH_KERNEL_META_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

/* What a meta function says of a result. */
typedef struct dp_spec {
    dp_dtype dtype;
    int ndim;
    int64_t sizes[DP_MAX_DIMS];
} dp_spec;

/* Too many sizes are an error once the meta function has returned. */
static inline dp_spec dp_spec_of(dp_ints sizes, dp_dtype dtype) {
    dp_spec spec = {dtype, sizes.count, {0}};
    for (int dim = 0; dim < sizes.count && dim < DP_MAX_DIMS; dim++)
        spec.sizes[dim] = sizes.ints[dim];
    return spec;
}

DP_END_C

#endif
