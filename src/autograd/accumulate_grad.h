/* AccumulateGrad: the node at a leaf, which holds the leaf's gradient. */
#ifndef DP_AUTOGRAD_ACCUMULATE_GRAD_H
#define DP_AUTOGRAD_ACCUMULATE_GRAD_H

#include "autograd/node.h"

extern const dp_node_type dp_accumulate_grad_type;

static inline bool dp_is_accumulate_grad(const dp_node *node) {
    return node && node->type == &dp_accumulate_grad_type;
}

/* A view is never a leaf. Its grad_fn is not read, because another thread may be replacing it. */
static inline bool dp_is_leaf(const dp_impl *tensor) {
    return !tensor->base && dp_is_accumulate_grad(dp_grad_fn_of(tensor));
}

/* Adds a gradient that has the leaf's shape, dtype and device. With `may_keep`, the leaf takes the
 * tensor without a copy if `grad` is the only way to reach it. */
dp_status dp_accumulate_grad(dp_node *node, const dp_tensor *grad, bool may_keep);

/* Whether the leaf's gradient is in `storage`. */
bool dp_leaf_accumulates_in(dp_node *node, const dp_storage *storage);

void dp_destroy_accumulate_grad(dp_node *node);

#endif
