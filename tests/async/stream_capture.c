/* Capture and replay. */
#include "async/common.h"

static dp_graph *begin(void) {
    dp_graph *graph = dp_graph_begin(device);
    assert_ok(graph);
    return graph;
}

TEST(a_replay_reads_its_inputs_anew_and_writes_only_its_own_memory) {
    use_host_kernels();
    dp_tensor *x = number(1), *counter = number(0), *factor = number(3);
    dp_graph *graph = begin();
    assert_true(dp_is_capturing());
    dp_tensor *temporary = dp_mul(x, factor), *y = times(temporary, 2);
    dp_release(temporary);
    assert_ok(dp_add_(counter, x));
    assert_ok(dp_graph_end(graph));
    assert_false(dp_is_capturing());
    dp_release(factor);
    const dp_tensor *bystanders[] = {number(9), number(9)};
    assert_true(value_of(counter) == 0);
    for (int step = 1; step <= 3; step++) {
        assert_ok(dp_fill_(x, dp_int(step)));
        assert_ok(dp_graph_replay(graph));
        assert_true(value_of(y) == 6 * step);
    }
    FOR_EACH(each, bystanders) assert_true(value_of(*each) == 9);
    dp_graph_destroy(graph);
    assert_true(value_of(y) == 18 && value_of(counter) == 6);
}

TEST(a_capture_follows_earlier_work_and_has_the_room_of_the_cache) {
    use_host_kernels();
    dp_stream *side = side_stream();
    host_backend.capacity = 30 * MIB;
    dp_release(new_bytes(device, 20 * MIB));
    dp_graph *graph = begin();
    assert_ok(new_bytes(device, 20 * MIB));
    dp_graph_destroy(graph);
    hold(side);
    graph = begin();
    assert_true(is_idle(side));
    dp_graph_destroy(graph);
}

TEST(replays_follow_each_other_and_the_end_waits_for_them) {
    use_host_kernels();
    dp_tensor *x = number(1), *y = number(0);
    dp_graph *graph = begin();
    assert_ok(dp_add_(y, x));
    assert_ok(dp_graph_end(graph));
    dp_stream *first = side_stream(), *second = side_stream();
    hold(first);
    {
        DP_ON_STREAM(first);
        assert_ok(dp_graph_replay(graph));
        DP_ON_STREAM(second);
        assert_ok(dp_graph_replay(graph));
    }
    assert_false(is_idle(second));
    dp_graph_destroy(graph);
    assert_true(value_of(y) == 2);
}

static const dp_tensor *hold_up(const dp_tensor *grad, DP_UNUSED void *context) {
    enqueue_work(device);
    return grad;
}

TEST(a_training_step_over_two_streams_replays) {
    use_host_kernels();
    dp_tensor *w = leaf("[8]"), *square;
    dp_graph *graph = begin();
    dp_stream *origin = dp_current_stream(device), *side = side_stream();
    assert_ok(dp_stream_wait_stream(side, origin));
    {
        DP_ON_STREAM(side);
        square = dp_mul(w, w);
    }
    assert_ok(dp_add_hook(square, hold_up, NULL, NULL));
    assert_ok(dp_stream_wait_stream(origin, side));
    assert_ok(dp_backward(dp_sum(square)));
    {
        DP_NO_GRAD;
        assert_ok(dp_add_ex_(w, dp_grad(w), dp_float(-0.25)));
    }
    hold(side); /* which the end must wait for */
    assert_ok(dp_graph_end(graph));
    const dp_tensor *stale = dp_mul(w, w);
    for (int step = 0; step < 3; step++) assert_ok(dp_graph_replay(graph));
    assert_true(value_of(w) == 1);
    assert_fails(dp_backward(stale), DP_ERROR_AUTOGRAD, "MulBackward");
    dp_graph_destroy(graph);
}

TEST(replays_draw_what_eager_calls_would) {
    use_host_kernels();
    dp_generator *own = dp_generator_create(5), *twin = dp_generator_create(5);
    dp_graph *graph = begin();
    const dp_tensor *drawn[] = {dp_rand_generator_ex(DP_INTS(5), own, as(DP_F32)),
                                dp_rand_generator_ex(DP_INTS(5), own, as(DP_F32))};
    assert_ok(dp_graph_end(graph));
    dp_generator_destroy(own);
    for (int step = 0; step < 3; step++) {
        assert_ok(dp_graph_replay(graph));
        FOR_EACH(each, drawn)
        assert_same(*each, dp_rand_generator_ex(DP_INTS(5), twin, as(DP_F32)));
    }
    dp_graph_destroy(graph);
    dp_generator_destroy(twin);
}

TEST(copies_of_pinned_memory_replay) {
    use_host_kernels();
    dp_tensor *in = dp_zeros_ex(DP_INTS(1), PINNED), *out = dp_zeros_ex(DP_INTS(1), PINNED);
    dp_graph *graph = begin();
    assert_ok(dp_copy_ex_(out, times(dp_copy_ex_(number(0), in, true), 2), true));
    assert_ok(dp_graph_end(graph));
    assert_ok(dp_fill_(in, dp_int(4)));
    dp_release(in);
    assert_ok(dp_empty_cache(dp_cpu()));
    assert_int_equal(dp_pinned_statistic(DP_BYTES_IN_USE), 1024);
    assert_ok(dp_graph_replay(graph));
    dp_graph_destroy(graph);
    assert_true(value_of(out) == 8);
}

TEST(what_cannot_be_captured_is_an_error_and_the_capture_goes_on) {
    use_host_kernels();
    dp_tensor *x = number(2), *far = moved(x, second_device);
    dp_event *event = dp_event_create(device, 0);
    dp_graph *graph = begin();
    dp_stream *origin = dp_current_stream(device);
    const dp_status refusal = DP_ERROR_UNSUPPORTED;
    bool done;
    assert_fails(dp_item(x, &(double){0}), refusal, "_local_scalar_dense", "captured");
    assert_fails(dp_copy_(x, on_cpu("[1]")), refusal, "aten::copy_", "captured");
    assert_fails(times(far, 2), refusal, "aten::mul.Scalar", "privateuseone:1");
    assert_fails(dp_synchronize(device), refusal, "dp_synchronize");
    assert_fails(dp_stream_synchronize(origin), refusal, "captured");
    assert_fails(dp_stream_query(origin, &done), refusal, "captured");
    assert_ok(dp_event_record(event, origin));
    assert_fails(dp_event_query(event, &done), refusal, "capture");
    assert_fails(dp_event_synchronize(event), refusal, "capture");
    assert_fails(dp_stream_wait_event(dp_default_stream(device), event), refusal, "blocking");
    assert_fails(dp_stream_wait_event(dp_copy_stream(second_device), event), refusal, "join");
    assert_fails(dp_graph_begin(device), refusal, "already");
    assert_fails(dp_graph_replay(graph), refusal, "replay");
    {
        DP_ON_STREAM(side_stream());
        assert_fails(times(x, 2), refusal, "aten::mul.Scalar", "has not joined");
    }
    assert_ok(dp_empty_cache(device));
    const dp_tensor *y = times(x, 2);
    assert_ok(dp_graph_end(graph));
    assert_fails(dp_graph_end(graph), DP_ERROR_ARGUMENT, "ended already");
    assert_fails(dp_stream_wait_event(side_stream(), event), refusal, "has ended");
    assert_ok(dp_graph_replay(graph));
    assert_true(value_of(y) == 4);
    dp_event_destroy(event);
    dp_graph_destroy(graph);
}

TEST(a_capture_waits_once_for_work_outside_it) {
    use_host_kernels();
    dp_stream *outside = side_stream();
    dp_graph *graph = begin();
    hold(outside);
    assert_ok(dp_stream_wait_stream(dp_current_stream(device), outside));
    assert_true(is_idle(outside));
    dp_graph_destroy(graph);
}

TEST(the_threads_stream_comes_back_however_the_capture_ends) {
    use_host_kernels();
    dp_stream *own = side_stream();
    DP_ON_STREAM(own);
    assert_fails(dp_graph_begin(dp_cpu()), DP_ERROR_UNSUPPORTED, "CPU");
    host_backend.refuses_to_begin = true;
    assert_fails(dp_graph_begin(device), DP_ERROR_BACKEND, "dp_graph_begin", "no capture");
    host_backend.refuses_to_begin = false;

    dp_graph *graph = begin();
    host_backend.refuses_to_end = true;
    assert_fails(dp_graph_end(graph), DP_ERROR_BACKEND, "ruined");
    host_backend.refuses_to_end = false;
    assert_fails(dp_graph_replay(graph), DP_ERROR_ARGUMENT, "failed");
    dp_graph_destroy(graph);
    dp_graph_destroy(NULL);

    graph = begin();
    {
        DP_ON_STREAM(side_stream());
        dp_graph_destroy(graph);
    }
    assert_false(dp_is_capturing());
    assert_ptr_equal(dp_current_stream(device), own);
    assert_tensor(number(1), "[1]");
}

TEST(a_capture_belongs_to_the_state_that_began_it) {
    use_host_kernels();
    dp_thread_state *state = dp_thread_state_create();
    assert_ok(dp_thread_state_swap(state));
    dp_graph *graph = dp_graph_begin(device);
    assert_ok(dp_thread_state_swap(state));
    assert_ok(graph);
    assert_false(dp_is_capturing());
    assert_fails(dp_graph_end(graph), DP_ERROR_ARGUMENT, "another thread or fiber");
    dp_thread_state_destroy(state);
    assert_fails(dp_graph_end(graph), DP_ERROR_ARGUMENT, "ended already");
    dp_graph_destroy(graph);
}
