/* tril_ and triu_. */
#include "ops_kernels.h"

dp_status tril_meta(const dp_tensor *self, DP_UNUSED int64_t diagonal) {
    if (self->impl->ndim >= 2) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s; it must have at least 2 dimensions",
                   DP_SHAPE(self));
}

static int64_t lowest_diagonal(const dp_impl *matrices) {
    return 1 - matrices->sizes[matrices->ndim - 2];
}

static int64_t highest_diagonal(const dp_impl *matrices) {
    return matrices->sizes[matrices->ndim - 1] - 1;
}

dp_status tril_impl(dp_tensor *self, int64_t diagonal, zero_diagonals_stub *zero_diagonals) {
    const int64_t lowest = lowest_diagonal(self->impl), highest = highest_diagonal(self->impl);
    if (self->impl->numel == 0 || diagonal >= highest) return DP_OK;
    return zero_diagonals(self, dp_max_i64(diagonal + 1, lowest), highest);
}

dp_status triu_impl(dp_tensor *self, int64_t diagonal, zero_diagonals_stub *zero_diagonals) {
    const int64_t lowest = lowest_diagonal(self->impl), highest = highest_diagonal(self->impl);
    if (self->impl->numel == 0 || diagonal <= lowest) return DP_OK;
    return zero_diagonals(self, lowest, dp_min_i64(diagonal - 1, highest));
}
