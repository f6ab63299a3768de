/* cumsum. */
#include "ops/reduce/reduce.h"
#include "ops_kernels.h"

dp_status cumsum_meta(dp_spec *out, const dp_tensor *self, int64_t dim, dp_dtype dtype) {
    const dp_impl *input = self->impl;
    int index;
    DP_TRY(dp_wrap_dim("dim", dim, input->ndim, &index));
    *out = dp_spec_of(dp_shape_of(input), dp_total_dtype(self, dtype));
    if (input->ndim == 0 || input->numel == 0) return DP_OK;
    return dp_check_dtype("dtype", out->dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES);
}

dp_status cumsum_impl(dp_tensor *out, const dp_tensor *self, int64_t dim, DP_UNUSED dp_dtype dtype,
                      scan_stub *scan) {
    const dp_impl *output = out->impl;
    if (output->numel == 0) return DP_OK;
    /* The output serves as the buffer for an input that has to be converted or gathered. */
    if (!self->impl->contiguous || self->impl->dtype != output->dtype) {
        self = dp_copy_(out, self);
        DP_TRY(dp_status_of(self));
    }
    return scan(out, self, dim);
}

/* Not generated, because integers keep their dtype here. */
dp_tensor *cumsum_inplace(dp_tensor *self, int64_t dim, dp_dtype dtype) {
    const dp_dtype own = self->impl->dtype;
    if (dtype && dtype != own)
        return DP_FAIL_NULL(DP_ERROR_DTYPE, "dtype is %s, but self is %s and is written in place",
                            dp_dtype_name(dtype), dp_dtype_name(own));
    return dp_copy_(self, dp_cumsum_ex(self, dim, own));
}
