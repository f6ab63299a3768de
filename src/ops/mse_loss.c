#include "ops/loss.h"
#include "ops_kernels.h"

/* sub refuses bools, whatever they are subtracted from. */
static const dp_tensor *as_number(const dp_tensor *tensor) {
    return tensor->impl->dtype == DP_BOOL ? dp_to(tensor, (dp_options){.dtype = DP_U8}) : tensor;
}

dp_tensor *mse_loss(const dp_tensor *self, const dp_tensor *target, int64_t reduction) {
    if (dp_check_reduction(reduction) != DP_OK) return NULL;
    if (!dp_is_floating(self->impl->dtype) && !dp_is_floating(target->impl->dtype))
        return DP_FAIL_NULL(DP_ERROR_DTYPE, "self is %s and target is %s; one must be floating",
                            dp_dtype_name(self->impl->dtype), dp_dtype_name(target->impl->dtype));
    const dp_tensor *error = dp_sub(as_number(self), as_number(target));
    dp_tensor *losses = dp_mul(error, error);
    if (reduction == DP_REDUCTION_NONE) return losses;
    return reduction == DP_REDUCTION_MEAN ? dp_mean(losses) : dp_sum(losses);
}
