/* What a profile holds. Its memory is bounded, and it counts what does not fit. */
#ifndef DP_PROFILE_PROFILE_H
#define DP_PROFILE_PROFILE_H

#include <libdispatch/kernel/error.h>
#include <libdispatch/profile.h>
#include <time.h>

enum {
    DP_MOST_ROWS = 8192,
    DP_MOST_RANGE_NAMES = 1024, /* so that numbered ranges leave room for operators */
    DP_MOST_MODULES = 4096,
    DP_MOST_INTERVALS = 500000,
    DP_OTHER_ROW = 0, /* of the names that did not fit */
};

typedef uint16_t dp_row_index;

/* A thread, or a device's stream. */
typedef struct dp_track {
    dp_device device;
    int32_t number;
} dp_track;

/* One call on the timeline. */
typedef struct dp_interval {
    int64_t start, end;
    dp_track track;
    dp_row_index row, cause; /* the cause of a kernel is what launched it */
} dp_interval;

typedef enum dp_loss {
    DP_LOST_NAMES,
    DP_LOST_DEPTH,
    DP_LOST_INTERVALS,
    DP_LOST_TIMES,
    DP_LOSS_COUNT
} dp_loss;

struct dp_profile {
    unsigned flags;
    int64_t start, end;
    int64_t losses[DP_LOSS_COUNT];
    int64_t cpu_peak, device_peak; /* as a row's, but of all work; the latter of any one device */
    dp_text method;                /* by which devices were timed; empty if none was */

    int row_count, range_count, module_count;
    dp_profile_row rows[DP_MOST_ROWS];
    dp_row_index buckets[2 * DP_MOST_ROWS]; /* by name; 0 where there is none */

    dp_interval *intervals; /* once there are DP_MOST_INTERVALS, each new one replaces the oldest */
    int64_t interval_count, interval_room;
};

/* In nanoseconds. */
static inline int64_t dp_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

dp_profile *dp_new_profile(unsigned flags);

/* Finds or adds a row. */
dp_row_index dp_row_for(dp_profile *profile, dp_row_kind kind, const char *name);

/* Does nothing without DP_PROFILE_TIMELINE. */
void dp_add_interval(dp_profile *profile, dp_interval interval);

/* Puts the intervals in the order of their tracks and times. Nothing is added after this. */
void dp_close_profile(dp_profile *profile);

/* A sentence on one kind of loss; empty if there was none. */
dp_text dp_loss_text(const dp_profile *profile, dp_loss loss);

#endif
