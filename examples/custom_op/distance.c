/* my::distance, whose backward is written in C.
 *
 * Left to autograd, the square root would give NaN for equal tensors. The forward calls operators,
 * and so does the backward, so both serve every device, and the backward can be differentiated too.
 */
#include "my_ops_kernels.h"

dp_tensor *distance(const dp_tensor *self, const dp_tensor *other) {
    dp_tensor *difference = dp_sub(self, other);
    return dp_sqrt(dp_sum(dp_mul(difference, difference)));
}

enum { SELF, OTHER, RESULT, SAVED_COUNT };

/* The engine sums each gradient down to its input's shape. */
static void backward(const dp_node *node, const dp_tensor *const *grads,
                     const dp_tensor **input_grads) {
    const dp_tensor *self = dp_node_saved(node, SELF).tensor,
                    *other = dp_node_saved(node, OTHER).tensor;
    const dp_tensor *result = dp_node_saved(node, RESULT).tensor;
    dp_tensor *scale = dp_where(dp_ne_scalar(result, dp_int(0)), dp_div(grads[0], result), result);
    dp_tensor *gradient = dp_mul(dp_sub(self, other), scale);
    if (dp_node_wants(node, SELF)) input_grads[SELF] = gradient;
    if (dp_node_wants(node, OTHER)) input_grads[OTHER] = dp_neg(gradient);
}

/* Reached only if an argument needs gradients. Each step passes on a failure of those before it. */
dp_tensor *distance_autograd(const dp_tensor *self, const dp_tensor *other) {
    static const dp_node_type type = {.name = "DistanceBackward0",
                                      .backward = backward,
                                      .input_count = 2,
                                      .result_count = 1,
                                      .saved_count = SAVED_COUNT};
    dp_node *node =
        dp_node_allow_create_graph(dp_node_new(&type, (const dp_tensor *[]){self, other}));
    dp_node_save(node, SELF, dp_tensor_value(self));
    dp_node_save(node, OTHER, dp_tensor_value(other));

    DP_BELOW_AUTOGRAD;
    dp_tensor *result = dp_node_is_ready(node) ? my_distance(self, other) : NULL;
    dp_node_save(node, RESULT, dp_tensor_value(result));
    return dp_node_finish(node, result);
}
