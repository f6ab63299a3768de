/* Backward, from edges of the autograd graph. */
#ifndef DP_AUTOGRAD_ENGINE_H
#define DP_AUTOGRAD_ENGINE_H

#include "autograd/backward_task.h"

/* Sends `root_grads` along `roots`. If `requested` is empty, gradients accumulate in the leaves.
 * Otherwise `found[i]` becomes the gradient that arrives along `requested.edges[i]`, or NULL if no
 * gradient arrives. `flags` are the flags of dp_gradients. The caller must have a scope open. */
dp_status dp_run_backward(dp_edges roots, const dp_tensor *const *root_grads, dp_edges requested,
                          unsigned flags, dp_tensor **found);

#endif
