/* How a profile times a device: by events, or by what the backend observes. On the test backend a
 * gate takes a millisecond and all else takes none, so the right times are known. */
#include "support/host_backend.h"
#include "support/tools.h"

#define MS ((int64_t)1000000)

static uint32_t launch_count;

static dp_status slowly(const dp_op *op, dp_context context, const dp_value *arguments,
                        dp_value *results) {
    if (host_backend.observer) host_backend.observer->launching(++launch_count);
    else enqueue_work(device);
    return dp_call_beneath(op, context, arguments, results);
}

#define WITH_SLOW_MUL                                                                              \
    use_host_kernels();                                                                            \
    use_tools();                                                                                   \
    launch_count = 0;                                                                              \
    WITH(dp_register_boxed(dp_find("aten::mul.Tensor"), DP_KEY_PRIVATE_USE_1, "slow", slowly, NULL))

TEST(events_credit_the_operator_and_all_around_it_without_a_wait) {
    enum { CALLS = 200 };
    WITH_SLOW_MUL;
    dp_tensor *x = T("[1]");
    assert_ok(dp_profile_start(0));
    assert_ok(dp_add(x, x));
    host_backend.waits = 0;
    {
        DP_RANGE("step");
        for (int i = 0; i < CALLS; i++) assert_ok(dp_add(dp_mul(x, x), x));
    }
    assert_int_equal(host_backend.waits, 0);
    assert_int_equal(dp_profile_dropped(stop_profile()), 0);
    assert_int_equal(row("aten::mul.Tensor")->device_total, CALLS * MS);
    assert_int_equal(row("step")->device_total, CALLS * MS);
    assert_int_equal(row("aten::add.Tensor")->device_total, 0);
    assert_has(table_text(DP_BY_DEVICE_TOTAL, 0), "200.00 ms",
               "timed by events, because it is not observable");
}

TEST(each_stream_and_device_has_a_track) {
    WITH_SLOW_MUL;
    dp_tensor *x = T("[1]"), *far = dp_to(x, (dp_options){.device = second_device});
    assert_ok(dp_profile_start(DP_PROFILE_TIMELINE));
    assert_ok(dp_mul(x, x));
    assert_ok(dp_add(far, far));
    assert_ok(dp_synchronize(device)); /* the test backend's streams share a clock */
    DP_ON_STREAM(dp_pooled_stream(device, 0));
    assert_ok(dp_mul(x, x));
    stop_profile();
    assert_has(timeline_text(), "\"cpu\"", "\"thread ", "\"privateuseone:0\"", "\"stream 0\"",
               "aten::mul.Tensor", "\"dur\":1000.000", "\"stream ", "aten::mul.Tensor",
               "\"dur\":1000.000", "\"privateuseone:1\"", "aten::add.Tensor");
}

TEST(a_device_that_falls_far_behind_loses_times_and_says_so) {
    enum { CALLS = 5000, MOST_PENDING = 4096 };
    WITH_SLOW_MUL;
    dp_tensor *x = T("[1]");
    assert_ok(dp_profile_start(0));
    assert_ok(dp_mul(x, x));
    for (int i = 1; i < CALLS; i++) dp_release(dp_add(x, x));
    assert_int_equal(dp_profile_dropped(stop_profile()), CALLS - MOST_PENDING);
    assert_has(table_text(DP_BY_TIME, 0), "dropped 904: times on a device");
}

TEST(a_capture_is_not_timed_and_its_replays_are) {
    WITH_SLOW_MUL;
    dp_tensor *x = T("[2]");
    assert_ok(dp_profile_start(0));
    dp_graph *graph = dp_graph_begin(device);
    dp_tensor *square = dp_mul(x, x);
    assert_ok(dp_graph_end(graph));
    for (int i = 0; i < 3; i++) assert_ok(dp_graph_replay(graph));
    stop_profile();
    assert_tensor(square, "[4]");
    assert_int_equal(row("aten::mul.Tensor")->device_total, 0);
    assert_int_equal(row("dp_graph_replay")->device_total, 3 * MS);
    dp_graph_destroy(graph);
}

static void tell(const char *name, uint32_t launch, int64_t milliseconds) {
    host_backend.observer->ran(
        &(dp_activity){name, *name == 'c', device, 7, launch, 0, milliseconds * MS});
}

TEST(what_a_backend_observes_has_rows_and_is_credited_to_its_launcher) {
    WITH_SLOW_MUL;
    host_backend.is_observable = true;
    dp_tensor *x = T("[1]");
    assert_ok(dp_profile_start(DP_PROFILE_TIMELINE));
    {
        DP_RANGE("first");
        assert_ok(dp_mul(x, x));
    }
    assert_ok(dp_mul(x, x));
    tell("copy", 2, 5);
    tell("kernel", 1, 3);
    tell("kernel", 99, 100);
    host_backend.observer->lost(2);
    assert_int_equal(dp_profile_dropped(stop_profile()), 3);
    assert_null(host_backend.observer);

    assert_int_equal(row("kernel")->kind, DP_ROW_KERNEL);
    assert_int_equal(row("kernel")->device_total, 103 * MS);
    assert_int_equal(row("copy")->kind, DP_ROW_COPY);
    assert_int_equal(row("first")->device_total, 3 * MS);
    assert_int_equal(row("aten::mul.Tensor")->device_total, 8 * MS);
    assert_has(timeline_text(), "\"stream 7\"", "\"launched by\":\"aten::mul.Tensor\"");
}

TEST(a_flag_leaves_the_backends_observer_to_another_tool) {
    WITH_SLOW_MUL;
    host_backend.is_observable = true;
    assert_ok(dp_profile_start(DP_PROFILE_EVENTS));
    assert_ok(dp_mul(T("[1]"), T("[1]")));
    assert_null(host_backend.observer);
    stop_profile();
    assert_int_equal(row("aten::mul.Tensor")->device_total, MS);
}
