#include "base/host_memory.h"

#include "base/lock.h"
#include "base/thread.h"
#include <libdispatch/kernel/error.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

static const size_t HUGE_PAGE_BYTES = (size_t)2 << 20;

enum { HALF_WINDOW = 64 << 10, MOST_DELAYED = 1024 };

static int64_t stats[DP_PEAK_BYTES_RESERVED + 1]; /* the bytes in use are as published */
static dp_cache *all_caches;                      /* under DP_LOCK_CACHES */

typedef struct size_class {
    size_t index; /* DP_SIZE_CLASS_COUNT for what is too large to keep */
    size_t bytes;
} size_class;

static size_class class_of(size_t bytes) {
    if (bytes <= DP_LARGEST_SMALL_BLOCK) {
        const size_t index = bytes ? (bytes + DP_ALIGNMENT - 1) / DP_ALIGNMENT : 1;
        return (size_class){index, index * DP_ALIGNMENT};
    }
    const size_t power = (size_t)(63 - __builtin_clzll(bytes - 1));
    const size_t quarters = ((bytes - 1) >> (power - 2)) + 1; /* 5 to 8 */
    const size_t index = 17 + 4 * (power - 10) + (quarters - 5);
    if (index >= DP_SIZE_CLASS_COUNT) return (size_class){DP_SIZE_CLASS_COUNT, bytes};
    return (size_class){index, quarters << (power - 2)};
}

static int64_t add(dp_statistic statistic, int64_t amount) {
    return __atomic_add_fetch(&stats[statistic], amount, __ATOMIC_RELAXED);
}

/* Returns the peak. */
static int64_t raise_peak(dp_statistic statistic, int64_t bytes) {
    int64_t peak = __atomic_load_n(&stats[statistic], __ATOMIC_RELAXED);
    while (bytes > peak && !__atomic_compare_exchange_n(&stats[statistic], &peak, bytes, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    return dp_max_i64(peak, bytes);
}

/* Counts a change in what is reserved, and what has passed through `cache`, which may be NULL; see
 * Note [The CPU's peak]. */
static void publish(dp_cache *cache, int64_t newly_reserved) {
    if (newly_reserved) raise_peak(DP_PEAK_BYTES_RESERVED, add(DP_BYTES_RESERVED, newly_reserved));
    const int64_t newly_cached = cache ? cache->bytes - cache->published : 0;
    const int64_t in_use = add(DP_BYTES_IN_USE, newly_reserved - newly_cached);
    const int64_t headroom = raise_peak(DP_PEAK_BYTES_IN_USE, in_use) - in_use;
    if (!cache) return;
    cache->published = cache->bytes;
    __atomic_store_n(&cache->floor, cache->bytes - dp_min_i64(headroom, HALF_WINDOW),
                     __ATOMIC_RELAXED);
    cache->ceiling = dp_min_i64(cache->bytes + HALF_WINDOW, DP_CACHE_LIMIT);
}

/* Returns the number of blocks that it freed. */
static int64_t free_all(dp_free_block **list) {
    int64_t count = 0;
    for (dp_free_block *block; (block = *list); count++) {
        *list = block->next;
        free(block);
    }
    return count;
}

static void empty(dp_cache *cache) {
    int64_t count = free_all(&cache->oldest_delayed);
    cache->delayed_count = 0;
    for (int index = 0; index < DP_SIZE_CLASS_COUNT; index++)
        count += free_all(&cache->lists[index]);
    add(DP_SYSTEM_FREES, count);
    publish(cache, -__atomic_exchange_n(&cache->bytes, 0, __ATOMIC_RELAXED));
}

/* NULL if there is no memory for a cache, and then the thread goes without a cache. */
static dp_cache *this_threads_cache(void) {
    if (dp_this_thread.cache || !dp_clean_up_at_thread_exit()) return dp_this_thread.cache;
    dp_cache *cache = calloc(1, sizeof *cache);
    if (!cache) return NULL;
    DP_LOCKED(DP_LOCK_CACHES);
    cache->next = all_caches;
    all_caches = dp_this_thread.cache = cache;
    return cache;
}

void dp_drop_cache(void) {
    dp_cache *cache = dp_this_thread.cache;
    if (!cache) return;
    DP_LOCKED(DP_LOCK_CACHES);
    dp_cache **link = &all_caches;
    while (*link != cache) link = &(*link)->next;
    *link = cache->next;
    empty(cache);
    free(cache);
    dp_this_thread.cache = NULL;
}

static void *fail_to_allocate(size_t bytes) {
    return DP_FAIL_NULL(DP_ERROR_MEMORY, "out of host memory: cannot allocate %zu bytes", bytes);
}

double dp_machine_bytes(void) {
    struct sysinfo machine;
    if (sysinfo(&machine) != 0) return INFINITY;
    return (double)(machine.totalram + machine.totalswap) * machine.mem_unit;
}

/* Touching fresh memory costs a fault for each page, which is most of a large operator's time
 * unless the pages are huge. Linux may give those only to whoever asks. */
static void *allocate_from_system(size_t bytes) {
    const bool is_huge = bytes >= 2 * HUGE_PAGE_BYTES;
    if (is_huge && (double)bytes > dp_machine_bytes()) return NULL;
    void *memory;
    if (posix_memalign(&memory, is_huge ? HUGE_PAGE_BYTES : DP_ALIGNMENT, bytes) != 0) return NULL;
    if (is_huge) madvise(memory, bytes - bytes % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return memory;
}

void *dp_alloc(size_t bytes) {
    const size_class size = class_of(bytes);
    void *memory = NULL;
    if (size.index < DP_SIZE_CLASS_COUNT)
        memory = dp_cache_take(dp_this_thread.cache, size.index, size.bytes);
    if (memory) return memory;

    dp_cache *cache = this_threads_cache();
    if (cache && size.index < DP_SIZE_CLASS_COUNT &&
        (memory = dp_cache_pop(cache, size.index, size.bytes))) {
        publish(cache, 0);
        return memory;
    }
    while (!(memory = allocate_from_system(DP_CACHE_LIMIT > 0 ? size.bytes : bytes))) {
        if (!cache || !cache->bytes) return fail_to_allocate(bytes);
        empty(cache);
    }
    add(DP_SYSTEM_ALLOCATIONS, 1);
    publish(cache, (int64_t)size.bytes);
    return memory;
}

void dp_free(void *memory, size_t bytes) {
    if (!memory) return;
    const size_class size = class_of(bytes);
    dp_cache *cache = size.index < DP_SIZE_CLASS_COUNT ? this_threads_cache() : NULL;
    if (cache && dp_cache_put(cache, size.index, size.bytes, memory)) return;
    if (cache && cache->bytes + (int64_t)size.bytes <= DP_CACHE_LIMIT) {
        dp_cache_push(cache, size.index, size.bytes, memory);
        publish(cache, 0);
        return;
    }
    /* A full cache starts afresh, so that sizes no longer in use do not keep their place. */
    if (cache && cache->bytes) empty(cache);
    free(memory);
    add(DP_SYSTEM_FREES, 1);
    publish(dp_this_thread.cache, -(int64_t)size.bytes);
}

void dp_free_after_delay(void *memory, size_t bytes) {
    const size_class size = class_of(bytes);
    dp_cache *cache = DP_CACHE_LIMIT > 0 ? this_threads_cache() : NULL;
    if (cache && cache->delayed_count == MOST_DELAYED) {
        dp_free_block *expired = cache->oldest_delayed;
        cache->oldest_delayed = expired->next;
        cache->delayed_count--;
        __atomic_store_n(&cache->bytes, cache->bytes - (int64_t)size.bytes, __ATOMIC_RELAXED);
        dp_free(expired, bytes);
    }
    if (!cache) {
        dp_free(memory, bytes);
        return;
    }
    dp_free_block *block = memory;
    block->next = NULL;
    *(cache->delayed_count++ ? &cache->newest_delayed->next : &cache->oldest_delayed) = block;
    cache->newest_delayed = block;
    __atomic_store_n(&cache->bytes, cache->bytes + (int64_t)size.bytes, __ATOMIC_RELAXED);
    if (cache->bytes > cache->ceiling) publish(cache, 0);
}

void *dp_alloc_record(size_t bytes) {
    void *record = calloc(1, bytes);
    return record ? record : fail_to_allocate(bytes);
}

/* Needs DP_LOCK_CACHES. */
static int64_t bytes_in_use(void) {
    int64_t bytes = __atomic_load_n(&stats[DP_BYTES_RESERVED], __ATOMIC_RELAXED);
    for (const dp_cache *cache = all_caches; cache; cache = cache->next)
        bytes -= __atomic_load_n(&cache->bytes, __ATOMIC_RELAXED);
    return bytes;
}

int64_t dp_host_statistic(dp_statistic statistic) {
    if (statistic != DP_BYTES_IN_USE && statistic != DP_PEAK_BYTES_IN_USE)
        return __atomic_load_n(&stats[statistic], __ATOMIC_RELAXED);
    DP_LOCKED(DP_LOCK_CACHES);
    return statistic == DP_BYTES_IN_USE ? bytes_in_use() : raise_peak(statistic, bytes_in_use());
}

void dp_reset_host_peaks(void) {
    DP_LOCKED(DP_LOCK_CACHES);
    __atomic_store_n(&stats[DP_PEAK_BYTES_IN_USE], bytes_in_use(), __ATOMIC_RELAXED);
    __atomic_store_n(&stats[DP_PEAK_BYTES_RESERVED], dp_host_statistic(DP_BYTES_RESERVED),
                     __ATOMIC_RELAXED);
    for (dp_cache *cache = all_caches; cache; cache = cache->next)
        __atomic_store_n(&cache->floor, INT64_MAX, __ATOMIC_RELAXED);
}
