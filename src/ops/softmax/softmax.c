/* softmax, log_softmax and their backwards, above the kernels. */
#include "ops/softmax/softmax.h"

#include "ops_kernels.h"

static dp_status check_rows(const char *name, const dp_tensor *tensor, int64_t dim) {
    int index;
    DP_TRY(dp_wrap_dim("dim", dim, tensor->impl->ndim, &index));
    return dp_check_dtype(name, tensor->impl->dtype, DP_FLOATING_DTYPES);
}

dp_status softmax_meta(dp_spec *out, const dp_tensor *self, int64_t dim, bool half_to_float) {
    DP_TRY(check_rows("self", self, dim));
    if (half_to_float)
        DP_TRY(dp_check_dtype("with half_to_float, self", self->impl->dtype, DP_DTYPE_BIT(DP_F16)));
    *out = dp_spec_of(dp_shape_of(self->impl), half_to_float ? DP_F32 : self->impl->dtype);
    return DP_OK;
}

dp_status softmax_backward_meta(dp_spec *out, const dp_tensor *grad_output, const dp_tensor *output,
                                int64_t dim, dp_dtype input_dtype) {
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

static dp_status run(softmax_stub *kernel, dp_softmax_job job) {
    return job.out->impl->numel ? kernel(&job) : DP_OK;
}

dp_status softmax_impl(dp_tensor *out, const dp_tensor *self, int64_t dim,
                       DP_UNUSED bool half_to_float, softmax_stub *kernel) {
    return run(kernel, (dp_softmax_job){out, {self}, dim, {.is_log = false}});
}

dp_status log_softmax_impl(dp_tensor *out, const dp_tensor *self, int64_t dim,
                           DP_UNUSED bool half_to_float, softmax_stub *kernel) {
    return run(kernel, (dp_softmax_job){out, {self}, dim, {.is_log = true}});
}

dp_status softmax_backward_impl(dp_tensor *out, const dp_tensor *grad_output,
                                const dp_tensor *output, int64_t dim,
                                DP_UNUSED dp_dtype input_dtype, softmax_backward_stub *kernel) {
    return run(kernel, (dp_softmax_job){out, {grad_output, output}, dim, {.is_log = false}});
}

dp_status log_softmax_backward_impl(dp_tensor *out, const dp_tensor *grad_output,
                                    const dp_tensor *output, int64_t dim,
                                    DP_UNUSED dp_dtype input_dtype, softmax_backward_stub *kernel) {
    return run(kernel, (dp_softmax_job){out, {grad_output, output}, dim, {.is_log = true}});
}

typedef dp_tensor *softmax_operator(const dp_tensor *self, int64_t dim, bool half_to_float);

static dp_tensor *in_dtype(softmax_operator *kernel, const dp_tensor *self, int64_t dim,
                           dp_dtype dtype) {
    const bool half_to_float = self->impl->dtype == DP_F16 && dtype == DP_F32;
    if (dtype && !half_to_float) self = dp_to(self, (dp_options){.dtype = dtype});
    return kernel(self, dim, half_to_float);
}

dp_tensor *softmax(const dp_tensor *self, int64_t dim, dp_dtype dtype) {
    return in_dtype(dp_softmax_kernel, self, dim, dtype);
}

dp_tensor *log_softmax(const dp_tensor *self, int64_t dim, dp_dtype dtype) {
    return in_dtype(dp_log_softmax_kernel, self, dim, dtype);
}
