/* A profile's times on a GPU, beside what events say of the same work. */
#include "cuda/support/gpu.h"
#include "cuda/support/spin.h"
#include "support/tools.h"

#include <math.h>

static dp_status slowly(const dp_op *op, dp_context context, const dp_value *arguments,
                        dp_value *results) {
    delay(dp_current_stream(device));
    return dp_call_beneath(op, context, arguments, results);
}

static void multiply(const dp_tensor *x) {
    dp_release(dp_mm(x, x));
}

static void exponentiate(const dp_tensor *x) {
    dp_release(dp_exp(x));
}

static void normalise(const dp_tensor *x) {
    dp_release(dp_softmax(x, 1));
}

/* The calls pile up behind a slow kernel, so that the GPU never waits for the host between the two
 * events. */
static void compare_with_events(unsigned flags) {
    enum { CALLS = 20 };
    static const struct {
        const char *name;
        void (*call)(const dp_tensor *x);
    } cases[] = {
        {"aten::mm", multiply}, {"aten::exp", exponentiate}, {"aten::softmax.int", normalise}};
    use_tools();
    const dp_tensor *x = dp_rand_ex(DP_INTS(8192, 8192), as(DP_F32));
    dp_stream *stream = dp_current_stream(device);
    dp_event *start = new_event(DP_TIMED_EVENT), *end = new_event(DP_TIMED_EVENT);
    FOR_EACH(each, cases) {
        each->call(x);
        assert_ok(dp_synchronize(device));
        assert_ok(dp_profile_start(flags));
        delay(stream);
        assert_ok(dp_event_record(start, stream));
        for (int i = 0; i < CALLS; i++) each->call(x);
        assert_ok(dp_event_record(end, stream));
        assert_int_equal(dp_profile_dropped(stop_profile()), 0);
        double expected;
        assert_ok(dp_event_elapsed(start, end, &expected));
        const double found = (double)row(each->name)->device_total / 1e6;
        print_message("%s: %.3f ms in the profile, %.3f by events\n", each->name, found, expected);
        assert_true(fabs(found - expected) <= 0.1 * expected);
    }
}

static void need_cupti(void) {
    use_tools();
    assert_ok(dp_profile_start(0));
    stop_profile();
    const char *table = table_text(DP_BY_TIME, 0);
    if (!strstr(table, "timed by CUPTI")) skip_because(strstr(table, "timed by"));
}

TEST(totals_by_cupti_are_within_a_tenth_of_events) {
    need_cupti();
    compare_with_events(0);
}

TEST(totals_by_pairs_of_events_are_within_a_tenth_of_events) {
    compare_with_events(DP_PROFILE_EVENTS);
}

TEST(with_cupti_kernels_and_copies_have_rows) {
    need_cupti();
    dp_tensor *x = ones(1000), *host = pinned(1000, 1);
    assert_ok(dp_profile_start(DP_PROFILE_TIMELINE));
    assert_ok(dp_copy_(host, dp_exp(dp_copy_(x, host))));
    const dp_profile *profile = stop_profile();
    int64_t in_kernels = 0;
    const dp_profile_row *each;
    for (int i = 0; (each = dp_profile_row_at(profile, i)); i++)
        if (each->kind == DP_ROW_KERNEL) in_kernels += each->device_total;
    assert_true(in_kernels > 0);
    assert_int_equal(row("aten::exp")->device_total, in_kernels);
    assert_int_equal(row("aten::copy_")->device_total,
                     row("Memcpy HtoD")->device_total + row("Memcpy DtoH")->device_total);
    assert_has(timeline_text(), "\"cuda:0\"", "\"small<float, float, 1, bound<dp_exp_",
               ">\",\"cat\":\"kernel\"", "\"launched by\":\"aten::exp\"");
}

TEST(a_pdl_kernel_is_not_charged_for_its_wait) {
    need_cupti();
    dp_tensor *x = dp_neg(ones(1000));
    assert_ok(dp_profile_start(0));
    assert_cuda(launch_late_fill(x, 1, DELAY_MS));
    assert_ok(dp_neg_(x));
    stop_profile();
    assert_in_range(row("aten::neg_")->device_total, 1, 1000000LL * DELAY_MS / 2);
}

TEST(neither_method_makes_the_host_wait) {
    use_tools();
    dp_tensor *x = ones(1000);
    const dp_stream *stream = enter_new_stream();
    for (unsigned flags = 0; flags <= DP_PROFILE_EVENTS; flags += DP_PROFILE_EVENTS) {
        assert_ok(dp_profile_start(flags));
        assert_ok(dp_neg_(x));
        close_gate(stream);
        for (int i = 0; i < 100; i++) assert_ok(dp_neg_(x));
        open_gate();
        stop_profile();
        assert_true(row("aten::neg_")->device_total > 0);
    }
}

TEST(a_graph_is_timed_in_its_replays) {
    use_tools();
    dp_tensor *x = ones(1000);
    WITH(dp_register_boxed(dp_find("aten::neg_"), DP_KEY_CUDA, "slowly", slowly, NULL));
    for (unsigned flags = 0; flags <= DP_PROFILE_EVENTS; flags += DP_PROFILE_EVENTS) {
        assert_ok(dp_profile_start(flags));
        dp_graph *graph = begin_graph();
        assert_ok(dp_neg_(x));
        assert_ok(dp_graph_end(graph));
        for (int i = 0; i < 2; i++) assert_ok(dp_graph_replay(graph));
        stop_profile();
        assert_int_equal(row("aten::neg_")->device_total, 0);
        assert_true(row("dp_graph_replay")->device_total > 900000LL * 2 * DELAY_MS);
    }
    assert_all(x, 1);
}
