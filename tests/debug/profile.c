/* What a profile counts on the host, its table, and its bounds. */
#include "support/tools.h"

#include <stdio.h>
#include <unistd.h>

static void start(unsigned flags) {
    use_tools();
    assert_ok(dp_profile_start(flags));
}

static void mark(const char *name, int count) {
    for (int i = 0; i < count; i++) {
        DP_RANGE(name);
    }
}

TEST(a_call_is_counted_once_through_all_of_its_keys) {
    dp_tensor *x = ones(2, 2), *w = leaf("[[1, 2]]"), *b = ones(1);
    start(0);
    for (int i = 0; i < 3; i++) assert_ok(dp_linear(x, w, b));
    stop_profile();
    assert_ok(dp_linear(x, w, b));
    assert_int_equal(row("aten::linear")->calls, 3);
    assert_int_equal(row("aten::addmm")->calls, 3);
    assert_int_equal(row("aten::addmm")->kind, DP_ROW_OPERATOR);
}

TEST(a_total_is_its_own_time_and_that_of_its_calls) {
    dp_tensor *x = ones(2, 2), *b = ones(2);
    start(0);
    {
        DP_RANGE("layer");
        usleep(2000);
        assert_ok(dp_linear(x, x, b));
    }
    stop_profile();
    const dp_profile_row *layer = row("layer"), *linear = row("aten::linear");
    assert_true(layer->cpu_self >= 2000000);
    assert_int_equal(layer->cpu_total, layer->cpu_self + linear->cpu_total);
    assert_int_equal(linear->cpu_total,
                     linear->cpu_self + row("aten::t")->cpu_total + row("aten::addmm")->cpu_total);
}

TEST(a_range_within_itself_is_not_counted_twice) {
    start(0);
    {
        DP_RANGE("recursive");
        mark("recursive", 2);
    }
    stop_profile();
    assert_int_equal(row("recursive")->calls, 3);
    assert_int_equal(row("recursive")->cpu_total, row("recursive")->cpu_self);
}

TEST(backward_has_rows_for_its_nodes) {
    dp_tensor *loss = dp_sum(dp_mm(leaf("[[1]]"), T("[[2]]")));
    start(0);
    assert_ok(dp_backward(loss));
    stop_profile();
    assert_int_equal(row("MmBackward0")->kind, DP_ROW_NODE);
    assert_true(row("MmBackward0")->cpu_total > row("aten::mm")->cpu_total);
}

TEST(memory_is_that_of_new_tensors_and_views_and_workspaces_have_none) {
    dp_tensor *x = ones(32, 32);
    start(0);
    {
        DP_RANGE("both");
        assert_ok(dp_neg_(dp_exp(dp_t(dp_exp(x)))));
        assert_ok(dp_new_workspace(1000, device));
    }
    stop_profile();
    const bool is_cpu = device.type == DP_CPU;
    assert_int_equal(row("aten::exp")->cpu_bytes, is_cpu ? 8192 : 0);
    assert_int_equal(row("aten::exp")->device_bytes, is_cpu ? 0 : 8192);
    assert_int_equal(row("both")->cpu_bytes + row("both")->device_bytes, 8192);
}

TEST(a_failed_call_is_counted_and_closed) {
    dp_tensor *x = ones(2, 3);
    start(0);
    assert_fails(dp_mm(x, x), DP_ERROR_SHAPE, "aten::mm");
    assert_ok(dp_t(x));
    stop_profile();
    assert_int_equal(row("aten::mm")->cpu_total, row("aten::mm")->cpu_self);
}

TEST(ranges_need_not_balance) {
    dp_range_push("before");
    start(0);
    dp_range_pop();
    dp_range_pop();
    dp_range_push(NULL);
    stop_profile();
    assert_null(find_row("before"));
    assert_int_equal(row("(unnamed)")->calls, 1);
    dp_range_pop();
}

static const dp_tensor *push_range(const dp_tensor *grad, void *name) {
    dp_range_push(name);
    return grad;
}

TEST(the_pop_of_a_range_that_ended_with_its_hook_closes_no_other) {
    dp_tensor *y = dp_neg(leaf("1"));
    assert_ok(dp_add_hook(y, push_range, NULL, "hooked"));
    start(0);
    {
        DP_RANGE("outer");
        assert_ok(dp_backward(y));
        mark("between", 1);
        dp_range_pop();
        assert_ok(dp_ones(DP_INTS(1000)));
    }
    stop_profile();
    assert_int_equal(row("hooked")->calls, 1);
    assert_int_equal(row("between")->cpu_bytes, 0);
    assert_true(row("outer")->cpu_bytes >= 4000);
}

static void *mark_twice(void *name) {
    mark(name, 2);
    return NULL;
}

TEST(threads_share_rows_and_have_tracks_of_their_own) {
    start(DP_PROFILE_TIMELINE);
    mark("work", 1);
    run_on_thread(mark_twice, "work", 0);
    stop_profile();
    assert_int_equal(row("work")->calls, 3);
    assert_int_equal(count_in(timeline_text(), "\"thread_name\""), 2);
    assert_int_equal(count_in(timeline_text(), "\"name\":\"work\""), 3);
}

TEST(the_table_is_sorted_and_limited) {
    start(0);
    mark("twice", 2);
    mark("thrice", 3);
    {
        DP_RANGE("once");
        assert_ok(dp_ones(DP_INTS(512)));
    }
    stop_profile();
    assert_has(table_text(DP_BY_CALLS, 2), "Name", "CPU total", "Self CPU", "CUDA total", "Calls",
               "memory", "\nthrice ", "\ntwice ", "\n2 of ", "\npeak memory");
    assert_int_equal(count_in(table_text(DP_BY_CALLS, 2), "\n"), 5);
    assert_has(table_text(DP_BY_MEMORY, 0), "\nonce ", "2.00 KiB", "\nthrice ");
}

TEST(a_long_run_keeps_its_newest_calls_and_all_of_its_sums) {
    enum { KEPT = 500000, OLD = 10 };
    start(DP_PROFILE_TIMELINE);
    mark("old", OLD);
    mark("new", KEPT);
    assert_int_equal(dp_profile_dropped(stop_profile()), OLD);
    assert_int_equal(row("old")->calls, OLD);
    assert_has(table_text(DP_BY_TIME, 0), "dropped 10: the oldest calls");
    const char *text = timeline_text();
    assert_int_equal(count_in(text, "\"new\""), KEPT);
    assert_int_equal(count_in(text, "\"old\""), 0);
    assert_has(text, "\"dropped\":[\"dropped 10: ");
}

TEST(too_many_names_are_summed_and_leave_room_for_operators) {
    enum { NAMES = 20000, KEPT = 1024 };
    start(0);
    for (int i = 0; i < NAMES; i++) {
        char name[32];
        snprintf(name, sizeof name, "step %d", i);
        mark(name, 1);
    }
    assert_ok(dp_ones(DP_INTS(1)));
    assert_int_equal(dp_profile_dropped(stop_profile()), NAMES - KEPT);
    assert_int_equal(row("(other)")->calls, NAMES - KEPT);
    assert_int_equal(row("aten::ones")->calls, 1);
}

TEST(ranges_that_nest_too_deeply_are_left_out) {
    enum { DEPTH = 200, KEPT = 128 };
    start(0);
    for (int i = 0; i < DEPTH; i++) dp_range_push("deep");
    for (int i = 0; i < DEPTH; i++) dp_range_pop();
    mark("after", 1);
    assert_int_equal(dp_profile_dropped(stop_profile()), DEPTH - KEPT);
    assert_int_equal(row("deep")->calls, KEPT);
    assert_int_equal(row("deep")->cpu_total, row("deep")->cpu_self);
}

TEST(misuse_is_refused) {
    assert_fails(dp_profile_stop(), DP_ERROR_ARGUMENT, "no profile");
    assert_fails(dp_profile_start(64), DP_ERROR_ARGUMENT, "unknown bit");
    start(0);
    assert_fails(dp_profile_start(0), DP_ERROR_ARGUMENT, "already");
    const dp_profile *profile = stop_profile();
    assert_null(dp_profile_row_at(profile, 0));
    assert_fails(dp_profile_write_timeline(profile, NULL), DP_ERROR_ARGUMENT,
                 "DP_PROFILE_TIMELINE");
    assert_fails(dp_profile_write_table(profile, NULL, 99, 0), DP_ERROR_ARGUMENT, "dp_row_order");
    assert_fails(dp_profile_write_table(profile, NULL, 0, -1), DP_ERROR_ARGUMENT, "row_limit");
    assert_fails(dp_profile_write_table(profile, "/dev/full", 0, 0), DP_ERROR_FILE, "No space");
    assert_fails(dp_profile_write_table(NULL, NULL, 0, 0), DP_ERROR_ARGUMENT, "profile");
}
