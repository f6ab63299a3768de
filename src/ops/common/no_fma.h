/* Multiplications that are never contracted into a fused multiply-add (FMA). nvcc contracts where
 * it can, and the CPU's build does not, so code that must give the same bits on both devices uses
 * these functions. */
#ifndef DP_OPS_COMMON_NO_FMA_H
#define DP_OPS_COMMON_NO_FMA_H

#include <libdispatch/kernel/base.h>

DP_INLINE float dp_mul_no_fma_f32(float a, float b) {
#ifdef __CUDA_ARCH__
    return __fmul_rn(a, b);
#else
    return a * b;
#endif
}

DP_INLINE double dp_mul_no_fma_f64(double a, double b) {
#ifdef __CUDA_ARCH__
    return __dmul_rn(a, b);
#else
    return a * b;
#endif
}

#endif
