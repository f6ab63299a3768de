/* A replica's backward. A hook on each parameter puts its gradient into a bucket, and the courier
 * averages each full bucket while backward goes on.
 *
 * Ranks may reach their parameters in any order, or not at all, or fail. So that they stay in step,
 * each sends all its buckets, in one order, whatever happens, and then a report. */
#include "replica.h"

static void send_full_buckets(dp_comm_replica *replica) {
    while (replica->sent < replica->bucket_count && !replica->buckets[replica->sent].missing) {
        const dp_comm_bucket *bucket = &replica->buckets[replica->sent++];
        dp_comm_send(replica->courier, bucket->elements, bucket->stream, replica->group);
    }
}

/* Takes the result of a write to the parameter's slot, for which the averaging has to wait. */
static dp_status note_write(const dp_comm_parameter *parameter, const dp_tensor *slot) {
    dp_stream *averaging = parameter->replica->buckets[parameter->bucket].stream;
    if (!slot || !averaging) return dp_status_of(slot);
    return dp_stream_wait_stream(averaging, dp_current_stream(slot->impl->device));
}

/* It runs before `grad` is accumulated. */
static const dp_tensor *take_gradient(const dp_tensor *grad, void *context) {
    dp_comm_parameter *parameter = context;
    dp_comm_replica *replica = parameter->replica;
    if (parameter->is_reached)
        return DP_FAIL_NULL(DP_ERROR_AUTOGRAD, "a second backward has reached parameter %d",
                            (int)(parameter - replica->parameters));
    DP_NO_GRAD;
    dp_tensor *slot = dp_comm_slot_of(parameter);
    const dp_tensor *leaf = parameter->leaf;
    slot = dp_has_grad(leaf) ? dp_add_out(slot, dp_grad(leaf), grad) : dp_copy_(slot, grad);
    if (note_write(parameter, slot) != DP_OK) return NULL;
    parameter->is_reached = true;
    replica->buckets[parameter->bucket].missing--;
    send_full_buckets(replica);
    return grad;
}

/* Hooks that are added this late run after the host's, and so see what is accumulated. */
static dp_status add_hooks(dp_comm_replica *replica) {
    replica->sent = 0;
    for (int i = 0; i < replica->bucket_count; i++) replica->buckets[i].missing = 0;
    for (int i = 0; i < replica->parameter_count; i++) {
        dp_comm_parameter *parameter = &replica->parameters[i];
        parameter->is_reached = false;
        replica->buckets[parameter->bucket].missing++;
    }
    for (int i = 0; i < replica->parameter_count; i++) {
        dp_comm_parameter *parameter = &replica->parameters[i];
        DP_TRY(dp_add_hook(parameter->leaf, take_gradient, NULL, parameter));
        parameter->is_hooked = true;
    }
    return DP_OK;
}

static void remove_hooks(const dp_comm_replica *replica) {
    for (int i = 0; i < replica->parameter_count; i++) {
        dp_comm_parameter *parameter = &replica->parameters[i];
        if (parameter->is_hooked) dp_remove_hook(parameter->leaf, take_gradient, parameter);
        parameter->is_hooked = false;
    }
}

static dp_status take_unreached(const dp_comm_replica *replica) {
    DP_NO_GRAD;
    for (int i = 0; i < replica->parameter_count; i++) {
        const dp_comm_parameter *parameter = &replica->parameters[i];
        if (parameter->is_reached) continue;
        DP_SCOPE;
        dp_tensor *slot = dp_comm_slot_of(parameter);
        const dp_tensor *leaf = parameter->leaf;
        DP_TRY(note_write(parameter,
                          dp_has_grad(leaf) ? dp_copy_(slot, dp_grad(leaf)) : dp_zero_(slot)));
    }
    return DP_OK;
}

static void send_the_rest(dp_comm_replica *replica, bool has_failed) {
    for (int i = 0; i < replica->bucket_count; i++) replica->buckets[i].missing = 0;
    send_full_buckets(replica);
    float *flags = dp_data(replica->report);
    for (int i = 0; i < replica->parameter_count; i++)
        *flags++ = dp_has_grad(replica->parameters[i].leaf);
    for (int rank = 0; rank < replica->size; rank++)
        *flags++ = (float)(has_failed && rank == replica->rank);
    dp_comm_send(replica->courier, replica->report, NULL, replica->group);
}

/* Only a backward can give a leaf its first gradient. */
static dp_status set_gradient(const dp_comm_parameter *parameter, const dp_tensor *means) {
    DP_SCOPE;
    DP_NO_GRAD;
    const dp_tensor *leaf = parameter->leaf, *mean = dp_comm_part_of(means, parameter);
    if (!dp_has_grad(leaf)) DP_TRY(dp_backward_ex(leaf, mean, 0));
    return dp_status_of(dp_copy_(dp_grad(leaf), mean));
}

static dp_status set_gradients(const dp_comm_replica *replica, dp_tensors means) {
    const float *flags = dp_data(means.tensors[replica->bucket_count]);
    for (int rank = 0; rank < replica->size; rank++)
        if (flags[replica->parameter_count + rank] != 0)
            return DP_FAIL(DP_ERROR_AUTOGRAD, "backward has failed on rank %d", rank);
    for (int i = 0; i < replica->parameter_count; i++) {
        const dp_comm_parameter *parameter = &replica->parameters[i];
        if (flags[i] != 0) DP_TRY(set_gradient(parameter, means.tensors[parameter->bucket]));
    }
    return DP_OK;
}

static dp_status refuse_capture(void) {
    if (!dp_is_capturing()) return DP_OK;
    dp_set_error(DP_ERROR_UNSUPPORTED, "it cannot be captured in a graph");
    return dp_blame("dp_comm_backward");
}

static dp_status run(dp_comm_replica *replica, const dp_tensor *root, const dp_tensor *gradient,
                     unsigned flags) {
    DP_SCOPE;
    dp_status status = add_hooks(replica);
    if (status == DP_OK) status = refuse_capture();
    if (status == DP_OK) status = dp_backward_ex(root, gradient, flags);
    remove_hooks(replica);
    if (status == DP_OK) status = take_unreached(replica);
    send_the_rest(replica, status != DP_OK);
    if (status != DP_OK) {
        dp_comm_discard(replica->courier);
        return status;
    }
    const dp_tensors means = dp_comm_collect(replica->courier);
    return means.count >= 0 && set_gradients(replica, means) == DP_OK
               ? DP_OK
               : dp_blame("dp_comm_backward");
}

dp_status dp_comm_backward_ex(dp_comm_replica *replica, const dp_tensor *root,
                              const dp_tensor *gradient, unsigned flags) {
    if (!replica && dp_error_code() != DP_OK) return dp_error_code();
    if (!replica || __atomic_exchange_n(&replica->is_running, true, __ATOMIC_ACQUIRE)) {
        dp_set_error(DP_ERROR_ARGUMENT, replica ? "the replica is in use" : "replica is NULL");
        return dp_blame("dp_comm_backward");
    }
    const dp_status status = run(replica, root, gradient, flags);
    __atomic_store_n(&replica->is_running, false, __ATOMIC_RELEASE);
    return status;
}

dp_status dp_comm_backward(dp_comm_replica *replica, const dp_tensor *root) {
    return dp_comm_backward_ex(replica, root, DP_NONE, 0);
}
