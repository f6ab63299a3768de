/* Handles and scopes.
 *
 * A scope is only a depth. The handles that a thread's scopes hold form one list, oldest first, so
 * those of the innermost scope are at its end. Opening a scope allocates nothing and cannot fail.
 */
#include "base/error.h"
#include "tensor/tensor.h"

static dp_tensor *new_handle(const char *caller, const dp_tensor *tensor) {
    if (!dp_expect_tensor(caller, tensor)) return NULL;
    dp_incref(&tensor->impl->refcount);
    dp_tensor *handle = dp_open_handle(tensor->impl);
    if (!handle) dp_release_impl(tensor->impl);
    return dp_result_from(caller, handle);
}

dp_tensor *dp_ref(const dp_tensor *tensor) {
    return dp_is_tensor(tensor) ? new_handle(__func__, tensor) : (dp_tensor *)tensor;
}

dp_tensor *dp_kept_ref(const dp_tensor *tensor) {
    dp_incref(&tensor->impl->refcount);
    dp_tensor *handle = dp_new_handle(tensor->impl);
    if (!handle) dp_release_impl(tensor->impl);
    return handle;
}

dp_status dp_fail_on_owner(const char *caller, const dp_tensor *handle) {
    if (handle->owner == DP_OWNED_BY_QUARANTINE)
        return dp_fail_on_released(caller, "the tensor", handle);
    return dp_fail_in(caller, DP_ERROR_ARGUMENT,
                      handle->owner == DP_OWNED_BY_LIST
                          ? "the tensor is an item of a list, which owns it; use dp_ref for a "
                            "handle of your own"
                          : "the tensor belongs to a scope of another thread or fiber; dp_keep it "
                            "there first, or use dp_ref for a handle of your own");
}

static dp_tensor *escape(const char *caller, const dp_tensor *tensor) {
    if (!dp_is_tensor(tensor)) return (dp_tensor *)tensor;
    dp_tensor *handle =
        dp_innermost_scope_holds(tensor) ? (dp_tensor *)tensor : new_handle(caller, tensor);
    if (!handle || !handle->owner) return handle;
    if (handle->depth == 1) dp_leave_scopes(handle);
    else handle->escapes = true;
    return handle;
}

dp_tensor *dp_escape(const dp_tensor *tensor) {
    return escape(__func__, tensor);
}

dp_tensor *dp_keep(dp_tensor *tensor) {
    if (!dp_is_tensor(tensor)) return tensor;
    if (!dp_may_release(tensor)) {
        dp_fail_on_owner(__func__, tensor);
        return NULL;
    }
    dp_leave_scopes(tensor);
    return tensor;
}

dp_tensor *dp_carry(dp_tensor *previous, const dp_tensor *next) {
    if (!dp_is_tensor(previous)) return escape(__func__, next);
    if (!dp_may_release(previous)) {
        dp_fail_on_owner(__func__, previous);
        return NULL;
    }
    dp_tensor *handle =
        dp_is_tensor(next) ? dp_keep(new_handle(__func__, next)) : (dp_tensor *)next;
    if (dp_is_tensor(handle) && previous->owner) {
        handle->owner = previous->owner;
        handle->depth = previous->depth;
        handle->escapes = previous->escapes;
        handle->older = previous->older;
        handle->newer = previous;
        if (handle->older) handle->older->newer = handle;
        previous->older = handle;
    }
    dp_release(previous);
    return handle;
}

dp_scope dp_scope_begin(void) {
    return dp_this_thread.scope_depth++;
}

static void end_innermost_scope(dp_thread *thread, bool is_abandoned) {
    const int32_t depth = thread->scope_depth;
    /* A deleter may release other handles, so the walk resumes only from one that it has kept. */
    dp_tensor *handle = thread->newest_handle;
    while (handle && handle->depth >= depth) {
        if (handle->escapes) {
            handle = handle->older;
            continue;
        }
        dp_tensor *kept = handle->newer;
        if (is_abandoned) dp_release_abandoned(handle);
        else dp_release(handle);
        handle = kept ? kept->older : thread->newest_handle;
    }
    for (handle = thread->newest_handle; handle && handle->depth >= depth; handle = handle->older) {
        handle->depth = depth - 1;
        handle->escapes = false;
    }
    thread->scope_depth = depth - 1;
}

void dp_scope_end(dp_scope scope) {
    dp_thread *thread = &dp_this_thread;
    while (scope >= 0 && thread->scope_depth > scope)
        end_innermost_scope(thread, thread->scope_depth > scope + 1);
}
