/* Note [The host's captures]
 * A host may capture a stream by itself, as with cudaStreamBeginCapture. The library is told
 * neither of the end of such a CUDA graph nor of its replays, so it could not keep their memory, or
 * advance their generators. It therefore puts nothing on that stream, and does nothing that would
 * invalidate the capture. The backend is asked each time, except by operators on the default
 * stream. */
#ifndef DP_DEVICE_HOST_CAPTURE_H
#define DP_DEVICE_HOST_CAPTURE_H

#include "device/stream.h"

/* These two are for a stream of the current device. While a blocking stream is captured, they treat
 * the default stream as captured too. */
bool dp_host_is_capturing(const dp_stream *stream);
dp_status dp_refuse_host_capture(const dp_stream *stream);

/* Takes the heap's capture lock, for synchronizing the device or freeing the heap's memory. Returns
 * false if the library is capturing, or if the host is capturing one of the library's streams; see
 * Note [Capture lock]. */
bool dp_try_begin_device_sync(const dp_heap *heap);
void dp_end_device_sync(const dp_heap *heap);

#endif
