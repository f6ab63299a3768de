/* The profile that is being recorded. */
#ifndef DP_PROFILE_RECORDING_H
#define DP_PROFILE_RECORDING_H

#include "profile/profile.h"
#include <libdispatch/kernel/backend.h>

typedef enum dp_timing_method {
    DP_NOT_CHOSEN,
    DP_TIMED_BY_OBSERVER,
    DP_TIMED_BY_EVENTS,
    DP_UNTIMED,
} dp_timing_method;

typedef struct dp_recording {
    dp_profile *profile; /* NULL while there is none */
    uint64_t serial;     /* tells it from the earlier ones */
    dp_timing_method methods[DP_DEVICE_TYPE_COUNT][DP_MAX_DEVICES];
} dp_recording;

/* Under DP_LOCK_PROFILE. */
extern DP_HIDDEN dp_recording dp_the_recording;

/* Needs DP_LOCK_PROFILE. NULL if the recording with this serial number has ended. */
static inline dp_profile *dp_profile_of(uint64_t serial) {
    return serial == dp_the_recording.serial ? dp_the_recording.profile : NULL;
}

/* dp_profile_start and dp_profile_stop, for which `finish` is NULL. A `finish` that is not NULL
 * must stop the recording. It runs when the host starts its own recording, or at exit while devices
 * can still be asked. */
dp_status dp_start_recording(unsigned flags, void (*finish)(void));
dp_profile *dp_stop_recording(void (*finish)(void));

/* How a device is timed, which its first use decides. Called with no lock. */
dp_timing_method dp_timing_method_of(dp_device device);

#endif
