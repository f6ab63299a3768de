/* Note [Shared gradients]
 * Nodes pass gradients on without copying them, so one tensor may be waiting at several nodes, be
 * the caller's, or repeat one element. A gradient is copied only where it is shared and someone may
 * write to it: the engine as it accumulates, a hook, a custom backward function, or the caller of
 * dp_gradients. */
#ifndef DP_AUTOGRAD_EXCLUSIVE_H
#define DP_AUTOGRAD_EXCLUSIVE_H

#include "autograd/node.h"
#include <libdispatch/autograd.h>
#include <libdispatch/kernel/iter.h>
#include <libdispatch/ops.h>

/* Whether the holder of this handle may write to the gradient, and change nothing else by that. */
static inline bool dp_is_exclusive(const dp_tensor *grad) {
    const dp_impl *impl = grad->impl;
    return dp_is_unshared(grad) && !(impl->keys & DP_KEY_BIT(DP_KEY_READ_ONLY)) &&
           (impl->contiguous || !dp_may_overlap_itself(impl)) &&
           (!dp_needs_grad(grad) || dp_grad_enabled());
}

/* Puts `replacement`, which may be a failure, in the place of a kept handle. */
static inline dp_status dp_replace_kept(dp_tensor **kept, dp_tensor *replacement) {
    replacement = dp_keep(replacement);
    DP_TRY(dp_status_of(replacement));
    dp_release(*kept);
    *kept = replacement;
    return DP_OK;
}

/* Replaces a kept gradient with a copy, unless dp_is_exclusive is true of it. */
static inline dp_status dp_make_exclusive(dp_tensor **grad) {
    return dp_is_exclusive(*grad) ? DP_OK : dp_replace_kept(grad, dp_clone(*grad));
}

#endif
