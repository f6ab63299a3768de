/* The library's global locks. A warm CPU call takes none, unless it draws random numbers or a
 * debugging tool is on. */
#ifndef DP_BASE_LOCK_H
#define DP_BASE_LOCK_H

#include <libdispatch/base.h>
#include <stdint.h>

/* A thread that holds a lock may take only the locks that come after it here. */
typedef enum dp_lock {
    DP_LOCK_PLUGINS,   /* recursive, because a plugin may load another plugin */
    DP_LOCK_RECORDING, /* over the start and the end of a profile */
    DP_LOCK_LOADER,
    DP_LOCK_REGISTRY,
    DP_LOCK_DEVICES,
    DP_LOCK_CACHES,
    DP_LOCK_AUTOGRAD, /* over gradient hooks, and over a view's grad_fn while it is rebased */
    DP_LOCK_GENERATORS,
    DP_LOCK_PROFILE,
    DP_LOCK_HANDLES,
    DP_LOCK_TRACE,
    DP_LOCK_UNWINDER,
    DP_LOCK_COUNT,
} dp_lock;

dp_lock dp_take_lock(dp_lock lock);
void dp_drop_lock(const dp_lock *lock);

/* Starts at 1. A forked child has one more than its parent, once the parent has taken any of these
 * locks. The owner of another mutex uses it to tell that the thread which held that mutex may be
 * gone. */
extern __attribute__((visibility("hidden"))) uint32_t dp_fork_generation;

/* Holds a lock to the end of the block. */
#define DP_LOCKED(lock) DP_GUARD(dp_lock, dp_take_lock(lock), dp_drop_lock)

#endif
