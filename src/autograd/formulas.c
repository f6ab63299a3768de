/* What generated derivatives call, other than operators. */
#include <libdispatch/internal/autograd.h>
#include <libdispatch/kernel/node.h>
#include <libdispatch/ops.h>

dp_status dp_check_buffer(const char *name, const dp_tensor *buffer) {
    if (!dp_any_needs_grad(&buffer, 1)) return DP_OK;
    return DP_FAIL(DP_ERROR_AUTOGRAD,
                   "%s requires gradients, but the operator's write to it cannot be recorded; "
                   "detach it, or use DP_NO_GRAD",
                   name);
}

const dp_tensor *dp_scaled(const dp_tensor *tensor, dp_scalar factor) {
    return dp_as_double(factor) == 1 ? tensor : dp_mul_scalar(tensor, factor);
}

static dp_tensor *as_tensor(dp_value value, dp_dtype dtype) {
    if (value.tag == DP_TAG_TENSOR) return dp_to(value.tensor, (dp_options){.dtype = dtype});
    dp_tensor *number = dp_new_tensor(DP_INTS(), dtype, dp_cpu());
    if (number) dp_store_scalar(number->impl->data, dtype, value);
    return number;
}

dp_tensor *dp_widened(dp_value value, const dp_tensor *grad) {
    return as_tensor(value, dp_compute_dtype(grad->impl->dtype));
}

dp_tensor *dp_widened_in_kind(dp_value value, const dp_tensor *grad) {
    if (value.tag == DP_TAG_TENSOR && !value.tensor) return NULL;
    return dp_is_integral(value) ? as_tensor(value, DP_I64) : dp_widened(value, grad);
}

dp_tensor *dp_before_write(const dp_tensor *target) {
    return dp_clone(target);
}
