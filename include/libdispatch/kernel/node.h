/* Autograd nodes. A node is the grad_fn of its results. An Autograd kernel builds a node like this:
 *
 *     DP_HELD_NODE(node) = dp_node_new(&type, inputs);
 *     dp_node_save(node, 0, dp_tensor_value(other));
 *     ...redispatch, if dp_node_is_ready(node)...
 *     return dp_node_finish(dp_node_take(&node), result); */
#ifndef LIBDISPATCH_KERNEL_NODE_H
#define LIBDISPATCH_KERNEL_NODE_H

#include <libdispatch/kernel/op.h>
#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

typedef struct dp_node dp_node;

/* `grads` has a gradient for each result, or DP_NONE for a result that can have no gradient. The
 * function sets `input_grads[i]` for each input that dp_node_wants. It may set DP_NONE for zeros,
 * or NULL on failure. It runs in a scope of its own, and may pass on a gradient that it was given.
 * It may also write to `grads`, because the engine first copies any gradient that is shared. The
 * engine sums broadcast dimensions away, and converts each gradient to its input's dtype and
 * device. */
typedef void dp_backward_function(const dp_node *node, const dp_tensor *const *grads,
                                  const dp_tensor **input_grads);

typedef struct dp_node_type {
    const char *name;
    dp_backward_function *backward;
    int input_count, result_count, saved_count;
} dp_node_type;

/* A node with an edge to each of `inputs` that requires a gradient. The inputs may include DP_NONE.
 * `type` is copied, so its counts may differ from call to call. The type's name must last as long
 * as the process. */
DP_API dp_node *dp_node_new(const dp_node_type *type, const dp_tensor *const *inputs);

/* As dp_node_new, for a call that overwrites `target`. Fails if autograd cannot record the
 * write. */
DP_API dp_node *dp_node_new_in_place(const dp_node_type *type, const dp_tensor *const *inputs,
                                     const dp_tensor *target);

/* Says that the node's backward computes only by calling operators, on its gradients and on the
 * inputs and results that it saved, so that DP_CREATE_GRAPH can record it. For any other node, a
 * second derivative is an error. Returns its argument. */
DP_API dp_node *dp_node_allow_create_graph(dp_node *node);

/* Says that the node's backward writes to none of the gradients that it is given, which then need
 * no copy, and may have a stride of 0. Returns its argument. */
DP_API dp_node *dp_node_allow_shared_grads(dp_node *node);

DP_API bool dp_node_wants(const dp_node *node, int input);

/* Saves a value for backward, as PyTorch's SavedVariable does. Lists and strings are copied. A
 * tensor, alone or in a list, is not copied, and backward fails if its version counter has changed.
 * Use dp_node_save_copy for a tensor that is about to be overwritten. The node remembers a failure,
 * so one dp_node_is_ready covers several saves. */
DP_API void dp_node_save(dp_node *node, int slot, dp_value value);
DP_API void dp_node_save_copy(dp_node *node, int slot, const dp_tensor *tensor);
DP_API bool dp_node_is_ready(const dp_node *node);
DP_API dp_value dp_node_saved(const dp_node *node, int slot);

/* Makes the node the grad_fn of a result, and returns the handle to use for the result. Passes NULL
 * on, and releases the result if the node is not ready. */
DP_API dp_tensor *dp_node_attach(dp_node *node, int index, dp_tensor *result);

DP_API void dp_node_release(dp_node *node);

static inline void dp_node_release_at(dp_node *const *node) {
    if (*node) dp_node_release(*node);
}

/* Declares a node that is released at the end of the block, even by a C++ exception, unless
 * dp_node_take has passed it on. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a name to declare
#define DP_HELD_NODE(name) __attribute__((cleanup(dp_node_release_at))) dp_node *name

static inline dp_node *dp_node_take(dp_node **held) {
    dp_node *node = *held;
    *held = NULL;
    return node;
}

/* Attaches a node's only result, which may be the target of an in-place call, and releases it. */
DP_API dp_tensor *dp_node_finish(dp_node *node, dp_tensor *result);

/* The counterpart of ATen's AutoDispatchBelowAutograd. Kernels below the autograd keys are not
 * recorded, and nor is anything that they call. */
static inline dp_keys dp_pause_autograd(void) {
    const dp_keys excluded = dp_this_thread.excluded;
    dp_this_thread.excluded = excluded | DP_AUTOGRAD_KEYS;
    return excluded;
}

static inline void dp_resume_autograd(const dp_keys *excluded) {
    dp_this_thread.excluded = *excluded;
}

#define DP_BELOW_AUTOGRAD DP_GUARD(dp_keys, dp_pause_autograd(), dp_resume_autograd)

DP_END_C

#endif
