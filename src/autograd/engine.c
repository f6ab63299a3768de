/* Backward: each node runs once, when the last of its gradients has arrived. */
#include "autograd/engine.h"

#include "autograd/hooks.h"
#include "autograd/leaf.h"
#include "autograd/own.h"
#include "autograd/streams.h"
#include "base/error.h"
#include "base/hooks.h"
#include "device/stream.h"
#include "dispatch/autocast_state.h"
#include "tensor/handle.h"
#include <libdispatch/kernel/iter.h>
#include <libdispatch/libdispatch.h>

typedef struct engine {
    dp_plan *plan;
    dp_step *ready, *running;
    dp_visit visit; /* see Note [Backward's streams] */
    bool retains_graph, creates_graph, has_goals, spans_streams;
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
    if (grad && DP_UNLIKELY(dp_is_sparse(grad->impl))) grad = dp_to_dense(grad);
    if (grad && !dp_same_ints(dp_shape_of(grad->impl), sizes_in(form)))
        grad = sum_to_sizes(grad, sizes_in(form));
    if (grad &&
        (grad->impl->dtype != form->dtype || !dp_same_device(grad->impl->device, form->device)))
        grad = dp_to(grad, options_in(form));
    return grad;
}

static dp_status add_to(const engine *run, dp_tensor **sum, const dp_tensor *grad) {
    if (!*sum) return dp_status_of(*sum = dp_kept_ref(grad));
    if (!run->creates_graph && !run->spans_streams && (*sum)->impl->contiguous && dp_is_own(*sum))
        return dp_status_of(dp_add_(*sum, grad));
    return dp_replace_kept(sum, dp_add(*sum, grad));
}

static dp_status add_on(engine *run, dp_stream *consumer, dp_tensor **sum, const dp_tensor *grad) {
    __attribute__((cleanup(dp_end_visit))) dp_visit visit = {0};
    dp_stream *producer = dp_current_stream(grad->impl->device);
    run->spans_streams |= producer != consumer;
    DP_TRY(dp_hand_over(grad, producer, consumer));
    DP_TRY(dp_begin_visit(&visit, consumer));
    return add_to(run, sum, grad);
}

/* Takes a gradient along an edge. It stays valid in the caller's scope, to be sent again. */
static dp_status send(engine *run, const dp_edge *edge, const dp_tensor *grad) {
    dp_step *step = dp_step_of(run->plan, edge->node);
    const dp_result_form *form = &edge->node->results[edge->output];
    grad = conform(grad, form);
    DP_TRY(dp_status_of(grad));
    dp_tensor **sum = &run->plan->grads[step->first_grad + edge->output];
    dp_stream *consumer = dp_stream_for(&run->visit, form);
    DP_TRY(consumer ? add_on(run, consumer, sum, grad) : add_to(run, sum, grad));
    dp_arrive(step, &run->ready);
    return DP_OK;
}

static const dp_tensor *zeros_in(const dp_result_form *form) {
    return dp_zeros_ex(sizes_in(form), options_in(form));
}

static bool is_wanted(const engine *run, dp_edge edge) {
    return edge.node && (!run->has_goals || dp_needs_gradients(dp_step_of(run->plan, edge.node)));
}

/* The gradients that a node gave without being recorded depend on its inputs and on `grads` in a
 * way that no one knows. So they get a history through which backward is an error. */
static dp_status mark_unrecorded(const dp_node *node, dp_tensors grads,
                                 const dp_tensor **input_grads) {
    dp_node *end = dp_new_dead_end(node->type->name, grads, node->edge_count, node->edge_count);
    DP_TRY(dp_status_of(end));
    for (int i = 0; i < node->edge_count; i++) {
        dp_set_edge(end, grads.count + i, node->edges[i]);
        if (node->edges[i].node) dp_add_reference(&node->edges[i].node->history.refs);
        if (dp_is_tensor(input_grads[i]))
            input_grads[i] = dp_node_attach(end, i, dp_new_detached(input_grads[i]));
    }
    dp_node_release(end);
    return DP_OK;
}

static dp_status call_backward(const engine *run, dp_node *node, const dp_tensor *const *grads,
                               const dp_tensor **input_grads) {
    if (!run->has_goals) {
        node->type->backward(node, grads, input_grads);
        return DP_OK;
    }
    bool *wanted = dp_scratch(node->edge_count, sizeof *wanted);
    DP_TRY(dp_status_of(wanted));
    for (int i = 0; i < node->edge_count; i++) wanted[i] = is_wanted(run, node->edges[i]);
    const bool is_recordable = node->allows_create_graph && !node->has_lists;
    const dp_pass pass = {node, wanted, run->creates_graph && is_recordable};
    const dp_node stand_in = dp_node_in_pass(&pass);
    dp_set_grad_enabled(pass.creates_graph);
    node->type->backward(&stand_in, grads, input_grads);
    dp_set_grad_enabled(run->creates_graph);
    if (run->creates_graph == pass.creates_graph) return DP_OK;
    return mark_unrecorded(node, dp_tensor_list(grads, node->type->result_count), input_grads);
}

/* See Note [Shared gradients]. A goal's gradient is the caller's too. */
static const dp_tensor *gradient_for(const engine *run, const dp_step *step, const dp_tensor *sum) {
    if (DP_LIKELY(step->node->allows_shared_grads)) return sum;
    return !step->is_goal && !run->spans_streams && dp_is_own(sum) ? sum : dp_clone(sum);
}

static dp_status differentiate(engine *run, dp_step *step, dp_tensor *const *sums) {
    DP_SCOPE;
    dp_node *node = step->node;
    const dp_tensor *few[32], **grads = few;
    const int64_t count = (int64_t)node->type->result_count + node->edge_count;
    if (count > DP_COUNT(few)) grads = dp_scratch(count, sizeof(dp_tensor *));
    DP_TRY(dp_status_of(grads));
    for (int i = 0; i < node->type->result_count; i++) {
        const dp_result_form *form = &node->results[i];
        if (sums[i]) grads[i] = gradient_for(run, step, sums[i]);
        else grads[i] = form->dtype ? zeros_in(form) : DP_NONE;
        DP_TRY(dp_status_of(grads[i]));
    }
    /* Again: it may have saved a gradient that has since grown. */
    if (node->has_tensors) DP_TRY(dp_check_saved(node));

    const dp_tensor **input_grads = grads + node->type->result_count;
    for (int i = 0; i < node->edge_count; i++) input_grads[i] = NULL;
    const uint32_t error_count = dp_this_thread.error_count;
    DP_TRY(call_backward(run, node, grads, input_grads));
    for (int i = 0; i < node->edge_count; i++)
        if (dp_is_released(input_grads[i]))
            return dp_fail_on_released(node->type->name, "a gradient", input_grads[i]);
    if (dp_is_watching(DP_WATCH_NAN)) DP_TRY(dp_hooks.watch_gradients(grads, input_grads));
    if (step->holds_saved) dp_let_go_of_saved(node, !run->retains_graph);
    step->holds_saved = false;
    for (int i = 0; i < node->edge_count; i++) {
        const dp_edge *edge = &node->edges[i];
        if (!is_wanted(run, *edge)) continue;
        if (!input_grads[i] && dp_has_failed_since(error_count)) return dp_error_code();
        if (!input_grads[i])
            return DP_FAIL(DP_ERROR_AUTOGRAD, "it gave NULL as the gradient of input %d", i);
        DP_TRY(send(run, edge,
                    input_grads[i] == DP_NONE ? zeros_in(&edge->node->results[edge->output])
                                              : input_grads[i]));
    }
    return DP_OK;
}

static dp_status run_step(void *context) {
    engine *run = context;
    dp_step *step = run->running;
    dp_node *node = step->node;
    dp_tensor **sums = &run->plan->grads[step->first_grad];
    dp_stream *stream = dp_stream_of(node);
    if (stream) DP_TRY(dp_begin_visit(&run->visit, stream));
    if (stream && step->holds_saved) DP_TRY(dp_record_saved(node, stream));
    if (DP_UNLIKELY(dp_has_hooks(node))) DP_TRY(dp_run_hooks(node, sums, run->spans_streams));
    if (step->runs)
        DP_TRY(dp_is_leaf_node(node) ? dp_leaf_accumulate(node, sums[0], !run->spans_streams)
                                     : differentiate(run, step, sums));
    for (int i = 0; i < node->type->result_count && !step->is_goal; i++) {
        dp_release(sums[i]);
        sums[i] = NULL;
    }
    return DP_OK;
}

static DP_COLD dp_status watch_step(engine *run) {
    const dp_node *node = run->running->node;
    return dp_hooks.watch_work(&(dp_work){.name = node->type->name, .node = node}, run_step, run);
}

/* A gradient from dp_grad would grow while it was still on its way to other leaves. */
static const dp_tensor *apart_from_leaves(const engine *run, const dp_tensor *grad) {
    const dp_storage *storage = grad->impl->storage;
    if (run->has_goals || dp_is_only_reference(&storage->refs)) return grad;
    for (int64_t i = 0; i < run->plan->step_count; i++) {
        dp_node *node = run->plan->steps[i].node;
        if (dp_is_leaf_node(node) && dp_leaf_accumulates_in(node, storage)) return dp_clone(grad);
    }
    return grad;
}

static dp_status run_plan(engine *run, dp_edges roots, const dp_tensor *const *root_grads) {
    for (int i = 0; i < roots.count; i++)
        if (is_wanted(run, roots.edges[i]))
            DP_TRY(send(run, &roots.edges[i], apart_from_leaves(run, root_grads[i])));
    while (run->ready) {
        const dp_step *step = run->running = run->ready;
        run->ready = step->next;
        const dp_status status = dp_is_watching(DP_WATCH_CALLS) ? watch_step(run) : run_step(run);
        if (run->visit.callers) dp_end_visit(&run->visit);
        DP_TRY(dp_status_from(step->node->type->name, status));
    }
    return DP_OK;
}

/* Makes the caller's streams wait for the nodes'. */
static dp_status join_streams(const dp_plan *plan) {
    dp_stream *joined[8] = {NULL}; /* the latest, so that few are waited for twice */
    for (int64_t i = 0, count = 0; i < plan->step_count; i++) {
        dp_stream *stream = dp_stream_of(plan->steps[i].node);
        for (int each = 0; each < DP_COUNT(joined); each++)
            if (joined[each] == stream) stream = NULL;
        if (!stream) continue;
        joined[count++ % DP_COUNT(joined)] = stream;
        DP_TRY(dp_order(dp_current_stream(dp_stream_device(stream)), stream));
    }
    return DP_OK;
}

static dp_status collect(const dp_plan *plan, dp_edges goals, dp_tensor **found) {
    for (int i = 0; i < goals.count; i++) {
        const dp_step *step = dp_step_of(plan, goals.edges[i].node);
        dp_tensor **sum = step ? &plan->grads[step->first_grad + goals.edges[i].output] : NULL;
        found[i] = NULL;
        if (!sum || !*sum) continue;
        const dp_device device = (*sum)->impl->device;
        if (device.type != DP_CPU) DP_TRY(dp_record_stream(*sum, dp_current_stream(device)));
        DP_TRY(dp_make_own(sum));
        DP_TRY(dp_status_of(found[i] = dp_ref(*sum)));
    }
    return DP_OK;
}

/* Has more to do than free the plan only when a C++ exception is leaving a step. */
static void end_run(engine *run) {
    if (DP_UNLIKELY(run->visit.callers)) dp_end_visit(&run->visit);
    if (DP_UNLIKELY(run->spans_streams)) join_streams(run->plan);
    dp_free_plan(run->plan);
}

dp_status dp_run_backward(dp_edges roots, const dp_tensor *const *root_grads, dp_edges goals,
                          unsigned flags, dp_tensor **found) {
    DP_BELOW_AUTOGRAD;                             /* whose end restores the caller's settings */
    dp_this_thread.excluded |= dp_autocast_keys(); /* gradients have the forward calls' dtypes */
    dp_plan plan;
    __attribute__((cleanup(end_run)))
    engine run = {.plan = &plan,
                  .retains_graph = flags & (DP_RETAIN_GRAPH | DP_CREATE_GRAPH),
                  .creates_graph = flags & DP_CREATE_GRAPH,
                  .has_goals = goals.count > 0};
    if (run.creates_graph) dp_set_grad_enabled(true);
    dp_status status = dp_make_plan(&plan, roots, goals);
    if (status == DP_OK) status = run_plan(&run, roots, root_grads);
    const dp_status joining =
        run.spans_streams ? join_streams(&plan) : DP_OK; /* after a failure too */
    run.spans_streams = false;
    if (status == DP_OK) status = joining;
    return status == DP_OK ? collect(&plan, goals, found) : status;
}
