/* The test backend's captures. Each function needs the backend's mutex held. */
#ifndef DP_TESTS_HOST_CAPTURE_H
#define DP_TESTS_HOST_CAPTURE_H

#include "support/host/queue.h"

enum { MOST_LANES = 8 };

/* A point in a capture: the last step of each lane that comes before it, counted from 1. */
typedef struct frontier {
    int serial; /* of the capture; 0 for none */
    int steps[MOST_LANES];
} frontier;

dp_status start_capture(queue *origin);
dp_status finish_capture(queue *origin, void **graph);
void replay_capture(const void *graph, queue *stream);
void free_capture(void *graph);

/* The tasks and waits that were captured. */
int count_steps(const void *graph);

/* These two are for a stream that is capturing. */
void capture_task(queue *stream, task work);
frontier frontier_of(const queue *stream);

/* The stream joins the capture, unless it has already. */
dp_status wait_in_capture(queue *stream, const frontier *point);

bool has_capture(int index);

#endif
