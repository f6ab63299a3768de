/* How the CPU's generated loops reduce a row; see Note [Passes].
 *
 * Every instruction set has the same DP_LANES lanes, and so adds a row's terms in the same order.
 * Floats are summed in doubles. An extremum is the greatest of unsigned keys, since the maximum of
 * integers is one instruction and loses no NaN. So every lane, and every total, starts at 0. */
#ifndef LIBDISPATCH_INTERNAL_FUSED_LANES_H
#define LIBDISPATCH_INTERNAL_FUSED_LANES_H

#include <libdispatch/internal/math.h>

enum { DP_LANES = 16 };

/* Goes before a loop over all the lanes. Under `omp simd`, Clang would unroll so short a loop
 * first, and then rebuild it from narrow vectors, or not at all. */
#ifdef __clang__
#define DP_SIMD_LANES                                                                              \
    _Pragma("clang loop vectorize(assume_safety) vectorize_width(16) unroll(disable)")
#else
#define DP_SIMD_LANES _Pragma("omp simd")
#endif

/* Goes before a loop over the columns that are left over, which is not worth more code. */
#ifdef __clang__
#define DP_SCALAR_LOOP _Pragma("clang loop vectorize(disable) unroll(disable)")
#else
#define DP_SCALAR_LOOP _Pragma("GCC unroll 1")
#endif

/* Keys are ordered as their numbers are. That of -inf is 0, so the keys of the negative NaNs wrap
 * round, and every NaN is above +inf. */
#define DP_DEFINE_KEYS(name, real, bits, whole, fraction_bits)                                     \
    DP_INLINE bits dp_key_of_##name(real number) {                                                 \
        const bits own = dp_math_bits_##name(number), sign = dp_math_bits_##name(-0.0F);           \
        const bits flipped = (bits)((whole)own >> (8 * sizeof own - 1)) | sign;                    \
        return (own ^ flipped) - (((bits)1 << (fraction_bits)) - 1);                               \
    }                                                                                              \
    DP_INLINE real dp_##name##_of_key(bits key) {                                                  \
        const bits sign = dp_math_bits_##name(-0.0F);                                              \
        key += ((bits)1 << (fraction_bits)) - 1;                                                   \
        return dp_math_real_##name(key & sign ? key ^ sign : ~key);                                \
    }

DP_DEFINE_KEYS(f32, float, uint32_t, int32_t, 23)
DP_DEFINE_KEYS(f64, double, uint64_t, int64_t, 52)
#undef DP_DEFINE_KEYS

DP_INLINE uint64_t dp_key_of_i64(int64_t number) {
    return (uint64_t)number ^ (uint64_t)INT64_MIN;
}

DP_INLINE int64_t dp_i64_of_key(uint64_t key) {
    return (int64_t)(key ^ (uint64_t)INT64_MIN);
}

DP_INLINE uint32_t dp_greater_u32(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

DP_INLINE uint64_t dp_greater_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* Defines a function that merges a term into each lane. Clang keeps the lanes in registers only as
 * a vector, and GCC only as an array, since the vector may be wider than a register. */
#ifdef __clang__
#define DP_DEFINE_MERGE(name, type, of_vectors, of_numbers)                                        \
    DP_INLINE void name(type lanes[], const type terms[]) {                                        \
        typedef type vector __attribute__((ext_vector_type(DP_LANES), aligned(sizeof(type))));     \
        const vector a = *(vector *)lanes, b = *(const vector *)terms;                             \
        *(vector *)lanes = (of_vectors);                                                           \
    }
#else
#define DP_DEFINE_MERGE(name, type, of_vectors, of_numbers)                                        \
    DP_INLINE void name(type lanes[], const type terms[]) {                                        \
        DP_SIMD_LANES for (int i = 0; i < DP_LANES; i++) {                                         \
            const type a = lanes[i], b = terms[i];                                                 \
            lanes[i] = (of_numbers);                                                               \
        }                                                                                          \
    }
#endif

DP_DEFINE_MERGE(dp_add_lanes_f64, double, a + b, a + b)
DP_DEFINE_MERGE(dp_add_lanes_u64, uint64_t, a + b, a + b)
DP_DEFINE_MERGE(dp_raise_lanes_u32, uint32_t, b ^ ((a ^ b) & (vector)(a > b)), a > b ? a : b)
DP_DEFINE_MERGE(dp_raise_lanes_u64, uint64_t, b ^ ((a ^ b) & (vector)(a > b)), a > b ? a : b)
#undef DP_DEFINE_MERGE

DP_INLINE double dp_sum_of_f64(const double *lanes) {
    double half[DP_LANES / 2], quarter[DP_LANES / 4];
#pragma omp simd
    for (int i = 0; i < DP_LANES / 2; i++) half[i] = lanes[i] + lanes[i + DP_LANES / 2];
#pragma omp simd
    for (int i = 0; i < DP_LANES / 4; i++) quarter[i] = half[i] + half[i + DP_LANES / 4];
    return (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
}

DP_INLINE uint64_t dp_sum_of_u64(const uint64_t *lanes) {
    uint64_t sum = 0;
    for (int i = 0; i < DP_LANES; i++) sum += lanes[i];
    return sum;
}

DP_INLINE uint32_t dp_greatest_of_u32(const uint32_t *lanes) {
    uint32_t key = 0;
#pragma GCC unroll 1 /* or it would be unrolled in place of being vectorised */
    for (int i = 0; i < DP_LANES; i++) key = dp_greater_u32(key, lanes[i]);
    return key;
}

DP_INLINE uint64_t dp_greatest_of_u64(const uint64_t *lanes) {
    uint64_t key = 0;
#pragma GCC unroll 1
    for (int i = 0; i < DP_LANES; i++) key = dp_greater_u64(key, lanes[i]);
    return key;
}

#endif
