/* The Autograd kernels that serve any operator with no derivative to run. */
#include "autograd/node.h"

#include <libdispatch/internal/autograd.h>
#include <libdispatch/internal/glue.h>
#include <libdispatch/ops.h>

static dp_status redispatch_below_autograd(const dp_op *op, dp_context context,
                                           const dp_value *arguments, dp_value *results) {
    DP_BELOW_AUTOGRAD;
    return dp_redispatch(op, dp_keys_below_autograd(context), arguments, results);
}

static const dp_tensor *written_tensor(const dp_op *op, const dp_value *arguments) {
    for (int i = 0; i < op->argument_count; i++)
        if (op->arguments[i].written && arguments[i].tag == DP_TAG_TENSOR)
            return arguments[i].tensor;
    return NULL;
}

/* Whether the operator writes nothing, or one tensor and gives no other. A node can record no other
 * pattern of writes. */
static bool has_simple_writes(const dp_op *op) {
    int count = 0;
    for (int i = 0; i < op->argument_count; i++)
        if (op->arguments[i].written)
            count += op->arguments[i].tags & DP_TAG_BIT(DP_TAG_TENSORS) ? 2 : 1;
    const uint32_t tensors = DP_TAG_BIT(DP_TAG_TENSOR) | DP_TAG_BIT(DP_TAG_TENSORS);
    for (int i = 0; count > 0 && i < op->result_count; i++)
        count += !op->results[i].written && op->results[i].tags & tensors;
    return count <= 1;
}

static const char UNRECORDED_WRITES[] = "the operator's writes cannot be recorded; use DP_NO_GRAD";
static const char UNRECORDED_OUT[] =
    "an out variant cannot be recorded; use the plain variant, or DP_NO_GRAD";

/* Fails if an argument needs gradients, among those that are written or among all. */
static dp_status refuse_gradients(const dp_op *op, const dp_value *arguments, bool only_written,
                                  const char *reason) {
    for (int i = 0; i < op->argument_count; i++) {
        if (only_written && !op->arguments[i].written) continue;
        if (dp_keys_of_list(dp_tensors_in(&arguments[i])) & DP_AUTOGRAD_KEYS)
            return DP_FAIL(DP_ERROR_AUTOGRAD, "%s requires gradients, but %s",
                           op->arguments[i].name, reason);
    }
    return DP_OK;
}

/* Redispatches, makes the node `made` the grad_fn of the tensor that the call writes, and releases
 * the node. */
static dp_status write_under(dp_node *made, const dp_op *op, dp_context context,
                             const dp_value *arguments, dp_value *results) {
    DP_HELD_NODE(node) = made;
    DP_TRY(dp_status_of(node));
    dp_tensor *target = (dp_tensor *)written_tensor(op, arguments);
    DP_TRY(dp_prepare_in_place(node, target->impl));
    DP_TRY(redispatch_below_autograd(op, context, arguments, results));
    return dp_status_of(dp_node_attach(node, 0, target));
}

static void zero_backward(const dp_node *node, const dp_tensor *const *grads,
                          const dp_tensor **input_grads) {
    if (!dp_node_wants(node, 0)) return;
    const dp_impl *grad = grads[0]->impl;
    input_grads[0] = dp_zero_(dp_new_tensor(dp_shape_of(grad), grad->dtype, grad->device));
}

dp_status dp_autograd_none(const dp_op *op, dp_context context, const dp_value *arguments,
                           dp_value *results) {
    /* What was overwritten no longer affects anything, so its gradient is zero. */
    static const dp_node_type overwritten = {"ZeroBackward0", zero_backward, 1, 1, 0};
    if (!has_simple_writes(op)) DP_TRY(refuse_gradients(op, arguments, true, UNRECORDED_WRITES));
    const dp_tensor *target = written_tensor(op, arguments);
    if (!dp_needs_grad(target)) return redispatch_below_autograd(op, context, arguments, results);
    return write_under(dp_as_built_in(dp_node_new(&overwritten, &target)), op, context, arguments,
                       results);
}

static int count_tensors(const dp_value *values, int count) {
    int total = 0;
    for (int i = 0; i < count; i++) total += dp_tensors_in(&values[i]).count;
    return total;
}

static dp_node *new_not_implemented_for(const dp_op *op, const dp_value *arguments,
                                        int result_count) {
    DP_SCOPE;
    const int count = count_tensors(arguments, op->argument_count);
    const dp_tensor **inputs = dp_scratch(count, sizeof(dp_tensor *)), **next = inputs;
    if (!inputs) return NULL;
    for (int i = 0; i < op->argument_count; i++) {
        const dp_tensors tensors = dp_tensors_in(&arguments[i]);
        for (int each = 0; each < tensors.count; each++) *next++ = tensors.tensors[each];
    }
    return dp_new_not_implemented_node(op->name, dp_tensor_list(inputs, count), 0, result_count);
}

/* After a failure, the results are left to the scope that the dispatcher has around the kernel. */
static dp_status attach_results(dp_node *node, const dp_op *op, dp_value *results) {
    DP_TRY(dp_status_of(node));
    for (int i = 0; i < op->result_count; i++) {
        const int first = count_tensors(results, i);
        if (results[i].tag == DP_TAG_OWNED_TENSORS) DP_TRY(dp_attach_list(node, first, results[i]));
        if (results[i].tag != DP_TAG_TENSOR) continue;
        results[i].tensor = dp_node_attach(node, first, results[i].tensor);
        DP_TRY(dp_status_of(results[i].tensor));
    }
    return DP_OK;
}

dp_status dp_autograd_missing(const dp_op *op, dp_context context, const dp_value *arguments,
                              dp_value *results) {
    if (!has_simple_writes(op)) DP_TRY(refuse_gradients(op, arguments, false, UNRECORDED_WRITES));
    if (written_tensor(op, arguments))
        return write_under(new_not_implemented_for(op, arguments, 1), op, context, arguments,
                           results);
    DP_TRY(redispatch_below_autograd(op, context, arguments, results));
    dp_node *node =
        new_not_implemented_for(op, arguments, count_tensors(results, op->result_count));
    const dp_status status = attach_results(node, op, results);
    dp_node_release(node);
    return status;
}

static bool writes_floats(const dp_op *op, const dp_value *arguments) {
    for (int i = 0; i < op->argument_count; i++) {
        const dp_tensors tensors = dp_tensors_in(&arguments[i]);
        for (int each = 0; op->arguments[i].written && each < tensors.count; each++)
            if (tensors.tensors[each] != DP_NONE &&
                dp_is_floating(tensors.tensors[each]->impl->dtype))
                return true;
    }
    return false;
}

dp_status dp_autograd_out(const dp_op *op, dp_context context, const dp_value *arguments,
                          dp_value *results) {
    /* Bools and indices have no gradient to lose. */
    if (writes_floats(op, arguments))
        DP_TRY(refuse_gradients(op, arguments, false, UNRECORDED_OUT));
    return redispatch_below_autograd(op, context, arguments, results);
}
