/* What the rest of the library tells a capture. */
#ifndef DP_DEVICE_CAPTURE_H
#define DP_DEVICE_CAPTURE_H

#include "device/stream.h"
#include <libdispatch/random.h>

/* Tells one capture from every other, past ones too; 0 if the stream is not capturing. The caller
 * holds the device's captures. */
uint64_t dp_capture_of(const dp_stream *stream);

/* For a stream that is about to wait for work that `worker` is capturing. Likewise. */
dp_status dp_join_capture(dp_stream *stream, const dp_stream *worker);

/* Whether this thread is. */
bool dp_is_capturing_on(const dp_device_state *state);

/* Whether this thread's capture began on the stream. */
bool dp_is_own_origin(const dp_stream *stream);

/* The next three are for a thread that is capturing. */

/* Fails unless work on the device would be recorded, or would not be a device's work. */
dp_status dp_check_captured(dp_device device);

/* Checks that of the tensor's device, and keeps its memory for the replays. */
dp_status dp_hold_for_replays(const dp_tensor *tensor, bool is_written);

/* Each replay takes `blocks` more of the generator's stream. `origin` is the device's address of
 * the state that a replay begins with, and these blocks start `offset` after that. */
dp_status dp_capture_generator(dp_generator *generator, uint64_t blocks,
                               const dp_random_state **origin, uint64_t *offset);

#endif
