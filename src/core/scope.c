/* Handles and scopes.
 *
 * A scope is only a depth. The handles that a thread's scopes hold form one list, oldest first, so
 * those of the innermost scope are at its end. Opening a scope allocates nothing and cannot fail.
 */
#include "core/error.h"
#include "core/memory.h"
#include "core/tensor.h"

dp_tensor *dp_ref(const dp_tensor *tensor) {
    if (!dp_is_tensor(tensor)) return (dp_tensor *)tensor;
    dp_tensor *handle = dp_expect_tensor(__func__, tensor) ? dp_alloc_small(sizeof *handle) : NULL;
    if (!handle) return NULL;
    handle->is_followed = false;
    dp_add_reference(&tensor->impl->refs);
    return dp_open_handle(handle, tensor->impl);
}

dp_tensor *dp_kept_ref(const dp_tensor *tensor) {
    if (dp_is_watching(DP_WATCH_HANDLES)) return dp_keep(dp_ref(tensor));
    dp_tensor *handle = dp_alloc_small(sizeof *handle);
    if (!handle) return NULL;
    handle->impl = tensor->impl;
    handle->thread = NULL;
    handle->is_followed = false;
    dp_add_reference(&tensor->impl->refs);
    return handle;
}

dp_tensor *dp_escape(const dp_tensor *tensor) {
    if (!dp_is_tensor(tensor)) return (dp_tensor *)tensor;
    dp_tensor *handle = dp_innermost_scope_holds(tensor) ? (dp_tensor *)tensor : dp_ref(tensor);
    if (!handle || !handle->thread) return handle;
    if (handle->depth == 1) dp_leave_scopes(handle);
    else handle->escapes = true;
    return handle;
}

dp_tensor *dp_keep(dp_tensor *tensor) {
    if (!dp_is_tensor(tensor)) return tensor;
    dp_leave_scopes(tensor);
    return dp_expect_tensor(__func__, tensor) ? tensor : NULL;
}

dp_scope dp_scope_begin(void) {
    return dp_this_thread.scope_depth++;
}

static void end_innermost_scope(dp_thread *thread) {
    const int32_t depth = thread->scope_depth;
    /* A deleter may release other handles, so the walk resumes only from one that it has kept. */
    dp_tensor *handle = thread->newest_handle;
    while (handle && handle->depth >= depth) {
        if (handle->escapes) {
            handle = handle->older;
            continue;
        }
        dp_tensor *kept = handle->newer;
        dp_release(handle);
        handle = kept ? kept->older : thread->newest_handle;
    }
    for (handle = thread->newest_handle; handle && handle->depth >= depth; handle = handle->older) {
        handle->depth = depth - 1;
        handle->escapes = false;
    }
    thread->scope_depth = depth - 1;
}

void dp_scope_end(dp_scope scope) {
    while (scope >= 0 && dp_this_thread.scope_depth > scope) end_innermost_scope(&dp_this_thread);
}
