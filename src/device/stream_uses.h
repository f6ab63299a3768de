/* The streams that have used some memory, and whether they are done with it.
 *
 * Note [Streams out of reach]
 * An event tells when a stream is done. But none can be recorded on a stream that the host may have
 * destroyed: that of a DLPack consumer, or a wrapped one that was given up while the host was
 * capturing it. Such a use lasts until the end of the next drain, which is a wait for the whole
 * device. The library makes one itself only when much memory is waiting, or memory is short. */
#ifndef DP_DEVICE_STREAM_USES_H
#define DP_DEVICE_STREAM_USES_H

#include <libdispatch/stream.h>

/* The memory that may pile up behind uses before the host waits for them. */
enum { DP_MOST_BYTES_AWAITED = 256 << 20 };

/* A list, which its owner guards. NULL is the empty one. */
typedef struct dp_use dp_use;

dp_status dp_add_use(dp_use **uses, dp_stream *stream);

/* Forgets uses whose streams have no work at all. An event would take a moment to say so. */
void dp_forget_idle_uses(dp_use **uses);

/* For memory that is being released: each use ends with the work that is now on its stream. */
void dp_end_uses(dp_use *uses);

/* After that, forgets the uses that are over, and says whether all are. Even with `wait` some may
 * not be, after a failure or during a capture. */
bool dp_are_over(dp_use **uses, bool wait);

#endif
