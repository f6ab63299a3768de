/* Each stream of a capture is a lane. A replay runs the lanes on queues of their own, so that they
 * are ordered only by the waits that were captured. */
#include "support/host/capture.h"

#include <stdlib.h>

enum { MOST_STEPS = 512 };

typedef struct step {
    int lane;
    task work;
    int after; /* a step that it waits for, in place of that; 0 for none */
} step;

typedef struct capture {
    int lane_count, step_count;
    queue *streams[MOST_LANES];
    frontier reached[MOST_LANES];
    step steps[1 + MOST_STEPS];
} capture;

static int lane_of(const queue *stream) {
    int lane = 0;
    while (stream->capture->streams[lane] != stream) lane++;
    return lane;
}

static dp_status add_lane(capture *open, queue *stream, int serial) {
    if (stream < queues + DEVICE_COUNT || (open->lane_count && stream->flags & DP_BLOCKING_STREAM))
        return forbid("capturing a default stream, or a blocking one by a wait");
    if (stream->capture) return forbid("a stream's being in two captures");
    if (open->lane_count == MOST_LANES) abort();
    open->reached[open->lane_count].serial = serial;
    open->streams[open->lane_count++] = stream;
    stream->capture = open;
    return DP_OK;
}

static void add_step(queue *stream, task work, int after) {
    capture *open = stream->capture;
    if (open->step_count == MOST_STEPS) abort();
    const int lane = lane_of(stream);
    work.arguments = work.bytes ? memcpy(new_record(work.bytes), work.arguments, work.bytes) : NULL;
    open->steps[++open->step_count] = (step){lane, work, after};
    open->reached[lane].steps[lane] = open->step_count;
}

dp_status start_capture(queue *origin) {
    static int serial;
    capture *open = new_record(sizeof *open);
    const dp_status status = add_lane(open, origin, ++serial);
    if (status == DP_OK) add_step(origin, (task){0}, 0); /* for the other lanes to follow */
    else free(open);
    return status;
}

void capture_task(queue *stream, task work) {
    add_step(stream, work, 0);
}

frontier frontier_of(const queue *stream) {
    return stream->capture->reached[lane_of(stream)];
}

dp_status wait_in_capture(queue *stream, const frontier *point) {
    capture *open = NULL;
    for (const queue *each = queues; each < queues + queue_count; each++)
        if (each->capture && each->capture->reached[0].serial == point->serial)
            open = each->capture;
    if (!open) return forbid("waiting for an event of a capture that has ended");
    if (stream->capture != open) DP_TRY(add_lane(open, stream, point->serial));
    int *reached = open->reached[lane_of(stream)].steps;
    for (int lane = 0; lane < open->lane_count; lane++) {
        if (point->steps[lane] <= reached[lane]) continue;
        reached[lane] = point->steps[lane];
        add_step(stream, (task){0}, point->steps[lane]);
    }
    return DP_OK;
}

dp_status finish_capture(queue *origin, void **graph) {
    capture *open = origin->capture;
    if (!open || open->streams[0] != origin)
        return forbid("ending a capture that it did not begin");
    dp_status status = DP_OK;
    for (int lane = 0; lane < open->lane_count; lane++) {
        open->streams[lane]->capture = NULL;
        if (open->reached[0].steps[lane] < open->reached[lane].steps[lane])
            status = forbid("ending a capture before its streams have been waited for");
    }
    if (host_backend.refuses_to_end) status = DP_FAIL(DP_ERROR_BACKEND, "the capture is ruined");
    if (status == DP_OK) *graph = open;
    else free_capture(open);
    return status;
}

void replay_capture(const void *graph, queue *stream) {
    static queue *spares[DEVICE_COUNT][MOST_LANES];
    const capture *closed = graph;
    mark ends[1 + MOST_STEPS] = {{NULL, 0}};
    for (int i = 1; i <= closed->step_count; i++) {
        const step *each = &closed->steps[i];
        queue **spare = &spares[stream->device][each->lane];
        if (each->lane && !*spare) *spare = new_queue(stream->device, 0);
        queue *lane = each->lane ? *spare : stream;
        enqueue(lane, each->after ? (task){.awaited = ends[each->after]} : each->work);
        ends[i] = (mark){lane, lane->enqueued};
    }
}

void free_capture(void *graph) {
    capture *closed = graph;
    for (int i = 1; i <= closed->step_count; i++) free((void *)closed->steps[i].work.arguments);
    free(closed);
}

int count_steps(const void *graph) {
    return ((const capture *)graph)->step_count - 1;
}

bool has_capture(int index) {
    for (const queue *each = queues; each < queues + queue_count; each++)
        if (each->capture && each->device == index) return true;
    return false;
}
