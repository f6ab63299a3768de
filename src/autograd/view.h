/* Note [Views and their base]
 * A write to any view, or to the base, changes what all of them hold. So the base's grad_fn is the
 * one that counts. A recorded write through a view gives the base a CopySlices node, which routes
 * the written part of the base's gradient through the write. Every view, including the written
 * view, then has a stale grad_fn. Its history is rebased: it gets an AsStridedBackward0 node, which
 * sends its gradient to the base by its geometry alone.
 *
 * A differentiable view has `base_keys` pointing to the base's keys. A view that was made of a
 * tensor with a grad_fn, and was not recorded, is not differentiable, and points to the base's
 * `unrecorded_keys`. While the base has a grad_fn and is not a leaf, those keys are
 * DP_KEY_READ_ONLY, whose fallback refuses a write to the view while gradients are enabled.
 *
 * After detach_ of the base, a view keeps its grad_fn only until the next write, which is not
 * recorded. Then the view is rebased on a base that has no grad_fn, and passes no gradient on. */
#ifndef DP_AUTOGRAD_VIEW_H
#define DP_AUTOGRAD_VIEW_H

#include "autograd/node.h"

static inline bool dp_is_differentiable_view(const dp_impl *tensor) {
    return tensor->base && tensor->base_keys == &tensor->base->keys;
}

static inline bool dp_has_stale_grad_fn(const dp_impl *tensor) {
    if (!dp_is_differentiable_view(tensor)) return false;
    const dp_impl *base = tensor->base;
    const uint64_t known = __atomic_load_n(&tensor->grad_fn_count, __ATOMIC_ACQUIRE);
    if (base->grad_fn) return known != base->grad_fn_count;
    return known && (known != base->grad_fn_count || dp_version_of(base) != base->detached_version);
}

extern const dp_node_type dp_as_strided_node_type;

/* Replaces the stale grad_fn of a view. Several threads that read the view may call this at
 * once. */
dp_status dp_rebase_history(dp_impl *view);

/* As dp_rebase_history, for a view that has just been written, which no other thread can be
 * reading. The view then requires gradients in its own right. After a failure its grad_fn is merely
 * stale. */
dp_status dp_rebase_written_view(dp_impl *view);

/* A CopySlices node, to be the grad_fn of the base of `view` once the call that `write` records has
 * overwritten the view. */
dp_node *dp_new_copy_slices(const dp_impl *view, dp_node *write);

#endif
