/* CUDA graphs: capture and replay.
 *
 * Each stream of a capture allocates from a private pool of the CUDA graph. Blocks are reused there
 * in the order of the stream, as usual, and that order is what a replay repeats. After the capture
 * nothing allocates from those pools, so no other tensor is ever where a replay writes. */
#include "device/capture.h"

#include "base/error.h"
#include "base/hooks.h"
#include "base/host_memory.h"
#include "device/device.h"
#include "device/generator.h"
#include <stdlib.h>

enum { MOST_GENERATORS = 16 };

typedef struct captured_stream {
    dp_stream *stream;
    dp_pool *pool;
    struct captured_stream *next;
} captured_stream;

typedef struct held_tensor {
    dp_tensor *tensor;
    bool is_written;
    struct held_tensor *next;
} held_tensor;

struct dp_graph {
    dp_device_state *state;
    uint64_t serial;
    const struct dp_current_streams *_Atomic capturer; /* of its thread or fiber, until the end */
    dp_stream *origin, *previous_stream;
    captured_stream *streams; /* the origin, and the streams that have joined it */
    held_tensor *held;

    dp_generator *generators[MOST_GENERATORS];
    uint64_t blocks[MOST_GENERATORS]; /* Philox blocks that a replay takes from each */
    int generator_count;
    dp_tensor *philox_states; /* on the device: a dp_random_state for each */

    void *native;
    pthread_mutex_t mutex; /* over replays */
    dp_stream *latest;     /* the stream of the latest replay */
    dp_event *done;        /* recorded after the latest replay */
};

static dp_graph *own_capture(void) {
    return dp_this_thread.streams ? dp_this_thread.streams->capture : NULL;
}

bool dp_is_capturing(void) {
    return own_capture() != NULL;
}

bool dp_is_capturing_on(const dp_device_state *state) {
    return own_capture() && own_capture()->state == state;
}

bool dp_is_own_capture_stream(const dp_stream *stream) {
    return own_capture() && own_capture()->origin == stream;
}

uint64_t dp_capture_of(const dp_stream *stream) {
    const dp_pool *pool = stream->graph_pool;
    return pool ? pool->graph->serial : 0;
}

/* The heap lists the pool only once the graph has gone, so until then none of it is freed. */
static dp_status add_stream(dp_graph *graph, dp_stream *stream) {
    captured_stream *added = dp_alloc_record(sizeof *added);
    dp_pool *pool = added ? dp_alloc_record(sizeof *pool) : NULL;
    if (!pool) {
        free(added);
        return dp_error_code();
    }
    pool->heap = &graph->state->heap;
    pool->graph = graph;
    *added = (captured_stream){stream, pool, graph->streams};
    graph->streams = added;
    stream->graph_pool = pool;
    return DP_OK;
}

dp_status dp_join_capture(dp_stream *stream, const dp_stream *worker) {
    if (dp_capture_of(stream) == dp_capture_of(worker)) return DP_OK;
    if (dp_stream_is_capturing(stream))
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "the stream is in another capture");
    if (stream->flags & DP_BLOCKING_STREAM)
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "a default or blocking stream cannot join a capture; use dp_pooled_stream");
    if (worker->graph_pool->graph != own_capture())
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "another thread is capturing the work that it would wait for");
    return add_stream(own_capture(), stream);
}

dp_status dp_check_capturable(dp_device device) {
    const dp_graph *graph = own_capture();
    if (device.type == DP_CPU || device.type == DP_META) return DP_OK;
    if (!dp_same_device(device, graph->state->device))
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "work on %s cannot be captured in a graph of %s",
                       dp_device_text(device).text, dp_device_text(graph->state->device).text);
    const dp_stream *current = dp_current_stream_on(graph->state);
    for (const captured_stream *each = graph->streams; each; each = each->next)
        if (each->stream == current) return DP_OK;
    return DP_FAIL(
        DP_ERROR_UNSUPPORTED,
        "the current stream has not joined the capture; make it wait for a stream that has");
}

dp_status dp_hold_for_replays(const dp_tensor *tensor, bool is_written) {
    dp_graph *graph = own_capture();
    const dp_storage *storage = tensor->impl->storage;
    DP_TRY(dp_check_capturable(tensor->impl->device));
    if (storage->kind != DP_STORAGE_PINNED &&
        !dp_same_device(tensor->impl->device, graph->state->device))
        return DP_OK;
    for (const captured_stream *each = graph->streams; each && storage->kind == DP_STORAGE_DEVICE;
         each = each->next)
        if (each->pool == ((const dp_block *)storage->context)->pool) return DP_OK;

    held_tensor *found = graph->held;
    while (found && found->tensor->impl->storage != storage) found = found->next;
    if (!found) {
        found = dp_alloc_record(sizeof *found);
        DP_TRY(dp_status_of(found));
        *found = (held_tensor){dp_hooks.keep(dp_hooks.new_detached(tensor)), false, graph->held};
        if (!found->tensor) {
            free(found);
            return dp_error_code();
        }
        graph->held = found;
    }
    found->is_written |= is_written;
    return DP_OK;
}

dp_status dp_capture_generator(dp_generator *generator, uint64_t blocks,
                               const dp_random_state **origin, uint64_t *offset) {
    dp_graph *graph = own_capture();
    int slot = 0;
    while (slot < graph->generator_count && graph->generators[slot] != generator) slot++;
    if (slot == MOST_GENERATORS)
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "a graph can draw from at most %d generators",
                       MOST_GENERATORS);
    if (slot == graph->generator_count)
        graph->generators[graph->generator_count++] = dp_retain_generator(generator);
    *origin = (const dp_random_state *)graph->philox_states->impl->data + slot;
    *offset = graph->blocks[slot];
    graph->blocks[slot] += blocks;
    return DP_OK;
}

static void unlock_captures(dp_device_state *state) {
    dp_unlock_for_capture(&state->capture_lock);
    dp_unlock_for_capture(&dp_process_capture_lock);
}

static dp_status start_recording(dp_graph *graph) {
    DP_LOCK_CAPTURE_STATE(graph->state);
    return add_stream(graph, graph->origin);
}

static void stop_recording(dp_graph *graph) {
    DP_LOCK_CAPTURE_STATE(graph->state);
    for (const captured_stream *each = graph->streams; each; each = each->next)
        each->stream->graph_pool = NULL;
}

static dp_status begin(dp_graph *graph) {
    static atomic_uint_least64_t serial;
    dp_device_state *state = graph->state;
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_device(&guard, state->device));
    graph->serial = ++serial;
    graph->philox_states = dp_hooks.keep(dp_hooks.new_tensor(
        DP_INTS(MOST_GENERATORS, sizeof(dp_random_state)), DP_U8, state->device));
    DP_TRY(dp_status_of(graph->philox_states));
    DP_TRY(dp_status_of(graph->done = dp_event_create(state->device, 0)));
    DP_TRY(dp_status_of(graph->origin = dp_claim_stream(state, DP_STREAM_CAPTURE, 0)));
    DP_TRY(dp_synchronize(state->device));
    /* The capture can neither use the streams' caches nor free them. */
    DP_TRY(dp_empty_heap(&state->heap, false));
    DP_TRY(start_recording(graph));

    dp_lock_for_capture(&state->capture_lock);
    dp_lock_for_capture(&dp_process_capture_lock);
    if (state->backend->begin_capture(graph->origin->native) != DP_OK) {
        stop_recording(graph);
        unlock_captures(state);
        return dp_error_code();
    }
    graph->capturer = dp_this_thread.streams;
    dp_this_thread.streams->capture = graph;
    graph->previous_stream = dp_exchange_stream(graph->origin);
    dp_this_thread.included |= DP_KEY_BIT(DP_KEY_CAPTURE);
    return DP_OK;
}

static dp_graph *new_graph(dp_device device) {
    if (device.type == DP_CPU) return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED, "the CPU has no graphs");
    dp_device_state *state = dp_state_of(device);
    if (!state || !dp_own_streams()) return NULL;
    if (dp_is_capturing())
        return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED, "this thread is capturing already");
    if (!state->backend->begin_capture) dp_fail_without(state, "begin_capture");
    dp_graph *graph = state->backend->begin_capture ? dp_alloc_record(sizeof *graph) : NULL;
    if (!graph) return NULL;
    graph->state = state;
    pthread_mutex_init(&graph->mutex, NULL);
    return graph;
}

dp_graph *dp_graph_begin(dp_device device) {
    dp_graph *graph = new_graph(device);
    if (graph && begin(graph) == DP_OK) return graph;
    dp_saved_error error;
    dp_save_error(&error);
    dp_graph_destroy(graph);
    dp_restore_error(&error);
    return dp_result_from(__func__, NULL);
}

static dp_status finish_recording(dp_graph *graph) {
    const dp_backend *backend = graph->state->backend;
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_switch_device(&guard, graph->state->device));
    for (const captured_stream *each = graph->streams; each; each = each->next)
        dp_order_handles(backend, graph->origin->native,
                         each->stream->native); /* or else the end fails */
    return backend->end_capture(graph->origin->native, &graph->native);
}

static dp_status end(dp_graph *graph) {
    if (graph != own_capture())
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       graph->capturer
                           ? "another thread or fiber began the capture, and must end it"
                           : "the capture has ended already");
    const dp_status status = finish_recording(graph);
    stop_recording(graph);
    unlock_captures(graph->state);
    dp_this_thread.included &= ~DP_KEY_BIT(DP_KEY_CAPTURE);
    dp_this_thread.streams->capture = NULL;
    dp_set_current_stream(graph->previous_stream);
    dp_retire_stream(graph->origin);
    graph->origin = NULL;
    graph->capturer = NULL;
    return status;
}

dp_status dp_graph_end(dp_graph *graph) {
    return graph ? dp_status_from(__func__, end(graph)) : dp_fail_on_null(__func__, "graph");
}

static dp_status advance_generators(const dp_graph *graph) {
    dp_random_state philox_states[MOST_GENERATORS];
    for (int i = 0; i < graph->generator_count; i++)
        philox_states[i] = dp_advance_generator(graph->generators[i], graph->blocks[i]);
    return dp_copy_bytes(graph->philox_states->impl->data, graph->state->device, philox_states,
                         dp_cpu(), (size_t)graph->generator_count * sizeof *philox_states);
}

static dp_status replay(void *context) {
    dp_graph *graph = context;
    if (dp_is_capturing())
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "a replay cannot be captured in a graph");
    if (graph->capturer || !graph->native)
        return DP_FAIL(DP_ERROR_ARGUMENT, "the capture has %s",
                       graph->capturer ? "not ended" : "failed");
    DP_DEVICE_GUARD(guard);
    DP_TRY(dp_enter_device(&guard, graph->state->device));
    dp_stream *stream = dp_current_stream_on(graph->state);
    DP_TRY(dp_refuse_capture(stream, "a replay"));
    __attribute__((cleanup(dp_unlock_mutex))) pthread_mutex_t *const mutex = &graph->mutex;
    pthread_mutex_lock(mutex);
    if (graph->latest && graph->latest != stream) DP_TRY(dp_stream_wait_event(stream, graph->done));
    DP_TRY(advance_generators(graph));
    DP_TRY(graph->state->backend->launch_graph(graph->native, dp_handle_of(stream)));
    for (const held_tensor *each = graph->held; each; each = each->next)
        if (each->is_written) dp_bump_version(each->tensor);
    graph->latest = stream;
    return dp_event_record(graph->done, stream);
}

dp_status dp_graph_replay(dp_graph *graph) {
    if (!graph) return dp_fail_on_null(__func__, "graph");
    if (!dp_is_watching(DP_WATCH_CALLS)) return dp_status_from(__func__, replay(graph));
    const dp_work work = {.name = __func__, .device = graph->state->device};
    return dp_status_from(__func__, dp_hooks.watch_work(&work, replay, graph));
}

static void destroy_native(const dp_graph *graph) {
    DP_DEVICE_GUARD(guard);
    if (dp_switch_device(&guard, graph->state->device) != DP_OK) return;
    dp_wait_for_event(graph->done);
    graph->state->backend->destroy_graph(graph->native);
}

void dp_graph_destroy(dp_graph *graph) {
    if (graph && graph == own_capture()) end(graph);
    if (!graph || graph->capturer) return;
    if (graph->native) destroy_native(graph);
    if (graph->origin) dp_retire_stream(graph->origin);
    for (held_tensor *each; (each = graph->held); free(each)) {
        graph->held = each->next;
        dp_hooks.release(each->tensor);
    }
    for (captured_stream *each; (each = graph->streams); free(each)) {
        graph->streams = each->next;
        dp_add_orphan(each->pool);
    }
    for (int i = 0; i < graph->generator_count; i++) dp_generator_destroy(graph->generators[i]);
    dp_hooks.release(graph->philox_states);
    dp_event_destroy(graph->done);
    dp_empty_heap(&graph->state->heap, true);
    pthread_mutex_destroy(&graph->mutex);
    free(graph);
}
