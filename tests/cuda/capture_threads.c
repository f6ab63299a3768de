/* A capture and the other threads leave each other alone. */
#include "cuda/support/gpu.h"
#include "cuda/support/spin.h"
#include <pthread.h>

/* A gemm of this size goes to cuBLAS. */
enum { SIDE = 512, CAPTURERS = 2, ROUNDS = 10 };

static dp_tensor *square_of(double value) {
    return dp_full_ex(DP_INTS(SIDE, SIDE), dp_float(value), as(DP_F32));
}

/* Runs `body` on a new thread, while this thread is in the middle of a capture. */
static void check_beside_a_capture(void *(*body)(void *), void *argument) {
    dp_tensor *x = square_of(1);
    dp_graph *graph = begin_graph();
    const dp_tensor *y = dp_add(x, x);
    run_on_thread(body, argument, 0);
    y = dp_mm(y, x);
    assert_ok(dp_graph_end(graph));
    assert_ok(dp_graph_replay(graph));
    assert_all(y, 2 * SIDE);
}

/* This runs in the first case, so it creates a cuBLAS handle and a fault record, and loads the
 * kernels. */
static void *multiply(DP_UNUSED void *unused) {
    DP_SCOPE;
    if (dp_is_capturing()) fail_later("this thread is capturing too");
    dp_tensor *x = square_of(2), *indices = dp_arange_ex(dp_int(SIDE), as(DP_I64));
    expect_all(dp_mm(x, dp_embedding(x, indices)), 4 * SIDE);
    DP_ON_STREAM(dp_per_thread_stream(device));
    x = dp_to_dtype(x, DP_F16);
    expect_all(dp_linear(x, x, dp_select(x, 0, 0)), 4 * SIDE + 2);
    return NULL;
}

TEST(another_thread_starts_cublas_and_multiplies) {
    check_beside_a_capture(multiply, NULL);
}

static void *allocate(DP_UNUSED void *unused) {
    const dp_options pin = {.dtype = DP_F32, .pin_memory = true};
    dp_stream *stream = dp_stream_create(device, DP_HIGH_PRIORITY);
    expect_ok(dp_set_current_stream(stream));
    for (int64_t count = 1; count <= 1 << 24; count <<= 6) {
        DP_SCOPE;
        dp_tensor *x = dp_empty_ex(DP_INTS(count), as(DP_F32), DP_ANY_FORMAT);
        expect_all(dp_copy_ex_(x, dp_full_ex(DP_INTS(count), dp_int(3), pin), true), 3);
    }
    if (dp_empty_ex(DP_INTS((int64_t)1 << 46), as(DP_U8), DP_ANY_FORMAT) ||
        dp_error_code() != DP_ERROR_MEMORY)
        fail_later("memory has not run out");
    expect_ok(dp_empty_cache(device));
    expect_ok(dp_empty_cache(dp_cpu()));
    dp_stream_destroy(stream);
    return NULL;
}

TEST(another_thread_allocates_frees_and_runs_out) {
    check_beside_a_capture(allocate, NULL);
}

static void *synchronize(void *stream) {
    cudaStream_t handle = dp_stream_native(stream);
    expect_ok(DP_CUDA_CHECK(launch_spin(handle, DELAY_MS)));
    expect_ok(dp_synchronize(device));
    expect_ok(DP_CUDA_CHECK(cudaStreamQuery(handle)));
    bool done = false;
    expect_ok(dp_device_query(device, &done));
    if (!done || dp_device_property(device, DP_FREE_MEMORY) <= 0) fail_later("a query is wrong");
    return NULL;
}

RACE(another_thread_waits_for_the_device) {
    check_beside_a_capture(synchronize, new_stream(0));
    check_beside_a_capture(synchronize, dp_default_stream(device));
}

static void *replay_and_destroy(void *graph) {
    expect_ok(dp_graph_replay(graph));
    dp_graph_destroy(graph);
    return NULL;
}

TEST(another_thread_replays_and_destroys_a_graph) {
    dp_tensor *x = square_of(3);
    dp_graph *graph = dp_graph_begin(device);
    const dp_tensor *y = dp_mm(x, x);
    assert_ok(dp_graph_end(graph));
    check_beside_a_capture(replay_and_destroy, graph);
    assert_all(y, 9 * SIDE);
}

static pthread_barrier_t all_capturing;

static void *capture_beside_others(void *factor) {
    for (int round = 1; round <= ROUNDS; round++) {
        DP_SCOPE;
        const int value = *(const int *)factor * round;
        dp_tensor *x = square_of(0);
        dp_graph *graph = dp_graph_begin(device);
        pthread_barrier_wait(&all_capturing);
        const dp_tensor *y = dp_mm(x, dp_neg(x));
        pthread_barrier_wait(&all_capturing);
        expect_ok(dp_graph_end(graph));
        expect_ok(dp_fill_(x, dp_int(value)));
        expect_ok(dp_graph_replay(graph));
        expect_all(y, -value * value * SIDE);
        dp_graph_destroy(graph);
    }
    return NULL;
}

TEST(two_threads_capture_at_once) {
    int factors[CAPTURERS] = {1, 11};
    pthread_t threads[CAPTURERS];
    assert_int_equal(pthread_barrier_init(&all_capturing, NULL, CAPTURERS), 0);
    for (int i = 0; i < CAPTURERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, capture_beside_others, &factors[i]), 0);
    for (int i = 0; i < CAPTURERS; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    pthread_barrier_destroy(&all_capturing);
}

static void *end_while_capturing(void *graph) {
    DP_SCOPE;
    *(dp_graph **)graph = dp_graph_begin(device);
    expect_ok(square_of(1));
    return NULL;
}

TEST(a_thread_that_ends_while_capturing_leaves_the_device_usable) {
    dp_graph *graph = NULL;
    run_on_thread(end_while_capturing, &graph, 0);
    assert_cuda(cudaDeviceSynchronize());
    dp_graph_destroy(graph);
}
