/* The node of an entry whose gradients all come from one kernel. It saves the tensors that the
 * gradient's operator takes, then the random state, the scalars and the layout. */
#include "autograd/node.h"

#include "ops/fused/forward.h"
#include "ops/fused/gradients.h"
#include "ops/fused/random_state.h"
#include <libdispatch/internal/autograd.h>
#include <libdispatch/internal/fused_autograd.h>
#include <libdispatch/ops.h>

static dp_node_type type_of(const dp_fused_derivative *derivative) {
    const dp_fused *gradients = derivative->gradients;
    return (dp_node_type){derivative->node_name, derivative->backward, derivative->tensor_count,
                          derivative->result_count,
                          gradients->tensor_count + 1 + gradients->scalar_count + 1};
}

static void describe(dp_gradient_layout *layout, const dp_fused_derivative *derivative,
                     const dp_tensor *const *tensors, dp_tensor *const *results) {
    dp_dtype dtypes[DP_MAX_FUSED_RESULTS];
    for (int i = 0; i < derivative->result_count; i++) dtypes[i] = results[i]->impl->dtype;
    layout->case_index = derivative->gradients->case_index;
    layout->wanted = 0;
    layout->compute = dp_fused_compute_dtype(
        derivative->gradients, tensors, derivative->tensor_count, dtypes, derivative->result_count);
    const int ndim = results[0]->impl->ndim;
    layout->ndim = ndim;
    for (int dim = 0; dim < DP_MAX_DIMS; dim++) layout->sizes[dim] = 1;
    uint32_t stretched = 0;
    for (int i = 0; i < derivative->tensor_count; i++) {
        const dp_impl *input = tensors[i]->impl;
        uint32_t own = 0;
        for (int dim = ndim - input->ndim, each = 0; dim < ndim; dim++, each++) {
            if (input->sizes[each] == 1) continue;
            own |= 1U << dim;
            layout->sizes[dim] = input->sizes[each];
        }
        layout->inputs[i] = (struct dp_input_layout){input->dtype, input->ndim, ~own};
        stretched |= own;
    }
    for (int i = 0; i < derivative->tensor_count; i++) layout->inputs[i].broadcast &= stretched;
}

static void save(dp_node *node, const dp_fused_derivative *derivative,
                 const dp_tensor *const *tensors, const dp_scalar *scalars, const dp_tensor *state,
                 dp_tensor *const *results) {
    const dp_fused *gradients = derivative->gradients;
    const int first_result = derivative->tensor_count + derivative->result_count;
    uint32_t reads = 0;
    for (int i = 0; i < gradients->result_count; i++)
        if (dp_node_wants(node, gradients->results[i].tensor)) reads |= gradients->results[i].reads;
    int slot = 0;
    for (; slot < gradients->tensor_count; slot++) {
        if (!(reads >> slot & 1) || (slot >= derivative->tensor_count && slot < first_result))
            continue;
        dp_node_save(
            node, slot,
            dp_tensor_value(slot < first_result ? tensors[slot] : results[slot - first_result]));
    }
    if (state) dp_node_save(node, slot, dp_tensor_value(state));
    for (int i = 0; i < gradients->scalar_count; i++) dp_node_save(node, ++slot, scalars[i]);
    dp_gradient_layout layout;
    describe(&layout, derivative, tensors, results);
    dp_node_save(node, ++slot, dp_layout_as_ints(&layout, derivative->tensor_count));
}

static dp_status attach(const dp_fused_derivative *derivative, const dp_tensor *const *tensors,
                        const dp_scalar *scalars, const dp_tensor *state, dp_tensor **results) {
    const dp_tensor *inputs[DP_MAX_FUSED_RESULTS];
    for (int i = 0; i < derivative->tensor_count; i++) inputs[i] = DP_NONE;
    for (int i = 0; i < derivative->gradients->result_count; i++) {
        const int input = derivative->gradients->results[i].tensor;
        inputs[input] = tensors[input];
    }
    if (!dp_any_needs_grad(inputs, derivative->tensor_count)) return DP_OK;
    const dp_node_type type = type_of(derivative);
    DP_HELD_NODE(node) = dp_as_built_in(dp_node_new(&type, inputs));
    DP_TRY(dp_status_of(node));
    node->allows_absent_grads = true;
    save(node, derivative, tensors, scalars, state, results);
    if (!dp_node_is_ready(node)) return dp_status_of(NULL);
    for (int i = 0; i < derivative->result_count; i++)
        if (!(derivative->constant_results >> i & 1))
            DP_TRY(dp_status_of(results[i] = dp_node_attach(node, i, results[i])));
    return DP_OK;
}

dp_status dp_record_fused(const dp_fused_derivative *derivative, const dp_tensor *const *tensors,
                          const dp_scalar *scalars, dp_tensor **results) {
    DP_TRY(dp_status_of(results[0]));
    const dp_status status = attach(derivative, tensors, scalars, NULL, results);
    for (int i = 0; status != DP_OK && i < derivative->result_count; i++) dp_release(results[i]);
    return status;
}

/* So that no argument is written if another cannot be. */
static dp_status check_recordable(const dp_fused_derivative *derivative,
                                  const dp_tensor *const *tensors, const dp_tensor *target) {
    const dp_node_type type = type_of(derivative);
    DP_HELD_NODE(node) = dp_node_new_in_place(&type, tensors, target);
    return dp_status_of(node);
}

/* The node may save an input, and so gets a copy of any that is about to change. */
static dp_status take_inputs(const dp_fused_derivative *derivative, const dp_tensor *const *tensors,
                             const dp_tensor **inputs) {
    const dp_fused *op = derivative->forward;
    for (int i = 0; i < op->tensor_count; i++) {
        inputs[i] = tensors[i];
        for (const dp_fused_result *each = op->results; each < op->results + op->result_count;
             each++) {
            if (each->tensor == i) DP_TRY(check_recordable(derivative, tensors, tensors[i]));
            if (each->tensor >= 0 && inputs[i] == tensors[i] &&
                tensors[each->tensor]->impl->storage == tensors[i]->impl->storage)
                DP_TRY(dp_status_of(inputs[i] = dp_before_write(tensors[i])));
        }
    }
    return DP_OK;
}

static dp_status run_functional(const dp_fused_derivative *derivative, const dp_tensor **inputs,
                                const dp_scalar *scalars, dp_generator *generator,
                                dp_tensor **results) {
    DP_BELOW_AUTOGRAD;
    const dp_fused *op = derivative->forward;
    inputs[op->tensor_count] = op->draw_count ? dp_new_random_state(op, inputs, generator) : NULL;
    if (op->draw_count) DP_TRY(dp_status_of(inputs[op->tensor_count]));
    const dp_tensors list = derivative->run_functional(
        dp_tensor_list(inputs, op->tensor_count + (op->draw_count > 0)),
        dp_scalar_list(scalars, op->scalar_count), DP_INTS(op->case_index));
    if (list.count < 0) return dp_status_of(NULL);
    for (int i = 0; i < op->result_count; i++)
        DP_TRY(dp_status_of(results[i] = dp_ref(list.tensors[i])));
    dp_release_list(list);
    return DP_OK;
}

dp_status dp_record_functional(const dp_fused_derivative *derivative,
                               const dp_tensor *const *tensors, const dp_scalar *scalars,
                               dp_generator *generator, dp_tensor **results) {
    DP_SCOPE;
    const dp_fused *op = derivative->forward;
    const dp_tensor *inputs[DP_MAX_FUSED_TENSORS];
    DP_TRY(take_inputs(derivative, tensors, inputs));
    DP_TRY(run_functional(derivative, inputs, scalars, generator, results));
    DP_TRY(dp_check_fused_writes(op, tensors, results));
    DP_TRY(attach(derivative, inputs, scalars, inputs[op->tensor_count], results));
    for (int i = 0; i < op->result_count; i++) {
        if (op->results[i].tensor < 0) continue;
        results[i] = dp_copy_((dp_tensor *)tensors[op->results[i].tensor], results[i]);
        DP_TRY(dp_status_of(results[i]));
    }
    for (int i = 0; i < op->result_count; i++)
        if (op->results[i].tensor < 0) results[i] = dp_escape_result(results[i]);
    return DP_OK;
}

void dp_fused_backward(const dp_fused_derivative *derivative, const dp_node *node,
                       const dp_tensor *const *grads, const dp_tensor **input_grads) {
    const dp_fused *op = derivative->gradients;
    const dp_tensor *tensors[DP_MAX_FUSED_TENSORS];
    dp_scalar scalars[DP_MAX_FUSED_SCALARS];
    int slot = 0;
    for (; slot <= op->tensor_count; slot++)
        tensors[slot] = dp_unbox_tensor(dp_node_saved(node, slot));
    for (int i = 0; i < derivative->result_count; i++)
        tensors[derivative->tensor_count + i] = grads[i];
    for (int i = 0; i < op->scalar_count; i++) scalars[i] = dp_node_saved(node, slot++);
    const dp_ints saved = dp_node_saved(node, slot);
    dp_gradient_layout layout;
    memcpy(&layout, saved.ints, saved.count * sizeof(int64_t));
    for (int i = 0; i < op->result_count; i++)
        layout.wanted |= (int64_t)dp_node_wants(node, op->results[i].tensor) << i;

    const dp_tensors list =
        derivative->run_gradients(dp_tensor_list(tensors, op->tensor_count + (op->draw_count > 0)),
                                  dp_scalar_list(scalars, op->scalar_count),
                                  dp_layout_as_ints(&layout, derivative->tensor_count));
    for (int i = 0, next = 0; i < op->result_count && next < list.count; i++)
        if (layout.wanted >> i & 1)
            input_grads[op->results[i].tensor] = dp_ref(list.tensors[next++]);
    dp_release_list(list);
}
