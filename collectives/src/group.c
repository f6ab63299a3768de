#include "group.h"

#include "routes.h"
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct entry {
    struct entry *next;
    dp_comm_group group;
    dp_comm_channel *channel;
    bool is_held;
} entry;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static entry *entries;
static dp_comm_group newest;
static char unreported[256];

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
    if (!found->is_held) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT,
                   "group %" PRId64 " is in use on another thread; give each thread its own",
                   found->group);
}

dp_comm_channel *dp_comm_hold(dp_comm_group group) {
    LOCKED;
    entry **link = find(group);
    if (!link || check_is_free(*link) != DP_OK || dp_comm_check_may_call() != DP_OK) return NULL;
    dp_comm_channel *channel = (*link)->channel;
    if (*channel->breakage || dp_comm_check_routes(channel) != DP_OK)
        return DP_FAIL_NULL(DP_ERROR_BACKEND, "the group failed in an earlier call: %s",
                            channel->breakage);
    (*link)->is_held = true;
    return channel;
}

void dp_comm_let_go(dp_comm_channel *const *channel) {
    LOCKED;
    for (entry *each = entries; each; each = each->next)
        if (each->channel == *channel) each->is_held = false;
}

dp_comm_group dp_comm_new_group(MPI_Comm parent, double timeout) {
    entry *made = calloc(1, sizeof *made);
    if (!made) dp_set_error(DP_ERROR_MEMORY, "there is no memory for a group");
    else made->channel = dp_comm_open_channel(parent, timeout);
    if (!made || !made->channel) {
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
    int has_ended;
    MPI_Finalized(&has_ended);
    return has_ended ? DP_OK : dp_comm_check_may_call();
}

/* Takes a list that is no longer among the entries, since this may wait for a GPU. */
static dp_status destroy(entry *list) {
    dp_status status = DP_OK;
    for (entry *each; (each = list); free(each)) {
        list = each->next;
        if (dp_comm_close_routes(each->channel) != DP_OK) status = DP_ERROR_BACKEND;
        dp_comm_close_channel(each->channel);
    }
    return status;
}

static entry *take_out(dp_comm_group group) {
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
    entry *found = take_out(group);
    return found && destroy(found) == DP_OK ? DP_OK : dp_blame(__func__);
}

static bool exists(dp_comm_group group) {
    LOCKED;
    const entry *each = entries;
    while (each && each->group != group) each = each->next;
    return each != NULL;
}

void dp_comm_abandon_group(dp_comm_group group) {
    entry *found = exists(group) ? take_out(group) : NULL;
    if (destroy(found) == DP_OK) return;
    LOCKED;
    snprintf(unreported, sizeof unreported, "%s", dp_error_message());
}

static dp_status take_out_all(entry **list) {
    LOCKED;
    for (const entry *each = entries; each; each = each->next) DP_TRY(check_may_destroy(each));
    *list = entries;
    entries = NULL;
    return DP_OK;
}

dp_status dp_comm_destroy_all_groups(void) {
    entry *list;
    DP_TRY(take_out_all(&list));
    DP_TRY(destroy(list));
    LOCKED;
    return *unreported ? DP_FAIL(DP_ERROR_BACKEND, "a replica has failed: %s", unreported) : DP_OK;
}

dp_status dp_comm_place_in(dp_comm_group group, int *rank, int *size) {
    LOCKED;
    entry **link = find(group);
    *rank = link ? (*link)->channel->rank : -1;
    *size = link ? (*link)->channel->size : -1;
    return dp_status_of(link);
}

int dp_comm_rank(dp_comm_group group) {
    int rank, size;
    if (dp_comm_place_in(group, &rank, &size) != DP_OK) dp_blame(__func__);
    return rank;
}

int dp_comm_size(dp_comm_group group) {
    int rank, size;
    if (dp_comm_place_in(group, &rank, &size) != DP_OK) dp_blame(__func__);
    return size;
}
