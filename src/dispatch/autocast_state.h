#ifndef DP_DISPATCH_AUTOCAST_STATE_H
#define DP_DISPATCH_AUTOCAST_STATE_H

#include <libdispatch/autocast.h>
#include <libdispatch/dispatch.h>
#include <libdispatch/kernel/base.h>

/* The keys to exclude in order to switch autocast off. A host that includes the key for kernels of
 * its own, and has set no dtype, keeps it. */
static inline dp_keys dp_autocast_keys(void) {
    return dp_this_thread.autocast ? DP_KEY_BIT(DP_KEY_AUTOCAST) : 0;
}

/* Fails for what dp_autocast_dtype gives after a wrong dp_autocast_begin. */
dp_status dp_check_autocast(dp_dtype dtype);

#endif
