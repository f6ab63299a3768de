/* Ownership.
 *
 * Arguments are borrowed. Every result is a handle of its own, even where it names the same tensor
 * as an argument, and releasing it once is always right. A scope releases, at its end, the results
 * made inside it that are still held. In-place and out variants return their argument, borrowed.
 *
 * Using or releasing a handle that has been released is an error, until the thread that released it
 * has made 2,048 more handles.
 *
 * Scopes belong to a thread. Any thread may use a handle, but while it is in a scope, it is an
 * error for another thread to release or keep it. */
#ifndef LIBDISPATCH_SCOPE_H
#define LIBDISPATCH_SCOPE_H

#include <libdispatch/value.h>

DP_BEGIN_C

/* Drops a handle. NULL and DP_NONE are ignored. */
DP_API void dp_release(dp_tensor *tensor);

/* The next three pass NULL and DP_NONE through. Use the handle that they return. */

/* A new handle to the same tensor, owned like any other result. */
DP_API DP_MUST_USE dp_tensor *dp_ref(const dp_tensor *tensor);

/* Moves a handle from the innermost scope to the enclosing scope. Given a handle that the innermost
 * scope does not hold, such as an argument, it makes a new handle for the enclosing scope. */
DP_API DP_MUST_USE dp_tensor *dp_escape(const dp_tensor *tensor);

/* Takes a handle out of all scopes: it lasts until dp_release, on any thread. */
DP_API dp_tensor *dp_keep(dp_tensor *tensor);

/* Releases `previous`, and returns a new handle to `next` that is owned as `previous` was. In a
 * loop, the statement `h = dp_carry(h, step(h));` passes a tensor from one step of a loop to the
 * next, though each step has a scope. If `next` is NULL or DP_NONE, so is the result. If `previous`
 * is NULL or DP_NONE, this is dp_escape of `next`. */
DP_API DP_MUST_USE dp_tensor *dp_carry(dp_tensor *previous, const dp_tensor *next);

/* A list of tensors that an operator returns is one result, with the tag DP_TAG_OWNED_TENSORS.
 * These functions do for such a list what dp_release, dp_escape and dp_keep do for a tensor. After
 * a failure the list's `count` is -1, and these functions pass that list through. The list owns its
 * `tensors`: use dp_ref for a handle that outlives the list. An `int[]` result is owned in the same
 * way, and has the tag DP_TAG_OWNED_INTS. Any other list of tensors or ints is copied by
 * dp_escape_list, and ignored by the other two functions. */
DP_API void dp_release_list(dp_tensors list);
DP_API DP_MUST_USE dp_tensors dp_escape_list(dp_tensors list);
DP_API dp_tensors dp_keep_list(dp_tensors list);

typedef int32_t dp_scope;

/* Opens a scope. Never fails. */
DP_API dp_scope dp_scope_begin(void);

/* Ends `scope`, and any scope inside it that is still open. */
DP_API void dp_scope_end(dp_scope scope);

static inline void dp_scope_end_at(const dp_scope *scope) {
    dp_scope_end(*scope);
}

/* `DP_SCOPE;` opens a scope that lasts to the end of the block. */
#define DP_SCOPE DP_GUARD(dp_scope, dp_scope_begin(), dp_scope_end_at)

DP_END_C

#endif
