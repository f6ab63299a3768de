/* Refcounts. An atomic update costs as much as the rest of a small operator, so it is skipped where
 * no other thread can be looking. */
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

static inline void dp_incref(int32_t *refcount) {
    if (DP_IS_ONLY_THREAD) ++*refcount;
    else __atomic_fetch_add(refcount, 1, __ATOMIC_RELAXED);
}

static inline bool dp_refcount_is_one(const int32_t *refcount) {
    return __atomic_load_n(refcount, __ATOMIC_ACQUIRE) == 1;
}

/* Returns true if the caller held the last reference, and so must free the object. */
static inline bool dp_decref(int32_t *refcount) {
    if (dp_refcount_is_one(refcount)) return true;
    return (DP_IS_ONLY_THREAD ? --*refcount : __atomic_sub_fetch(refcount, 1, __ATOMIC_ACQ_REL)) ==
           0;
}

#endif
