#include "agreement.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

__thread dp_comm_call dp_comm_this_call;

typedef struct intent {
    bool is_gradient;
    char call[128]; /* empty in an excuse */
    dp_text shape;
    dp_dtype dtype; /* 0 without a tensor */
    bool is_on_gpu;
    dp_status readiness;
    char problem[256];
    int64_t gradient_of;
} intent;

_Static_assert(sizeof(intent) <= DP_COMM_LEAST_BYTES_PER_RANK, "the stage holds every rank's");

/* FNV-1a, of all before the problem. */
static int64_t digest_of(const intent *mine) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < offsetof(intent, problem); i++)
        hash = (hash ^ ((const uint8_t *)mine)[i]) * 0x100000001b3;
    return (int64_t)hash;
}

/* The greatest of the digests and of their complements tell whether all are equal. So it is for
 * the calls that are differentiated, among the ranks that know theirs. */
static dp_status compare_digests(dp_comm_channel *channel, const intent *mine, bool *are_equal) {
    int64_t *greatest = (int64_t *)channel->stage;
    greatest[0] = digest_of(mine);
    greatest[1] = ~greatest[0];
    greatest[2] = mine->gradient_of;
    greatest[3] = mine->gradient_of ? ~mine->gradient_of : INT64_MIN;
    DP_TRY(dp_comm_wait(channel, MPI_Iallreduce(MPI_IN_PLACE, greatest, 4, MPI_INT64_T, MPI_MAX,
                                                channel->communicator, &channel->request)));
    *are_equal = greatest[0] == ~greatest[1] && (!greatest[2] || greatest[2] == ~greatest[3]);
    return DP_OK;
}

static dp_status compare(const intent *first, const intent *other, int rank) {
    if (strcmp(first->call, other->call) != 0)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "the ranks disagree: rank 0 calls %s, and rank %d calls %s", first->call,
                       rank, other->call);
    if (first->dtype != other->dtype)
        return DP_FAIL(DP_ERROR_DTYPE, "the ranks disagree: rank 0 has %s, and rank %d has %s",
                       dp_dtype_name(first->dtype), rank, dp_dtype_name(other->dtype));
    if (first->is_on_gpu != other->is_on_gpu)
        return DP_FAIL(DP_ERROR_DEVICE,
                       "the ranks disagree: rank %d has a tensor on the CPU, and rank %d on a GPU",
                       first->is_on_gpu ? rank : 0, first->is_on_gpu ? 0 : rank);
    if (strcmp(first->shape.text, other->shape.text) != 0)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "the ranks disagree: rank 0 has shape %s, and rank %d has shape %s",
                       first->shape.text, rank, other->shape.text);
    return DP_OK;
}

static dp_status compare_gradients(const intent *all, int size) {
    int first = 0;
    while (first < size && !all[first].gradient_of) first++;
    for (int rank = first + 1; rank < size; rank++)
        if (all[rank].gradient_of && all[rank].gradient_of != all[first].gradient_of)
            return DP_FAIL(DP_ERROR_AUTOGRAD,
                           "the ranks disagree: rank %d differentiates the group's call %" PRId64
                           ", and rank %d its call %" PRId64 "; has a backward failed on one?",
                           first, all[first].gradient_of, rank, all[rank].gradient_of);
    return DP_OK;
}

static dp_status gather(dp_comm_channel *channel, const intent *mine) {
    intent *all = (intent *)channel->stage;
    all[channel->rank] = *mine;
    return dp_comm_wait(channel,
                        MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all, sizeof *all, MPI_BYTE,
                                       channel->communicator, &channel->request));
}

static dp_status fail_as(const intent *all, int rank) {
    return DP_FAIL(all[rank].readiness, "on rank %d: %s", rank, all[rank].problem);
}

/* Every rank gives the same reason. */
static dp_status explain(const intent *all, int size) {
    for (int rank = 0; rank < size; rank++)
        if (!*all[rank].call) return fail_as(all, rank);
    DP_TRY(compare_gradients(all, size));
    for (int rank = 1; rank < size; rank++) DP_TRY(compare(all, &all[rank], rank));
    int rank = 0;
    while (rank < size - 1 && all[rank].readiness == DP_OK) rank++;
    return fail_as(all, rank);
}

/* The first that is in a backward if this rank is not, or the other way round; -1 if none is. */
static int find_other_kind(const intent *all, int size, const intent *mine) {
    for (int rank = 0; rank < size; rank++)
        if (all[rank].is_gradient != mine->is_gradient) return rank;
    return -1;
}

static dp_status meet(dp_comm_channel *channel, intent *mine, dp_status readiness) {
    mine->is_gradient = dp_comm_this_call.is_gradient;
    mine->gradient_of = dp_comm_this_call.gradient_of;
    mine->readiness = readiness;
    if (readiness != DP_OK) snprintf(mine->problem, sizeof mine->problem, "%s", dp_error_message());
    dp_comm_this_call.has_met = true;
    for (const intent *all = (const intent *)channel->stage;;) {
        bool are_equal;
        DP_TRY(compare_digests(channel, mine, &are_equal));
        if (are_equal) return readiness;
        DP_TRY(gather(channel, mine));
        const int other = find_other_kind(all, channel->size, mine);
        if (other < 0) return explain(all, channel->size);
        if (mine->is_gradient)
            return DP_FAIL(DP_ERROR_AUTOGRAD,
                           "rank %d has gone on to its next call; its backward has failed, or does "
                           "not reach this one",
                           other);
    }
}

void dp_comm_excuse(dp_comm_channel *channel, dp_status code) {
    intent mine;
    memset(&mine, 0, sizeof mine);
    meet(channel, &mine, code);
}

dp_status dp_comm_agree(dp_comm_channel *channel, dp_status readiness, const dp_tensor *tensor,
                        const char *format, ...) {
    intent mine;
    memset(&mine, 0, sizeof mine);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(mine.call, sizeof mine.call, format, arguments);
    va_end(arguments);
    if (tensor) {
        snprintf(mine.shape.text, sizeof mine.shape.text, "%s", DP_SHAPE(tensor));
        mine.dtype = tensor->impl->dtype;
        mine.is_on_gpu = tensor->impl->device.type == DP_CUDA;
    }
    DP_TRY(meet(channel, &mine, readiness));
    dp_comm_this_call.number = ++channel->agreements;
    return DP_OK;
}
