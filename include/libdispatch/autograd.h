/* Automatic differentiation. */
#ifndef LIBDISPATCH_AUTOGRAD_H
#define LIBDISPATCH_AUTOGRAD_H

#include <libdispatch/error.h>
#include <libdispatch/tensor.h>

DP_BEGIN_C

/* Makes a floating-point tensor a leaf: operators record their use of it in the autograd graph, and
 * dp_backward accumulates its gradient. Returns its argument, borrowed. A tensor that already needs
 * gradients is left as it is. */
DP_API dp_tensor *dp_require_grad(dp_tensor *tensor);

/* Whether the tensor is a leaf, or was computed from a leaf while gradients were enabled. */
DP_API bool dp_requires_grad(const dp_tensor *tensor);

/* The name of the tensor's grad_fn, which is the autograd node that made it, such as
 * "AddBackward0". NULL if the tensor has no grad_fn. */
DP_API const char *dp_grad_fn_name(const dp_tensor *tensor);

/* Adds the gradient of `root`, which has one element, to each leaf that `root` depends on, and
 * frees the tensors that the autograd graph saved. Runs on the calling thread. Each operator's
 * backward runs on the stream that its forward ran on, and the current streams then wait for those
 * streams. */
DP_API DP_MUST_USE dp_status dp_backward(const dp_tensor *root);

/* Flags of dp_gradients. dp_backward_ex takes only DP_RETAIN_GRAPH. */
enum {
    DP_RETAIN_GRAPH = 1, /* keep the saved tensors, so that backward can run again */
    DP_CREATE_GRAPH = 2, /* keep them, and record backward itself, for higher derivatives */
    DP_ALLOW_UNUSED = 4, /* an input that the outputs do not depend on gets DP_NONE, not an error */
};

/* As dp_backward, starting from `gradient`, which has the shape of `root`; DP_NONE means 1. */
DP_API DP_MUST_USE dp_status dp_backward_ex(const dp_tensor *root, const dp_tensor *gradient,
                                            unsigned flags);

/* Sets `gradients[i]` to the gradient of the outputs' sum for `inputs[i]`, which need not be a
 * leaf. Nothing is accumulated, and only what leads to an input runs. `output_grads` is DP_ABSENT,
 * or has a gradient for each output, as for dp_backward_ex. The gradients are owned like any other
 * result, and share no memory. After a failure each gradient is NULL. */
DP_API DP_MUST_USE dp_status dp_gradients(dp_tensors outputs, dp_tensors output_grads,
                                          dp_tensors inputs, unsigned flags, dp_tensor **gradients);

/* dp_gradients for one output with one element, and one input. */
DP_API DP_MUST_USE dp_tensor *dp_gradient_of(const dp_tensor *output, const dp_tensor *input,
                                             unsigned flags);

/* A hook receives a tensor's whole gradient in each backward, before the gradient is passed on or
 * accumulated. It returns `grad`, or a replacement with the same shape, dtype and device, or NULL
 * to fail. It runs in a scope of its own, on the thread that called backward. The hook may write to
 * `grad`: a gradient that is shared is copied before the hook runs, and so is a shared replacement
 * afterwards. */
typedef const dp_tensor *dp_hook(const dp_tensor *grad, void *context);

/* Hooks run in the order in which they were added. A hook belongs to the value that the tensor has
 * now, and stays with that value in the autograd graph if the tensor is overwritten.
 * `deleter(context)`, unless NULL, runs once the hook is removed or the autograd graph is freed. If
 * this call fails, the deleter does not run. */
DP_API DP_MUST_USE dp_status dp_add_hook(const dp_tensor *tensor, dp_hook *hook,
                                         dp_deleter *deleter, void *context);

/* Removes the oldest of the tensor's hooks that has this function and context. */
DP_API dp_status dp_remove_hook(const dp_tensor *tensor, dp_hook *hook, void *context);

DP_API bool dp_has_grad(const dp_tensor *leaf);

/* The accumulated gradient: contiguous, with the leaf's shape, dtype and device, and no history. A
 * later backward adds to it in place. It is an error to ask for it when dp_has_grad is false. */
DP_API DP_MUST_USE dp_tensor *dp_grad(const dp_tensor *leaf);

/* Drops the gradient, if there is one. Handles from dp_grad keep their values. */
DP_API dp_status dp_zero_grad(dp_tensor *leaf);

/* Switches the recording of gradients on or off for this thread, and returns the previous
 * setting. */
DP_API bool dp_set_grad_enabled(bool enabled);
DP_API bool dp_grad_enabled(void);

static inline void dp_set_grad_enabled_at(const bool *enabled) {
    dp_set_grad_enabled(*enabled);
}

/* `DP_NO_GRAD;` switches recording off to the end of the block. */
#define DP_NO_GRAD DP_GUARD(bool, dp_set_grad_enabled(false), dp_set_grad_enabled_at)

DP_END_C

#endif
