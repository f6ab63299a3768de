/* Note [Views and their base]
 * A write to any view, or to the base, changes what all of them hold. So the base's history is the
 * one that counts. A recorded write through a view gives the base a new node, which routes the
 * written part of its gradient through the write. Every other view then finds that the base's
 * history is not the one it knew, and sends its gradient to the base by its geometry alone. */
#ifndef DP_AUTOGRAD_VIEW_H
#define DP_AUTOGRAD_VIEW_H

#include "autograd/node.h"

static inline bool dp_follows_base(const dp_impl *tensor) {
    return tensor->base_keys != &tensor->keys;
}

static inline bool dp_is_behind_base(const dp_impl *tensor) {
    return dp_follows_base(tensor) && tensor->base->history &&
           __atomic_load_n(&tensor->base_history, __ATOMIC_ACQUIRE) != tensor->base->history;
}

extern const dp_node_type dp_view_node_type;

/* Gives a view that is behind its base a new history. Threads that read it may do so at once. */
dp_status dp_catch_up(dp_impl *view);

/* A history for the base of `view`, once the call that `write` records has overwritten the view. */
dp_node *dp_new_base_update(const dp_impl *view, dp_node *write);

#endif
