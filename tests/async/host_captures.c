/* Captures that the host makes by itself. The test backend fails a case that would ruin one. */
#include "async/common.h"

#include "support/host/driver.h"
#include <libdispatch/dlpack.h>

#define assert_refused(call) assert_fails(call, DP_ERROR_UNSUPPORTED, "capturing", "dp_graph_begin")

static void end_empty_capture(void *native) {
    void *graph;
    assert_ok(host_end_capture(native, &graph));
    const int steps = count_steps(graph);
    host_destroy_graph(graph);
    assert_int_equal(steps, 0);
}

static dp_stream *stream_of_kind(int kind) {
    if (kind == 0) return dp_stream_wrap(device, new_native_stream(device));
    return kind == 1 ? dp_per_thread_stream(device) : side_stream();
}

TEST(calls_are_refused_and_leave_the_capture_empty) {
    use_host_kernels();
    dp_graph *graph = dp_graph_begin(device);
    assert_ok(number(1));
    assert_ok(dp_graph_end(graph));
    dp_event *event = dp_event_create(device, 0);
    for (int kind = 0; kind < 3; kind++) {
        checking("kind %d", kind);
        dp_stream *stream = stream_of_kind(kind), *idle = dp_copy_stream(device);
        assert_ok(dp_set_current_stream(stream));
        dp_tensor *x = number(1), *y = number(0), *host = dp_ones_ex(DP_INTS(1), PINNED);
        dp_tensor *far = moved(x, second_device), *loss = dp_sum(dp_require_grad(number(1)));
        dp_manual_seed(0);
        double value;
        bool done;

        assert_ok(host_begin_capture(dp_stream_native(stream)));
        assert_refused(dp_copy_(y, dp_add_scalar(times(x, 2), dp_int(1))));
        assert_refused(dp_copy_(y, x));
        assert_refused(dp_copy_(y, far));
        assert_refused(dp_copy_(far, y));
        assert_refused(dp_copy_ex_(y, host, true));
        assert_refused(dp_uniform_(y, 0, 1));
        assert_refused(dp_item(x, &value));
        assert_refused(dp_backward(loss));
        assert_refused(dp_graph_replay(graph));
        assert_refused(dp_graph_begin(device));
        assert_refused(dp_synchronize(device));
        assert_refused(dp_stream_synchronize(stream));
        assert_refused(dp_stream_query(stream, &done));
        assert_refused(dp_event_record(event, stream));
        assert_refused(dp_stream_wait_stream(stream, idle));
        assert_refused(dp_stream_wait_stream(dp_copy_stream(device), stream));
        assert_refused(dp_to_dlpack(x, dp_stream_native(idle)));
        assert_ok(dp_unsqueeze(x, 0));
        end_empty_capture(dp_stream_native(stream));

        dp_random_state drawn;
        assert_ok(dp_generator_get_state(dp_default_generator(device), &drawn));
        assert_int_equal(drawn.offset, 0);
        assert_true(value_of(dp_add(x, y)) == 1);
        dp_stream_destroy(stream);
    }
    dp_event_destroy(event);
    dp_graph_destroy(graph);
}

TEST(releases_and_other_streams_leave_the_capture_whole) {
    use_host_kernels();
    for (int kind = 0; kind < 3; kind++) {
        checking("kind %d", kind);
        dp_stream *stream = stream_of_kind(kind);
        DP_ON_STREAM(dp_copy_stream(device));
        dp_tensor *large = new_bytes(device, 20 * MIB), *host = dp_ones_ex(DP_INTS(1), PINNED);
        const void *address = dp_data(large);
        assert_ok(dp_record_stream(large, stream));
        assert_ok(dp_record_stream(large, dp_default_stream(device)));
        dp_release(new_bytes(device, 30 * MIB));
        hold(stream);

        assert_ok(host_begin_capture(dp_stream_native(stream)));
        dp_release(large);
        dp_release(host);
        assert_ok(dp_empty_cache(device));
        assert_ok(dp_empty_cache(dp_cpu()));
        assert_ptr_not_equal(dp_data(new_bytes(device, 20 * MIB)), address);
        assert_true(value_of(times(number(2), 3)) == 6);
        bool done;
        const dp_status expected = kind == 1 ? DP_ERROR_UNSUPPORTED : DP_OK; /* it is blocking */
        assert_int_equal(dp_device_query(device, &done), expected);
        assert_int_equal(dp_synchronize(device), expected);
        end_empty_capture(dp_stream_native(stream));
        dp_stream_destroy(stream);
    }
}

static void *wrap_in_capture(void *status) {
    dp_stream *stream = NULL;
    void *graph = NULL;
    if (host_begin_capture(&per_thread_handle) == DP_OK)
        stream = dp_stream_wrap(device, &per_thread_handle);
    DP_ON_STREAM(stream);
    *(dp_status *)status = stream ? dp_status_of(dp_ones_ex(DP_INTS(1), as(DP_F32))) : DP_OK;
    if (host_end_capture(&per_thread_handle, &graph) == DP_OK) host_destroy_graph(graph);
    return NULL;
}

/* A guard over a stream that could not be wrapped would send the work to the default one. */
TEST(a_stream_can_be_wrapped_in_its_capture) {
    use_host_kernels();
    void *native = new_native_stream(device);
    assert_ok(host_begin_capture(native));
    dp_stream *stream = dp_stream_wrap(device, native);
    assert_ok(dp_set_current_stream(stream));
    assert_refused(dp_ones_ex(DP_INTS(1), as(DP_F32)));
    dp_stream_destroy(stream);
    end_empty_capture(native);

    dp_status status;
    run_on_thread(wrap_in_capture, &status, 0);
    assert_int_equal(status, DP_ERROR_UNSUPPORTED);
}

TEST(a_stream_that_is_given_up_in_its_capture_keeps_the_memory_of_earlier_work) {
    use_host_kernels();
    void *native = new_native_stream(device);
    dp_stream *stream = dp_stream_wrap(device, native);
    dp_tensor *x = new_bytes(device, 20 * MIB);
    const void *address = dp_data(x);
    assert_ok(dp_record_stream(x, stream));
    hold(stream);
    assert_ok(host_begin_capture(native));
    dp_stream_destroy(stream);
    end_empty_capture(native);
    destroy_native_stream(native);

    dp_release(x);
    settle();
    assert_ptr_not_equal(dp_data(new_bytes(device, 20 * MIB)), address);
    dp_stream *next = dp_stream_create(device, 0);
    assert_ptr_not_equal(next, stream);
    assert_ok(dp_synchronize(device));
    assert_ptr_equal(dp_data(new_bytes(device, 20 * MIB)), address);
    dp_stream_destroy(next);
}

TEST(a_consumer_that_is_capturing_gets_no_wait) {
    use_host_kernels();
    void *native = new_native_stream(device);
    const dp_tensor *x = number(1);
    assert_ok(host_begin_capture(native));
    assert_fails(dp_to_dlpack(x, native), DP_ERROR_UNSUPPORTED,
                 "consumer's stream is in a capture");
    end_empty_capture(native);
}
