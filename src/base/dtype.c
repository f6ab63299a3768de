/* Dtypes and plain numbers. */
#include "base/error.h"

#include <float.h>
#include <math.h>

static const struct {
    const char *name;
    double lowest, highest;
} facts[] = {
    [DP_BOOL] = {"bool", -INFINITY, INFINITY},  [DP_U8] = {"uint8", 0, UINT8_MAX},
    [DP_I8] = {"int8", INT8_MIN, INT8_MAX},     [DP_I16] = {"int16", INT16_MIN, INT16_MAX},
    [DP_I32] = {"int32", INT32_MIN, INT32_MAX}, [DP_I64] = {"int64", -0x1p63, 0x1.fffffffffffffp62},
    [DP_F16] = {"float16", -65504, 65504},      [DP_BF16] = {"bfloat16", -0x1.fep127, 0x1.fep127},
    [DP_F32] = {"float32", -FLT_MAX, FLT_MAX},  [DP_F64] = {"float64", -DBL_MAX, DBL_MAX},
};

const char *dp_dtype_name(dp_dtype dtype) {
    return dp_is_dtype(dtype) ? facts[dtype].name : NULL;
}

int dp_dtype_size(dp_dtype dtype) {
    return dp_is_dtype(dtype) ? (int)dp_element_size(dtype) : -1;
}

dp_dtype dp_promote(dp_dtype a, dp_dtype b) {
    const dp_dtype low = a < b ? a : b, high = a < b ? b : a;
    if (low == DP_U8 && high == DP_I8) return DP_I16;
    if (low == DP_F16 && high == DP_BF16) return DP_F32;
    return high;
}

bool dp_can_cast(dp_dtype from, dp_dtype to) {
    if (dp_is_floating(from)) return dp_is_floating(to);
    return from == DP_BOOL || to != DP_BOOL;
}

dp_dtype dp_scalar_dtype(dp_scalar scalar) {
    if (scalar.tag == DP_TAG_FLOAT) return DP_F32;
    return scalar.tag == DP_TAG_INT ? DP_I64 : DP_BOOL;
}

dp_status dp_check_dtype(const char *name, dp_dtype dtype, dp_dtypes allowed) {
    if (DP_LIKELY(allowed & DP_DTYPE_BIT(dtype))) return DP_OK;
    char choices[128] = "";
    for (dp_dtype each = DP_BOOL; each <= DP_F64; each++) {
        if (!(allowed & DP_DTYPE_BIT(each))) continue;
        const bool is_last = allowed >> each == 1;
        const char *separator = is_last ? " or " : ", ";
        dp_append(choices, sizeof choices, "%s%s", *choices ? separator : "", facts[each].name);
    }
    return DP_FAIL(DP_ERROR_DTYPE, "%s is %s; it must be %s", name, facts[dtype].name, choices);
}

dp_status dp_check_same_dtype(const char *name, const dp_tensor *tensor, const char *other_name,
                              const dp_tensor *other) {
    if (tensor->impl->dtype == other->impl->dtype) return DP_OK;
    return DP_FAIL(DP_ERROR_DTYPE, "%s is %s and %s is %s; their dtypes must agree", name,
                   dp_dtype_name(tensor->impl->dtype), other_name,
                   dp_dtype_name(other->impl->dtype));
}

dp_status dp_check_coefficient(const char *name, dp_scalar scalar, dp_dtype dtype) {
    if (dp_is_floating(dtype) || scalar.tag != DP_TAG_FLOAT) return DP_OK;
    return DP_FAIL(DP_ERROR_DTYPE, "%s is %s, but must be an integer for %s operands", name,
                   dp_value_text(scalar).text, facts[dtype].name);
}

dp_status dp_check_range(const char *name, dp_scalar scalar, dp_dtype dtype) {
    const double value = dp_as_double(scalar);
    const bool is_integer = scalar.tag != DP_TAG_FLOAT;
    /* As in PyTorch, a small negative integer wraps into uint8. */
    const double lowest = dtype == DP_U8 && is_integer ? -UINT8_MAX : facts[dtype].lowest;
    if ((value >= lowest && value <= facts[dtype].highest) || dtype == DP_BOOL ||
        (dtype == DP_I64 && is_integer) || (dp_is_floating(dtype) && !isfinite(value)))
        return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "%s is %s, which %s cannot hold", name,
                   dp_value_text(scalar).text, facts[dtype].name);
}

dp_scalar dp_load_scalar(const void *element, dp_dtype dtype) {
    if (dp_is_floating(dtype)) return dp_float(dp_load_real(element, dtype));
    return dp_tagged(dtype == DP_BOOL ? DP_TAG_BOOL : DP_TAG_INT, dp_load_integer(element, dtype));
}

void dp_store_scalar(void *element, dp_dtype dtype, dp_scalar scalar) {
    if (scalar.tag == DP_TAG_FLOAT) dp_store_real(element, dtype, scalar.real);
    else dp_store_integer(element, dtype, scalar.integer);
}
