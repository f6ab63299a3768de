/* Random numbers, for any backend.
 *
 * Note [Random sampling]
 * A job fills a contiguous tensor from consecutive Philox blocks of a generator's stream. A block
 * gives a fixed number of samples, and no sample is ever rejected. So element i comes from a block
 * that i alone decides, whichever thread computes it. The arithmetic is all here, and each backend
 * compiles it. */
#ifndef DP_OPS_RANDOM_DISTRIBUTIONS_H
#define DP_OPS_RANDOM_DISTRIBUTIONS_H

#include "ops/common/no_fma.h"
#include <libdispatch/internal/philox.h>
#include <libdispatch/kernel/tensor.h>
#include <libdispatch/random.h>
#include <math.h>

/* The CPU's functions leave out FMA, so that a seed gives the same samples on every processor. */
#ifdef __CUDACC__
#define DP_SAMPLE_MATH_F32(name, x) name##f(x)
#define DP_SAMPLE_MATH_F64(name, x) name(x)
#else
#include <libdispatch/internal/math.h>
#define DP_SAMPLE_MATH_F32(name, x) dp_math_##name##_f32(x, DP_MATH_SMALL_ANGLES)
#define DP_SAMPLE_MATH_F64(name, x) dp_math_##name##_f64(x, DP_MATH_SMALL_ANGLES)
#endif

DP_BEGIN_C

typedef enum dp_distribution {
    DP_UNIFORM_F32, /* for the 16-bit floats too */
    DP_UNIFORM_F64,
    DP_NORMAL_F32, /* for the 16-bit floats too */
    DP_NORMAL_F64,
    DP_EXPONENTIAL_F32, /* for the 16-bit floats too */
    DP_EXPONENTIAL_F64,
    DP_BERNOULLI, /* into bools */
    DP_INTEGERS,
} dp_distribution;

typedef struct dp_random_job {
    const dp_impl *output; /* contiguous, and not empty; only the host may read this */
    dp_distribution distribution;
    dp_random_state start;
    /* In a CUDA graph capture, the state on the device that `start` counts from. */
    const dp_random_state *origin;
    dp_number base, scale; /* a sample is `base + scale * x`, for a standard x */
    /* The tensor's dtype holds both bounds, so a rounded sample stays between them. */
    dp_number min_value, max_value;
} dp_random_job;

/* The compute type of a distribution's samples and parameters. */
DP_INLINE dp_dtype dp_sample_dtype(dp_distribution distribution) {
    if (distribution == DP_INTEGERS) return DP_I64;
    const bool is_wide = distribution == DP_UNIFORM_F64 || distribution == DP_NORMAL_F64 ||
                         distribution == DP_EXPONENTIAL_F64;
    return is_wide ? DP_F64 : DP_F32;
}

DP_INLINE int64_t dp_samples_per_block(dp_distribution distribution) {
    return distribution == DP_INTEGERS ? 1 : 16 / dp_element_size(dp_sample_dtype(distribution));
}

DP_INLINE dp_philox_block dp_philox_block_at(const dp_random_job *job, int64_t index) {
    dp_random_state start = job->start;
#ifdef __CUDA_ARCH__
    if (job->origin) start = {job->origin->seed, job->origin->offset + start.offset};
#endif
    return dp_philox_at(start.seed, start.offset + (uint64_t)index);
}

DP_INLINE float dp_uniform_f32(const dp_random_job *job, uint32_t word) {
    const float number = job->base.f32 + dp_mul_no_fma_f32(job->scale.f32, dp_fraction_f32(word));
    const float raised = number < job->min_value.f32 ? job->min_value.f32 : number;
    return raised > job->max_value.f32 ? job->max_value.f32 : raised;
}

DP_INLINE double dp_uniform_f64(const dp_random_job *job, uint32_t high, uint32_t low) {
    const double number =
        job->base.f64 + dp_mul_no_fma_f64(job->scale.f64, dp_fraction_f64(high, low));
    return number > job->max_value.f64 ? job->max_value.f64 : number;
}

/* The Box-Muller transform. The second sample uses a cosine too, since a compiler joins a sine and
 * a cosine of one angle into a sincos call, which it cannot vectorise. */

DP_INLINE void dp_normals_f32(const dp_random_job *job, uint32_t first, uint32_t second,
                              float *pair) {
    /* Small floats are dense, so 31 bits carry the tails out to 6.6 standard deviations. */
    const float above_zero = ((float)(int32_t)(first >> 1) + 0.5F) * 0x1p-31F;
    const float radius = job->scale.f32 * sqrtf(-2 * DP_SAMPLE_MATH_F32(log, above_zero));
    const float half_turns = 2 * dp_fraction_f32(second) - 1;
    pair[0] = job->base.f32 + radius * DP_SAMPLE_MATH_F32(cos, (float)M_PI * half_turns);
    pair[1] = job->base.f32 + radius * DP_SAMPLE_MATH_F32(cos, (float)M_PI * (half_turns - 0.5F));
}

DP_INLINE void dp_normals_f64(const dp_random_job *job, dp_philox_block bits, double *pair) {
    const double radius =
        job->scale.f64 * sqrt(-2 * DP_SAMPLE_MATH_F64(log, 1 - dp_fraction_f64(bits.a, bits.b)));
    const double half_turns = 2 * dp_fraction_f64(bits.c, bits.d) - 1;
    pair[0] = job->base.f64 + radius * DP_SAMPLE_MATH_F64(cos, M_PI * half_turns);
    pair[1] = job->base.f64 + radius * DP_SAMPLE_MATH_F64(cos, M_PI * (half_turns - 0.5));
}

/* The inverse of the distribution function. One bit chooses a tail, and the other 31 give that
 * tail's probability, as a small float. So samples near 0 are as fine as the large ones are far. */
DP_INLINE float dp_exponential_f32(const dp_random_job *job, uint32_t word) {
    const float tail = ((float)(int32_t)(word >> 1) + 0.5F) * 0x1p-32F;
    const float upper = DP_SAMPLE_MATH_F32(log, tail), lower = DP_SAMPLE_MATH_F32(log1p, -tail);
    const float number = job->scale.f32 * -(word & 1 ? upper : lower);
    return number > job->min_value.f32 ? number : job->min_value.f32;
}

DP_INLINE double dp_exponential_f64(const dp_random_job *job, uint32_t high, uint32_t low) {
    const double number = job->scale.f64 * -DP_SAMPLE_MATH_F64(log1p, -dp_fraction_f64(high, low));
    return number > job->min_value.f64 ? number : job->min_value.f64;
}

DP_INLINE float dp_bernoulli_f32(const dp_random_job *job, uint32_t word) {
    return dp_fraction_f32(word) < job->scale.f32 ? 1.0F : 0.0F;
}

/* The range times a fraction of all 128 bits. The probabilities of two integers differ by less than
 * one part in 2^64. With a fraction of 64 bits, one probability could be twice the other. */
DP_INLINE int64_t dp_integer_i64(const dp_random_job *job, dp_philox_block bits) {
    const __uint128_t range = (uint64_t)job->scale.i64;
    const uint64_t high = (uint64_t)bits.a << 32 | bits.b, low = (uint64_t)bits.c << 32 | bits.d;
    const uint64_t steps = (uint64_t)((range * high + (range * low >> 64)) >> 64);
    const int64_t number = (int64_t)((uint64_t)job->base.i64 + steps);
    return dp_min_i64(dp_max_i64(number, job->min_value.i64), job->max_value.i64);
}

/* Computes the samples of one Philox block. `distribution` is the job's distribution, as a
 * constant. */
DP_INLINE void dp_sample_block(const dp_random_job *job, dp_distribution distribution,
                               int64_t index, void *samples) {
    const dp_philox_block bits = dp_philox_block_at(job, index);
    float *floats = (float *)samples;
    double *doubles = (double *)samples;
    switch (distribution) {
    case DP_UNIFORM_F32:
        floats[0] = dp_uniform_f32(job, bits.a);
        floats[1] = dp_uniform_f32(job, bits.b);
        floats[2] = dp_uniform_f32(job, bits.c);
        floats[3] = dp_uniform_f32(job, bits.d);
        break;
    case DP_UNIFORM_F64:
        doubles[0] = dp_uniform_f64(job, bits.a, bits.b);
        doubles[1] = dp_uniform_f64(job, bits.c, bits.d);
        break;
    case DP_NORMAL_F32:
        dp_normals_f32(job, bits.a, bits.b, floats);
        dp_normals_f32(job, bits.c, bits.d, floats + 2);
        break;
    case DP_NORMAL_F64: dp_normals_f64(job, bits, doubles); break;
    case DP_EXPONENTIAL_F32:
        floats[0] = dp_exponential_f32(job, bits.a);
        floats[1] = dp_exponential_f32(job, bits.b);
        floats[2] = dp_exponential_f32(job, bits.c);
        floats[3] = dp_exponential_f32(job, bits.d);
        break;
    case DP_EXPONENTIAL_F64:
        doubles[0] = dp_exponential_f64(job, bits.a, bits.b);
        doubles[1] = dp_exponential_f64(job, bits.c, bits.d);
        break;
    case DP_BERNOULLI:
        floats[0] = dp_bernoulli_f32(job, bits.a);
        floats[1] = dp_bernoulli_f32(job, bits.b);
        floats[2] = dp_bernoulli_f32(job, bits.c);
        floats[3] = dp_bernoulli_f32(job, bits.d);
        break;
    case DP_INTEGERS: *(int64_t *)samples = dp_integer_i64(job, bits); break;
    }
}

DP_END_C

#endif
