#include "device/block_pool.h"

#include <stdlib.h>

static int bin_of(size_t bytes) {
    return 63 - __builtin_clzll(bytes);
}

static dp_block **bins_of(dp_pool *pool, bool is_small) {
    return is_small ? pool->small : pool->large;
}

static void add_to_bin(dp_block *block) {
    dp_block **bin = &bins_of(block->pool, block->is_small)[bin_of(block->bytes)];
    block->is_free = true;
    block->previous = NULL;
    block->next = *bin;
    if (*bin) (*bin)->previous = block;
    *bin = block;
}

static void take_from_bin(dp_block *block) {
    block->is_free = false;
    if (block->next) block->next->previous = block->previous;
    if (block->previous) block->previous->next = block->next;
    else bins_of(block->pool, block->is_small)[bin_of(block->bytes)] = block->next;
}

static void absorb_next(dp_block *block) {
    dp_block *absorbed = block->after;
    block->bytes += absorbed->bytes;
    block->after = absorbed->after;
    if (block->after) block->after->before = block;
    free(absorbed);
}

static void merge_into_bins(dp_block *block) {
    if (block->after && block->after->is_free) {
        take_from_bin(block->after);
        absorb_next(block);
    }
    if (block->before && block->before->is_free) {
        block = block->before;
        take_from_bin(block);
        absorb_next(block);
    }
    add_to_bin(block);
}

static void settle_latest(dp_pool *pool) {
    if (pool->latest) merge_into_bins(pool->latest);
    pool->latest = NULL;
}

dp_block *dp_take_best_fit(dp_pool *pool, size_t bytes) {
    dp_block *latest = pool->latest;
    if (latest && latest->bytes == bytes) {
        pool->latest = NULL;
        return latest;
    }
    settle_latest(pool);
    dp_block **bins = bins_of(pool, bytes <= DP_LARGEST_SMALL_REQUEST);
    dp_block *best = NULL;
    for (int bin = bin_of(bytes); bin < DP_BIN_COUNT && !best; bin++) {
        for (dp_block *block = bins[bin]; block; block = block->next) {
            if (block->bytes >= bytes && (!best || block->bytes < best->bytes)) best = block;
            if (block->bytes == bytes) break;
        }
    }
    if (best) take_from_bin(best);
    return best;
}

void dp_split_block(dp_block *block, size_t bytes) {
    const size_t spare = block->bytes - bytes;
    if (block->is_small ? spare == 0 : spare <= DP_LARGEST_SMALL_REQUEST) return;
    dp_block *rest = malloc(sizeof *rest);
    if (!rest) return;
    *rest = *block;
    rest->data += bytes;
    rest->bytes = spare;
    rest->before = block;
    if (rest->after) rest->after->before = rest;
    block->bytes = bytes;
    block->after = rest;
    add_to_bin(rest);
}

/* A loop mostly asks next for the size that it has just freed, so merging is put off by one call.
 */
void dp_return_block(dp_block *block) {
    settle_latest(block->pool);
    if (block->is_small) block->pool->latest = block;
    else merge_into_bins(block);
}

dp_block *dp_take_free_segments(dp_pool *pool) {
    settle_latest(pool);
    dp_block *taken = NULL;
    for (int bin = 0; bin < 2 * DP_BIN_COUNT; bin++) {
        for (dp_block *block = bins_of(pool, bin % 2)[bin / 2], *next; block; block = next) {
            next = block->next;
            if (block->before || block->after) continue;
            take_from_bin(block);
            block->next = taken;
            taken = block;
        }
    }
    return taken;
}
