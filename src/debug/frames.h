/* The work that a thread is in, while tools are on; see Note [Watching]. */
#ifndef DP_DEBUG_FRAMES_H
#define DP_DEBUG_FRAMES_H

#include "base/watch.h"
#include "profile/spans.h"
#include <libdispatch/kernel/error.h>

typedef struct dp_frame {
    dp_work work;
    struct dp_frame *parent;
    unsigned tools;    /* that were on at its start */
    int depth;         /* the kernels around it */
    bool is_continued; /* its parent has only redispatched the same call */
    char path[96];     /* what dp_note_path has been told */
    char *suspect;     /* from malloc: where within it a NaN first came from */
    dp_span_mark span;
} dp_frame;

/* This thread's innermost frame; NULL if it has none, or is quiet. */
dp_frame *dp_current_frame(void);

typedef struct dp_quiet {
    bool was_quiet;
    dp_keys excluded;
} dp_quiet;

dp_quiet dp_begin_quiet(void);
void dp_end_quiet(const dp_quiet *before);

/* To the end of the block a tool's own calls are not seen by tools, by modes or by autograd. */
#define DP_QUIETLY DP_GUARD(dp_quiet, dp_begin_quiet(), dp_end_quiet)

/* The device that a call's backend key came from. */
dp_device dp_device_of_call(const dp_op *op, dp_keys keys, const dp_value *arguments);

#endif
