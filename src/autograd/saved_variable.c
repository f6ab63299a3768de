/* What a node saves for backward: the counterpart of PyTorch's SavedVariable.
 *
 * Note [Saved tensors]
 * A saved tensor is detached, because a saved tensor that kept its grad_fn could form a reference
 * cycle with the node. The node notes instead which of its inputs or results the tensor was. While
 * backward is being recorded, that note gives the tensor its grad_fn back. */
#include "autograd/node.h"

#include "base/error.h"
#include "base/host_memory.h"
#include <libdispatch/internal/glue.h>
#include <libdispatch/ops.h>

/* The bytes of a string's characters, or of a list's numbers. */
static size_t bytes_behind(dp_value value) {
    switch (value.tag) {
    case DP_TAG_INTS: return (size_t)value.count * sizeof(int64_t);
    case DP_TAG_SCALARS: return (size_t)value.count * sizeof(dp_scalar);
    case DP_TAG_STRING: return strlen(value.string) + 1;
    default: return 0;
    }
}

static bool holds_tensors(dp_value value) {
    return value.tag == DP_TAG_TENSOR || dp_is_list(value);
}

/* Versions only grow, so their sum changes if any does. */
static uint64_t version_of(dp_value value) {
    if (value.tag == DP_TAG_TENSOR) return dp_version_of(value.tensor->impl);
    const dp_tensors tensors = dp_tensors_in(&value);
    uint64_t sum = 0;
    for (int i = 0; i < tensors.count; i++)
        if (tensors.tensors[i] != DP_NONE) sum += dp_version_of(tensors.tensors[i]->impl);
    return sum;
}

void dp_reset_saved(dp_saved_variable *saved) {
    const dp_value value = saved->value;
    if (value.tag == DP_TAG_TENSOR) dp_release(value.tensor);
    else if (dp_is_list(value)) dp_release_list(value);
    else if (bytes_behind(value)) dp_free_small((void *)value.string, bytes_behind(value));
    saved->value = DP_ABSENT;
}

static dp_tensors detach_all(dp_tensors list) {
    list = dp_keep_list(dp_new_list(list));
    dp_tensor **items = (dp_tensor **)list.tensors; /* which nothing else sees yet */
    for (int i = 0; i < list.count; i++) {
        dp_tensor *attached = dp_take_from_list(items[i]);
        if (attached != DP_NONE) items[i] = dp_give_to_list(dp_new_detached(attached));
        dp_release(attached);
        if (items[i]) continue;
        dp_release_list(list);
        return dp_failed_list();
    }
    return list;
}

/* A copy that lasts until dp_reset_saved, or a failure. */
static dp_value lasting(dp_value value) {
    if (dp_is_failure(value)) return value;
    if (dp_is_list(value)) return detach_all(value);
    value = dp_borrowed(value);
    const size_t bytes = bytes_behind(value);
    if (bytes == 0) return value;
    void *copy = dp_alloc_small(bytes);
    if (!copy) return dp_tensor_value(NULL);
    value.string = memcpy(copy, value.string, bytes);
    return value;
}

static bool has_slot(const dp_node *node, int slot) {
    if (slot >= 0 && slot < node->type->saved_count) return true;
    dp_set_error(DP_ERROR_INDEX, "there is no slot %d, since saved_count is %d", slot,
                 node->type->saved_count);
    return false;
}

static int input_among(const dp_node *node, const dp_tensor *tensor) {
    for (int i = 0; tensor && i < node->edge_count; i++)
        if (node->edges[i].node && node->edges[i].tensor == tensor->impl) return i;
    return -1;
}

DP_INLINE void put(dp_saved_variable *slot, dp_value value, uint64_t version, int input) {
    if (DP_UNLIKELY(!dp_is_absent(slot->value))) dp_reset_saved(slot);
    slot->value = value;
    slot->version = version;
    slot->input = input;
    slot->result = -1;
}

static bool save_tensor(dp_node *node, dp_saved_variable *slot, const dp_tensor *tensor) {
    dp_tensor *kept = tensor ? dp_new_detached(tensor) : NULL;
    if (!kept) return false;
    dp_leave_scopes(kept);
    put(slot, (dp_value){DP_TAG_TENSOR, 0, {.tensor = kept}}, dp_version_of(kept->impl),
        input_among(node, tensor));
    node->has_tensors = true;
    return true;
}

static bool save_other(dp_node *node, dp_saved_variable *slot, dp_value value) {
    value = lasting(value);
    if (dp_is_failure(value)) return false;
    put(slot, value, version_of(value), -1);
    if (!dp_is_list(value)) return true;
    node->has_tensors = true;
    for (int i = 0; i < value.count; i++)
        node->has_lists |=
            value.tensors[i] != DP_NONE && dp_is_floating(value.tensors[i]->impl->dtype);
    return true;
}

void dp_node_save(dp_node *node, int slot, dp_value value) {
    if (!node || node->is_broken) return;
    if (!has_slot(node, slot)) node->is_broken = true;
    else if (value.tag == DP_TAG_TENSOR)
        node->is_broken = !save_tensor(node, &node->saved[slot], value.tensor);
    else if (dp_is_scalar(value)) put(&node->saved[slot], value, 0, -1);
    else node->is_broken = !save_other(node, &node->saved[slot], value);
}

void dp_node_save_copy(dp_node *node, int slot, const dp_tensor *tensor) {
    DP_SCOPE;
    DP_BELOW_AUTOGRAD;
    if (tensor == DP_NONE) return;
    if (dp_node_is_ready(node)) dp_node_save(node, slot, dp_tensor_value(dp_clone(tensor)));
    if (dp_node_is_ready(node)) node->saved[slot].input = input_among(node, tensor);
}

void dp_find_saved_result(dp_node *node, int index, const dp_impl *result) {
    for (dp_saved_variable *saved = node->saved; saved < node->saved + node->type->saved_count;
         saved++) {
        /* A view has the elements of its input, and is not it; what was overwritten is no more. */
        if (saved->value.tag != DP_TAG_TENSOR || (saved->input >= 0 && !node->target)) continue;
        const dp_impl *tensor = saved->value.tensor->impl;
        if (tensor->storage == result->storage && tensor->data == result->data &&
            dp_same_shape(tensor, result))
            saved->result = index;
    }
}

static dp_tensor *unpack_saved(dp_node *node, const dp_saved_variable *saved) {
    dp_tensor *tensor = dp_new_detached(saved->value.tensor);
    if (!tensor) return NULL;
    if (saved->result >= 0) dp_join_history(tensor->impl, node, saved->result);
    else if (saved->input >= 0)
        dp_join_history(tensor->impl, node->edges[saved->input].node,
                        node->edges[saved->input].output_nr);
    return tensor;
}

dp_value dp_node_saved(const dp_node *node, int slot) {
    if (!has_slot(node, slot)) return dp_tensor_value(NULL);
    const dp_value value = node->saved[slot].value;
    if (DP_UNLIKELY(node->call) && node->call->creates_graph && value.tag == DP_TAG_TENSOR)
        return dp_tensor_value(unpack_saved(node->call->node, &node->saved[slot]));
    if (dp_is_list(value)) return dp_tensors_in(&value);
    return dp_is_absent(value) ? DP_ABSENT : value;
}

dp_status dp_check_saved_versions(const dp_node *node) {
    if (node->is_broken)
        return DP_FAIL(DP_ERROR_AUTOGRAD, "the forward call failed to save what backward needs");
    for (int i = 0; node->has_tensors && i < node->type->saved_count; i++) {
        const dp_value value = node->saved[i].value;
        if (!holds_tensors(value) || version_of(value) == node->saved[i].version) continue;
        if (dp_is_list(value))
            return DP_FAIL(DP_ERROR_AUTOGRAD,
                           "a tensor in a list that it saved has since been modified in place");
        return DP_FAIL(DP_ERROR_AUTOGRAD,
                       "a %s tensor of shape %s that it saved has since been modified in place",
                       dp_dtype_name(value.tensor->impl->dtype), DP_SHAPE(value.tensor));
    }
    return DP_OK;
}

enum { FREED = 1, ONE_REFERENCE = 2 };

static bool replace_refcount(dp_node *node, uint32_t *seen, uint32_t saved_refcount) {
    if (DP_IS_ONLY_THREAD) {
        node->saved_refcount = saved_refcount;
        return true;
    }
    uint32_t expected = *seen;
    const bool replaced = __atomic_compare_exchange_n(
        &node->saved_refcount, &expected, saved_refcount, true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
    *seen = expected;
    return replaced;
}

dp_status dp_acquire_saved(dp_node *node) {
    if (!node->has_tensors) return DP_OK;
    for (uint32_t seen = __atomic_load_n(&node->saved_refcount, __ATOMIC_RELAXED); !(seen & FREED);)
        if (replace_refcount(node, &seen, seen + ONE_REFERENCE)) return DP_OK;
    return DP_FAIL(DP_ERROR_AUTOGRAD, "an earlier backward has freed the tensors that it saved; "
                                      "give that one DP_RETAIN_GRAPH");
}

void dp_release_saved(dp_node *node, bool frees) {
    if (!node->has_tensors) return;
    uint32_t seen = __atomic_load_n(&node->saved_refcount, __ATOMIC_RELAXED), left;
    do left = (seen - ONE_REFERENCE) | (frees ? FREED : 0);
    while (!replace_refcount(node, &seen, left));
    for (int i = 0; left == FREED && i < node->type->saved_count; i++)
        if (holds_tensors(node->saved[i].value)) dp_reset_saved(&node->saved[i]);
}
