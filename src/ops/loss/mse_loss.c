#include "ops/loss/loss.h"
#include "ops_kernels.h"

/* sub refuses bools, whatever they are subtracted from. */
static const dp_tensor *as_number(const dp_tensor *tensor) {
    return tensor->impl->dtype == DP_BOOL ? dp_to(tensor, (dp_options){.dtype = DP_U8}) : tensor;
}

/* The dtype of a - b. At least one of the two is floating. */
static dp_dtype loss_dtype(const dp_impl *a, const dp_impl *b) {
    const dp_impl *shaped = a->ndim ? a : b;
    const bool has_priority = (a->ndim == 0) != (b->ndim == 0) && dp_is_floating(shaped->dtype);
    return has_priority ? shaped->dtype : dp_promote(a->dtype, b->dtype);
}

/* Returns self - target in the compute type. In 16 bits one square may overflow though the mean
 * does not, and the mean's gradient may vanish before it is multiplied by the error. */
static dp_tensor *errors_of(const dp_tensor *self, const dp_tensor *target, dp_dtype dtype) {
    const dp_options wide = {.dtype = dp_compute_dtype(dtype)};
    if (wide.dtype == dtype) return dp_sub(self, target);
    return dp_sub(dp_to(self, wide), dp_to(target, wide));
}

dp_tensor *mse_loss(const dp_tensor *self, const dp_tensor *target, int64_t reduction) {
    if (dp_check_reduction(reduction) != DP_OK) return NULL;
    if (!dp_is_floating(self->impl->dtype) && !dp_is_floating(target->impl->dtype))
        return DP_FAIL_NULL(DP_ERROR_DTYPE, "self is %s and target is %s; one must be floating",
                            dp_dtype_name(self->impl->dtype), dp_dtype_name(target->impl->dtype));
    const dp_dtype dtype = loss_dtype(self->impl, target->impl);
    const dp_tensor *error = errors_of(as_number(self), as_number(target), dtype);
    dp_tensor *losses = dp_mul(error, error);
    if (reduction == DP_REDUCTION_MEAN) losses = dp_mean(losses);
    if (reduction == DP_REDUCTION_SUM) losses = dp_sum(losses);
    return dtype == dp_compute_dtype(dtype) ? losses : dp_to(losses, (dp_options){.dtype = dtype});
}
