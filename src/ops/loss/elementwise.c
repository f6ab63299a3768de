/* The losses that compare matching elements, and then reduce.
 *
 * Each is computed in the compute type, and rounded last. In 16 bits one element's loss may
 * overflow though the mean does not, and the mean's gradient may vanish before it is multiplied by
 * the error. */
#include "ops/common/promotion.h"
#include "ops/loss/loss.h"
#include "ops/random/probabilities.h"
#include "ops_kernels.h"

static dp_dtype common_dtype(const dp_tensor *self, const dp_tensor *target) {
    dp_promotion both = {0};
    dp_promote_tensor(&both, self->impl);
    dp_promote_tensor(&both, target->impl);
    return dp_promoted(both, false);
}

static const dp_tensor *widened(const dp_tensor *tensor, dp_dtype dtype) {
    const dp_options wide = {.dtype = dp_compute_dtype(dtype)};
    return tensor->impl->dtype == wide.dtype ? tensor : dp_to(tensor, wide);
}

static dp_tensor *reduced(dp_tensor *losses, int64_t reduction, dp_dtype dtype) {
    if (!losses || dp_check_reduction(reduction) != DP_OK) return NULL;
    if (reduction == DP_REDUCTION_MEAN) losses = dp_mean(losses);
    if (reduction == DP_REDUCTION_SUM) losses = dp_sum(losses);
    return !losses || losses->impl->dtype == dtype ? losses
                                                   : dp_to(losses, (dp_options){.dtype = dtype});
}

/* Regression. */

static dp_tensor *errors_of(const dp_tensor *self, const dp_tensor *target) {
    const dp_dtype dtype = common_dtype(self, target);
    if (dp_is_floating(dtype)) return dp_sub(widened(self, dtype), widened(target, dtype));
    return DP_FAIL_NULL(DP_ERROR_DTYPE, "self is %s and target is %s; one must be floating",
                        dp_dtype_name(self->impl->dtype), dp_dtype_name(target->impl->dtype));
}

dp_tensor *mse_loss(const dp_tensor *self, const dp_tensor *target, int64_t reduction) {
    const dp_tensor *errors = errors_of(self, target);
    return reduced(dp_mul(errors, errors), reduction, common_dtype(self, target));
}

dp_tensor *l1_loss(const dp_tensor *self, const dp_tensor *target, int64_t reduction) {
    return reduced(dp_abs(errors_of(self, target)), reduction, common_dtype(self, target));
}

dp_tensor *smooth_l1_loss(const dp_tensor *self, const dp_tensor *target, int64_t reduction,
                          double beta) {
    if (!(beta >= 0))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "beta is %g; it must be at least 0", beta);
    return reduced(dp_huber(errors_of(self, target), beta, beta, 1), reduction,
                   common_dtype(self, target));
}

dp_tensor *huber_loss(const dp_tensor *self, const dp_tensor *target, int64_t reduction,
                      double delta) {
    if (!(delta > 0))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "delta is %g; it must be above 0", delta);
    if (dp_check_dtype("self", self->impl->dtype, DP_FLOATING_DTYPES) != DP_OK) return NULL;
    return reduced(dp_huber(errors_of(self, target), delta, 1, delta), reduction,
                   self->impl->dtype);
}

/* Probabilities. */

static dp_status check_floating(const dp_tensor *self, const dp_tensor *target) {
    DP_TRY(dp_check_dtype("self", self->impl->dtype, DP_FLOATING_DTYPES));
    return dp_check_dtype("target", target->impl->dtype, DP_FLOATING_DTYPES);
}

/* A weight that added elements would change what the mean is taken over. */
static dp_status check_weight(const char *name, const dp_tensor *weight, const dp_tensor *self) {
    if (weight == DP_NONE) return DP_OK;
    const dp_impl *part = weight->impl, *whole = self->impl;
    bool fits = part->ndim <= whole->ndim;
    for (int back = 1; fits && back <= part->ndim; back++) {
        const int64_t size = part->sizes[part->ndim - back];
        fits = size == 1 || size == whole->sizes[whole->ndim - back];
    }
    if (fits) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s, which does not broadcast to self's %s", name,
                   DP_SHAPE(weight), DP_SHAPE(self));
}

static dp_status check_binary(const dp_tensor *self, const dp_tensor *target,
                              const dp_tensor *weight) {
    DP_TRY(check_floating(self, target));
    if (dp_same_shape(self->impl, target->impl)) return check_weight("weight", weight, self);
    return DP_FAIL(DP_ERROR_SHAPE, "self has shape %s and target has shape %s; they must agree",
                   DP_SHAPE(self), DP_SHAPE(target));
}

static dp_tensor *weighted(dp_tensor *losses, const dp_tensor *weight, dp_dtype dtype) {
    return weight == DP_NONE ? losses : dp_mul(losses, widened(weight, dtype));
}

dp_tensor *binary_cross_entropy(const dp_tensor *self, const dp_tensor *target,
                                const dp_tensor *weight, int64_t reduction) {
    if (check_binary(self, target, weight) != DP_OK ||
        dp_check_same_dtype("self", self, "target", target) != DP_OK ||
        dp_assert_probabilities(self, "binary_cross_entropy needs self to be from 0 to 1") !=
            DP_OK ||
        dp_assert_probabilities(target, "binary_cross_entropy needs target to be from 0 to 1") !=
            DP_OK)
        return NULL;
    const dp_dtype dtype = self->impl->dtype;
    dp_tensor *losses = dp_log_loss(widened(self, dtype), widened(target, dtype));
    return reduced(weighted(losses, weight, dtype), reduction, dtype);
}

dp_tensor *binary_cross_entropy_with_logits(const dp_tensor *self, const dp_tensor *target,
                                            const dp_tensor *weight, const dp_tensor *pos_weight,
                                            int64_t reduction) {
    if (check_binary(self, target, weight) != DP_OK ||
        check_weight("pos_weight", pos_weight, self) != DP_OK)
        return NULL;
    const dp_dtype dtype = common_dtype(self, target);
    pos_weight = pos_weight == DP_NONE ? dp_scalar_tensor(dp_int(1)) : widened(pos_weight, dtype);
    dp_tensor *losses = dp_logistic_loss(widened(self, dtype), widened(target, dtype), pos_weight);
    return reduced(weighted(losses, weight, dtype), reduction, target->impl->dtype);
}

dp_tensor *kl_div(const dp_tensor *self, const dp_tensor *target, int64_t reduction,
                  bool log_target) {
    if (check_floating(self, target) != DP_OK) return NULL;
    const dp_dtype dtype = common_dtype(self, target);
    const dp_tensor *given = widened(target, dtype), *p = log_target ? dp_exp(given) : given;
    /* A class of probability 0 adds nothing. No infinity may reach its product, nor its gradient.
     */
    const dp_tensor *is_impossible = dp_eq_scalar(p, dp_int(0));
    const dp_tensor *log_p =
        log_target ? given : dp_log(dp_masked_fill(p, is_impossible, dp_int(1)));
    const dp_tensor *log_ratio = dp_sub(log_p, widened(self, dtype));
    return reduced(dp_mul(p, dp_masked_fill(log_ratio, is_impossible, dp_int(0))), reduction,
                   dtype);
}
