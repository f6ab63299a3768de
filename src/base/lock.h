/* The library's global locks. A warm CPU call takes none, unless it draws random numbers or a
 * debugging tool is on. */
#ifndef DP_BASE_LOCK_H
#define DP_BASE_LOCK_H

#include <libdispatch/base.h>
#include <stdint.h>

/* A thread that holds one may take only those after it. */
typedef enum dp_lock {
    DP_LOCK_PLUGINS,   /* which a thread may take again, since a plugin may load another */
    DP_LOCK_RECORDING, /* over the start and the end of a profile */
    DP_LOCK_LOADER,
    DP_LOCK_REGISTRY,
    DP_LOCK_DEVICES,
    DP_LOCK_CACHES,
    DP_LOCK_GRAPH, /* over hooks, and the history of a view that is catching up with its base */
    DP_LOCK_GENERATORS,
    DP_LOCK_PROFILE,
    DP_LOCK_HANDLES,
    DP_LOCK_TRACE,
    DP_LOCK_COUNT,
} dp_lock;

dp_lock dp_take_lock(dp_lock lock);
void dp_drop_lock(const dp_lock *lock);

/* From 1, and one more in a forked child than in its parent once that has taken any lock. By it, a
 * mutex that is not among the above can tell that its holder may be gone. */
extern __attribute__((visibility("hidden"))) uint32_t dp_fork_generation;

/* Holds a lock to the end of the block. */
#define DP_LOCKED(lock) DP_GUARD(dp_lock, dp_take_lock(lock), dp_drop_lock)

#endif
