/* Timing a device by a pair of events around each kernel's call. The pairs wait in a queue, and are
 * read once they are found to have run, so the host never waits for one. */
#include "profile/timers.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/lock.h"
#include "profile/recording.h"
#include <math.h>
#include <stdlib.h>

/* Asking costs time, so it starts only once many are pending. */
enum { MOST_PENDING = 4096, PENDING_UNASKED = 64 };

typedef struct timer {
    dp_stream *stream;
    void *start, *end;
    dp_owners owners;
} timer;

/* An event whose time on the host's clock is known. A device gives differences as floats, which are
 * exact only while they are short, so each timer that is read becomes the next one's reference. */
typedef struct reference {
    dp_device_state *state;
    void *event;
    int64_t time;
} reference;

/* Under DP_LOCK_PROFILE. */
static struct timers {
    timer pending[MOST_PENDING];
    int64_t first, end;
    reference references[DP_DEVICE_TYPE_COUNT][DP_MAX_DEVICES];
} * timers;

static void destroy_event(const dp_device_state *state, void *event) {
    DP_DEVICE_GUARD(guard);
    if (event && dp_switch_device(&guard, state->device) == DP_OK)
        state->backend->destroy_event(event);
}

/* NULL on failure, and on a stream that is capturing. */
static void *record_event(dp_stream *stream) {
    DP_DEVICE_GUARD(guard);
    void *event = NULL;
    bool is_recorded = false;
    if (dp_switch_device(&guard, stream->state->device) != DP_OK ||
        stream->state->backend->create_timed_event(&event) != DP_OK)
        return NULL;
    if (dp_record_unless_capturing(stream, event, &is_recorded) == DP_OK && is_recorded)
        return event;
    destroy_event(stream->state, event);
    return NULL;
}

static dp_status set_reference(reference origin) {
    DP_LOCKED(DP_LOCK_PROFILE);
    if (!timers) DP_TRY(dp_status_of(timers = dp_alloc_record(sizeof *timers)));
    timers->references[origin.state->device.type][origin.state->device.index] = origin;
    return DP_OK;
}

/* The first reference is on a stream that has no other work, and so runs at once. */
dp_status dp_start_timers(dp_device_state *state) {
    if (!state->backend->create_timed_event) return dp_fail_without(state, "create_timed_event");
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_switch_device(&guard, state->device));
    dp_stream *idle = dp_claim_stream(state, DP_STREAM_CLOCK, 0);
    DP_TRY(dp_status_of(idle));
    void *event = record_event(idle);
    dp_retire_stream(idle);
    dp_status status = event ? state->backend->synchronize_event(event) : dp_status_of(NULL);
    if (status == DP_OK) status = set_reference((reference){state, event, dp_now()});
    if (status != DP_OK) destroy_event(state, event);
    return status;
}

static dp_status read_timer(dp_profile *profile, timer *done) {
    const dp_device_state *state = done->stream->state;
    reference *known = &timers->references[state->device.type][state->device.index];
    double before, during;
    DP_TRY(state->backend->time_between(known->event, done->start, &before));
    DP_TRY(state->backend->time_between(done->start, done->end, &during));
    const int64_t start = known->time + llround(before * 1e6), end = start + llround(during * 1e6);
    dp_add_device_time(profile, &done->owners, end - start);
    const dp_track track = {state->device, done->stream->number};
    dp_add_interval(profile, (dp_interval){start, end, track, done->owners.cause, DP_OTHER_ROW});

    void *spent = known->event;
    known->event = done->end;
    known->time = end;
    done->end = spent;
    return DP_OK;
}

/* Reads the oldest if it has run, or if it `must` go. Returns whether it has gone. */
static bool take_oldest(dp_profile *profile, bool must) {
    timer *oldest = &timers->pending[timers->first % MOST_PENDING];
    const dp_device_state *state = oldest->stream->state;
    DP_DEVICE_GUARD(guard);
    bool has_run = false;
    dp_status status = dp_switch_device(&guard, state->device);
    if (status == DP_OK) status = state->backend->query_event(oldest->end, &has_run);
    if (status == DP_OK && !has_run && !must) return false;
    if (!has_run || read_timer(profile, oldest) != DP_OK) profile->losses[DP_LOST_TIMES]++;
    destroy_event(state, oldest->start);
    destroy_event(state, oldest->end);
    timers->first++;
    return true;
}

bool dp_start_timer(dp_stream *stream, void **start) {
    DP_PRESERVE_ERROR;
    return (*start = record_event(stream)) != NULL;
}

void dp_end_timer(dp_stream *stream, void *start, const dp_owners *owners) {
    DP_PRESERVE_ERROR;
    void *end = record_event(stream);
    DP_LOCKED(DP_LOCK_PROFILE);
    dp_profile *profile = timers ? dp_profile_of(owners->serial) : NULL;
    if (!profile || !end) {
        if (profile) profile->losses[DP_LOST_TIMES]++;
        destroy_event(stream->state, start);
        destroy_event(stream->state, end);
        return;
    }
    while (timers->end - timers->first >= PENDING_UNASKED &&
           take_oldest(profile, timers->end - timers->first == MOST_PENDING)) {
    }
    timers->pending[timers->end++ % MOST_PENDING] = (timer){stream, start, end, *owners};
}

void dp_stop_timers(void) {
    DP_LOCKED(DP_LOCK_PROFILE);
    if (!timers) return;
    while (timers->first < timers->end) take_oldest(dp_the_recording.profile, true);
    for (int type = 0; type < DP_DEVICE_TYPE_COUNT; type++)
        for (int index = 0; index < DP_MAX_DEVICES; index++)
            destroy_event(timers->references[type][index].state,
                          timers->references[type][index].event);
    dp_forget_timers();
}

void dp_forget_timers(void) {
    free(timers);
    timers = NULL;
}
