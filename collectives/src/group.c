#include "group.h"

#include "nccl/cache.h"
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct entry {
    struct entry *next;
    dp_comm_group group;
    dp_mpi_comm *comm;
    bool is_in_use;
} entry;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static entry *entries;
static dp_comm_group newest;
static char ddp_error[256];

static void unlock(DP_UNUSED const int *guard) {
    pthread_mutex_unlock(&mutex);
}

#define LOCKED DP_GUARD(int, pthread_mutex_lock(&mutex), unlock)

static entry **find(dp_comm_group group) {
    for (entry **link = &entries; *link; link = &(*link)->next)
        if ((*link)->group == group) return link;
    if (group == -1 && dp_error_code() != DP_OK) return NULL;
    return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "group %" PRId64 " %s", group,
                        group > 0 && group <= newest ? "has been destroyed" : "does not exist");
}

static dp_status check_is_free(const entry *found) {
    if (!found->is_in_use) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT,
                   "group %" PRId64 " is in use on another thread; give each thread its own",
                   found->group);
}

dp_mpi_comm *dp_comm_acquire(dp_comm_group group) {
    LOCKED;
    entry **link = find(group);
    if (!link || check_is_free(*link) != DP_OK || dp_mpi_check_may_call() != DP_OK) return NULL;
    dp_mpi_comm *comm = (*link)->comm;
    if (*comm->failure || dp_nccl_cache_status(comm) != DP_OK)
        return DP_FAIL_NULL(DP_ERROR_BACKEND, "the group failed in an earlier call: %s",
                            comm->failure);
    (*link)->is_in_use = true;
    return comm;
}

void dp_comm_release(dp_mpi_comm *const *comm) {
    LOCKED;
    for (entry *each = entries; each; each = each->next)
        if (each->comm == *comm) each->is_in_use = false;
}

dp_comm_group dp_comm_new_group(MPI_Comm parent, double timeout) {
    entry *made = calloc(1, sizeof *made);
    if (!made) dp_set_error(DP_ERROR_MEMORY, "there is no memory for a group");
    else made->comm = dp_mpi_comm_dup(parent, timeout);
    if (!made || !made->comm) {
        free(made);
        return -1;
    }
    LOCKED;
    made->group = ++newest;
    made->next = entries;
    entries = made;
    return made->group;
}

static dp_status check_may_destroy(const entry *found) {
    DP_TRY(check_is_free(found));
    int is_finalized;
    MPI_Finalized(&is_finalized);
    return is_finalized ? DP_OK : dp_mpi_check_may_call();
}

/* Destroying may wait for a GPU, so the caller unregisters `list` first and does not hold the
 * mutex. */
static dp_status destroy(entry *list) {
    dp_status status = DP_OK;
    for (entry *each; (each = list); free(each)) {
        list = each->next;
        if (dp_nccl_cache_destroy(each->comm) != DP_OK) status = DP_ERROR_BACKEND;
        dp_mpi_comm_free(each->comm);
    }
    return status;
}

static entry *unregister(dp_comm_group group) {
    LOCKED;
    entry **link = find(group);
    if (!link || check_may_destroy(*link) != DP_OK) return NULL;
    entry *found = *link;
    *link = found->next;
    found->next = NULL;
    return found;
}

dp_status dp_comm_group_destroy(dp_comm_group group) {
    if (group == -1) return DP_OK;
    entry *found = unregister(group);
    return found && destroy(found) == DP_OK ? DP_OK : dp_annotate_error(__func__);
}

static bool exists(dp_comm_group group) {
    LOCKED;
    const entry *each = entries;
    while (each && each->group != group) each = each->next;
    return each != NULL;
}

void dp_comm_destroy_ddp_group(dp_comm_group group) {
    entry *found = exists(group) ? unregister(group) : NULL;
    if (destroy(found) == DP_OK) return;
    LOCKED;
    snprintf(ddp_error, sizeof ddp_error, "%s", dp_error_message());
}

static dp_status unregister_all(entry **list) {
    LOCKED;
    for (const entry *each = entries; each; each = each->next) DP_TRY(check_may_destroy(each));
    *list = entries;
    entries = NULL;
    return DP_OK;
}

dp_status dp_comm_destroy_all_groups(void) {
    entry *list;
    DP_TRY(unregister_all(&list));
    DP_TRY(destroy(list));
    LOCKED;
    return *ddp_error ? DP_FAIL(DP_ERROR_BACKEND, "a replica has failed: %s", ddp_error) : DP_OK;
}

dp_status dp_comm_rank_and_size(dp_comm_group group, int *rank, int *size) {
    LOCKED;
    entry **link = find(group);
    *rank = link ? (*link)->comm->rank : -1;
    *size = link ? (*link)->comm->size : -1;
    return dp_status_of(link);
}

int dp_comm_rank(dp_comm_group group) {
    int rank, size;
    if (dp_comm_rank_and_size(group, &rank, &size) != DP_OK) dp_annotate_error(__func__);
    return rank;
}

int dp_comm_size(dp_comm_group group) {
    int rank, size;
    if (dp_comm_rank_and_size(group, &rank, &size) != DP_OK) dp_annotate_error(__func__);
    return size;
}
