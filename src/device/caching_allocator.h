/* The caching allocator, written against the device interface. It is the counterpart of PyTorch's
 * CUDACachingAllocator.
 *
 * Asking a driver for memory is slow and giving it back waits for the device. So segments are kept.
 * Each belongs to the pool of the stream that first asked for it: a freed block can be reused there
 * at once, since the new work queues up behind the old. A block that other streams have used waits
 * for an event on each. Pinned memory is a heap whose one pool belongs to no stream. */
#ifndef DP_DEVICE_CACHING_ALLOCATOR_H
#define DP_DEVICE_CACHING_ALLOCATOR_H

#include "device/block_pool.h"
#include <libdispatch/device.h>
#include <pthread.h>

typedef struct dp_device_state dp_device_state;

enum { DP_STATISTIC_COUNT = DP_ALLOCATION_RETRIES + 1 };

/* The mutex guards its pools and their blocks too. */
typedef struct dp_heap {
    pthread_mutex_t mutex;
    dp_device_state *state; /* for pinned memory, the first device of its backend */
    bool is_pinned;
    bool is_abandoned; /* in a forked child: some thread of the parent was halfway through it */
    dp_pool *pools;
    dp_block *segments; /* the first block of each, if it is pinned */
    dp_block *waiting;  /* freed, but still in use on another stream; newest first */
    dp_allocator source;
    int64_t limit, stats[DP_STATISTIC_COUNT];
    struct dp_heap *next; /* in the list of all heaps */
} dp_heap;

static inline void dp_unlock_heap(dp_heap *const *heap) {
    pthread_mutex_unlock(&(*heap)->mutex);
}

#define DP_LOCK_HEAP(heap)                                                                         \
    __attribute__((cleanup(dp_unlock_heap))) dp_heap *const locked_heap = (heap);                  \
    pthread_mutex_lock(&locked_heap->mutex)

/* These take zeroed memory. A heap lasts as long as the process. */
void dp_init_heap(dp_heap *heap, dp_device_state *state, bool is_pinned);
void dp_add_pool(dp_heap *heap, dp_pool *pool);

/* Adds the pool of a CUDA graph that has been destroyed. The pool is freed with its last
 * segment. */
void dp_add_orphan(dp_pool *pool);

/* `requested`, in bytes, is not 0. NULL on failure. */
dp_block *dp_allocate_block(dp_pool *pool, size_t requested);
void dp_release_block(dp_block *block);

/* Once freed, the block is not reused before the work then on `stream` has run. */
dp_status dp_record_use(dp_block *block, dp_stream *stream);

/* With `only_orphans`, the streams keep their caches. */
dp_status dp_empty_heap(dp_heap *heap, bool only_orphans);

#endif
