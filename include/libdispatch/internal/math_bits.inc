/* What the functions of math_functions.inc share: bits, choices, rounding and exact products.
 *
 * A second result goes through a pointer. Clang packs a struct of two floats into one register, and
 * then unpacks it in every lane of a vector. */

DP_INLINE DP_BITS DP_MATH(bits)(DP_REAL x) {
    const union {
        DP_REAL real;
        DP_BITS bits;
    } both = {x};
    return both.bits;
}

DP_INLINE DP_REAL DP_MATH(real)(DP_BITS x) {
    const union {
        DP_BITS bits;
        DP_REAL real;
    } both = {x};
    return both.real;
}

/* 2^exponent, which must be normal. */
DP_INLINE DP_REAL DP_MATH(two_to)(int exponent) {
    return DP_MATH(real)((DP_BITS)(DP_BIAS + exponent) << DP_FRACTION_BITS);
}

/* Note [Choices and masks]
 * A plain choice becomes one vector instruction, but GCC may first move it, or copy the code after
 * it for each alternative. A constant result then turns the caller's next test into a test of
 * scalars, and GCC seldom vectorises a loop that joins such a test with one of elements. So where a
 * result could be a constant, or a condition fixed for a whole loop, the choice is made by a mask.
 */

DP_INLINE DP_REAL DP_MATH(choose)(bool condition, DP_REAL then, DP_REAL otherwise) {
    return condition ? then : otherwise;
}

/* x if `is_kept`, and otherwise +0. */
DP_INLINE DP_REAL DP_MATH(keep)(bool is_kept, DP_REAL x) {
    return is_kept ? x : 0;
}

/* The lesser of the two. A NaN in x is kept. */
DP_INLINE DP_REAL DP_MATH(at_most)(DP_REAL x, DP_REAL limit) {
    return limit < x ? limit : x;
}

/* `choose` by a mask. */
DP_INLINE DP_REAL DP_MATH(blend)(bool condition, DP_REAL then, DP_REAL otherwise) {
    const DP_BITS mask = 0 - (DP_BITS)condition;
    return DP_MATH(real)((DP_MATH(bits)(then) & mask) | (DP_MATH(bits)(otherwise) & ~mask));
}

/* The same, for a condition that varies. GCC cannot vectorise such a mask of 64 bits for SSE2. */
DP_INLINE DP_REAL DP_MATH(select)(bool condition, DP_REAL then, DP_REAL otherwise,
                                  dp_math_mode mode) {
    if (sizeof then > sizeof(float) && !(mode & DP_MATH_FMA)) return condition ? then : otherwise;
    return DP_MATH(blend)(condition, then, otherwise);
}

/* `keep` by a mask. */
DP_INLINE DP_REAL DP_MATH(mask)(bool is_kept, DP_REAL x, dp_math_mode mode) {
    return DP_MATH(select)(is_kept, x, 0, mode);
}

/* x, negated if the top bit of `sign` is set. */
DP_INLINE DP_REAL DP_MATH(flip)(DP_REAL x, DP_BITS sign) {
    return DP_MATH(real)(DP_MATH(bits)(x) ^ (sign & ~(~(DP_BITS)0 >> 1)));
}

/* Returns the integer n nearest to x * factor, give or take 2^-guard_bits. `*exponent` gets the low
 * bits of n + offset, in the place of a real's exponent.
 *
 * Adding a large number leaves the product in the low bits, with `guard_bits` of them after the
 * point. Those are cut off and not rounded, so the rounding mode cannot put n off by 1. */
DP_INLINE DP_REAL DP_MATH(nearest)(DP_REAL x, DP_REAL factor, int guard_bits, int offset,
                                   DP_BITS *exponent, dp_math_mode mode) {
    const DP_REAL large = 1.5f * DP_MATH(two_to)(DP_FRACTION_BITS - guard_bits) + (DP_REAL)offset;
    const DP_BITS bits = DP_MATH(bits)(DP_FMA(x, factor, large + 0.5f)) & ~(DP_BITS)0 << guard_bits;
    *exponent = bits << (DP_FRACTION_BITS - guard_bits);
    return DP_MATH(real)(bits) - large;
}

/* a * b - product, where `product` is near a * b. Without FMA, it is good to half the digits. */
DP_INLINE DP_REAL DP_MATH(product_error)(DP_REAL a, DP_REAL b, DP_REAL product, dp_math_mode mode) {
    if (mode & DP_MATH_FMA) return DP_FMA(a, b, -product);
    const DP_BITS upper_half = ~(DP_BITS)0 << (DP_FRACTION_BITS / 2 + 1);
    const DP_REAL a_high = DP_MATH(real)(DP_MATH(bits)(a) & upper_half),
                  b_high = DP_MATH(real)(DP_MATH(bits)(b) & upper_half);
    return (a_high * b_high - product) + a_high * (b - b_high) + (a - a_high) * b;
}
