/* Reference counts. An atomic update costs as much as the rest of a small operator, so it is
 * skipped where no other thread can be looking. */
#ifndef DP_BASE_REFCOUNT_H
#define DP_BASE_REFCOUNT_H

#include <stdbool.h>
#include <stdint.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define DP_IS_ONLY_THREAD __libc_single_threaded
#else
#define DP_IS_ONLY_THREAD false
#endif

static inline void dp_add_reference(int32_t *refs) {
    if (DP_IS_ONLY_THREAD) ++*refs;
    else __atomic_fetch_add(refs, 1, __ATOMIC_RELAXED);
}

static inline bool dp_is_only_reference(const int32_t *refs) {
    return __atomic_load_n(refs, __ATOMIC_ACQUIRE) == 1;
}

/* Whether that was the last one. */
static inline bool dp_drop_reference(int32_t *refs) {
    if (dp_is_only_reference(refs)) return true;
    return (DP_IS_ONLY_THREAD ? --*refs : __atomic_sub_fetch(refs, 1, __ATOMIC_ACQ_REL)) == 0;
}

#endif
