/* The composites that keep elements within bounds. */
#include "ops/common/promotion.h"
#include "ops_kernels.h"
#include <float.h>

dp_tensor *clamp_tensor(const dp_tensor *self, const dp_tensor *min, const dp_tensor *max) {
    if (min == DP_NONE && max == DP_NONE)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "min and max are both absent; give at least one");
    if (max == DP_NONE) return dp_maximum(self, min);
    if (min == DP_NONE) return dp_minimum(self, max);
    /* All three are promoted together, or else the first step could round to a narrower dtype. */
    dp_promotion all = {0};
    dp_promote_tensor(&all, self->impl);
    dp_promote_tensor(&all, min->impl);
    dp_promote_tensor(&all, max->impl);
    const dp_options common = {.dtype = dp_promoted(all, false)};
    if (dp_check_dtype("one of the operands", common.dtype,
                       DP_INTEGER_DTYPES | DP_FLOATING_DTYPES) != DP_OK)
        return NULL;
    return dp_minimum(dp_maximum(dp_to(self, common), dp_to(min, common)), dp_to(max, common));
}

/* The bounds of hardtanh promote nothing, so for an integer dtype they are truncated. */
static dp_status fit_bound(const char *name, dp_scalar *bound, dp_dtype dtype) {
    DP_TRY(dp_check_dtype("self", dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES));
    DP_TRY(dp_check_range(name, *bound, dtype));
    if (dp_is_floating(dtype)) return DP_OK;
    if (bound->tag == DP_TAG_FLOAT) *bound = dp_int(dp_truncate(bound->real));
    if (dtype != DP_U8 || bound->integer >= 0) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "%s is %s, which uint8 cannot hold", name,
                   dp_value_text(*bound).text);
}

static dp_status fit_bounds(const dp_tensor *self, dp_scalar *min_val, dp_scalar *max_val) {
    DP_TRY(fit_bound("min_val", min_val, self->impl->dtype));
    return fit_bound("max_val", max_val, self->impl->dtype);
}

dp_tensor *hardtanh(const dp_tensor *self, dp_scalar min_val, dp_scalar max_val) {
    return fit_bounds(self, &min_val, &max_val) == DP_OK ? dp_clamp(self, min_val, max_val) : NULL;
}

dp_tensor *hardtanh_inplace(dp_tensor *self, dp_scalar min_val, dp_scalar max_val) {
    return fit_bounds(self, &min_val, &max_val) == DP_OK ? dp_clamp_(self, min_val, max_val) : NULL;
}

static double value_or(dp_scalar given, double otherwise) {
    return dp_is_absent(given) ? otherwise : dp_as_double(given);
}

dp_tensor *nan_to_num(const dp_tensor *self, dp_scalar arg_nan, dp_scalar posinf,
                      dp_scalar neginf) {
    static const double greatest[] = {
        [DP_F16] = 65504, [DP_BF16] = 0x1.FEp127, [DP_F32] = FLT_MAX, [DP_F64] = DBL_MAX};
    const dp_dtype dtype = self->impl->dtype;
    if (!dp_is_floating(dtype)) return dp_clone(self);
    return dp_replace_non_finite(self, value_or(arg_nan, 0), value_or(posinf, greatest[dtype]),
                                 value_or(neginf, -greatest[dtype]));
}
