/* The public ways into backward. */
#include "autograd/engine.h"
#include "base/error.h"
#include "base/hooks.h"
#include "tensor/handle.h"
#include <libdispatch/internal/glue.h>
#include <libdispatch/libdispatch.h>

/* The gradient that backward starts from. `name` is the root's, for an error. */
static const dp_tensor *seed_for(const char *name, const dp_tensor *root,
                                 const dp_tensor *gradient) {
    if (!dp_needs_grad(root))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "%s does not depend on any tensor that requires gradients", name);
    if (gradient == DP_NONE && root->impl->numel != 1)
        return DP_FAIL_NULL(DP_ERROR_SHAPE,
                            "%s has shape %s; reduce it to one element, or give its gradient to "
                            "dp_backward_ex or dp_gradients",
                            name, DP_SHAPE(root));
    if (gradient != DP_NONE && !dp_same_shape(gradient->impl, root->impl))
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "the gradient has shape %s, but %s has shape %s",
                            DP_SHAPE(gradient), name, DP_SHAPE(root));
    if (gradient == DP_NONE && dp_check_strided(name, root->impl) != DP_OK) return NULL;
    DP_BELOW_AUTOGRAD;
    return gradient == DP_NONE ? dp_ones_like(root) : gradient;
}

static dp_status check_flags(unsigned flags, unsigned known) {
    if (!(flags & ~known)) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "flags is %u, which has an unknown bit", flags);
}

static void release_edge(const dp_edge *edge) {
    dp_node_release(edge->node);
}

static dp_status backward(const dp_tensor *root, const dp_tensor *gradient, unsigned flags) {
    if (flags == DP_CREATE_GRAPH || flags == (DP_CREATE_GRAPH | DP_RETAIN_GRAPH))
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "with DP_CREATE_GRAPH a leaf and its gradient would hold each other, and "
                       "never be freed; use dp_gradients");
    DP_TRY(check_flags(flags, DP_RETAIN_GRAPH));
    DP_SCOPE;
    gradient = seed_for("the root", root, gradient);
    DP_TRY(dp_status_of(gradient));
    if (dp_is_watching(DP_WATCH_DOT)) dp_hooks.watch_backward(dp_tensor_list(&root, 1));
    __attribute__((cleanup(release_edge))) dp_edge edge = {0};
    DP_TRY(dp_gradient_edge(root->impl, &edge));
    return dp_run_backward((dp_edges){&edge, 1}, &gradient, (dp_edges){0}, flags, NULL);
}

dp_status dp_backward_ex(const dp_tensor *root, const dp_tensor *gradient, unsigned flags) {
    if (!gradient) return dp_fail_on_null("dp_backward", "gradient");
    if (!dp_expect_tensor("dp_backward", root)) return dp_error_code();
    if (gradient != DP_NONE && !dp_expect_tensor("dp_backward", gradient)) return dp_error_code();
    return dp_status_from("dp_backward", backward(root, gradient, flags));
}

dp_status dp_backward(const dp_tensor *root) {
    return dp_backward_ex(root, DP_NONE, 0);
}

static void release_edges(const dp_edges *list) {
    for (int i = 0; i < list->count; i++) dp_node_release(list->edges[i].node);
}

static dp_status find_edges(dp_edges *list, dp_tensors tensors) {
    list->edges = dp_scratch(tensors.count, sizeof(dp_edge));
    DP_TRY(dp_status_of(list->edges));
    for (; list->count < tensors.count; list->count++)
        DP_TRY(dp_gradient_edge(tensors.tensors[list->count]->impl, &list->edges[list->count]));
    return DP_OK;
}

static dp_status check_list(const char *name, dp_tensors list, bool may_have_none) {
    if (dp_is_list(list) && list.count > 0 &&
        dp_is_list_of_tensors(dp_tensors_in(&list), may_have_none))
        return dp_refuse_released("dp_gradients", name, list);
    return DP_FAIL(DP_ERROR_ARGUMENT, "%s must be a list of one or more tensors", name);
}

static dp_status check_lists(dp_tensors outputs, dp_tensors output_grads, dp_tensors inputs) {
    DP_TRY(check_list("outputs", outputs, false));
    DP_TRY(check_list("inputs", inputs, false));
    for (int i = 0; i < inputs.count; i++)
        if (!dp_needs_grad(inputs.tensors[i]))
            return DP_FAIL(DP_ERROR_AUTOGRAD, "input %d does not require gradients", i);
    if (dp_is_absent(output_grads)) return DP_OK;
    DP_TRY(check_list("output_grads", output_grads, true));
    if (output_grads.count == outputs.count) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "there are %d outputs, but %d output_grads", outputs.count,
                   output_grads.count);
}

static dp_status find_gradients(dp_tensors outputs, dp_tensors output_grads, dp_tensors inputs,
                                unsigned flags, dp_tensor **gradients) {
    DP_TRY(check_flags(flags, DP_RETAIN_GRAPH | DP_CREATE_GRAPH | DP_ALLOW_UNUSED));
    DP_TRY(check_lists(outputs, output_grads, inputs));
    DP_SCOPE;
    const dp_tensor **seeds = dp_scratch(outputs.count, sizeof(dp_tensor *));
    DP_TRY(dp_status_of(seeds));
    for (int i = 0; i < outputs.count; i++) {
        const dp_tensor *given = dp_is_absent(output_grads) ? DP_NONE : output_grads.tensors[i];
        seeds[i] = seed_for("an output", outputs.tensors[i], given);
        /* It may arrive at an input as it is. */
        if (dp_needs_grad(seeds[i]) && !(flags & DP_CREATE_GRAPH))
            seeds[i] = dp_new_detached(seeds[i]);
        DP_TRY(dp_status_of(seeds[i]));
    }
    if (dp_is_watching(DP_WATCH_DOT)) dp_hooks.watch_backward(outputs);
    __attribute__((cleanup(release_edges))) dp_edges roots = {0}, requested = {0};
    DP_TRY(find_edges(&roots, outputs));
    DP_TRY(find_edges(&requested, inputs));
    DP_TRY(dp_run_backward(roots, seeds, requested, flags, gradients));
    for (int i = 0; i < inputs.count; i++)
        if (!gradients[i] && !(flags & DP_ALLOW_UNUSED))
            return DP_FAIL(DP_ERROR_AUTOGRAD,
                           "the outputs do not depend on input %d; see DP_ALLOW_UNUSED", i);
    for (int i = 0; i < inputs.count; i++)
        gradients[i] = gradients[i] ? dp_escape(gradients[i]) : DP_NONE;
    return DP_OK;
}

dp_status dp_gradients(dp_tensors outputs, dp_tensors output_grads, dp_tensors inputs,
                       unsigned flags, dp_tensor **gradients) {
    if (!gradients) return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "gradients is NULL");
    const dp_status status =
        dp_is_failure(outputs) || dp_is_failure(output_grads) || dp_is_failure(inputs)
            ? dp_fail_on_null(__func__, "a tensor")
            : dp_status_from(__func__,
                             find_gradients(outputs, output_grads, inputs, flags, gradients));
    for (int i = 0; status != DP_OK && dp_is_list(inputs) && i < inputs.count; i++)
        gradients[i] = NULL;
    return status;
}

dp_tensor *dp_gradient_of(const dp_tensor *output, const dp_tensor *input, unsigned flags) {
    dp_tensor *gradient = NULL;
    return dp_gradients(DP_TENSORS(output), DP_ABSENT, DP_TENSORS(input), flags, &gradient) == DP_OK
               ? gradient
               : NULL;
}
