/* No lock is held while a hook or its deleter runs, so either may call anything. */
#include "autograd/hooks.h"

#include "autograd/exclusive.h"
#include "base/error.h"
#include "base/lock.h"
#include "tensor/handle.h"
#include <libdispatch/autograd.h>
#include <libdispatch/ops.h>

typedef struct dp_hook_link {
    struct dp_hook_link *newer;
    uint64_t serial;
    int32_t refcount; /* one for the node, and one for each backward that is running the hook */
    int output_nr;
    dp_hook *function;
    dp_deleter *deleter;
    void *context;
} hook_link;

static void release_hook(hook_link *hook) {
    if (!dp_decref(&hook->refcount)) return;
    if (hook->deleter) hook->deleter(hook->context);
    dp_free(hook, sizeof *hook);
}

void dp_drop_hooks(dp_node *node) {
    for (hook_link *hook = node->hooks, *newer; hook; hook = newer) {
        newer = hook->newer;
        release_hook(hook);
    }
}

/* Goes by serial number, since a hook may have removed itself or others. */
static hook_link *hold_next(const dp_node *node, uint64_t after) {
    DP_LOCKED(DP_LOCK_AUTOGRAD);
    hook_link *hook = node->hooks;
    while (hook && hook->serial <= after) hook = hook->newer;
    if (hook) dp_incref(&hook->refcount);
    return hook;
}

static dp_status run_hook(const hook_link *hook, dp_tensor **grad) {
    DP_SCOPE;
    DP_GUARD(bool, dp_grad_enabled(), dp_set_grad_enabled_at);
    const uint32_t error_count = dp_this_thread.error_count;
    const dp_tensor *given = hook->function(*grad, hook->context);
    if (!dp_is_tensor(given)) return dp_failure_since(error_count, DP_ERROR_AUTOGRAD, "a hook");
    DP_TRY(dp_refuse_released("a hook", "its result", dp_tensor_value(given)));
    const dp_impl *was = (*grad)->impl, *now = given->impl;
    if (now == was) return DP_OK;
    if (!dp_same_shape(now, was) || now->dtype != was->dtype ||
        !dp_same_device(now->device, was->device))
        return DP_FAIL(
            DP_ERROR_AUTOGRAD,
            "a hook gave %s of shape %s on %s, for a gradient that is %s of shape %s on %s",
            dp_dtype_name(now->dtype), DP_SHAPE(given), dp_device_text(now->device).text,
            dp_dtype_name(was->dtype), DP_SHAPE(*grad), dp_device_text(was->device).text);
    return dp_replace_kept(grad, dp_is_sparse(now) ? dp_to_dense(given) : dp_ref(given));
}

static void release_hook_at(hook_link *const *hook) {
    if (*hook) release_hook(*hook);
}

/* See Note [Shared gradients]. What a hook gives may be the host's, to write to again. */
dp_status dp_run_hooks(dp_node *node, dp_tensor **grads, bool spans_streams) {
    for (uint64_t serial = 0;;) {
        __attribute__((cleanup(release_hook_at))) hook_link *const hook = hold_next(node, serial);
        if (!hook) return DP_OK;
        serial = hook->serial;
        dp_tensor **grad = &grads[hook->output_nr];
        if (!*grad) continue;
        DP_TRY(spans_streams ? dp_replace_kept(grad, dp_clone(*grad)) : dp_make_exclusive(grad));
        DP_TRY(run_hook(hook, grad));
        DP_TRY(dp_make_exclusive(grad));
    }
}

/* The tensor holds the node, so the edge needs no reference of its own. */
static dp_status find_edge(const dp_tensor *tensor, dp_edge *edge) {
    if (!dp_needs_grad(tensor))
        return DP_FAIL(DP_ERROR_AUTOGRAD,
                       "the tensor does not require gradients; see dp_require_grad");
    DP_TRY(dp_gradient_edge(tensor->impl, edge));
    dp_node_decref(&edge->node->header);
    return DP_OK;
}

static dp_status add_hook(const dp_tensor *tensor, dp_hook *function, dp_deleter *deleter,
                          void *context) {
    static uint64_t serial;
    if (!function) return DP_FAIL(DP_ERROR_ARGUMENT, "hook is NULL");
    dp_edge edge;
    DP_TRY(find_edge(tensor, &edge));
    hook_link *hook = dp_alloc(sizeof *hook);
    DP_TRY(dp_status_of(hook));
    DP_LOCKED(DP_LOCK_AUTOGRAD);
    *hook = (hook_link){NULL, ++serial, 1, edge.output_nr, function, deleter, context};
    hook_link **end = &edge.node->hooks;
    while (*end) end = &(*end)->newer;
    __atomic_store_n(end, hook, __ATOMIC_RELAXED);
    return DP_OK;
}

dp_status dp_add_hook(const dp_tensor *tensor, dp_hook *hook, dp_deleter *deleter, void *context) {
    if (!dp_expect_tensor(__func__, tensor)) return dp_error_code();
    return dp_status_from(__func__, add_hook(tensor, hook, deleter, context));
}

static hook_link *unlink_hook(dp_edge edge, dp_hook *function, const void *context) {
    DP_LOCKED(DP_LOCK_AUTOGRAD);
    for (hook_link **link = &edge.node->hooks, *hook; (hook = *link); link = &hook->newer) {
        if (hook->output_nr != edge.output_nr || hook->function != function ||
            hook->context != context)
            continue;
        __atomic_store_n(link, hook->newer, __ATOMIC_RELAXED);
        return hook;
    }
    return NULL;
}

dp_status dp_remove_hook(const dp_tensor *tensor, dp_hook *hook, void *context) {
    if (!dp_expect_tensor(__func__, tensor)) return dp_error_code();
    dp_edge edge;
    DP_TRY(dp_status_from(__func__, find_edge(tensor, &edge)));
    hook_link *found = unlink_hook(edge, hook, context);
    if (!found) return dp_fail_in(__func__, DP_ERROR_NOT_FOUND, "the tensor has no such hook");
    release_hook(found);
    return DP_OK;
}
