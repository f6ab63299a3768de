/* The CPU kernels. Each kernel first does everything that can fail on one rank alone. It then
 * compares the ranks' calls (Note [Consistency check]), and sends its elements over MPI a chunk at
 * a time (Note [Staging buffer]). */
#include "consistency/fingerprint.h"
#include "group.h"
#include "mpi/reduction.h"

#include <inttypes.h>

static int64_t bytes_of(const dp_tensor *tensor) {
    return tensor->impl->numel * dp_element_size(tensor->impl->dtype);
}

static dp_status all_reduce_chunks(dp_mpi_comm *comm, const dp_mpi_reduction *reduction,
                                   dp_tensor *out, const dp_tensor *self) {
    const int64_t total = out->impl->numel;
    const int64_t max_chunk = comm->staging_bytes / dp_element_size(reduction->dtype);
    for (int64_t done = 0; done < total; done += max_chunk) {
        const int count = (int)dp_min_i64(max_chunk, total - done);
        dp_mpi_copy_to_staging(reduction, comm->staging, self, done, count);
        DP_TRY(dp_mpi_wait(comm, MPI_Iallreduce(MPI_IN_PLACE, comm->staging, count, reduction->type,
                                                reduction->op, comm->handle, &comm->request)));
        dp_mpi_copy_from_staging(reduction, comm->staging, out, done, count);
    }
    return DP_OK;
}

/* The staging buffer holds a chunk of each rank's shard, and then this rank's result. */
static dp_status reduce_scatter_chunks(dp_mpi_comm *comm, const dp_mpi_reduction *reduction,
                                       dp_tensor *out, const dp_tensor *self) {
    const int64_t shard = out->impl->numel, width = dp_element_size(reduction->dtype);
    const int64_t max_chunk = comm->staging_bytes / width / (comm->size + 1);
    char *result = comm->staging + width * max_chunk * comm->size;
    for (int64_t done = 0; done < shard; done += max_chunk) {
        const int count = (int)dp_min_i64(max_chunk, shard - done);
        for (int rank = 0; rank < comm->size; rank++)
            dp_mpi_copy_to_staging(reduction, comm->staging + width * count * rank, self,
                                   shard * rank + done, count);
        DP_TRY(dp_mpi_wait(comm,
                           MPI_Ireduce_scatter_block(comm->staging, result, count, reduction->type,
                                                     reduction->op, comm->handle, &comm->request)));
        dp_mpi_copy_from_staging(reduction, result, out, done, count);
    }
    return DP_OK;
}

static dp_status broadcast_chunks(dp_mpi_comm *comm, int root, dp_tensor *out,
                                  const dp_tensor *self) {
    const int64_t total = bytes_of(out);
    for (int64_t done = 0; done < total; done += comm->staging_bytes) {
        const int bytes = (int)dp_min_i64(comm->staging_bytes, total - done);
        if (comm->rank == root) memcpy(comm->staging, self->impl->data + done, bytes);
        DP_TRY(dp_mpi_wait(
            comm, MPI_Ibcast(comm->staging, bytes, MPI_BYTE, root, comm->handle, &comm->request)));
        memcpy(out->impl->data + done, comm->staging, bytes);
    }
    return DP_OK;
}

static dp_status all_gather_chunks(dp_mpi_comm *comm, dp_tensor *out, const dp_tensor *self) {
    const int64_t shard = bytes_of(self), max_chunk = comm->staging_bytes / comm->size;
    for (int64_t done = 0; done < shard; done += max_chunk) {
        const int64_t bytes = dp_min_i64(max_chunk, shard - done);
        memcpy(comm->staging + bytes * comm->rank, self->impl->data + done, bytes);
        DP_TRY(
            dp_mpi_wait(comm, MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, comm->staging, (int)bytes,
                                             MPI_BYTE, comm->handle, &comm->request)));
        for (int rank = 0; rank < comm->size; rank++)
            memcpy(out->impl->data + shard * rank + done, comm->staging + bytes * rank, bytes);
    }
    return DP_OK;
}

/* Returns `self` made contiguous, or NULL if allocating `out` has failed. */
static const dp_tensor *input_for(const dp_tensor *out, const dp_tensor *self) {
    return out ? dp_dense(self, self->impl->dtype) : NULL;
}

typedef dp_tensor *result_maker(const dp_tensor *self, const char *op, int64_t group);
typedef dp_status chunked_collective(dp_mpi_comm *comm, const dp_mpi_reduction *reduction,
                                     dp_tensor *out, const dp_tensor *self);

static dp_tensor *reduce(const char *name, result_maker *make_result,
                         chunked_collective *run_chunks, const dp_tensor *self, const char *op,
                         int64_t group) {
    DP_COMM_ACQUIRE(comm, group);
    if (!comm) return NULL;
    __attribute__((cleanup(dp_mpi_reduction_free))) dp_mpi_reduction reduction = {0};
    dp_tensor *out = make_result(self, op, group);
    const dp_tensor *input = input_for(out, self);
    const dp_status init_status = dp_mpi_reduction_init(&reduction, self->impl->dtype,
                                                        dp_comm_parse_reduce_op(op), comm->size);
    const dp_status local_status = input ? init_status : dp_status_of(input);
    if (dp_comm_check_consistency(comm, local_status, self, "%s with op '%s'", name, op) != DP_OK)
        return NULL;
    return run_chunks(comm, &reduction, out, input) == DP_OK ? out : NULL;
}

dp_tensor *all_reduce_cpu(const dp_tensor *self, const char *op, int64_t group) {
    return reduce("all_reduce", all_reduce_meta, all_reduce_chunks, self, op, group);
}

dp_tensor *reduce_scatter_cpu(const dp_tensor *self, const char *op, int64_t group) {
    return reduce("reduce_scatter", reduce_scatter_meta, reduce_scatter_chunks, self, op, group);
}

dp_tensor *broadcast_cpu(const dp_tensor *self, int64_t root, int64_t group) {
    DP_COMM_ACQUIRE(comm, group);
    if (!comm) return NULL;
    dp_tensor *out = broadcast_meta(self, root, group);
    const dp_tensor *input = comm->rank == root ? input_for(out, self) : out;
    if (dp_comm_check_consistency(comm, dp_status_of(input), self, "broadcast with root %" PRId64,
                                  root) != DP_OK)
        return NULL;
    return broadcast_chunks(comm, (int)root, out, input) == DP_OK ? out : NULL;
}

dp_tensor *all_gather_cpu(const dp_tensor *self, int64_t group) {
    DP_COMM_ACQUIRE(comm, group);
    if (!comm) return NULL;
    dp_tensor *out = all_gather_meta(self, group);
    const dp_tensor *input = input_for(out, self);
    if (dp_comm_check_consistency(comm, dp_status_of(input), self, "all_gather") != DP_OK)
        return NULL;
    return all_gather_chunks(comm, out, input) == DP_OK ? out : NULL;
}
