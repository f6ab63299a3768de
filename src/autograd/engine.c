/* The autograd engine. Each node runs once, when the last of its gradients has arrived. */
#include "autograd/engine.h"

#include "autograd/accumulate_grad.h"
#include "autograd/exclusive.h"
#include "autograd/hooks.h"
#include "autograd/streams.h"
#include "base/error.h"
#include "base/hooks.h"
#include "device/stream.h"
#include "dispatch/autocast_state.h"
#include "tensor/handle.h"
#include <libdispatch/kernel/iter.h>
#include <libdispatch/libdispatch.h>

typedef struct engine {
    dp_backward_task *task;
    dp_node_task *ready, *running;
    dp_stream_guard guard; /* see Note [Backward's streams] */
    bool retains_graph, creates_graph, has_requested_inputs, spans_streams;
} engine;

static dp_ints sizes_in(const dp_result_metadata *metadata) {
    return dp_int_list(metadata->sizes, metadata->ndim);
}

static dp_options options_in(const dp_result_metadata *metadata) {
    return (dp_options){.dtype = metadata->dtype, .device = metadata->device};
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

static const dp_tensor *fit_to_metadata(const dp_tensor *grad, const dp_result_metadata *metadata) {
    if (grad && DP_UNLIKELY(dp_is_sparse(grad->impl))) grad = dp_to_dense(grad);
    if (grad && !dp_same_ints(dp_shape_of(grad->impl), sizes_in(metadata)))
        grad = sum_to_sizes(grad, sizes_in(metadata));
    if (grad && (grad->impl->dtype != metadata->dtype ||
                 !dp_same_device(grad->impl->device, metadata->device)))
        grad = dp_to(grad, options_in(metadata));
    return grad;
}

static dp_status add_to(const engine *run, dp_tensor **sum, const dp_tensor *grad) {
    if (!*sum) return dp_status_of(*sum = dp_kept_ref(grad));
    if (!run->creates_graph && !run->spans_streams && (*sum)->impl->contiguous &&
        dp_is_exclusive(*sum))
        return dp_status_of(dp_add_(*sum, grad));
    return dp_replace_kept(sum, dp_add(*sum, grad));
}

static dp_status add_on(engine *run, dp_stream *consumer, dp_tensor **sum, const dp_tensor *grad) {
    __attribute__((cleanup(dp_reset_stream_guard))) dp_stream_guard guard = {0};
    dp_stream *producer = dp_current_stream(grad->impl->device);
    run->spans_streams |= producer != consumer;
    DP_TRY(dp_wait_and_record_stream(grad, producer, consumer));
    DP_TRY(dp_set_stream_guard(&guard, consumer));
    return add_to(run, sum, grad);
}

/* Takes a gradient along an edge. It stays valid in the caller's scope, to be sent again. */
static dp_status send(engine *run, const dp_edge *edge, const dp_tensor *grad) {
    dp_node_task *node_task = dp_node_task_of(run->task, edge->node);
    const dp_result_metadata *metadata = &edge->node->results[edge->output_nr];
    grad = fit_to_metadata(grad, metadata);
    DP_TRY(dp_status_of(grad));
    dp_tensor **sum = &run->task->grads[node_task->first_grad + edge->output_nr];
    dp_stream *consumer = dp_stream_for(&run->guard, metadata);
    DP_TRY(consumer ? add_on(run, consumer, sum, grad) : add_to(run, sum, grad));
    dp_resolve_dependency(node_task, &run->ready);
    return DP_OK;
}

static const dp_tensor *zeros_in(const dp_result_metadata *metadata) {
    return dp_zeros_ex(sizes_in(metadata), options_in(metadata));
}

static bool is_wanted(const engine *run, dp_edge edge) {
    return edge.node && (!run->has_requested_inputs ||
                         dp_needs_gradients(dp_node_task_of(run->task, edge.node)));
}

/* Gradients that a node computed without being recorded depend on its inputs and on `grads` in an
 * unknown way. So they get a NotImplemented grad_fn, through which backward is an error. */
static dp_status mark_unrecorded(const dp_node *node, dp_tensors grads,
                                 const dp_tensor **input_grads) {
    dp_node *error_node =
        dp_new_not_implemented_node(node->type->name, grads, node->edge_count, node->edge_count);
    DP_TRY(dp_status_of(error_node));
    for (int i = 0; i < node->edge_count; i++) {
        dp_set_edge(error_node, grads.count + i, node->edges[i]);
        if (node->edges[i].node) dp_incref(&node->edges[i].node->header.refcount);
        if (dp_is_tensor(input_grads[i]))
            input_grads[i] = dp_node_attach(error_node, i, dp_new_detached(input_grads[i]));
    }
    dp_node_release(error_node);
    return DP_OK;
}

static dp_status call_backward(const engine *run, dp_node *node, const dp_tensor *const *grads,
                               const dp_tensor **input_grads) {
    if (!run->has_requested_inputs) {
        node->type->backward(node, grads, input_grads);
        return DP_OK;
    }
    bool *wanted = dp_scratch(node->edge_count, sizeof *wanted);
    DP_TRY(dp_status_of(wanted));
    for (int i = 0; i < node->edge_count; i++) wanted[i] = is_wanted(run, node->edges[i]);
    const bool is_recordable = node->allows_create_graph && !node->has_lists;
    const dp_node_call call = {node, wanted, run->creates_graph && is_recordable};
    const dp_node proxy = dp_node_proxy(&call);
    dp_set_grad_enabled(call.creates_graph);
    node->type->backward(&proxy, grads, input_grads);
    dp_set_grad_enabled(run->creates_graph);
    if (run->creates_graph == call.creates_graph) return DP_OK;
    return mark_unrecorded(node, dp_tensor_list(grads, node->type->result_count), input_grads);
}

/* See Note [Shared gradients]. The gradient of a requested input is the caller's too. */
static const dp_tensor *gradient_for(const engine *run, const dp_node_task *node_task,
                                     const dp_tensor *sum) {
    if (DP_LIKELY(node_task->node->allows_shared_grads)) return sum;
    return !node_task->is_requested && !run->spans_streams && dp_is_exclusive(sum) ? sum
                                                                                   : dp_clone(sum);
}

static dp_status differentiate(engine *run, dp_node_task *node_task, dp_tensor *const *sums) {
    DP_SCOPE;
    dp_node *node = node_task->node;
    const dp_tensor *few[32], **grads = few;
    const int64_t count = (int64_t)node->type->result_count + node->edge_count;
    if (count > DP_COUNT(few)) grads = dp_scratch(count, sizeof(dp_tensor *));
    DP_TRY(dp_status_of(grads));
    for (int i = 0; i < node->type->result_count; i++) {
        const dp_result_metadata *metadata = &node->results[i];
        if (sums[i]) grads[i] = gradient_for(run, node_task, sums[i]);
        else
            grads[i] = metadata->dtype && !node->allows_absent_grads ? zeros_in(metadata) : DP_NONE;
        DP_TRY(dp_status_of(grads[i]));
    }
    /* The versions are checked again, because the node may have saved a gradient that has since
     * been added to. */
    if (node->has_tensors) DP_TRY(dp_check_saved_versions(node));

    const dp_tensor **input_grads = grads + node->type->result_count;
    for (int i = 0; i < node->edge_count; i++) input_grads[i] = NULL;
    const uint32_t error_count = dp_this_thread.error_count;
    DP_TRY(call_backward(run, node, grads, input_grads));
    for (int i = 0; i < node->edge_count; i++)
        if (dp_is_released(input_grads[i]))
            return dp_fail_on_released(node->type->name, "a gradient", input_grads[i]);
    if (dp_is_watching(DP_WATCH_NAN)) DP_TRY(dp_hooks.watch_gradients(grads, input_grads));
    if (node_task->has_acquired_saved) dp_release_saved(node, !run->retains_graph);
    node_task->has_acquired_saved = false;
    for (int i = 0; i < node->edge_count; i++) {
        const dp_edge *edge = &node->edges[i];
        if (!is_wanted(run, *edge)) continue;
        if (!input_grads[i] && dp_has_failed_since(error_count)) return dp_error_code();
        if (!input_grads[i])
            return DP_FAIL(DP_ERROR_AUTOGRAD, "it gave NULL as the gradient of input %d", i);
        DP_TRY(send(run, edge,
                    input_grads[i] == DP_NONE ? zeros_in(&edge->node->results[edge->output_nr])
                                              : input_grads[i]));
    }
    return DP_OK;
}

static dp_status run_node(void *context) {
    engine *run = context;
    dp_node_task *node_task = run->running;
    dp_node *node = node_task->node;
    dp_tensor **sums = &run->task->grads[node_task->first_grad];
    dp_stream *stream = dp_stream_of(node);
    if (stream) DP_TRY(dp_set_stream_guard(&run->guard, stream));
    if (stream && node_task->has_acquired_saved) DP_TRY(dp_record_saved(node, stream));
    if (DP_UNLIKELY(dp_has_hooks(node))) DP_TRY(dp_run_hooks(node, sums, run->spans_streams));
    if (node_task->should_execute)
        DP_TRY(dp_is_accumulate_grad(node) ? dp_accumulate_grad(node, sums[0], !run->spans_streams)
                                           : differentiate(run, node_task, sums));
    for (int i = 0; i < node->type->result_count && !node_task->is_requested; i++) {
        dp_release(sums[i]);
        sums[i] = NULL;
    }
    return DP_OK;
}

static DP_COLD dp_status watch_node(engine *run) {
    const dp_node *node = run->running->node;
    return dp_hooks.watch_work(&(dp_work){.name = node->type->name, .node = node}, run_node, run);
}

/* A gradient from dp_grad would grow while it was still on its way to other leaves. */
static const dp_tensor *apart_from_leaves(const engine *run, const dp_tensor *grad) {
    const dp_storage *storage = grad->impl->storage;
    if (run->has_requested_inputs || dp_refcount_is_one(&storage->refcount)) return grad;
    for (int64_t i = 0; i < run->task->node_count; i++) {
        dp_node *node = run->task->node_tasks[i].node;
        if (dp_is_accumulate_grad(node) && dp_leaf_accumulates_in(node, storage))
            return dp_clone(grad);
    }
    return grad;
}

static dp_status run_ready_nodes(engine *run, dp_edges roots, const dp_tensor *const *root_grads) {
    for (int i = 0; i < roots.count; i++)
        if (is_wanted(run, roots.edges[i]))
            DP_TRY(send(run, &roots.edges[i], apart_from_leaves(run, root_grads[i])));
    while (run->ready) {
        const dp_node_task *node_task = run->running = run->ready;
        run->ready = node_task->next;
        const dp_status status = dp_is_watching(DP_WATCH_CALLS) ? watch_node(run) : run_node(run);
        if (run->guard.callers_stream) dp_reset_stream_guard(&run->guard);
        DP_TRY(dp_status_from(node_task->node->type->name, status));
    }
    return DP_OK;
}

/* Makes the caller's streams wait for the nodes'. */
static dp_status join_streams(const dp_backward_task *task) {
    dp_stream *joined[8] = {NULL}; /* the latest, so that few are waited for twice */
    for (int64_t i = 0, count = 0; i < task->node_count; i++) {
        dp_stream *stream = dp_stream_of(task->node_tasks[i].node);
        for (int each = 0; each < DP_COUNT(joined); each++)
            if (joined[each] == stream) stream = NULL;
        if (!stream) continue;
        joined[count++ % DP_COUNT(joined)] = stream;
        DP_TRY(dp_order_streams(dp_current_stream(dp_stream_device(stream)), stream));
    }
    return DP_OK;
}

static dp_status collect(const dp_backward_task *task, dp_edges requested, dp_tensor **found) {
    for (int i = 0; i < requested.count; i++) {
        const dp_node_task *node_task = dp_node_task_of(task, requested.edges[i].node);
        dp_tensor **sum =
            node_task ? &task->grads[node_task->first_grad + requested.edges[i].output_nr] : NULL;
        found[i] = NULL;
        if (!sum || !*sum) continue;
        const dp_device device = (*sum)->impl->device;
        if (device.type != DP_CPU) DP_TRY(dp_record_stream(*sum, dp_current_stream(device)));
        DP_TRY(dp_make_exclusive(sum));
        DP_TRY(dp_status_of(found[i] = dp_ref(*sum)));
    }
    return DP_OK;
}

/* Frees the backward task. The rest is needed only when a C++ exception is leaving a node. */
static void end_run(engine *run) {
    if (DP_UNLIKELY(run->guard.callers_stream)) dp_reset_stream_guard(&run->guard);
    if (DP_UNLIKELY(run->spans_streams)) join_streams(run->task);
    dp_free_backward_task(run->task);
}

dp_status dp_run_backward(dp_edges roots, const dp_tensor *const *root_grads, dp_edges requested,
                          unsigned flags, dp_tensor **found) {
    DP_BELOW_AUTOGRAD;                             /* whose end restores the caller's settings */
    dp_this_thread.excluded |= dp_autocast_keys(); /* gradients have the forward calls' dtypes */
    dp_backward_task task;
    __attribute__((cleanup(end_run)))
    engine run = {.task = &task,
                  .retains_graph = flags & (DP_RETAIN_GRAPH | DP_CREATE_GRAPH),
                  .creates_graph = flags & DP_CREATE_GRAPH,
                  .has_requested_inputs = requested.count > 0};
    if (run.creates_graph) dp_set_grad_enabled(true);
    dp_status status = dp_init_backward_task(&task, roots, requested);
    if (status == DP_OK) status = run_ready_nodes(&run, roots, root_grads);
    const dp_status joining =
        run.spans_streams ? join_streams(&task) : DP_OK; /* after a failure too */
    run.spans_streams = false;
    if (status == DP_OK) status = joining;
    return status == DP_OK ? collect(&task, requested, found) : status;
}
