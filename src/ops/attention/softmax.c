/* The softmax of attention scores, which runs on the softmax family's kernels. */
#include "ops/softmax/softmax.h"

#include "ops_kernels.h"

dp_status attention_softmax_meta(dp_spec *out, const dp_tensor *self, DP_UNUSED bool is_causal,
                                 dp_dtype dtype) {
    if (self->impl->ndim < 2)
        return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s; it must end with queries x keys",
                       DP_SHAPE(self));
    DP_TRY(dp_check_dtype("dtype", dtype, DP_FLOATING_DTYPES));
    *out = dp_spec_of(dp_shape_of(self->impl), dtype);
    return dp_check_dtype("self", self->impl->dtype, DP_DTYPE_BIT(dp_compute_dtype(dtype)));
}

dp_status attention_softmax_impl(dp_tensor *out, const dp_tensor *self, bool is_causal,
                                 DP_UNUSED dp_dtype dtype, softmax_stub *kernel) {
    const int64_t queries = self->impl->sizes[self->impl->ndim - 2];
    const dp_softmax_kind kind = {.allows_masked_rows = true,
                                  .causal_rows = is_causal ? queries : 0};
    return out->impl->numel ? kernel(&(dp_softmax_job){out, {self}, -1, kind}) : DP_OK;
}
