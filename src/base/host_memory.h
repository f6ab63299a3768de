/* Host memory. An aligned allocation from the C library costs several times a whole small operator,
 * so each thread keeps what it frees, in lists by size. The common case is inline.
 *
 * Note [The CPU's peak]
 * The bytes in use are those reserved less those in the caches. A shared count of them would cost
 * every small call two atomic updates. So a cache publishes its size only when that leaves a window
 * around what it last published. The window ends where the process would pass its peak. */
#ifndef DP_BASE_HOST_MEMORY_H
#define DP_BASE_HOST_MEMORY_H

#include <libdispatch/device.h>
#include <libdispatch/kernel/base.h>

enum {
    DP_ALIGNMENT = 64,
    DP_LARGEST_SMALL_BLOCK = 1024,     /* up to here, every multiple of 64 is a size class */
    DP_SIZE_CLASS_COUNT = 17 + 4 * 14, /* then four to each doubling, up to 16 MiB */
};

typedef struct dp_free_block {
    struct dp_free_block *next;
} dp_free_block;

typedef struct dp_cache {
    int64_t bytes;          /* in the lists; other threads read it for statistics */
    int64_t floor, ceiling; /* of the window */
    int64_t published;
    dp_free_block *lists[DP_SIZE_CLASS_COUNT];
    dp_free_block *oldest_delayed, *newest_delayed; /* these count among the bytes too */
    int delayed_count;
    struct dp_cache *next; /* in the list of all threads' caches */
} dp_cache;

/* What one thread may keep. AddressSanitizer has to see every free. */
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define DP_CACHE_LIMIT 0
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) && !defined(DP_CACHE_LIMIT)
#define DP_CACHE_LIMIT 0
#endif
#ifndef DP_CACHE_LIMIT
#define DP_CACHE_LIMIT (64 << 20)
#endif

static inline void *dp_cache_pop(dp_cache *cache, size_t size_class, size_t bytes) {
    dp_free_block *block = cache->lists[size_class];
    if (DP_UNLIKELY(!block)) return NULL;
    cache->lists[size_class] = block->next;
    __atomic_store_n(&cache->bytes, cache->bytes - (int64_t)bytes, __ATOMIC_RELAXED);
    return block;
}

static inline void dp_cache_push(dp_cache *cache, size_t size_class, size_t bytes, void *memory) {
    dp_free_block *block = memory;
    block->next = cache->lists[size_class];
    cache->lists[size_class] = block;
    __atomic_store_n(&cache->bytes, cache->bytes + (int64_t)bytes, __ATOMIC_RELAXED);
}

/* As dp_cache_pop and dp_cache_push, but these fail if the cache's size would leave its window. */

static inline void *dp_cache_take(dp_cache *cache, size_t size_class, size_t bytes) {
    if (DP_UNLIKELY(!cache || cache->bytes - (int64_t)bytes <
                                  __atomic_load_n(&cache->floor, __ATOMIC_RELAXED)))
        return NULL;
    return dp_cache_pop(cache, size_class, bytes);
}

static inline bool dp_cache_put(dp_cache *cache, size_t size_class, size_t bytes, void *memory) {
    if (DP_UNLIKELY(!cache || cache->bytes + (int64_t)bytes > cache->ceiling)) return false;
    dp_cache_push(cache, size_class, bytes, memory);
    return true;
}

/* dp_alloc and dp_free, for a size that is not 0 and is mostly small. */

static inline void *dp_alloc_small(size_t bytes) {
    const size_t size_class = (bytes + DP_ALIGNMENT - 1) / DP_ALIGNMENT;
    if (bytes > DP_LARGEST_SMALL_BLOCK) return dp_alloc(bytes);
    void *memory = dp_cache_take(dp_this_thread.cache, size_class, size_class * DP_ALIGNMENT);
    return DP_LIKELY(memory) ? memory : dp_alloc(bytes);
}

static inline void dp_free_small(void *memory, size_t bytes) {
    const size_t size_class = (bytes + DP_ALIGNMENT - 1) / DP_ALIGNMENT;
    if (bytes > DP_LARGEST_SMALL_BLOCK ||
        !dp_cache_put(dp_this_thread.cache, size_class, size_class * DP_ALIGNMENT, memory))
        dp_free(memory, bytes);
}

/* As dp_free, but only the first pointer in the memory changes until this thread has freed 1,024
 * more in this way, or its cache is emptied. `bytes` is the same in every call. */
void dp_free_after_delay(void *memory, size_t bytes);

/* Zeroed memory for records that mostly last as long as the process, and so are neither recycled
 * nor counted. Sets the error on failure. */
void *dp_alloc_record(size_t bytes);

/* The machine's memory with its swap. Linux may grant more, and then kill the process that writes
 * to it. */
double dp_machine_bytes(void);

/* Gives this thread's cache back to the C library. */
void dp_drop_cache(void);

int64_t dp_host_statistic(dp_statistic statistic);
void dp_reset_host_peaks(void);

#endif
