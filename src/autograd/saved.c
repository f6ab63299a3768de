/* What a node keeps for backward. */
#include "autograd/node.h"

#include <libdispatch/ops.h>

void dp_forget_saved(dp_saved *saved) {
    const dp_value value = saved->value;
    if (value.tag == DP_TAG_TENSOR) dp_release(value.tensor);
    else if (value.tag == DP_TAG_INTS)
        dp_free((void *)value.ints, (size_t)value.count * sizeof(int64_t));
    else if (value.tag == DP_TAG_STRING) dp_free((void *)value.string, strlen(value.string) + 1);
    saved->value = DP_ABSENT;
}

static void *duplicate(const void *data, size_t bytes) {
    void *copy = dp_alloc(bytes);
    return copy && bytes ? memcpy(copy, data, bytes) : copy;
}

static void save_tensor(dp_node *node, int slot, dp_tensor *owned) {
    if (!owned) {
        node->is_broken = true;
        return;
    }
    node->saved[slot].value = dp_tensor_value(dp_keep(owned));
    node->saved[slot].version = __atomic_load_n(&owned->impl->storage->version, __ATOMIC_RELAXED);
    node->has_tensors = true;
}

void dp_node_save(dp_node *node, int slot, dp_value value) {
    if (!dp_node_is_ready(node)) return;
    if (value.tag == DP_TAG_TENSOR) {
        save_tensor(node, slot, value.tensor ? dp_new_detached(value.tensor) : NULL);
        return;
    }
    if (value.tag == DP_TAG_INTS) {
        value.ints = duplicate(value.ints, (size_t)value.count * sizeof(int64_t));
        node->is_broken = !value.ints;
    } else if (value.tag == DP_TAG_STRING) {
        value.string = duplicate(value.string, strlen(value.string) + 1);
        node->is_broken = !value.string;
    }
    if (!node->is_broken) node->saved[slot].value = value;
}

void dp_node_save_copy(dp_node *node, int slot, const dp_tensor *tensor) {
    DP_BELOW_AUTOGRAD;
    if (dp_node_is_ready(node)) save_tensor(node, slot, dp_clone(tensor));
}

dp_value dp_node_saved(const dp_node *node, int slot) {
    return dp_is_absent(node->saved[slot].value) ? DP_ABSENT : node->saved[slot].value;
}

dp_status dp_check_saved(const dp_node *node) {
    if (node->is_broken)
        return DP_FAIL(DP_ERROR_AUTOGRAD, "the forward call failed to save what backward needs");
    for (int i = 0; node->has_tensors && i < node->type->saved_count; i++) {
        const dp_saved *saved = &node->saved[i];
        if (saved->value.tag != DP_TAG_TENSOR) continue;
        const dp_impl *tensor = saved->value.tensor->impl;
        if (__atomic_load_n(&tensor->storage->version, __ATOMIC_RELAXED) != saved->version)
            return DP_FAIL(DP_ERROR_AUTOGRAD,
                           "a %s tensor of shape %s that it saved has since been modified in place",
                           dp_dtype_name(tensor->dtype), DP_SHAPE(saved->value.tensor));
    }
    return DP_OK;
}

enum { SPENT = 1, ONE_HOLD = 2 };

static bool replace_holds(dp_node *node, uint32_t *seen, uint32_t holds) {
    uint32_t expected = *seen;
    const bool replaced = __atomic_compare_exchange_n(&node->holds, &expected, holds, true,
                                                      __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
    *seen = expected;
    return replaced;
}

dp_status dp_hold_saved(dp_node *node) {
    if (!node->has_tensors) return DP_OK;
    for (uint32_t seen = __atomic_load_n(&node->holds, __ATOMIC_RELAXED); !(seen & SPENT);)
        if (replace_holds(node, &seen, seen + ONE_HOLD)) return DP_OK;
    return DP_FAIL(DP_ERROR_AUTOGRAD, "an earlier backward has freed the tensors that it saved; "
                                      "give that one DP_RETAIN_GRAPH");
}

void dp_let_go_of_saved(dp_node *node, bool spends) {
    if (!node->has_tensors) return;
    uint32_t seen = __atomic_load_n(&node->holds, __ATOMIC_RELAXED), left;
    do left = (seen - ONE_HOLD) | (spends ? SPENT : 0);
    while (!replace_holds(node, &seen, left));
    for (int i = 0; left == SPENT && i < node->type->saved_count; i++)
        if (node->saved[i].value.tag == DP_TAG_TENSOR) dp_forget_saved(&node->saved[i]);
}
