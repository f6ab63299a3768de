/* Which weights attention's dropout keeps.
 *
 * Note [Attention's dropout]
 * Each query draws one 64-bit seed from the generator, and a hash of that seed and a key's index
 * decides for that key. So backward needs only the seeds, every device agrees, and a kernel may
 * visit the weights in any order. A block of Philox for each weight would cost more than the rest
 * of attention does. */
#ifndef DP_OPS_ATTENTION_DROPOUT_H
#define DP_OPS_ATTENTION_DROPOUT_H

#include <libdispatch/kernel/base.h>

/* Odd multipliers that spread each bit over the higher ones. */
#define DP_HASH_STEP 0x9E3779B9U
#define DP_HASH_FIRST 0x21F0AAADU
#define DP_HASH_SECOND 0x735A2D97U
enum { DP_HASH_SHIFT = 15 };

/* `low` and `high` are the halves of the seed. blocks.c has the same hash in operators. */
DP_INLINE uint32_t dp_dropout_hash(uint32_t low, uint32_t high, uint32_t key) {
    uint32_t bits = key * DP_HASH_STEP + low;
    bits = (bits ^ bits >> DP_HASH_SHIFT) * DP_HASH_FIRST;
    return (bits ^ bits >> DP_HASH_SHIFT ^ high) * DP_HASH_SECOND;
}

/* A weight is kept if its hash is at least this. */
static inline uint32_t dp_dropout_threshold(double p) {
    return (uint32_t)(p * UINT32_MAX);
}

static inline double dp_dropout_scale(double p) {
    return p == 1 ? 0 : 1 / (1 - p);
}

#endif
