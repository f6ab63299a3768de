/* Backward: each node runs once, when the last of its gradients has arrived. */
#include "autograd/leaf.h"
#include "autograd/plan.h"
#include "core/error.h"
#include <libdispatch/kernel/iter.h>
#include <libdispatch/libdispatch.h>

typedef struct engine {
    dp_plan plan;
    dp_step *ready;
    bool retains_graph;
} engine;

static dp_ints sizes_in(const dp_result_form *form) {
    return dp_int_list(form->sizes, form->ndim);
}

static dp_options options_in(const dp_result_form *form) {
    return (dp_options){.dtype = form->dtype, .device = form->device};
}

/* Undoes broadcasting: sums `grad` over each dimension that `sizes` lacks or has as 1. */
static const dp_tensor *sum_to_sizes(const dp_tensor *grad, dp_ints sizes) {
    const dp_impl *impl = grad->impl;
    if (!dp_broadcasts_to(sizes, dp_shape_of(impl)))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "it gave a gradient of shape %s for an input of shape %s",
                            DP_SHAPE(grad), dp_shape_text(sizes).text);
    const int added = impl->ndim - sizes.count;
    int64_t dims[DP_MAX_DIMS];
    int count = 0;
    for (int dim = 0; dim < impl->ndim; dim++)
        if (dim < added || sizes.ints[dim - added] != impl->sizes[dim]) dims[count++] = dim;
    const dp_tensor *sum = dp_sum_dim_ex(grad, dp_int_list(dims, count), added == 0, DP_ANY_DTYPE);
    return added == 0 || count == added ? sum : dp_view(sum, sizes);
}

static const dp_tensor *conform(const dp_tensor *grad, const dp_result_form *form) {
    if (grad && !dp_same_ints(dp_shape_of(grad->impl), sizes_in(form)))
        grad = sum_to_sizes(grad, sizes_in(form));
    if (grad &&
        (grad->impl->dtype != form->dtype || !dp_same_device(grad->impl->device, form->device)))
        grad = dp_to(grad, options_in(form));
    return grad;
}

/* Takes a gradient along an edge. It stays valid in the caller's scope, to be sent again. */
static dp_status send(engine *run, dp_edge edge, const dp_tensor *grad) {
    grad = conform(grad, &edge.node->results[edge.output]);
    DP_TRY(dp_status_of(grad));
    dp_step *step = dp_step_of(&run->plan, edge.node);
    dp_tensor **sum = &run->plan.grads[step->first_grad + edge.output];
    if (!*sum) {
        *sum = dp_keep(dp_ref(grad));
        DP_TRY(dp_status_of(*sum));
    } else if ((*sum)->impl->contiguous && dp_is_unshared(*sum)) {
        DP_TRY(dp_status_of(dp_add_(*sum, grad)));
    } else {
        dp_tensor *total = dp_keep(dp_add(*sum, grad));
        DP_TRY(dp_status_of(total));
        dp_release(*sum);
        *sum = total;
    }
    if (--step->waiting == 0) {
        step->next_ready = run->ready;
        run->ready = step;
    }
    return DP_OK;
}

static const dp_tensor *zeros_in(const dp_result_form *form) {
    return dp_zeros_ex(sizes_in(form), options_in(form));
}

static dp_status differentiate(engine *run, dp_step *step, dp_tensor *const *sums) {
    DP_SCOPE;
    dp_node *node = step->node;
    const dp_tensor *few[32], **grads = few;
    const int64_t count = (int64_t)node->type->result_count + node->edge_count;
    if (count > DP_COUNT(few)) {
        const dp_tensor *room = dp_new_tensor(DP_INTS(count, sizeof(dp_tensor *)), DP_U8, dp_cpu());
        DP_TRY(dp_status_of(room));
        grads = (const dp_tensor **)room->impl->data;
    }
    for (int i = 0; i < node->type->result_count; i++) {
        const dp_result_form *form = &node->results[i];
        if (sums[i] || !form->dtype) grads[i] = sums[i] ? sums[i] : DP_NONE;
        else grads[i] = zeros_in(form);
        DP_TRY(dp_status_of(grads[i]));
    }
    DP_TRY(dp_check_saved(node)); /* again: it may have saved a gradient that has since grown */

    const dp_tensor **input_grads = grads + node->type->result_count;
    for (int i = 0; i < node->edge_count; i++) input_grads[i] = NULL;
    const uint32_t error_count = dp_this_thread.error_count;
    node->type->backward(node, grads, input_grads);
    dp_let_go_of_saved(node, !run->retains_graph);
    step->has_run = true;
    for (int i = 0; i < node->edge_count; i++) {
        const dp_edge edge = node->edges[i];
        if (!edge.node) continue;
        if (!input_grads[i] && dp_has_failed_since(error_count)) return dp_error_code();
        if (!input_grads[i])
            return DP_FAIL(DP_ERROR_AUTOGRAD, "it gave NULL as the gradient of input %d", i);
        DP_TRY(send(run, edge,
                    input_grads[i] == DP_NONE ? zeros_in(&edge.node->results[edge.output])
                                              : input_grads[i]));
    }
    return DP_OK;
}

static dp_status run_step(engine *run, dp_step *step) {
    dp_node *node = step->node;
    dp_tensor **sums = &run->plan.grads[step->first_grad];
    const dp_status status =
        dp_is_leaf_node(node) ? dp_leaf_accumulate(node, sums[0]) : differentiate(run, step, sums);
    for (int i = 0; i < node->type->result_count; i++) {
        dp_release(sums[i]);
        sums[i] = NULL;
    }
    return dp_status_from(node->type->name, status);
}

static dp_status run_from(dp_edge root, const dp_tensor *gradient, bool retains_graph) {
    engine run = {.retains_graph = retains_graph};
    dp_status status = dp_make_plan(&run.plan, root.node);
    if (status == DP_OK) status = send(&run, root, gradient);
    while (status == DP_OK && run.ready) {
        dp_step *step = run.ready;
        run.ready = step->next_ready;
        status = run_step(&run, step);
    }
    dp_free_plan(&run.plan);
    return status;
}

static dp_status backward(const dp_tensor *root, const dp_tensor *gradient, unsigned flags) {
    if (flags & ~(unsigned)DP_RETAIN_GRAPH)
        return DP_FAIL(DP_ERROR_ARGUMENT, "flags is %u, which has an unknown bit", flags);
    if (!dp_needs_grad(root))
        return DP_FAIL(DP_ERROR_AUTOGRAD,
                       "the root does not depend on any tensor that requires gradients");
    if (gradient == DP_NONE && root->impl->numel != 1)
        return DP_FAIL(
            DP_ERROR_SHAPE,
            "the root has shape %s; reduce it to one element, or give dp_backward_ex its gradient",
            DP_SHAPE(root));
    if (gradient != DP_NONE && !dp_same_shape(gradient->impl, root->impl))
        return DP_FAIL(DP_ERROR_SHAPE, "the gradient has shape %s, but the root has shape %s",
                       DP_SHAPE(gradient), DP_SHAPE(root));
    DP_SCOPE;
    DP_BELOW_AUTOGRAD;
    if (gradient == DP_NONE) gradient = dp_ones_like(root);
    DP_TRY(dp_status_of(gradient));
    dp_edge edge;
    DP_TRY(dp_edge_of(root->impl, &edge));
    const dp_status status = run_from(edge, gradient, flags & DP_RETAIN_GRAPH);
    dp_node_release(edge.node);
    return status;
}

dp_status dp_backward_ex(const dp_tensor *root, const dp_tensor *gradient, unsigned flags) {
    if (!gradient) return dp_fail_on_null("dp_backward", "gradient");
    if (!dp_expect_tensor("dp_backward", root)) return dp_error_code();
    return dp_status_from("dp_backward", backward(root, gradient, flags));
}

dp_status dp_backward(const dp_tensor *root) {
    return dp_backward_ex(root, DP_NONE, 0);
}
