/* The node at a leaf, which holds its gradient. */
#ifndef DP_AUTOGRAD_LEAF_H
#define DP_AUTOGRAD_LEAF_H

#include "autograd/node.h"

extern const dp_node_type dp_leaf_node_type;

static inline bool dp_is_leaf_node(const dp_node *node) {
    return node && node->type == &dp_leaf_node_type;
}

/* A view is never one, and another thread may be replacing its history. */
static inline bool dp_is_leaf(const dp_impl *tensor) {
    return !tensor->base && dp_is_leaf_node(dp_node_of(tensor));
}

/* Adds a gradient of the leaf's form. `may_keep` lets it keep the tensor, if `grad` is the only way
 * to reach it. */
dp_status dp_leaf_accumulate(dp_node *node, const dp_tensor *grad, bool may_keep);

/* Whether its gradient lies there. */
bool dp_leaf_accumulates_in(dp_node *node, const dp_storage *storage);

void dp_leaf_destroy(dp_node *node);

#endif
