/* AccumulateGrad nodes, and the public functions on leaves and their gradients. */
#include "autograd/accumulate_grad.h"

#include "autograd/exclusive.h"
#include "autograd/streams.h"
#include "autograd/view.h"
#include "base/error.h"
#include "base/lock.h"
#include "tensor/handle.h"
#include <libdispatch/autograd.h>
#include <libdispatch/ops.h>
#include <pthread.h>

typedef struct leaf_state {
    /* Threads may run backward into one leaf at once. It is recursive, since it is held over calls
     * of operators, in which a mode may ask for the gradient or drop it. */
    pthread_mutex_t mutex;
    uint32_t generation; /* the dp_fork_generation in which the mutex was made; 0 before it is */
    bool is_adding;      /* to `grad` */
    bool is_torn;        /* a fork has left `grad` with part of a sum */
    dp_tensor *grad;
    dp_stream *stream; /* where it was last written; NULL if there is nothing to wait for */
} leaf_state;

const dp_node_type dp_accumulate_grad_type = {"AccumulateGrad", NULL, 0, 1, 0};

/* A forked child lacks the thread that may have held the mutex, so it makes another. Fork cannot
 * wait for that thread instead: a mode that it is in may be waiting for the one that forks. */
static DP_COLD void make_mutex(leaf_state *state) {
    DP_LOCKED(DP_LOCK_AUTOGRAD);
    if (state->generation == dp_fork_generation) return;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&state->mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
    state->is_torn |= state->is_adding;
    state->is_adding = false;
    __atomic_store_n(&state->generation, dp_fork_generation, __ATOMIC_RELEASE);
}

DP_INLINE leaf_state *lock(leaf_state *state) {
    if (__atomic_load_n(&state->generation, __ATOMIC_ACQUIRE) != dp_fork_generation)
        make_mutex(state);
    pthread_mutex_lock(&state->mutex);
    return state;
}

static void unlock(leaf_state *const *state) {
    pthread_mutex_unlock(&(*state)->mutex);
}

#define LOCKED_STATE(name, node)                                                                   \
    __attribute__((cleanup(unlock))) leaf_state *const name = lock(dp_node_extra(node))

void dp_destroy_accumulate_grad(dp_node *node) {
    leaf_state *state = dp_node_extra(node);
    dp_release(state->grad);
    if (state->generation == dp_fork_generation) pthread_mutex_destroy(&state->mutex);
}

/* Orders the current stream after the last backward, which may have been another thread's. */
static dp_status wait_for_last_backward(const leaf_state *state) {
    const dp_device device = state->grad->impl->device;
    if (!state->stream) return DP_OK;
    return dp_wait_and_record_stream(state->grad, state->stream, dp_current_stream(device));
}

typedef struct addition {
    leaf_state *state;
    dp_tensor *sum; /* a handle of its own, since a mode may drop the leaf's */
} addition;

static void end_addition(const addition *adding) {
    adding->state->is_adding = false;
    dp_release(adding->sum);
}

static dp_status add_to(leaf_state *state, const dp_tensor *grad) {
    __attribute__((cleanup(end_addition)))
    const addition adding = {state, dp_kept_ref(state->grad)};
    state->is_adding = true;
    return dp_status_of(dp_add_(adding.sum, grad));
}

dp_status dp_accumulate_grad(dp_node *node, const dp_tensor *grad, bool may_keep) {
    LOCKED_STATE(state, node);
    if (state->grad) DP_TRY(wait_for_last_backward(state));
    if (grad->impl->device.type != DP_CPU)
        state->stream = dp_stream_to_remember(grad->impl->device);
    if (state->grad) return add_to(state, grad);
    /* Later gradients are added in place, so the first must be no one else's. */
    const bool can_keep = may_keep && grad->impl->contiguous && dp_is_exclusive(grad) &&
                          grad->impl->storage->bytes ==
                              (size_t)(grad->impl->numel * dp_element_size(grad->impl->dtype));
    state->grad = dp_keep(can_keep ? dp_ref(grad) : dp_clone_ex(grad, DP_CONTIGUOUS_FORMAT));
    return dp_status_of(state->grad);
}

bool dp_leaf_accumulates_in(dp_node *node, const dp_storage *storage) {
    LOCKED_STATE(state, node);
    return state->grad && state->grad->impl->storage == storage;
}

dp_tensor *dp_require_grad(dp_tensor *tensor) {
    if (!dp_expect_tensor(__func__, tensor)) return NULL;
    if (dp_needs_grad(tensor)) return tensor;
    if (dp_check_strided("the tensor", tensor->impl) != DP_OK ||
        dp_check_dtype("the tensor", tensor->impl->dtype, DP_FLOATING_DTYPES) != DP_OK)
        return dp_result_from(__func__, NULL);
    dp_node *node = dp_node_allocate(&dp_accumulate_grad_type, 0, sizeof(leaf_state));
    if (!node) return dp_result_from(__func__, NULL);
    *(leaf_state *)dp_node_extra(node) = (leaf_state){.grad = NULL};
    dp_forget_base(tensor->impl);
    dp_set_history(tensor->impl, node, 0);
    dp_node_release(node);
    return tensor;
}

bool dp_requires_grad(const dp_tensor *tensor) {
    return dp_expect_tensor(__func__, tensor) && dp_needs_grad(tensor);
}

const char *dp_grad_fn_name(const dp_tensor *tensor) {
    if (!dp_expect_tensor(__func__, tensor) || !dp_needs_grad(tensor)) return NULL;
    if (dp_has_stale_grad_fn(tensor->impl)) return dp_as_strided_node_type.name;
    const dp_node *node = dp_grad_fn_of(tensor->impl);
    return node && !dp_is_accumulate_grad(node) ? node->type->name : NULL;
}

bool dp_has_grad(const dp_tensor *leaf) {
    if (!dp_expect_tensor(__func__, leaf) || !dp_is_leaf(leaf->impl)) return false;
    LOCKED_STATE(state, dp_grad_fn_of(leaf->impl));
    return state->grad != NULL;
}

static dp_tensor *gradient_of(const dp_tensor *leaf) {
    if (!dp_needs_grad(leaf))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "the tensor does not require gradients; see dp_require_grad");
    if (!dp_is_leaf(leaf->impl))
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "only leaves keep a gradient, and %s made this tensor",
                            dp_grad_fn_name(leaf));
    LOCKED_STATE(state, dp_grad_fn_of(leaf->impl));
    if (state->is_torn)
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD,
                            "this process was forked while another thread was adding to the "
                            "gradient; call dp_zero_grad, and then run backward");
    /* Were it not detached, a recorded write could make it and the leaf hold each other. */
    if (state->grad)
        return wait_for_last_backward(state) == DP_OK ? dp_new_detached(state->grad) : NULL;
    return DP_FAIL_NULL(
        DP_ERROR_AUTOGRAD,
        "the leaf has no gradient; no backward has reached it since it was made or zeroed");
}

dp_tensor *dp_grad(const dp_tensor *leaf) {
    return dp_expect_tensor(__func__, leaf) ? dp_result_from(__func__, gradient_of(leaf)) : NULL;
}

dp_status dp_zero_grad(dp_tensor *leaf) {
    if (!dp_expect_tensor(__func__, leaf)) return dp_error_code();
    if (!dp_is_leaf(leaf->impl)) return DP_OK;
    LOCKED_STATE(state, dp_grad_fn_of(leaf->impl));
    dp_tensor *grad = state->grad;
    state->grad = NULL; /* first, so that no forked child finds one that is half freed */
    state->is_torn = false;
    dp_release(grad);
    return DP_OK;
}
