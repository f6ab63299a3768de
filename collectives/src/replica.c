/* Making a replica. */
#include "replica.h"

#include "agreement.h"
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

/* What an earlier call has failed to make keeps that call's error. */
static dp_status check_list(dp_tensors parameters) {
    const bool has_error = dp_error_code() != DP_OK;
    if (parameters.count == -1 && has_error) return dp_error_code();
    bool is_sound = dp_is_list(parameters) && parameters.count > 0 && parameters.tensors;
    for (int i = 0; is_sound && i < parameters.count; i++) {
        if (!parameters.tensors[i] && has_error) return dp_error_code();
        is_sound = dp_is_tensor(parameters.tensors[i]);
    }
    if (is_sound) return DP_OK;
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

static dp_status add_bucket(dp_comm_replica *replica, int64_t count, const dp_impl *model) {
    dp_tensor *elements = dp_keep(dp_new_tensor(DP_INTS(count), model->dtype, model->device));
    DP_TRY(dp_status_of(elements));
    dp_comm_bucket *bucket = &replica->buckets[replica->bucket_count++];
    bucket->elements = elements;
    if (model->device.type != DP_CUDA) return DP_OK;
    dp_stream **stream = &replica->streams[model->device.index];
    if (!*stream) *stream = dp_stream_create(model->device, DP_HIGH_PRIORITY);
    bucket->stream = *stream;
    return dp_record_stream(elements, bucket->stream);
}

/* Backward reaches the last parameters first. A bucket has neighbours of one dtype and device. */
static dp_status make_buckets(dp_comm_replica *replica, int64_t bucket_bytes) {
    for (int next = replica->parameter_count - 1; next >= 0;) {
        const dp_impl *first = replica->parameters[next].leaf->impl;
        const int64_t room = bucket_bytes / dp_element_size(first->dtype);
        int64_t count = 0;
        for (; next >= 0; next--) {
            dp_comm_parameter *parameter = &replica->parameters[next];
            const dp_impl *impl = parameter->leaf->impl;
            const bool fits = impl->dtype == first->dtype && impl->numel <= room - count &&
                              dp_same_device(impl->device, first->device);
            if (!fits && impl != first) break;
            parameter->bucket = replica->bucket_count;
            parameter->offset = count;
            count += impl->numel;
        }
        DP_TRY(add_bucket(replica, count, first));
    }
    return DP_OK;
}

/* All that a rank does alone. */
static dp_status prepare(dp_comm_replica *replica, const dp_comm_channel *channel,
                         dp_tensors parameters, int64_t bucket_bytes) {
    DP_TRY(check_arguments(parameters, bucket_bytes));
    replica->rank = channel->rank;
    replica->size = channel->size;
    replica->parameters = calloc(parameters.count, sizeof *replica->parameters);
    replica->buckets = calloc(parameters.count, sizeof *replica->buckets);
    if (!replica->parameters || !replica->buckets)
        return DP_FAIL(DP_ERROR_MEMORY, "there is no memory for a replica");
    for (int i = 0; i < parameters.count; i++) {
        dp_tensor *leaf = dp_keep(dp_ref(parameters.tensors[i]));
        DP_TRY(dp_status_of(leaf));
        replica->parameters[replica->parameter_count++] =
            (dp_comm_parameter){.replica = replica, .leaf = leaf};
    }
    DP_TRY(make_buckets(replica, bucket_bytes ? bucket_bytes : DEFAULT_BUCKET_BYTES));
    const int64_t flags = (int64_t)parameters.count + replica->size;
    replica->report = dp_keep(dp_new_tensor(DP_INTS(flags), DP_F32, dp_cpu()));
    DP_TRY(dp_status_of(replica->report));
    replica->courier = dp_comm_start_courier(replica->bucket_count + 1);
    return dp_status_of(replica->courier);
}

static dp_status fetch_from_rank_0(const dp_comm_parameter *parameter, int index) {
    DP_SCOPE;
    const dp_tensor *values = dp_comm_broadcast(parameter->leaf, 0, parameter->replica->group);
    if (dp_copy_(dp_comm_slot_of(parameter), values)) return DP_OK;
    const dp_status code = dp_error_code();
    return DP_FAIL(code, "parameter %d: %s", index, dp_error_message());
}

/* The values wait in the buckets until the ranks have agreed on every parameter. */
static dp_status take_values_of_rank_0(const dp_comm_replica *replica) {
    DP_NO_GRAD;
    for (int i = 0; i < replica->parameter_count; i++)
        DP_TRY(fetch_from_rank_0(&replica->parameters[i], i));
    for (int i = 0; i < replica->parameter_count; i++) {
        DP_SCOPE;
        const dp_comm_parameter *parameter = &replica->parameters[i];
        DP_TRY(dp_status_of(dp_copy_(parameter->leaf, dp_comm_slot_of(parameter))));
    }
    return DP_OK;
}

/* With a group of its own, its collectives need no order with those of the host or of backward. */
static dp_status set_up(dp_comm_replica *replica, dp_tensors parameters, int64_t bucket_bytes,
                        dp_comm_group group) {
    DP_COMM_HOLD(channel, group);
    DP_TRY(dp_status_of(channel));
    const dp_status readiness = replica
                                    ? prepare(replica, channel, parameters, bucket_bytes)
                                    : DP_FAIL(DP_ERROR_MEMORY, "there is no memory for a replica");
    DP_TRY(dp_comm_agree(channel, readiness, NULL,
                         "dp_comm_replica_create with %d parameters and bucket_bytes %" PRId64,
                         dp_is_list(parameters) ? parameters.count : 0, bucket_bytes));
    if (!replica) return readiness;
    replica->group = dp_comm_new_group(channel->communicator, channel->timeout);
    return replica->group == -1 ? dp_error_code() : take_values_of_rank_0(replica);
}

dp_comm_replica *dp_comm_replica_create(dp_tensors parameters, int64_t bucket_bytes,
                                        dp_comm_group group) {
    dp_comm_replica *replica = malloc(sizeof *replica);
    if (replica) *replica = (dp_comm_replica){.group = -1};
    if (set_up(replica, parameters, bucket_bytes, group) == DP_OK) return replica;
    dp_blame(__func__);
    dp_comm_replica_destroy(replica);
    return NULL;
}

void dp_comm_replica_destroy(dp_comm_replica *replica) {
    if (!replica) return;
    dp_comm_stop_courier(replica->courier);
    dp_comm_abandon_group(replica->group);
    for (int i = 0; i < replica->parameter_count; i++) dp_release(replica->parameters[i].leaf);
    for (int i = 0; i < replica->bucket_count; i++) dp_release(replica->buckets[i].elements);
    for (int i = 0; i < DP_MAX_DEVICES; i++) dp_stream_destroy(replica->streams[i]);
    dp_release(replica->report);
    free(replica->parameters);
    free(replica->buckets);
    free(replica);
}
