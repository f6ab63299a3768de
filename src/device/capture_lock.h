/* Note [Captures and waiting]
 * To wait for a whole device, as freeing its memory does too, ruins each capture on it, whichever
 * thread is making that. So such waits and captures exclude each other. A capture lets the waits
 * that are under way finish. A wait that finds a capture does not queue, but does without. */
#ifndef DP_DEVICE_CAPTURE_LOCK_H
#define DP_DEVICE_CAPTURE_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

/* Each side counts itself in before it looks for the other, so they cannot both miss. */
typedef struct dp_gate {
    atomic_int captures, waits;
} dp_gate;

/* For pinned memory, which every device shares. */
extern dp_gate dp_gate_of_process;

static inline void dp_leave_waiting(dp_gate *gate) {
    gate->waits--;
}

static inline bool dp_enter_to_wait(dp_gate *gate) {
    gate->waits++;
    if (gate->captures == 0) return true;
    dp_leave_waiting(gate);
    return false;
}

static inline void dp_enter_to_capture(dp_gate *gate) {
    gate->captures++;
    while (gate->waits > 0) nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
}

static inline void dp_leave_capturing(dp_gate *gate) {
    gate->captures--;
}

#endif
