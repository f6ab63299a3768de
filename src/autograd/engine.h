/* Backward, from edges of the graph. */
#ifndef DP_AUTOGRAD_ENGINE_H
#define DP_AUTOGRAD_ENGINE_H

#include "autograd/plan.h"

/* Sends `root_grads` along `roots`. Without `goals`, gradients accumulate in the leaves. With them,
 * `found[i]` becomes the gradient that arrives along `goals[i]`, or NULL if none does. It takes the
 * flags of dp_gradients, and the caller has a scope. */
dp_status dp_run_backward(dp_edges roots, const dp_tensor *const *root_grads, dp_edges goals,
                          unsigned flags, dp_tensor **found);

#endif
