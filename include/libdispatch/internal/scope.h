/* Scopes, inline for kernels. Most kernels leave nothing in their scope but the result, and then
 * opening and ending the scope comes to a few instructions. */
#ifndef LIBDISPATCH_INTERNAL_SCOPE_H
#define LIBDISPATCH_INTERNAL_SCOPE_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

static inline void dp_end_kernel_scope(const dp_scope *scope) {
    dp_thread *thread = &dp_this_thread;
    if (thread->newest_handle && thread->newest_handle->depth > *scope) dp_scope_end(*scope);
    else if (thread->scope_depth > *scope) thread->scope_depth = *scope;
}

#undef DP_SCOPE
#define DP_SCOPE DP_GUARD(dp_scope, dp_this_thread.scope_depth++, dp_end_kernel_scope)

/* An inline dp_escape. If the result is the only handle of its scope, it moves to the enclosing
 * scope at once. */
static inline dp_tensor *dp_escape_result(const dp_tensor *result) {
    dp_thread *thread = &dp_this_thread;
    dp_tensor *newest = thread->newest_handle;
    const int32_t depth = thread->scope_depth;
    if (!newest || newest != result || newest->depth != depth || newest->escapes ||
        (newest->older && newest->older->depth == depth))
        return dp_escape(result);
    if (--newest->depth == 0) {
        newest->owner = 0;
        thread->newest_handle = NULL;
    }
    return newest;
}

DP_END_C

#endif
