/* Note [The host's captures]
 * A host may capture a stream by itself, as with cudaStreamBeginCapture. The library is told
 * neither of the end of such a graph nor of its replays, so it could not keep their memory, or
 * advance their generators. It therefore puts nothing on that stream, and does nothing that would
 * ruin the capture. The backend is asked each time, except by operators on the default stream. */
#ifndef DP_DEVICE_HOST_CAPTURE_H
#define DP_DEVICE_HOST_CAPTURE_H

#include "device/stream.h"

/* These two are for a stream of the current device. While a blocking stream is captured, they take
 * the default stream to be too. */
bool dp_host_is_capturing(const dp_stream *stream);
dp_status dp_refuse_host_capture(const dp_stream *stream);

/* dp_enter_to_wait at the heap's gate, unless the host is capturing one of the library's streams
 * where waiting for the device, or freeing the heap's memory, would ruin that. */
bool dp_enter_to_wait_for(const dp_heap *heap);
void dp_leave_waiting_for(const dp_heap *heap);

#endif
