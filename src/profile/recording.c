/* Starting and ending a profile, and choosing how each device is timed. */
#include "profile/recording.h"

#include "base/error.h"
#include "base/hooks.h"
#include "base/lock.h"
#include "base/watch.h"
#include "device/device.h"
#include "dispatch/table.h"
#include "profile/activities.h"
#include "profile/timers.h"
#include <stdlib.h>

dp_recording dp_the_recording;

/* Under DP_LOCK_RECORDING, which also keeps the recording from ending. */
static enum { NOT_ASKED, OBSERVED, REFUSED } observers[DP_DEVICE_TYPE_COUNT];
static void (*_Atomic finisher)(void);

static void note_method(const char *method, const char *reason) {
    DP_LOCKED(DP_LOCK_PROFILE);
    dp_text *words = &dp_the_recording.profile->method;
    if (!*words->text) dp_append(words->text, sizeof words->text, "%s%s", method, reason);
}

static bool is_observed(dp_device_type type) {
    const dp_backend *backend = dp_loaded_backend(type);
    if (!backend || !backend->start_observing ||
        dp_the_recording.profile->flags & DP_PROFILE_EVENTS)
        return false;
    if (observers[type] == NOT_ASKED) {
        DP_PRESERVE_ERROR;
        observers[type] = dp_start_observing(backend) == DP_OK ? OBSERVED : REFUSED;
        if (observers[type] == REFUSED) note_method("events, because ", dp_error_message());
        else note_method(type == DP_CUDA ? "CUPTI" : "the backend", "");
    }
    return observers[type] == OBSERVED;
}

static dp_timing_method choose_method(dp_device device) {
    if (device.type == DP_META) return DP_UNTIMED;
    if (is_observed(device.type)) return DP_TIMED_BY_OBSERVER;
    DP_PRESERVE_ERROR;
    const bool has_timers = dp_start_timers(dp_state_of(device)) == DP_OK;
    note_method(has_timers ? "events" : "nothing, because ", has_timers ? "" : dp_error_message());
    return has_timers ? DP_TIMED_BY_EVENTS : DP_UNTIMED;
}

static dp_timing_method known_method(dp_device device) {
    DP_LOCKED(DP_LOCK_PROFILE);
    return dp_the_recording.profile ? dp_the_recording.methods[device.type][device.index]
                                    : DP_UNTIMED;
}

dp_timing_method dp_timing_method_of(dp_device device) {
    dp_timing_method method = known_method(device);
    if (method != DP_NOT_CHOSEN) return method;
    DP_LOCKED(DP_LOCK_RECORDING);
    if ((method = known_method(device)) != DP_NOT_CHOSEN) return method;
    method = choose_method(device);
    /* Handlers run in reverse order, so this one goes before those of the device's runtime. */
    if (finisher) (void)atexit(finisher);
    DP_LOCKED(DP_LOCK_PROFILE);
    return dp_the_recording.methods[device.type][device.index] = method;
}

/* A child has neither the devices' events nor the thread that observes them. */
static void abandon(void) {
    __atomic_fetch_and(&dp_watching, ~(unsigned)DP_WATCH_PROFILE, __ATOMIC_RELAXED);
    dp_the_recording.profile = NULL;
    memset(observers, 0, sizeof observers);
    dp_forget_timers();
}

static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, abandon);
}

static void set_profile(dp_profile *profile) {
    DP_LOCKED(DP_LOCK_PROFILE);
    dp_the_recording = (dp_recording){.profile = profile, .serial = dp_the_recording.serial + 1};
}

dp_status dp_start_recording(unsigned flags, void (*finish)(void)) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    DP_LOCKED(DP_LOCK_RECORDING);
    if (dp_the_recording.profile)
        return DP_FAIL(DP_ERROR_ARGUMENT, "a profile is being recorded already");
    dp_profile *profile = dp_new_profile(flags);
    DP_TRY(dp_status_of(profile));
    finisher = finish;
    set_profile(profile);
    for (dp_device_type type = 0; type < DP_DEVICE_TYPE_COUNT; type++)
        is_observed(type); /* which takes long, and so comes before the clock starts */
    profile->start = dp_now();
    dp_watch(DP_WATCH_PROFILE, DP_WATCH_PROFILE);
    return DP_OK;
}

dp_status dp_profile_start(unsigned flags) {
    if (flags & ~(unsigned)(DP_PROFILE_TIMELINE | DP_PROFILE_EVENTS))
        return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "flags is %u, which has an unknown bit",
                          flags);
    dp_hooks.read_debug_settings();
    void (*const finish)(void) = finisher;
    if (finish) finish();
    return dp_status_from(__func__, dp_start_recording(flags, NULL));
}

/* A fault stays for the host's own wait to report. */
static void wait_for(dp_device device) {
    DP_DEVICE_GUARD(guard);
    if (dp_switch_device(&guard, device) == DP_OK) dp_wait_for_streams(dp_state_of(device));
}

static void collect_device_times(void) {
    DP_PRESERVE_ERROR;
    for (dp_device device = {0, 0}; device.type < DP_DEVICE_TYPE_COUNT; device.type++) {
        for (device.index = 0; device.index < DP_MAX_DEVICES; device.index++) {
            const dp_timing_method method = known_method(device);
            if (method == DP_TIMED_BY_OBSERVER || method == DP_TIMED_BY_EVENTS) wait_for(device);
        }
        if (observers[device.type] == OBSERVED) dp_loaded_backend(device.type)->stop_observing();
        observers[device.type] = NOT_ASKED;
    }
    dp_stop_timers();
    dp_forget_launches();
}

dp_profile *dp_stop_recording(void (*finish)(void)) {
    DP_LOCKED(DP_LOCK_RECORDING);
    dp_profile *profile = dp_the_recording.profile;
    if (!profile || finish != finisher)
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "no profile has been started");
    dp_end_all_spans();
    dp_watch(DP_WATCH_PROFILE, 0);
    profile->end = dp_now();
    collect_device_times();
    set_profile(NULL);
    dp_close_profile(profile);
    return profile;
}

dp_profile *dp_profile_stop(void) {
    return dp_result_from(__func__, dp_stop_recording(NULL));
}
