/* The functions of element expressions that the C library lacks, or has in a form that a kernel
 * cannot use, on any device. As in C, a name that ends in `f` is for floats. */
#ifndef LIBDISPATCH_INTERNAL_LIBM_H
#define LIBDISPATCH_INTERNAL_LIBM_H

#include <libdispatch/kernel/base.h>

/* <math.h> would take names that hosts give to their kernels. nvcc has declared them already. */
#ifdef __CUDACC__
#define DP_C_MATH(name) name
#else
#define DP_C_MATH(name) __builtin_##name
#endif

/* C's fmax and fmin are calls, which stop a loop from vectorising. */

DP_INLINE double dp_libm_fmax(double x, double y) {
    return x >= y || y != y ? x : y;
}

DP_INLINE float dp_libm_fmaxf(float x, float y) {
    return x >= y || y != y ? x : y;
}

DP_INLINE double dp_libm_fmin(double x, double y) {
    return x <= y || y != y ? x : y;
}

DP_INLINE float dp_libm_fminf(float x, float y) {
    return x <= y || y != y ? x : y;
}

/* The exponent is truncated, and need not fit an int. */
DP_INLINE double dp_libm_ldexp(double x, double exponent) {
    if (exponent != exponent) return exponent;
    return DP_C_MATH(ldexp)(x, (int)dp_libm_fmax(-4096, dp_libm_fmin(exponent, 4096)));
}

DP_INLINE float dp_libm_ldexpf(float x, float exponent) {
    return (float)dp_libm_ldexp(x, exponent);
}

/* C's lgamma writes the global `signgam`, which threads would race for and the host may be using.
 * Strict C does not declare the reentrant functions, so they get names of their own here. */
#ifdef __CUDA_ARCH__
#define DP_C_LGAMMA(suffix, x) lgamma##suffix(x)
#define DP_NOT_UNROLLED _Pragma("unroll 1")
#else
double dp_libm_lgamma_r(double x, int *sign) __asm__("lgamma_r");
float dp_libm_lgammaf_r(float x, int *sign) __asm__("lgammaf_r");
#define DP_C_LGAMMA(suffix, x) dp_libm_lgamma##suffix##_r(x, &sign)
#define DP_NOT_UNROLLED
#endif

/* Between -24 and -2 lgamma has two zeros in each unit, beside which CUDA's and musl's lose their
 * digits. So this finds 1 / gamma(x) as the sum of two doubles: by the Taylor series of
 * 1 / gamma(1 + t), where t is x less the nearest integer, and then by the recurrence. Each product
 * is an fma, which no compiler merges with the next addition. */
DP_INLINE double dp_libm_lgamma_among_zeros(double x) {
    static const double series[][2] = {{2.736030048608e-23, 0},
                                       {-2.0542335517666728e-22, 0},
                                       {1.337351730493693e-22, 0},
                                       {1.7144063219273374e-20, 0},
                                       {-2.29874568443537e-19, 0},
                                       {1.4123806553180319e-18, 0},
                                       {1.1866922547516004e-18, 0},
                                       {-1.1812593016974588e-16, 0},
                                       {1.2267786282382608e-15, 0},
                                       {-5.348122539423018e-15, 0},
                                       {-2.0583260535665066e-14, 0},
                                       {5.100370287454476e-13, 0},
                                       {-3.696805618642206e-12, 2.7050034921703885e-28},
                                       {7.782263439905071e-12, 4.397255556595848e-28},
                                       {1.0434267116911005e-10, -2.9298419956825035e-27},
                                       {-1.18127457048702e-09, -1.0052356155716208e-25},
                                       {5.002007644469223e-09, -1.538123614056751e-26},
                                       {6.116095104481416e-09, -2.693458298171306e-25},
                                       {-2.056338416977607e-07, -3.0061601618645134e-24},
                                       {1.133027231981696e-06, -4.622235212104869e-23},
                                       {-1.2504934821426706e-06, -2.66214092271898e-23},
                                       {-2.013485478078824e-05, 3.0488773972037385e-23},
                                       {0.0001280502823881162, -9.359124499198967e-21},
                                       {-0.00021524167411495098, 2.3758686180729364e-21},
                                       {-0.0011651675918590652, 5.659947853880981e-20},
                                       {0.0072189432466631, -3.6006537063394283e-19},
                                       {-0.009621971527876973, -5.300031368830263e-19},
                                       {-0.04219773455554433, -3.3579992682480134e-18},
                                       {0.16653861138229148, 1.0189144546842026e-17},
                                       {-0.04200263503409524, 1.4920306285650505e-18},
                                       {-0.6558780715202539, 2.137185197068536e-17},
                                       {0.5772156649015329, -4.942915152430645e-18},
                                       {1.0, 0.0}};
    const double t = x - DP_C_MATH(nearbyint)(x);
    if (t == 0) return __builtin_huge_val();
    double high = 0, low = 0;
    DP_NOT_UNROLLED
    for (int i = 0; i < DP_COUNT(series); i++) {
        const double product = DP_C_MATH(fma)(high, t, 0.0), sum = product + series[i][0];
        const double added = sum - product;
        const double lost = (product - (sum - added)) + (series[i][0] - added);
        low = low * t + (DP_C_MATH(fma)(high, t, -product) + lost + series[i][1]);
        high = sum;
    }
    DP_NOT_UNROLLED
    for (int i = 0; x + i <= t; i++) {
        const double product = DP_C_MATH(fma)(high, x + i, 0.0);
        low = low * (x + i) + DP_C_MATH(fma)(high, x + i, -product);
        high = product;
    }
    const double sum = high + low, lost = low - (sum - high);
    return -(DP_C_MATH(log)(DP_C_MATH(fabs)(sum)) + lost / sum);
}

DP_INLINE double dp_libm_lgamma(double x) {
    DP_UNUSED int sign;
    return x > -24 && x < -2 ? dp_libm_lgamma_among_zeros(x) : DP_C_LGAMMA(, x);
}

DP_INLINE float dp_libm_lgammaf(float x) {
    DP_UNUSED int sign;
    return x > -24 && x < -2 ? (float)dp_libm_lgamma_among_zeros(x) : DP_C_LGAMMA(f, x);
}

/* A negative x is reflected. The recurrence then raises x to where the asymptotic series, whose
 * coefficients are B(2k) / 2k for the Bernoulli numbers B, is good to the last digit. */
DP_INLINE double dp_libm_digamma(double x) {
    const double pi = 3.141592653589793;
    double sum = 0;
    if (x < 0) {
        const double fraction = x - DP_C_MATH(nearbyint)(x);
        if (fraction == 0) return DP_C_MATH(nan)("");
        sum = -pi / DP_C_MATH(tan)(pi * fraction);
        x = 1 - x;
    }
    while (x < 10) sum -= 1 / x++;
    const double z = 1 / (x * x);
    const double tail = 1.0 / 240 - z * (1.0 / 132 - z * (691.0 / 32760 - z * (1.0 / 12)));
    const double series = z * (1.0 / 12 - z * (1.0 / 120 - z * (1.0 / 252 - z * tail)));
    return sum + (DP_C_MATH(log)(x) - (0.5 / x + series));
}

DP_INLINE float dp_libm_digammaf(float x) {
    return (float)dp_libm_digamma(x);
}

#ifdef __CUDA_ARCH__
#define dp_libm_erfinv erfinv
#define dp_libm_erfinvf erfinvf
#else
/* Starts from Winitzki's approximation, which has nearly three digits. Each step of Halley's method
 * about triples them. Near 1 the residual comes from erfc, where that of erf would cancel. */
DP_INLINE double dp_libm_erfinv_in_steps(double y, int steps) {
    const double size = __builtin_fabs(y), a = 0.147, half_root_pi = 0.886226925452758;
    if (!(size < 1)) return size == 1 ? y * __builtin_inf() : __builtin_nan("");
    const double w = -__builtin_log1p(-size * size), b = 2 / (3.141592653589793 * a) - w / 2;
    double x = __builtin_sqrt(w / a / (__builtin_sqrt(b * b + w / a) + b));
    for (int step = 0; step < steps; step++) {
        const double residual = size < 0.5 ? __builtin_erf(x) - size : 1 - size - __builtin_erfc(x);
        const double newton = residual * half_root_pi * __builtin_exp(x * x);
        x -= newton / (1 + x * newton);
    }
    return __builtin_copysign(x, y);
}

DP_INLINE double dp_libm_erfinv(double y) {
    return dp_libm_erfinv_in_steps(y, 3);
}

DP_INLINE float dp_libm_erfinvf(float y) {
    return (float)dp_libm_erfinv_in_steps(y, 2);
}
#endif

#undef DP_C_MATH
#undef DP_C_LGAMMA
#undef DP_NOT_UNROLLED

#endif
