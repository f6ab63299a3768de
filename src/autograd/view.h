/* Note [Views and their base]
 * A write to any view, or to the base, changes what all of them hold. So the base's history is the
 * one that counts. A recorded write through a view gives the base a new node, which routes the
 * written part of its gradient through the write. Every view, that one too, then finds that the
 * base's history is not the one it knew, and sends its gradient to the base by its geometry alone.
 *
 * A view that follows its base's history has `base_keys` pointing to the base's keys. One that was
 * made of a tensor with a history, and not recorded, does not follow, and points to the base's
 * `unrecorded_keys`. While the base's history is not a leaf's, those are DP_KEY_READ_ONLY, whose
 * kernel refuses a write to the view while recording.
 *
 * After detach_ of the base a view keeps its history only until the next write, which is not
 * recorded. Then it catches up with a base that has none, and passes no gradient on. */
#ifndef DP_AUTOGRAD_VIEW_H
#define DP_AUTOGRAD_VIEW_H

#include "autograd/node.h"

static inline bool dp_follows_base(const dp_impl *tensor) {
    return tensor->base && tensor->base_keys == &tensor->base->keys;
}

static inline bool dp_is_behind_base(const dp_impl *tensor) {
    if (!dp_follows_base(tensor)) return false;
    const dp_impl *base = tensor->base;
    const uint64_t known = __atomic_load_n(&tensor->history_count, __ATOMIC_ACQUIRE);
    if (base->history) return known != base->history_count;
    return known && (known != base->history_count || dp_version_of(base) != base->detached_version);
}

extern const dp_node_type dp_view_node_type;

/* Gives a view that is behind its base a new history. Threads that read it may do so at once. */
dp_status dp_catch_up(dp_impl *view);

/* The same for a view that has just been written, which no other thread can be reading. It then
 * needs gradients in its own right. After a failure it is merely behind. */
dp_status dp_rebase(dp_impl *view);

/* A history for the base of `view`, once the call that `write` records has overwritten the view. */
dp_node *dp_new_base_update(const dp_impl *view, dp_node *write);

#endif
