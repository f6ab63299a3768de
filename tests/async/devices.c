/* What devices are, which is current, and copies between them. */
#include "async/common.h"

TEST(each_device_has_its_own_name_and_properties) {
    use_host_kernels();
    assert_string_equal(dp_device_name(second_device), "Test device 1");
    assert_string_equal(dp_device_name(device), "Test device 0");
    assert_int_equal(dp_device_property(second_device, DP_PROCESSOR_COUNT), 11);
    assert_int_equal(dp_device_property(device, DP_FREE_MEMORY), 1024 * MIB);
    assert_true(dp_device_property(dp_cpu(), DP_TOTAL_MEMORY) > 0);
    assert_int_equal(dp_device_property(device, DP_CAPABILITY_MAJOR), -1);
    assert_error(DP_ERROR_UNSUPPORTED, "dp_device_property", "no property");
    assert_fails(dp_device_name((dp_device){device.type, 2}), DP_ERROR_DEVICE, "there is no");
}

static void *find_device(void *index) {
    *(int *)index = dp_current_device(device.type).index;
    return NULL;
}

TEST(the_current_device_is_the_threads_and_operators_leave_it_alone) {
    use_host_kernels();
    {
        DP_ON_DEVICE(second_device);
        int on_other_thread = -1;
        run_on_thread(find_device, &on_other_thread, 0);
        assert_int_equal(on_other_thread, 0);
        assert_tensor(times(T("[2]"), 3), "[6]");
        {
            DP_ON_DEVICE((dp_device){device.type, 2});
            assert_error(DP_ERROR_DEVICE, "dp_exchange_device");
        }
        assert_int_equal(dp_current_device(device.type).index, 1);
    }
    assert_int_equal(dp_current_device(device.type).index, 0);
}

TEST(a_copy_between_devices_follows_the_source_and_precedes_the_destination) {
    use_host_kernels();
    enqueue_work(device);
    const dp_tensor *there = times(moved(number(3), second_device), 2);
    assert_int_equal(host_backend.waits, 0);
    assert_true(value_of(there) == 6);
}

TEST(a_copy_between_devices_follows_the_destinations_earlier_work) {
    use_host_kernels();
    dp_tensor *target = moved(number(1), second_device);
    enqueue_work(second_device);
    const dp_tensor *earlier = times(target, 2);
    assert_ok(dp_copy_(target, number(5)));
    assert_true(value_of(earlier) == 2);
    assert_true(value_of(target) == 5);
}

TEST(a_device_is_done_once_all_its_streams_are) {
    use_host_kernels();
    bool done;
    dp_stream *side = side_stream();
    hold(side);
    assert_ok(dp_device_query(device, &done));
    assert_false(done);
    assert_ok(dp_stream_query(side, &done));
    assert_false(done);
    assert_ok(dp_stream_query(dp_default_stream(device), &done));
    assert_true(done);
    assert_ok(dp_device_query(second_device, &done));
    assert_true(done);
    assert_ok(dp_synchronize(device));
    assert_ok(dp_device_query(device, &done));
    assert_true(done);
}

static dp_tensor *on_second(void) {
    return dp_ones_ex(DP_INTS(1), (dp_options){.device = second_device});
}

TEST(work_on_the_second_device_makes_no_context_on_the_first) {
    use_host_kernels();
    host_backend.has_context[0] = false;
    dp_tensor *w = dp_require_grad(on_second());
    assert_ok(dp_backward(dp_sum(times(w, 3))));
    assert_ok(
        dp_stream_wait_stream(dp_copy_stream(second_device), dp_current_stream(second_device)));
    dp_tensor *host = dp_zeros_ex(DP_INTS(1), PINNED);
    assert_ok(dp_copy_ex_(host, dp_grad(w), true));
    assert_ok(dp_synchronize(second_device));
    assert_true(value_of(host) == 3);
    dp_release(host);
    assert_ok(dp_empty_cache(dp_cpu()));
    assert_int_equal(dp_current_device(device.type).index, 0);
    assert_false(host_backend.has_context[0]);
}

TEST(a_guard_on_the_second_device_makes_no_context_on_the_first) {
    use_host_kernels();
    host_backend.has_context[0] = host_backend.has_context[1] = false;
    for (int round = 0; round < 2; round++) {
        {
            DP_ON_DEVICE(second_device);
            assert_int_equal(dp_current_device(device.type).index, 1);
            assert_ok(dp_zeros_ex(DP_INTS(1), PINNED));
        }
        assert_int_equal(dp_current_device(device.type).index, 0);
    }
    assert_false(host_backend.has_context[0]);
    assert_true(value_of(number(2)) == 2);
    assert_true(host_backend.has_context[0]);
}

static void *fail_in_the_background(DP_UNUSED void *context) {
    dp_set_error(DP_ERROR_BACKEND, "a transfer was aborted");
    dp_fail_next_wait(device);
    return NULL;
}

static dp_status wait_by(int call, const dp_event *event) {
    double value;
    switch (call) {
    case 0: return dp_item(number(1), &value);
    case 1: return dp_stream_synchronize(side_stream());
    case 2: return dp_event_synchronize(event);
    default: return dp_synchronize(device);
    }
}

TEST(work_that_fails_after_its_call_fails_the_next_wait) {
    use_host_kernels();
    dp_event *event = dp_event_create(device, 0);
    for (int call = 0; call < 4; call++) {
        checking("call %d", call);
        run_on_thread(fail_in_the_background, NULL, 0);
        assert_ok(dp_synchronize(second_device));
        assert_fails(wait_by(call, event), DP_ERROR_BACKEND,
                     "a transfer was aborted (in earlier work on privateuseone:0)");
        host_backend.has_fault = true;
        assert_fails(wait_by(call, event), DP_ERROR_BACKEND, "a kernel found a fault");
        assert_ok(wait_by(call, event));
    }
    dp_event_destroy(event);
}
