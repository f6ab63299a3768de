#include "support/host/queue.h"

#include <stdlib.h>

typedef struct pending {
    task work;
    struct pending *next;
    _Alignas(16) char arguments[];
} pending;

#define DEFAULT_QUEUE(index)                                                                       \
    { .device = (index), .flags = DP_BLOCKING_STREAM, .can_run = PTHREAD_COND_INITIALIZER }

pthread_mutex_t backend_mutex = PTHREAD_MUTEX_INITIALIZER;
queue queues[MOST_QUEUES] = {DEFAULT_QUEUE(0), DEFAULT_QUEUE(1)};
int queue_count = DEVICE_COUNT;
_Atomic int64_t milliseconds_now;

static pthread_cond_t has_progressed = PTHREAD_COND_INITIALIZER;
static const char *breach;

void *new_record(size_t bytes) {
    void *record = aligned_alloc(16, (bytes + 15) / 16 * 16);
    if (!record) abort();
    return memset(record, 0, bytes);
}

dp_status forbid(const char *what) {
    if (!breach) breach = what;
    return DP_FAIL(DP_ERROR_BACKEND, "the test backend forbids %s", what);
}

const char *take_breach(void) {
    const char *first = breach;
    breach = NULL;
    return first;
}

queue *new_queue(int index, unsigned flags) {
    if (queue_count == MOST_QUEUES) abort();
    queue *made = &queues[queue_count++];
    *made = (queue){.device = index, .flags = flags, .can_run = PTHREAD_COND_INITIALIZER};
    return made;
}

bool is_reached(mark point) {
    return !point.queue || point.queue->completed >= point.position;
}

/* A task stays first until it has run. */
static bool can_run(const queue *stream) {
    return stream->first && !stream->first->work.is_gate && is_reached(stream->first->work.awaited);
}

static _Noreturn void *run_queue(void *argument) {
    queue *own = argument;
    pthread_mutex_lock(&backend_mutex);
    for (;;) {
        while (!can_run(own)) pthread_cond_wait(&own->can_run, &backend_mutex);
        pending *first = own->first;
        if (first->work.run) {
            pthread_mutex_unlock(&backend_mutex);
            first->work.run(first->arguments);
            pthread_mutex_lock(&backend_mutex);
        }
        own->first = first->next;
        own->completed++;
        free(first);
        for (queue *each = queues; each < queues + queue_count; each++)
            if (can_run(each)) pthread_cond_signal(&each->can_run);
        pthread_cond_broadcast(&has_progressed);
    }
}

static void append(queue *stream, task work) {
    pending *added = new_record(sizeof *added + work.bytes);
    added->work = work;
    if (work.bytes) memcpy(added->arguments, work.arguments, work.bytes);
    *(stream->first ? &stream->last->next : &stream->first) = added;
    stream->last = added;
    stream->enqueued++;
    pthread_cond_signal(&stream->can_run);
    if (stream->has_worker) return;
    pthread_t worker;
    if (pthread_create(&worker, NULL, run_queue, stream) != 0) abort();
    pthread_detach(worker);
    stream->has_worker = true;
}

static void follow(queue *stream, queue *other) {
    if (other->first) append(stream, (task){.awaited = {other, other->enqueued}});
}

mark tail_of(queue *stream) {
    queue *legacy = &queues[stream->device];
    if (stream != legacy && stream->flags & DP_BLOCKING_STREAM) follow(stream, legacy);
    for (queue *each = legacy + 1; stream == legacy && each < queues + queue_count; each++)
        if (each->device == legacy->device && each->flags & DP_BLOCKING_STREAM)
            follow(legacy, each);
    return (mark){stream, stream->enqueued};
}

void enqueue(queue *stream, task work) {
    tail_of(stream);
    append(stream, work);
}

static bool is_still(void) {
    for (const queue *each = queues; each < queues + queue_count; each++)
        if (can_run(each)) return false;
    return true;
}

/* While nothing can run, each queue that has work is at a gate, or waits for one that has work. */
static void open_gate_before(mark point) {
    while (!point.queue->first->work.is_gate) point = point.queue->first->work.awaited;
    point.queue->first->work.is_gate = false;
    milliseconds_now++;
    pthread_cond_signal(&point.queue->can_run);
}

void wait_until(mark point) {
    while (!is_reached(point)) {
        if (is_still()) open_gate_before(point);
        pthread_cond_wait(&has_progressed, &backend_mutex);
    }
}

void wait_for_device(int index) {
    for (queue *each = queues; each < queues + queue_count; each++)
        if (each->device == index) wait_until((mark){each, each->enqueued});
}

void settle(void) {
    LOCK_BACKEND;
    while (!is_still()) pthread_cond_wait(&has_progressed, &backend_mutex);
}
