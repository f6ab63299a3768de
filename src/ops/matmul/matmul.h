/* Plans a matmul of operands with any number of dimensions as one call of mm or bmm. */
#ifndef DP_OPS_MATMUL_MATMUL_H
#define DP_OPS_MATMUL_MATMUL_H

#include <libdispatch/internal/glue.h>

typedef struct dp_matmul_plan {
    const dp_tensor *left, *right; /* views if strides allow; the caller's scope owns them */
    dp_spec result;                /* the shape to view their product in */
} dp_matmul_plan;

/* For operands with at least two dimensions, whose inner sizes agree. Fails unless their batches
 * broadcast; `names` are for that error. With `prefers_mm`, a batch of one is left as matrices. */
dp_status dp_plan_matmul(dp_matmul_plan *plan, const dp_tensor *left, const dp_tensor *right,
                         const char *const *names, bool prefers_mm);

/* Returns the tensor itself, borrowed, if it has these sizes, or else the result of reshape.
 * Returns NULL for NULL. */
const dp_tensor *dp_reshape_if_needed(const dp_tensor *tensor, dp_ints sizes);

static inline dp_ints dp_sizes_in(const dp_spec *spec) {
    return dp_int_list(spec->sizes, spec->ndim);
}

#endif
