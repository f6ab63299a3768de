/* Elementary functions for the CPU's loops: dp_math_exp_f32(x, mode), dp_math_exp_f64(x, mode), and
 * likewise exp2, expm1, log, log1p, log2, log10, erf, erfc, pow, hypot, atan2, and the
 * trigonometric and hyperbolic functions with their inverses.
 *
 * Note [Vector math]
 * The functions are inline scalar code with no branches and no tables, so `omp simd` vectorises
 * them under every compiler and in every instruction set. A loop's remainder runs the same
 * operations as its vectors, so a result does not depend on the element's position. NaN,
 * infinities, signed zeros and subnormals give what C's functions give; errno and the exception
 * flags mean nothing. No range reduction relies on the rounding mode. docs/performance.md has each
 * function's error. */
#ifndef LIBDISPATCH_INTERNAL_MATH_H
#define LIBDISPATCH_INTERNAL_MATH_H

#include <libdispatch/kernel/cpu.h>
#include <math.h>

/* A set of the flags below. It must be a constant where the loop is compiled. */
typedef unsigned dp_math_mode;

enum {
    /* The instruction set has a fused multiply-add. */
    DP_MATH_FMA = 1,
    /* No argument of sin, cos or tan exceeds dp_math_small_angle_max_f32 or _f64 in magnitude.
     * Without this flag they pass larger angles to the C library, and so do not vectorise. */
    DP_MATH_SMALL_ANGLES = 2,
    /* No argument of exp is NaN, or exceeds dp_math_small_exponent_max_f32 or _f64 in magnitude.
     * Then exp takes half the time. */
    DP_MATH_SMALL_EXPONENTS = 4,
};

/* How many elements a generated loop takes at a time, if it passes over them more than once. It may
 * search them for a large argument, and so set one of the last two flags, which change no result.
 */
enum { DP_MATH_BLOCK = 256 };

/* The mode of the variant that is being compiled, among the arguments of DP_CPU_VARIANTS. */
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA)
#define DP_MATH_MODE ((dp_math_mode)DP_MATH_FMA)
#else
#define DP_MATH_MODE ((dp_math_mode)((int)DP_VARIANT_ISA == DP_ISA_BASELINE ? 0 : DP_MATH_FMA))
#endif

/* Where no loop vectorises, inlining would only slow the build. */
#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define DP_MATH_IS_SCALAR
#endif
#endif
#if defined(DP_MATH_IS_SCALAR) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
    !defined(__OPTIMIZE__)
#define DP_MATH_FUNCTION static inline
#else
#define DP_MATH_FUNCTION DP_INLINE
#endif

DP_INLINE float dp_math_fma_f32(float a, float b, float c, dp_math_mode mode) {
    return mode & DP_MATH_FMA ? __builtin_fmaf(a, b, c) : a * b + c;
}

DP_INLINE double dp_math_fma_f64(double a, double b, double c, dp_math_mode mode) {
    return mode & DP_MATH_FMA ? __builtin_fma(a, b, c) : a * b + c;
}

#include <libdispatch/internal/math_constants.h>

#define DP_REAL double
#define DP_BITS uint64_t
#define DP_MATH(name) dp_math_##name##_f64
#define DP_LIBM(name) __builtin_##name
#define DP_FRACTION_BITS 52
#define DP_BIAS 1023
#include <libdispatch/internal/math_functions.inc>

#define DP_REAL float
#define DP_BITS uint32_t
#define DP_MATH(name) dp_math_##name##_f32
#define DP_LIBM(name) __builtin_##name##f
#define DP_FRACTION_BITS 23
#define DP_BIAS 127
#include <libdispatch/internal/math_functions.inc>

#endif
