/* The test backend's devices, and its place in a case. Its other parts are in host/. */
#include "support/host/driver.h"

#include <stdio.h>

host_backend_state host_backend;
const dp_device second_device = {DP_PRIVATE_USE_1, 1};
__thread int current_host_device;

static bool is_forked; /* and so without the threads that ran its queues */

static void note_fork(void) {
    is_forked = true;
}

static dp_status count_devices(int *count) {
    pthread_atfork(NULL, NULL, note_fork);
    *count = DEVICE_COUNT;
    return DP_OK;
}

static dp_status current_device(int *index) {
    if (is_forked) return DP_FAIL(DP_ERROR_DEVICE, "the test backend was forked");
    *index = current_host_device;
    return DP_OK;
}

static dp_status exchange_device(int index, int *previous) {
    DP_TRY(current_device(previous));
    if (*previous != index) host_backend.has_context[index] = true;
    current_host_device = index;
    return DP_OK;
}

static bool has_context(int index) {
    return host_backend.has_context[index];
}

static void unset_device(void) {
    current_host_device = 0;
}

static dp_status get_name(char *name, size_t size) {
    snprintf(name, size, "Test device %d", current_host_device);
    return DP_OK;
}

static dp_status get_property(dp_property property, int64_t *value) {
    if (property == DP_FREE_MEMORY) *value = host_backend.capacity - host_backend.allocated;
    else *value = property == DP_PROCESSOR_COUNT ? 10 + current_host_device : -1;
    return DP_OK;
}

static dp_status start_observing(const dp_observer *observer) {
    if (!host_backend.is_observable) return DP_FAIL(DP_ERROR_UNSUPPORTED, "it is not observable");
    host_backend.observer = observer;
    return DP_OK;
}

static void stop_observing(void) {
    host_backend.observer = NULL;
}

const dp_backend host_backend_functions = {
    .abi_version = DP_ABI_VERSION,
    .type = DP_PRIVATE_USE_1,
    .count_devices = count_devices,
    .exchange_device = exchange_device,
    .allocate = host_allocate,
    .free = host_free,
    .copy = host_copy,
    .synchronize = host_synchronize,
    .create_stream = host_create_stream,
    .synchronize_stream = host_synchronize_stream,
    .wait_event = host_wait_event,
    .create_event = host_create_event,
    .destroy_event = host_destroy_event,
    .record_event = host_record_event,
    .query_event = host_query_event,
    .synchronize_event = host_synchronize_event,
    .current_device = current_device,
    .get_name = get_name,
    .get_property = get_property,
    .query_stream = host_query_stream,
    .default_stream = &legacy_handle,
    .per_thread_stream = &per_thread_handle,
    .create_timed_event = host_create_timed_event,
    .time_between = host_time_between,
    .allocate_pinned = host_allocate_pinned,
    .free_pinned = host_free_pinned,
    .copy_pinned = host_copy_pinned,
    .begin_capture = host_begin_capture,
    .end_capture = host_end_capture,
    .launch_graph = host_launch_graph,
    .destroy_graph = host_destroy_graph,
    .start_observing = start_observing,
    .stop_observing = stop_observing,
    .has_context = has_context,
    .unset_device = unset_device,
    .is_capturing = host_is_capturing,
    .report_fault = host_report_fault,
    .is_pinned_shared = true,
};

static void drain(void) {
    for (int index = 0; index < DEVICE_COUNT; index++) {
        const dp_device each = {DP_PRIVATE_USE_1, index};
        assert_ok(dp_set_current_stream(dp_default_stream(each)));
        assert_ok(dp_synchronize(each));
        assert_ok(dp_empty_cache(each));
    }
    if (dp_pinned_statistic(DP_BYTES_RESERVED)) assert_ok(dp_empty_cache(dp_cpu()));
}

static const char *breach_so_far(void) {
    LOCK_BACKEND;
    return take_breach();
}

static void check_case(void) {
    drain();
    const char *breach = breach_so_far();
    if (breach) fail_at(HERE, "the test backend forbids %s", breach);
    assert_int_equal(host_backend.live_events, 0);
    assert_int_equal(host_backend.live_graphs, 0);
    assert_int_equal(host_backend.allocated, 0);
    assert_int_equal(host_backend.pinned, 0);
    assert_int_equal(current_host_device, 0);
}

dp_device use_host_backend(void) {
    assert_ok(dp_register_backend(&host_backend_functions));
    drain();
    for (int index = 0; index < DEVICE_COUNT; index++)
        watch_for_leaks((dp_device){DP_PRIVATE_USE_1, index});
    check_at_end(check_case);
    host_backend.capacity = 1024 * MIB;
    host_backend.waits = 0;
    host_backend.is_observable = false;
    return (dp_device){DP_PRIVATE_USE_1, 0};
}

dp_tensor *new_bytes(dp_device where, int64_t count) {
    return dp_empty_ex(DP_INTS(count), (dp_options){.dtype = DP_U8, .device = where},
                       DP_ANY_FORMAT);
}

void enqueue_work(dp_device where) {
    hold(dp_current_stream(where));
}
