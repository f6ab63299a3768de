/* A product of operands with any number of dimensions, as one call of mm or bmm. */
#ifndef DP_OPS_MATMUL_MATMUL_H
#define DP_OPS_MATMUL_MATMUL_H

#include <libdispatch/internal/glue.h>

typedef struct dp_product {
    const dp_tensor *left,
        *right;     /* for bmm: views if strides allow, owned by the caller's scope */
    dp_spec result; /* the shape to view their product in */
} dp_product;

/* For operands with at least two dimensions, whose inner sizes agree. Fails unless their batches
 * broadcast; `names` are for that error. With `prefers_mm`, a batch of one is left as matrices. */
dp_status dp_plan_product(dp_product *product, const dp_tensor *left, const dp_tensor *right,
                          const char *const *names, bool prefers_mm);

/* The tensor itself, borrowed, if it has these sizes, or else what reshape gives. Passes NULL on.
 */
const dp_tensor *dp_shaped(const dp_tensor *tensor, dp_ints sizes);

static inline dp_ints dp_sizes_in(const dp_spec *spec) {
    return dp_int_list(spec->sizes, spec->ndim);
}

#endif
