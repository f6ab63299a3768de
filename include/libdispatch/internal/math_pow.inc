/* pow; see math_functions.inc. It is e^(y log x), and the exponential magnifies the error of the
 * logarithm up to a thousandfold, so the logarithm needs more digits than the result has. */

#if DP_FRACTION_BITS == 23

/* x^y, for an x that is not negative, computed in doubles. */
DP_INLINE float dp_math_unsigned_pow_f32(float x, float y, dp_math_mode mode) {
    float whole;
    const double f = dp_math_reduce_log_f32(x, &whole), s = f / (2 + f);
    const double logarithm = dp_math_fma_f64(s, dp_math_powf_log2_polynomial_f64(s * s, mode),
                                             dp_math_log_or_limit_f32(x, whole, mode), mode);
    const double exponent = y * logarithm;
    uint64_t scale;
    const double r = exponent - dp_math_nearest_f64(exponent, 1, 9, 1023, &scale, mode);
    const double power = dp_math_fma_f64(r, dp_math_powf_exp2_polynomial_f64(r, mode), 1, mode) *
                         dp_math_real_f64(scale);
    return dp_math_keep_f32(!((float)exponent < -160),
                            dp_math_choose_f32((float)exponent > 160, INFINITY, (float)power));
}

#else

/* A number of twice the digits, as a sum. */
typedef struct dp_math_pair {
    double high, low;
} dp_math_pair;

/* It is exact if `larger` is 0, or no smaller than `smaller` in magnitude. */
DP_INLINE dp_math_pair dp_math_exact_sum(double larger, double smaller) {
    const double sum = larger + smaller;
    const dp_math_pair pair = {sum, smaller - (sum - larger)};
    return pair;
}

/* (a + a_low) * b */
DP_INLINE dp_math_pair dp_math_long_product(double a, double a_low, double b, dp_math_mode mode) {
    const double product = a * b;
    const dp_math_pair pair = {product,
                               DP_FMA(a_low, b, dp_math_product_error_f64(a, b, product, mode))};
    return pair;
}

/* n ln 2 + 2s + 2/3 s^3 + ..., with s = f / (2 + f). The first three terms are pairs. */
DP_INLINE dp_math_pair dp_math_long_log(double x, dp_math_mode mode) {
    double n;
    const double f = dp_math_reduce_log_f64(x, &n);
    const dp_math_pair divisor = dp_math_exact_sum(2, f);
    const double inverse = 1 / divisor.high, s = f * inverse;
    const double excess =
        DP_FMA(s, divisor.low, dp_math_product_error_f64(s, divisor.high, f, mode));

    const double square = s * s;
    const dp_math_pair cube =
        dp_math_long_product(square, dp_math_product_error_f64(s, s, square, mode), s, mode);
    const dp_math_pair third =
        dp_math_long_product(cube.high, cube.low, dp_math_two_thirds_0_f64, mode);
    const double higher =
        DP_FMA(square, dp_math_pow_log_polynomial_f64(square, mode), dp_math_two_thirds_1_f64);
    /* s is too large by excess * inverse, and the series' slope is 2 (1 + s^2 + s^4 + ...). */
    const double correction = -2 * excess * inverse * DP_FMA(square, square, 1 + square);

    const dp_math_pair two_terms = dp_math_exact_sum(n * dp_math_ln2_0_f64, s + s);
    const dp_math_pair three_terms = dp_math_exact_sum(two_terms.high, third.high);
    const double low =
        DP_FMA(n, dp_math_ln2_1_f64, correction + third.low) + (two_terms.low + three_terms.low);
    return dp_math_exact_sum(three_terms.high, DP_FMA(cube.high, higher, low));
}

/* x^y, for an x that is not negative. Until its last rounding the error is well under half an ulp,
 * so a power that a double can hold is exact. */
DP_INLINE double dp_math_unsigned_pow_f64(double x, double y, dp_math_mode mode) {
    const dp_math_pair logarithm = dp_math_long_log(x, mode);
    const dp_math_pair exponent = dp_math_long_product(
        dp_math_log_or_limit_f64(x, logarithm.high, mode), logarithm.low, y, mode);
    uint64_t scale;
    const double n = dp_math_nearest_f64(exponent.high, dp_math_log2_e_f64, 9, 1023, &scale, mode);
    const dp_math_pair r = dp_math_exact_sum(DP_FMA(n, -dp_math_ln2_0_f64, exponent.high),
                                             DP_FMA(n, -dp_math_ln2_1_f64, exponent.low));
    const dp_math_pair linear = dp_math_exact_sum(1, r.high);
    const double rest = DP_FMA(r.high * r.high, dp_math_exp_polynomial_f64(r.high, 1, mode),
                               DP_FMA(r.low, linear.high, linear.low));

    /* 2^n may be out of range, so a part of it is applied last. */
    const double last =
        dp_math_choose_f64(exponent.high < 0, dp_math_two_to_f64(-128), dp_math_two_to_f64(128));
    const double first = dp_math_real_f64(scale - dp_math_bits_f64(last) + dp_math_bits_f64(1));
    const double power = (linear.high + rest) * first * last;
    return dp_math_keep_f64(!(exponent.high < -750),
                            dp_math_choose_f64(exponent.high > 750, INFINITY, power));
}

#endif

/* Either operand may be fixed for a whole loop; see Note [Choices and masks]. */
DP_MATH_FUNCTION DP_REAL DP_MATH(pow)(DP_REAL x, DP_REAL y, dp_math_mode mode) {
    /* Adding `large` to a lesser y rounds it to an integer, with its units in the last bit. */
    const DP_REAL size = DP_LIBM(fabs)(y), large = DP_MATH(two_to)(DP_FRACTION_BITS);
    const DP_REAL shift = DP_MATH(keep)(size < large, large), shifted = size + shift;
    const bool is_whole = shifted - shift == size;
    const DP_REAL units =
        DP_MATH(mask)(is_whole, DP_MATH(mask)(size < 2 * large, shifted, mode), mode);
    const DP_BITS sign = DP_MATH(bits)(x) & DP_MATH(bits)(units) << (sizeof x * 8 - 1);

    /* A finite negative x has no fractional powers. */
    const DP_REAL if_fractional = DP_MATH(mask)(!is_whole, (DP_REAL)NAN, mode);
    const DP_REAL invalid =
        DP_MATH(mask)(x < 0, DP_MATH(mask)(x > -(DP_REAL)INFINITY, if_fractional, mode), mode);

    /* x^0 and 1^y are 1 even if the other operand is NaN, so both become 1^0. */
    const DP_REAL base = DP_MATH(mask)(y != 0, DP_LIBM(fabs)(x), mode) + DP_MATH(keep)(y == 0, 1);
    const DP_REAL magnitude = DP_MATH(unsigned_pow)(base, DP_MATH(mask)(base != 1, y, mode), mode);
    return DP_MATH(real)(DP_MATH(bits)(magnitude) | sign | DP_MATH(bits)(invalid));
}
