/* Note [Capture lock]
 * Synchronizing a whole device, which freeing its memory also does, invalidates every capture on
 * the device, whichever thread is making the capture. So the capture lock makes device
 * synchronizations and captures exclude each other. A capture waits for the synchronizations that
 * are under way. A synchronization that finds a capture does not block: its caller goes on without
 * it. */
#ifndef DP_DEVICE_CAPTURE_LOCK_H
#define DP_DEVICE_CAPTURE_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

/* Each side increments its own count before it reads the other side's count, so they cannot miss
 * each other. */
typedef struct dp_capture_lock {
    atomic_int captures, syncs;
} dp_capture_lock;

/* The capture lock for pinned memory, which every device shares. */
extern dp_capture_lock dp_process_capture_lock;

static inline void dp_unlock_for_sync(dp_capture_lock *lock) {
    lock->syncs--;
}

static inline bool dp_try_lock_for_sync(dp_capture_lock *lock) {
    lock->syncs++;
    if (lock->captures == 0) return true;
    dp_unlock_for_sync(lock);
    return false;
}

static inline void dp_lock_for_capture(dp_capture_lock *lock) {
    lock->captures++;
    while (lock->syncs > 0) nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
}

static inline void dp_unlock_for_capture(dp_capture_lock *lock) {
    lock->captures--;
}

#endif
