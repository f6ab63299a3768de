/* Handles and scopes.
 *
 * A scope is only a depth. The handles that a thread's scopes hold form one list, oldest first, so
 * those of the innermost scope are at its end. Opening a scope allocates nothing and cannot fail.
 */
#include "core/error.h"
#include "core/memory.h"
#include "core/tensor.h"

static void leave_scopes(dp_tensor *handle) {
    if (!handle->thread) return;
    if (handle->older) handle->older->newer = handle->newer;
    if (handle->newer) handle->newer->older = handle->older;
    else handle->thread->newest_handle = handle->older;
    handle->thread = NULL;
}

void dp_release(dp_tensor *tensor) {
    if (!dp_is_tensor(tensor)) return;
    dp_impl *impl = tensor->impl;
    leave_scopes(tensor);
    if (DP_UNLIKELY(tensor != &impl->first_handle)) {
        if (!tensor->is_followed) dp_free_small(tensor, sizeof *tensor);
        else if (!dp_retire_handle(tensor)) return;
    }
    dp_release_impl(impl);
}

dp_tensor *dp_ref(const dp_tensor *tensor) {
    if (!dp_is_tensor(tensor)) return (dp_tensor *)tensor;
    dp_tensor *handle = dp_expect_tensor(__func__, tensor) ? dp_alloc_small(sizeof *handle) : NULL;
    if (!handle) return NULL;
    handle->is_followed = false;
    dp_add_reference(&tensor->impl->refs);
    return dp_open_handle(handle, tensor->impl);
}

dp_tensor *dp_escape(const dp_tensor *tensor) {
    if (!dp_is_tensor(tensor)) return (dp_tensor *)tensor;
    dp_tensor *handle = dp_innermost_scope_holds(tensor) ? (dp_tensor *)tensor : dp_ref(tensor);
    if (!handle || !handle->thread) return handle;
    if (handle->depth == 1) leave_scopes(handle);
    else handle->escapes = true;
    return handle;
}

dp_tensor *dp_keep(dp_tensor *tensor) {
    if (!dp_is_tensor(tensor)) return tensor;
    leave_scopes(tensor);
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
