/* tril and triu. Their kernels work in place. */
#include "ops/indexing/tril_triu.h"

#include "ops/common/outputs.h"
#include "ops_kernels.h"

static dp_status keep_triangle(const dp_tensor *self, int64_t diagonal, bool is_lower,
                               dp_diagonals_kernel *clear) {
    const dp_impl *impl = self->impl;
    if (impl->ndim < 2)
        return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s; it must have at least 2 dimensions",
                       DP_SHAPE(self));
    DP_TRY(dp_check_no_self_overlap("self", impl));
    if (!clear || impl->numel == 0) return DP_OK;
    const int64_t lowest = 1 - impl->sizes[impl->ndim - 2],
                  highest = impl->sizes[impl->ndim - 1] - 1;
    if (is_lower)
        return diagonal < highest ? clear(impl, dp_max_i64(diagonal + 1, lowest), highest) : DP_OK;
    return diagonal > lowest ? clear(impl, lowest, dp_min_i64(diagonal - 1, highest)) : DP_OK;
}

dp_tensor *dp_run_tril(dp_tensor *self, int64_t diagonal, dp_diagonals_kernel *clear) {
    return keep_triangle(self, diagonal, true, clear) == DP_OK ? self : NULL;
}

dp_tensor *dp_run_triu(dp_tensor *self, int64_t diagonal, dp_diagonals_kernel *clear) {
    return keep_triangle(self, diagonal, false, clear) == DP_OK ? self : NULL;
}

dp_tensor *tril_meta(dp_tensor *self, int64_t diagonal) {
    return dp_run_tril(self, diagonal, NULL);
}

dp_tensor *triu_meta(dp_tensor *self, int64_t diagonal) {
    return dp_run_triu(self, diagonal, NULL);
}

dp_tensor *tril(const dp_tensor *self, int64_t diagonal) {
    return dp_tril_ex_(dp_clone_ex(self, DP_CONTIGUOUS_FORMAT), diagonal);
}

dp_tensor *triu(const dp_tensor *self, int64_t diagonal) {
    return dp_triu_ex_(dp_clone_ex(self, DP_CONTIGUOUS_FORMAT), diagonal);
}
