/* Integer arithmetic, host memory and notes for the trace. */
#ifndef LIBDISPATCH_KERNEL_BASE_H
#define LIBDISPATCH_KERNEL_BASE_H

#include <libdispatch/internal/thread.h>

DP_BEGIN_C

DP_INLINE int64_t dp_min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

DP_INLINE int64_t dp_max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* For a count that is not negative and a positive divisor. */
DP_INLINE int64_t dp_divide_up(int64_t count, int64_t divisor) {
    return count / divisor + (count % divisor != 0);
}

/* Tells DISPATCH_TRACE=2 which code path the running kernel has taken, such as "tiled". */
static inline void dp_note_path(const char *words) {
    if (dp_is_watching(DP_WATCH_PATHS)) dp_note_watched_path(words);
}

/* Host memory, aligned to 64 bytes and recycled by each thread. Sets the error and returns NULL on
 * failure. dp_free takes the size that was asked for, and ignores NULL. */
DP_API void *dp_alloc(size_t bytes);
DP_API void dp_free(void *memory, size_t bytes);

DP_END_C

#endif
