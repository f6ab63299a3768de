/* sin, cos, tan, their inverses and hypot; see math_functions.inc. */

/* x - n pi / 2. Without FMA, only short pieces of pi / 2 have exact products. */
DP_INLINE DP_REAL DP_MATH(less_quarter_turns)(DP_REAL x, DP_REAL n, dp_math_mode mode) {
    if (mode & DP_MATH_FMA)
        return DP_FMA(n, -DP_MATH(half_pi_2),
                      DP_FMA(n, -DP_MATH(half_pi_1), DP_FMA(n, -DP_MATH(half_pi_0), x)));
    const double rest = x - n * dp_math_short_half_pi_0_f64;
    if (sizeof x == sizeof(float))
        return (DP_REAL)(rest - n * (dp_math_short_half_pi_1_f64 + dp_math_short_half_pi_2_f64));
    return (DP_REAL)(rest - n * dp_math_short_half_pi_1_f64 - n * dp_math_short_half_pi_2_f64 -
                     n * dp_math_short_half_pi_3_f64);
}

/* Finds the sine and the cosine of |x| + offset * pi / 2, but for their signs. Returns the count of
 * quarter turns, in the top two bits. An odd count swaps the sine and the cosine of the rest. */
DP_INLINE DP_BITS DP_MATH(sincos)(DP_REAL x, int offset, DP_REAL *sine, DP_REAL *cosine,
                                  dp_math_mode mode) {
    const DP_REAL a = DP_LIBM(fabs)(x);
    const int guard_bits = sizeof x == sizeof(float) ? 4 : 9;
    DP_BITS exponent;
    const DP_REAL n =
        DP_MATH(nearest)(a, DP_MATH(two_over_pi), guard_bits, offset, &exponent, mode);
    const DP_REAL r = DP_MATH(less_quarter_turns)(a, n, mode), square = r * r;
    const DP_BITS odd = DP_MATH(bits)(DP_FMA(r * square, DP_MATH(sin_polynomial)(square, mode), r));
    const DP_BITS even = DP_MATH(bits)(DP_FMA(square, DP_MATH(cos_polynomial)(square, mode), 1));
    const DP_BITS turns = exponent >> DP_FRACTION_BITS, swap = (odd ^ even) & (0 - (turns & 1));
    *sine = DP_MATH(real)(odd ^ swap);
    *cosine = DP_MATH(real)(even ^ swap);
    return turns << (sizeof x * 8 - 2);
}

DP_INLINE bool DP_MATH(needs_libm)(DP_REAL x, dp_math_mode mode) {
    return !(mode & DP_MATH_SMALL_ANGLES) && DP_LIBM(fabs)(x) > DP_MATH(small_angle_max);
}

DP_MATH_FUNCTION DP_REAL DP_MATH(sin)(DP_REAL x, dp_math_mode mode) {
    if (DP_MATH(needs_libm)(x, mode)) return DP_LIBM(sin)(x);
    DP_REAL sine, cosine;
    const DP_BITS turns = DP_MATH(sincos)(x, 0, &sine, &cosine, mode);
    return DP_MATH(flip)(sine, turns ^ DP_MATH(bits)(x));
}

DP_MATH_FUNCTION DP_REAL DP_MATH(cos)(DP_REAL x, dp_math_mode mode) {
    if (DP_MATH(needs_libm)(x, mode)) return DP_LIBM(cos)(x);
    DP_REAL sine, cosine;
    const DP_BITS turns = DP_MATH(sincos)(x, 1, &sine, &cosine, mode);
    return DP_MATH(flip)(sine, turns);
}

DP_MATH_FUNCTION DP_REAL DP_MATH(tan)(DP_REAL x, dp_math_mode mode) {
    if (DP_MATH(needs_libm)(x, mode)) return DP_LIBM(tan)(x);
    DP_REAL sine, cosine;
    const DP_BITS turns = DP_MATH(sincos)(x, 0, &sine, &cosine, mode);
    return DP_MATH(flip)(sine / cosine, turns << 1 ^ DP_MATH(bits)(x));
}

/* The angle within the first octant, reflected into the point's own. */
DP_MATH_FUNCTION DP_REAL DP_MATH(atan2)(DP_REAL y, DP_REAL x, dp_math_mode mode) {
    const DP_REAL height = DP_LIBM(fabs)(y), width = DP_LIBM(fabs)(x);
    /* All ones if the height is the greater. GCC would copy the code for each side of a choice. */
    const DP_BITS steep =
        0 - ((DP_MATH(bits)(width) - DP_MATH(bits)(height)) >> (sizeof x * 8 - 1));
    const DP_BITS swap = (DP_MATH(bits)(width) ^ DP_MATH(bits)(height)) & steep;
    const DP_REAL ratio =
        DP_MATH(real)(DP_MATH(bits)(height) ^ swap) / DP_MATH(real)(DP_MATH(bits)(width) ^ swap);
    /* The ratio of two zeros or two infinities is NaN. */
    const DP_REAL q = DP_MATH(choose)(height == width, DP_MATH(keep)(width != 0, 1), ratio);
    const DP_REAL octant = DP_FMA(q * (q * q), DP_MATH(atan_polynomial)(q * q, mode), q);

    /* The result is octant, pi / 2 - octant, pi / 2 + octant or pi - octant. */
    const DP_REAL turns = 1 - DP_MATH(real)(DP_MATH(bits)(DP_LIBM(copysign)(1, x)) & ~steep);
    const DP_REAL rest = DP_MATH(flip)(octant, steep ^ DP_MATH(bits)(x));
    return DP_LIBM(copysign)(
        DP_FMA(turns, DP_MATH(half_pi_0), DP_FMA(turns, DP_MATH(half_pi_1), rest)), y);
}

DP_MATH_FUNCTION DP_REAL DP_MATH(atan)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL a = DP_LIBM(fabs)(x), q = DP_MATH(at_most)(a, 1 / a);
    const DP_REAL octant = DP_FMA(q * (q * q), DP_MATH(atan_polynomial)(q * q, mode), q);
    const DP_REAL steep = DP_MATH(half_pi_0) + (DP_MATH(half_pi_1) - octant);
    return DP_LIBM(copysign)(DP_MATH(choose)(a > 1, steep, octant), x);
}

/* The root of 1 - x^2, which must not cancel near 1. */
DP_INLINE DP_REAL DP_MATH(other_leg)(DP_REAL x, dp_math_mode mode) {
    return DP_LIBM(sqrt)(mode & DP_MATH_FMA ? DP_FMA(-x, x, 1) : (1 - x) * (1 + x));
}

DP_MATH_FUNCTION DP_REAL DP_MATH(asin)(DP_REAL x, dp_math_mode mode) {
    return DP_MATH(atan2)(x, DP_MATH(other_leg)(x, mode), mode);
}

DP_MATH_FUNCTION DP_REAL DP_MATH(acos)(DP_REAL x, dp_math_mode mode) {
    return DP_MATH(atan2)(DP_MATH(other_leg)(x, mode), x, mode);
}

/* It measures in a power of 2 near the result, so that no square overflows or underflows. That unit
 * and its reciprocal are both normal. An infinity outweighs a NaN. */
DP_MATH_FUNCTION DP_REAL DP_MATH(hypot)(DP_REAL x, DP_REAL y, dp_math_mode mode) {
    const DP_REAL width = DP_LIBM(fabs)(x), height = DP_LIBM(fabs)(y);
    const DP_REAL size = width + height + DP_MATH(two_to)(1 - DP_BIAS);
    const DP_REAL most = DP_MATH(two_to)(DP_BIAS - 1), infinity = (DP_REAL)INFINITY;
    const DP_BITS unit =
        DP_MATH(bits)(DP_MATH(select)(size < most, size, most, mode)) & DP_MATH(bits)(infinity);
    const DP_REAL reciprocal = DP_MATH(real)(2 * DP_MATH(bits)(1) - unit);
    const DP_REAL a = width * reciprocal, b = height * reciprocal;
    const DP_REAL length = DP_LIBM(sqrt)(DP_FMA(a, a, b * b)) * DP_MATH(real)(unit);
    return DP_MATH(choose)(width == infinity, width,
                           DP_MATH(choose)(height == infinity, height, length));
}
