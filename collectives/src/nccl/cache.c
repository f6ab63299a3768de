#include "nccl/cache.h"

#include "consistency/fingerprint.h"
#include <stdlib.h>

typedef struct dp_nccl_cache_entry {
    struct dp_nccl_cache_entry *next;
    dp_nccl_comm *nccl_comm;
    char devices[]; /* the key: each rank's device index */
} cache_entry;

/* Every call gathers the devices, because a rank cannot know whether another rank has changed
 * device. */
static dp_status all_gather_devices(dp_mpi_comm *comm, dp_device device) {
    comm->staging[comm->rank] = (char)device.index;
    return dp_mpi_wait(comm, MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, comm->staging, 1, MPI_BYTE,
                                            comm->handle, &comm->request));
}

/* Does the work that needs no other rank. */
static dp_status prepare(cache_entry *entry, const dp_mpi_comm *comm, dp_device device,
                         dp_nccl_unique_id *unique_id) {
    if (!entry) return DP_FAIL(DP_ERROR_MEMORY, "there is no memory for a communicator");
    memcpy(entry->devices, comm->staging, comm->size);
    DP_TRY(dp_status_of(entry->nccl_comm = dp_nccl_comm_create(device, comm->timeout)));
    return comm->rank == 0 ? dp_nccl_get_unique_id(unique_id) : DP_OK;
}

static dp_status connect_ranks(cache_entry *entry, dp_mpi_comm *comm, dp_device device) {
    dp_nccl_unique_id unique_id = {0};
    const dp_status local_status = prepare(entry, comm, device, &unique_id);
    DP_TRY(dp_comm_check_consistency(comm, local_status, NULL, "for a new communicator"));
    if (!entry) return local_status;
    memcpy(comm->staging, &unique_id, sizeof unique_id);
    DP_TRY(dp_mpi_wait(comm, MPI_Ibcast(comm->staging, sizeof unique_id, MPI_BYTE, 0, comm->handle,
                                        &comm->request)));
    memcpy(&unique_id, comm->staging, sizeof unique_id);
    return dp_mpi_record_failure(
        comm, dp_nccl_comm_connect(entry->nccl_comm, &unique_id, comm->rank, comm->size));
}

dp_nccl_comm *dp_nccl_cache_get(dp_mpi_comm *comm, dp_device device) {
    if (all_gather_devices(comm, device) != DP_OK) return NULL;
    for (const cache_entry *each = comm->nccl_cache; each; each = each->next)
        if (memcmp(each->devices, comm->staging, comm->size) == 0) return each->nccl_comm;

    cache_entry *entry = calloc(1, sizeof *entry + comm->size);
    if (connect_ranks(entry, comm, device) != DP_OK || !entry) {
        if (entry) dp_nccl_comm_destroy(entry->nccl_comm);
        free(entry);
        return NULL;
    }
    entry->next = comm->nccl_cache;
    comm->nccl_cache = entry;
    return entry->nccl_comm;
}

dp_status dp_nccl_cache_status(dp_mpi_comm *comm) {
    for (const cache_entry *each = comm->nccl_cache; each; each = each->next)
        DP_TRY(dp_mpi_record_failure(comm, dp_nccl_comm_status(each->nccl_comm)));
    return DP_OK;
}

dp_status dp_nccl_cache_destroy(dp_mpi_comm *comm) {
    dp_status status = DP_OK;
    for (cache_entry *each; (each = comm->nccl_cache); free(each)) {
        comm->nccl_cache = each->next;
        if (dp_mpi_record_failure(comm, dp_nccl_comm_destroy(each->nccl_comm)) != DP_OK)
            status = DP_ERROR_BACKEND;
    }
    return status;
}
