/* The exponentials and the logarithms; see math_functions.inc. */

/* Returns r, where x = n ln 2 + r and |r| is at most about ln 2 / 2. `*exponent` gets n + offset.
 */
DP_INLINE DP_REAL DP_MATH(reduce_exp)(DP_REAL x, int offset, DP_BITS *exponent, dp_math_mode mode) {
    const DP_REAL n = DP_MATH(nearest)(x, DP_MATH(log2_e), 9, offset, exponent, mode);
    return DP_FMA(n, -DP_MATH(ln2_1), DP_FMA(n, -DP_MATH(ln2_0), x));
}

/* scale * e^r, for a reduced r and a constant power of 2. */
DP_INLINE DP_REAL DP_MATH(reduced_exp)(DP_REAL r, DP_REAL scale, dp_math_mode mode) {
    return DP_FMA(DP_FMA(DP_MATH(exp_polynomial)(r, scale, mode), r, scale), r, scale);
}

/* The power whose bits would be `normal` if exponents had no bounds. It vanishes if x is at most
 * `min`, is subnormal up to `max_subnormal`, and overflows past `max`. A subnormal y has the
 * fraction bits of 1 + y / (the least normal number). */
DP_INLINE DP_REAL DP_MATH(bounded_power)(DP_BITS normal, DP_REAL x, DP_REAL min,
                                         DP_REAL max_subnormal, DP_REAL max, dp_math_mode mode) {
    const DP_REAL in_least_normals = DP_MATH(real)(normal + DP_MATH(bits)(0.5f));
    const DP_BITS subnormal = DP_MATH(bits)(1 + in_least_normals) - DP_MATH(bits)(1);
    const DP_REAL tiny = DP_MATH(mask)(x > min, DP_MATH(real)(subnormal), mode);
    const DP_REAL finite = DP_MATH(choose)(x <= max_subnormal, tiny, DP_MATH(real)(normal));
    return DP_MATH(choose)(x <= max, finite, x + (DP_REAL)INFINITY);
}

/* It scales by 2^n in integers, since some processors take a hundred times as long over a product
 * that is subnormal. */
DP_MATH_FUNCTION DP_REAL DP_MATH(exp)(DP_REAL x, dp_math_mode mode) {
    DP_BITS exponent;
    const DP_REAL r = DP_MATH(reduce_exp)(x, 0, &exponent, mode);
    const DP_BITS normal = DP_MATH(bits)(DP_MATH(reduced_exp)(r, 1, mode)) + exponent;
    if (mode & DP_MATH_SMALL_EXPONENTS) return DP_MATH(real)(normal);
    return DP_MATH(bounded_power)(normal, x, DP_MATH(exp_min), DP_MATH(exp_max_subnormal),
                                  DP_MATH(exp_max), mode);
}

DP_MATH_FUNCTION DP_REAL DP_MATH(exp2)(DP_REAL x, dp_math_mode mode) {
    DP_BITS exponent;
    const DP_REAL fraction = x - DP_MATH(nearest)(x, 1, 9, 0, &exponent, mode);
    const DP_REAL r = DP_FMA(fraction, DP_MATH(ln2_0), fraction * DP_MATH(ln2_1));
    const DP_BITS normal = DP_MATH(bits)(DP_MATH(reduced_exp)(r, 1, mode)) + exponent;
    const DP_REAL max = DP_MATH(real)(DP_MATH(bits)(DP_BIAS + 1) - 1);
    return DP_MATH(bounded_power)(normal, x, -DP_BIAS - DP_FRACTION_BITS, 1 - DP_BIAS, max, mode);
}

/* factor * e^(x + tail), for an x that is not positive and a tiny `tail`. The power of 2 is applied
 * in two steps, and is 0 where the result vanishes, so that only the result can be subnormal. */
DP_INLINE DP_REAL DP_MATH(scaled_exp)(DP_REAL factor, DP_REAL x, DP_REAL tail, dp_math_mode mode) {
    const bool is_kept = !(x < DP_MATH(exp_min));
    DP_BITS exponent;
    const DP_REAL r = DP_MATH(reduce_exp)(x, DP_BIAS + 64, &exponent, mode);
    const DP_REAL small = factor * DP_MATH(reduced_exp)(r + tail, DP_MATH(two_to)(-64), mode);
    const DP_REAL scale = DP_MATH(mask)(is_kept, DP_MATH(real)(exponent), mode);
    return DP_MATH(mask)(is_kept, small * scale, mode); /* -inf has made `small` NaN */
}

/* A faster exp, for an x that is not positive or is NaN. Multiplying by 1 and adding -0 are free.
 */
DP_MATH_FUNCTION DP_REAL DP_MATH(exp_nonpositive)(DP_REAL x, dp_math_mode mode) {
    return DP_MATH(scaled_exp)(1, x, -0.0f, mode);
}

/* (e^x - 1) * 2^power, where e^x * 2^power is normal. */
DP_INLINE DP_REAL DP_MATH(scaled_expm1)(DP_REAL x, int power, dp_math_mode mode) {
    DP_BITS exponent;
    const DP_REAL r = DP_MATH(reduce_exp)(x, DP_BIAS + power, &exponent, mode);
    const DP_REAL scale = DP_MATH(real)(exponent);
    return DP_FMA(DP_FMA(DP_MATH(exp_polynomial)(r, 1, mode), r * r, r), scale,
                  scale - DP_MATH(two_to)(power));
}

/* It doubles a half, since 2^n may overflow where the result does not. */
DP_MATH_FUNCTION DP_REAL DP_MATH(expm1)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL half = DP_MATH(scaled_expm1)(DP_MATH(select)(x < -64, -64, x, mode), -1, mode);
    const bool is_tiny = DP_LIBM(fabs)(x) < DP_MATH(two_to)(-60);
    return DP_MATH(choose)(x > DP_MATH(exp_max), x + (DP_REAL)INFINITY,
                           DP_MATH(choose)(is_tiny, x, half + half));
}

/* Added to the bits of a positive x, this carries into the exponent if the fraction is over the
 * square root of 2. The exponent is then that of the power of 2 that is nearest to x. */
DP_INLINE DP_BITS DP_MATH(carry_at_sqrt2)(void) {
    return DP_MATH(bits)(1) - DP_MATH(bits)(DP_MATH(sqrt_half));
}

/* The exponent in `bits`, less `bias`. Before AVX-512, x86 cannot convert vectors of 64-bit
 * integers, so the exponent is made the fraction of a large number instead. */
DP_INLINE DP_REAL DP_MATH(exponent_in)(DP_BITS bits, DP_REAL bias) {
    const DP_REAL large = DP_MATH(two_to)(DP_FRACTION_BITS);
    return DP_MATH(real)(DP_MATH(bits)(large) | bits >> DP_FRACTION_BITS) - (large + bias);
}

/* Returns f, where a positive x is 2^n (1 + f), and 1 + f is between the square roots of 1/2 and
 * 2. A subnormal x is scaled up first. */
DP_INLINE DP_REAL DP_MATH(reduce_log)(DP_REAL x, DP_REAL *n) {
    const DP_REAL large = DP_MATH(two_to)(64);
    const DP_REAL scale = DP_MATH(choose)(x < DP_MATH(two_to)(1 - DP_BIAS), large, 1);
    const DP_BITS bits = DP_MATH(bits)(x * scale) - DP_MATH(bits)(scale) +
                         (DP_MATH(bits)(large) + DP_MATH(carry_at_sqrt2)());
    *n = DP_MATH(exponent_in)(bits, DP_BIAS + 64);
    const DP_BITS fraction = bits & ~(~(DP_BITS)0 << DP_FRACTION_BITS);
    return DP_MATH(real)(fraction + DP_MATH(bits)(DP_MATH(sqrt_half))) - 1;
}

/* f - log(1 + f). With s = f / (2 + f), the logarithm is an odd series that starts 2s = f - sf. */
DP_INLINE DP_REAL DP_MATH(log_shortfall)(DP_REAL f, dp_math_mode mode) {
    const DP_REAL s = f / (2 + f), square = s * s;
    return s * DP_FMA(-square, DP_MATH(log_polynomial)(square, mode), f);
}

/* log(2^n (1 + f)) */
DP_INLINE DP_REAL DP_MATH(reduced_log)(DP_REAL n, DP_REAL f, dp_math_mode mode) {
    return DP_FMA(n, DP_MATH(ln2_0),
                  f + DP_FMA(n, DP_MATH(ln2_1), -DP_MATH(log_shortfall)(f, mode)));
}

/* `logarithm` if x is positive and finite, and otherwise the logarithm of x. */
DP_INLINE DP_REAL DP_MATH(log_or_limit)(DP_REAL x, DP_REAL logarithm, dp_math_mode mode) {
    const DP_REAL of_positive = DP_MATH(choose)(x < (DP_REAL)INFINITY, logarithm, x);
    const DP_REAL of_others =
        DP_MATH(real)(DP_MATH(bits)(-(DP_REAL)INFINITY) |
                      DP_MATH(bits)(DP_MATH(mask)(x != 0, (DP_REAL)NAN, mode)));
    return DP_MATH(choose)(x > 0, of_positive, of_others);
}

DP_MATH_FUNCTION DP_REAL DP_MATH(log)(DP_REAL x, dp_math_mode mode) {
    DP_REAL n;
    const DP_REAL f = DP_MATH(reduce_log)(x, &n);
    return DP_MATH(log_or_limit)(x, DP_MATH(reduced_log)(n, f, mode), mode);
}

DP_MATH_FUNCTION DP_REAL DP_MATH(log2)(DP_REAL x, dp_math_mode mode) {
    DP_REAL n;
    const DP_REAL f = DP_MATH(reduce_log)(x, &n);
    const DP_REAL natural = f - DP_MATH(log_shortfall)(f, mode);
    return DP_MATH(log_or_limit)(x, DP_FMA(natural, DP_MATH(log2_e), n), mode);
}

/* The small terms are summed first, so that a power of 10 has an exact logarithm. */
DP_MATH_FUNCTION DP_REAL DP_MATH(log10)(DP_REAL x, dp_math_mode mode) {
    DP_REAL n;
    const DP_REAL f = DP_MATH(reduce_log)(x, &n);
    const DP_REAL tails = DP_FMA(n, DP_MATH(log10_2_1), f * DP_MATH(log10_e_1));
    const DP_REAL small = DP_FMA(DP_MATH(log_shortfall)(f, mode), -DP_MATH(log10_e_0), tails);
    const DP_REAL sum = DP_FMA(n, DP_MATH(log10_2_0), DP_FMA(f, DP_MATH(log10_e_0), small));
    return DP_MATH(log_or_limit)(x, sum, mode);
}

/* The rounded 1 + x gives only n. Then f = x / 2^n + (2^-n - 1), which loses none of x. */
DP_MATH_FUNCTION DP_REAL DP_MATH(log1p)(DP_REAL x, dp_math_mode mode) {
    const DP_REAL sum = 1 + x;
    const DP_BITS bits = DP_MATH(bits)(sum) + DP_MATH(carry_at_sqrt2)();
    const DP_BITS exponent = (bits & ~(DP_BITS)0 << DP_FRACTION_BITS) - DP_MATH(bits)(1);
    const DP_REAL n = DP_MATH(exponent_in)(bits, DP_BIAS);
    const DP_REAL fourfold = DP_MATH(real)(DP_MATH(bits)(4) - exponent); /* 2^-n may be subnormal */
    const DP_REAL f = DP_MATH(real)(DP_MATH(bits)(x) - exponent) + DP_FMA(fourfold, 0.25f, -1);
    return DP_MATH(log_or_limit)(sum, DP_LIBM(copysign)(DP_MATH(reduced_log)(n, f, mode), x), mode);
}
