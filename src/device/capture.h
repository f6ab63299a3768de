/* What the rest of the library tells a capture. */
#ifndef DP_DEVICE_CAPTURE_H
#define DP_DEVICE_CAPTURE_H

#include "device/stream.h"
#include <libdispatch/random.h>

/* The unique id of the stream's capture, or 0 if the stream is not capturing. The caller holds
 * DP_LOCK_CAPTURE_STATE. */
uint64_t dp_capture_of(const dp_stream *stream);

/* Adds `stream` to the capture that `worker` is in, before `stream` waits for `worker`. The caller
 * holds DP_LOCK_CAPTURE_STATE. */
dp_status dp_join_capture(dp_stream *stream, const dp_stream *worker);

/* Whether this thread is capturing on the device. */
bool dp_is_capturing_on(const dp_device_state *state);

/* Whether this thread's capture began on the stream. */
bool dp_is_own_capture_stream(const dp_stream *stream);

/* The next three are for a thread that is capturing. */

/* Fails unless work on the device would be captured. The CPU and the Meta device always pass. */
dp_status dp_check_capturable(dp_device device);

/* Calls dp_check_capturable for the tensor's device, and keeps the tensor's memory alive for the
 * replays. */
dp_status dp_hold_for_replays(const dp_tensor *tensor, bool is_written);

/* Each replay takes `blocks` more of the generator's stream. `origin` is the device's address of
 * the state that a replay begins with, and these blocks start `offset` blocks after that state. */
dp_status dp_capture_generator(dp_generator *generator, uint64_t blocks,
                               const dp_random_state **origin, uint64_t *offset);

#endif
