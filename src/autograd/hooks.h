/* Gradient hooks: the host's functions on the gradients of a node's results. */
#ifndef DP_AUTOGRAD_HOOKS_H
#define DP_AUTOGRAD_HOOKS_H

#include "autograd/node.h"

static inline bool dp_has_hooks(const dp_node *node) {
    return __atomic_load_n(&node->hooks, __ATOMIC_RELAXED);
}

/* Passes the gradient of each result through its hooks. `grads` are kept handles, or NULL.
 * `spans_streams` says that a kernel on another stream may have yet to read one of the
 * gradients. */
dp_status dp_run_hooks(dp_node *node, dp_tensor **grads, bool spans_streams);

/* For a node that nothing refers to. */
void dp_drop_hooks(dp_node *node);

#endif
