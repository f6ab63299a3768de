/* The overloads that take a number in place of a tensor, and have no loops of their own. The number
 * becomes a tensor without dimensions, which the other overload's loops broadcast. */
#include "ops_kernels.h"

#include <libdispatch/internal/frame.h>

/* For arithmetic that is the same modulo the width of an integer dtype, so that an int32 tensor
 * takes the mask 0xFFFFFFFF. Elsewhere dp_wrapped_number refuses what the dtype cannot hold. */
static const dp_tensor *modular(dp_scalar number, const dp_tensor *other) {
    const dp_dtype dtype = other->impl->dtype;
    if (number.tag == DP_TAG_INT && DP_DTYPE_BIT(dtype) & DP_INTEGER_DTYPES) {
        dp_number element;
        dp_store_scalar(&element, dtype, number);
        number = dp_load_scalar(&element, dtype);
    }
    return dp_wrapped_number(number, other);
}

dp_tensor *rsub_scalar(const dp_tensor *self, dp_scalar other, dp_scalar alpha) {
    return dp_sub_ex(modular(other, self), self, alpha);
}

dp_tensor *div_scalar_mode(const dp_tensor *self, dp_scalar other, const char *rounding_mode) {
    if (!rounding_mode) return dp_div_scalar(self, other);
    return dp_div_mode(self, dp_wrapped_number(other, self), rounding_mode);
}

dp_tensor *remainder_scalar(const dp_tensor *self, dp_scalar other) {
    return dp_remainder(self, dp_wrapped_number(other, self));
}

dp_tensor *fmod_scalar(const dp_tensor *self, dp_scalar other) {
    return dp_fmod(self, dp_wrapped_number(other, self));
}

dp_tensor *scalar_pow(dp_scalar self, const dp_tensor *exponent) {
    return dp_pow(dp_wrapped_number(self, exponent), exponent);
}

dp_tensor *where_scalar_self(const dp_tensor *condition, dp_scalar self, const dp_tensor *other) {
    return dp_where(condition, dp_wrapped_number(self, other), other);
}

dp_tensor *where_scalar_other(const dp_tensor *condition, const dp_tensor *self, dp_scalar other) {
    return dp_where(condition, self, dp_wrapped_number(other, self));
}

dp_tensor *where_scalars(const dp_tensor *condition, dp_scalar self, dp_scalar other) {
    const dp_options options = {.dtype = dp_promote(dp_scalar_dtype(self), dp_scalar_dtype(other))};
    const dp_tensor *first = dp_scalar_tensor_ex(self, options);
    return first ? where_scalar_other(condition, first, other) : NULL;
}

dp_tensor *bitwise_and_scalar(const dp_tensor *self, dp_scalar other) {
    return dp_bitwise_and(self, modular(other, self));
}

dp_tensor *bitwise_or_scalar(const dp_tensor *self, dp_scalar other) {
    return dp_bitwise_or(self, modular(other, self));
}

dp_tensor *bitwise_xor_scalar(const dp_tensor *self, dp_scalar other) {
    return dp_bitwise_xor(self, modular(other, self));
}

dp_tensor *bitwise_left_shift_scalar(const dp_tensor *self, dp_scalar other) {
    return dp_bitwise_left_shift(self, dp_wrapped_number(other, self));
}

dp_tensor *bitwise_right_shift_scalar(const dp_tensor *self, dp_scalar other) {
    return dp_bitwise_right_shift(self, dp_wrapped_number(other, self));
}
