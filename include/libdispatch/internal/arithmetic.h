/* Python's `//`, `%`, `**`, `<<` and `>>`, on any device. None of these functions traps. A result
 * that overflows wraps. An integer divided by 0 gives a quotient and a remainder of 0, and the
 * caller must report the error. */
#ifndef LIBDISPATCH_INTERNAL_ARITHMETIC_H
#define LIBDISPATCH_INTERNAL_ARITHMETIC_H

#include <libdispatch/internal/libm.h>
#include <libdispatch/kernel/base.h>

/* Returns `divisor`, and sets `*has_met_zero` if the divisor is 0. */
DP_INLINE int64_t dp_divisor(int64_t divisor, bool *has_met_zero) {
    if (divisor == 0) *has_met_zero = true;
    return divisor;
}

/* The remainder has the sign of the dividend. */
DP_INLINE int64_t dp_fmod_i64(int64_t dividend, int64_t divisor) {
    return divisor == 0 || divisor == -1 ? 0 : dividend % divisor;
}

/* The remainder has the sign of the divisor. */
DP_INLINE int64_t dp_modulo_i64(int64_t dividend, int64_t divisor) {
    const int64_t rest = dp_fmod_i64(dividend, divisor);
    return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

DP_INLINE int64_t dp_quotient_i64(int64_t dividend, int64_t divisor) {
    if (divisor == 0 || divisor == -1) return (int64_t)((uint64_t)dividend * (uint64_t)divisor);
    return dividend / divisor - (dividend % divisor != 0 && (dividend < 0) != (divisor < 0));
}

/* A negative power is a fraction, and so 0, unless the base is 1 or -1. */
DP_INLINE int64_t dp_power_i64(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t power = 1, square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square)
        if (bits & 1) power *= square;
    return (int64_t)power;
}

/* A count that is negative, or 64 or more, shifts every bit out. */
DP_INLINE int64_t dp_shift_left_i64(int64_t value, int64_t count) {
    return (uint64_t)count < 64 ? (int64_t)((uint64_t)value << count) : 0;
}

/* It shifts in copies of the sign, which are all that such a count leaves. */
DP_INLINE int64_t dp_shift_right_i64(int64_t value, int64_t count) {
    return value >> ((uint64_t)count < 64 ? count : 63);
}

/* The functions below call builtins, since <math.h> would take names that hosts give to their
 * kernels. */

DP_INLINE double dp_modulo(double dividend, double divisor) {
    const double rest = __builtin_fmod(dividend, divisor);
    return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

/* Floor division. It starts from the exact remainder, since the rounded quotient may have reached
 * the next integer. */
DP_INLINE double dp_quotient(double dividend, double divisor) {
    if (divisor == 0) return dividend / divisor;
    const double rest = __builtin_fmod(dividend, divisor);
    const double whole = (dividend - rest) / divisor - (rest != 0 && (rest < 0) != (divisor < 0));
    return whole == 0 ? 0 * (dividend / divisor) : __builtin_nearbyint(whole);
}

#endif
