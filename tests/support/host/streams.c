/* The test backend's streams, and all that is done to one. */
#include "support/host/driver.h"

char legacy_handle, per_thread_handle;

static queue *queue_on(int index, void *stream) {
    static __thread queue *own[DEVICE_COUNT];
    if (!stream || stream == &legacy_handle) return &queues[index];
    if (stream != &per_thread_handle) return stream;
    if (!own[index]) own[index] = new_queue(index, DP_BLOCKING_STREAM);
    return own[index];
}

/* Whether it is a default stream, which would wait for a blocking one that is capturing. */
static bool would_wait_for_capture(const queue *stream) {
    for (const queue *each = queues; each < queues + queue_count; each++)
        if (each->capture && each->flags & DP_BLOCKING_STREAM && stream == &queues[each->device])
            return true;
    return false;
}

bool host_is_capturing(void *stream) {
    LOCK_BACKEND;
    const queue *found = queue_on(current_host_device, stream);
    if (found->is_destroyed) forbid("asking about a stream that has been destroyed");
    return found->capture || would_wait_for_capture(found);
}

dp_status find_queue(void *stream, queue **found) {
    *found = queue_on(current_host_device, stream);
    if (would_wait_for_capture(*found))
        return forbid("using the default stream while a blocking one is capturing");
    if ((*found)->is_destroyed) return forbid("using a stream that has been destroyed");
    if ((*found)->device == current_host_device) return DP_OK;
    return forbid("using a stream while another device is current");
}

static void submit(queue *stream, task work) {
    (stream->capture ? capture_task : enqueue)(stream, work);
}

dp_status host_launch(void *stream, task work) {
    LOCK_BACKEND;
    queue *found;
    DP_TRY(find_queue(stream, &found));
    submit(found, work);
    return DP_OK;
}

dp_status host_create_stream(unsigned flags, void **stream) {
    LOCK_BACKEND;
    *stream = new_queue(current_host_device, flags);
    host_backend.streams++;
    return DP_OK;
}

dp_status host_report_fault(void) {
    if (!host_backend.has_fault) return DP_OK;
    host_backend.has_fault = false;
    return DP_FAIL(DP_ERROR_BACKEND, "a kernel found a fault");
}

dp_status host_synchronize(void) {
    LOCK_BACKEND;
    if (has_capture(current_host_device)) return forbid("waiting for a device during a capture");
    wait_for_device(current_host_device);
    host_backend.waits++;
    return DP_OK;
}

static dp_status find_real_queue(void *stream, queue **found) {
    DP_TRY(find_queue(stream, found));
    return (*found)->capture ? forbid("this use of a stream that is capturing") : DP_OK;
}

dp_status host_synchronize_stream(void *stream) {
    LOCK_BACKEND;
    queue *found;
    DP_TRY(find_real_queue(stream, &found));
    wait_until(tail_of(found));
    host_backend.waits++;
    return host_report_fault();
}

dp_status host_query_stream(void *stream, bool *done) {
    LOCK_BACKEND;
    queue *found;
    DP_TRY(find_real_queue(stream, &found));
    *done = is_reached(tail_of(found));
    return DP_OK;
}

dp_status host_begin_capture(void *stream) {
    LOCK_BACKEND;
    queue *found;
    DP_TRY(find_queue(stream, &found));
    if (host_backend.refuses_to_begin) return DP_FAIL(DP_ERROR_BACKEND, "no capture can begin");
    return start_capture(found);
}

dp_status host_end_capture(void *stream, void **graph) {
    LOCK_BACKEND;
    queue *found;
    DP_TRY(find_queue(stream, &found));
    DP_TRY(finish_capture(found, graph));
    host_backend.live_graphs++;
    return DP_OK;
}

dp_status host_launch_graph(void *graph, void *stream) {
    LOCK_BACKEND;
    queue *found;
    DP_TRY(find_real_queue(stream, &found));
    replay_capture(graph, found);
    return DP_OK;
}

void host_destroy_graph(void *graph) {
    LOCK_BACKEND;
    free_capture(graph);
    host_backend.live_graphs--;
}

static queue *queue_behind(const dp_stream *stream) {
    return queue_on(dp_stream_device(stream).index, dp_stream_native(stream));
}

void hold(const dp_stream *stream) {
    LOCK_BACKEND;
    submit(queue_behind(stream), (task){.is_gate = true});
}

unsigned flags_of(const dp_stream *stream) {
    LOCK_BACKEND;
    return queue_behind(stream)->flags;
}

bool is_idle(const dp_stream *stream) {
    settle();
    LOCK_BACKEND;
    return !queue_behind(stream)->first;
}

void *new_native_stream(dp_device where) {
    LOCK_BACKEND;
    return new_queue(where.index, 0);
}

void destroy_native_stream(void *native) {
    LOCK_BACKEND;
    ((queue *)native)->is_destroyed = true;
}
