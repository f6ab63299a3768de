/* The calls and ranges that a thread has open, while a profile is recorded. */
#ifndef DP_PROFILE_SPANS_H
#define DP_PROFILE_SPANS_H

#include "base/watch.h"
#include "profile/profile.h"
#include <libdispatch/stream.h>

/* The rows that some work on a device counts toward. */
typedef struct dp_owners {
    uint64_t serial;    /* of the recording */
    dp_row_index cause; /* the innermost span's; DP_OTHER_ROW if there is none */
    dp_row_index count, rows[26];
} dp_owners;

/* What a frame keeps from the start of its work to the end. */
typedef struct dp_span_mark {
    uint64_t serial;
    int index;         /* of its own span, or -1 */
    int outer_floor;   /* of the timer that its own is within */
    dp_stream *stream; /* where it has started a timer; NULL if it has not */
    void *event;
} dp_span_mark;

/* Work that continues a call is part of that call's span. */
void dp_begin_work_span(dp_span_mark *mark, const dp_work *work, bool is_continued);
void dp_end_work_span(const dp_span_mark *mark);

void dp_begin_range_span(const char *name);
void dp_end_range_span(void);

void dp_end_all_spans(void);

/* The rows of this thread's spans, from the one at `floor` inward. */
dp_owners dp_owners_from(int floor);

/* Adds a device's time to the owners' rows. Needs DP_LOCK_PROFILE. */
void dp_add_device_time(dp_profile *profile, const dp_owners *owners, int64_t nanoseconds);

/* Under DP_WATCH_PROFILE: adds to the memory of the work that this thread is in. */
void dp_count_bytes(dp_device device, int64_t bytes);

#endif
