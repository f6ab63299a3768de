/* The CPU's kernels. Each prepares all that can fail on one rank alone, comes to an agreement
 * (Note [Agreement]), and then moves its elements a piece at a time (Note [The stage]). */
#include "agreement.h"
#include "arithmetic.h"
#include "group.h"

#include <inttypes.h>

static int64_t bytes_of(const dp_tensor *tensor) {
    return tensor->impl->numel * dp_element_size(tensor->impl->dtype);
}

static dp_status reduce_pieces(dp_comm_channel *channel, const dp_comm_arithmetic *arithmetic,
                               dp_tensor *out, const dp_tensor *self) {
    const int64_t total = out->impl->numel;
    const int64_t most = channel->stage_bytes / dp_element_size(arithmetic->dtype);
    for (int64_t done = 0; done < total; done += most) {
        const int count = (int)dp_min_i64(most, total - done);
        dp_comm_stage(arithmetic, channel->stage, self, done, count);
        DP_TRY(dp_comm_wait(channel, MPI_Iallreduce(MPI_IN_PLACE, channel->stage, count,
                                                    arithmetic->type, arithmetic->op,
                                                    channel->communicator, &channel->request)));
        dp_comm_unstage(arithmetic, channel->stage, out, done, count);
    }
    return DP_OK;
}

/* The stage has a piece of each rank's part, and then room for this rank's result. */
static dp_status scatter_pieces(dp_comm_channel *channel, const dp_comm_arithmetic *arithmetic,
                                dp_tensor *out, const dp_tensor *self) {
    const int64_t part = out->impl->numel, width = dp_element_size(arithmetic->dtype);
    const int64_t most = channel->stage_bytes / width / (channel->size + 1);
    char *result = channel->stage + width * most * channel->size;
    for (int64_t done = 0; done < part; done += most) {
        const int count = (int)dp_min_i64(most, part - done);
        for (int rank = 0; rank < channel->size; rank++)
            dp_comm_stage(arithmetic, channel->stage + width * count * rank, self,
                          part * rank + done, count);
        DP_TRY(dp_comm_wait(channel,
                            MPI_Ireduce_scatter_block(channel->stage, result, count,
                                                      arithmetic->type, arithmetic->op,
                                                      channel->communicator, &channel->request)));
        dp_comm_unstage(arithmetic, result, out, done, count);
    }
    return DP_OK;
}

static dp_status broadcast_pieces(dp_comm_channel *channel, int root, dp_tensor *out,
                                  const dp_tensor *self) {
    const int64_t total = bytes_of(out);
    for (int64_t done = 0; done < total; done += channel->stage_bytes) {
        const int bytes = (int)dp_min_i64(channel->stage_bytes, total - done);
        if (channel->rank == root) memcpy(channel->stage, self->impl->data + done, bytes);
        DP_TRY(dp_comm_wait(channel, MPI_Ibcast(channel->stage, bytes, MPI_BYTE, root,
                                                channel->communicator, &channel->request)));
        memcpy(out->impl->data + done, channel->stage, bytes);
    }
    return DP_OK;
}

static dp_status gather_pieces(dp_comm_channel *channel, dp_tensor *out, const dp_tensor *self) {
    const int64_t part = bytes_of(self), most = channel->stage_bytes / channel->size;
    for (int64_t done = 0; done < part; done += most) {
        const int64_t bytes = dp_min_i64(most, part - done);
        memcpy(channel->stage + bytes * channel->rank, self->impl->data + done, bytes);
        DP_TRY(dp_comm_wait(channel,
                            MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, channel->stage, (int)bytes,
                                           MPI_BYTE, channel->communicator, &channel->request)));
        for (int rank = 0; rank < channel->size; rank++)
            memcpy(out->impl->data + part * rank + done, channel->stage + bytes * rank, bytes);
    }
    return DP_OK;
}

/* A contiguous `self`, unless making `out` has failed. */
static const dp_tensor *input_for(const dp_tensor *out, const dp_tensor *self) {
    return out ? dp_dense(self, self->impl->dtype) : NULL;
}

typedef dp_tensor *result_maker(const dp_tensor *self, const char *op, int64_t group);
typedef dp_status piece_mover(dp_comm_channel *channel, const dp_comm_arithmetic *arithmetic,
                              dp_tensor *out, const dp_tensor *self);

static dp_tensor *reduce(const char *name, result_maker *make_result, piece_mover *move_pieces,
                         const dp_tensor *self, const char *op, int64_t group) {
    DP_COMM_HOLD(channel, group);
    if (!channel) return NULL;
    __attribute__((cleanup(dp_comm_release_arithmetic))) dp_comm_arithmetic arithmetic = {0};
    dp_tensor *out = make_result(self, op, group);
    const dp_tensor *input = input_for(out, self);
    const dp_status choice = dp_comm_choose_arithmetic(&arithmetic, self->impl->dtype,
                                                       dp_comm_reduction_named(op), channel->size);
    const dp_status readiness = input ? choice : dp_status_of(input);
    if (dp_comm_agree(channel, readiness, self, "%s with op '%s'", name, op) != DP_OK) return NULL;
    return move_pieces(channel, &arithmetic, out, input) == DP_OK ? out : NULL;
}

dp_tensor *all_reduce_cpu(const dp_tensor *self, const char *op, int64_t group) {
    return reduce("all_reduce", all_reduce_meta, reduce_pieces, self, op, group);
}

dp_tensor *reduce_scatter_cpu(const dp_tensor *self, const char *op, int64_t group) {
    return reduce("reduce_scatter", reduce_scatter_meta, scatter_pieces, self, op, group);
}

dp_tensor *broadcast_cpu(const dp_tensor *self, int64_t root, int64_t group) {
    DP_COMM_HOLD(channel, group);
    if (!channel) return NULL;
    dp_tensor *out = broadcast_meta(self, root, group);
    const dp_tensor *input = channel->rank == root ? input_for(out, self) : out;
    if (dp_comm_agree(channel, dp_status_of(input), self, "broadcast with root %" PRId64, root) !=
        DP_OK)
        return NULL;
    return broadcast_pieces(channel, (int)root, out, input) == DP_OK ? out : NULL;
}

dp_tensor *all_gather_cpu(const dp_tensor *self, int64_t group) {
    DP_COMM_HOLD(channel, group);
    if (!channel) return NULL;
    dp_tensor *out = all_gather_meta(self, group);
    const dp_tensor *input = input_for(out, self);
    if (dp_comm_agree(channel, dp_status_of(input), self, "all_gather") != DP_OK) return NULL;
    return gather_pieces(channel, out, input) == DP_OK ? out : NULL;
}
