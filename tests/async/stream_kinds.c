/* Each kind of stream, guards, and events. */
#include "async/common.h"

/* Whether work on `later` follows what is on `earlier`, unasked. */
static bool follows(dp_stream *later, const dp_stream *earlier) {
    hold(earlier);
    DP_ON_STREAM(later);
    assert_ok(number(1));
    const bool is_held = !is_idle(later);
    assert_ok(dp_synchronize(device));
    return is_held;
}

TEST(only_blocking_streams_are_ordered_with_the_default_one) {
    use_host_kernels();
    dp_stream *legacy = dp_default_stream(device), *plain = dp_stream_create(device, 0);
    dp_stream *blocking = dp_stream_create(device, DP_BLOCKING_STREAM);
    dp_stream *const ordered[] = {blocking, dp_per_thread_stream(device)};
    dp_stream *const loose[] = {plain, side_stream(), dp_copy_stream(device),
                                dp_communication_stream(device)};
    FOR_EACH(each, ordered) assert_true(follows(*each, legacy) && follows(legacy, *each));
    FOR_EACH(each, loose) assert_false(follows(*each, legacy) || follows(legacy, *each));
    assert_false(follows(ordered[0], ordered[1]));
    dp_stream_destroy(plain);
    dp_stream_destroy(blocking);
}

TEST(pools_go_round_and_the_librarys_streams_last) {
    use_host_kernels();
    for (unsigned flags = 0; flags <= DP_HIGH_PRIORITY; flags += DP_HIGH_PRIORITY) {
        dp_stream *first = dp_pooled_stream(device, flags);
        dp_stream_destroy(first);
        for (int i = 1; i < 32; i++) assert_ptr_not_equal(dp_pooled_stream(device, flags), first);
        assert_ptr_equal(dp_pooled_stream(device, flags), first);
        assert_int_equal(flags_of(first), flags);
    }
    assert_ptr_equal(dp_copy_stream(device), dp_copy_stream(device));
    assert_int_equal(dp_stream_device(dp_copy_stream(second_device)).index, 1);
    assert_int_equal(flags_of(dp_communication_stream(device)), DP_HIGH_PRIORITY);
    assert_fails(dp_pooled_stream(device, DP_BLOCKING_STREAM), DP_ERROR_ARGUMENT, "flags is 1");
}

typedef struct thread_job {
    dp_stream *stream;
    dp_tensor *tensor;
    double value;
} thread_job;

static void *read_on_stream(void *argument) {
    thread_job *each = argument;
    DP_ON_STREAM(each->stream);
    each->value = value_of(each->tensor);
    return NULL;
}

TEST(another_thread_can_follow_a_per_thread_stream) {
    use_host_kernels();
    thread_job each = {.stream = dp_per_thread_stream(device)};
    DP_ON_STREAM(each.stream);
    hold(each.stream);
    each.tensor = number(4);
    run_on_thread(read_on_stream, &each, 0);
    assert_true(each.value == 4);
}

/* Frees a block that its stream has yet to write. */
static void leave_work_behind(dp_stream *stream) {
    DP_ON_STREAM(stream);
    hold(stream);
    dp_release(number(1));
}

static double write_and_read_later(dp_stream *stream) {
    DP_SCOPE;
    DP_ON_STREAM(stream);
    const dp_tensor *x = number(2);
    return dp_synchronize(device) == DP_OK ? value_of(x) : -1;
}

static void *leave_on_own_stream(void *stream) {
    leave_work_behind(*(dp_stream **)stream = dp_per_thread_stream(device));
    return NULL;
}

static void *inherit_own_stream(void *argument) {
    thread_job *each = argument;
    each->value = write_and_read_later(each->stream = dp_per_thread_stream(device));
    return NULL;
}

TEST(a_thread_that_inherits_a_cache_follows_the_work_on_it) {
    use_host_kernels();
    dp_stream *left;
    thread_job heir;
    run_on_thread(leave_on_own_stream, (void *)&left, 0);
    run_on_thread(inherit_own_stream, &heir, 0);
    assert_ptr_equal(heir.stream, left);
    assert_true(heir.value == 2);
}

TEST(a_wrapped_streams_cache_outlives_the_hosts_stream) {
    use_host_kernels();
    void *native = new_native_stream(device);
    dp_stream *own = dp_stream_create(device, 0);
    leave_work_behind(own);
    dp_stream_destroy(own);
    dp_stream *wrapped = dp_stream_wrap(device, native);
    assert_ptr_equal(wrapped, own);
    assert_ptr_equal(dp_stream_native(wrapped), native);
    assert_true(write_and_read_later(wrapped) == 2);

    const dp_tensor *used = number(0);
    assert_ok(dp_record_stream(used, wrapped));
    leave_work_behind(wrapped);
    dp_stream_destroy(wrapped);
    destroy_native_stream(native);
    assert_ptr_equal(dp_stream_create(device, 0), wrapped);
    assert_true(write_and_read_later(wrapped) == 2);
    dp_stream_destroy(wrapped);
}

TEST(special_handles_wrap_to_the_librarys_streams) {
    use_host_kernels();
    dp_stream *const streams[] = {dp_default_stream(device), dp_per_thread_stream(device)};
    FOR_EACH(each, streams) {
        assert_non_null(dp_stream_native(*each));
        assert_ptr_equal(dp_stream_wrap(device, dp_stream_native(*each)), *each);
    }
    assert_ptr_equal(dp_stream_wrap(device, NULL), streams[0]);
}

TEST(guards_nest_and_keep_to_their_device) {
    use_host_kernels();
    dp_stream *outer = side_stream(), *far = dp_copy_stream(second_device);
    {
        DP_ON_STREAM(outer);
        {
            DP_ON_STREAM(side_stream());
            DP_ON_STREAM(far);
            DP_ON_STREAM(NULL);
            assert_error(DP_ERROR_ARGUMENT, "stream is NULL");
            assert_ptr_equal(dp_current_stream(second_device), far);
            assert_ptr_not_equal(dp_current_stream(device), outer);
        }
        assert_ptr_equal(dp_current_stream(device), outer);
    }
    assert_ptr_equal(dp_current_stream(device), dp_default_stream(device));
    assert_ptr_equal(dp_current_stream(second_device), dp_default_stream(second_device));
}

TEST(a_wait_is_for_the_work_that_was_there_on_either_device) {
    use_host_kernels();
    dp_stream *worker = side_stream(), *near = side_stream(), *far = dp_copy_stream(second_device);
    dp_event *event = dp_event_create(device, 0);
    hold(worker);
    assert_ok(dp_event_record(event, worker));
    assert_ok(dp_stream_wait_event(near, event));
    assert_ok(dp_stream_wait_stream(far, worker));
    hold(worker);
    assert_ok(dp_event_record(event, worker));
    dp_event_destroy(event);
    assert_false(is_idle(near) || is_idle(far));
    assert_ok(dp_stream_synchronize(near));
    assert_true(is_idle(far));
    assert_false(is_idle(worker));
}

TEST(timed_events_are_waited_for_and_measured) {
    use_host_kernels();
    dp_stream *stream = side_stream();
    dp_event *start = dp_event_create(device, DP_TIMED_EVENT), *plain = dp_event_create(device, 0);
    dp_event *end = dp_event_create(device, DP_TIMED_EVENT);
    dp_event *far = dp_event_create(second_device, DP_TIMED_EVENT);
    double time;
    hold(stream);
    assert_ok(dp_event_record(start, stream));
    assert_fails(dp_event_elapsed(start, end, &time), DP_ERROR_ARGUMENT, "end has never been");
    assert_fails(dp_event_elapsed(plain, end, &time), DP_ERROR_ARGUMENT, "DP_TIMED_EVENT");
    assert_fails(dp_event_elapsed(start, far, &time), DP_ERROR_DEVICE, "privateuseone:1");
    for (int i = 0; i < 3; i++) hold(stream);
    assert_ok(dp_event_record(end, stream));
    assert_ok(dp_event_elapsed(start, end, &time));
    assert_true(time == 3);
    dp_event *const events[] = {start, end, plain, far};
    FOR_EACH(each, events) dp_event_destroy(*each);
}
