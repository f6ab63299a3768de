/* The softmax of a block of attention's scores, which runs on the softmax family's kernels. */
#include "ops/softmax/softmax.h"

#include "ops_kernels.h"

dp_status softmax_of_scores_meta(dp_spec *out, const dp_tensor *self, dp_scalar first_query) {
    if (self->impl->ndim < 2)
        return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s; it must end with queries x keys",
                       DP_SHAPE(self));
    if (!dp_is_absent(first_query) && first_query.integer < 0)
        return DP_FAIL(DP_ERROR_ARGUMENT, "first_query is negative");
    *out = dp_spec_of(dp_shape_of(self->impl), self->impl->dtype);
    return dp_check_dtype("self", out->dtype, DP_DTYPE_BIT(DP_F32) | DP_DTYPE_BIT(DP_F64));
}

dp_status softmax_of_scores_impl(dp_tensor *out, const dp_tensor *self, dp_scalar first_query,
                                 softmax_stub *kernel) {
    const int64_t *sizes = self->impl->sizes + self->impl->ndim - 2;
    dp_softmax_kind kind = {.allows_masked_rows = true};
    if (!dp_is_absent(first_query)) {
        kind.causal_rows = sizes[0];
        kind.first_row = dp_min_i64(first_query.integer, sizes[1]);
    }
    return out->impl->numel ? kernel(&(dp_softmax_job){out, {self}, -1, kind}) : DP_OK;
}
