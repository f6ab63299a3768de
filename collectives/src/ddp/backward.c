/* DDP's backward pass. A hook on each parameter copies its gradient into a bucket, and the reducer
 * thread all-reduces each full bucket while backward goes on.
 *
 * Ranks may reach their parameters in any order, or not at all, or fail. To stay in sync, each rank
 * always all-reduces all its buckets, in the same order, and then its status flags. */
#include "ddp/ddp.h"

static void enqueue_ready_buckets(dp_comm_replica *ddp) {
    while (ddp->next_bucket < ddp->bucket_count && !ddp->buckets[ddp->next_bucket].pending) {
        const dp_ddp_bucket *bucket = &ddp->buckets[ddp->next_bucket++];
        dp_ddp_reducer_enqueue(ddp->reducer, bucket->buffer, bucket->stream, ddp->group);
    }
}

/* Makes the bucket's stream wait for a write to the parameter's bucket view. `bucket_view` is the
 * result of that write, and is NULL if the write has failed. */
static dp_status order_all_reduce_after(const dp_ddp_parameter *parameter,
                                        const dp_tensor *bucket_view) {
    dp_stream *bucket_stream = parameter->ddp->buckets[parameter->bucket].stream;
    if (!bucket_view || !bucket_stream) return dp_status_of(bucket_view);
    return dp_stream_wait_stream(bucket_stream, dp_current_stream(bucket_view->impl->device));
}

/* The hook runs before `grad` is accumulated into the parameter's gradient. */
static const dp_tensor *autograd_hook(const dp_tensor *grad, void *context) {
    dp_ddp_parameter *parameter = context;
    dp_comm_replica *ddp = parameter->ddp;
    if (parameter->is_ready)
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD, "a second backward has reached parameter %d",
                            (int)(parameter - ddp->parameters));
    DP_NO_GRAD;
    dp_tensor *bucket_view = dp_ddp_bucket_view(parameter);
    const dp_tensor *leaf = parameter->leaf;
    bucket_view = dp_has_grad(leaf) ? dp_add_out(bucket_view, dp_grad(leaf), grad)
                                    : dp_copy_(bucket_view, grad);
    if (order_all_reduce_after(parameter, bucket_view) != DP_OK) return NULL;
    parameter->is_ready = true;
    ddp->buckets[parameter->bucket].pending--;
    enqueue_ready_buckets(ddp);
    return grad;
}

/* The hooks are added just before backward, so that they run after the application's hooks and see
 * the gradient that will be accumulated. */
static dp_status add_hooks(dp_comm_replica *ddp) {
    ddp->next_bucket = 0;
    for (int i = 0; i < ddp->bucket_count; i++) ddp->buckets[i].pending = 0;
    for (int i = 0; i < ddp->parameter_count; i++) {
        dp_ddp_parameter *parameter = &ddp->parameters[i];
        parameter->is_ready = false;
        ddp->buckets[parameter->bucket].pending++;
    }
    for (int i = 0; i < ddp->parameter_count; i++) {
        dp_ddp_parameter *parameter = &ddp->parameters[i];
        DP_TRY(dp_add_hook(parameter->leaf, autograd_hook, NULL, parameter));
        parameter->is_hooked = true;
    }
    return DP_OK;
}

static void remove_hooks(const dp_comm_replica *ddp) {
    for (int i = 0; i < ddp->parameter_count; i++) {
        dp_ddp_parameter *parameter = &ddp->parameters[i];
        if (parameter->is_hooked) dp_remove_hook(parameter->leaf, autograd_hook, parameter);
        parameter->is_hooked = false;
    }
}

static dp_status fill_in_unused_parameters(const dp_comm_replica *ddp) {
    DP_NO_GRAD;
    for (int i = 0; i < ddp->parameter_count; i++) {
        const dp_ddp_parameter *parameter = &ddp->parameters[i];
        if (parameter->is_ready) continue;
        DP_SCOPE;
        dp_tensor *bucket_view = dp_ddp_bucket_view(parameter);
        const dp_tensor *leaf = parameter->leaf;
        DP_TRY(order_all_reduce_after(parameter, dp_has_grad(leaf)
                                                     ? dp_copy_(bucket_view, dp_grad(leaf))
                                                     : dp_zero_(bucket_view)));
    }
    return DP_OK;
}

static void enqueue_the_rest(dp_comm_replica *ddp, bool has_failed) {
    for (int i = 0; i < ddp->bucket_count; i++) ddp->buckets[i].pending = 0;
    enqueue_ready_buckets(ddp);
    float *flags = dp_data(ddp->status_flags);
    for (int i = 0; i < ddp->parameter_count; i++) *flags++ = dp_has_grad(ddp->parameters[i].leaf);
    for (int rank = 0; rank < ddp->size; rank++)
        *flags++ = (float)(has_failed && rank == ddp->rank);
    dp_ddp_reducer_enqueue(ddp->reducer, ddp->status_flags, NULL, ddp->group);
}

/* A leaf without a gradient gets a backward pass first, since nothing else can give it a
 * gradient. */
static dp_status set_gradient(const dp_ddp_parameter *parameter, const dp_tensor *means) {
    DP_SCOPE;
    DP_NO_GRAD;
    const dp_tensor *leaf = parameter->leaf, *mean = dp_ddp_view_in(means, parameter);
    if (!dp_has_grad(leaf)) DP_TRY(dp_backward_ex(leaf, mean, 0));
    return dp_status_of(dp_copy_(dp_grad(leaf), mean));
}

static dp_status set_gradients(const dp_comm_replica *ddp, dp_tensors means) {
    const float *flags = dp_data(means.tensors[ddp->bucket_count]);
    for (int rank = 0; rank < ddp->size; rank++)
        if (flags[ddp->parameter_count + rank] != 0)
            return DP_FAIL(DP_ERROR_AUTOGRAD, "backward has failed on rank %d", rank);
    for (int i = 0; i < ddp->parameter_count; i++) {
        const dp_ddp_parameter *parameter = &ddp->parameters[i];
        if (flags[i] != 0) DP_TRY(set_gradient(parameter, means.tensors[parameter->bucket]));
    }
    return DP_OK;
}

static dp_status refuse_capture(void) {
    if (!dp_is_capturing()) return DP_OK;
    dp_set_error(DP_ERROR_UNSUPPORTED, "it cannot be captured in a graph");
    return dp_annotate_error("dp_comm_backward");
}

static dp_status run(dp_comm_replica *ddp, const dp_tensor *root, const dp_tensor *gradient,
                     unsigned flags) {
    DP_SCOPE;
    dp_status status = add_hooks(ddp);
    if (status == DP_OK) status = refuse_capture();
    if (status == DP_OK) status = dp_backward_ex(root, gradient, flags);
    remove_hooks(ddp);
    if (status == DP_OK) status = fill_in_unused_parameters(ddp);
    enqueue_the_rest(ddp, status != DP_OK);
    if (status != DP_OK) {
        dp_ddp_reducer_discard(ddp->reducer);
        return status;
    }
    const dp_tensors means = dp_ddp_reducer_finish(ddp->reducer);
    return means.count >= 0 && set_gradients(ddp, means) == DP_OK
               ? DP_OK
               : dp_annotate_error("dp_comm_backward");
}

dp_status dp_comm_backward_ex(dp_comm_replica *replica, const dp_tensor *root,
                              const dp_tensor *gradient, unsigned flags) {
    if (!replica && dp_error_code() != DP_OK) return dp_error_code();
    if (!replica || __atomic_exchange_n(&replica->is_running, true, __ATOMIC_ACQUIRE)) {
        dp_set_error(DP_ERROR_ARGUMENT, replica ? "the replica is in use" : "replica is NULL");
        return dp_annotate_error("dp_comm_backward");
    }
    const dp_status status = run(replica, root, gradient, flags);
    __atomic_store_n(&replica->is_running, false, __ATOMIC_RELEASE);
    return status;
}

dp_status dp_comm_backward(dp_comm_replica *replica, const dp_tensor *root) {
    return dp_comm_backward_ex(replica, root, DP_NONE, 0);
}
