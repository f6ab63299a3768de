/* What some pointwise operators refuse, beyond the dtypes that their entries list. Each check gets
 * the dtype that the operands are promoted to. */
#include "ops_kernels.h"

static dp_status refuse_bool(dp_dtype dtype) {
    return dp_check_dtype("one of the operands", dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES);
}

dp_status division_check(dp_dtype dtype, DP_UNUSED const dp_tensor *self,
                         DP_UNUSED const dp_tensor *other) {
    return refuse_bool(dtype);
}

dp_status div_mode_check(dp_dtype dtype, const dp_tensor *self, const dp_tensor *other,
                         DP_UNUSED const char *rounding_mode) {
    return division_check(dtype, self, other);
}

dp_status pow_check(dp_dtype dtype, DP_UNUSED const dp_tensor *self,
                    DP_UNUSED const dp_tensor *exponent) {
    return refuse_bool(dtype);
}

dp_status pow_scalar_check(dp_dtype dtype, DP_UNUSED const dp_tensor *self, dp_scalar exponent) {
    if (dp_is_floating(dtype)) return DP_OK;
    if (exponent.integer >= 0) return dp_check_range("exponent", exponent, dtype);
    return DP_FAIL(DP_ERROR_ARGUMENT, "exponent is %s, but %s has no negative powers",
                   dp_value_text(exponent).text, dp_dtype_name(dtype));
}

dp_status shift_check(dp_dtype dtype, DP_UNUSED const dp_tensor *self,
                      DP_UNUSED const dp_tensor *other) {
    return dp_check_dtype("one of the operands", dtype, DP_INTEGER_DTYPES);
}

dp_status hypot_check(DP_UNUSED dp_dtype dtype, const dp_tensor *self, const dp_tensor *other) {
    return dp_check_dtype("self or other", dp_promote(self->impl->dtype, other->impl->dtype),
                          DP_FLOATING_DTYPES);
}

/* A 16-bit float is computed in float32, and a step of that size would be rounded away. */
dp_status nextafter_check(dp_dtype dtype, const dp_tensor *self, const dp_tensor *other) {
    DP_TRY(hypot_check(dtype, self, other));
    return dp_check_dtype("the result", dtype, DP_DTYPE_BIT(DP_F32) | DP_DTYPE_BIT(DP_F64));
}

dp_status addcmul_check(dp_dtype dtype, DP_UNUSED const dp_tensor *self,
                        DP_UNUSED const dp_tensor *tensor1, DP_UNUSED const dp_tensor *tensor2,
                        dp_scalar value) {
    DP_TRY(refuse_bool(dtype));
    return dp_is_floating(dtype) ? DP_OK : dp_check_range("value", value, dtype);
}

dp_status addcdiv_check(DP_UNUSED dp_dtype dtype, DP_UNUSED const dp_tensor *self,
                        const dp_tensor *tensor1, const dp_tensor *tensor2,
                        DP_UNUSED dp_scalar value) {
    return dp_check_dtype("tensor1 or tensor2",
                          dp_promote(tensor1->impl->dtype, tensor2->impl->dtype),
                          DP_FLOATING_DTYPES);
}

dp_status lerp_check(DP_UNUSED dp_dtype dtype, const dp_tensor *self, const dp_tensor *end,
                     DP_UNUSED dp_scalar weight) {
    return dp_check_same_dtype("self", self, "end", end);
}

dp_status lerp_tensor_check(DP_UNUSED dp_dtype dtype, const dp_tensor *self, const dp_tensor *end,
                            const dp_tensor *weight) {
    DP_TRY(dp_check_dtype("self or weight", dp_promote(self->impl->dtype, weight->impl->dtype),
                          DP_FLOATING_DTYPES));
    DP_TRY(dp_check_same_dtype("self", self, "end", end));
    return weight->impl->ndim == 0 ? DP_OK : dp_check_same_dtype("self", self, "weight", weight);
}

dp_status clamp_check(dp_dtype dtype, DP_UNUSED const dp_tensor *self, dp_scalar min,
                      dp_scalar max) {
    if (dp_is_absent(min) && dp_is_absent(max))
        return DP_FAIL(DP_ERROR_ARGUMENT, "min and max are both absent; give at least one");
    DP_TRY(refuse_bool(dtype));
    if (!dp_is_absent(min)) DP_TRY(dp_check_range("min", min, dtype));
    return dp_is_absent(max) ? DP_OK : dp_check_range("max", max, dtype);
}

dp_status masked_fill_check(dp_dtype dtype, DP_UNUSED const dp_tensor *self,
                            DP_UNUSED const dp_tensor *mask, dp_scalar value) {
    return dp_check_range("value", value, dtype);
}
