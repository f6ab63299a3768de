/* Streams, events and copies, through a backend over host memory. */
#include "support/host_backend.h"

static bool is_done(const dp_event *event) {
    bool done;
    assert_ok(dp_event_query(event, &done));
    return done;
}

/* An event after some work that is pending on the current stream. */
static dp_event *pending_event(dp_device where) {
    dp_event *event = dp_event_create(where, 0);
    enqueue_work(where);
    assert_ok(dp_event_record(event, dp_current_stream(where)));
    assert_false(is_done(event));
    return event;
}

static void *find_current_stream(void *stream) {
    *(dp_stream **)stream = dp_current_stream(second_device);
    return NULL;
}

TEST(each_thread_has_a_current_stream_for_each_device) {
    const dp_device first = use_host_backend();
    dp_stream *on_first = dp_current_stream(first), *on_second = dp_current_stream(second_device);
    dp_stream *side = dp_stream_create(second_device, 0), *on_other_thread;
    assert_ok(dp_set_current_stream(side));
    assert_ptr_equal(dp_current_stream(second_device), side);
    assert_ptr_equal(dp_current_stream(first), on_first);
    run_on_thread(find_current_stream, &on_other_thread, 0);
    assert_ptr_equal(on_other_thread, on_second);

    dp_stream_destroy(side);
    dp_stream_destroy(on_second);
    assert_ptr_equal(dp_current_stream(second_device), on_second);
    assert_int_equal(current_host_device, 0);
}

TEST(streams_that_are_given_up_do_not_pile_up) {
    const dp_device there = use_host_backend();
    const int before = host_backend.streams;
    for (int i = 0; i < 100; i++) {
        dp_stream *a = dp_stream_create(there, 0), *b = dp_stream_create(there, 0);
        assert_ptr_not_equal(a, b);
        dp_stream_destroy(a);
        dp_stream_destroy(b);
    }
    assert_in_range(host_backend.streams - before, 0, 2);
}

TEST(an_event_is_done_once_its_work_has_run) {
    const dp_device there = use_host_backend();
    dp_event *unrecorded = dp_event_create(there, 0);
    dp_event *early = pending_event(there), *late = pending_event(there);
    assert_true(is_done(unrecorded));
    assert_ok(dp_event_synchronize(early));
    assert_true(is_done(early));
    assert_false(is_done(late));
    assert_ok(dp_synchronize(there));
    assert_true(is_done(late));
    dp_event_destroy(unrecorded);
    dp_event_destroy(early);
    dp_event_destroy(late);
    assert_int_equal(host_backend.live_events, 0);
}

TEST(a_stream_waits_for_an_event_and_the_host_does_not) {
    const dp_device there = use_host_backend();
    dp_stream *side = dp_stream_create(there, 0);
    dp_event *event = pending_event(there);
    assert_ok(dp_stream_synchronize(side));
    assert_ok(dp_stream_wait_event(side, event));
    assert_false(is_done(event));
    assert_ok(dp_stream_synchronize(side));
    assert_true(is_done(event));
    dp_event_destroy(event);
    dp_stream_destroy(side);
}

TEST(a_copy_waits_only_if_it_is_to_the_host) {
    const dp_device first = use_host_backend();
    const uint8_t sent = 42;
    dp_tensor *a = new_bytes(first, 1), *b = new_bytes(second_device, 1);
    dp_event *earlier = pending_event(first);
    assert_ok(dp_copy_bytes(dp_data(a), first, &sent, dp_cpu(), 1));
    assert_ok(dp_copy_bytes(dp_data(b), second_device, dp_data(a), first, 1));
    assert_int_equal(host_backend.waits, 0);

    double received;
    assert_ok(dp_item(b, &received));
    assert_true(received == sent);
    assert_true(is_done(earlier)); /* so the second device was ordered after the first */
    dp_event_destroy(earlier);
    assert_int_equal(host_backend.live_events, 0);
    assert_int_equal(current_host_device, 0);
}

TEST(streams_and_events_keep_to_their_device) {
    const dp_device first = use_host_backend();
    dp_event *event = dp_event_create(first, 0);
    dp_stream *elsewhere = dp_current_stream(second_device);
    assert_fails(dp_event_record(event, elsewhere), DP_ERROR_DEVICE, "dp_event_record",
                 "privateuseone:0", "privateuseone:1");
    assert_fails(dp_record_stream(new_bytes(dp_cpu(), 1), elsewhere), DP_ERROR_DEVICE, "on cpu");
    assert_fails(dp_stream_create(dp_cpu(), 0), DP_ERROR_DEVICE, "cpu has no streams");
    assert_fails(dp_stream_create(first, 4), DP_ERROR_ARGUMENT, "flags is 4");
    assert_fails(dp_event_create((dp_device){DP_PRIVATE_USE_1, 2}, 0), DP_ERROR_DEVICE,
                 "there is no privateuseone:2");
    assert_fails(dp_stream_synchronize(dp_current_stream(dp_cpu())), DP_ERROR_DEVICE,
                 "dp_current_stream");
    assert_fails(dp_event_synchronize(NULL), DP_ERROR_ARGUMENT, "event is NULL");
    dp_event_destroy(event);
}

TEST(a_backend_must_be_current_whole_and_the_only_one_of_its_type) {
    static const dp_backend stale = {.abi_version = DP_ABI_VERSION + 1, .type = DP_META};
    dp_backend rival = {.abi_version = DP_ABI_VERSION, .type = DP_PRIVATE_USE_1};
    use_host_backend();
    assert_fails(dp_register_backend(&rival), DP_ERROR_ARGUMENT, "needs count_devices");
    rival = host_backend_functions;
    rival.query_event = NULL;
    assert_fails(dp_register_backend(&rival), DP_ERROR_ARGUMENT, "or none");
    rival = host_backend_functions;
    assert_fails(dp_register_backend(&stale), DP_ERROR_ARGUMENT, "ABI version");
    assert_fails(dp_register_backend(&rival), DP_ERROR_DEVICE, "has a backend already");
    assert_int_equal(dp_device_count(DP_PRIVATE_USE_1), 2);
    assert_int_equal(dp_device_count(DP_META), 1);
}
