/* Events: what they wait for, what they do not, and the time between them. */
#include "cuda/support/gpu.h"

static bool is_done(const dp_event *event) {
    bool done = false;
    assert_ok(dp_event_query(event, &done));
    return done;
}

TEST(an_event_is_pending_until_its_work_has_run_and_orders_another_stream) {
    dp_tensor *x = T("1"), *fresh = T("2"), *copy = T("0");
    assert_ok(dp_synchronize(device));
    dp_stream *waiter = dp_current_stream(device), *worker = enter_new_stream();
    dp_event *written = new_event(0);
    close_gate(worker);
    overwrite(x, fresh);
    assert_ok(dp_event_record(written, worker));

    assert_ok(dp_set_current_stream(waiter));
    assert_ok(dp_stream_wait_event(waiter, written));
    overwrite(copy, x);
    assert_true(stays_busy(waiter));
    assert_false(is_done(written));

    open_gate();
    assert_tensor(copy, "2");
    assert_true(is_done(written));
}

RACE(synchronizing_waits_for_the_work_before_the_event) {
    dp_stream *stream = new_stream(0);
    dp_event *event = new_event(0);
    delay(stream);
    assert_ok(dp_event_record(event, stream));
    assert_ok(dp_event_synchronize(event));
    assert_true(is_done(event));
}

TEST(an_event_knows_nothing_of_later_work) {
    dp_stream *worker = new_stream(0), *waiter = new_stream(0);
    dp_event *event = new_event(0), *unrecorded = new_event(0);
    assert_ok(dp_event_record(event, worker));
    close_gate(worker);
    assert_ok(dp_event_synchronize(event));
    assert_ok(dp_stream_wait_event(waiter, event));
    assert_ok(dp_event_record(event, worker)); /* too late for that wait */
    assert_false(is_done(event));

    assert_true(is_done(unrecorded));
    assert_ok(dp_event_synchronize(unrecorded));
    assert_ok(dp_stream_wait_event(waiter, unrecorded));
    assert_ok(dp_stream_synchronize(waiter));
    open_gate();
}

TEST(a_wait_outlives_its_event) {
    dp_stream *worker = new_stream(0), *waiter = new_stream(0);
    dp_tensor *x = T("1");
    assert_ok(dp_synchronize(device));
    close_gate(worker);
    dp_event *event = dp_event_create(device, 0);
    assert_ok(dp_event_record(event, worker));
    assert_ok(dp_stream_wait_event(waiter, event));
    dp_event_destroy(event);
    assert_ok(dp_set_current_stream(waiter));
    poison(x);
    assert_true(stays_busy(waiter));
    open_gate();
}

/* The bounds hold however slow the machine is. The kernel's clock ticks more coarsely. */
RACE(elapsed_time_covers_the_work_and_lies_within_the_runtimes) {
    dp_stream *stream = new_stream(0);
    dp_event *start = new_event(DP_TIMED_EVENT), *end = new_event(DP_TIMED_EVENT);
    cudaEvent_t before, after;
    assert_cuda(cudaEventCreate(&before));
    assert_cuda(cudaEventCreate(&after));
    assert_cuda(cudaEventRecord(before, native(stream)));
    assert_ok(dp_event_record(start, stream));
    delay(stream);
    assert_ok(dp_event_record(end, stream));
    assert_cuda(cudaEventRecord(after, native(stream)));

    double inner = 0;
    float outer = 0;
    assert_ok(dp_event_elapsed(start, end, &inner));
    assert_cuda(cudaEventSynchronize(after));
    assert_cuda(cudaEventElapsedTime(&outer, before, after));
    assert_true(inner > DELAY_MS - 1);
    assert_true(inner <= outer);
    assert_cuda(cudaEventDestroy(before));
    assert_cuda(cudaEventDestroy(after));
}

TEST(elapsed_time_needs_two_timed_events_that_were_recorded) {
    dp_event *timed = new_event(DP_TIMED_EVENT), *plain = new_event(0);
    assert_ok(dp_event_record(timed, dp_current_stream(device)));
    assert_ok(dp_event_record(plain, dp_current_stream(device)));
    double time = -1;
    assert_fails(dp_event_elapsed(timed, plain, &time), DP_ERROR_ARGUMENT, "DP_TIMED_EVENT");
    assert_fails(dp_event_elapsed(new_event(DP_TIMED_EVENT), timed, &time), DP_ERROR_ARGUMENT,
                 "start", "recorded");
    assert_ok(dp_event_elapsed(timed, timed, &time));
    assert_true(time == 0);
}

TEST(a_wait_for_an_event_reports_a_fault) {
    dp_event *event = new_event(0);
    assert_ok(dp_index_select(ones(3), 0, T("i64 [5]")));
    assert_ok(dp_event_record(event, dp_current_stream(device)));
    assert_fails(dp_event_synchronize(event), DP_ERROR_INDEX, "holds 5");
    assert_ok(dp_synchronize(device));
}
