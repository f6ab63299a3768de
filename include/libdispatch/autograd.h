/* Automatic differentiation. */
#ifndef LIBDISPATCH_AUTOGRAD_H
#define LIBDISPATCH_AUTOGRAD_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* Makes a floating-point tensor a leaf: operators record what they do with it, and dp_backward
 * accumulates its gradient. Returns its argument, borrowed. A tensor that already needs gradients
 * is left as it is. */
DP_API dp_tensor *dp_require_grad(dp_tensor *tensor);

/* Whether the tensor is a leaf, or was computed from one while recording. */
DP_API bool dp_requires_grad(const dp_tensor *tensor);

/* The name of the node that made the tensor, such as "AddBackward0"; NULL if none did. */
DP_API const char *dp_grad_fn_name(const dp_tensor *tensor);

/* Adds the gradient of `root`, which has one element, to each leaf behind it, and frees the tensors
 * that the graph saved. Runs on the calling thread and its current stream. */
DP_API DP_MUST_USE dp_status dp_backward(const dp_tensor *root);

/* Flags of dp_backward_ex. */
enum { DP_RETAIN_GRAPH = 1 /* keep the saved tensors, so that backward can run again */ };

/* As dp_backward, starting from `gradient`, which has the shape of `root`; DP_NONE means 1. */
DP_API DP_MUST_USE dp_status dp_backward_ex(const dp_tensor *root, const dp_tensor *gradient,
                                            unsigned flags);

DP_API bool dp_has_grad(const dp_tensor *leaf);

/* The accumulated gradient: contiguous, with the leaf's shape, dtype and device. A later backward
 * adds to it in place. An error where dp_has_grad is false. */
DP_API DP_MUST_USE dp_tensor *dp_grad(const dp_tensor *leaf);

/* Drops the gradient, if there is one. Handles from dp_grad keep their values. */
DP_API dp_status dp_zero_grad(dp_tensor *leaf);

/* Switches recording on or off for this thread, and returns how it was. */
DP_API bool dp_set_grad_enabled(bool enabled);
DP_API bool dp_grad_enabled(void);

static inline void dp_set_grad_enabled_at(const bool *enabled) {
    dp_set_grad_enabled(*enabled);
}

/* `DP_NO_GRAD;` switches recording off to the end of the block. */
#define DP_NO_GRAD DP_GUARD(bool, dp_set_grad_enabled(false), dp_set_grad_enabled_at)

DP_END_C

#endif
