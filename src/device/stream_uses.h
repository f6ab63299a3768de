/* The streams that have used some memory, and whether they are done with it.
 *
 * Note [Streams out of reach]
 * An event tells when a stream is done. But no event can be recorded on a stream that the host may
 * have destroyed: that of a DLPack consumer, or a wrapped stream that was destroyed while the host
 * was capturing it. Such a use lasts until the end of the next synchronization of the whole device.
 * The library synchronizes by itself only when much memory is waiting, or memory is short. */
#ifndef DP_DEVICE_STREAM_USES_H
#define DP_DEVICE_STREAM_USES_H

#include <libdispatch/stream.h>

/* The memory that may pile up behind uses before the host waits for them. */
enum { DP_MOST_BYTES_AWAITED = 256 << 20 };

/* A list, which its owner guards. NULL is the empty list. */
typedef struct dp_stream_use dp_stream_use;

dp_status dp_add_use(dp_stream_use **uses, dp_stream *stream);

/* Forgets uses whose streams have no work at all. An event would take a moment to say so. */
void dp_forget_idle_uses(dp_stream_use **uses);

/* For memory that is being released: each use ends with the work that is now on its stream. */
void dp_record_use_events(dp_stream_use *uses);

/* After dp_record_use_events, forgets the uses that are complete, and returns whether all uses are.
 * Even with `wait`, a use may be incomplete after a failure or during a capture. */
bool dp_are_uses_complete(dp_stream_use **uses, bool wait);

#endif
