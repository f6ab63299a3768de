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
#define dp_libm_lgamma lgamma
#define dp_libm_lgammaf lgammaf
#else
double dp_libm_lgamma_r(double x, int *sign) __asm__("lgamma_r");
float dp_libm_lgammaf_r(float x, int *sign) __asm__("lgammaf_r");

DP_INLINE double dp_libm_lgamma(double x) {
    int sign;
    return dp_libm_lgamma_r(x, &sign);
}

DP_INLINE float dp_libm_lgammaf(float x) {
    int sign;
    return dp_libm_lgammaf_r(x, &sign);
}
#endif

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

#undef DP_C_MATH

#endif
