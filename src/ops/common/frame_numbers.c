/* The checked arithmetic of Note [Frames]. */
#include "base/error.h"
#include <inttypes.h>
#include <libdispatch/internal/frame.h>
#include <stdarg.h>

int64_t dp_fail_in_frame(dp_frame *frame, dp_status code, const char *format, ...) {
    if (frame->has_failed) return DP_INVALID_SIZE;
    frame->has_failed = true;
    va_list arguments;
    va_start(arguments, format);
    dp_set_error_v(code, format, arguments);
    va_end(arguments);
    return DP_INVALID_SIZE;
}

int64_t dp_fail_on_overflow(dp_frame *frame, int64_t a, const char *symbol, int64_t b) {
    return dp_fail_in_frame(frame, DP_ERROR_ARGUMENT,
                            "%" PRId64 " %s %" PRId64 " does not fit in 64 bits", a, symbol, b);
}

static DP_COLD int64_t fail_on_negative(dp_frame *frame, int64_t a, const char *symbol, int64_t b) {
    return dp_fail_in_frame(frame, DP_ERROR_ARGUMENT,
                            "in %" PRId64 " %s %" PRId64 ", the second int cannot be negative", a,
                            symbol, b);
}

int64_t dp_checked_power(dp_frame *frame, int64_t base, int64_t exponent) {
    if (exponent < 0) return fail_on_negative(frame, base, "**", exponent);
    if (base >= -1 && base <= 1) return dp_power_i64(base, exponent);
    int64_t power = 1;
    for (int64_t i = 0; i < exponent; i++)
        if (__builtin_mul_overflow(power, base, &power))
            return dp_fail_on_overflow(frame, base, "**", exponent);
    return power;
}

int64_t dp_checked_shift_left(dp_frame *frame, int64_t a, int64_t count) {
    if (count < 0) return fail_on_negative(frame, a, "<<", count);
    int64_t shifted = 0;
    if (a && (count > 63 || __builtin_mul_overflow(a, UINT64_C(1) << count, &shifted)))
        return dp_fail_on_overflow(frame, a, "<<", count);
    return shifted;
}

int64_t dp_checked_shift_right(dp_frame *frame, int64_t a, int64_t count) {
    return count < 0 ? fail_on_negative(frame, a, ">>", count) : a >> dp_min_i64(count, 63);
}

dp_scalar dp_checked_scalars(dp_frame *frame, dp_scalar a, char symbol, dp_scalar b) {
    if (a.tag == DP_TAG_FLOAT || b.tag == DP_TAG_FLOAT) {
        const double x = dp_as_double(a), y = dp_as_double(b);
        if (symbol == '*') return dp_float(x * y);
        return dp_float(symbol == '+' ? x + y : x - y);
    }
    if (symbol == '*') return dp_int(dp_checked_mul(frame, a.integer, b.integer));
    return dp_int((symbol == '+' ? dp_checked_add : dp_checked_sub)(frame, a.integer, b.integer));
}

int64_t dp_checked_int(dp_frame *frame, dp_scalar number) {
    if (number.tag != DP_TAG_FLOAT) return number.integer;
    if (number.real >= -0x1p63 && number.real < 0x1p63) return (int64_t)number.real;
    return dp_fail_in_frame(frame, DP_ERROR_ARGUMENT, "%s does not fit in an int",
                            dp_value_text(number).text);
}

int64_t dp_checked_dim(dp_frame *frame, const char *name, int64_t dim, int64_t ndim) {
    if (frame->has_failed) return DP_INVALID_SIZE;
    if (ndim < 0 || ndim > INT32_MAX)
        return dp_fail_in_frame(frame, DP_ERROR_ARGUMENT,
                                "%" PRId64 " is not a number of dimensions", ndim);
    int index;
    if (dp_wrap_dim(name, dim, (int)ndim, &index) == DP_OK) return index;
    frame->has_failed = true;
    return DP_INVALID_SIZE;
}

dp_tensor *dp_wrapped_number(dp_scalar number, const dp_tensor *other) {
    if (!other) return NULL;
    dp_dtype dtype = other->impl->dtype;
    if (!dp_can_cast(dp_scalar_dtype(number), dtype)) dtype = dp_scalar_dtype(number);
    /* Beside a tensor that has dimensions, the number keeps its precision and promotes nothing. */
    else if (dp_is_floating(dtype) && other->impl->ndim) dtype = dp_compute_dtype(dtype);
    if (!dp_is_floating(dtype) && dp_check_range("the number", number, dtype) != DP_OK) return NULL;
    dp_tensor *wrapped = dp_new_tensor(DP_INTS(), dtype, dp_cpu());
    if (wrapped) dp_store_scalar(wrapped->impl->data, dtype, number);
    return wrapped;
}
