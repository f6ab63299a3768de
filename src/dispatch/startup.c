/* DISPATCH_OPS: a file of operators that applies to a program which knows nothing of it. */
#include "dispatch/startup.h"

#include "base/error.h"
#include "base/hooks.h"
#include "base/lock.h"
#include "base/watch.h"
#include <stdio.h>
#include <stdlib.h>

/* No caller could be told of a failure here, and to say nothing would hide a misspelt path. */
static void apply(const char *path) {
    DP_PRESERVE_ERROR;
    if (dp_hooks.load_ops(path) != DP_OK)
        fprintf(stderr, "libdispatch: DISPATCH_OPS is not applied: %s\n", dp_error_message());
}

void dp_apply_environment(void) {
    static bool has_begun, is_done;
    if (DP_LIKELY(__atomic_load_n(&is_done, __ATOMIC_ACQUIRE))) return;
    DP_LOCKED(DP_LOCK_PLUGINS);
    if (has_begun) return; /* also for a plugin that the file names, calling back */
    has_begun = true;
    dp_hooks.read_debug_settings();
    /* It runs code of the user's choosing, so a setuid program must not heed it. */
    const char *path = secure_getenv("DISPATCH_OPS");
    if (path && *path) apply(path);
    __atomic_store_n(&is_done, true, __ATOMIC_RELEASE);
}
