/* Segments of memory, split into blocks and merged again. Nothing here locks, or calls a backend.
 */
#ifndef DP_DEVICE_BLOCK_POOL_H
#define DP_DEVICE_BLOCK_POOL_H

#include <libdispatch/memory.h>

enum { DP_BIN_COUNT = 64, DP_LARGEST_SMALL_REQUEST = 1 << 20 };

typedef struct dp_pool dp_pool;

typedef struct dp_block {
    char *data;
    size_t bytes;
    dp_pool *pool;
    bool is_small, is_free, is_uncached;
    struct dp_block *before, *after;  /* in its segment */
    struct dp_block *previous, *next; /* in its bin, or among the waiting */
    struct dp_block *next_segment;    /* in the first block of a segment: among the heap's */
    struct dp_stream_use *uses;
    dp_allocator source; /* of its segment; zeroed for the backend */
} dp_block;

/* Free blocks, binned by the highest bit of their size. Small and large requests never share a
 * segment, so that a small tensor cannot pin a large one. */
struct dp_pool {
    dp_block *small[DP_BIN_COUNT], *large[DP_BIN_COUNT];
    dp_block *latest; /* a small block that is free, but not yet merged or in a bin */
    struct dp_heap *heap;
    dp_pool *next;                /* among the heap's */
    const struct dp_graph *graph; /* the CUDA graph whose replays use the pool's memory */
    bool is_orphan; /* its CUDA graph is destroyed, so it is freed with its last segment */
    int64_t segment_count;
};

/* Takes the small block that was returned last if it has exactly `bytes`, or else the smallest free
 * block that is large enough. NULL if there is no such block. */
dp_block *dp_take_best_fit(dp_pool *pool, size_t bytes);

/* Cuts the block down to `bytes` if the rest is worth keeping, and there is memory to note it. */
void dp_split_block(dp_block *block, size_t bytes);

void dp_return_block(dp_block *block);

/* The free blocks that are whole segments, linked by `next`. */
dp_block *dp_take_free_segments(dp_pool *pool);

#endif
