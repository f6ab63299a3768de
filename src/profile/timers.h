#ifndef DP_PROFILE_TIMERS_H
#define DP_PROFILE_TIMERS_H

#include "device/device.h"
#include "profile/spans.h"

/* Before a device's first timer in a recording, and at the end of the recording. */
dp_status dp_start_timers(dp_device_state *state);
void dp_stop_timers(void);

/* In a forked child. */
void dp_forget_timers(void);

/* These two go around some work on a stream. Call dp_end_timer only if dp_start_timer returned
 * true. */
bool dp_start_timer(dp_stream *stream, void **start);
void dp_end_timer(dp_stream *stream, void *start, const dp_owners *owners);

#endif
