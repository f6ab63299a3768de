#ifndef DP_CORE_AUTOCAST_H
#define DP_CORE_AUTOCAST_H

#include <libdispatch/autocast.h>
#include <libdispatch/kernel/base.h>

/* Switches it off by excluding its key, which the caller restores. A host that includes the key for
 * kernels of its own, and has set no dtype, keeps it. */
static inline void dp_pause_autocast(void) {
    if (DP_UNLIKELY(dp_this_thread.autocast))
        dp_this_thread.excluded |= DP_KEY_BIT(DP_KEY_AUTOCAST);
}

/* Fails for what dp_autocast_dtype gives after a wrong dp_autocast_begin. */
dp_status dp_check_autocast(dp_dtype dtype);

#endif
