/* Host memory. An aligned allocation from the C library costs several times a whole small operator,
 * so each thread keeps what it frees, in lists by size. The common case is inline. */
#ifndef DP_CORE_MEMORY_H
#define DP_CORE_MEMORY_H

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
    size_t bytes; /* in the lists; other threads read it for statistics */
    dp_free_block *lists[DP_SIZE_CLASS_COUNT];
    struct dp_cache *next; /* among all threads' */
} dp_cache;

/* What one thread may keep. AddressSanitizer has to see every free. */
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define DP_CACHE_LIMIT ((size_t)0)
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) && !defined(DP_CACHE_LIMIT)
#define DP_CACHE_LIMIT ((size_t)0)
#endif
#ifndef DP_CACHE_LIMIT
#define DP_CACHE_LIMIT ((size_t)64 << 20)
#endif

static inline void *dp_cache_take(dp_cache *cache, size_t size_class, size_t bytes) {
    dp_free_block *block = cache ? cache->lists[size_class] : NULL;
    if (DP_UNLIKELY(!block)) return NULL;
    cache->lists[size_class] = block->next;
    __atomic_store_n(&cache->bytes, cache->bytes - bytes, __ATOMIC_RELAXED);
    return block;
}

static inline bool dp_cache_put(dp_cache *cache, size_t size_class, size_t bytes, void *memory) {
    if (DP_UNLIKELY(!cache || cache->bytes + bytes > DP_CACHE_LIMIT)) return false;
    dp_free_block *block = memory;
    block->next = cache->lists[size_class];
    cache->lists[size_class] = block;
    __atomic_store_n(&cache->bytes, cache->bytes + bytes, __ATOMIC_RELAXED);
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

/* Zeroed memory for records that mostly last as long as the process, and so are neither recycled
 * nor counted. Sets the error on failure. */
void *dp_alloc_record(size_t bytes);

/* Gives this thread's cache back to the C library. */
void dp_drop_cache(void);

int64_t dp_host_statistic(dp_statistic statistic);

#endif
