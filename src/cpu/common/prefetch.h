/* Note [Prefetching]
 * The hardware prefetcher starts only once it has seen several cache lines of a page read in order,
 * and runs only while the loop is reading them. So it starts too late for short rows, and sits idle
 * while a kernel computes on data that is already in the cache. A kernel that knows which row comes
 * next prefetches that row in software. */
#ifndef DP_CPU_COMMON_PREFETCH_H
#define DP_CPU_COMMON_PREFETCH_H

#include <libdispatch/kernel/cpu.h>

enum { DP_CACHE_LINE = 64 };

/* Prefetches the cache line at `offset` bytes from `data`. The address need not be valid: a
 * prefetch never faults. */
DP_INLINE void dp_prefetch_line(const void *data, int64_t offset) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array
    __builtin_prefetch((const void *)((uintptr_t)data + (uintptr_t)offset));
}

/* The same for a few lines that are not needed soon, and are not to evict others from the L1 cache.
 */
DP_INLINE void dp_prefetch_to_l2(const void *data, int64_t offset, int lines) {
    for (int i = 0; i < lines; i++, offset += DP_CACHE_LINE) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): as above
        __builtin_prefetch((const void *)((uintptr_t)data + (uintptr_t)offset), 0, 2);
    }
}

DP_INLINE void dp_prefetch(const void *data, int64_t offset, int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += DP_CACHE_LINE)
        dp_prefetch_line(data, offset + done);
}

#endif
