#include "core/memory.h"

#include "core/lock.h"
#include "core/thread.h"
#include <libdispatch/kernel/error.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

static const size_t HUGE_PAGE_BYTES = (size_t)2 << 20;

static int64_t reserved_bytes, system_allocations;
static dp_cache *all_caches; /* under DP_LOCK_CACHES */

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

static void free_to_system(void *memory, size_t bytes) {
    free(memory);
    __atomic_fetch_sub(&reserved_bytes, (int64_t)bytes, __ATOMIC_RELAXED);
}

static void empty(dp_cache *cache) {
    for (int index = 0; index < DP_SIZE_CLASS_COUNT; index++) {
        while (cache->lists[index]) {
            dp_free_block *block = cache->lists[index];
            cache->lists[index] = block->next;
            free(block);
        }
    }
    __atomic_fetch_sub(&reserved_bytes, (int64_t)cache->bytes, __ATOMIC_RELAXED);
    __atomic_store_n(&cache->bytes, 0, __ATOMIC_RELAXED);
}

/* NULL if there is no memory for one, and then the thread goes without. */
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

/* Linux may grant more than that, and then kill the process that writes to it. */
static bool fits_the_machine(size_t bytes) {
    struct sysinfo machine;
    return sysinfo(&machine) != 0 ||
           bytes / machine.mem_unit <= machine.totalram + machine.totalswap;
}

/* Touching fresh memory costs a fault for each page, which is most of a large operator's time
 * unless the pages are huge. Linux may give those only to whoever asks. */
static void *allocate_from_system(size_t bytes) {
    const bool is_huge = bytes >= 2 * HUGE_PAGE_BYTES;
    if (is_huge && !fits_the_machine(bytes)) return NULL;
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
    while (!(memory = allocate_from_system(DP_CACHE_LIMIT ? size.bytes : bytes))) {
        if (!cache || !cache->bytes) return fail_to_allocate(bytes);
        empty(cache);
    }
    __atomic_fetch_add(&reserved_bytes, (int64_t)size.bytes, __ATOMIC_RELAXED);
    __atomic_fetch_add(&system_allocations, 1, __ATOMIC_RELAXED);
    return memory;
}

void dp_free(void *memory, size_t bytes) {
    if (!memory) return;
    const size_class size = class_of(bytes);
    dp_cache *cache = size.index < DP_SIZE_CLASS_COUNT ? this_threads_cache() : NULL;
    if (cache && dp_cache_put(cache, size.index, size.bytes, memory)) return;
    /* A full cache starts afresh, so that sizes no longer in use do not keep their place. */
    if (cache && cache->bytes) empty(cache);
    free_to_system(memory, size.bytes);
}

void *dp_alloc_record(size_t bytes) {
    void *record = calloc(1, bytes);
    return record ? record : fail_to_allocate(bytes);
}

int64_t dp_host_statistic(dp_statistic statistic) {
    if (statistic == DP_SYSTEM_ALLOCATIONS)
        return __atomic_load_n(&system_allocations, __ATOMIC_RELAXED);
    DP_LOCKED(DP_LOCK_CACHES);
    int64_t bytes = __atomic_load_n(&reserved_bytes, __ATOMIC_RELAXED);
    if (statistic == DP_BYTES_IN_USE)
        for (const dp_cache *cache = all_caches; cache; cache = cache->next)
            bytes -= (int64_t)__atomic_load_n(&cache->bytes, __ATOMIC_RELAXED);
    return bytes;
}
