#include "nccl/communicator.h"

#include "common/threads.h"
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WATCHDOG_PERIOD_NS = 2 * 1000 * 1000, MAX_PENDING = 128 };

typedef struct pending_work {
    dp_event *start_event, *end_event;
    double running_since; /* when the watchdog first saw it running; 0 before then */
    struct pending_work *next;
} pending_work;

struct dp_nccl_comm {
    dp_device device;
    double timeout;
    dp_stream *stream;
    bool uses_communication_stream, has_watchdog;
    pthread_t watchdog;

    pthread_mutex_t mutex; /* guards the fields below, and every NCCL call on `handle` */
    pthread_cond_t has_changed, has_room;
    dp_nccl_handle *handle;
    pending_work *oldest, **tail;
    int pending_count;
    bool is_destroying;
    char failure[256]; /* the first error; empty if the communicator has not failed */
};

static bool is_stream_taken[DP_MAX_DEVICES];

static void unlock(pthread_mutex_t *const *mutex) {
    pthread_mutex_unlock(*mutex);
}

#define LOCK(comm)                                                                                 \
    __attribute__((cleanup(unlock))) pthread_mutex_t *const held = &(comm)->mutex;                 \
    pthread_mutex_lock(held)

static dp_status status_of(const dp_nccl_comm *comm) {
    return *comm->failure ? DP_FAIL(DP_ERROR_BACKEND, "%s", comm->failure) : DP_OK;
}

/* Returns `status`, and aborts the communicator if `status` is a failure. The caller holds the
 * lock. An abort lets streams go on without their results, so the device's next wait is made to
 * fail first. */
static dp_status abort_on_failure(dp_nccl_comm *comm, dp_status status) {
    if (status == DP_OK || *comm->failure) return status;
    snprintf(comm->failure, sizeof comm->failure, "%s", dp_error_message());
    if (comm->oldest) dp_fail_next_wait(comm->device);
    if (comm->handle) dp_nccl_abort(comm->handle);
    comm->handle = NULL;
    return status;
}

static dp_status check_timeout(const dp_nccl_comm *comm, double since) {
    if (dp_comm_now() - since <= comm->timeout) return DP_OK;
    return DP_FAIL(
        DP_ERROR_BACKEND,
        "NCCL on cuda:%d timed out after %g s; another rank has died, or its GPU is late",
        comm->device.index, comm->timeout);
}

static void delete_pending(pending_work *work) {
    dp_event_destroy(work->start_event);
    dp_event_destroy(work->end_event);
    free(work);
}

static void drop_oldest(dp_nccl_comm *comm) {
    pending_work *oldest = comm->oldest;
    if (!(comm->oldest = oldest->next)) comm->tail = &comm->oldest;
    comm->pending_count--;
    delete_pending(oldest);
}

static dp_status poll_pending_work(dp_nccl_comm *comm) {
    bool is_done;
    for (; comm->oldest; drop_oldest(comm)) {
        pending_work *oldest = comm->oldest;
        DP_TRY(dp_event_query(oldest->end_event, &is_done));
        if (is_done) continue;
        DP_TRY(dp_nccl_poll(comm->handle, &is_done));
        if (oldest->running_since) return check_timeout(comm, oldest->running_since);
        DP_TRY(dp_event_query(oldest->start_event, &is_done));
        if (is_done) oldest->running_since = dp_comm_now();
        break;
    }
    return DP_OK;
}

static void *run_watchdog(void *context) {
    dp_nccl_comm *comm = context;
    LOCK(comm);
    abort_on_failure(comm, dp_set_current_device(comm->device));
    while (!*comm->failure && (comm->oldest || !comm->is_destroying)) {
        if (!comm->oldest) {
            pthread_cond_wait(&comm->has_changed, &comm->mutex);
            continue;
        }
        pthread_mutex_unlock(&comm->mutex);
        nanosleep(&(struct timespec){.tv_nsec = WATCHDOG_PERIOD_NS}, NULL);
        pthread_mutex_lock(&comm->mutex);
        if (!*comm->failure) abort_on_failure(comm, poll_pending_work(comm));
        pthread_cond_signal(&comm->has_room);
    }
    return NULL;
}

/* Waits until the nonblocking NCCL call that returned `call_status` is complete. The caller holds
 * the lock. The lock is released between polls, because the call may be waiting for a hung
 * collective that the watchdog has to abort. */
static dp_status wait_for_call(dp_nccl_comm *comm, dp_status call_status) {
    DP_TRY(call_status);
    for (const double start = dp_comm_now();;) {
        bool is_complete;
        DP_TRY(dp_nccl_poll(comm->handle, &is_complete));
        if (is_complete) return DP_OK;
        DP_TRY(check_timeout(comm, start));
        pthread_mutex_unlock(&comm->mutex);
        dp_comm_back_off(dp_comm_now() - start);
        pthread_mutex_lock(&comm->mutex);
        DP_TRY(status_of(comm));
    }
}

dp_nccl_comm *dp_nccl_comm_create(dp_device device, double timeout) {
    dp_nccl_comm *comm = malloc(sizeof *comm);
    if (!comm) return DP_FAIL_NULL(DP_ERROR_MEMORY, "there is no memory for a communicator");
    *comm = (dp_nccl_comm){.device = device,
                           .timeout = timeout,
                           .mutex = PTHREAD_MUTEX_INITIALIZER,
                           .has_changed = PTHREAD_COND_INITIALIZER,
                           .has_room = PTHREAD_COND_INITIALIZER,
                           .tail = &comm->oldest};
    comm->uses_communication_stream =
        !__atomic_test_and_set(&is_stream_taken[device.index], __ATOMIC_ACQUIRE);
    comm->stream = comm->uses_communication_stream ? dp_communication_stream(device)
                                                   : dp_stream_create(device, DP_HIGH_PRIORITY);
    comm->has_watchdog =
        comm->stream && dp_comm_start_thread(&comm->watchdog, run_watchdog, comm) == DP_OK;
    if (comm->has_watchdog) return comm;
    dp_nccl_comm_destroy(comm);
    return NULL;
}

dp_status dp_nccl_comm_connect(dp_nccl_comm *comm, const dp_nccl_unique_id *unique_id, int rank,
                               int size) {
    LOCK(comm);
    DP_TRY(status_of(comm));
    return abort_on_failure(
        comm, wait_for_call(comm, dp_nccl_init_rank(&comm->handle, unique_id, rank, size)));
}

/* A CUDA call blocks while its stream's queue is full, which can happen behind a hung
 * collective. The watchdog needs the lock to abort that collective. So events are recorded without
 * the lock. NCCL's launches do hold the lock, so MAX_PENDING keeps them too few to fill the
 * stream. */
static dp_status launch(dp_nccl_comm *comm, const dp_nccl_collective *collective) {
    LOCK(comm);
    while (comm->pending_count >= MAX_PENDING && !*comm->failure)
        pthread_cond_wait(&comm->has_room, &comm->mutex);
    DP_TRY(status_of(comm));
    return wait_for_call(comm,
                         dp_nccl_enqueue(comm->handle, collective, dp_stream_native(comm->stream)));
}

static dp_status enqueue(dp_nccl_comm *comm, const dp_nccl_collective *collective,
                         pending_work *work) {
    if (!work) return DP_FAIL(DP_ERROR_MEMORY, "there is no memory for a transfer");
    dp_stream *caller = dp_current_stream(comm->device);
    DP_TRY(dp_status_of(work->start_event = dp_event_create(comm->device, 0)));
    DP_TRY(dp_status_of(work->end_event = dp_event_create(comm->device, 0)));
    DP_TRY(dp_stream_wait_stream(comm->stream, caller));
    DP_TRY(dp_event_record(work->start_event, comm->stream));
    DP_TRY(launch(comm, collective));
    DP_TRY(dp_event_record(work->end_event, comm->stream));
    return dp_stream_wait_event(caller, work->end_event);
}

dp_status dp_nccl_comm_enqueue(dp_nccl_comm *comm, const dp_nccl_collective *collective) {
    pending_work *work = calloc(1, sizeof *work);
    const dp_status status = enqueue(comm, collective, work);
    LOCK(comm);
    abort_on_failure(comm, status);
    if (work) {
        *comm->tail = work;
        comm->tail = &work->next;
        comm->pending_count++;
        pthread_cond_signal(&comm->has_changed);
    }
    return status;
}

dp_status dp_nccl_comm_status(dp_nccl_comm *comm) {
    LOCK(comm);
    return status_of(comm);
}

static void join_watchdog(dp_nccl_comm *comm) {
    pthread_mutex_lock(&comm->mutex);
    comm->is_destroying = true;
    pthread_cond_signal(&comm->has_changed);
    pthread_mutex_unlock(&comm->mutex);
    pthread_join(comm->watchdog, NULL);
}

typedef struct destroy_arguments {
    dp_nccl_handle *handle;
    dp_device device;
} destroy_arguments;

/* NCCL restores its caller's current device. On a new thread that would create a CUDA context on
 * device 0, so the device is set first. */
static void *destroy_communicator(void *context) {
    destroy_arguments *arguments = context;
    dp_set_current_device(arguments->device);
    dp_nccl_destroy(arguments->handle);
    free(arguments);
    return NULL;
}

/* Destroys the NCCL communicator on another thread, and waits for at most the timeout. An abort
 * would drop data that a slower rank has yet to receive. This rank has all its results, so it is no
 * error if another rank never destroys its communicator. */
static void disconnect(const dp_nccl_comm *comm) {
    pthread_t thread;
    destroy_arguments *arguments = malloc(sizeof *arguments); /* the thread may outlive `comm` */
    if (arguments) *arguments = (destroy_arguments){comm->handle, comm->device};
    if (!arguments || dp_comm_start_thread(&thread, destroy_communicator, arguments) != DP_OK) {
        free(arguments);
        return;
    }
    for (const double start = dp_comm_now(); pthread_tryjoin_np(thread, NULL) != 0;) {
        const double waited = dp_comm_now() - start;
        if (waited > comm->timeout) {
            pthread_detach(thread);
            return;
        }
        dp_comm_back_off(waited);
    }
}

dp_status dp_nccl_comm_destroy(dp_nccl_comm *comm) {
    if (!comm) return DP_OK;
    if (comm->has_watchdog) join_watchdog(comm);
    if (comm->handle) disconnect(comm);
    const dp_status status = status_of(comm);
    while (comm->oldest) drop_oldest(comm);
    if (comm->uses_communication_stream)
        __atomic_clear(&is_stream_taken[comm->device.index], __ATOMIC_RELEASE);
    else dp_stream_destroy(comm->stream);
    pthread_cond_destroy(&comm->has_changed);
    pthread_cond_destroy(&comm->has_room);
    pthread_mutex_destroy(&comm->mutex);
    free(comm);
    return status;
}
