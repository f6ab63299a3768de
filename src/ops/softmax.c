/* log_softmax: its shapes and dtypes. */
#include "ops_kernels.h"

static dp_status check_rows(const char *name, const dp_tensor *tensor, int64_t dim) {
    int index;
    DP_TRY(dp_wrap_dim("dim", dim, tensor->impl->ndim, &index));
    return dp_check_dtype(name, tensor->impl->dtype, DP_FLOATING_DTYPES);
}

dp_status log_softmax_meta(dp_spec *out, const dp_tensor *self, int64_t dim, bool half_to_float) {
    DP_TRY(check_rows("self", self, dim));
    if (half_to_float)
        DP_TRY(dp_check_dtype("with half_to_float, self", self->impl->dtype, DP_DTYPE_BIT(DP_F16)));
    *out = dp_spec_of(dp_shape_of(self->impl), half_to_float ? DP_F32 : self->impl->dtype);
    return DP_OK;
}

dp_status log_softmax_backward_meta(dp_spec *out, const dp_tensor *grad_output,
                                    const dp_tensor *output, int64_t dim, dp_dtype input_dtype) {
    DP_TRY(check_rows("output", output, dim));
    DP_TRY(dp_check_same_dtype("grad_output", grad_output, "output", output));
    const bool was_half = output->impl->dtype == DP_F32 && input_dtype == DP_F16;
    if (!was_half)
        DP_TRY(dp_check_dtype("input_dtype", input_dtype, DP_DTYPE_BIT(output->impl->dtype)));
    if (!dp_same_shape(grad_output->impl, output->impl))
        return DP_FAIL(DP_ERROR_SHAPE, "grad_output has shape %s, but output has shape %s",
                       DP_SHAPE(grad_output), DP_SHAPE(output));
    *out = dp_spec_of(dp_shape_of(output->impl), input_dtype);
    return DP_OK;
}

dp_tensor *log_softmax(const dp_tensor *self, int64_t dim, dp_dtype dtype) {
    return dp_log_softmax_kernel(dtype ? dp_to(self, (dp_options){.dtype = dtype}) : self, dim,
                                 false);
}
