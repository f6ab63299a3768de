/* Threads beside captures and each other, and forks beside threads. */
#include "async/common.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct bystander {
    dp_graph *graph;
    dp_stream *origin;
    bool is_content;
} bystander;

static void *work_meanwhile(void *argument) {
    bystander *each = argument;
    DP_SCOPE;
    dp_stream *side = side_stream();
    dp_release(new_bytes(device, 20 * MIB));
    dp_release(dp_zeros_ex(DP_INTS(1), PINNED));
    hold(side);
    bool done = false;
    each->is_content = !dp_is_capturing() && value_of(times(number(2), 4)) == 8 &&
                       dp_synchronize(device) == DP_OK && dp_device_query(device, &done) == DP_OK &&
                       done && dp_empty_cache(device) == DP_OK &&
                       dp_empty_cache(dp_cpu()) == DP_OK &&
                       dp_graph_end(each->graph) == DP_ERROR_ARGUMENT &&
                       dp_graph_replay(each->graph) == DP_ERROR_ARGUMENT &&
                       dp_set_current_stream(each->origin) == DP_ERROR_ARGUMENT &&
                       dp_stream_wait_stream(side, each->origin) == DP_ERROR_UNSUPPORTED;
    return NULL;
}

TEST(another_thread_works_and_waits_during_a_capture_and_cannot_spoil_it) {
    use_host_kernels();
    bystander other = {.graph = dp_graph_begin(device)};
    other.origin = dp_current_stream(device);
    const dp_tensor *y = number(5);
    run_on_thread(work_meanwhile, &other, 0);
    assert_ok(dp_graph_end(other.graph));
    assert_true(other.is_content);
    assert_ok(dp_graph_replay(other.graph));
    assert_true(value_of(y) == 5);
    dp_graph_destroy(other.graph);
}

static void *leave_capturing(void *graph) {
    *(dp_graph **)graph = dp_graph_begin(device);
    dp_release(number(1));
    return NULL;
}

TEST(a_capture_ends_with_its_thread) {
    use_host_kernels();
    dp_graph *graph;
    run_on_thread(leave_capturing, (void *)&graph, 0);
    assert_ok(dp_graph_replay(graph));
    dp_graph_destroy(graph);
    assert_ok(dp_empty_cache(device));
    assert_int_equal(host_backend.allocated, 0);
}

enum { WORKERS = 8, ROUNDS = 40 };

typedef struct worker {
    pthread_t thread;
    dp_tensor *shared;
    int index, right;
} worker;

static bool replays_rightly(const dp_tensor *x, double expected) {
    dp_graph *graph = dp_graph_begin(dp_device_of(x));
    const dp_tensor *y = times(x, 2);
    const bool is_right =
        dp_graph_end(graph) == DP_OK && dp_graph_replay(graph) == DP_OK && value_of(y) == expected;
    dp_graph_destroy(graph);
    return is_right;
}

static bool does_round(const worker *self, int round) {
    DP_SCOPE;
    const dp_device own = {device.type, self->index % 2};
    const double value = self->index * ROUNDS + round;
    dp_stream *made = round % 2 ? dp_stream_create(own, 0) : dp_per_thread_stream(own);
    dp_set_current_stream(made);
    hold(made);
    const dp_tensor *host = dp_full_ex(DP_INTS(1), dp_float(value), PINNED);
    const dp_tensor *x = dp_to_copy_ex(host, (dp_options){.device = own}, true, DP_ANY_FORMAT);
    bool is_right = dp_backward(dp_mul(moved(self->shared, own), x)) == DP_OK;
    if (round % 4 == 0) is_right &= replays_rightly(x, 2 * value);
    if (round % 5 == 0) is_right &= dp_empty_cache(own) == DP_OK && dp_synchronize(own) == DP_OK;
    if (round % 7 == 0) is_right &= dp_empty_cache(dp_cpu()) == DP_OK;
    is_right &= value_of(x) == value;
    dp_stream_destroy(made);
    return is_right;
}

static void *do_rounds(void *argument) {
    worker *self = argument;
    for (int round = 0; round < ROUNDS; round++) self->right += does_round(self, round);
    return NULL;
}

TEST(many_threads_copy_capture_and_differentiate_at_once) {
    use_host_kernels();
    dp_tensor *shared = leaf("[1]");
    assert_ok(dp_synchronize(device));
    worker workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.shared = shared, .index = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, do_rounds, &workers[i]), 0);
    }
    FOR_EACH(each, workers) assert_int_equal(pthread_join(each->thread, NULL), 0);
    FOR_EACH(each, workers) assert_int_equal(each->right, ROUNDS);
    assert_true(value_of(dp_grad(shared)) == WORKERS * ROUNDS * (WORKERS * ROUNDS - 1) / 2.0);
}

static pthread_barrier_t meeting;

/* Stays, with the heap locked, until the fork is over. */
static void *stall(DP_UNUSED size_t bytes, DP_UNUSED dp_device where, void *has_stalled) {
    for (int i = 0; i < 2 && !*(bool *)has_stalled; i++) pthread_barrier_wait(&meeting);
    *(bool *)has_stalled = true;
    return NULL;
}

static void never_free(DP_UNUSED void *memory, DP_UNUSED size_t bytes, DP_UNUSED dp_device where,
                       DP_UNUSED void *context) {}

static void *allocate_much(void *unused) {
    dp_release(new_bytes(device, 20 * MIB));
    return unused;
}

static bool child_is_refused(dp_tensor *inherited) {
    alarm(60); /* in place of hanging */
    const bool is_refused = !times(inherited, 2) && !dp_zeros_ex(DP_INTS(1), PINNED) &&
                            !new_bytes(device, 1) && strstr(dp_error_message(), "forked");
    dp_release(inherited);
    return is_refused && figure(DP_BYTES_RESERVED) > 0 && value_of(dp_ones(DP_INTS(1))) == 1;
}

TEST(a_child_that_is_forked_while_a_thread_allocates_gets_errors_and_keeps_the_cpu) {
    use_host_kernels();
    dp_tensor *inherited = number(1);
    dp_release(dp_zeros_ex(DP_INTS(1), PINNED));
    bool has_stalled = false;
    assert_ok(dp_set_allocator(device, &(dp_allocator){stall, never_free, &has_stalled}));
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, allocate_much, NULL), 0);
    pthread_barrier_wait(&meeting);
    const pid_t child = fork();
    if (child == 0) _exit(!child_is_refused(inherited));
    pthread_barrier_wait(&meeting);
    pthread_join(thread, NULL);
    assert_ok(dp_set_allocator(device, NULL));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}
