#include "support/host_backend.h"

#include <stdlib.h>

enum { DEVICE_COUNT = 2, MOST_QUEUES = 16, ALIGNMENT = 256 };

/* A point in the work of a queue. */
typedef struct mark {
    struct queue *queue; /* NULL for none */
    int position;
} mark;

typedef struct queue {
    int device_index;
    int enqueued, completed;
    mark awaited; /* the latest work of another queue that this one is ordered after */
} queue;

host_backend_state host_backend;
static queue queues[MOST_QUEUES] = {{.device_index = 0}, {.device_index = 1}};
static int queue_count = DEVICE_COUNT;

static queue *queue_of(void *stream) {
    queue *found = stream ? stream : &queues[host_backend.current_device];
    assert_int_equal(found->device_index, host_backend.current_device);
    return found;
}

static void run_to(mark point) {
    while (point.queue) {
        queue *running = point.queue;
        running->completed = (int)dp_greater(running->completed, point.position);
        point = running->awaited;
        running->awaited.queue = NULL;
    }
}

static dp_status count_devices(int *count) {
    *count = DEVICE_COUNT;
    return DP_OK;
}

static dp_status exchange_device(int index, int *previous) {
    *previous = host_backend.current_device;
    host_backend.current_device = index;
    return DP_OK;
}

/* The size is kept in front of the memory. */
static dp_status allocate(size_t bytes, void **memory) {
    if ((int64_t)bytes > host_backend.capacity - host_backend.allocated)
        return DP_FAIL(DP_ERROR_MEMORY, "the test device is full");
    void *start;
    assert_int_equal(posix_memalign(&start, ALIGNMENT, ALIGNMENT + bytes), 0);
    host_backend.allocated += *(int64_t *)start = (int64_t)bytes;
    *memory = (char *)start + ALIGNMENT;
    return DP_OK;
}

static void deallocate(void *memory) {
    void *start = (char *)memory - ALIGNMENT;
    host_backend.allocated -= *(int64_t *)start;
    free(start);
}

static dp_status copy(void *to, const void *from, size_t bytes, DP_UNUSED dp_direction direction,
                      void *stream) {
    queue_of(stream)->enqueued++;
    memcpy(to, from, bytes);
    return DP_OK;
}

static dp_status synchronize(void) {
    host_backend.waits++;
    for (queue *each = queues; each < queues + queue_count; each++)
        if (each->device_index == host_backend.current_device) run_to((mark){each, each->enqueued});
    return DP_OK;
}

static dp_status create_stream(void **stream) {
    assert_true(queue_count < MOST_QUEUES);
    queues[queue_count].device_index = host_backend.current_device;
    *stream = &queues[queue_count++];
    return DP_OK;
}

static dp_status synchronize_stream(void *stream) {
    host_backend.waits++;
    run_to((mark){queue_of(stream), queue_of(stream)->enqueued});
    return DP_OK;
}

static dp_status wait_event(void *stream, void *event) {
    queue_of(stream)->awaited = *(mark *)event;
    return DP_OK;
}

static dp_status create_event(void **event) {
    *event = calloc(1, sizeof(mark));
    assert_non_null(*event);
    host_backend.live_events++;
    return DP_OK;
}

static void destroy_event(void *event) {
    host_backend.live_events--;
    free(event);
}

static dp_status record_event(void *event, void *stream) {
    *(mark *)event = (mark){queue_of(stream), queue_of(stream)->enqueued};
    return DP_OK;
}

static dp_status query_event(void *event, bool *done) {
    const mark *point = event;
    *done = !point->queue || point->queue->completed >= point->position;
    return DP_OK;
}

static dp_status synchronize_event(void *event) {
    host_backend.waits++;
    run_to(*(mark *)event);
    return DP_OK;
}

const dp_backend host_backend_functions = {
    .abi_version = DP_ABI_VERSION,
    .type = DP_PRIVATE_USE_1,
    .count_devices = count_devices,
    .exchange_device = exchange_device,
    .allocate = allocate,
    .free = deallocate,
    .copy = copy,
    .synchronize = synchronize,
    .create_stream = create_stream,
    .synchronize_stream = synchronize_stream,
    .wait_event = wait_event,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record_event = record_event,
    .query_event = query_event,
    .synchronize_event = synchronize_event,
};

dp_device use_host_backend(void) {
    assert_ok(dp_register_backend(&host_backend_functions));
    for (int index = 0; index < DEVICE_COUNT; index++) {
        const dp_device each = {DP_PRIVATE_USE_1, index};
        assert_ok(dp_synchronize(each));
        assert_ok(dp_empty_cache(each));
        watch_for_leaks(each);
    }
    host_backend.capacity = (int64_t)1 << 30;
    host_backend.waits = 0;
    return (dp_device){DP_PRIVATE_USE_1, 0};
}

dp_tensor *new_bytes(dp_device where, int64_t count) {
    return dp_empty_ex(DP_INTS(count), (dp_options){.dtype = DP_U8, .device = where},
                       DP_ANY_FORMAT);
}

void enqueue_work(dp_device where) {
    char from = 0, to;
    assert_ok(dp_copy_bytes(&to, where, &from, dp_cpu(), 1));
}
