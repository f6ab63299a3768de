/* Building and freeing nodes. */
#include "autograd/node.h"

#include "autograd/accumulate_grad.h"
#include "autograd/hooks.h"
#include "autograd/streams.h"
#include "autograd/view.h"
#include "base/hooks.h"
#include "base/host_memory.h"
#include "tensor/handle.h"
#include <stdlib.h>

static __thread uint64_t latest_topological_nr DP_FAST_TLS;

static void add_if_dying(dp_node **dying, dp_node *node) {
    if (!node || !dp_decref(&node->header.refcount)) return;
    node->next_dying = *dying;
    *dying = node;
}

/* By a list and not by recursion, since an autograd graph can be deeper than any stack. */
static void destroy(dp_node_header *header) {
    dp_node *dying = (dp_node *)header;
    dying->next_dying = NULL;
    while (dying) {
        dp_node *node = dying;
        dying = node->next_dying;
        for (int i = 0; i < node->edge_count; i++) add_if_dying(&dying, node->edges[i].node);
        for (int i = 0; i < node->type->saved_count; i++)
            if (!dp_is_absent(node->saved[i].value)) dp_reset_saved(&node->saved[i]);
        if (dp_is_accumulate_grad(node)) dp_destroy_accumulate_grad(node);
        if (node->hooks) dp_drop_hooks(node);
        if (node->origin) free(node->origin);
        dp_free_small(node, node->bytes);
    }
}

/* All but the edges. */
DP_INLINE dp_node *allocate(const dp_node_type *type, int edge_count, size_t extra) {
    const size_t edges_at = sizeof(dp_node) + extra;
    const size_t results_at = edges_at + (size_t)edge_count * sizeof(dp_edge);
    const size_t saved_at = results_at + (size_t)type->result_count * sizeof(dp_result_metadata);
    const size_t bytes = saved_at + (size_t)type->saved_count * sizeof(dp_saved_variable);
    dp_node *node = dp_alloc_small(bytes);
    if (!node) return NULL;
    node->header = (dp_node_header){1, destroy};
    node->type = type;
    node->edge_count = edge_count;
    node->is_broken = node->has_tensors = node->has_lists = false;
    node->allows_create_graph = node->allows_shared_grads = node->allows_absent_grads = false;
    node->saved_refcount = 0;
    node->topological_nr = ++latest_topological_nr;
    node->bytes = bytes;
    node->edges = (dp_edge *)((char *)node + edges_at);
    node->results = (dp_result_metadata *)((char *)node + results_at);
    node->saved = (dp_saved_variable *)((char *)node + saved_at);
    node->hooks = NULL;
    node->origin = dp_is_watching(DP_WATCH_NAN) ? dp_hooks.describe_forward_call() : NULL;
    node->call = NULL;
    node->target = NULL;
    node->copy_slices = NULL;
    for (int i = 0; i < type->result_count; i++) node->results[i].dtype = DP_ANY_DTYPE;
    for (int i = 0; i < type->saved_count; i++) node->saved[i].value.tag = DP_TAG_ABSENT;
    return node;
}

dp_node *dp_node_allocate(const dp_node_type *type, int edge_count, size_t extra) {
    dp_node *node = allocate(type, edge_count, extra);
    for (int i = 0; node && i < edge_count; i++) node->edges[i].node = NULL;
    return node;
}

void dp_node_release(dp_node *node) {
    if (!node) return;
    if (node->copy_slices) { /* it holds the node in turn */
        dp_node_decref(&node->copy_slices->header);
        node->copy_slices = NULL;
    }
    dp_node_decref(&node->header);
}

dp_status dp_gradient_edge(const dp_impl *tensor, dp_edge *edge) {
    if (DP_UNLIKELY(dp_has_stale_grad_fn(tensor))) DP_TRY(dp_rebase_history((dp_impl *)tensor));
    *edge = (dp_edge){dp_grad_fn_of(tensor), tensor->output_nr, tensor};
    dp_incref(&tensor->grad_fn->refcount);
    return DP_OK;
}

DP_INLINE void number_after(dp_node *node, const dp_node *behind) {
    if (DP_UNLIKELY(behind->topological_nr >= node->topological_nr))
        node->topological_nr = latest_topological_nr = behind->topological_nr + 1;
}

void dp_set_edge(dp_node *node, int index, dp_edge edge) {
    node->edges[index] = edge;
    if (edge.node) number_after(node, edge.node);
}

/* A node that has its own copy of the type, and edges for `inputs`, which may be fewer than the
 * type's input_count. */
DP_INLINE dp_node *new_node(const dp_node_type *type, const dp_tensor *const *inputs, int count) {
    dp_node *node = allocate(type, type->input_count, sizeof *type);
    if (!node) return NULL;
    node->type = memcpy(node + 1, type, sizeof *type);
    bool has_failed = false;
    for (int i = 0; i < node->edge_count; i++) {
        node->edges[i].node = NULL;
        if (i >= count || !dp_needs_grad(inputs[i])) continue;
        if (dp_gradient_edge(inputs[i]->impl, &node->edges[i]) != DP_OK) has_failed = true;
        else number_after(node, node->edges[i].node);
    }
    if (!has_failed) return node;
    dp_node_release(node);
    return NULL;
}

dp_node *dp_node_new(const dp_node_type *type, const dp_tensor *const *inputs) {
    if (!type->backward || type->result_count < 1 || (type->input_count | type->saved_count) < 0)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT,
                            "%s needs a backward, a result, and no negative count", type->name);
    return new_node(type, inputs, type->input_count);
}

dp_node *dp_new_not_implemented_node(const char *culprit, dp_tensors inputs, int spare_edges,
                                     int result_count) {
    /* The backward task recognises this type by its NULL function, and finds the operator's name in
     * saved slot 0. */
    const dp_node_type type = {"NotImplemented", NULL, inputs.count + spare_edges, result_count, 1};
    dp_node *node = new_node(&type, inputs.tensors, inputs.count);
    dp_node_save(node, 0, dp_string_value(culprit));
    if (dp_node_is_ready(node)) return node;
    dp_node_release(node);
    return NULL;
}

dp_node *dp_node_allow_create_graph(dp_node *node) {
    if (node) node->allows_create_graph = true;
    return node;
}

dp_node *dp_node_allow_shared_grads(dp_node *node) {
    if (node) node->allows_shared_grads = true;
    return node;
}

dp_status dp_prepare_in_place(dp_node *node, const dp_impl *target) {
    const dp_impl *base = target->base;
    if (dp_is_leaf(base ? base : target))
        return DP_FAIL(DP_ERROR_AUTOGRAD,
                       "cannot overwrite %s that requires gradients, except under DP_NO_GRAD",
                       base ? "a view of a leaf" : "a leaf");
    if (base && !dp_is_differentiable_view(target))
        return DP_FAIL(DP_ERROR_AUTOGRAD,
                       "cannot record a write to a view that was made under DP_NO_GRAD");
    if (target->is_multi_output_view)
        return DP_FAIL(DP_ERROR_AUTOGRAD,
                       "cannot record a write to one of the views that a split gave; use narrow");
    node->target = target;
    if (!base || !dp_is_floating(target->dtype)) return DP_OK;
    for (int i = 0; target->grad_fn_count && !base->grad_fn && i < node->edge_count; i++) {
        if (node->edges[i].node &&
            node->edges[i].tensor == target) { /* from before a detach_ of the base */
            dp_node_decref(&node->edges[i].node->header);
            node->edges[i].node = NULL;
        }
    }
    /* Made before the write: failing after it would leave the base with a false history. */
    node->copy_slices = dp_new_copy_slices(target, node);
    return dp_status_of(node->copy_slices);
}

dp_node *dp_node_new_in_place(const dp_node_type *type, const dp_tensor *const *inputs,
                              const dp_tensor *target) {
    dp_node *node = dp_node_new(type, inputs);
    if (!node || dp_prepare_in_place(node, target->impl) == DP_OK) return node;
    dp_node_release(node);
    return NULL;
}

bool dp_node_wants(const dp_node *node, int input) {
    if (!node || (unsigned)input >= (unsigned)node->edge_count) return false;
    return node->call ? node->call->wanted[input] : node->edges[input].node != NULL;
}

bool dp_node_is_ready(const dp_node *node) {
    return node && !node->is_broken;
}

void dp_set_result_metadata(dp_node *node, int index, const dp_impl *tensor) {
    dp_result_metadata *metadata = &node->results[index];
    metadata->dtype = tensor->dtype;
    metadata->device = tensor->device;
    metadata->stream = tensor->device.type == DP_CPU || dp_is_accumulate_grad(node)
                           ? NULL
                           : dp_stream_to_remember(tensor->device);
    metadata->ndim = tensor->ndim;
    memcpy(metadata->sizes, tensor->sizes, sizeof metadata->sizes);
}

/* The tensor takes over a reference. */
static void set_grad_fn(dp_impl *tensor, dp_node *node, int index) {
    tensor->grad_fn = &node->header;
    tensor->grad_fn_count++;
    tensor->unrecorded_keys = dp_is_accumulate_grad(node) ? 0 : DP_KEY_BIT(DP_KEY_READ_ONLY);
    tensor->output_nr = index;
    tensor->keys |= DP_KEY_BIT(DP_KEY_AUTOGRAD_CPU - DP_KEY_CPU + tensor->device.type);
}

void dp_join_history(dp_impl *tensor, dp_node *node, int index) {
    dp_node_header *previous = tensor->grad_fn;
    dp_incref(&node->header.refcount);
    set_grad_fn(tensor, node, index);
    if (tensor->base) {
        tensor->base_keys = &tensor->base->keys;
        tensor->grad_fn_count = tensor->base->grad_fn_count;
    }
    dp_node_decref(previous);
}

void dp_set_history(dp_impl *tensor, dp_node *node, int index) {
    dp_set_result_metadata(node, index, tensor);
    dp_join_history(tensor, node, index);
}

/* A custom Autograd kernel may attach the items of a list, which stay the list's. */
static void release_result(dp_tensor *result) {
    if (dp_may_release(result)) dp_release(result);
}

/* A kernel may return a tensor that it was given, whose own grad_fn has to stay. Or it may return a
 * view of a temporary, which as a base would have no history for later writes to build on. */
static dp_tensor *make_distinct(dp_tensor *result) {
    dp_impl *impl = result->impl;
    if (dp_refcount_is_one(&impl->refcount) && !impl->grad_fn) {
        if (impl->base && !impl->base->grad_fn_count) dp_forget_base(impl);
        return result;
    }
    const dp_geometry geometry = dp_geometry_of(impl);
    dp_tensor *view = dp_new_view(result, &geometry, 0);
    release_result(result);
    return view;
}

dp_tensor *dp_node_attach(dp_node *node, int index, dp_tensor *result) {
    if (!node) return NULL;
    if (!dp_is_tensor(result) || !dp_is_floating(result->impl->dtype)) return result;
    if (dp_is_released(result)) {
        dp_fail_on_released(node->type->name, "a result", result);
        return NULL;
    }
    if (index < 0 || index >= node->type->result_count) {
        dp_set_error(DP_ERROR_INDEX, "%s has no result %d", node->type->name, index);
        node->is_broken = true;
        index = 0;
    }
    if (!node->target) {
        if (node->is_broken) {
            release_result(result);
            return NULL;
        }
        result = make_distinct(result);
    }
    if (!result) return NULL;
    if (node->has_tensors) dp_find_saved_result(node, index, result->impl);
    /* After a write even a broken node is attached, so that backward fails and is not wrong. */
    if (node->copy_slices) {
        dp_set_result_metadata(node, index, result->impl);
        dp_set_history(result->impl->base, node->copy_slices, 0);
        if (dp_rebase_written_view(result->impl) != DP_OK) return NULL;
    } else {
        dp_set_history(result->impl, node, index);
    }
    return node->is_broken ? NULL : result;
}

/* The list is new, so nothing else sees its handles change. */
dp_status dp_attach_list(dp_node *node, int first, dp_tensors list) {
    dp_tensor **items = (dp_tensor **)list.tensors;
    for (int i = 0; i < list.count; i++) {
        items[i] = dp_give_to_list(dp_node_attach(node, first + i, dp_take_from_list(items[i])));
        DP_TRY(dp_status_of(items[i]));
    }
    return DP_OK;
}

/* A float that is no view, whose elements nothing else has seen, and which no node has saved. */
static bool is_fresh(const dp_tensor *result) {
    if (!dp_is_tensor(result)) return false;
    const dp_impl *impl = result->impl;
    return dp_is_floating(impl->dtype) && !impl->grad_fn &&
           impl->storage == &impl->inline_storage && dp_refcount_is_one(&impl->refcount) &&
           dp_refcount_is_one(&impl->inline_storage.refcount);
}

dp_tensor *dp_node_finish(dp_node *node, dp_tensor *result) {
    if (dp_node_is_ready(node) && !node->target && is_fresh(result)) {
        dp_set_result_metadata(node, 0, result->impl);
        set_grad_fn(result->impl, node, 0);
        return result;
    }
    result = dp_node_attach(node, 0, result);
    dp_node_release(node);
    return result;
}
