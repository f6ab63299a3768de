/* The elements of a hand-written mish, by the formula that ops.yaml gives. */
#ifndef BENCH_LIMITS_MISH_H
#define BENCH_LIMITS_MISH_H

#include <math.h>

#ifdef __CUDACC__
#define ELEMENT static __device__ inline
#else
#define ELEMENT static inline
#endif

ELEMENT float mish_of(float x) {
    const float softplus = log1pf(expf(x));
    return x * tanhf(x > 20 ? x : softplus);
}

ELEMENT float mish_gradient_of(float x, float grad) {
    const float power = expf(x), softplus = log1pf(power), sigmoid = power / (1 + power);
    const float gate = tanhf(x > 20 ? x : softplus);
    return grad * (gate + x * (1 - gate * gate) * (x > 20 ? 1 : sigmoid));
}

#endif
