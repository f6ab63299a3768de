/* Creating and destroying DDP state: bucket assignment, and the broadcast of rank 0's
 * parameters. */
#include "ddp/ddp.h"

#include "consistency/fingerprint.h"
#include "group.h"
#include <inttypes.h>
#include <stdlib.h>

enum { DEFAULT_BUCKET_BYTES = 4 << 20 };

static dp_status check_parameter(dp_tensors parameters, int index) {
    const dp_tensor *leaf = parameters.tensors[index];
    if (!dp_requires_grad(leaf) || dp_grad_fn_name(leaf))
        return DP_FAIL(DP_ERROR_AUTOGRAD, "parameter %d is not a leaf; see dp_require_grad", index);
    if (dp_is_read_only(leaf))
        return DP_FAIL(DP_ERROR_ARGUMENT, "parameter %d is read-only", index);
    for (int other = 0; other < index; other++)
        if (parameters.tensors[other]->impl == leaf->impl)
            return DP_FAIL(DP_ERROR_ARGUMENT, "parameters %d and %d are one tensor; list it once",
                           other, index);
    return DP_OK;
}

/* If an earlier call has failed to make the list or one of its tensors, that call's error is
 * kept. */
static dp_status check_list(dp_tensors parameters) {
    const bool has_error = dp_error_code() != DP_OK;
    if (parameters.count == -1 && has_error) return dp_error_code();
    bool is_valid = dp_is_list(parameters) && parameters.count > 0 && parameters.tensors;
    for (int i = 0; is_valid && i < parameters.count; i++) {
        if (!parameters.tensors[i] && has_error) return dp_error_code();
        is_valid = dp_is_tensor(parameters.tensors[i]);
    }
    if (is_valid) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "parameters must be a list of one or more tensors");
}

static dp_status check_arguments(dp_tensors parameters, int64_t bucket_bytes) {
    DP_TRY(check_list(parameters));
    for (int i = 0; i < parameters.count; i++) DP_TRY(check_parameter(parameters, i));
    if (bucket_bytes < 0)
        return DP_FAIL(DP_ERROR_ARGUMENT, "bucket_bytes is %" PRId64 "; it cannot be negative",
                       bucket_bytes);
    int level;
    MPI_Query_thread(&level);
    if (level == MPI_THREAD_MULTIPLE) return DP_OK;
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "a replica calls MPI from a thread of its own; ask "
                                         "MPI_Init_thread for MPI_THREAD_MULTIPLE");
}

static dp_status add_bucket(dp_comm_replica *ddp, int64_t count, const dp_impl *like) {
    dp_tensor *buffer = dp_keep(dp_new_tensor(DP_INTS(count), like->dtype, like->device));
    DP_TRY(dp_status_of(buffer));
    dp_ddp_bucket *bucket = &ddp->buckets[ddp->bucket_count++];
    bucket->buffer = buffer;
    if (like->device.type != DP_CUDA) return DP_OK;
    dp_stream **stream = &ddp->streams[like->device.index];
    if (!*stream) *stream = dp_stream_create(like->device, DP_HIGH_PRIORITY);
    bucket->stream = *stream;
    return dp_record_stream(buffer, bucket->stream);
}

/* Buckets are filled in reverse, because backward reaches the last parameters first. A bucket holds
 * consecutive parameters of the same dtype and device. */
static dp_status make_buckets(dp_comm_replica *ddp, int64_t bucket_bytes) {
    for (int next = ddp->parameter_count - 1; next >= 0;) {
        const dp_impl *first = ddp->parameters[next].leaf->impl;
        const int64_t room = bucket_bytes / dp_element_size(first->dtype);
        int64_t count = 0;
        for (; next >= 0; next--) {
            dp_ddp_parameter *parameter = &ddp->parameters[next];
            const dp_impl *impl = parameter->leaf->impl;
            const bool fits = impl->dtype == first->dtype && impl->numel <= room - count &&
                              dp_same_device(impl->device, first->device);
            if (!fits && impl != first) break;
            parameter->bucket = ddp->bucket_count;
            parameter->offset = count;
            count += impl->numel;
        }
        DP_TRY(add_bucket(ddp, count, first));
    }
    return DP_OK;
}

/* Does the work that needs no other rank. */
static dp_status prepare(dp_comm_replica *ddp, const dp_mpi_comm *comm, dp_tensors parameters,
                         int64_t bucket_bytes) {
    DP_TRY(check_arguments(parameters, bucket_bytes));
    ddp->rank = comm->rank;
    ddp->size = comm->size;
    ddp->parameters = calloc(parameters.count, sizeof *ddp->parameters);
    ddp->buckets = calloc(parameters.count, sizeof *ddp->buckets);
    if (!ddp->parameters || !ddp->buckets)
        return DP_FAIL(DP_ERROR_MEMORY, "there is no memory for a replica");
    for (int i = 0; i < parameters.count; i++) {
        dp_tensor *leaf = dp_keep(dp_ref(parameters.tensors[i]));
        DP_TRY(dp_status_of(leaf));
        ddp->parameters[ddp->parameter_count++] = (dp_ddp_parameter){.ddp = ddp, .leaf = leaf};
    }
    DP_TRY(make_buckets(ddp, bucket_bytes ? bucket_bytes : DEFAULT_BUCKET_BYTES));
    const int64_t flags = (int64_t)parameters.count + ddp->size;
    ddp->status_flags = dp_keep(dp_new_tensor(DP_INTS(flags), DP_F32, dp_cpu()));
    DP_TRY(dp_status_of(ddp->status_flags));
    ddp->reducer = dp_ddp_reducer_start(ddp->bucket_count + 1);
    return dp_status_of(ddp->reducer);
}

static dp_status broadcast_into_bucket(const dp_ddp_parameter *parameter, int index) {
    DP_SCOPE;
    const dp_tensor *values = dp_comm_broadcast(parameter->leaf, 0, parameter->ddp->group);
    if (dp_copy_(dp_ddp_bucket_view(parameter), values)) return DP_OK;
    const dp_status code = dp_error_code();
    return DP_FAIL(code, "parameter %d: %s", index, dp_error_message());
}

/* The values wait in the buckets until every broadcast has succeeded, so that a mismatch between
 * the ranks' models changes no parameter. */
static dp_status broadcast_parameters(const dp_comm_replica *ddp) {
    DP_NO_GRAD;
    for (int i = 0; i < ddp->parameter_count; i++)
        DP_TRY(broadcast_into_bucket(&ddp->parameters[i], i));
    for (int i = 0; i < ddp->parameter_count; i++) {
        DP_SCOPE;
        const dp_ddp_parameter *parameter = &ddp->parameters[i];
        DP_TRY(dp_status_of(dp_copy_(parameter->leaf, dp_ddp_bucket_view(parameter))));
    }
    return DP_OK;
}

/* DDP duplicates the group, so that its all-reduces need no order relative to the collectives of
 * the application or of backward. */
static dp_status set_up(dp_comm_replica *ddp, dp_tensors parameters, int64_t bucket_bytes,
                        dp_comm_group group) {
    DP_COMM_ACQUIRE(comm, group);
    DP_TRY(dp_status_of(comm));
    const dp_status local_status =
        ddp ? prepare(ddp, comm, parameters, bucket_bytes)
            : DP_FAIL(DP_ERROR_MEMORY, "there is no memory for a replica");
    DP_TRY(dp_comm_check_consistency(
        comm, local_status, NULL,
        "dp_comm_replica_create with %d parameters and bucket_bytes %" PRId64,
        dp_is_list(parameters) ? parameters.count : 0, bucket_bytes));
    if (!ddp) return local_status;
    ddp->group = dp_comm_new_group(comm->handle, comm->timeout);
    return ddp->group == -1 ? dp_error_code() : broadcast_parameters(ddp);
}

dp_comm_replica *dp_comm_replica_create(dp_tensors parameters, int64_t bucket_bytes,
                                        dp_comm_group group) {
    dp_comm_replica *replica = malloc(sizeof *replica);
    if (replica) *replica = (dp_comm_replica){.group = -1};
    if (set_up(replica, parameters, bucket_bytes, group) == DP_OK) return replica;
    dp_annotate_error(__func__);
    dp_comm_replica_destroy(replica);
    return NULL;
}

void dp_comm_replica_destroy(dp_comm_replica *replica) {
    if (!replica) return;
    dp_ddp_reducer_stop(replica->reducer);
    dp_comm_destroy_ddp_group(replica->group);
    for (int i = 0; i < replica->parameter_count; i++) dp_release(replica->parameters[i].leaf);
    for (int i = 0; i < replica->bucket_count; i++) dp_release(replica->buckets[i].buffer);
    for (int i = 0; i < DP_MAX_DEVICES; i++) dp_stream_destroy(replica->streams[i]);
    dp_release(replica->status_flags);
    free(replica->parameters);
    free(replica->buckets);
    free(replica);
}
