/* Philox 4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3"
 * (2011). It enciphers a counter, so any block of a stream is as cheap to reach as the next
 * block. */
#ifndef LIBDISPATCH_INTERNAL_PHILOX_H
#define LIBDISPATCH_INTERNAL_PHILOX_H

#include <libdispatch/kernel/base.h>

typedef struct dp_philox_block {
    uint32_t a, b, c, d;
} dp_philox_block;

DP_INLINE dp_philox_block dp_philox(dp_philox_block block, uint64_t key) {
    uint32_t low = (uint32_t)key, high = (uint32_t)(key >> 32);
#ifndef __CUDACC__
#pragma GCC unroll 10 /* or else a loop around this is not vectorised */
#endif
    for (int round = 0; round < 10; round++) {
        const uint64_t first = (uint64_t)0xD2511F53 * block.a,
                       second = (uint64_t)0xCD9E8D57 * block.c;
        block.a = (uint32_t)(second >> 32) ^ block.b ^ low;
        block.b = (uint32_t)second;
        block.c = (uint32_t)(first >> 32) ^ block.d ^ high;
        block.d = (uint32_t)first;
        low += 0x9E3779B9;
        high += 0xBB67AE85;
    }
    return block;
}

/* The block at a position of a generator's stream. */
DP_INLINE dp_philox_block dp_philox_at(uint64_t seed, uint64_t position) {
    const dp_philox_block counter = {(uint32_t)position, (uint32_t)(position >> 32), 0, 0};
    return dp_philox(counter, seed);
}

/* The next two functions give a fraction from 0 to below 1, with as many of the leading bits as the
 * type holds. Signed integers convert in one instruction on every processor. */

DP_INLINE float dp_fraction_f32(uint32_t word) {
    return (float)(int32_t)(word >> 8) * 0x1p-24F;
}

DP_INLINE double dp_fraction_f64(uint32_t high, uint32_t low) {
    return (double)(int32_t)(high >> 1) * 0x1p-31 + (double)(int32_t)(low >> 10) * 0x1p-53;
}

#endif
