/* The hyperbolic functions and their inverses; see math_functions.inc. */

/* |x|, or else a number at which sinh and cosh have overflowed and e^x / 4 has not. */
DP_INLINE DP_REAL DP_MATH(hyperbolic_size)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL size = DP_LIBM(fabs)(x), limit = DP_MATH(exp_max) + 0.875f;
    return DP_MATH(select)(size > limit, limit, size, mode);
}

/* (u + u / (u + 1)) / 2, where u = e^|x| - 1. A quarter of u is finite wherever the result is. */
DP_MATH_FUNCTION DP_REAL DP_MATH(sinh)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL quarter = DP_MATH(scaled_expm1)(DP_MATH(hyperbolic_size)(x, mode), -2, mode);
    const DP_REAL size = DP_FMA(quarter / (quarter + 0.25f), 0.5f, quarter + quarter);
    const bool is_tiny = DP_LIBM(fabs)(x) < DP_MATH(two_to)(-60);
    return DP_MATH(choose)(is_tiny, x, DP_LIBM(copysign)(size, x));
}

DP_MATH_FUNCTION DP_REAL DP_MATH(cosh)(DP_REAL x, dp_math_mode mode) {
    DP_BITS exponent;
    const DP_REAL r =
        DP_MATH(reduce_exp)(DP_MATH(hyperbolic_size)(x, mode), DP_BIAS - 2, &exponent, mode);
    const DP_REAL quarter = DP_MATH(reduced_exp)(r, 1, mode) * DP_MATH(real)(exponent);
    return (quarter + quarter) + 0.125f / quarter;
}

DP_MATH_FUNCTION DP_REAL DP_MATH(tanh)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL rise = DP_MATH(scaled_expm1)(DP_MATH(at_most)(DP_LIBM(fabs)(x + x), 40), 0, mode);
    return DP_LIBM(copysign)(rise / (rise + 2), x);
}

/* log(1 + rise), where `rise` tends to 2x. For a huge x, in which a square may have overflowed, it
 * is log x + log 2. */
DP_INLINE DP_REAL DP_MATH(log1p_of_rise)(DP_REAL rise, DP_REAL x, dp_math_mode mode) {
    const bool is_huge = x > DP_MATH(two_to)(60);
    return DP_MATH(log1p)(DP_MATH(choose)(is_huge, x, rise), mode) +
           DP_MATH(mask)(is_huge, DP_MATH(ln2_0) + DP_MATH(ln2_1), mode);
}

DP_MATH_FUNCTION DP_REAL DP_MATH(asinh)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL a = DP_LIBM(fabs)(x);
    const DP_REAL rise = DP_FMA(a, a / (1 + DP_LIBM(sqrt)(DP_FMA(a, a, 1))), a);
    return DP_LIBM(copysign)(DP_MATH(log1p_of_rise)(rise, a, mode), x);
}

/* The root is that of x^2 - 1, and is NaN for every x below 1. */
DP_MATH_FUNCTION DP_REAL DP_MATH(acosh)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL t = x - 1, root = DP_LIBM(sqrt)(DP_FMA(t, DP_LIBM(fabs)(t), t + t));
    return DP_MATH(log1p_of_rise)(t + root, x, mode);
}

DP_MATH_FUNCTION DP_REAL DP_MATH(atanh)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL a = DP_LIBM(fabs)(x);
    return DP_LIBM(copysign)(0.5f * DP_MATH(log1p)((a + a) / (1 - a), mode), x);
}
