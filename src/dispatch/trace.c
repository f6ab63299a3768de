/* DISPATCH_TRACE: a line on standard error for each kernel entered. */
#include "dispatch/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

bool dp_is_tracing(void) {
    static int known = -1;
    int tracing = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (DP_UNLIKELY(tracing < 0)) {
        tracing = is_set("DISPATCH_TRACE") || is_set("TORCH_SHOW_DISPATCH_TRACE");
        __atomic_store_n(&known, tracing, __ATOMIC_RELAXED);
    }
    return tracing;
}

void dp_trace_enter(const dp_op *op, dp_context context) {
    /* One call holds the stream's lock throughout, so lines from several threads do not mix. */
    fprintf(stderr, "[Dispatch] %*s%s -> DispatchKey::%s -> %s\n", 2 * dp_this_thread.trace_depth++,
            "", op->name, dp_key_name(dp_highest_key(context.keys)), context.kernel->name);
}

void dp_trace_leave(void) {
    dp_this_thread.trace_depth--;
}
