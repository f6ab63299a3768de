/* Each kind of stream, beside the runtime's view of it. */
#include "cuda/support/gpu.h"
#include "cuda/support/spin.h"
#include <stdlib.h>

enum { COUNT = 1 << 16, POOLED = 32 };

/* Streams share the hardware's queues, of which there are usually 8, and a stream that is held up
 * stops every stream on its queue. */
__attribute__((constructor)) static void ask_for_more_queues(void) {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", false);
}

static void check_kind(const dp_stream *stream, unsigned flags) {
    int least, greatest, priority;
    unsigned found;
    assert_ok(stream);
    assert_true(dp_same_device(dp_stream_device(stream), device));
    assert_cuda(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    assert_cuda(cudaStreamGetPriority(native(stream), &priority));
    assert_cuda(cudaStreamGetFlags(native(stream), &found));
    assert_int_equal(priority, flags & DP_HIGH_PRIORITY ? greatest : least);
    assert_int_equal(found, flags & DP_BLOCKING_STREAM ? cudaStreamDefault : cudaStreamNonBlocking);
}

static bool says_done(const dp_stream *stream) {
    bool done = false;
    assert_ok(dp_stream_query(stream, &done));
    return done;
}

static bool device_says_done(void) {
    bool done = false;
    assert_ok(dp_device_query(device, &done));
    return done;
}

/* Whether work on `waiter` waits, unasked, for earlier work on `worker`. */
static bool follows(dp_stream *waiter, const dp_stream *worker) {
    DP_ON_STREAM(waiter);
    dp_tensor *x = dp_empty_ex(DP_INTS(4), as(DP_F32), DP_ANY_FORMAT);
    assert_ok(dp_fill_(x, dp_int(1)));
    assert_ok(dp_synchronize(device));
    dp_event *filled_again = new_event(0);
    close_gate(worker);
    assert_ok(dp_fill_(x, dp_int(2)));
    assert_ok(dp_event_record(filled_again, waiter));
    bool done = false;
    for (int tries = 0; tries < 10 && !done; tries++) {
        stays_busy(worker);
        assert_ok(dp_event_query(filled_again, &done));
    }
    open_gate();
    return !done;
}

static dp_stream *wrap_new(cudaStream_t *hosts) {
    assert_cuda(cudaStreamCreateWithFlags(hosts, cudaStreamNonBlocking));
    dp_stream *stream = dp_stream_wrap(device, *hosts);
    assert_ok(stream);
    assert_ptr_equal(native(stream), *hosts);
    return stream;
}

TEST(the_default_streams_are_the_runtimes) {
    assert_ptr_equal(dp_current_stream(device), dp_default_stream(device));
    assert_ptr_equal(native(dp_default_stream(device)), cudaStreamLegacy);
    assert_ptr_equal(native(dp_per_thread_stream(device)), cudaStreamPerThread);
    assert_ptr_equal(dp_stream_wrap(device, NULL), dp_default_stream(device));
    assert_ptr_equal(dp_stream_wrap(device, cudaStreamLegacy), dp_default_stream(device));
    assert_ptr_equal(dp_stream_wrap(device, cudaStreamPerThread), dp_per_thread_stream(device));
}

TEST(a_stream_has_the_flags_and_the_priority_asked_for) {
    for (unsigned flags = 0; flags <= (DP_BLOCKING_STREAM | DP_HIGH_PRIORITY); flags++) {
        checking("flags %u", flags);
        check_kind(new_stream(flags), flags);
    }
    check_kind(dp_copy_stream(device), 0);
    check_kind(dp_communication_stream(device), DP_HIGH_PRIORITY);
}

TEST(a_guard_gives_the_hosts_kernels_its_stream) {
    dp_stream *stream = new_stream(0);
    {
        DP_ON_STREAM(stream);
        assert_ptr_equal(dp_cuda_stream(device), native(stream));
    }
    assert_ptr_equal(dp_cuda_stream(device), cudaStreamLegacy);
}

TEST(only_blocking_streams_are_ordered_with_the_default_one) {
    need_device_cache();
    dp_stream *legacy = dp_default_stream(device), *per_thread = dp_per_thread_stream(device);
    dp_stream *blocking = new_stream(DP_BLOCKING_STREAM), *independent = new_stream(0);
    assert_true(follows(blocking, legacy));
    assert_true(follows(legacy, blocking));
    assert_true(follows(per_thread, legacy));
    assert_true(follows(legacy, per_thread));
    assert_false(follows(independent, legacy));
    assert_false(follows(legacy, independent));
    assert_false(follows(per_thread, blocking));
}

TEST(queries_do_not_wait_and_see_each_kind_of_stream) {
    dp_stream *const streams[] = {
        dp_default_stream(device),      dp_per_thread_stream(device), new_stream(0),
        new_stream(DP_BLOCKING_STREAM), dp_pooled_stream(device, 0),  dp_copy_stream(device),
    };
    const dp_stream *bystander = new_stream(0);
    for (int i = 0; i < DP_COUNT(streams); i++) {
        checking("stream %d", i);
        close_gate(streams[i]);
        assert_false(says_done(streams[i]));
        assert_false(device_says_done());
        assert_true(says_done(bystander));
        open_gate();
        assert_ok(dp_stream_synchronize(streams[i]));
        assert_true(says_done(streams[i]));
        assert_true(device_says_done());
    }
}

RACE(synchronizing_waits_for_that_stream) {
    dp_stream *stream = new_stream(0);
    delay(stream);
    assert_ok(dp_stream_synchronize(stream));
    assert_true(is_drained(stream));
}

RACE(item_waits_for_the_current_stream) {
    const dp_stream *stream = enter_new_stream();
    dp_tensor *x = T("0"), *fresh = filled(DP_F32, DP_INTS(), round);
    delay(stream);
    overwrite(x, fresh);
    double value = 0;
    assert_ok(dp_item(x, &value));
    assert_true(value == round);
}

RACE(a_stream_waits_for_another) {
    dp_stream *worker = enter_new_stream(), *waiter = new_stream(0);
    dp_tensor *x = filled(DP_F32, DP_INTS(COUNT), 0);
    delay(worker);
    assert_ok(dp_fill_(x, dp_int(round)));
    assert_ok(dp_stream_wait_stream(waiter, worker));
    assert_ok(dp_set_current_stream(waiter));
    assert_all(dp_neg(x), -round);
}

static void *watch_from_elsewhere(void *stream) {
    bool done = true;
    const bool is_seen = dp_stream_query(stream, &done) == DP_OK && !done &&
                         dp_device_query(device, &done) == DP_OK && !done;
    if (!is_seen) fail_later("the work seems done");
    if (dp_stream_native(stream) != cudaStreamLegacy) fail_later("the handle is this thread's");
    if (dp_per_thread_stream(device) == stream) fail_later("the stream is this thread's too");
    return NULL;
}

TEST(another_thread_sees_the_work_on_a_per_thread_stream) {
    dp_stream *own = dp_per_thread_stream(device);
    close_gate(own);
    run_on_thread(watch_from_elsewhere, own, 0);
    open_gate();
}

static void *synchronize_from_elsewhere(void *stream) {
    if (dp_stream_synchronize(stream) != DP_OK) fail_later(dp_error_message());
    return NULL;
}

RACE(another_thread_waits_for_a_per_thread_stream) {
    dp_stream *own = dp_per_thread_stream(device);
    delay(own);
    run_on_thread(synchronize_from_elsewhere, own, 0);
    assert_true(is_drained(own));
}

typedef struct thread_task {
    int value;
    dp_tensor *result;
} thread_task;

/* The thread ends while a block in its stream's cache is still to be written. */
static void *leave_work_behind(void *argument) {
    thread_task *self = argument;
    DP_SCOPE;
    DP_ON_STREAM(dp_per_thread_stream(device));
    dp_tensor *x = dp_zeros_ex(DP_INTS(COUNT), as(DP_F32));
    if (launch_spin(cudaStreamPerThread, DELAY_MS) != cudaSuccess) return NULL;
    self->result = dp_keep(dp_neg(dp_fill_(x, dp_int(self->value))));
    return NULL;
}

static void *fill_at_once(void *argument) {
    thread_task *self = argument;
    DP_ON_STREAM(dp_per_thread_stream(device));
    self->result = dp_full_ex(DP_INTS(COUNT), dp_int(self->value), as(DP_F32));
    return NULL;
}

RACE(a_thread_inherits_a_per_thread_cache_only_after_the_work_on_it) {
    thread_task first = {.value = round}, second = {.value = 9};
    run_on_thread(leave_work_behind, &first, 0);
    run_on_thread(fill_at_once, &second, 0);
    assert_ok(dp_synchronize(device));
    assert_all(first.result, -round);
    assert_all(second.result, 9);
    dp_release(first.result);
    dp_release(second.result);
}

RACE(a_wrapped_stream_orders_operators_with_the_hosts_work) {
    cudaStream_t hosts;
    dp_stream *stream = wrap_new(&hosts);
    assert_ok(dp_set_current_stream(stream));
    dp_tensor *x = filled(DP_U8, DP_INTS(COUNT), 0);
    assert_cuda(launch_spin(hosts, DELAY_MS));
    assert_cuda(cudaMemsetAsync(dp_data(x), round, COUNT, hosts));
    assert_all(dp_add(x, x), 2 * round);
    dp_stream_destroy(stream);
    assert_cuda(cudaStreamDestroy(hosts));
}

RACE(the_hosts_stream_may_be_destroyed_with_work_and_tensors_left) {
    cudaStream_t hosts;
    dp_stream *stream = wrap_new(&hosts);
    dp_tensor *borrowed = ones(COUNT);
    assert_ok(dp_stream_wait_stream(stream, dp_default_stream(device)));
    assert_ok(dp_record_stream(borrowed, stream));
    assert_ok(dp_set_current_stream(stream));
    dp_tensor *x = ones(COUNT);
    delay(stream);
    dp_tensor *y = dp_add(dp_fill_(x, dp_int(round)), borrowed);
    dp_release(x);
    dp_stream_destroy(stream);
    assert_cuda(cudaStreamDestroy(hosts));
    assert_ptr_equal(dp_current_stream(device), dp_default_stream(device));

    /* Neither block may be written yet, by the default stream or by the stream that inherits the
     * cache. */
    dp_release(borrowed);
    dp_tensor *on_default = filled(DP_F32, DP_INTS(COUNT), 8);
    enter_new_stream();
    dp_tensor *on_heir = filled(DP_F32, DP_INTS(COUNT), 9);
    assert_ok(dp_synchronize(device));
    assert_true(device_says_done());
    assert_all(y, round + 1);
    assert_all(on_default, 8);
    assert_all(on_heir, 9);
}

/* Last, since its streams outnumber the hardware's queues. */
TEST(the_pool_gives_32_streams_of_each_priority_in_turn) {
    static const unsigned priorities[] = {0, DP_HIGH_PRIORITY};
    FOR_EACH(flags, priorities) {
        dp_stream *streams[POOLED];
        for (int i = 0; i < POOLED; i++) {
            streams[i] = dp_pooled_stream(device, *flags);
            check_kind(streams[i], *flags);
            for (int j = 0; j < i; j++)
                assert_ptr_not_equal(native(streams[i]), native(streams[j]));
        }
        assert_ptr_equal(dp_pooled_stream(device, *flags), streams[0]);
    }
}
