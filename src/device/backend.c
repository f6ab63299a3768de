/* The functions that a backend must have, and defaults for the rest. */
#include "device/device.h"

#include <libdispatch/kernel/error.h>

dp_status dp_check_backend(const dp_backend *backend) {
    if (!backend->count_devices || !backend->allocate || !backend->free || !backend->copy)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "the backend needs count_devices, allocate, free and copy");
    const bool given[] = {
        backend->synchronize,  backend->create_stream, backend->synchronize_stream,
        backend->wait_event,   backend->create_event,  backend->destroy_event,
        backend->record_event, backend->query_event,   backend->synchronize_event};
    for (int i = 1; i < DP_COUNT(given); i++)
        if (given[i] != given[0])
            return DP_FAIL(DP_ERROR_ARGUMENT, "the backend needs all of the functions from "
                                              "synchronize to synchronize_event, or none");
    const bool has_graphs = backend->begin_capture, has_pinned = backend->allocate_pinned;
    if (!backend->create_timed_event != !backend->time_between ||
        !backend->free_pinned == has_pinned || !backend->copy_pinned == has_pinned ||
        !backend->end_capture == has_graphs || !backend->launch_graph == has_graphs ||
        !backend->destroy_graph == has_graphs || (has_graphs && !given[0]) ||
        !backend->start_observing != !backend->stop_observing ||
        !backend->has_context != !backend->unset_device ||
        (backend->has_context && !backend->current_device))
        return DP_FAIL(DP_ERROR_ARGUMENT, "the backend has only some of the functions for timed "
                                          "events, for pinned memory, for graphs and streams, for "
                                          "observing, or for contexts and the current device");
    return DP_OK;
}

static dp_status exchange_device(int index, int *previous) {
    *previous = index;
    return DP_OK;
}

static dp_status create(void **handle) {
    *handle = NULL;
    return DP_OK;
}

static dp_status create_stream(DP_UNUSED unsigned flags, void **handle) {
    return create(handle);
}

static void destroy(DP_UNUSED void *handle) {}

static dp_status synchronize(void) {
    return DP_OK;
}

static dp_status wait_for(DP_UNUSED void *handle) {
    return DP_OK;
}

static dp_status order(DP_UNUSED void *handle, DP_UNUSED void *other) {
    return DP_OK;
}

static dp_status query(DP_UNUSED void *handle, bool *done) {
    *done = true;
    return DP_OK;
}

dp_backend dp_complete_backend(const dp_backend *backend) {
    dp_backend whole = *backend;
    if (!whole.exchange_device) whole.exchange_device = exchange_device;
    if (whole.synchronize) return whole;
    whole.synchronize = synchronize;
    whole.create_stream = create_stream;
    whole.create_event = create;
    whole.synchronize_stream = whole.synchronize_event = wait_for;
    whole.wait_event = whole.record_event = order;
    whole.destroy_event = destroy;
    whole.query_event = whole.query_stream = query;
    return whole;
}
