#include "link.h"

#include "threads.h"
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WATCH_PERIOD_NS = 2 * 1000 * 1000, MOST_PENDING = 128 };

typedef struct pending {
    dp_event *begun, *ended;
    double running_since; /* as far as the watcher knows; 0 before that */
    struct pending *next;
} pending;

struct dp_comm_link {
    dp_device device;
    double timeout;
    dp_stream *stream;
    bool has_shared_stream, has_watcher;
    pthread_t watcher;

    pthread_mutex_t mutex; /* over the rest, and every call on the communicator */
    pthread_cond_t has_changed, has_room;
    dp_nccl_communicator *communicator;
    pending *oldest, **end;
    int pending_count;
    bool is_closing;
    char breakage[256]; /* empty unless it has broken */
};

static bool is_stream_taken[DP_MAX_DEVICES];

static void unlock(pthread_mutex_t *const *mutex) {
    pthread_mutex_unlock(*mutex);
}

#define LOCK(link)                                                                                 \
    __attribute__((cleanup(unlock))) pthread_mutex_t *const held = &(link)->mutex;                 \
    pthread_mutex_lock(held)

static dp_status check_is_whole(const dp_comm_link *link) {
    return *link->breakage ? DP_FAIL(DP_ERROR_BACKEND, "%s", link->breakage) : DP_OK;
}

/* Passes the status on. The link is locked. An abort lets streams go on without their results, so
 * the failure is made known first. */
static dp_status break_on_failure(dp_comm_link *link, dp_status status) {
    if (status == DP_OK || *link->breakage) return status;
    snprintf(link->breakage, sizeof link->breakage, "%s", dp_error_message());
    if (link->oldest) dp_fail_next_wait(link->device);
    if (link->communicator) dp_nccl_abort(link->communicator);
    link->communicator = NULL;
    return status;
}

static dp_status check_wait(const dp_comm_link *link, double since) {
    if (dp_comm_now() - since <= link->timeout) return DP_OK;
    return DP_FAIL(
        DP_ERROR_BACKEND,
        "NCCL on cuda:%d timed out after %g s; another rank has died, or its GPU is late",
        link->device.index, link->timeout);
}

static void delete_pending(pending *transfer) {
    dp_event_destroy(transfer->begun);
    dp_event_destroy(transfer->ended);
    free(transfer);
}

static void drop_oldest(dp_comm_link *link) {
    pending *oldest = link->oldest;
    if (!(link->oldest = oldest->next)) link->end = &link->oldest;
    link->pending_count--;
    delete_pending(oldest);
}

static dp_status look_at_transfers(dp_comm_link *link) {
    bool is_done;
    for (; link->oldest; drop_oldest(link)) {
        pending *oldest = link->oldest;
        DP_TRY(dp_event_query(oldest->ended, &is_done));
        if (is_done) continue;
        DP_TRY(dp_nccl_poll(link->communicator, &is_done));
        if (oldest->running_since) return check_wait(link, oldest->running_since);
        DP_TRY(dp_event_query(oldest->begun, &is_done));
        if (is_done) oldest->running_since = dp_comm_now();
        break;
    }
    return DP_OK;
}

static void *watch(void *context) {
    dp_comm_link *link = context;
    LOCK(link);
    break_on_failure(link, dp_set_current_device(link->device));
    while (!*link->breakage && (link->oldest || !link->is_closing)) {
        if (!link->oldest) {
            pthread_cond_wait(&link->has_changed, &link->mutex);
            continue;
        }
        pthread_mutex_unlock(&link->mutex);
        nanosleep(&(struct timespec){.tv_nsec = WATCH_PERIOD_NS}, NULL);
        pthread_mutex_lock(&link->mutex);
        if (!*link->breakage) break_on_failure(link, look_at_transfers(link));
        pthread_cond_signal(&link->has_room);
    }
    return NULL;
}

/* Takes the status of a call on the communicator, and waits until that call is over. The link is
 * locked, but not between two polls, since the call may be waiting for a transfer that hangs. */
static dp_status settle(dp_comm_link *link, dp_status started) {
    DP_TRY(started);
    for (const double start = dp_comm_now();;) {
        bool is_over;
        DP_TRY(dp_nccl_poll(link->communicator, &is_over));
        if (is_over) return DP_OK;
        DP_TRY(check_wait(link, start));
        pthread_mutex_unlock(&link->mutex);
        dp_comm_pause_after(dp_comm_now() - start);
        pthread_mutex_lock(&link->mutex);
        DP_TRY(check_is_whole(link));
    }
}

dp_comm_link *dp_comm_new_link(dp_device device, double timeout) {
    dp_comm_link *link = malloc(sizeof *link);
    if (!link) return DP_FAIL_NULL(DP_ERROR_MEMORY, "there is no memory for a communicator");
    *link = (dp_comm_link){.device = device,
                           .timeout = timeout,
                           .mutex = PTHREAD_MUTEX_INITIALIZER,
                           .has_changed = PTHREAD_COND_INITIALIZER,
                           .has_room = PTHREAD_COND_INITIALIZER,
                           .end = &link->oldest};
    link->has_shared_stream =
        !__atomic_test_and_set(&is_stream_taken[device.index], __ATOMIC_ACQUIRE);
    link->stream = link->has_shared_stream ? dp_communication_stream(device)
                                           : dp_stream_create(device, DP_HIGH_PRIORITY);
    link->has_watcher = link->stream && dp_comm_start_thread(&link->watcher, watch, link) == DP_OK;
    if (link->has_watcher) return link;
    dp_comm_close_link(link);
    return NULL;
}

dp_status dp_comm_connect(dp_comm_link *link, const dp_nccl_address *address, int rank, int size) {
    LOCK(link);
    DP_TRY(check_is_whole(link));
    return break_on_failure(link,
                            settle(link, dp_nccl_join(&link->communicator, address, rank, size)));
}

/* A call of CUDA's blocks while its stream's queue is full, as it may be behind a transfer that
 * hangs. The watcher needs the lock to end that. So events are recorded without the lock, and
 * NCCL's own launches, which take it, are kept too few to fill the link's stream. */
static dp_status launch(dp_comm_link *link, const dp_comm_transfer *transfer) {
    LOCK(link);
    while (link->pending_count >= MOST_PENDING && !*link->breakage)
        pthread_cond_wait(&link->has_room, &link->mutex);
    DP_TRY(check_is_whole(link));
    return settle(link,
                  dp_nccl_enqueue(link->communicator, transfer, dp_stream_native(link->stream)));
}

static dp_status enqueue(dp_comm_link *link, const dp_comm_transfer *transfer, pending *watched) {
    if (!watched) return DP_FAIL(DP_ERROR_MEMORY, "there is no memory for a transfer");
    dp_stream *caller = dp_current_stream(link->device);
    DP_TRY(dp_status_of(watched->begun = dp_event_create(link->device, 0)));
    DP_TRY(dp_status_of(watched->ended = dp_event_create(link->device, 0)));
    DP_TRY(dp_stream_wait_stream(link->stream, caller));
    DP_TRY(dp_event_record(watched->begun, link->stream));
    DP_TRY(launch(link, transfer));
    DP_TRY(dp_event_record(watched->ended, link->stream));
    return dp_stream_wait_event(caller, watched->ended);
}

dp_status dp_comm_enqueue(dp_comm_link *link, const dp_comm_transfer *transfer) {
    pending *watched = calloc(1, sizeof *watched);
    const dp_status status = enqueue(link, transfer, watched);
    LOCK(link);
    break_on_failure(link, status);
    if (watched) {
        *link->end = watched;
        link->end = &watched->next;
        link->pending_count++;
        pthread_cond_signal(&link->has_changed);
    }
    return status;
}

dp_status dp_comm_check_link(dp_comm_link *link) {
    LOCK(link);
    return check_is_whole(link);
}

static void wait_for_watcher(dp_comm_link *link) {
    pthread_mutex_lock(&link->mutex);
    link->is_closing = true;
    pthread_cond_signal(&link->has_changed);
    pthread_mutex_unlock(&link->mutex);
    pthread_join(link->watcher, NULL);
}

typedef struct farewell {
    dp_nccl_communicator *communicator;
    dp_device device;
} farewell;

/* NCCL restores its caller's device, which would make a context on the first. */
static void *destroy_communicator(void *context) {
    farewell *own = context;
    dp_set_current_device(own->device);
    dp_nccl_destroy(own->communicator);
    free(own);
    return NULL;
}

/* An abort would drop what a slower rank has yet to receive. This rank has all its results, so it
 * is no failure if another never lets the communicator go. */
static void disconnect(const dp_comm_link *link) {
    pthread_t thread;
    farewell *errand = malloc(sizeof *errand); /* the thread may outlast the link */
    if (errand) *errand = (farewell){link->communicator, link->device};
    if (!errand || dp_comm_start_thread(&thread, destroy_communicator, errand) != DP_OK) {
        free(errand);
        return;
    }
    for (const double start = dp_comm_now(); pthread_tryjoin_np(thread, NULL) != 0;) {
        const double waited = dp_comm_now() - start;
        if (waited > link->timeout) {
            pthread_detach(thread);
            return;
        }
        dp_comm_pause_after(waited);
    }
}

dp_status dp_comm_close_link(dp_comm_link *link) {
    if (!link) return DP_OK;
    if (link->has_watcher) wait_for_watcher(link);
    if (link->communicator) disconnect(link);
    const dp_status status = check_is_whole(link);
    while (link->oldest) drop_oldest(link);
    if (link->has_shared_stream)
        __atomic_clear(&is_stream_taken[link->device.index], __ATOMIC_RELEASE);
    else dp_stream_destroy(link->stream);
    pthread_cond_destroy(&link->has_changed);
    pthread_cond_destroy(&link->has_room);
    pthread_mutex_destroy(&link->mutex);
    free(link);
    return status;
}
