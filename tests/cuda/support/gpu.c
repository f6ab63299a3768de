#include "cuda/support/gpu.h"

#include "cuda/support/spin.h"
#include <stdatomic.h>
#include <time.h>

enum { MOST_OWNED = 8, PATIENCE_MS = 10000, PROBE_MS = 2000, WATCH_MS = 50 };

static struct owned {
    dp_stream *streams[MOST_OWNED];
    dp_event *events[MOST_OWNED];
    dp_graph *graphs[MOST_OWNED];
    int stream_count, event_count, graph_count;
} owned;

static struct gate {
    atomic_bool is_open, is_holding;
    int patience_ms;
} gate;

static void sleep_a_millisecond(void) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void wait_at_gate(DP_UNUSED void *unused) {
    for (int waited = 0; waited < gate.patience_ms && !gate.is_open; waited++)
        sleep_a_millisecond();
    gate.is_holding = false;
}

static void hold_up(cudaStream_t stream, int patience_ms) {
    assert_false(gate.is_holding);
    gate.is_open = false;
    gate.patience_ms = patience_ms;
    gate.is_holding = true;
    const cudaError_t error = cudaLaunchHostFunc(stream, wait_at_gate, NULL);
    if (error != cudaSuccess) gate.is_holding = false;
    assert_cuda(error);
}

/* Says whether the gate had held until now. */
static bool let_go(void) {
    const bool was_holding = gate.is_holding;
    gate.is_open = true;
    while (gate.is_holding) sleep_a_millisecond();
    return was_holding;
}

/* Whether the host and one stream make progress while another stream is held up. */
static bool has_concurrency(void) {
    cudaStream_t held, other;
    assert_cuda(cudaStreamCreateWithFlags(&held, cudaStreamNonBlocking));
    assert_cuda(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    assert_cuda(launch_spin(other, 0));
    hold_up(held, PROBE_MS);
    assert_cuda(launch_spin(held, 0));
    assert_cuda(launch_spin(other, 0));
    assert_cuda(cudaStreamSynchronize(other));
    const bool has = let_go();
    assert_cuda(cudaStreamDestroy(held));
    assert_cuda(cudaStreamDestroy(other));
    return has;
}

void close_gate(const dp_stream *stream) {
    static bool is_known, is_concurrent;
    if (!is_known) is_concurrent = has_concurrency();
    is_known = true;
    if (!is_concurrent) skip_because("the GPU runs one thing at a time here");
    hold_up(native(stream), PATIENCE_MS);
}

void open_gate(void) {
    if (!let_go()) fail_at(HERE, "the host has waited for a stream that was held up");
}

void delay(const dp_stream *stream) {
    assert_cuda(launch_spin(native(stream), DELAY_MS));
}

bool is_drained(const dp_stream *stream) {
    const cudaError_t state = cudaStreamQuery(native(stream));
    if (state != cudaErrorNotReady) assert_cuda(state);
    return state == cudaSuccess;
}

bool stays_busy(const dp_stream *stream) {
    for (int waited = 0; waited < WATCH_MS && !is_drained(stream); waited++) sleep_a_millisecond();
    return !is_drained(stream);
}

dp_stream *new_stream(unsigned flags) {
    assert_true(owned.stream_count < MOST_OWNED);
    dp_stream *stream = dp_stream_create(device, flags);
    assert_ok(stream);
    return owned.streams[owned.stream_count++] = stream;
}

dp_stream *enter_new_stream(void) {
    dp_stream *stream = new_stream(0);
    assert_ok(dp_set_current_stream(stream));
    return stream;
}

dp_event *new_event(unsigned flags) {
    assert_true(owned.event_count < MOST_OWNED);
    dp_event *event = dp_event_create(device, flags);
    assert_ok(event);
    return owned.events[owned.event_count++] = event;
}

dp_graph *begin_graph(void) {
    assert_true(owned.graph_count < MOST_OWNED);
    dp_graph *graph = dp_graph_begin(device);
    assert_ok(graph);
    return owned.graphs[owned.graph_count++] = graph;
}

void destroy_graph(dp_graph *graph) {
    for (int i = 0; i < owned.graph_count; i++)
        if (owned.graphs[i] == graph) owned.graphs[i] = NULL;
    dp_graph_destroy(graph);
}

static void tidy_up(void) {
    let_go();
    while (owned.graph_count) dp_graph_destroy(owned.graphs[--owned.graph_count]);
    while (owned.event_count) dp_event_destroy(owned.events[--owned.event_count]);
    while (owned.stream_count) dp_stream_destroy(owned.streams[--owned.stream_count]);
    dp_set_current_stream(dp_default_stream(device));
    dp_set_memory_limit(device, INT64_MAX);
    report_failures();
}

__attribute__((constructor)) static void prepare(void) {
    after_each_case(tidy_up);
}

void run_rounds(void (*body)(int round)) {
    for (int round = 1; round <= 2; round++) {
        DP_SCOPE;
        checking("round %d", round);
        body(round);
        tidy_up();
        assert_ok(dp_synchronize(device));
    }
}

static size_t bytes_of(const dp_tensor *tensor) {
    assert_ok(tensor);
    assert_true(dp_is_contiguous(tensor));
    return (size_t)(dp_numel(tensor) * dp_dtype_size(dp_dtype_of(tensor)));
}

void overwrite(dp_tensor *to, const dp_tensor *from) {
    assert_int_equal(bytes_of(to), bytes_of(from));
    assert_cuda(cudaMemcpyAsync(dp_data(to), dp_data(from), bytes_of(to), cudaMemcpyDeviceToDevice,
                                dp_cuda_stream(device)));
}

void poison(dp_tensor *tensor) {
    assert_cuda(cudaMemsetAsync(dp_data(tensor), 0x55, bytes_of(tensor), dp_cuda_stream(device)));
}

dp_tensor *pinned(int64_t count, double value) {
    dp_tensor *made = dp_full_ex(DP_INTS(count), dp_float(value),
                                 (dp_options){.dtype = DP_F32, .pin_memory = true});
    assert_ok(made);
    return made;
}

void check_all(source_line where, const dp_tensor *tensor, double value) {
    DP_SCOPE;
    const int64_t count = tensor ? dp_numel(tensor) : 0;
    double *expected = tensor ? new_values(count) : NULL;
    for (int64_t i = 0; i < count; i++) expected[i] = value;
    check_values(where, tensor, expected, EXACTLY);
}
