/* The test backend's events. A wait takes what the event holds at that moment. */
#include "support/host/driver.h"

#include <stdlib.h>

typedef struct event {
    int device;
    bool is_timed;
    mark point;
    frontier captured;
    _Atomic int64_t *time;
} event;

static dp_status create(bool is_timed, void **handle) {
    event *made = new_record(sizeof *made);
    *made = (event){.device = current_host_device, .is_timed = is_timed};
    host_backend.events++;
    host_backend.live_events++;
    *handle = made;
    return DP_OK;
}

dp_status host_create_event(void **handle) {
    return create(false, handle);
}

dp_status host_create_timed_event(void **handle) {
    return create(true, handle);
}

void host_destroy_event(void *handle) {
    host_backend.live_events--;
    free(handle);
}

static void note_time(const void *place) {
    **(_Atomic int64_t *const *)place = milliseconds_now;
}

dp_status host_record_event(void *handle, void *stream) {
    static _Atomic int64_t times[1 << 14]; /* which outlast the events */
    static int turn;
    LOCK_BACKEND;
    event *self = handle;
    queue *found;
    DP_TRY(find_queue(stream, &found));
    if (found->device != self->device) return forbid("recording an event on another device");
    self->captured = found->capture ? frontier_of(found) : (frontier){0};
    if (found->capture) return DP_OK;
    if (self->is_timed) {
        self->time = &times[turn++ % DP_COUNT(times)];
        enqueue(found, (task){.run = note_time, .arguments = &self->time, .bytes = sizeof(void *)});
    }
    self->point = tail_of(found);
    return DP_OK;
}

dp_status host_wait_event(void *stream, void *handle) {
    LOCK_BACKEND;
    const event *self = handle;
    queue *found;
    DP_TRY(find_queue(stream, &found));
    if (self->captured.serial) return wait_in_capture(found, &self->captured);
    if (found->capture) return forbid("a capture's waiting for work outside it");
    enqueue(found, (task){.awaited = self->point});
    return DP_OK;
}

static dp_status check_real(const event *self) {
    return self->captured.serial ? forbid("asking about an event that was captured") : DP_OK;
}

dp_status host_query_event(void *handle, bool *done) {
    LOCK_BACKEND;
    DP_TRY(check_real(handle));
    *done = is_reached(((const event *)handle)->point);
    return DP_OK;
}

dp_status host_synchronize_event(void *handle) {
    LOCK_BACKEND;
    DP_TRY(check_real(handle));
    host_backend.waits++;
    wait_until(((const event *)handle)->point);
    return DP_OK;
}

static bool has_time(const event *self) {
    return self->time && !self->captured.serial && is_reached(self->point);
}

dp_status host_time_between(void *start, void *end, double *milliseconds) {
    LOCK_BACKEND;
    const event *first = start, *last = end;
    if (!has_time(first) || !has_time(last)) return forbid("timing an event that has no time yet");
    *milliseconds = (double)(*last->time - *first->time);
    return DP_OK;
}
