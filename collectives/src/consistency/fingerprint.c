#include "consistency/fingerprint.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

__thread dp_comm_call dp_comm_current_call;

typedef struct fingerprint {
    bool is_backward;
    char call[128]; /* empty if the call failed before reaching a kernel */
    dp_text shape;
    dp_dtype dtype; /* 0 without a tensor */
    bool is_on_gpu;
    dp_status local_status;
    char error[256];
    int64_t forward_sequence_number;
} fingerprint;

_Static_assert(sizeof(fingerprint) <= DP_MPI_MIN_STAGING_PER_RANK,
               "the staging buffer holds every rank's fingerprint");

/* The FNV-1a hash of the fields that come before `error`. */
static int64_t hash_of(const fingerprint *mine) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < offsetof(fingerprint, error); i++)
        hash = (hash ^ ((const uint8_t *)mine)[i]) * 0x100000001b3;
    return (int64_t)hash;
}

/* All hashes are equal if their maximum is the complement of the maximum of their complements. The
 * forward sequence numbers are compared in the same way, among the ranks that know theirs. */
static dp_status compare_hashes(dp_mpi_comm *comm, const fingerprint *mine, bool *are_equal) {
    int64_t *maxima = (int64_t *)comm->staging;
    maxima[0] = hash_of(mine);
    maxima[1] = ~maxima[0];
    maxima[2] = mine->forward_sequence_number;
    maxima[3] = mine->forward_sequence_number ? ~mine->forward_sequence_number : INT64_MIN;
    DP_TRY(dp_mpi_wait(comm, MPI_Iallreduce(MPI_IN_PLACE, maxima, 4, MPI_INT64_T, MPI_MAX,
                                            comm->handle, &comm->request)));
    *are_equal = maxima[0] == ~maxima[1] && (!maxima[2] || maxima[2] == ~maxima[3]);
    return DP_OK;
}

static dp_status compare(const fingerprint *first, const fingerprint *other, int rank) {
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

static dp_status compare_sequence_numbers(const fingerprint *all, int size) {
    int first = 0;
    while (first < size && !all[first].forward_sequence_number) first++;
    for (int rank = first + 1; rank < size; rank++)
        if (all[rank].forward_sequence_number &&
            all[rank].forward_sequence_number != all[first].forward_sequence_number)
            return DP_FAIL(DP_ERROR_AUTOGRAD,
                           "the ranks disagree: rank %d differentiates the group's call %" PRId64
                           ", and rank %d its call %" PRId64 "; has a backward failed on one?",
                           first, all[first].forward_sequence_number, rank,
                           all[rank].forward_sequence_number);
    return DP_OK;
}

static dp_status all_gather_fingerprints(dp_mpi_comm *comm, const fingerprint *mine) {
    fingerprint *all = (fingerprint *)comm->staging;
    all[comm->rank] = *mine;
    return dp_mpi_wait(comm, MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all, sizeof *all, MPI_BYTE,
                                            comm->handle, &comm->request));
}

static dp_status fail_with_error_of(const fingerprint *all, int rank) {
    return DP_FAIL(all[rank].local_status, "on rank %d: %s", rank, all[rank].error);
}

/* Every rank has all the fingerprints, and so reports the same error. */
static dp_status explain_mismatch(const fingerprint *all, int size) {
    for (int rank = 0; rank < size; rank++)
        if (!*all[rank].call) return fail_with_error_of(all, rank);
    DP_TRY(compare_sequence_numbers(all, size));
    for (int rank = 1; rank < size; rank++) DP_TRY(compare(all, &all[rank], rank));
    int rank = 0;
    while (rank < size - 1 && all[rank].local_status == DP_OK) rank++;
    return fail_with_error_of(all, rank);
}

/* Returns the first rank that is in backward while this rank is not, or the other way round.
 * Returns -1 if there is no such rank. */
static int find_rank_in_other_pass(const fingerprint *all, int size, const fingerprint *mine) {
    for (int rank = 0; rank < size; rank++)
        if (all[rank].is_backward != mine->is_backward) return rank;
    return -1;
}

static dp_status exchange_fingerprints(dp_mpi_comm *comm, fingerprint *mine,
                                       dp_status local_status) {
    mine->is_backward = dp_comm_current_call.is_backward;
    mine->forward_sequence_number = dp_comm_current_call.forward_sequence_number;
    mine->local_status = local_status;
    if (local_status != DP_OK) snprintf(mine->error, sizeof mine->error, "%s", dp_error_message());
    dp_comm_current_call.has_exchanged = true;
    for (const fingerprint *all = (const fingerprint *)comm->staging;;) {
        bool are_equal;
        DP_TRY(compare_hashes(comm, mine, &are_equal));
        if (are_equal) return local_status;
        DP_TRY(all_gather_fingerprints(comm, mine));
        const int other = find_rank_in_other_pass(all, comm->size, mine);
        if (other < 0) return explain_mismatch(all, comm->size);
        if (mine->is_backward)
            return DP_FAIL(DP_ERROR_AUTOGRAD,
                           "rank %d has gone on to its next call; its backward has failed, or does "
                           "not reach this one",
                           other);
    }
}

void dp_comm_report_failure(dp_mpi_comm *comm, dp_status code) {
    fingerprint mine;
    memset(&mine, 0, sizeof mine);
    exchange_fingerprints(comm, &mine, code);
}

dp_status dp_comm_check_consistency(dp_mpi_comm *comm, dp_status local_status,
                                    const dp_tensor *tensor, const char *format, ...) {
    fingerprint mine;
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
    DP_TRY(exchange_fingerprints(comm, &mine, local_status));
    dp_comm_current_call.sequence_number = ++comm->sequence_number;
    return DP_OK;
}
