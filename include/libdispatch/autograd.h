/* Automatic differentiation. */
#ifndef LIBDISPATCH_AUTOGRAD_H
#define LIBDISPATCH_AUTOGRAD_H

#include <libdispatch/error.h>
#include <libdispatch/tensor.h>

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
 * that the graph saved. Runs on the calling thread. Each operator's part goes on the stream that
 * the operator ran on, and the current streams then wait for those. */
DP_API DP_MUST_USE dp_status dp_backward(const dp_tensor *root);

/* Flags of dp_gradients. dp_backward_ex takes the first. */
enum {
    DP_RETAIN_GRAPH = 1, /* keep the saved tensors, so that backward can run again */
    DP_CREATE_GRAPH = 2, /* that, and record backward itself, for higher derivatives */
    DP_ALLOW_UNUSED = 4, /* an input that the outputs do not depend on gets DP_NONE, not an error */
};

/* As dp_backward, starting from `gradient`, which has the shape of `root`; DP_NONE means 1. */
DP_API DP_MUST_USE dp_status dp_backward_ex(const dp_tensor *root, const dp_tensor *gradient,
                                            unsigned flags);

/* Sets `gradients[i]` to the gradient of the outputs' sum for `inputs[i]`, which need not be a
 * leaf. Nothing is accumulated, and only what leads to an input runs. `output_grads` is DP_ABSENT,
 * or has a gradient for each output, as for dp_backward_ex. The gradients are results like any
 * other, and each has elements of its own; after a failure each is NULL. */
DP_API DP_MUST_USE dp_status dp_gradients(dp_tensors outputs, dp_tensors output_grads,
                                          dp_tensors inputs, unsigned flags, dp_tensor **gradients);

/* dp_gradients for one output with one element, and one input. */
DP_API DP_MUST_USE dp_tensor *dp_gradient_of(const dp_tensor *output, const dp_tensor *input,
                                             unsigned flags);

/* Gets a tensor's whole gradient in each backward, before it is passed on or accumulated. Returns
 * it, or one of the same shape, dtype and device to use instead, or NULL to fail. It runs in a
 * scope of its own, on the thread of that backward. Nothing else sees the elements of `grad`, since
 * a gradient that is shared is copied first, and so is one that the hook returns. */
typedef const dp_tensor *dp_hook(const dp_tensor *grad, void *context);

/* Hooks run in the order in which they were added. One belongs to the value that the tensor has
 * now, and stays with that in the graph if the tensor is overwritten. `deleter(context)`, unless
 * NULL, runs once the hook is removed or the graph has gone; on failure it does not run at all. */
DP_API DP_MUST_USE dp_status dp_add_hook(const dp_tensor *tensor, dp_hook *hook,
                                         dp_deleter *deleter, void *context);

/* Removes the oldest of the tensor's hooks that has this function and context. */
DP_API dp_status dp_remove_hook(const dp_tensor *tensor, dp_hook *hook, void *context);

DP_API bool dp_has_grad(const dp_tensor *leaf);

/* The accumulated gradient: contiguous, with the leaf's shape, dtype and device, and no history. A
 * later backward adds to it in place. An error where dp_has_grad is false. */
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
