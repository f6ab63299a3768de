/* Threads on their own streams do everything at once, and check all of their results, for
 * DISPATCH_STRESS_SECONDS. The values are small integers, so the right ones are exact. */
#include "cuda/support/gpu.h"
#include "cuda/support/spin.h"
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { THREADS = 8, SIDE = 64, DEPTH = 4096, KEPT = 6, DEFAULT_SECONDS = 2 };

typedef struct worker {
    pthread_t thread;
    int index;
    unsigned seed;
    dp_stream *stream, *side;
    dp_tensor *kept[KEPT]; /* which nobody else's work may change */
    int kept_values[KEPT];
    int64_t tasks, graphs, added; /* to the shared gradient */
} worker;

static dp_tensor *shared;
static double deadline;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int choose(worker *self, int count) {
    return rand_r(&self->seed) / 256 % count;
}

/* From 4 bytes to 8 MiB. */
static int64_t choose_count(worker *self) {
    return 1 + choose(self, 1 << choose(self, 22));
}

static dp_tensor *full(dp_ints sizes, int value) {
    return dp_full_ex(sizes, dp_int(value), as(DP_F32));
}

static void maybe_delay(worker *self, const dp_stream *stream) {
    if (choose(self, 4) == 0) expect_ok(DP_CUDA_CHECK(launch_spin(native(stream), 1)));
}

/* The gemm has a large k and a small result, so that cuBLAS uses split-K, which needs its
 * workspace. */
static dp_tensor *split_k_gemm(const dp_tensor *x) {
    return dp_linear(x, full(DP_INTS(SIDE, DEPTH), 1), full(DP_INTS(SIDE), 3));
}

static void multiply(worker *self, int value) {
    dp_tensor *x = full(DP_INTS(SIDE, DEPTH), value);
    if (choose(self, 2)) expect_all(split_k_gemm(x), value * DEPTH + 3);
    else expect_all(dp_mm(x, dp_t(dp_sign(x))), value * DEPTH);
}

static void reduce(worker *self, int value) {
    const int64_t count = choose_count(self);
    dp_tensor *x = dp_full_ex(DP_INTS(count), dp_int(value), as(DP_I64));
    expect_all(dp_sum(x), (double)(value * count));
    expect_all(dp_max(dp_cumsum(x, 0)), (double)(value * count));
}

static void accumulate(worker *self, int value) {
    const int factor = 1 + value % 3;
    dp_tensor *y;
    {
        DP_ON_STREAM(choose(self, 2) ? self->side : self->stream);
        maybe_delay(self, dp_current_stream(device));
        y = dp_sum(dp_mul(shared, full(DP_INTS(DEPTH), factor)));
    }
    expect_ok(dp_backward(y));
    self->added += factor;
}

static void churn(worker *self, int value) {
    const int slot = choose(self, KEPT);
    if (self->kept[slot]) expect_all(self->kept[slot], self->kept_values[slot]);
    dp_release(self->kept[slot]);
    self->kept[slot] = dp_keep(full(DP_INTS(choose_count(self)), value));
    self->kept_values[slot] = value;
    if (choose(self, 200) == 0) expect_ok(dp_empty_cache(choose(self, 2) ? device : dp_cpu()));
    if (choose(self, 50) == 0) expect_ok(dp_synchronize(device));
}

static void read_on_the_side_stream(worker *self, int value) {
    const dp_ints size = DP_INTS(choose_count(self));
    dp_tensor *x = full(size, value);
    expect_ok(dp_stream_wait_stream(self->side, self->stream));
    expect_ok(dp_record_stream(x, self->side));
    DP_ON_STREAM(self->side);
    maybe_delay(self, self->side);
    dp_tensor *y = dp_neg(x);
    dp_release(x);
    {
        DP_ON_STREAM(self->stream);
        expect_ok(full(size, 0));
    }
    expect_all(y, -value);
}

static void copy_through_pinned(worker *self, int value) {
    const dp_options pin = {.dtype = DP_F32, .device = dp_cpu(), .pin_memory = true};
    const dp_ints size = DP_INTS(choose_count(self));
    dp_tensor *source = dp_full_ex(size, dp_int(value), pin);
    maybe_delay(self, self->stream);
    dp_tensor *x = dp_to_copy_ex(source, as(DP_F32), true, DP_ANY_FORMAT);
    dp_release(source);
    expect_ok(dp_zeros_ex(size, pin));
    dp_tensor *target = dp_to_copy_ex(dp_neg(x), pin, true, DP_ANY_FORMAT);
    expect_ok(dp_stream_synchronize(self->stream));
    expect_all(target, -value);
}

static void capture(worker *self, int value) {
    if (self->graphs > 0 && choose(self, 8) != 0) return;
    dp_tensor *x = full(DP_INTS(SIDE, DEPTH), 0);
    dp_graph *graph = dp_graph_begin(device);
    const dp_tensor *y = dp_neg(split_k_gemm(x));
    expect_ok(dp_graph_end(graph));
    for (int each = value; each < value + 3; each++) {
        expect_ok(dp_fill_(x, dp_int(each)));
        expect_ok(dp_graph_replay(graph));
        expect_all(y, -(each * DEPTH + 3));
    }
    dp_graph_destroy(graph);
    self->graphs++;
}

static dp_stream *stream_for(int index) {
    if (index % 4 == 0) return dp_per_thread_stream(device);
    if (index % 4 == 1) return dp_pooled_stream(device, 0);
    return dp_stream_create(device, index % 4 == 2 ? DP_HIGH_PRIORITY : 0);
}

static void *work(void *argument) {
    static void (*const tasks[])(worker *, int value) = {
        multiply, reduce, accumulate, churn, read_on_the_side_stream, copy_through_pinned, capture,
    };
    worker *self = argument;
    self->stream = stream_for(self->index);
    self->side = dp_stream_create(device, 0);
    expect_ok(dp_set_current_stream(self->stream));
    while (!has_failed() && (self->tasks < 2 * (int64_t)DP_COUNT(tasks) || now() < deadline)) {
        DP_SCOPE;
        const int value = 1 + self->index + THREADS * choose(self, 100); /* no other thread's */
        tasks[(self->index + self->tasks++) % DP_COUNT(tasks)](self, value);
    }
    FOR_EACH(each, self->kept) dp_release(*each);
    dp_stream_destroy(self->side);
    dp_stream_destroy(self->stream);
    return NULL;
}

static double seconds_to_run(void) {
    const char *setting = getenv("DISPATCH_STRESS_SECONDS");
    if (!setting) return DEFAULT_SECONDS;
    char *end;
    const double seconds = strtod(setting, &end);
    if (*end || !(seconds > 0))
        fail_at(HERE, "DISPATCH_STRESS_SECONDS is \"%s\"; it must be a positive number", setting);
    return seconds;
}

TEST(eight_threads_on_their_own_streams_get_right_results) {
    const double seconds = seconds_to_run();
    shared = dp_require_grad(filled(DP_F64, DP_INTS(DEPTH), 1));
    assert_ok(dp_synchronize(device));
    deadline = now() + seconds;
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.index = i, .seed = (unsigned)i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    int64_t tasks = 0, graphs = 0, added = 0;
    FOR_EACH(each, workers) {
        assert_int_equal(pthread_join(each->thread, NULL), 0);
        tasks += each->tasks;
        graphs += each->graphs;
        added += each->added;
    }
    print_message("%" PRId64 " tasks and %" PRId64 " graphs in %g s\n", tasks, graphs, seconds);
    assert_all(dp_grad(shared), (double)added);
}
