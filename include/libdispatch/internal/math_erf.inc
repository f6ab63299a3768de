/* erf and erfc; see math_functions.inc. */

/* The eighth root of erfc is smooth enough for one polynomial, as 1 - u / 8. Each step then squares
 * the root, in a form that keeps the relative accuracy of a small u. */
DP_MATH_FUNCTION DP_REAL DP_MATH(erf)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL a = DP_MATH(at_most)(DP_LIBM(fabs)(x), DP_MATH(erf_max));
    DP_REAL u = DP_FMA(a, DP_MATH(erf_polynomial)(a, mode), a);
    u = DP_FMA(u * -0.0625f, u, u);
    u = DP_FMA(u * -0.125f, u, u);
    u = DP_FMA(u * -0.25f, u, u);
    return DP_MATH(flip)(u, DP_MATH(bits)(x));
}

/* e^(-x^2) times a factor that varies slowly. The exponential would magnify the rounding error of
 * x^2, so it is given that error too. */
DP_MATH_FUNCTION DP_REAL DP_MATH(erfc)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL size = DP_LIBM(fabs)(x);
    const DP_REAL a = DP_MATH(select)(size > DP_MATH(erfc_max), DP_MATH(erfc_max), size, mode);
    const DP_REAL t = a / (a + DP_MATH(erfc_pivot)), square = a * a;
    const DP_REAL factor = DP_FMA(t, DP_MATH(erfc_polynomial)(t - 0.5f, mode), 1) / DP_FMA(a, 2, 1);
    const DP_REAL upper_tail =
        DP_MATH(scaled_exp)(factor, -square, -DP_MATH(product_error)(a, a, square, mode), mode);
    return DP_MATH(choose)(x < 0, 2 - upper_tail, upper_tail);
}
