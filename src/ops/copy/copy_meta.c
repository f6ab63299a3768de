/* The Meta kernels that are not a meta function alone: all the checks, and no work. */
#include "ops_kernels.h"

static dp_status copy_nothing(DP_UNUSED const dp_iter *iter) {
    return DP_OK;
}

static dp_status fill_nothing(DP_UNUSED const dp_iter *iter, DP_UNUSED dp_number element) {
    return DP_OK;
}

dp_tensor *copy_meta(dp_tensor *self, const dp_tensor *src, DP_UNUSED bool non_blocking) {
    return dp_run_copy(self, src, copy_nothing);
}

dp_tensor *fill_meta(dp_tensor *self, dp_scalar value) {
    return dp_run_fill(self, value, fill_nothing);
}
